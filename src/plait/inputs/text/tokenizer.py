"""Strings to token ids, in bulk, and the special tokens that a model expects around them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from typing import Any

import numpy as np

from plait.inputs.ragged import Ragged

ROWS_AT_ONCE = 4096  # the library's result objects are large, so only so many exist at a time
FEW_CHARACTERS = 500  # which one thread encodes before the others have woken


@dataclass(frozen=True)
class Pieces:
    ids: Ragged
    ends: Ragged | None  # the character after each piece


@dataclass(frozen=True)
class Slot:
    """A stretch of a sequence: fixed special tokens or, with no ids, the place of a text."""

    ids: tuple[int, ...]
    segment: int  # the token type


class Tokenizer:
    def __init__(self, backend: Any, special: dict[str, str]) -> None:
        backend.no_padding()
        backend.no_truncation()
        self.backend, self.special = backend, special
        # Stands in for a word or a text that gives no token at all.
        known = [special[name] for name in ("unk_token", "eos_token", "pad_token") if name in special]
        self.stand_in: str = known[0] if known else "?"
        self.template = cache(self._template)

    def pieces(self, texts: list[str], offsets: bool = False) -> Pieces:
        ids, ends = [], []
        for start in range(0, len(texts) or 1, ROWS_AT_ONCE):
            encodings = self._encodings(texts[start : start + ROWS_AT_ONCE], offsets)
            ids.append(Ragged.of([encoding.ids for encoding in encodings]))
            if offsets:
                ends.append(Ragged.of([[end for _, end in encoding.offsets] for encoding in encodings]))
        return Pieces(Ragged.stack(ids), Ragged.stack(ends) if offsets else None)

    def _encodings(self, texts: list[str], offsets: bool) -> list[Any]:
        if len(texts) > 1 and len(texts) + sum(map(len, texts)) < FEW_CHARACTERS:
            return [self.backend.encode(text, add_special_tokens=False) for text in texts]
        encode = self.backend.encode_batch if offsets else self.backend.encode_batch_fast
        return list(encode(texts, add_special_tokens=False))

    def _template(self, fields: int) -> list[Slot]:
        """The layout of a sequence of so many texts, read off what the tokenizer does with one or two."""
        sample = self.backend.encode(*["a"] * min(fields, 2))
        tokens = zip(sample.sequence_ids, sample.type_ids, sample.ids, strict=True)
        slots = [
            Slot(tuple(token for *_, token in run) if field is None else (), segment)
            for (field, segment), run in groupby(tokens, key=lambda token: token[:2])
        ]
        if fields == 1:
            return slots
        first, second = (place for place, slot in enumerate(slots) if not slot.ids)
        # Decoders put nothing between two texts, and could not tell where the first ends.
        between = slots[first + 1 : second] or [Slot(self.ids(self.special.get("eos_token", "\n")), 0)]
        return [*slots[: first + 1], *[*between, slots[second]] * (fields - 1), *slots[second + 1 :]]

    def assemble(self, texts: Sequence[Ragged]) -> tuple[Ragged, Ragged]:
        """The ids and token types of whole sequences, from the pieces of their texts."""
        count, remaining, slots = len(texts[0]), iter(texts), self.template(len(texts))
        parts = [Ragged.repeated(slot.ids, count) if slot.ids else next(remaining) for slot in slots]
        segments = [slot.segment for slot in slots]
        if len(slots) == len(texts) and (empty := np.sum([own.lengths for own in texts], 0) == 0).any():
            stand_ins = np.full(empty.sum(), self.ids(self.stand_in)[0], np.int32)
            parts, segments = [*parts, Ragged(stand_ins, empty.astype(np.int64))], [*segments, 0]
        ids = Ragged.join(parts)
        if not any(segments):
            return ids, Ragged(np.zeros(len(ids.values), np.int8), ids.lengths)
        lengths = np.stack([part.lengths for part in parts], axis=1)
        return ids, Ragged(np.tile(np.array(segments, np.int8), count).repeat(lengths.ravel()), ids.lengths)

    def ids(self, text: str) -> tuple[int, ...]:
        return tuple(self.backend.encode(text, add_special_tokens=False).ids)

    def text(self, ids: Sequence[int]) -> str:
        return str(self.backend.decode(list(ids)))

    def start(self) -> tuple[int, ...]:
        """What a decoder's prompt begins with, so that its first word is predicted too."""
        marks = [self.special[role] for role in ("bos_token", "eos_token") if role in self.special]
        return self.template(1)[0].ids or self.ids(marks[0] if marks else "\n")

    def special_id(self, role: str) -> int | None:
        return self.backend.token_to_id(self.special[role]) if role in self.special else None

    def special_ids(self) -> list[int]:
        return [number for number, token in self.backend.get_added_tokens_decoder().items() if token.special]

    def ordinary_ids(self) -> np.ndarray:
        return np.setdiff1d(np.arange(self.backend.get_vocab_size()), self.special_ids())
