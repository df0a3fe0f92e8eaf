"""One label for each word."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from plait.data.column import Column
from plait.errors import PlaitError
from plait.inputs.ragged import Ragged
from plait.inputs.reading import Reading
from plait.inputs.views import View
from plait.tasks.base import Attempt, Cells, Guess, Inputs, texts_of
from plait.tasks.entities import BEGIN, OUTSIDE, Scheme, entities, parse
from plait.tasks.labelled import MISSING, unseen_number
from plait.tasks.lesson import Targets
from plait.tasks.metric import Metric, Mistake, Scored, worst
from plait.tasks.scores import Counts, found_metrics
from plait.tasks.tagging import Tagging

if TYPE_CHECKING:
    from torch import Tensor, nn


class Tag(Tagging):
    kind: str = "tag"
    constrain: bool | None = None
    """Never predict an entity's inside without its start. By default, if the training tags never do."""

    per_word: ClassVar[bool] = True

    @classmethod
    def claims(cls, target: Column, inputs: Inputs) -> Guess | None:
        counts = target.lists().list.len()
        if target.is_list or counts.drop_nulls().n_unique() > 2:
            for name, (kind, column) in inputs.items():
                if (
                    kind in ("text", "words")
                    and (counts == column.as_written().lists().list.len()).sum() > 0.9 * counts.count()
                ):
                    return Guess(f"a label for each word of {name!r}")
        return None

    def cells(self, column: Column) -> Cells:
        keys, counts = Cells.of_lists(column.lists())
        return Cells(keys.replace("", None), counts)

    def learn(self, training: Sequence[Reading]) -> None:
        if any(kind.kind == "text" for reading in training for kind in reading.kinds.values()):
            raise PlaitError("a label per word needs the input kind `words`, and its dataset has `text`.")
        super().learn(training)

    def views(self, reading: Reading) -> dict[str, View]:
        return {"text": texts_of(reading).per_word()}

    def targets(self, column: Column) -> Targets:
        """Each word's class, role and entity type. The last two let unseen tags count as missed entities."""
        numbers, unseen = self.numbered(column)
        labelled = numbers.sums(numbers.values != MISSING) > 0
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

    def learn_statistics(self, parts: Iterable[Targets]) -> None:
        self.require_classes()
        scheme, sizes, strays, begun = self._scheme(), np.zeros(len(self.labels)), 0, 0
        for targets in parts:
            classes, sizes = targets.values[:, 0], sizes + self.class_sizes(targets)
            if scheme:
                after_label = (classes >= 0) & (np.roll(classes, 1) >= 0)
                strays += scheme.strays(Ragged(classes.clip(0), targets.counts))[after_label].sum()
                begun += (targets.values[:, 1] == BEGIN).sum()
        self.weigh_classes(sizes)
        if self.constrain is None and scheme:
            self.constrain = bool(strays <= 0.01 * begun)  # allow for slips

    def build_head(self, width: int) -> nn.Module:
        return self.tagger(width, len(self.labels))

    def assess(self, attempt: Attempt) -> tuple[Tensor, Attempt]:
        return self.tag_losses(attempt.head, attempt.outputs, attempt.targets[:, 0], attempt.counts), attempt

    def metrics(self) -> dict[str, Metric]:
        accuracy = {"accuracy": Metric(self._accuracy)}
        if self._scheme():
            return found_metrics(self._counts) | accuracy
        return accuracy | {"macro_f1": Metric(lambda scored: self._counts(scored).macro_f1())}

    def per_class(self, scored: Scored) -> dict[str, dict[str, float]]:
        scheme = self._scheme()
        return self._counts(scored).table(scheme.names if scheme else self.keys())

    def mistakes(self, scored: Scored, most: int) -> list[Mistake]:
        outputs, actual = Ragged(scored.outputs, scored.counts), scored.targets[:, 0]
        tags, rows = self._tags(outputs), outputs.owners()
        sureness = self.chances(outputs)[np.arange(len(tags)), tags] * (tags != actual) * (actual != MISSING)
        return [
            Mistake(
                row := int(rows[n]),
                f"{self.label(actual[n])} (word {n - outputs.starts[row] + 1})",
                self.labels[tags[n]],
                float(sureness[n]),
            )
            for n in worst(sureness, most)
        ]

    def confusions(self, scored: Scored) -> Counter[tuple[Any, Any]]:
        return self.confused(self._tags(Ragged(scored.outputs, scored.counts)), scored.targets[:, 0])

    def decode(self, outputs: Ragged) -> list[Any]:
        tags = Ragged(self._tags(outputs), outputs.lengths)
        return [[self.labels[number] for number in row.tolist()] for row in tags.rows()]

    def probabilities(self, outputs: Ragged) -> list[Any]:
        return [self.by_label(row) for row in Ragged(self.chances(outputs), outputs.lengths).rows()]

    def json_type(self) -> Any:
        return list[self.label_type()]  # type: ignore[misc]

    def _scheme(self) -> Scheme | None:
        return Scheme.of(self.keys())

    def _tags(self, logits: Ragged) -> np.ndarray:
        return self.best_tags(logits, self._scheme() if self.constrain else None)

    def _accuracy(self, scored: Scored) -> float | None:
        actual = scored.targets[:, 0]
        return scored.mean(self._tags(Ragged(scored.outputs, scored.counts)) == actual, actual != MISSING)

    def _counts(self, scored: Scored) -> Counts:
        tags, actual = self._tags(Ragged(scored.outputs, scored.counts)), scored.targets[:, 0]
        labelled, weights = actual != MISSING, scored.unit_weights()
        if not (scheme := self._scheme()):
            return Counts.of_classes(tags[labelled], actual[labelled], weights[labelled], len(self.labels))
        roles = np.where(labelled, scheme.roles[tags], OUTSIDE)
        predicted = entities(roles, scheme.types[tags], scored.counts)
        marked = entities(scored.targets[:, 1], scored.targets[:, 2], scored.counts)
        return Counts.of_entities(predicted, marked, weights, len(scheme.names))
