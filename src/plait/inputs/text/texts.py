"""A table's texts as token sequences, and the views that tasks take of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from plait.errors import PlaitError
from plait.inputs.base import Encoded
from plait.inputs.notes import Note
from plait.inputs.ragged import Ragged, spans, starts_of
from plait.inputs.text.field import Field
from plait.inputs.text.tokenizer import Tokenizer
from plait.inputs.views import View

TOKENS_AT_ONCE = 2048


@dataclass(frozen=True, eq=False)
class Sequences:
    ids: Ragged
    types: Ragged

    @classmethod
    def untyped(cls, ids: Ragged) -> Self:
        return cls(ids, Ragged(np.zeros(len(ids.values), np.int8), ids.lengths))


class TextView(View):
    def __init__(self, sequences: Sequences, chosen: Ragged, positions: Ragged | None = None) -> None:
        self.sequences = sequences
        self.chosen = chosen  # row → its sequences
        self.positions = positions  # sequence → the places read in it; without them the row is pooled
        if positions is None:
            self.units = np.ones_like(chosen.lengths)
        else:
            self.units = chosen.sums(positions.lengths[chosen.values])
        self.costs = chosen.sums(sequences.ids.lengths[chosen.values]) / TOKENS_AT_ONCE

    @property
    def store(self) -> Sequences:
        return self.sequences


class Texts(Encoded):
    """A long single text is kept as overlapping windows.

    The first window is the text cut to length, so pooled tasks share their sequence with per-word ones.
    """

    def __init__(self, fields: Sequence[Field], tokenizer: Tokenizer, max_length: int) -> None:
        self.fields, self.tokenizer, self.max_length = fields, tokenizer, max_length
        self.template = tokenizer.template(len(fields))
        self.room = max_length - sum(len(slot.ids) for slot in self.template)
        if self.room < len(fields):
            raise PlaitError(f"model.text.max_length: {max_length} leaves no room for text. Raise it.")
        self.stride = self.room - self.room // 3
        self.margin = (self.room - self.stride) // 2  # of context, before the pieces that a window owns

        ids = [field.pieces.ids for field in fields]
        self.sizes = np.sum([text.lengths for text in ids], axis=0)
        counts = np.ones(len(ids[0]), np.int64)
        if self.sizes.max(initial=0) <= self.room:
            parts = ids
        elif len(ids) == 1:
            counts += -(-np.maximum(ids[0].lengths - self.room, 0) // self.stride)
            rows = np.repeat(np.arange(len(counts)), counts)
            first = spans(0, counts) * self.stride
            parts = [ids[0].cut(rows, first, np.minimum(self.sizes[rows] - first, self.room))]
        else:
            parts = cut_fairly(ids, self.room)
        self.sequences = Sequences(*tokenizer.assemble(parts))
        self.windows = Ragged(np.arange(counts.sum()), counts)  # row → its sequences
        self._pooled: dict[tuple[bool, bool], TextView] = {}
        self._cut = len(fields) > 1

    def pooled(self, windows: bool = False, order_free: bool = False) -> TextView:
        """Of a row's start, of all its windows, or of both orders of its two texts."""
        self._cut |= not windows
        key = windows and len(self.windows.values) > len(self.windows), order_free
        if key not in self._pooled:
            chosen = self.windows if windows else Ragged.singles(self.windows.starts)
            self._pooled[key] = self._both_orders() if order_free else TextView(self.sequences, chosen)
        return self._pooled[key]

    def per_word(self, starts: Ragged | None = None) -> TextView:
        """The first piece of each word, in the one window where it has the most context on both sides.

        `starts` are the characters at which words begin, if they are not the column's own words.
        """
        if len(self.fields) > 1:
            raise PlaitError(f"labels within a text need one input column, not {len(self.fields)}.")
        pieces = self.fields[0].first_pieces(starts)
        rows, counts = pieces.owners(), self.windows.lengths
        window = np.clip((pieces.values - self.margin) // self.stride, 0, counts[rows] - 1)
        places = pieces.values - window * self.stride + len(self.template[0].ids)
        read = np.bincount(starts_of(counts)[rows] + window, minlength=counts.sum())
        return TextView(self.sequences, self.windows, Ragged(places, read))

    def notes(self) -> list[Note]:
        fix = "; a task with `windows: true` reads them whole" if len(self.fields) == 1 else ""
        text = f"rows are cut to {self.max_length} tokens (model.text.max_length){fix}"
        return [Note(text, int((self.sizes > self.room).sum()), len(self.sizes))] * self._cut

    def lengths(self) -> np.ndarray:
        return self.sizes + self.max_length - self.room

    def _both_orders(self) -> TextView:
        if len(self.fields) != 2:
            raise PlaitError(f"order_free compares two text columns, and there are {len(self.fields)}.")
        both = self.sequences, Texts(self.fields[::-1], self.tokenizer, self.max_length).sequences
        sequences = Sequences(Ragged.stack([s.ids for s in both]), Ragged.stack([s.types for s in both]))
        pairs = np.arange(len(sequences.ids)).reshape(2, -1).T
        return TextView(sequences, Ragged(pairs.ravel(), np.full(len(pairs), 2)))


def cut_fairly(texts: Sequence[Ragged], room: int | np.ndarray) -> list[Ragged]:
    """Short texts stay whole, and the long ones share what is left equally."""
    lengths = np.stack([text.lengths for text in texts], axis=1)
    rows, left = np.arange(len(lengths)), np.full(len(lengths), room)
    for done, field in enumerate(np.argsort(lengths, axis=1, kind="stable").T):
        lengths[rows, field] = np.minimum(lengths[rows, field], left // (len(texts) - done))
        left -= lengths[rows, field]
    return [text.cut(rows, 0, kept) for text, kept in zip(texts, lengths.T, strict=True)]
