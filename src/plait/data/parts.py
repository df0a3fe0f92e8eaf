"""A long table is worked on part by part, so that memory holds only one at a time."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

from plait.data.table import Table

T = TypeVar("T")
U = TypeVar("U")

PART_ROWS, PART_BYTES = 2**16, 2**23
BLOCKS = 1024  # in a part. Rows that lie together in a file are quicker to gather
SAMPLE = 1000  # rows, whose size stands for all


class Lazy(Sequence[T]):
    """Each item is made whenever it is asked for, and never kept."""

    def __init__(self, makers: Iterable[Callable[[], T]]) -> None:
        self.makers = list(makers)

    @classmethod
    def joined(cls, sequences: Iterable[Sequence[T]]) -> "Lazy[T]":
        return cls(partial(own.__getitem__, n) for own in sequences for n in range(len(own)))

    def __len__(self) -> int:
        return len(self.makers)

    def __getitem__(self, number: Any) -> Any:
        return Lazy(self.makers[number]) if isinstance(number, slice) else self.makers[number]()

    def __iter__(self) -> Iterator[T]:
        return (make() for make in self.makers)


def lazily(function: Callable[[T], U], items: Sequence[T]) -> Sequence[U]:
    """`function` of each item. A lone one is worth keeping."""
    if len(items) == 1:
        return [function(items[0])]
    return Lazy(partial(lambda n: function(items[n]), n) for n in range(len(items)))


def part_count(table: Table, columns: Sequence[str]) -> int:
    """It follows from the cells alone, so that a run resumes from the same data in any format."""
    sample = table.sample(SAMPLE)
    size = sum(int(sample[name].contents().str.len_bytes().sum()) for name in columns if name in table)
    share = max(1 / PART_ROWS, size / max(len(sample), 1) / PART_BYTES)  # of a part, that a row takes
    return min(math.ceil(len(table) * share), len(table)) or 1


def parts_of(table: Table, count: int) -> Sequence[Table]:
    """Blocks of rows are dealt out like cards, so each part is a fair sample even of a sorted file."""
    if count == 1:
        return [table]
    block = max(len(table) // count // BLOCKS, 1)
    rounds = np.arange(math.ceil(len(table) / block / count))
    # Each round starts at another part, or labels that take turns would be sorted.
    turns = np.random.default_rng(0).integers(count, size=len(rounds))

    def part(number: int) -> Table:
        rows = ((rounds * count + (number + turns) % count)[:, None] * block + np.arange(block)).ravel()
        return table.take(rows[rows < len(table)])

    return lazily(part, range(count))
