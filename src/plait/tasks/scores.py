"""Precision, recall and F1 from counts, whether of rows, labels or entities."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Counts:
    """By class. Labels that training never had follow the known ones."""

    right: np.ndarray
    predicted: np.ndarray
    actual: np.ndarray

    @classmethod
    def of(cls, right: np.ndarray, predicted: np.ndarray, actual: np.ndarray, classes: int) -> Self:
        """From the class number of each right, predicted and actual thing."""
        _, unseen = np.unique(actual[actual < 0], return_counts=True)
        known = [
            np.bincount(numbers[numbers >= 0], minlength=classes) for numbers in (right, predicted, actual)
        ]
        return cls(
            *(
                np.append(counts, more)
                for counts, more in zip(known, (0 * unseen, 0 * unseen, unseen), strict=True)
            )
        )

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


def ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part / np.maximum(whole, 1)
