"""One label for each word."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from plait.data.column import Column
from plait.errors import PlaitError
from plait.inputs.base import Encoded, View
from plait.inputs.ragged import Ragged
from plait.inputs.text.texts import Texts
from plait.tasks.base import Metric, Scored, Targets
from plait.tasks.classify import Classify
from plait.tasks.entities import BEGIN, OUTSIDE, Scheme, entities, parse
from plait.tasks.labelled import MISSING, Cells, unseen_number
from plait.tasks.scores import Counts

if TYPE_CHECKING:
    from torch import Tensor


class Tag(Classify):
    kind: str = "tag"
    constrain: bool | None = None
    """Never predict an entity's inside without its start. By default, if the training tags never do."""

    per_word: ClassVar[bool] = True

    def cells(self, column: Column) -> Cells:
        keys, counts = Cells.of_lists(column.lists())
        return Cells(keys.replace("", None), counts)

    def views(self, inputs: Mapping[str, Encoded]) -> dict[str, View]:
        if not isinstance(texts := inputs.get("text"), Texts):
            raise PlaitError("a label per word needs an input of the kind `words`.")
        return {"text": texts.per_word()}

    def targets(self, column: Column) -> Targets:
        """Each word's class, role and entity type. The last two let unseen tags count as missed entities."""
        numbers, unseen = self.numbered(column)
        labelled = np.bincount(numbers.owners(), numbers.values != MISSING, len(numbers)) > 0
        classes = numbers.values[labelled[numbers.owners()]]
        values = np.stack([classes, 0 * classes, 0 * classes], axis=1)
        if scheme := self._scheme():
            known = classes >= 0
            values[known, 1], values[known, 2] = scheme.roles[classes[known]], scheme.types[classes[known]]
            for key in unseen:
                role, name = parse(key) or (BEGIN, key)
                kind = scheme.names.index(name) if name in scheme.names else unseen_number(name)
                values[classes == unseen_number(key), 1:] = role, kind
        return Targets(values, numbers.lengths * labelled, (classes >= 0).astype(float), unseen)

    def learn_statistics(self, targets: Targets) -> None:
        classes = targets.values[:, 0]
        super().learn_statistics(Targets(classes, targets.counts, targets.weights))
        if self.constrain is None and (scheme := self._scheme()):
            after_label = (classes >= 0) & (np.roll(classes, 1) >= 0)
            strays = scheme.strays(Ragged(classes.clip(0), targets.counts))[after_label].sum()
            self.constrain = bool(strays <= 0.01 * (targets.values[:, 1] == BEGIN).sum())  # allow for slips

    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return super().losses(outputs, targets[:, 0])

    def metrics(self) -> dict[str, Metric]:
        if not self._scheme():
            return {"accuracy": Metric(self._accuracy), "macro_f1": super().metrics()["macro_f1"]}
        return {
            "f1": Metric(lambda scored: self._counts(scored).micro_f1()),
            "precision": Metric(lambda scored: self._counts(scored).precision()),
            "recall": Metric(lambda scored: self._counts(scored).recall()),
            "accuracy": Metric(self._accuracy),
        }

    def per_class(self, scored: Scored) -> dict[str, dict[str, float]]:
        scheme = self._scheme()
        return self._counts(scored).table(scheme.names if scheme else self.keys())

    def decode(self, outputs: Ragged) -> list[Any]:
        tags = Ragged(self._tags(outputs), outputs.lengths)
        return [[self.labels[number] for number in row] for row in tags.rows()]

    def probabilities(self, outputs: Ragged) -> list[Any]:
        words = super().probabilities(outputs)
        return [
            words[start : start + count] for start, count in zip(outputs.starts, outputs.lengths, strict=True)
        ]

    def _scheme(self) -> Scheme | None:
        return Scheme.of(self.keys())

    def _tags(self, logits: Ragged) -> np.ndarray:
        scheme = self._scheme()
        return scheme.best_valid(logits) if scheme and self.constrain else logits.values.argmax(1)

    def _accuracy(self, scored: Scored) -> float:
        actual = scored.targets[:, 0]
        return float((self._tags(Ragged(scored.outputs, scored.counts)) == actual)[actual != MISSING].mean())

    def _counts(self, scored: Scored) -> Counts:
        labelled, scheme = scored.targets[:, 0] != MISSING, self._scheme()
        if not scheme:
            return super()._counts(
                Scored(scored.outputs[labelled], scored.targets[labelled, 0], scored.counts)
            )
        tags = self._tags(Ragged(scored.outputs, scored.counts))
        predicted = entities(
            np.where(labelled, scheme.roles[tags], OUTSIDE), scheme.types[tags], scored.counts
        )
        actual = entities(scored.targets[:, 1], scored.targets[:, 2], scored.counts)
        return Counts.of(_types(predicted & actual), _types(predicted), _types(actual), len(scheme.names))


def _types(found: set[tuple[int, int, int]]) -> np.ndarray:
    return np.array([kind for _, _, kind in found], np.int64)
