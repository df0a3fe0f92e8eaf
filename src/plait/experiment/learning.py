"""What a new model takes from the training rows before any step: labels, scales and vocabularies."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from plait.data.parts import Lazy, lazily
from plait.data.table import Table
from plait.errors import PlaitError, within
from plait.experiment.encoding import is_cacheable
from plait.experiment.inheritance import Inheritance
from plait.experiment.settings import Config
from plait.inputs import INPUT_KINDS
from plait.inputs.base import Columns, Modality
from plait.inputs.reading import Reading
from plait.model.blueprint import Blueprint
from plait.tasks.base import TaskKind

T = TypeVar("T")


@dataclass
class Learning:
    config: Config
    blueprint: Blueprint
    tables: Mapping[str, Table]  # the training ones, by dataset
    readings: Mapping[str, Sequence[Reading]]  # of their parts
    inheritance: Inheritance | None

    def fill_in(self) -> None:
        blueprint, config, inheritance = self.blueprint, self.config, self.inheritance
        for name, parts in self.readings.items():
            if column := blueprint.datasets[name].sample_weight:
                parts[0].table.header(column)  # refuses training rows without it; others may lack it
        kinds = [kind for schema in blueprint.datasets.values() for kind in schema.inputs.values()]
        kinds += ["text" for task in config.tasks.values() if task.input_columns()]
        classes = {INPUT_KINDS[kind].modality.name: INPUT_KINDS[kind].modality for kind in kinds}
        if inheritance:
            blueprint.modalities |= inheritance.modalities({name: self._columns(name) for name in classes})
        else:
            blueprint.modalities |= {name: self._modality(own) for name, own in classes.items()}
        for name, task in config.tasks.items():
            if task.head:
                continue
            with within(f"task {name!r}"):
                if inheritance:  # into the config, so that the run's copy of it repeats the run
                    config.tasks[name] = inheritance.follow(name, task)
                blueprint.tasks[name] = self._task(config.tasks[name].model_copy(deep=True))
        blueprint.body = config.model.body or blueprint.usual_body()
        if inheritance:
            inheritance.complete(blueprint)

    def _columns(self, modality: str) -> Sequence[Columns]:
        return lazily(lambda reading: reading.columns.get(modality, {}), Lazy.joined(self.readings.values()))

    def _modality(self, kind: type[Modality]) -> Modality:
        def create() -> Modality:
            return kind.create(options, self._columns(kind.name))

        options = getattr(self.config.model, kind.name, None)
        return self._remembered(options, list(self.tables), create) if kind.surveys else create()

    def _task(self, task: TaskKind) -> TaskKind:
        def learnt() -> TaskKind:
            task.learn(Lazy.joined(self.readings[name] for name in datasets))
            return task

        if not (datasets := [name for name in task.dataset if name in self.tables]):
            raise PlaitError(
                "its dataset has no `train` split. To score another task's head, name that task as `head`."
            )
        may_cache = task.portable and not self.inheritance  # others borrow from the encoder as they learn
        task = self._remembered(task, datasets, learnt) if may_cache else learnt()
        if all(self.config.datasets[name].rate == 0 for name in datasets):
            task.weight = 0.0  # so that the model knows that it was never trained
        return task

    def _remembered(self, options: object, datasets: Sequence[str], learn: Callable[[], T]) -> T:
        """Where it takes a pass over a large table, a later run finds it in the cache."""
        tables = [self.tables[name] for name in datasets]
        schemas = [self.blueprint.datasets[name] for name in datasets]
        large = next((table for table in tables if table.key), None)
        if large is None or not all(is_cacheable(schema, self.config.tasks) for schema in schemas):
            return learn()
        contents = [table.key or table.fingerprint(table.frame.columns) for table in tables]
        return large.remembered(["learnt", repr(options), repr(schemas), contents], lambda: [learn()])[0]
