"""One split of a dataset, encoded part by part. Its rows are numbered through the parts."""

from collections.abc import Iterator, Sequence

import numpy as np

from plait.data.table import Table
from plait.inputs.notes import sentences
from plait.inputs.ragged import starts_of
from plait.model.examples import Examples


class Split:
    def __init__(self, parts: Sequence[Examples], tables: Sequence[Table]) -> None:
        self.parts, self.tables = parts, tables
        self.sizes = [part.rows for part in parts]
        self.rows, self._starts = sum(self.sizes), starts_of(np.array(self.sizes))

    def notes(self) -> list[str]:
        return sentences(note for part in self.parts for note in part.notes)

    def by_part(self, rows: np.ndarray) -> Iterator[tuple[Examples, np.ndarray]]:
        """The parts that hold these rows, and their numbers there."""
        if len(self.parts) == 1:
            yield self.parts[0], rows
            return
        homes = self._homes(rows)
        for home in np.flatnonzero(np.bincount(homes)).tolist():
            yield self.parts[home], rows[homes == home] - self._starts[home]

    def costs(self, rows: np.ndarray) -> np.ndarray:
        by_part = np.concatenate([part.costs[own] for part, own in self.by_part(rows)] or [np.zeros(0)])
        return by_part[np.argsort(np.argsort(self._homes(rows), kind="stable"))]

    def table_of(self, part: Examples) -> Table:
        return self.tables[self.parts.index(part)]

    def _homes(self, rows: np.ndarray) -> np.ndarray:
        return np.searchsorted(self._starts, rows, side="right") - 1
