"""One reader a format. Each yields the columns as the source names them, repeats and blanks included.

It reads so many rows at a time or, with no `size`, all of them.
"""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

import polars as pl

T = TypeVar("T")

# The columns, and the line on which each row starts where the source has lines.
Contents = tuple[list[pl.Series], list[int] | None]


def in_parts(rows: Iterable[T], size: int | None) -> Iterator[list[T]]:
    """There is always a first part, even if it is empty."""
    remaining = iter(rows)
    yield list(islice(remaining, size))
    yield from iter(lambda: list(islice(remaining, size)), [])
