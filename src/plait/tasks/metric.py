"""What a kind's metrics are given, and what they give."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from plait.engine.workload import Merit

if TYPE_CHECKING:
    pass


@dataclass(frozen=True)
class Scored:
    """All of a split's outputs beside its targets."""

    outputs: np.ndarray
    targets: np.ndarray
    counts: np.ndarray  # units, by row
    records: Sequence[Any] = ()
    weights: np.ndarray | None = None  # by row, for a weighted metric

    def unit_weights(self) -> np.ndarray:
        return np.repeat(
            np.ones(len(self.counts), int) if self.weights is None else self.weights, self.counts
        )

    def mean(self, values: np.ndarray, where: np.ndarray | bool = True) -> float | None:
        """Of a value for each unit."""
        weights = self.unit_weights() * where
        return float(weights @ values / weights.sum()) if weights.any() else None


@dataclass(frozen=True)
class Metric:
    compute: Callable[[Scored], float | None]  # `None` where the data leaves it undefined
    merit: Merit = float


class Mistake(NamedTuple):
    row: int  # among the scored ones
    actual: Any
    predicted: Any
    confidence: float | None


def worst(badness: np.ndarray, most: int) -> list[int]:
    """The places of the greatest values above 0."""
    order = np.argsort(-badness, kind="stable")[:most]
    return list(order[badness[order] > 0].tolist())
