"""A table encoded once for the tasks that read it."""

from __future__ import annotations

from collections.abc import Mapping
from tempfile import TemporaryFile
from typing import TYPE_CHECKING

import numpy as np

from plait.errors import listing, within
from plait.inputs.ragged import Ragged, spans
from plait.inputs.reading import Reading
from plait.inputs.views import Stored, View
from plait.model.blueprint import Blueprint
from plait.model.feed import row_costs
from plait.tasks.base import TaskKind
from plait.tasks.lesson import Lesson

if TYPE_CHECKING:
    from plait.model.network import Network


class Examples:
    def __init__(self, blueprint: Blueprint, tasks: Mapping[str, TaskKind], reading: Reading) -> None:
        self.rows = len(reading.table)
        self.weights = reading.weights if reading.weight_column else None
        self.lessons: dict[str, Lesson] = {}
        stand_ins: dict[str, View] = {}
        for name, task in tasks.items():
            with within(f"task {name!r}"):
                self.lessons[name] = lesson = task.lesson(reading)
            lesson.views = blueprint.completed(task.head or name, lesson.views, stand_ins)
            if unseen := lesson.targets.unseen:
                labels = f"{sum(unseen.values()):,} labels that training never had ({listing(unseen, 5)})"
                reading.note(f"task {name!r} has {labels}; they count as wrong")
        self.notes = reading.notes()
        self.costs = row_costs(lesson.views for lesson in self.lessons.values())

    def store_features(self, network: Network) -> None:
        """Run the frozen encoders now, and never again. Their features go to a file that the system caches.

        All rows run in one fixed order, so that a resumed run gets the same bits.
        """
        frozen, lessons = network.frozen(), [own for own in self.lessons.values() if own.fixed]
        views = {
            view: name
            for lesson in lessons
            for name, view in lesson.views.items()
            if name in frozen and not view.varies and not isinstance(view, Stored) and view.units.any()
        }
        if not views:
            return
        stored = {}
        for view, name in views.items():
            with TemporaryFile() as file:
                shape = int(view.units.sum()), network.blueprint.modalities[name].width
                stored[view] = Ragged(np.asarray(np.memmap(file, np.float32, "w+", shape=shape)), view.units)
        for rows, features in network.sweep({view: (None, {name: view}) for view, name in views.items()}):
            for view, own in stored.items():
                own.values[spans(own.starts[rows], own.lengths[rows])] = features[view]
        stand_ins = {view: Stored(features, view.wide) for view, features in stored.items()}
        for lesson in lessons:
            lesson.views = {name: stand_ins.get(view, view) for name, view in lesson.views.items()}
        self.costs = row_costs(lesson.views for lesson in self.lessons.values())
