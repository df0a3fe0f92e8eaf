"""A table's texts as token sequences, and the views that tasks take of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from plait.errors import PlaitError
from plait.inputs.base import Encoded, View
from plait.inputs.ragged import Ragged, spans, starts_of
from plait.inputs.text.field import Field
from plait.inputs.text.tokenizer import Tokenizer


@dataclass(frozen=True, eq=False)
class Sequences:
    ids: Ragged
    types: Ragged


class TextView(View):
    def __init__(self, sequences: Sequences, chosen: Ragged, positions: Ragged | None, budget: int) -> None:
        self.sequences = sequences
        self.chosen = chosen  # row → its sequences
        self.positions = positions  # sequence → the places read in it; without them it is pooled
        self.units = chosen.lengths if positions is None else self._per_row(positions.lengths)
        self.costs = self._per_row(sequences.ids.lengths) / budget

    def _per_row(self, per_sequence: np.ndarray) -> np.ndarray:
        sums = np.bincount(self.chosen.owners(), per_sequence[self.chosen.values], len(self.chosen))
        return sums.astype(np.int64)


class Texts(Encoded):
    """A long single text is kept as overlapping windows.

    The first window is the text cut to length, so pooled tasks share their sequence with per-word ones.
    """

    def __init__(self, fields: Sequence[Field], tokenizer: Tokenizer, max_length: int, budget: int) -> None:
        self.fields, self.max_length, self.budget = fields, max_length, budget
        self.template = tokenizer.template(len(fields))
        self.room = max_length - sum(len(slot.ids) for slot in self.template)
        if self.room < len(fields):
            raise PlaitError(f"model.text.max_length: {max_length} leaves no room for text. Raise it.")
        self.stride = self.room - self.room // 3

        ids = [field.pieces.ids for field in fields]
        self.too_long = np.sum([text.lengths for text in ids], axis=0) > self.room
        self.window_counts = np.ones(len(ids[0]), np.int64)
        if len(ids) == 1:
            self.window_counts += -(-np.maximum(ids[0].lengths - self.room, 0) // self.stride)
            parts = [self._windows(ids[0])]
        else:
            parts = _cut_fairly(ids, self.room)
        self.sequences = Sequences(*tokenizer.assemble(parts))
        self._cut = False

    def pooled(self) -> TextView:
        self._cut = bool(self.too_long.any())
        first = Ragged(starts_of(self.window_counts), np.ones_like(self.window_counts))
        return TextView(self.sequences, first, None, self.budget)

    def per_word(self) -> TextView:
        """The first piece of each word, in the one window where it has the most context on both sides."""
        if len(self.fields) > 1:
            raise PlaitError(f"A label per word needs one input column, not {len(self.fields)}.")
        pieces = self.fields[0].first_pieces()
        rows, counts = pieces.owners(), self.window_counts
        margin = (self.room - self.stride) // 2
        window = np.clip((pieces.values - margin) // self.stride, 0, counts[rows] - 1)
        places = pieces.values - window * self.stride + len(self.template[0].ids)
        read = np.bincount(starts_of(counts)[rows] + window, minlength=counts.sum())
        chosen = Ragged(np.arange(counts.sum()), counts)
        return TextView(self.sequences, chosen, Ragged(places, read), self.budget)

    def notes(self) -> list[str]:
        cut = f"{self.too_long.sum():,} of {len(self.too_long):,} rows are cut to {self.max_length} tokens"
        return [f"{cut} (model.text.max_length) for tasks that label a whole row"] if self._cut else []

    def _windows(self, ids: Ragged) -> Ragged:
        rows = np.repeat(np.arange(len(ids)), self.window_counts)
        first = spans(0, self.window_counts) * self.stride
        return ids.cut(rows, first, np.minimum(ids.lengths[rows] - first, self.room))


def _cut_fairly(texts: Sequence[Ragged], room: int) -> list[Ragged]:
    """Short texts stay whole, and the long ones share what is left equally."""
    lengths = np.stack([text.lengths for text in texts], axis=1)
    rows, left = np.arange(len(lengths)), np.full(len(lengths), room)
    for done, field in enumerate(np.argsort(lengths, axis=1, kind="stable").T):
        lengths[rows, field] = np.minimum(lengths[rows, field], left // (len(texts) - done))
        left -= lengths[rows, field]
    return [text.cut(rows, 0, kept) for text, kept in zip(texts, lengths.T, strict=True)]
