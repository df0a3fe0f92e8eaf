"""The data that `fit` is given: its table, its splits and its marks for missing values."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from plait.console import quietly
from plait.data.formats.choice import FileOptions
from plait.data.opening import open_table
from plait.data.read import is_paths, selected
from plait.data.table import Table
from plait.errors import PlaitError
from plait.experiment.config import absolute
from plait.experiment.fitting import habits
from plait.experiment.settings import AlreadyRead


class Dataset:
    """It reads the data once, and hands the tables on to training."""

    def __init__(self, data: Any, keys: Mapping[str, Any], wanted: Sequence[str]) -> None:
        """`keys` are a dataset's. `wanted` are likely names of columns, by which to find the header."""
        data = absolute(data, Path.cwd()) if is_paths(data) else data
        self.keys = {"train": data, **keys}
        self._add_splits(habits.split_folders(data))
        self.source = self.keys["train"]
        self.options = FileOptions.parse({key: keys[key] for key in FileOptions.model_fields if key in keys})
        self.table = self._read(wanted)
        if not len(self.table):
            raise PlaitError(f"{self.table.name} has no rows.")
        self.keys["train"] = AlreadyRead(self.source, self.table) if is_paths(self.source) else self.table
        self.gaps: dict[str, list[str]] = {}

    def split_by_column(self, candidates: Sequence[str]) -> str | None:
        """If one of these columns names each row's split, follow it and return it."""
        if column := habits.split_column(self.table, candidates):
            self._add_splits(habits.splits_by(column, self.table, self.source))
        return column

    def mark_gaps(self, columns: Sequence[str], targets: Collection[str]) -> None:
        """Add the marks that these columns seem to use to those that the user gave."""
        self.gaps = habits.find_gaps(self.table, columns, targets)
        given = self.options.missing
        marks = self.gaps | (given if isinstance(given, dict) else {"*": given})
        self.keys["missing"] = {column: own for column, own in marks.items() if own} or []
        self.table = self.table.without(self.keys["missing"])

    def check_headers(self, inputs: Collection[str]) -> None:
        """Refuse an input that has two columns, or that one of several files lacks.

        The reader does so only for columns that it is asked for, so it is asked again where there are signs.
        """
        frame = self.table.frame
        doubled = any(header.rpartition(" (")[0] in inputs for header in frame.columns)  # as in "age (3)"
        several = is_paths(self.source) and len(selected(self.source, self.options)[0]) > 1
        if doubled or (several and any(frame[name].has_nulls() for name in inputs)):
            with quietly():
                self._read(list(inputs))

    def _read(self, wanted: Sequence[str]) -> Table:
        return open_table(self.source, wanted, self.options, "the table")

    def _add_splits(self, splits: Mapping[str, Any]) -> None:
        for split in splits:
            if split != "train" and split in self.keys:
                problem = f"The data marks its own {split} rows, which another `{split}` would drop."
                raise PlaitError(f"{problem} Leave that out.")
        self.keys |= splits
