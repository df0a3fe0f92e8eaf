"""Metrics of pictures, from a few sums for each row, and a sheet of examples to look at."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from plait.tasks.metric import Metric, Scored

if TYPE_CHECKING:
    from torch import Tensor


def summed(predicted: Tensor, wanted: Tensor, known: Tensor, classes: int | None) -> Tensor:
    """For each row, its known values and their errors; or by class its right, predicted and actual pixels."""
    import torch

    predicted, wanted, known = (own.flatten(1) for own in (predicted, wanted, known))
    if not classes:
        errors = (predicted - wanted) * known
        return torch.stack([known.sum(1), errors.square().sum(1), errors.abs().sum(1)], dim=1)
    parts = [(wanted, known & (predicted == wanted)), (predicted, known), (wanted, known)]
    empty = wanted.new_zeros(len(wanted), classes)
    return torch.stack([empty.scatter_add(1, own.long(), counted.float()) for own, counted in parts], dim=1)


def metrics(classes: int | None, deviation: float) -> dict[str, Metric]:
    if classes:
        return {"mean_iou": Metric(_mean_iou), "accuracy": Metric(_accuracy)}
    return {
        name: Metric(partial(_error, column, power), lambda error: 1 - error / deviation)
        for name, column, power in [("rmse", 1, 0.5), ("mae", 2, 1.0)]
    }


def sheet(rows: Sequence[Sequence[np.ndarray]], classes: int | None) -> np.ndarray:
    """`[height, width, 3]` bytes: the targets above, and the predictions below."""
    predicted, wanted, known = (
        np.hstack([frame for row in own for frame in row]) for own in zip(*rows, strict=True)
    )
    both = np.vstack([wanted, predicted])[..., :3]
    if classes:
        both = np.random.default_rng(0).uniform(0.15, 1, (classes, 3))[both[..., 0].astype(int)]
    elif known.any():
        both = (both - wanted[known].min()) / (np.ptp(wanted[known]) or 1)
    both = both if both.shape[2] == 3 else both[..., :1].repeat(3, axis=2)
    both[: len(wanted)] *= known[..., :1]
    return np.rint(255 * both.clip(0, 1)).astype(np.uint8)


def _totals(scored: Scored) -> np.ndarray:
    return np.tensordot(scored.unit_weights().astype(float), scored.outputs, 1)


def _error(column: int, power: float, scored: Scored) -> float | None:
    totals = _totals(scored)
    return float((totals[column] / totals[0]) ** power) if totals[0] else None


def _mean_iou(scored: Scored) -> float | None:
    right, predicted, actual = _totals(scored)
    union = predicted + actual - right
    return float((right[union > 0] / union[union > 0]).mean()) if union.any() else None


def _accuracy(scored: Scored) -> float | None:
    right, _, actual = _totals(scored)
    return float(right.sum() / actual.sum()) if actual.any() else None
