"""The seam between the engine and whatever it trains."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor, nn

Rows = Mapping[str, np.ndarray]  # dataset → row numbers
Term = tuple[str, str]  # task, and the name of one of its loss terms
Seen = dict[str, Any]  # what a task keeps of one batch for its metrics
Scores = dict[str, dict[str, Any]]  # task → metric → value
Merit = Callable[[float], float]  # puts a metric on a scale where more is better and 1 is perfect


def numbers(scores: Scores) -> Scores:
    """Scores without their tables, such as those per class."""
    return {
        task: {key: value for key, value in own.items() if is_number(value)} for task, own in scores.items()
    }


def with_classes(scores: Scores) -> Scores:
    """Scores with only their tables per class."""
    return {
        task: {k: v for k, v in own.items() if is_number(v) or k == "per_class"}
        for task, own in scores.items()
    }


def is_number(value: Any) -> bool:
    return not isinstance(value, dict | list)


@dataclass(frozen=True)
class Source:
    """A dataset, as the engine sees it."""

    rows: Mapping[str, int]  # by split: train, validation, test
    rate: float | None = None
    batch_size: int | None = None
    parts: Sequence[int] = ()  # sizes of the stretches of training rows that are best read one at a time


def drawn(sources: Mapping[str, Source], used: Collection[str]) -> dict[str, Source]:
    """Those that a step can draw, of the ones that tasks learn from."""
    return {name: s for name, s in sources.items() if name in used and s.rows.get("train") and s.rate != 0}


@dataclass(frozen=True)
class Goal:
    """A task, as the engine sees it."""

    datasets: Sequence[str]
    weight: float
    metric: str  # the main one
    merits: Mapping[str, Merit]  # of each metric that a model can be selected by
    terms: Mapping[str, float] = field(default_factory=lambda: {"loss": 1.0})  # their shares in its loss
    scored_apart: Sequence[str] = ()  # datasets whose own scores are reported too
    supervised: bool = True  # if not, it selects the model only where no other task can


@dataclass(frozen=True)
class Batch:
    """One micro-batch. Its weights are known before the forward pass; an absent term has no entry."""

    weights: dict[Term, float]
    rows: dict[str, int]  # labelled rows, by task
    content: Any


class Outcome(NamedTuple):
    totals: dict[Term, Tensor]
    seen: dict[str, Seen]


class Workload(ABC):
    """A module, its data and its losses."""

    module: nn.Module
    sources: Mapping[str, Source]
    goals: Mapping[str, Goal]
    steps_ahead = 1  # to prepare in one go. That is quicker for tiny steps, as its code stays in the cache

    @abstractmethod
    def prepare(self, split: str, rows: Rows, most: int | None, seed: int | None = None) -> list[Batch]:
        """Arrange the rows of all datasets of a step into micro-batches of at most `most` rows.

        A training step has a `seed`, which is the same in every process.
        """

    @abstractmethod
    def forward(self, batch: Batch) -> Outcome:
        """The weighted sum of each loss term. The engine divides."""

    @abstractmethod
    def score(self, task: str, seen: Sequence[Seen], brief: bool) -> dict[str, Any]:
        """Metrics over all these batches together. A brief score, for training logs, must be cheap."""

    def tables(self, task: str, seen: Sequence[Seen]) -> dict[str, Any]:
        """Where it went wrong in these batches, for a person to read."""
        return {}

    @abstractmethod
    def stacks(self) -> list[nn.Module]:
        """The encoders whose blocks can be recomputed, frozen from below or given falling rates."""

    def pretrained(self) -> list[nn.Module]:
        """The modules whose first weights are worth being pulled towards."""
        return self.stacks()

    @abstractmethod
    def to_shard(self) -> nn.Module:
        """Ready the encoder to be sharded, and return it."""

    @abstractmethod
    def part_of(self, parameter: str) -> str:
        """The part, such as `encoder` or `heads`, that a named parameter belongs to."""

    def settle(self) -> None:
        """The weights are those of a model that is kept. Copy any that decoding needs."""
        return

    def describe(self, folder: Path) -> None:
        """Write what an exported model needs beside its weights."""
        return

    def costs(self, split: str, dataset: str, rows: np.ndarray) -> np.ndarray:
        """The work that each row takes, in any unit."""
        return np.ones(len(rows))

    def drawn_sources(self) -> dict[str, Source]:
        return drawn(
            self.sources, {name for goal in self.goals.values() if goal.weight for name in goal.datasets}
        )

    def trained_tasks(self) -> list[str]:
        drawn = self.drawn_sources().keys()
        return [task for task, goal in self.goals.items() if goal.weight and drawn & set(goal.datasets)]

    def usual_optimizers(self) -> Mapping[str, Mapping[str, Any]]:
        """By part, a good `learning_rate` for Adam or for its own `kind`. The first also serves the rest."""
        return {}

    def lazy_tables(self) -> list[Tensor]:
        """Parameters of which a step updates only the rows that it read."""
        return []

    def begin(self, epochs: float) -> None:
        """The weights are loaded, and a training of this length is about to start or resume."""
        return

    def end(self) -> None:
        """Undo `begin`."""
        return

    def penalty(self) -> Tensor | None:
        """A loss on the parameters, which counts once a step."""
        return None

    def tune(self, task: str, seen: Sequence[Seen]) -> None:
        """Set what gradients do not, such as thresholds, from validation outputs."""
        return

    def picture(self, task: str, seen: Sequence[Seen]) -> np.ndarray | None:
        """Validation examples to look at, as `[height, width, 3]` bytes."""
        return None

    def tuned(self) -> Any:
        """What `tune` has set, as JSON."""
        return None

    def retune(self, tuned: Any) -> None:
        """Go back to an earlier `tuned`."""
        return
