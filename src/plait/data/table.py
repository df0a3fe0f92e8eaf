"""Rows of a user's data that remember where they came from, so that errors can name the line."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import groupby
from typing import Self, TypeVar

import numpy as np
import polars as pl

from plait.data.column import Column
from plait.errors import PlaitError, listing, suggestion

T = TypeVar("T")
Markers = Sequence[str] | Mapping[str, Sequence[str]]  # values that all columns, or each, read as missing

STRETCH, STRETCH_BYTES = 2**16, 2**24  # at most
FEW = 64  # rows
END = "\0\x1e"  # of a cell


@dataclass(frozen=True)
class Table:
    name: str
    frame: pl.DataFrame
    origins: pl.DataFrame  # per row: `source`, such as "train.csv line", `number`, and the file's `folder`
    missing: Markers = ()

    @classmethod
    def of(
        cls, name: str, frame: pl.DataFrame, lines: Sequence[int] | np.ndarray | None = None, folder: str = ""
    ) -> Self:
        """`lines` gives the line on which each row starts. Without it, rows are counted from 1."""
        if lines is not None:
            return cls(name, frame, _origins(f"{name} line", folder, lines))
        return cls(
            name, frame, (_counted if frame.height > FEW else _few_counted)(name, folder, frame.height)
        )

    def __len__(self) -> int:
        return self.origins.height

    def __contains__(self, name: str) -> bool:
        return bool(self._matches(name))

    def __getitem__(self, name: str) -> Column:
        return Column(self.frame.get_column(self.header(name)), self.origins, self.markers(name))

    def header(self, name: str) -> str:
        """A column's name as this table spells it."""
        matches = self._matches(name)
        if not matches:
            hint = suggestion(name, self.frame.columns) if self.frame.columns else "It is empty."
            if hint.endswith("?"):  # the nearest name may be the wrong one
                hint += f" Its columns are {listing(self.frame.columns)}."
            raise PlaitError(f"{self.name} has no column {name!r}. {hint}")
        if len(matches) > 1:
            raise PlaitError(f"{self.name}: column {name!r} could be any of {matches}. Rename all but one.")
        return matches[0]

    def take(self, rows: np.ndarray) -> Self:
        if len(rows) == 1:  # a slice is ten times as quick
            return replace(self, frame=self.frame.slice(rows[0], 1), origins=self.origins.slice(rows[0], 1))
        return replace(self, frame=self.frame[rows], origins=self.origins[rows])

    def sample(self, most: int) -> Self:
        """The same rows each time, in their order."""
        if len(self) <= most:
            return self
        return self.take(np.sort(np.random.default_rng(0).choice(len(self), most, replace=False)))

    def stretches(self) -> Iterator[Self]:
        """All rows in their order, so many at a time that long ones fit in memory too."""
        size = int(np.clip(STRETCH_BYTES * self.frame.height / (self.size() + 1), 100, STRETCH))
        if len(self) <= size:
            return iter([self])
        return (self.take(np.arange(n, min(n + size, len(self)))) for n in range(0, len(self), size))

    def size(self) -> float:
        """Of `frame`, in bytes."""
        return self.frame.estimated_size()

    @property
    def key(self) -> object:
        """Names its content, if that is large enough for the cache."""
        return None

    def remembered(self, what: object, make: Callable[[], Iterable[T]]) -> list[T]:
        """What `make` yields. Of a large table it is kept, as `what`, for later runs."""
        return list(make())

    def subset(self, what: object, choose: Callable[[], np.ndarray]) -> Self:
        """As `take`, with rows that are remembered."""
        return self.take(choose())

    def with_columns_of(self, other: "Table") -> Self:
        """In JSON Lines, a part of a file may lack a key that another part has."""
        absent = [pl.lit(None, pl.String).alias(name) for name in other.frame.columns if name not in self]
        return replace(self, frame=self.frame.with_columns(absent)) if absent else self

    def without(self, missing: Markers) -> Self:
        return self if not (missing or self.missing) else replace(self, missing=missing)

    def markers(self, name: str) -> tuple[str, ...]:
        if not isinstance(self.missing, Mapping):
            return tuple(self.missing)
        return tuple(
            mark for key, own in self.missing.items() if folded(key) in ("*", folded(name)) for mark in own
        )

    def fingerprint(self, names: Sequence[str]) -> str:
        """A digest of these columns, where present. Polars's own hashes change between releases."""

        def digests() -> Iterator[str]:
            each = {name: hashlib.sha256() for name in names if name in self}
            for stretch in self.stretches():
                for name, digest in each.items():
                    digest.update(
                        f"{stretch[name].as_written().contents().str.join(END).item()}{END}".encode()
                    )
            yield hashlib.sha256(b"".join(digest.digest() for digest in each.values())).hexdigest()[:32]

        return self.remembered(["fingerprint", names], digests)[0]

    def _matches(self, name: str) -> list[str]:
        if name in self._headers:
            return [name]
        return [column for column in self._headers if folded(column) == folded(name)]

    @cached_property
    def _headers(self) -> dict[str, None]:
        return dict.fromkeys(self.frame.columns)


def _origins(source: str, folder: str, numbers: Sequence[int] | np.ndarray) -> pl.DataFrame:
    constants = {"source": source, "folder": folder}
    columns = [
        pl.Series(k, [own], pl.Categorical).new_from_index(0, len(numbers)) for k, own in constants.items()
    ]
    return pl.DataFrame([pl.Series("number", numbers, pl.Int64), *columns])


def _counted(name: str, folder: str, rows: int) -> pl.DataFrame:
    return _origins(f"{name} row", folder, np.arange(1, rows + 1))


_few_counted = lru_cache(FEW)(_counted)  # making them anew takes as long as a small model's prediction


def folded(header: str) -> str:
    """Headers match whatever their case and padding."""
    return header.strip().casefold()


def aligned(tables: Sequence[Table], wanted: Sequence[str]) -> tuple[str, dict[str, list[pl.Series]]]:
    """A name for the parts of one or more files together, and the pieces of each of their columns."""
    files = {name: list(parts) for name, parts in groupby(tables, lambda table: table.name)}
    headers, needed = list[str](), set(map(folded, wanted))
    for table in tables:  # a table's own columns stay apart, even if only their case differs
        known = set(map(folded, headers))
        headers += [name for name in table.frame.columns if folded(name) not in known]
    for header in (header for header in headers if folded(header) in needed):
        for name in (name for name, parts in files.items() if not any(header in part for part in parts)):
            raise PlaitError(
                f"{name} has no column {header!r}, though a file listed with it has. Its columns are "
                f"{listing(files[name][0].frame.columns)}. Use `rename`, or make it a dataset of its own."
            )
    pieces = {
        header: [
            own[header].values if header in own else pl.repeat(None, len(own), eager=True) for own in tables
        ]
        for header in headers
    }
    return tables[0].name + (f" (with {len(files) - 1:,} more)" if len(files) > 1 else ""), pieces
