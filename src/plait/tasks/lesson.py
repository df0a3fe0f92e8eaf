"""One task's part of a table, and the portions that steps take of it."""

from __future__ import annotations

import pickle
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from plait.inputs.ragged import Ragged, spans, starts_of
from plait.inputs.views import Views


@dataclass(frozen=True)
class Targets:
    """One value for each unit (a row, word or token) of each labelled row. An unlabelled row has no units."""

    values: np.ndarray
    counts: np.ndarray  # units, by row
    weights: np.ndarray  # by unit, or by unit and term; 0 for a unit that has no loss
    unseen: Mapping[str, int] = field(default_factory=dict)  # labels that training never had, counted
    records: Sequence[Any] = ()  # by row, what metrics need that fits no array

    @classmethod
    def stack(cls, parts: Sequence[Targets]) -> Targets:
        if len(parts) == 1:
            return parts[0]
        values, counts, weights = zip(*((own.values, own.counts, own.weights) for own in parts), strict=True)
        records = [record for part in parts for record in part.records]
        return cls(np.concatenate(values), np.concatenate(counts), np.concatenate(weights), {}, records)

    def weighted(self, by_row: np.ndarray) -> Targets:
        return replace(self, weights=(self.weights.T * np.repeat(by_row, self.counts)).T)


class _Pickled(Sequence[Any]):
    """Records as bytes in one array, which the cache can map."""

    def __init__(self, records: Sequence[Any]) -> None:
        pickles = list(map(pickle.dumps, records))
        self.bytes = Ragged(
            np.frombuffer(b"".join(pickles), np.uint8), np.array(list(map(len, pickles)), np.int64)
        )

    def __len__(self) -> int:
        return len(self.bytes)

    def __getitem__(self, row: Any) -> Any:
        return pickle.loads(self.bytes.values[self.bytes.starts[row] :][: self.bytes.lengths[row]].data)


class Portion(NamedTuple):
    views: Views
    rows: np.ndarray  # of these views
    targets: Targets


class Lesson:
    fixed = True  # whether its views are the same at every step

    def __init__(self, views: Views, targets: Targets) -> None:
        weights = targets.weights[:, None] if targets.weights.ndim == 1 else targets.weights
        self.views, self.targets = views, replace(targets, weights=weights.astype(np.float32))
        self.labelled = targets.counts > 0
        self.trainable = Ragged(weights, targets.counts).sums(weights.sum(axis=1)) > 0
        self._starts = starts_of(targets.counts)
        self._single = targets.counts.max(initial=0) <= 1
        self._complete = self.trainable.all()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"targets": replace(self.targets, records=_Pickled(self.targets.records))}

    def among(self, rows: np.ndarray, training: bool) -> np.ndarray:
        """Those of these rows that it has labels for and, in training, any weight."""
        return rows if self._complete else rows[(self.trainable if training else self.labelled)[rows]]

    def take(self, rows: np.ndarray, seed: int | None) -> Portion:
        """Of labelled rows. Only training steps have a `seed`."""
        whole, counts = self.targets, self.targets.counts[rows]
        units = self._starts[rows] if self._single else spans(self._starts[rows], counts)
        records = [whole.records[row] for row in rows] if whole.records else ()
        values = whole.values.take(units, axis=0)
        weights = whole.weights.take(units, axis=0)
        return Portion(self.views, rows, Targets(values, counts, weights, whole.unseen, records))
