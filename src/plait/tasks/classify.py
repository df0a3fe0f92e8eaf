"""One label for each row."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from plait.data.column import Column
from plait.errors import PlaitError, listing
from plait.inputs.ragged import Ragged
from plait.tasks.base import Metric, Scored, Targets
from plait.tasks.labelled import MISSING, Cells, Labelled
from plait.tasks.scores import Counts

if TYPE_CHECKING:
    from torch import Tensor


class Classify(Labelled):
    kind: str = "classify"

    def cells(self, column: Column) -> Cells:
        return Cells(column.labels(), np.ones(len(column), np.int64))

    def targets(self, column: Column) -> Targets:
        numbers, unseen = self.numbered(column)
        labelled = numbers.values != MISSING
        classes = numbers.values[labelled]
        return Targets(classes, labelled.astype(np.int64), (classes >= 0).astype(float), unseen)

    def learn_statistics(self, targets: Targets) -> None:
        if len(self.labels) < 2:
            raise PlaitError(f"every training label is {listing(self.labels)}, so there is nothing to learn.")
        self.weigh_classes(np.bincount(targets.values.clip(0), targets.weights, len(self.labels)))

    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        from plait.tasks.layers import cross_entropy

        return cross_entropy(outputs, targets, self.label_smoothing, self.class_weights())

    def metrics(self) -> dict[str, Metric]:
        metrics = {
            "accuracy": Metric(lambda scored: float((scored.outputs.argmax(1) == scored.targets).mean())),
            "macro_f1": Metric(lambda scored: self._counts(scored).macro_f1()),
        }
        if len(self.labels) > 5:
            metrics["top5_accuracy"] = Metric(_top5_accuracy)
        if len(self.labels) == 2:
            metrics["auc"] = Metric(_auc)
        return metrics

    def per_class(self, scored: Scored) -> dict[str, dict[str, float]]:
        return self._counts(scored).table(self.keys())

    def decode(self, outputs: Ragged) -> list[Any]:
        return [self.labels[number] for number in outputs.values.argmax(1)]

    def probabilities(self, outputs: Ragged) -> list[Any]:
        from scipy.special import softmax

        return self.by_label(softmax(outputs.values.astype(float), axis=1))

    def _counts(self, scored: Scored) -> Counts:
        predicted, actual = scored.outputs.argmax(1), scored.targets
        return Counts.of(actual[predicted == actual], predicted, actual, len(self.labels))


def _top5_accuracy(scored: Scored) -> float:
    top = np.argpartition(scored.outputs, -5, axis=1)[:, -5:]
    return float((top == scored.targets[:, None]).any(axis=1).mean())


def _auc(scored: Scored) -> float | None:
    from sklearn.metrics import roc_auc_score

    known = scored.targets >= 0
    if len(np.unique(scored.targets[known])) < 2:
        return None
    return float(roc_auc_score(scored.targets[known], scored.outputs[known, 1] - scored.outputs[known, 0]))
