"""One label for each row."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from plait.data.column import Column
from plait.inputs.ragged import Ragged
from plait.tasks.base import Cells, Guess, Inputs
from plait.tasks.labelled import MISSING, Labelled
from plait.tasks.lesson import Targets
from plait.tasks.metric import Metric, Mistake, Scored, worst
from plait.tasks.scores import Counts, auc, softmax

if TYPE_CHECKING:
    from torch import Tensor


class Classify(Labelled):
    kind: str = "classify"

    @classmethod
    def claims(cls, target: Column, inputs: Inputs) -> Guess | None:
        labels = target.labels().drop_nulls().unique()
        if len(labels) < 3 or (numbers := labels.cast(float, strict=False)).has_nulls():
            return Guess(f"{len(labels):,} labels")
        name, span = target.values.name, "{:g} to {:g}".format(*numbers.sort()[[0, -1]])
        return Guess(
            f"{len(labels):,} whole numbers from {span}, which may be mere codes. If they are ranks, write "
            f"{name}:ordinal; if amounts, {name}:regress"
        )

    def cells(self, column: Column) -> Cells:
        return Cells(column.labels(), np.ones(len(column), np.int64))

    def targets(self, column: Column) -> Targets:
        numbers, unseen = self.numbered(column)
        labelled = numbers.values != MISSING
        classes = numbers.values[labelled]
        return Targets(classes, labelled.astype(np.int64), (classes >= 0).astype(float), unseen)

    def learn_statistics(self, parts: Iterable[Targets]) -> None:
        self.require_classes()
        if self.class_weight:
            self.weigh_classes(sum(map(self.class_sizes, parts)))

    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return self.cross_entropy(outputs, targets)

    def metrics(self) -> dict[str, Metric]:
        metrics = {
            "accuracy": Metric(lambda scored: scored.mean(self.predicted(scored.outputs) == scored.targets)),
            "macro_f1": Metric(lambda scored: self._counts(scored).macro_f1()),
        }
        if len(self.labels) > 5:
            metrics["top5_accuracy"] = Metric(_top5_accuracy)
        if len(self.labels) == 2:
            metrics["auc"] = Metric(_auc)
        return metrics

    def per_class(self, scored: Scored) -> dict[str, dict[str, float]]:
        return self._counts(scored).table(self.keys())

    def mistakes(self, scored: Scored, most: int) -> list[Mistake]:
        predicted, actual = self.predicted(scored.outputs), scored.targets
        sureness = self.chances(scored.outputs)[np.arange(len(actual)), predicted]
        rows = worst(sureness * (predicted != actual), most)
        return [Mistake(n, self.label(actual[n]), self.label(predicted[n]), float(sureness[n])) for n in rows]

    def confusions(self, scored: Scored) -> Counter[tuple[Any, Any]]:
        return self.confused(self.predicted(scored.outputs), scored.targets)

    def decode(self, outputs: Ragged) -> list[Any]:
        return [self.labels[number] for number in self.predicted(outputs.values).tolist()]

    def probabilities(self, outputs: Ragged) -> list[Any]:
        return self.by_label(self.chances(outputs.values))

    def decisions(self, outputs: np.ndarray) -> np.ndarray:
        return self.predicted(outputs)

    def json_type(self) -> Any:
        return self.label_type()

    def predicted(self, outputs: np.ndarray) -> np.ndarray:
        return outputs.argmax(1)

    def chances(self, outputs: np.ndarray) -> np.ndarray:
        return softmax(outputs)

    def _counts(self, scored: Scored) -> Counts:
        predicted = self.predicted(scored.outputs)
        return Counts.of_classes(predicted, scored.targets, scored.unit_weights(), len(self.labels))


def _top5_accuracy(scored: Scored) -> float | None:
    top = np.argpartition(scored.outputs, -5, axis=1)[:, -5:]
    return scored.mean((top == scored.targets[:, None]).any(axis=1))


def _auc(scored: Scored) -> float | None:
    weights = scored.unit_weights() * (scored.targets >= 0)
    return auc(scored.outputs[:, 1] - scored.outputs[:, 0], scored.targets == 1, weights)
