"""Rows of unequal length in one flat array, so that a batch is cut out with no loop over its rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise

import numpy as np


@dataclass(frozen=True, eq=False)
class Ragged:
    values: np.ndarray
    lengths: np.ndarray

    @classmethod
    def of(cls, rows: Sequence[Sequence[int]]) -> Ragged:
        lengths = np.fromiter(map(len, rows), np.int64, len(rows))
        return cls(np.fromiter(chain.from_iterable(rows), np.int32, lengths.sum()), lengths)

    @classmethod
    def singles(cls, values: np.ndarray) -> Ragged:
        return cls(values, np.ones(len(values), np.int64))

    @classmethod
    def repeated(cls, row: Sequence[int], count: int) -> Ragged:
        return cls(np.array([row], np.int32).repeat(count, axis=0).ravel(), np.full(count, len(row)))

    @classmethod
    def stack(cls, parts: Sequence[Ragged]) -> Ragged:
        """The rows of all parts, one part after another."""
        if len(parts) == 1:
            return parts[0]
        return cls(np.concatenate([p.values for p in parts]), np.concatenate([p.lengths for p in parts]))

    @classmethod
    def join(cls, parts: Sequence[Ragged]) -> Ragged:
        """Each row continued by the same row of the following parts."""
        lengths = np.sum([part.lengths for part in parts], axis=0)
        if len(lengths) == 1:
            return cls(np.concatenate([part.values for part in parts]), lengths)
        values = np.empty(lengths.sum(), parts[0].values.dtype)
        starts = starts_of(lengths)
        for part in parts:
            values[spans(starts, part.lengths)] = part.values
            starts = starts + part.lengths
        return cls(values, lengths)

    def __len__(self) -> int:
        return len(self.lengths)

    def __getstate__(self) -> dict[str, np.ndarray]:
        return vars(self) | {"starts": self.starts}  # so that the cache holds them too, and memory does not

    @cached_property
    def starts(self) -> np.ndarray:
        return starts_of(self.lengths)

    def owners(self) -> np.ndarray:
        """The row of each value."""
        return np.arange(len(self)).repeat(self.lengths)

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Each row's total of numbers that are laid out as its values are."""
        sums = np.bincount(self.owners(), values, len(self))
        return sums if values.dtype.kind == "f" else sums.astype(np.int64)

    def take(self, rows: np.ndarray) -> Ragged:
        return self.cut(rows, 0, self.lengths[rows])

    def cut(self, rows: np.ndarray, first: np.ndarray | int, lengths: np.ndarray) -> Ragged:
        """So many values of each of these rows, from its position `first`."""
        if len(rows) == 1 and isinstance(first, int):  # a lone row is the usual request to a server
            start = self.starts[rows[0]] + first
            return Ragged(self.values[start : start + lengths[0]].copy(), lengths)
        return Ragged(self.values[spans(self.starts[rows] + first, lengths)], lengths)

    def rows(self) -> list[np.ndarray]:
        return [self.values[start:stop] for start, stop in pairwise([0, *self.lengths.cumsum().tolist()])]


def starts_of(lengths: np.ndarray) -> np.ndarray:
    return lengths.cumsum() - lengths


def spans(starts: np.ndarray | int, lengths: np.ndarray) -> np.ndarray:
    """`range(start, start + length)` for each pair, end to end: ([5, 0], [2, 3]) gives 5 6 0 1 2."""
    return (starts - starts_of(lengths)).repeat(lengths) + np.arange(lengths.sum())


def runs_within(costs: np.ndarray, budget: float, most: int | None = None) -> list[slice]:
    """Cut a sequence into stretches that each cost at most `budget`, unless one item alone costs more."""
    ends, runs, start = np.cumsum(costs), [], 0
    while start < len(costs):
        stop = int(np.searchsorted(ends, ends[start] - costs[start] + budget, side="right"))
        stop = min(max(stop, start + 1), start + (most or len(costs)))
        runs.append(slice(start, stop))
        start = stop
    return runs


def by_time(lengths: np.ndarray) -> tuple[np.ndarray, list[int]]:
    """An order of the values that has every row's first, then every second, and so on; and their counts.

    The longest rows come first, so the rows of a recurrence can run in step and leave as they end.
    """
    order = np.argsort(-lengths, kind="stable")
    times = spans(0, lengths[order])
    places = spans(starts_of(lengths)[order], lengths[order])
    return places[np.argsort(times, kind="stable")], np.bincount(times).tolist()
