"""Scores that kinds share: precision, recall and F1 from counts of rows, labels or entities, and AUC."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from plait.tasks.entities import Entity
from plait.tasks.metric import Metric, Scored


@dataclass(frozen=True)
class Counts:
    """By class. Labels that training never had follow the known ones."""

    right: np.ndarray
    predicted: np.ndarray
    actual: np.ndarray

    @classmethod
    def of_classes(cls, predicted: np.ndarray, actual: np.ndarray, weights: np.ndarray, classes: int) -> Self:
        right = predicted == actual
        return cls._of([(actual[right], weights[right]), (predicted, weights), (actual, weights)], classes)

    @classmethod
    def of_entities(
        cls, predicted: set[Entity], actual: set[Entity], weights: np.ndarray, types: int
    ) -> Self:
        """`weights` are by word."""
        tables = (
            np.array([*own], np.int64).reshape(-1, 3) for own in (predicted & actual, predicted, actual)
        )
        return cls._of([(table[:, 2], weights[table[:, 0]]) for table in tables], types)

    @classmethod
    def _of(cls, things: list[tuple[np.ndarray, np.ndarray]], classes: int) -> Self:
        """From the class number and weight of each right, predicted and actual thing."""
        unseen = np.unique(things[-1][0][things[-1][0] < 0])
        counts = []
        for numbers, weights in things:
            places = np.where(numbers < 0, classes + np.searchsorted(unseen, numbers), numbers)
            counts.append(np.bincount(places, weights, classes + len(unseen)).astype(weights.dtype))
        return cls(*counts)

    def precision(self) -> float:
        return float(ratio(self.right.sum(), self.predicted.sum()))

    def recall(self) -> float:
        return float(ratio(self.right.sum(), self.actual.sum()))

    def micro_f1(self) -> float | None:
        occurrences = (self.predicted + self.actual).sum()
        return float(2 * self.right.sum() / occurrences) if occurrences else None

    def macro_f1(self) -> float | None:
        """Over the classes that occur or are predicted."""
        present = self.predicted + self.actual > 0
        return float(self._f1()[present].mean()) if present.any() else None

    def table(self, names: Sequence[str]) -> dict[str, dict[str, float]]:
        columns = {
            "precision": ratio(self.right, self.predicted).tolist(),
            "recall": ratio(self.right, self.actual).tolist(),
            "f1": self._f1().tolist(),
            "support": self.actual.tolist(),
        }
        return {name: {key: values[n] for key, values in columns.items()} for n, name in enumerate(names)}

    def _f1(self) -> np.ndarray:
        return ratio(2 * self.right, self.predicted + self.actual)


def found_metrics(count: Callable[[Scored], Counts]) -> dict[str, Metric]:
    """For tasks that find things, such as entities."""
    return {
        "f1": Metric(lambda scored: count(scored).micro_f1()),
        "precision": Metric(lambda scored: count(scored).precision()),
        "recall": Metric(lambda scored: count(scored).recall()),
    }


def ranks(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weight below each value, and half of the weight that ties with it."""
    _, groups = np.unique(values, return_inverse=True)
    sizes = np.bincount(groups, weights)
    return (sizes.cumsum() - sizes / 2)[groups]


def auc(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> float | None:
    """The chance that a positive row outscores a negative one. Importing scikit-learn takes a second."""
    of_positives, of_negatives = weights * positive, weights * ~positive
    pairs = float(of_positives.sum()) * float(of_negatives.sum())
    return float(of_positives @ ranks(scores, of_negatives) / pairs) if pairs else None


def ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part / np.where(whole > 0, whole, 1)


def softmax(logits: np.ndarray) -> np.ndarray:
    """By row. Importing SciPy's would slow every small run."""
    powers = np.exp(logits - logits.max(axis=1, keepdims=True), dtype=float)
    return powers / powers.sum(axis=1, keepdims=True)


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits.astype(float)))
