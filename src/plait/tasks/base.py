"""What a task kind provides.

A kind's fields are its keys in the config. Learning from the training data fills in those left open, and
they are saved with the model. Only the head and the loss need torch; all else works on NumPy arrays.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from pydantic import NonNegativeFloat

from plait.data.column import Column
from plait.engine.workload import Merit
from plait.inputs.base import Encoded, View
from plait.inputs.ragged import Ragged
from plait.options import Names, Options

if TYPE_CHECKING:
    from torch import Tensor, nn


@dataclass(frozen=True)
class Targets:
    """One value for each unit (a row, or a word) of each labelled row. An unlabelled row has no units."""

    values: np.ndarray
    counts: np.ndarray  # units, by row
    weights: np.ndarray  # by unit, or by unit and term; 0 for a unit that has no loss
    unseen: Mapping[str, int] = field(default_factory=dict)  # labels that training never had, counted

    @classmethod
    def stack(cls, parts: Sequence[Targets]) -> Targets:
        values, counts, weights = zip(
            *((part.values, part.counts, part.weights) for part in parts), strict=True
        )
        return cls(np.concatenate(values), np.concatenate(counts), np.concatenate(weights))

    def weighted(self, by_row: np.ndarray) -> Targets:
        weights = (self.weights.T * np.repeat(by_row, self.counts)).T
        return Targets(self.values, self.counts, weights, self.unseen)


@dataclass(frozen=True)
class Scored:
    """All of a split's outputs beside its targets."""

    outputs: np.ndarray
    targets: np.ndarray
    counts: np.ndarray  # units, by row


@dataclass(frozen=True)
class Metric:
    compute: Callable[[Scored], float | None]  # `None` where the data leaves it undefined
    merit: Merit = float


class TaskKind(Options):
    kind: str
    dataset: Names = []
    target: str | None = None
    weight: NonNegativeFloat = 1.0
    metric: str | None = None
    """The main metric. By default the first of the kind's."""
    head: str | None = None
    """Another task's name. This one then only scores that task's head, on its own dataset and target."""

    per_word: ClassVar[bool] = False
    learnt: ClassVar[tuple[str, ...]] = ()  # fields that are no options, and so stay out of a run's config

    def learn_labels(self, columns: Sequence[Column]) -> None:
        """Settle whatever `targets` needs, from the training columns."""

    def learn_statistics(self, targets: Targets) -> None:
        """Settle scales and class weights, from the training targets."""

    def classes(self, column: Column) -> Ragged | None:
        """Each row's classes as any numbers, so that a held-out share leaves each some training rows."""
        return None

    @abstractmethod
    def targets(self, column: Column) -> Targets: ...

    def views(self, inputs: Mapping[str, Encoded]) -> dict[str, View]:
        """What the head reads, by modality. The features are set side by side."""
        return {modality: encoded.pooled() for modality, encoded in inputs.items()}

    @abstractmethod
    def build_head(self, width: int) -> nn.Module: ...

    def terms(self) -> dict[str, float]:
        """The name of each loss term, and its share in the task's loss."""
        return {"loss": 1.0}

    @abstractmethod
    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """A value for each unit, or for each unit and term."""

    @abstractmethod
    def metrics(self) -> dict[str, Metric]: ...

    def main_metric(self) -> str:
        return self.metric or next(iter(self.metrics()))

    def per_class(self, scored: Scored) -> dict[str, dict[str, float]]:
        return {}

    def tune(self, scored: Scored) -> None:
        """Settle what gradients do not, from the validation outputs."""

    @abstractmethod
    def decode(self, outputs: Ragged) -> list[Any]:
        """Each row's prediction, in the user's own terms."""

    def probabilities(self, outputs: Ragged) -> list[Any] | None:
        return None

    def describe(self) -> str:
        return self.kind
