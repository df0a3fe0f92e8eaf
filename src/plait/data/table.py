"""Rows of a user's data that remember where they came from, so that errors can name the line."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from plait.data.column import Column
from plait.errors import PlaitError, listing, suggestion


@dataclass(frozen=True)
class Table:
    name: str
    frame: pl.DataFrame
    origins: pl.DataFrame  # per row: `source`, such as "train.csv line", `number`, and the file's `folder`
    missing: tuple[str, ...] = ()  # values that its columns read as missing

    @classmethod
    def of(
        cls, name: str, frame: pl.DataFrame, lines: Sequence[int] | np.ndarray | None = None, folder: str = ""
    ) -> Self:
        """`lines` gives the line on which each row starts. Without it, rows are counted from 1."""
        numbers = np.arange(1, frame.height + 1) if lines is None else lines
        constants = {"source": f"{name} {'row' if lines is None else 'line'}", "folder": folder}
        # With no expressions, whose planning would take longer than predicting one row.
        columns = [
            pl.Series(k, [own], pl.Categorical).new_from_index(0, len(numbers))
            for k, own in constants.items()
        ]
        origins = pl.DataFrame([pl.Series("number", numbers, pl.Int64), *columns])
        return cls(name, frame, origins)

    def __len__(self) -> int:
        return self.origins.height

    def __contains__(self, name: str) -> bool:
        return bool(self._matches(name))

    def __getitem__(self, name: str) -> Column:
        matches = self._matches(name)
        if not matches:
            hint = suggestion(name, self.frame.columns) if self.frame.columns else "It is empty."
            if hint.endswith("?"):  # the nearest name may be the wrong one
                hint += f" Its columns are {listing(self.frame.columns)}."
            raise PlaitError(f"{self.name} has no column {name!r}. {hint}")
        if len(matches) > 1:
            raise PlaitError(f"{self.name}: column {name!r} could be any of {matches}. Rename all but one.")
        return Column(self.frame[matches[0]], self.origins, self.missing)

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, frame=self.frame[rows], origins=self.origins[rows])

    def with_columns_of(self, other: "Table") -> Self:
        """In JSON Lines, a part of a file may lack a key that another part has."""
        absent = [pl.lit(None, pl.String).alias(name) for name in other.frame.columns if name not in self]
        return replace(self, frame=self.frame.with_columns(absent)) if absent else self

    def without(self, missing: Sequence[str]) -> Self:
        return replace(self, missing=tuple(missing))

    def fingerprint(self, names: Sequence[str]) -> str:
        """A digest of these columns, where present. Polars's own hashes change between releases."""
        digest = hashlib.sha256()
        for column in (self[name].as_written() for name in names if name in self):
            for part in column.contents().to_frame("cell").iter_slices(100_000):
                digest.update(part.write_ndjson().encode())
        return digest.hexdigest()[:32]

    def _matches(self, name: str) -> list[str]:
        if name in self.frame.columns:
            return [name]
        return [column for column in self.frame.columns if folded(column) == folded(name)]


def folded(header: str) -> str:
    """Headers match whatever their case and padding."""
    return header.strip().casefold()
