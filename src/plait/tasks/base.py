"""What a task kind provides.

A kind's fields are its keys in the config. Learning from the training data fills in those left open, and
they are saved with the model. Only the head and the loss need torch; all else works on NumPy arrays.
"""

from __future__ import annotations

import math
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
import polars as pl
from pydantic import NonNegativeFloat, model_validator

from plait.data.column import Column
from plait.data.parts import lazily
from plait.data.table import Table
from plait.errors import PlaitError
from plait.inputs.ragged import Ragged
from plait.inputs.reading import Reading
from plait.inputs.text.texts import Texts
from plait.inputs.views import View, units
from plait.options import Names, Options
from plait.tasks.lesson import Lesson, Targets
from plait.tasks.metric import Metric, Mistake, Scored

if TYPE_CHECKING:
    from torch import Tensor, nn


class Attempt(NamedTuple):
    """What the network made of one task's rows in a micro-batch."""

    head: Any
    features: Tensor  # that the head was given
    outputs: Tensor
    targets: Tensor
    counts: np.ndarray  # target units, by row
    records: Sequence[Any]


class Cells(NamedTuple):
    """A column's labels in one flat series, and how many each row has."""

    keys: pl.Series
    counts: np.ndarray

    @classmethod
    def of_lists(cls, lists: pl.Series) -> Cells:
        counts = lists.list.len().fill_null(0)
        return cls(lists.filter(counts > 0).explode(), counts.to_numpy().astype(np.int64))


class Guess(NamedTuple):
    """Why a column is taken for a kind's target, and the options that go with that."""

    evidence: str
    options: Mapping[str, Any] = {}


Inputs = Mapping[str, tuple[str, Column]]  # by name, each input's kind and cells


