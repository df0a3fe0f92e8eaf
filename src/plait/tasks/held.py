"""Stands in for a task that a run inherits and has no data for: it holds its outputs to what they were."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

import numpy as np

from plait.tasks.base import TaskKind
from plait.tasks.metric import Metric, Scored

if TYPE_CHECKING:
    from torch import Tensor


class Held(TaskKind):
    """Its targets are the earlier model's outputs on the new inputs (Li and Hoiem, 2017)."""

    kind: str = "held"
    task: TaskKind

    supervised: ClassVar[bool] = False
    stands_in: ClassVar[bool] = True

    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return (outputs - targets).square().mean(1)

    def metrics(self) -> dict[str, Metric]:
        drift = {"drift": Metric(self._drift, lambda error: 1 - error)}
        if type(self.task).decisions is TaskKind.decisions:
            return drift
        return {"unchanged": Metric(self._unchanged)} | drift

    def describe(self) -> str:
        return f"{self.task.kind}, kept from the earlier model"

    def _drift(self, scored: Scored) -> float:
        """The root mean square change of its logits, or of its numbers on their standard scale."""
        return float(np.sqrt(np.mean((scored.outputs - scored.targets) ** 2)))

    def _unchanged(self, scored: Scored) -> float:
        same = np.equal(self.task.decisions(scored.outputs), self.task.decisions(scored.targets))  # type: ignore[arg-type]
        return float(same.reshape(len(same), -1).all(axis=1).mean())
