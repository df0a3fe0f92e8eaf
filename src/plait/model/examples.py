"""A table, or a part of a long one, encoded once for the tasks that read it."""

from __future__ import annotations

from collections.abc import Mapping
from tempfile import TemporaryFile
from typing import TYPE_CHECKING

import numpy as np

from plait.errors import listing, within
from plait.inputs.notes import Note
from plait.inputs.ragged import Ragged, spans
from plait.inputs.reading import Reading
from plait.inputs.views import Stored, View, Views
from plait.model.blueprint import Blueprint
from plait.model.feed import row_costs
from plait.model.prediction import swept
from plait.tasks.base import TaskKind
from plait.tasks.held import Held
from plait.tasks.lesson import Lesson, Targets

if TYPE_CHECKING:
    from plait.model.network import Network


class Examples:
    def __init__(self, blueprint: Blueprint, tasks: Mapping[str, TaskKind], reading: Reading) -> None:
        self.rows, self.inputs = len(reading.table), list(reading.kinds)
        self.weights = reading.weights if reading.weight_column else None
        self.lessons: dict[str, Lesson] = {}
        stand_ins: dict[str, View] = {}
        for name, task in tasks.items():
            with within(f"task {name!r}"):
                self.lessons[name] = lesson = task.lesson(reading)
            lesson.views = blueprint.completed(task.head or name, lesson.views, stand_ins)
            note = f"labels of {name!r} were never in training, and count as wrong"
            unseen = lesson.targets.unseen
            reading.note(Note(note, sum(unseen.values()), such_as=list(unseen)))
        self.views = {name: lesson.views for name, lesson in self.lessons.items()}
        read = {modality for views in self.views.values() for modality in views}
        if unread := [name for name, kind in reading.kinds.items() if kind.modality.name not in read]:
            reading.note(f"no task here reads {listing(unread)}, as each takes only one kind of input")
        self.notes = reading.notes()
        self.checksums = reading.checksums
        self.lengths = reading.lengths()
        self.costs = row_costs(self.views.values())

    def hold(self, tasks: Mapping[str, Held], reading: Reading, network: Network) -> None:
        """Add lessons whose targets are what the network gives now."""
        stand_ins: dict[str, View] = {}
        views = {
            name: network.blueprint.completed(name, own.task.views(reading), stand_ins)
            for name, own in tasks.items()
        }
        outputs = swept(network.eval(), {name: (name, own) for name, own in views.items()}, None)
        for name, own in outputs.items():
            self.lessons[name] = Lesson(
                views[name], Targets(own.values, own.lengths, np.ones(len(own.values)))
            )
        self.views |= views
        self.costs = row_costs(self.views.values())

    def store_features(self, network: Network) -> None:
        """Run the frozen encoders now, and never again. Their features go to a file that the system caches.

        All rows run in one fixed order, so that a resumed run gets the same bits.
        """
        frozen = network.frozen()
        lessons = [own for own in self.lessons.values() if own.fixed]
        views = {
            view: name
            for lesson in lessons
            for name, view in lesson.views.items()
            if name in frozen and not view.varies and not isinstance(view, Stored) and view.units.any()
        }
        if not views:
            return
        stored: dict[View, Ragged] = {}
        for rows, features in network.sweep({view: (None, {name: view}) for view, name in views.items()}):
            for view, values in features.items():
                if view not in stored:
                    with TemporaryFile() as file:
                        mapped = np.memmap(file, np.float32, "w+", shape=(view.units.sum(), values.shape[1]))
                    stored[view] = Ragged(np.asarray(mapped), view.units)
                stored[view].values[spans(stored[view].starts[rows], view.units[rows])] = values
        stand_ins = {view: Stored(features, view.wide) for view, features in stored.items()}
        self.use(
            {
                name: {m: stand_ins.get(view, view) for m, view in own.items()}
                for name, own in self.views.items()
            }
        )

    def use(self, views: Mapping[str, Views]) -> None:
        """Give the lessons these views, which are their own or stored ones."""
        if any(self.lessons[name].views != own for name, own in views.items()):
            self.costs = row_costs(views.values())
        for name, own in views.items():
            self.lessons[name].views = own
