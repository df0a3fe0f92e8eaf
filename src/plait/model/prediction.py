"""Running a table through the network, once for all who read it."""

from collections.abc import Mapping

import numpy as np

from plait.console import warn
from plait.data.table import Table
from plait.inputs.ragged import Ragged
from plait.inputs.reading import Reading
from plait.inputs.views import View, Views, units
from plait.model.network import Network
from plait.model.schema import Schema
from plait.tasks.base import TaskKind, texts_of


class Pass:
    def __init__(self, network: Network, table: Table, most: int | None) -> None:
        self.blueprint, self.network, self.table, self.most = network.blueprint, network, table, most
        self._readings: dict[str, Reading] = {}

    def reading(self, schema: Schema) -> Reading:
        key = schema.model_dump_json(include={"inputs", "missing"})
        return self._readings.setdefault(key, self.blueprint.reading(self.table, schema))

    def outputs(self, feeds: Mapping[str, Schema]) -> dict[str, Ragged]:
        stand_ins: dict[str, View] = {}
        views = {name: self.blueprint.tasks[name].views(self.reading(own)) for name, own in feeds.items()}
        return self._run({n: (n, self.blueprint.completed(n, own, stand_ins)) for n, own in views.items()})

    def pooled(self, schema: Schema, task: TaskKind | None) -> np.ndarray:
        """As the task pools them, where it does."""
        reading = self.reading(schema)
        views = task.pooled(reading) if task else {name: own.pooled() for name, own in reading.items()}
        return self._run({"pooled": (None, views)})["pooled"].values

    def split_words(self, schema: Schema) -> list[list[str]] | None:
        """Each row's words, if it was Plait that split them."""
        reading = self.reading(schema)
        given_as_words = self.table[next(iter(reading.columns["text"]))].is_list
        return None if given_as_words else texts_of(reading).fields[0].words()

    def report(self) -> None:
        for note in dict.fromkeys(note for reading in self._readings.values() for note in reading.notes()):
            warn(f"{self.table.name}: {note}.")

    def _run(self, readers: Mapping[str, tuple[str | None, Views]]) -> dict[str, Ragged]:
        if not readers:
            return {}
        groups, parts = zip(*self.network.sweep(readers, self.most), strict=True)
        order = np.concatenate(groups)
        return {
            name: Ragged(np.concatenate([part[name] for part in parts]), units(views)[order]).take(
                np.argsort(order)
            )
            for name, (_, views) in readers.items()
        }
