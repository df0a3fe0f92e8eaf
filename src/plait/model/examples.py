"""A table encoded once for the tasks that read it, and the micro-batches that are cut from it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from plait.data.table import Table
from plait.errors import listing, within
from plait.inputs import INPUT_KINDS
from plait.inputs.base import Encoded, Modality, Request, View
from plait.inputs.ragged import Ragged, runs_within
from plait.model.schema import Inputs, Schema
from plait.tasks.base import Targets, TaskKind

Views = Mapping[str, View]  # by modality


def encode(modalities: Mapping[str, Modality], table: Table, inputs: Inputs) -> dict[str, Encoded]:
    columns: dict[str, list[Any]] = {}
    for column, name in inputs.items():
        kind = INPUT_KINDS[name]
        columns.setdefault(kind.modality.name, []).append(kind.read(table[column]))
    return {name: modality.encode(columns[name]) for name, modality in modalities.items() if name in columns}


def units(views: Views) -> np.ndarray:
    return next(iter(views.values())).units


def row_costs(readers: Sequence[Views]) -> np.ndarray:
    """Views of the same rows mostly share their work, so the largest stands for them all."""
    return np.max([np.sum([view.costs for view in views.values()], axis=0) for views in readers], axis=0)


def sample_weights(table: Table, schema: Schema, required: bool = False) -> np.ndarray:
    """Only training rows must have them."""
    if schema.sample_weight is None or not (required or schema.sample_weight in table):
        return np.ones(len(table))
    column = table[schema.sample_weight]
    weights = column.numbers()
    bad = ~(weights[:, 0] >= 0) | (weights.shape[1] > 1)
    if bad.any():
        raise column.error(int(bad.argmax()), "a sample weight must be one number, 0 or above.")
    return weights[:, 0]


@dataclass(frozen=True)
class Lesson:
    """One task's part of a table."""

    views: Views
    values: Ragged
    weights: Ragged  # [units, terms]
    labelled: np.ndarray
    trainable: np.ndarray  # the labelled rows that have any weight


class Examples:
    def __init__(
        self, modalities: Mapping[str, Modality], tasks: Mapping[str, TaskKind], table: Table, schema: Schema
    ) -> None:
        self.rows = len(table)
        self.lessons: dict[str, Lesson] = {}
        self.notes: list[str] = []
        encoded = encode(modalities, table, schema.inputs)
        weights = sample_weights(table, schema)
        for name, task in tasks.items():
            with within(f"task {name!r}"):
                views, column = task.views(encoded), table[str(task.target)]
                targets = task.targets(column).weighted(weights)
                wrong = (targets.counts > 0) & (targets.counts != units(views))
                for row in np.flatnonzero(wrong)[:1]:
                    problem = (
                        f"{targets.counts[row]} labels for {units(views)[row]} words. Give one for each."
                    )
                    raise column.error(row, problem)
            self.lessons[name] = _lesson(views, targets, len(task.terms()))
            self.notes += _unseen_note(name, targets)
        self.notes += [note for inputs in encoded.values() for note in inputs.notes()]
        self.costs = row_costs([lesson.views for lesson in self.lessons.values()])


@dataclass(frozen=True)
class Feed:
    """The network's input for one micro-batch."""

    batches: dict[str, Any] = field(default_factory=dict)  # by modality
    # For each reader, and each table that it reads, which answers of which encoders are its own.
    readers: dict[str, list[list[tuple[str, int]]]] = field(default_factory=dict)


def collate(modalities: Mapping[str, Modality], asked: Sequence[tuple[str, Views, np.ndarray]]) -> Feed:
    """Takes, for each reader and table, its name, views and rows."""
    feed = Feed()
    requests: dict[str, list[Request]] = {}
    for reader, views, rows in asked:
        answers = [(modality, len(requests.setdefault(modality, []))) for modality in views]
        feed.readers.setdefault(reader, []).append(answers)
        for modality, view in views.items():
            requests[modality].append((view, rows))
    feed.batches.update({name: modalities[name].collate(own) for name, own in requests.items()})
    return feed


def micro_batches(costs: np.ndarray, most: int | None, room: float) -> Iterator[np.ndarray]:
    """Places of rows, in groups that cost at most `room`. Rows of like cost go together."""
    if costs.sum() <= room and len(costs) <= (most or len(costs)):
        return iter([np.arange(len(costs))] if len(costs) else [])
    order = np.argsort(-costs, kind="stable")
    return (order[run] for run in runs_within(costs[order], room, most))


def _lesson(views: Views, targets: Targets, terms: int) -> Lesson:
    weights = Ragged(targets.weights.reshape(-1, terms), targets.counts)
    trainable = np.bincount(weights.owners(), weights.values.sum(axis=1), len(weights)) > 0
    return Lesson(views, Ragged(targets.values, targets.counts), weights, targets.counts > 0, trainable)


def _unseen_note(task: str, targets: Targets) -> list[str]:
    if not targets.unseen:
        return []
    count, labels = sum(targets.unseen.values()), listing(targets.unseen, 5)
    return [f"task {task!r} has {count:,} labels that training never had ({labels}); they count as wrong"]
