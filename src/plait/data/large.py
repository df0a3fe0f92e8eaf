"""A table too large for memory. Its cells stay in the cache, and are gathered when a column is read."""

import hashlib
import io
import pickle
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self, TypeVar

import numpy as np
import polars as pl

from plait.data.cache import remembered
from plait.data.column import Column
from plait.data.formats.objects import series_of
from plait.data.table import Table, aligned

T = TypeVar("T")


class Stored(NamedTuple):
    """A part of a file, in Arrow's format."""

    name: str
    frame: np.ndarray
    numbers: np.ndarray
    origin: dict[str, str]
    boxed: set[str]  # the columns of Python objects, each of which is pickled

    @classmethod
    def of(cls, part: Table) -> Self:
        objects = [column for column in part.frame if column.dtype == pl.Object]
        boxes = [pl.Series(own.name, list(map(pickle.dumps, own)), pl.Binary) for own in objects]
        # Categories would be numbered anew, in memory, whenever they are loaded.
        frame = part.frame.with_columns(boxes).cast({pl.Categorical: pl.String})
        numbers = part.origins.select("number")
        origin = part.origins.drop("number").row(0, named=True)
        return cls(part.name, _arrow(frame), _arrow(numbers), origin, {own.name for own in objects})


@dataclass(frozen=True)
class Uneven:
    """A column whose pieces share no type, as in JSON with both numbers and text."""

    pieces: Sequence[pl.Series]
    boxed: Sequence[bool]  # whether a piece's cells are pickled objects

    def gather(self, name: str, rows: np.ndarray) -> pl.Series:
        starts = np.cumsum([0, *map(len, self.pieces)])
        homes = np.searchsorted(starts, rows, side="right") - 1
        cells = np.empty(len(rows), object)
        for home in np.unique(homes):
            found = self.pieces[home].gather(rows[homes == home] - starts[home]).to_list()
            cells[homes == home] = np.fromiter(
                map(pickle.loads, found) if self.boxed[home] else found, object
            )
        return series_of(name, cells)


@dataclass(frozen=True)
class LargeTable(Table):
    """`frame` and `origins` are mapped, and hold all the rows of its files. The second has only numbers."""

    files: object = None  # the key of their content
    pieces: pl.DataFrame = field(default_factory=pl.DataFrame)  # each part's origin, and its `end`
    uneven: Mapping[str, Uneven] = field(default_factory=dict)
    nbytes: int = 0
    rows: np.ndarray | None = None  # its own among them, unless it has all

    @classmethod
    def of_parts(cls, files: object, parts: Iterable[Table], wanted: Sequence[str]) -> Self:
        """`parts` is left unread if the cache has them."""
        stored = remembered(files, lambda: map(Stored.of, parts))
        tables = [Table(own.name, _mapped(own.frame), _mapped(own.numbers)) for own in stored]
        name, columns = aligned(tables, wanted)
        ends, uneven = np.cumsum(list(map(len, tables))).tolist(), {}
        for header, pieces in columns.items():
            boxed = [piece.name in own.boxed for piece, own in zip(pieces, stored, strict=True)]
            if any(boxed) or len({piece.dtype for piece in pieces}) > 1:
                uneven[header] = Uneven(pieces, boxed)
                columns[header] = [pl.repeat(None, ends[-1], eager=True)]  # only its name is of use
        frame = pl.DataFrame({header: pl.concat(own, rechunk=False) for header, own in columns.items()})
        numbers = pl.concat([table.origins for table in tables], rechunk=False)
        origins = pl.DataFrame([own.origin for own in stored]).cast(pl.Categorical)
        origins = origins.with_columns(end=pl.Series(ends))
        return cls(name, frame, numbers, (), files, origins, uneven, sum(own.frame.nbytes for own in stored))

    def __len__(self) -> int:
        return self.origins.height if self.rows is None else len(self.rows)

    def __getitem__(self, name: str) -> Column:
        header, rows = self.header(name), self._rows
        uneven = self.uneven.get(header)
        values = uneven.gather(header, rows) if uneven else self.frame[header].gather(rows)
        return Column(values, self._origins, self.markers(name))

    def size(self) -> float:
        return self.nbytes

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, rows=rows if self.rows is None else self.rows[rows])

    def subset(self, what: object, choose: Callable[[], np.ndarray]) -> Self:
        return replace(self, rows=self.remembered(what, lambda: [self.take(choose()).rows])[0])

    def remembered(self, what: object, make: Callable[[], Iterable[T]]) -> list[T]:
        return remembered([self.key, self.missing, what], make)

    @cached_property
    def key(self) -> object:
        return [self.files, None if self.rows is None else hashlib.sha256(self.rows.data).hexdigest()]

    @property
    def _rows(self) -> np.ndarray:
        return np.arange(len(self)) if self.rows is None else self.rows

    @cached_property
    def _origins(self) -> pl.DataFrame:
        homes = np.searchsorted(self.pieces["end"].to_numpy(), self._rows, side="right")
        return self.pieces.drop("end")[homes].with_columns(self.origins["number"].gather(self._rows))


def _arrow(frame: pl.DataFrame) -> np.ndarray:
    frame.rechunk().write_ipc(file := io.BytesIO())
    return np.frombuffer(file.getbuffer(), np.uint8)


def _mapped(content: np.ndarray) -> pl.DataFrame:
    import pyarrow  # Polars's own reader copies

    return pl.DataFrame(
        pl.from_arrow(pyarrow.ipc.open_file(pyarrow.py_buffer(content)).read_all(), rechunk=False)
    )
