"""Any number of labels for each row."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

import numpy as np
import polars as pl
from pydantic import Field

from plait.data.column import Column
from plait.errors import PlaitError, suggestion
from plait.inputs.ragged import Ragged
from plait.tasks.base import Cells, Guess, Inputs
from plait.tasks.labelled import MISSING, Key, Labelled
from plait.tasks.lesson import Targets
from plait.tasks.metric import Metric, Mistake, Scored, worst
from plait.tasks.scores import Counts, sigmoid

if TYPE_CHECKING:
    from torch import Tensor, nn

Probability = Annotated[float, Field(gt=0, lt=1)]

SEPARATORS = "|;,"
ENOUGH_POSITIVES = 20  # with fewer, a threshold of a label's own would fit noise


class Multilabel(Labelled):
    kind: str = "multilabel"
    separator: str | None = Field(default=None, min_length=1)
    """Parts labels in a string. By default the first of `|`, `;` and `,` that the training labels hold."""
    empty: Literal["unlabelled", "no_labels"] = "unlabelled"
    """What an empty cell means. An empty list always means that no label applies."""
    threshold: Probability | dict[Key, Probability] | None = None
    """A probability for all labels, or `{label: probability}`. The rest are tuned on the validation split."""

    most_labels: ClassVar[int] = 10_000
    learnt: ClassVar = ("tuned", "prevalence")
    tuned: list[float] = []
    prevalence: list[float] = []

    @classmethod
    def claims(cls, target: Column, inputs: Inputs) -> Guess | None:
        """Lists, or labels joined in various numbers. A class may just have a comma in its name."""
        lists = target.lists(separator := _separator([target])).drop_nulls()
        labels = lists.explode().drop_nulls().n_unique()
        spelt = target.contents().str.starts_with("[").sum()
        joined = lists.list.len().n_unique() > 1 and labels + (separator == ",") <= lists.n_unique()
        if not (target.is_list or 2 * spelt > len(lists) or joined):
            return None
        gaps = "; an empty cell counts as unlabelled, not as having none" * (len(lists) < len(target))
        how = f", joined by {separator!r} (if a cell is one label, write {target.values.name}:classify)"
        return Guess(f"{labels:,} labels, several to a row" + how * (not (target.is_list or spelt)) + gaps)

    def learn_labels(self, columns: Sequence[Column]) -> None:
        self.separator = self.separator or _separator(columns)
        super().learn_labels(columns)
        if isinstance(self.threshold, dict):
            for key in self.threshold.keys() - set(self.keys()):
                raise PlaitError(f"threshold: there is no label {key!r}. {suggestion(key, self.keys())}")

    def cells(self, column: Column) -> Cells:
        return Cells.of_lists(self._lists(column))

    def targets(self, column: Column) -> Targets:
        """A flag for each label, then how many of the row's labels training never had."""
        numbers, unseen = self.numbered(column)
        rows, known = numbers.owners(), numbers.values >= 0
        flags = np.zeros((len(column), len(self.labels) + 1), np.uint8)
        flags[rows[known], numbers.values[known]] = 1
        np.add.at(flags[:, -1], rows[numbers.values < MISSING], 1)
        labelled = self._lists(column).is_not_null().to_numpy() | (self.empty == "no_labels")
        return Targets(flags[labelled], labelled.astype(np.int64), np.ones(labelled.sum()), unseen)

    def learn_statistics(self, parts: Iterable[Targets]) -> None:
        if not self.labels:
            raise PlaitError("no training row has a label, so there is nothing to learn.")
        sizes, total = np.zeros(len(self.labels)), 0.0
        for own in parts:
            rows, labels = own.values[:, :-1].nonzero()
            sizes += np.bincount(labels, own.weights[rows], len(sizes))
            total += own.weights.sum()
        self.weigh_classes(sizes)
        self.prevalence = ((sizes + 0.5) / (total + 1)).tolist()

    def build_head(self, width: int) -> nn.Module:
        # Starting from each label's prevalence spares the encoder from first learning that labels are rare.
        head: Any = super().build_head(width)
        head.bias.data.copy_(head.bias.new_tensor(self.prevalence).logit())
        return head

    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        from plait.tasks.layers import constant

        losses = self.binary_cross_entropy(outputs, targets[:, :-1])
        weights = self.class_weights()
        losses = losses if weights is None else losses * constant(weights, losses)
        return losses.sum(1)  # a mean would shrink beside other tasks' losses as the labels grow in number

    def metrics(self) -> dict[str, Metric]:
        return {
            "macro_f1": Metric(lambda scored: self._counts(scored).macro_f1()),
            "micro_f1": Metric(lambda scored: self._counts(scored).micro_f1()),
        }

    def per_class(self, scored: Scored) -> dict[str, dict[str, float]]:
        return self._counts(scored).table(self.keys())

    def mistakes(self, scored: Scored, most: int) -> list[Mistake]:
        chosen, actual = self._chosen(scored.outputs), scored.targets[:, :-1] > 0
        sureness = (np.abs(sigmoid(scored.outputs) - actual) * (chosen != actual)).max(1)
        return [
            Mistake(n, self._names(actual[n]), self._names(chosen[n]), float(sureness[n]))
            for n in worst(sureness, most)
        ]

    def tune(self, scored: Scored) -> None:
        chances, actual = sigmoid(scored.outputs), scored.targets[:, :-1]
        shared = _best_threshold(chances.ravel(), actual.ravel())
        self.tuned = [
            _best_threshold(own, flags) if flags.sum() >= ENOUGH_POSITIVES else shared
            for own, flags in zip(chances.T, actual.T, strict=True)
        ]

    def thresholds(self) -> np.ndarray:
        tuned = self.tuned or [0.5] * len(self.labels)
        if isinstance(self.threshold, dict):
            return np.array(
                [self.threshold.get(key, own) for key, own in zip(self.keys(), tuned, strict=True)]
            )
        return np.array(self.threshold or tuned)

    def decode(self, outputs: Ragged) -> list[Any]:
        return list(map(self._names, self._chosen(outputs.values)))

    def probabilities(self, outputs: Ragged) -> list[Any]:
        return self.by_label(sigmoid(outputs.values))

    def decisions(self, outputs: np.ndarray) -> np.ndarray:
        return self._chosen(outputs)

    def json_type(self) -> Any:
        return list[self.label_type()]  # type: ignore[misc]

    def _names(self, flags: np.ndarray) -> list[Any]:
        return [self.labels[number] for number in flags.nonzero()[0]]

    def _lists(self, column: Column) -> pl.Series:
        return column.lists(self.separator or _separator([column]))

    def _chosen(self, outputs: np.ndarray) -> np.ndarray:
        return sigmoid(outputs) > self.thresholds()

    def _counts(self, scored: Scored) -> Counts:
        chosen, actual = self._chosen(scored.outputs), scored.targets.astype(np.int64)
        predicted = np.pad(chosen, ((0, 0), (0, 1)))
        return Counts(*(scored.unit_weights() @ flags for flags in (predicted * actual, predicted, actual)))


def _separator(columns: Sequence[Column]) -> str:
    used = (
        mark
        for mark in SEPARATORS
        if any(not own.is_list and own.texts().str.contains(mark, literal=True).any() for own in columns)
    )
    return next(used, SEPARATORS[0])


def _best_threshold(chances: np.ndarray, actual: np.ndarray) -> float:
    """The one with the best F1, halfway between two rows so that rounding moves neither across it."""
    if not actual.any():
        return 0.5
    order = np.argsort(-chances, kind="stable")
    falling = np.append(chances[order], 0.0)
    f1 = np.cumsum(actual[order]) / (np.arange(1, len(order) + 1) + actual.sum())
    best = np.argmax(f1 * (falling[:-1] - falling[1:] > 1e-6))  # no threshold parts equal rows
    return float(falling[best] + falling[best + 1]) / 2