class TaskKind(Options):
    kind: str
    dataset: Names = []
    """A name, or several that share one head and are also scored apart. By default the only one."""
    target: str | None = None
    """Its column; by default the task's name. A row with an empty cell is unlabelled for this task alone."""
    weight: NonNegativeFloat = 1.0
    """Scales its loss. At 0 it is not trained."""
    metric: str | None = None
    """The main metric, which selects the model. By default the first of the kind's."""
    head: str | None = None
    """Another task's name. This one then only scores that task's head, on its own dataset and target."""
    windows: bool = False
    """For a task that labels a whole row: pool a long text over all its windows, where it would be cut."""
    order_free: bool = False
    """For such a task on two texts: read both orders, so that their order does not matter."""

    per_word: ClassVar[bool] = False
    supervised: ClassVar[bool] = True  # if not, it has no target and predicts nothing
    copies_input: ClassVar[bool] = False  # whether its target may be one of its inputs
    portable: ClassVar[bool] = True  # whether all it needs of the network is its head's outputs, unit by unit
    stands_in: ClassVar[bool] = False  # whether it trains, by its own loss, the model's head of its name
    weighs: ClassVar[bool] = False  # whether its metrics heed `Scored.weights`
    usual_encoder: ClassVar[str | None] = None  # for `plait fit`, where the default one will not do
    learnt: ClassVar[tuple[str, ...]] = ()  # fields that are no options, and so stay out of a run's config

    _earlier: Any = None  # the task that it continues, while it learns

    @model_validator(mode="after")
    def _check_pooling(self) -> Self:
        if (self.windows or self.order_free) and self.modality():
            raise ValueError("`windows` and `order_free` are for tasks that label a whole row.")
        return self

    # Most kinds need only the methods from here to `describe`.

    def learn_labels(self, columns: Sequence[Column]) -> None:
        """Settle whatever `targets` needs, from the training columns."""

    def learn_statistics(self, parts: Iterable[Targets]) -> None:
        """Settle scales and class weights, from the training targets. Together they may exceed memory."""

    def classes(self, column: Column) -> Cells | None:
        """Each row's classes, to be counted, and so that a held-out share leaves each some training rows."""
        return None

    def targets(self, column: Column) -> Targets:
        raise NotImplementedError

    def build_head(self, width: int) -> nn.Module:
        raise NotImplementedError

    def terms(self) -> dict[str, float]:
        """The name of each loss term, and its share in the task's loss."""
        return {"loss": 1.0}

    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """A value for each unit, or for each unit and term."""
        raise NotImplementedError

    @abstractmethod
    def metrics(self) -> dict[str, Metric]: ...

    def main_metric(self) -> str:
        return self.metric or next(iter(self.metrics()))

    def per_class(self, scored: Scored) -> dict[str, dict[str, float]]:
        return {}

    def mistakes(self, scored: Scored, most: int) -> list[Mistake]:
        """The surest or the largest, worst first."""
        return []

    def confusions(self, scored: Scored) -> Counter[tuple[Any, Any]]:
        """How often each actual label was taken for another."""
        return Counter()

    def tune(self, scored: Scored) -> None:
        """Settle what gradients do not, from the validation outputs."""

    def decode(self, outputs: Ragged) -> list[Any]:
        """Each row's prediction, in the user's own terms."""
        raise NotImplementedError

    def probabilities(self, outputs: Ragged) -> list[Any] | None:
        return None

    @property
    def has_probabilities(self) -> bool:
        return type(self).probabilities is not TaskKind.probabilities

    def decisions(self, outputs: np.ndarray) -> np.ndarray | None:
        """For each unit, something that is equal where two outputs give the same prediction."""
        return None

    def json_type(self) -> Any:
        """Of a prediction, for the server's documentation."""
        return Any

    def output_scale(self) -> tuple[list[float], list[float]]:
        """The factors and shifts that put its outputs in the user's units."""
        return [1.0], [0.0]

    def describe(self) -> str:
        return self.kind

    # The model calls the rest. A kind overrides them where it needs more than pooled features and a column.

    def modality(self) -> str | None:
        """The one whose positions it reads. With `None` it reads whole rows, through any body."""
        return None

    def name_target(self, default: str) -> None:
        self.target = self.target or default if self.supervised else None

    def label_columns(self) -> list[str]:
        return [self.target] if self.target else []

    def input_columns(self) -> list[str]:
        """Those that it reads beside its dataset's inputs."""
        return []

    def continuing(self, earlier: Self) -> Self:
        """A copy with the `earlier` task's options where it sets none. It must extend what that learnt."""
        left_open = (
            type(self).model_fields.keys()
            - self.model_fields_set
            - {*self.learnt, "weight", "labels", "class_weight"}
        )
        own = self.model_copy(update={key: getattr(earlier, key) for key in left_open})
        own._earlier = earlier
        return own

    def label_counts(self, table: Table, most: float = math.inf) -> dict[str, int]:
        """The commonest first. It stops once it has found more than the `most` that are of interest."""

        def count() -> Iterator[dict[str, int]]:
            counts: Counter[str] = Counter()
            if self.target:
                for stretch in table.stretches():
                    if len(counts) > most or (cells := self.classes(stretch[str(self.target)])) is None:
                        break
                    counts.update(dict(cells.keys.drop_nulls().rename("key").value_counts().rows()))
            yield dict(sorted(counts.items(), key=lambda own: (-own[1], own[0])))

        return table.remembered(["labels", self.model_dump(mode="json"), str(most)], count)[0]

    @classmethod
    def claims(cls, target: Column, inputs: Inputs) -> Guess | None:
        """For `plait fit`: whether a column with no stated kind is a target of this one."""
        return None

    def screen(self, table: Table) -> None:
        """Refuse a target that cannot be meant, before anything slow is loaded."""

    def learn(self, training: Sequence[Reading]) -> None:
        """Settle all that is saved with the model, and borrow what it needs from the modalities."""
        self.learn_labels(lazily(self.column, training))
        parts = lazily(lambda own: self.targets(self.column(own)).weighted(own.weights), training)
        self.require_labels(training, any(own.weights.any() for own in parts))
        self.learn_statistics(parts)

    def column(self, reading: Reading) -> Column:
        return reading.table[str(self.target)]

    def require_labels(self, training: Sequence[Reading], found: object) -> None:
        if not found:
            problem = f"no row of {training[0].table.name} has a label in {self.target!r}."
            raise PlaitError(f"{problem} Fill some in, or remove the task.")

    def views(self, reading: Reading) -> dict[str, View]:
        """What the head reads, by modality. The features are set side by side."""
        return self.pooled(reading)

    def pooled(self, reading: Reading) -> dict[str, View]:
        return {
            name: own.pooled(self.windows, self.order_free) if isinstance(own, Texts) else own.pooled()
            for name, own in reading.items()
        }

    def lesson(self, reading: Reading) -> Lesson:
        views, column = self.views(reading), self.column(reading)
        targets, read = self.targets(column), units(views)
        for row in np.flatnonzero((targets.counts > 0) & (targets.counts != read))[:1]:
            raise column.error(row, f"{targets.counts[row]} labels for {read[row]} words. Give one for each.")
        return Lesson(views, targets.weighted(reading.weights))

    def head_on(self, encoder: Any, width: int) -> nn.Module:
        """`encoder` is that of its `modality`, if it has one."""
        return self.build_head(width)

    def assess(self, attempt: Attempt) -> tuple[Tensor, Attempt]:
        """The losses, and the attempt with the outputs, targets and records that metrics are to see."""
        return self.losses(attempt.outputs, attempt.targets), attempt

    def read_head(self, head: Any) -> None:
        """Copy any trained parameters that decoding needs."""

    def condensed(self, outputs: Tensor) -> Tensor:
        """What prediction must keep of a batch's outputs."""
        return outputs

    def picture(self, scored: Scored) -> np.ndarray | None:
        """Validation examples to look at, as `[height, width, 3]` bytes."""
        return None

    def answer(self, outputs: Ragged, reading: Reading, probabilities: bool) -> tuple[list[Any], Any]:
        """The predictions and, if asked for and there are any, the probabilities."""
        return self.decode(outputs), self.probabilities(outputs) if probabilities else None


def texts_of(reading: Reading) -> Texts:
    if not isinstance(texts := reading.get("text"), Texts):
        raise PlaitError("this kind of task needs an input of the kind `text` or `words`.")
    return texts
