"""All of a model but its weights."""

from dataclasses import dataclass

from plait.inputs import INPUT_KINDS
from plait.inputs.base import Modality
from plait.model.schema import Schema
from plait.tasks import TaskKind


@dataclass(frozen=True)
class Blueprint:
    modalities: dict[str, Modality]
    datasets: dict[str, Schema]
    tasks: dict[str, TaskKind]

    def width(self, task: str) -> int:
        """Of the features that a task's head reads."""
        inputs = self.datasets[self.tasks[task].dataset[0]].inputs
        names = (
            {"text"} if self.tasks[task].per_word else {INPUT_KINDS[k].modality.name for k in inputs.values()}
        )
        return sum(self.modalities[name].width for name in names)
