"""Running a table through the network, once for all who read it."""

from collections.abc import Iterator, Mapping
from typing import Any, Protocol

import numpy as np

from plait.console import warn
from plait.data.table import Table
from plait.inputs.notes import sentences
from plait.inputs.ragged import Ragged
from plait.inputs.reading import Reading
from plait.inputs.views import View, Views, units
from plait.model.blueprint import Blueprint
from plait.model.schema import Schema
from plait.tasks.base import TaskKind, texts_of

Readers = Mapping[Any, tuple[str | None, Views]]  # each has the task whose head it uses, if any, and views


class Runner(Protocol):
    """A network, or its exported graph."""

    blueprint: Blueprint

    def sweep(
        self, readers: Readers, most: int | None = None
    ) -> Iterator[tuple[np.ndarray, dict[Any, np.ndarray]]]: ...


class Pass:
    def __init__(self, runner: Runner, table: Table, most: int | None) -> None:
        self.blueprint, self.runner, self.table, self.most = runner.blueprint, runner, table, most
        self._readings: dict[str, Reading] = {}

    def reading(self, schema: Schema) -> Reading:
        key = repr((schema.inputs, schema.missing))
        if key not in self._readings:
            self._readings[key] = self.blueprint.reading(self.table, schema)
        return self._readings[key]

    def outputs(self, feeds: Mapping[str, Schema]) -> dict[str, Ragged]:
        stand_ins: dict[str, View] = {}
        views = {name: self.blueprint.tasks[name].views(self.reading(own)) for name, own in feeds.items()}
        readers = {n: (n, self.blueprint.completed(n, own, stand_ins)) for n, own in views.items()}
        return swept(self.runner, readers, self.most)

    def pooled(self, schema: Schema, task: TaskKind | None) -> np.ndarray:
        """As the task pools them, where it does."""
        reading = self.reading(schema)
        views = task.pooled(reading) if task else {name: own.pooled() for name, own in reading.items()}
        rows = len(self.table)
        whole = {name: views.get(name) or own.absent(rows) for name, own in self.blueprint.modalities.items()}
        return swept(self.runner, {"pooled": (None, whole)}, self.most)["pooled"].values

    def words(self, schema: Schema, always: bool) -> list[list[str]] | None:
        """Each row's words, if it was Plait that split them or they are wanted anyway."""
        reading = self.reading(schema)
        given_as_words = self.table[next(iter(reading.columns["text"]))].is_list
        return None if given_as_words and not always else texts_of(reading).fields[0].words()

    def report(self, first_row: int = 0) -> None:
        place = f", from row {first_row + 1:,}" if first_row else ""
        for note in dict.fromkeys(
            own for reading in self._readings.values() for own in sentences(reading.notes())
        ):
            warn(f"{self.table.name}{place}: {note}.")


def swept(runner: Runner, readers: Readers, most: int | None) -> dict[Any, Ragged]:
    """Each reader's outputs, in the order of the rows."""
    if not readers:
        return {}
    groups, parts = zip(*runner.sweep(readers, most), strict=True)
    if len(groups[0]) == len(groups) == 1:
        return {name: Ragged(parts[0][name], units(views)) for name, (_, views) in readers.items()}
    order = np.concatenate(groups)
    back = np.argsort(order)
    return {
        name: Ragged(np.concatenate([part[name] for part in parts]), units(views)[order]).take(back)
        for name, (_, views) in readers.items()
    }
