"""One text column, tokenised, and the piece at which each of its words starts."""

from itertools import chain, compress

import numpy as np
import polars as pl
import regex

from plait.inputs.ragged import Ragged, starts_of
from plait.inputs.text.tokenizer import Tokenizer

# Words end at spaces, and punctuation at either end of one stands alone: "(it's 3.5)" gives ( it's 3.5 ).
WORD = regex.compile(r"\w(?:\S*\w)?|(?=\S)\X")


class Field:
    """Takes strings or lists of words. Words are joined by spaces, so that both give the same tokens."""

    def __init__(self, values: pl.Series, tokenizer: Tokenizer) -> None:
        self.values, self.tokenizer = values, tokenizer
        self._words = None if values.dtype == pl.String else self._with_a_token_each(values.to_list())
        self.strings = values.to_list() if self._words is None else list(map(" ".join, self._words))
        self.pieces = tokenizer.pieces(self.strings, offsets=self._words is not None)

    def words(self) -> list[list[str]]:
        return [WORD.findall(text) for text in self.strings] if self._words is None else self.values.to_list()

    def first_pieces(self, starts: Ragged | None = None) -> Ragged:
        """The piece at each of these characters, which by default are those that start a word."""
        starts, ends = self._word_starts() if starts is None else starts, self.pieces.ends
        if ends is None:  # strings are tokenised the fast way, without offsets, until words are asked for
            ends = self.tokenizer.pieces(self.strings, offsets=True).ends
            assert ends is not None
        # One search serves all rows, once each row's characters are moved into a range of their own.
        rows = starts.owners()
        found = np.searchsorted((ends.owners() << 32) + ends.values, (rows << 32) + starts.values, "right")
        last = np.maximum(ends.lengths[rows] - 1, 0)
        return Ragged(np.minimum(found - ends.starts[rows], last), starts.lengths)

    def _word_starts(self) -> Ragged:
        if self._words is None:
            return Ragged.of([[word.start() for word in WORD.finditer(text)] for text in self.strings])
        counts = np.fromiter(map(len, self._words), np.int64)
        widths = np.fromiter(map(len, chain.from_iterable(self._words)), np.int64)
        before = starts_of(widths + 1)
        return Ragged(before - before[np.repeat(starts_of(counts), counts)], counts)

    def _with_a_token_each(self, rows: list[list[str]]) -> list[list[str]]:
        """A word that gives no token, such as a zero-width space, would have no place for its label."""
        distinct = set(chain.from_iterable(rows))
        words = list(filter(None, distinct))
        silent = distinct.difference(compress(words, self.tokenizer.pieces(words).ids.lengths))
        if not silent:
            return rows
        return [[self.tokenizer.stand_in if word in silent else word for word in row] for row in rows]
