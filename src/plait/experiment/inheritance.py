"""`model.init`: continuing from a trained model, with new rows, labels, categories and tasks."""

from __future__ import annotations

import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from plait.console import say
from plait.data.table import folded
from plait.errors import PlaitError, listing
from plait.experiment.settings import Config
from plait.inputs import INPUT_KINDS
from plait.inputs.base import Columns, Modality
from plait.model import storage
from plait.model.blueprint import Blueprint
from plait.model.schema import Schema
from plait.tasks.base import TaskKind
from plait.tasks.held import Held

if TYPE_CHECKING:
    from torch import Tensor

    from plait.model.network import Network

FREE_TO_CHANGE = {"augment", "shift", "flip", "array_rate"}  # of a modality's options


class Inheritance:
    def __init__(self, config: Config) -> None:
        self.config, self.folder = config, storage.find(str(config.model.init))
        self.old = storage.load_blueprint(self.folder)
        if not (self.folder / storage.WEIGHTS).is_file():
            raise PlaitError(
                f"model.init: {self.folder} is an exported model. Name the run that it came from."
            )
        # A language-model loss predicts nothing, so there is nothing of it to keep.
        self.kept = {
            name: own for name, own in self.old.tasks.items() if name not in config.tasks and own.supervised
        }

    def modalities(self, training: Mapping[str, Sequence[Columns]]) -> dict[str, Modality]:
        """The earlier ones, with what the training tables add. Takes those tables' columns by modality."""
        for name in training:
            if name not in self.old.modalities:
                raise PlaitError(
                    f"model.init: the earlier model reads no {name}. Train anew, or leave it out."
                )
        found = storage.load_blueprint(self.folder).modalities  # anew, as the old ones must not change
        for name, modality in found.items():
            options = getattr(self.config.model, name, None)
            given = options.model_dump(mode="json", exclude_unset=True) if options else {}
            for key, value in given.items():
                if key in FREE_TO_CHANGE:
                    setattr(modality.options, key, value)  # type: ignore[attr-defined]
                elif value not in (None, modality.settings()[key]):
                    raise PlaitError(f"model.{name}.{key} comes from model.init. Remove it.")
        return {name: own.extended(training.get(name, ())) for name, own in found.items()}

    def follow(self, name: str, task: TaskKind) -> TaskKind:
        """A task with an earlier one's name continues it, with the options that it does not set itself."""
        if (old := self.old.tasks.get(name)) is None:
            return task
        if old.kind != task.kind:
            raise PlaitError(f"it is of the kind {old.kind} in model.init. Keep that, or give it a new name.")
        return task.continuing(old)

    def complete(self, blueprint: Blueprint) -> None:
        """Add the tasks that have no data, with the datasets that say what they read."""
        if self.config.model.body not in (None, self.old.body):
            raise PlaitError("model.body comes from model.init. Remove it.")
        blueprint.datasets = dict(blueprint.datasets)
        tasks = dict(blueprint.tasks)
        for name, task in self.kept.items():
            datasets = [self._add_dataset(blueprint, old) for old in task.dataset]
            tasks[name] = task.model_copy(update={"dataset": datasets})
        blueprint.tasks = {name: tasks[name] for name in [*self.old.tasks, *tasks] if name in tasks}
        blueprint.body = self.old.body

    def stand_ins(self, schemas: Mapping[str, Schema], trained: Sequence[str]) -> dict[str, Held]:
        """For each kept task that the new datasets can feed. It has no weight where it is frozen instead."""
        found = {}
        for name, task in self.kept.items():
            needs = [_shape(self.old.datasets[old]).items() for old in task.dataset]
            fitting = [new for new in schemas if any(need <= _shape(schemas[new]).items() for need in needs)]
            if fitting and task.portable:
                holds = self.config.model.keep == "hold" and any(new in trained for new in fitting)
                found[name] = Held(task=task, dataset=fitting, weight=float(holds))
        return found

    def transplant(self, network: Network, stand_ins: Mapping[str, Held]) -> None:
        """Give the new network the earlier weights, and freeze what must not move."""
        from plait.engine.weights import distinct, read_tensors

        saved, blueprint = read_tensors(self.folder / storage.WEIGHTS), network.blueprint
        needed = ("encoder.", *(f"{part}.{task}." for part in ("heads", "wide") for task in self.old.tasks))
        for key, new in distinct(network).items():
            if key in saved:
                _copy_into(new, self._rearranged(blueprint, key, saved[key]), key)
            elif key.startswith(needed):
                raise PlaitError(f"model.init: the earlier model has no {key}. Keep its options.")

        frozen = [name for name in self.kept if name not in stand_ins or not stand_ins[name].weight]
        for key, parameter in network.named_parameters():
            kept = any(_serves(blueprint, key, name, shared=name in frozen) for name in self.kept)
            if kept and key in saved:
                parameter.requires_grad_(False)
        if frozen:
            say(f"All that the earlier model's {listing(frozen)} depend on is frozen, to keep them.")

    def checksum(self) -> int:
        return zlib.crc32((self.folder / storage.WEIGHTS).read_bytes())

    def _add_dataset(self, blueprint: Blueprint, name: str) -> str:
        """Returns its name there, which differs if a new dataset that is unlike it has taken its own."""
        schema = self.old.datasets[name]
        while blueprint.datasets.setdefault(name, schema) != schema:
            name += " (earlier)"
        return name

    def _rearranged(self, blueprint: Blueprint, key: str, weights: Tensor) -> Tensor:
        """New categories and tokens may have moved the earlier ones' rows."""
        for name, modality in blueprint.modalities.items():
            if key.startswith(f"encoder.{name}.") or (key.startswith("wide.") and modality.wide_size):
                weights = modality.rearranged(key, weights, self.old.modalities[name])
        return weights


def _copy_into(new: Tensor, old: Tensor, key: str) -> None:
    """A layer may gain outputs, as new labels come after the earlier ones, but no inputs."""
    fits = old.ndim == new.ndim and all(a <= b for a, b in zip(old.shape, new.shape, strict=True))
    is_layer = old.ndim == 2 and key.endswith("weight") and not key.startswith("wide.")
    if not fits or (is_layer and old.shape[1] != new.shape[1]):
        raise PlaitError(
            f"model.init: {key} has another shape now. Keep the earlier model's inputs and options."
        )
    new[tuple(map(slice, old.shape))] = old


def _shape(schema: Schema) -> dict[Any, int]:
    """What another must have to feed its tasks: its table columns, and as many of each other kind."""
    names = {column: INPUT_KINDS[kind].modality.name for column, kind in schema.inputs.items()}
    return Counter((name, folded(column)) if name == "table" else name for column, name in names.items())


def _serves(blueprint: Blueprint, key: str, task: str, shared: bool) -> bool:
    """Whether a parameter is the task's own or, with `shared`, any that its outputs depend on."""

    def is_own(name: str) -> bool:
        return any(f".{part}.{name}." in f".{key}" for part in ("heads", "wide", "towers", "gates"))

    if is_own(task):
        return True
    if not shared:
        return False
    if key.startswith("body."):
        top_level = f"levels.{getattr(blueprint.body, 'levels', 1) - 1}."
        on_top = top_level in key or key.startswith("body.towers.")
        return blueprint.has_body(task) and not (on_top and any(map(is_own, blueprint.tasks)))
    return any(key.startswith(f"encoder.{name}.") for name in blueprint.reads(task))
