"""A number, or a vector of them, for each row."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
import polars as pl

from plait.data.column import Column
from plait.errors import PlaitError
from plait.inputs.ragged import Ragged
from plait.inputs.table.kinds import NumberInput
from plait.tasks.base import Guess, Inputs, TaskKind
from plait.tasks.lesson import Targets
from plait.tasks.metric import Metric, Mistake, Scored, worst
from plait.tasks.scores import ranks

if TYPE_CHECKING:
    from torch import Tensor, nn


FEW_VALUES = 20
CLASS = re.compile(r"(?i)(^|[\W_])(label|class|category|type|code|id)$")


class Regress(TaskKind):
    """The head works on a standard scale, so that a price and a rating weigh alike in the shared encoder."""

    kind: str = "regress"
    loss: Literal["squared", "absolute", "poisson"] = "squared"
    """`absolute` heeds outliers less, and `poisson` is for counts."""

    weighs: ClassVar[bool] = True
    learnt: ClassVar = ("mean", "deviation")
    mean: list[float] = []
    deviation: list[float] = []

    @classmethod
    def claims(cls, target: Column, inputs: Inputs) -> Guess | None:
        """Whole numbers are taken for classes where they may be, as that assumes no order among them."""
        if target.is_list or target.contents().str.starts_with("[").any():
            return Guess(f"{target.numbers().shape[1]} numbers a row")
        if not NumberInput().claims(target, alone=False):
            return None
        cells = target.labels()
        with suppress(PlaitError):  # a stray word among numbers is reported when they are read
            cells = pl.Series(target.numbers()[:, 0])
        values, counts = np.unique_counts(cells.cast(float, strict=False).drop_nulls().drop_nans().to_numpy())
        if len(values) < 3:
            return None
        span, name = f"from {values[0]:g} to {values[-1]:g}", target.values.name
        if (values % 1).any():
            return Guess(
                f"numbers {span}"
                + f". If they are codes, write {name}:classify" * (len(values) <= FEW_VALUES)
            )
        few = len(values) <= min(FEW_VALUES, counts.sum() / 2)
        numbered = values[0] in (0, 1) and np.ptp(values) < len(values) and _like_classes(counts)
        if few or numbered or (CLASS.search(name) and 3 * len(values) <= counts.sum()):
            return None
        return Guess(
            f"{len(values):,} whole numbers {span}. If they stand for classes, write {name}:classify"
        )

    def learn_labels(self, columns: Sequence[Column]) -> None:
        widths = (values.shape[1] for column in columns if not np.isnan(values := column.numbers()).all())
        self.mean = [0.0] * next(widths, 1)

    def targets(self, column: Column) -> Targets:
        values = column.numbers()
        labelled = ~np.isnan(values).all(axis=1)
        problems = {
            f"expected {len(self.mean)} numbers, as in the first training row.": labelled
            & ((~np.isnan(values)).sum(axis=1) != len(self.mean)),
            "a Poisson loss needs counts, and this is negative.": (values < 0).any(axis=1)
            & (self.loss == "poisson"),
        }
        for problem, rows in problems.items():
            if rows.any():
                raise column.error(int(rows.argmax()), problem)
        values = values[labelled].reshape(-1, len(self.mean))
        return Targets(values, labelled.astype(np.int64), np.ones(len(values)))

    def learn_statistics(self, parts: Iterable[Targets]) -> None:
        moments = (_moments(own.values, own.weights) for own in parts if own.weights.any())
        weights, means, variances = map(np.array, zip(*moments, strict=True))
        _, mean, between = _moments(means, weights)
        deviation = np.sqrt(between + np.average(variances, axis=0, weights=weights))
        self.mean = mean.tolist()
        self.deviation = np.where(deviation > 0, deviation, 1.0).tolist()
        if self._earlier:  # whose head has learnt on its scale
            self.mean, self.deviation = self._earlier.mean, self._earlier.deviation

    def build_head(self, width: int) -> nn.Module:
        from plait.tasks.layers import linear_head

        return linear_head(width, len(self.mean))

    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        from plait.tasks.layers import constant

        mean = constant(self.mean, targets)
        if self.loss == "poisson":
            # Half the deviance, in units of the mean count: 0 for a perfect prediction.
            counts = (targets / mean.clamp(min=1e-12)).to(outputs)
            return (outputs.exp() - counts * outputs - counts + counts.xlogy(counts)).mean(1)
        errors = outputs - ((targets - mean) / constant(self.deviation, targets)).to(outputs)
        return (errors.square() if self.loss == "squared" else errors.abs()).mean(1)

    def metrics(self) -> dict[str, Metric]:
        def from_error(error: float) -> float:
            return 1 - error / float(np.mean(self.deviation))

        return {
            "r2": Metric(self._r2),
            "rmse": Metric(self._rmse, from_error),
            "mae": Metric(lambda scored: scored.mean(np.abs(self._errors(scored)).mean(1)), from_error),
            "pearson": Metric(partial(self._correlation, False)),
            "spearman": Metric(partial(self._correlation, True)),
        }

    def mistakes(self, scored: Scored, most: int) -> list[Mistake]:
        rows = worst(np.abs(self._errors(scored) / self.deviation).mean(1), most)
        values = self._values(scored.outputs)
        return [
            Mistake(n, scored.targets[n].squeeze().tolist(), values[n].squeeze().tolist(), None) for n in rows
        ]

    def decode(self, outputs: Ragged) -> list[Any]:
        values = self._values(outputs.values)
        return (values[:, 0] if values.shape[1] == 1 else values).tolist()

    def json_type(self) -> Any:
        return float if len(self.mean) == 1 else list[float]

    def output_scale(self) -> tuple[list[float], list[float]]:
        return ([1.0], np.log(self.mean).tolist()) if self.loss == "poisson" else (self.deviation, self.mean)

    def _values(self, outputs: np.ndarray) -> np.ndarray:
        if self.loss == "poisson":
            return np.exp(outputs.astype(float)) * self.mean
        return outputs * np.array(self.deviation) + self.mean

    def _errors(self, scored: Scored) -> np.ndarray:
        return self._values(scored.outputs) - scored.targets

    def _rmse(self, scored: Scored) -> float | None:
        squared = scored.mean((self._errors(scored) ** 2).mean(1))
        return squared and squared**0.5

    def _r2(self, scored: Scored) -> float | None:
        weights = scored.unit_weights()
        if not (varied := _varies(scored.targets, weights)).any():
            return None
        spread = weights @ (scored.targets - np.average(scored.targets, 0, weights)) ** 2
        return float(1 - ((weights @ self._errors(scored) ** 2)[varied] / spread[varied]).mean())

    def _correlation(self, by_rank: bool, scored: Scored) -> float | None:
        values, weights, found = self._values(scored.outputs), scored.unit_weights(), []
        for column in np.flatnonzero(_varies(values, weights) & _varies(scored.targets, weights)):
            pair = [own[:, column] for own in (values, scored.targets)]
            moments = np.cov(
                [ranks(own, weights) for own in pair] if by_rank else pair, aweights=weights, ddof=0
            )
            found.append(moments[0, 1] / np.sqrt(moments[0, 0] * moments[1, 1]))
        return float(np.mean(found)) if found else None


def _like_classes(counts: np.ndarray) -> bool:
    """Amounts thin out in a tail, or swell and fade smoothly. Classes may be numbered by their size."""
    deviations = counts - counts.mean()
    smooth = deviations[1:] @ deviations[:-1] > deviations @ deviations / 2 and (np.diff(counts) > 0).any()
    return bool(counts.min() >= max(counts.mean() / 10, 3) and not smooth)


def _moments(values: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """The total weight, the mean and the variance."""
    mean = np.average(values, axis=0, weights=weights)
    return weights.sum(), mean, np.average((values - mean) ** 2, axis=0, weights=weights)


def _varies(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    counted = values[weights > 0]
    return (counted != counted[:1]).any(axis=0)
