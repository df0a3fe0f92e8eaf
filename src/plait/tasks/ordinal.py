"""One of several ordered labels, for each row."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from plait.data.column import Column
from plait.errors import PlaitError, listing
from plait.tasks.classify import Classify
from plait.tasks.lesson import Targets
from plait.tasks.metric import Metric, Scored
from plait.tasks.scores import sigmoid

if TYPE_CHECKING:
    from torch import Tensor, nn


class Ordinal(Classify):
    """Output j says whether the rank exceeds j (Frank and Hall, 2001), so near misses cost less."""

    kind: str = "ordinal"
    one_score: bool = False
    """All outputs share their weights, and differ only in their thresholds."""

    learnt: ClassVar = ("exceeding",)
    exceeding: list[float] = []  # the share of the training rows above each rank

    def learn_labels(self, columns: Sequence[Column]) -> None:
        given = bool(self.labels)
        super().learn_labels(columns)
        if self._earlier:
            if len(self.labels) > len(self._earlier.labels):
                raise PlaitError("an ordinal task cannot gain ranks. Give it a new name, for a new head.")
            return
        try:
            self.labels = self.labels if given else sorted(self.labels, key=float)
        except ValueError:
            raise PlaitError(f"list the `labels` from lowest to highest: {listing(self.labels)}.") from None

    def learn_statistics(self, parts: Iterable[Targets]) -> None:
        self.require_classes()
        sizes: Any = sum(map(self.class_sizes, parts))
        self.weigh_classes(sizes)
        sizes = sizes + 0.5
        self.exceeding = (1 - sizes.cumsum() / sizes.sum())[:-1].tolist()

    def build_head(self, width: int) -> nn.Module:
        from plait.tasks.layers import Cuts, linear_head

        head: Any = (Cuts if self.one_score else linear_head)(width, len(self.exceeding))
        head.bias.data.copy_(head.bias.new_tensor(self.exceeding).logit())
        return head

    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        from plait.tasks.layers import constant

        above = targets[:, None] > constant(list(range(len(self.exceeding))), targets)
        losses = self.binary_cross_entropy(outputs, above).sum(1)
        weights = self.class_weights()
        return losses if weights is None else losses * constant(weights, losses)[targets.clamp(min=0)]

    def metrics(self) -> dict[str, Metric]:
        usual = super().metrics()
        return {
            "accuracy": usual["accuracy"],
            "macro_f1": usual["macro_f1"],
            "mae": Metric(self._distance, lambda error: 1 - error / len(self.exceeding)),
            "kappa": Metric(self._kappa),
        }

    def predicted(self, outputs: np.ndarray) -> np.ndarray:
        return (outputs > 0).sum(1)

    def chances(self, outputs: np.ndarray) -> np.ndarray:
        above = np.sort(sigmoid(outputs))[:, ::-1]  # separate outputs can contradict each other
        return np.abs(np.diff(above, prepend=1, append=0))

    def _distance(self, scored: Scored) -> float | None:
        return scored.mean(np.abs(self.predicted(scored.outputs) - scored.targets), scored.targets >= 0)

    def _kappa(self, scored: Scored) -> float | None:
        """Cohen's, with quadratic weights. That equals the concordance of the two ranks."""
        known, weights = scored.targets >= 0, scored.unit_weights()
        known &= weights > 0
        pair = np.stack([self.predicted(scored.outputs)[known], scored.targets[known]])
        if len(np.unique(pair)) < 2:
            return None
        moments = np.cov(pair, aweights=weights[known], ddof=0)
        shift = np.average(pair[0] - pair[1], weights=weights[known])
        return float(2 * moments[0, 1] / (moments.trace() + shift**2))
