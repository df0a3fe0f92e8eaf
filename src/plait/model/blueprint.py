"""All of a model but its weights."""

from dataclasses import dataclass

import numpy as np

from plait.data.table import Table
from plait.inputs import INPUT_KINDS
from plait.inputs.base import Modality
from plait.inputs.ragged import Ragged
from plait.inputs.reading import Reading
from plait.inputs.views import Remapped, View, Views, units
from plait.model.bodies import MLP, Body
from plait.model.schema import Schema
from plait.tasks import TaskKind


@dataclass
class Blueprint:
    modalities: dict[str, Modality]
    datasets: dict[str, Schema]
    tasks: dict[str, TaskKind]
    body: Body

    def reading(self, table: Table, schema: Schema) -> Reading:
        kinds = {column: INPUT_KINDS[kind] for column, kind in schema.inputs.items()}
        weights = schema.sample_weight if schema.sample_weight and schema.sample_weight in table else None
        return Reading(table.without(schema.missing), kinds, self.modalities, weights)

    def usual_body(self) -> Body:
        """A head can read one encoder's features directly. Raw columns, or several inputs, need layers."""
        combined = any(len(self.reads(task)) > 1 for task in self.tasks)
        return MLP() if combined or any(own.needs_body for own in self.modalities.values()) else Body()

    def has_body(self, task: str) -> bool:
        return self.body.kind != "none" and self.tasks[task].modality() is None

    def reads(self, task: str) -> list[str]:
        """The modalities whose features are set side by side for a task."""
        if own := self.tasks[task].modality():
            return [own]
        found = {name for own in self.tasks[task].dataset for name in self.datasets[own].modalities()}
        found |= {"text"} if self.tasks[task].input_columns() else set()
        return [name for name in self.modalities if name in found or self.has_body(task)]

    def width(self, task: str) -> int:
        return sum(self.modalities[name].width for name in self.reads(task))

    def completed(self, task: str, views: Views, stand_ins: dict[str, View]) -> Views:
        """With a stand-in for each modality that the table lacks. Its readers share `stand_ins`."""
        whole, counts = {}, units(views)
        for name in self.reads(task):
            if name not in views and name not in stand_ins:
                stand_ins[name] = self.modalities[name].absent(len(counts))
            whole[name] = views[name] if name in views else stand_ins[name]
            if name not in views and (counts != 1).any():
                whole[name] = Remapped(whole[name], Ragged(np.repeat(np.arange(len(counts)), counts), counts))
        return whole
