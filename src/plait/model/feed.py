"""The network's input for one micro-batch, and how rows are grouped into micro-batches."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from plait.inputs.ragged import runs_within, spans, starts_of
from plait.inputs.views import Request, Stored, View, Views, units
from plait.model.blueprint import Blueprint

# Features that stand side by side: each is an encoder's answer, by modality and number, or is known already.
Block = list[tuple[str, int] | np.ndarray]


class Ask(NamedTuple):
    """What one reader wants of one table."""

    reader: str
    task: str | None  # whose head it uses, if any
    views: Views
    rows: np.ndarray


@dataclass
class Reader:
    task: str | None
    blocks: list[Block] = field(default_factory=list)  # one above the other, if it bypasses the body
    places: np.ndarray | None = None  # else its units among the body's, unless it reads them all
    wide: list[np.ndarray] = field(default_factory=list)


@dataclass
class Feed:
    batches: dict[str, Any]  # by modality
    body: list[Block]
    readers: dict[str, Reader]


def collate(blueprint: Blueprint, asked: Sequence[Ask], seed: int | None = None) -> Feed:
    requests: dict[str, list[Request]] = {}

    def block(views: Views, rows: np.ndarray) -> Block:
        parts: Block = []
        for modality, view in views.items():
            view, own = view.request(rows)
            if isinstance(view, Stored):
                parts.append(view.features.take(own).values)
            else:
                parts.append((modality, len(requests.setdefault(modality, []))))
                requests[modality].append((view, own))
        return parts

    feed, sharing = Feed({}, [], {}), dict[tuple[View, ...], list[Ask]]()
    for ask in asked:
        reader = feed.readers.setdefault(ask.reader, Reader(ask.task))
        if ask.task and blueprint.has_body(ask.task):
            sharing.setdefault(tuple(ask.views.values()), []).append(ask)
        else:
            reader.blocks.append(block(ask.views, ask.rows))
        for view, rows in (view.request(ask.rows) for view in ask.views.values()):
            reader.wide += [] if view.wide is None else [view.wide.take(rows, axis=0)]

    # The body runs once on the rows that any of its tasks reads.
    groups = list(sharing.values())
    if len(groups) == 1 and all(ask.rows is groups[0][0].rows for ask in groups[0]):
        feed.body.append(block(groups[0][0].views, groups[0][0].rows))
    elif groups:
        places, offset = dict[tuple[str, int], np.ndarray](), 0
        for group in groups:
            rows = np.unique(np.concatenate([ask.rows for ask in group]))
            feed.body.append(block(group[0].views, rows))
            counts = units(group[0].views)[rows]
            for ask in group:
                own = np.searchsorted(rows, ask.rows)
                places[ask.reader, id(ask)] = spans(offset + starts_of(counts)[own], counts[own])
            offset += counts.sum()
        for name, reader in feed.readers.items():
            if parts := [places[key] for ask in asked if (key := (name, id(ask))) in places]:
                reader.places = np.concatenate(parts)
    feed.batches = {name: blueprint.modalities[name].collate(own, seed) for name, own in requests.items()}
    return feed


def row_costs(readers: Iterable[Views]) -> np.ndarray:
    """Views of one store of sequences share their work, so the largest stands for them all."""
    costs: dict[object, np.ndarray] = {}
    for view in (view for views in readers for view in views.values()):
        costs[view.store] = np.maximum(costs.get(view.store, 0), view.costs)
    return np.sum(list(costs.values()), axis=0)


def micro_batches(costs: np.ndarray, most: int | None, room: float) -> Iterator[np.ndarray]:
    """Places of rows, in groups that cost at most `room`. Rows of like cost go together."""
    if fits(costs, most, room):
        return iter([np.arange(len(costs))] if len(costs) else [])
    order = np.argsort(-costs, kind="stable")
    return (order[run] for run in runs_within(costs[order], room, most))


def fits(costs: np.ndarray, most: int | None, room: float) -> bool:
    return len(costs) <= (most or len(costs)) and costs.sum() <= room
