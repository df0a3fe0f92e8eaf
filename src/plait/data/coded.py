"""A column of keys that repeat, such as labels or categories. What is done for a key is then done once."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

FEW = 2000  # cells, which Python goes through before Polars has planned its work


@dataclass(frozen=True)
class Coded:
    keys: list[str | None]  # `None` stands for a missing cell. Each occurs, and two may be equal
    places: np.ndarray  # of each cell's key

    @classmethod
    def of(cls, texts: pl.Series) -> Self:
        if len(texts) <= FEW:
            found: dict[str | None, int] = {}
            places = [found.setdefault(text, len(found)) for text in texts.to_list()]
            return cls(list(found), np.array(places, np.int64))
        gaps = texts.has_nulls()
        keys = texts.unique().drop_nulls() if gaps else texts.unique()
        numbers = texts.cast(pl.Enum(keys)).to_physical()
        numbers = numbers.cast(pl.Int64).fill_null(len(keys)) if gaps else numbers
        return cls(keys.to_list() + [None] * gaps, numbers.to_numpy())

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, row: int) -> str | None:
        return self.keys[self.places[row]]

    def respelt(self, spell: Callable[[str], str | None]) -> Self:
        return type(self)([None if key is None else spell(key) for key in self.keys], self.places)

    def looked_up(self, number: Callable[[str], int], missing: int, dtype: Any = np.int64) -> np.ndarray:
        """A number for each cell."""
        return np.array([missing if key is None else number(key) for key in self.keys], dtype).take(
            self.places
        )

    def counts(self) -> dict[str | None, int]:
        counts = dict.fromkeys(self.keys, 0)
        for key, count in zip(self.keys, np.bincount(self.places).tolist(), strict=True):
            counts[key] += count
        return counts
