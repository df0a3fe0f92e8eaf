"""One column of a table, read as the type that an input or task needs."""

from dataclasses import dataclass

import polars as pl

from plait.errors import PlaitError


@dataclass(frozen=True)
class Column:
    values: pl.Series
    origins: pl.DataFrame

    def error(self, row: int, problem: str) -> PlaitError:
        origin = self.origins.row(int(row), named=True)
        return PlaitError(f"{origin['source']} {origin['number']}, column {self.values.name!r}: {problem}")
