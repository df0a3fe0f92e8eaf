"""What is learnt of a column of categories: its vocabulary or, if that would be huge, a hash's range."""

from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from plait.data.coded import Coded
from plait.inputs.hashing import checksums, mixed
from plait.options import Options

MISSING, OTHER = 0, 1  # rare categories share the second, which is how training prepares it for unseen ones


class Categories(Options):
    known: list[str] = []
    buckets: int | None = None
    rare_share: float = 0.0  # of the training rows

    @classmethod
    def fit(cls, counts: pl.DataFrame, min_count: int, hash_above: int, buckets: int | None) -> Self:
        """From each `key`'s `count`."""
        present = counts.drop_nulls()
        known = present.filter(pl.col("count") >= min_count)
        if known.height > hash_above:
            return cls(buckets=buckets or 2 * known.height)
        rare = int(present["count"].sum()) - int(known["count"].sum())
        return cls(known=known["key"].sort().to_list(), rare_share=rare / max(int(counts["count"].sum()), 1))

    def extended(self, counts: pl.DataFrame, min_count: int) -> Self:
        if self.buckets:
            return self
        unseen = counts.filter(self.ids(Coded.of(counts["key"])) == OTHER)
        new = self.fit(unseen, min_count, len(counts), None)
        return type(self)(known=self.known + new.known, rare_share=self.rare_share)

    @property
    def size(self) -> int:
        return 2 + (self.buckets or len(self.known))

    def ids(self, cells: Coded) -> np.ndarray:
        if self.buckets:
            hashed = (2 + self.hashes(cells) % self.buckets).astype(np.int64)
            return hashed * cells.looked_up(lambda key: 1, missing=MISSING)
        return cells.looked_up(self._number, MISSING)

    def hashes(self, cells: Coded) -> np.ndarray:
        if self.buckets:
            hashes = mixed(checksums(key or "" for key in cells.keys))
            return (hashes * np.array([key is not None for key in cells.keys], bool)).take(cells.places)
        return self._known_hashes.take(self.ids(cells))

    @cached_property
    def _known_hashes(self) -> np.ndarray:
        """By the known spelling, and one for all the rest."""
        return np.append(np.array([MISSING, OTHER], np.uint64), mixed(checksums(self.known)))

    def _number(self, key: str) -> int:
        return self._numbers.get(key) or self._numbers.get(key.casefold(), OTHER)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        """A category in another letter case is found too, unless training had both."""
        exact = {key: number for number, key in enumerate(self.known, 2)}
        return {key.casefold(): number for key, number in exact.items()} | exact
