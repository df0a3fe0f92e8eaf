"""A config's data, read and checked, and the model and workload that are built on it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, TypeVar

from plait.console import say
from plait.data.table import Table, folded
from plait.engine.workload import Source
from plait.errors import PlaitError, suggestion, within
from plait.experiment.checking import findings, say_briefly
from plait.experiment.encoding import encoded, readings_of
from plait.experiment.holding_out import hold_out_shares
from plait.experiment.inheritance import Inheritance
from plait.experiment.learning import Learning
from plait.experiment.settings import OWN_WITH_A_HEAD, Config
from plait.experiment.sources import read_splits
from plait.inputs.reading import Reading
from plait.model.blueprint import Blueprint
from plait.model.bodies import Body
from plait.model.schema import Schema
from plait.model.split import Split
from plait.tasks.base import TaskKind
from plait.tasks.held import Held

if TYPE_CHECKING:
    from plait.model.network import Network
    from plait.model.workload import ModelWorkload

Kind = TypeVar("Kind", bound=TaskKind)
Readings = dict[str, dict[str, Sequence[Reading]]]  # by dataset and split, one for each part
Splits = Mapping[str, Mapping[str, Split]]


class Experiment:
    """Making one reads the tables and holds out their shares. `new_workload` does the rest."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.inheritance = Inheritance(config) if config.model.init else None
        self.tables: dict[str, dict[str, Table]] = {}  # by dataset and split
        self.schemas: dict[str, Schema] = {}
        self._read()
        self._hold_out()

    def new_workload(self) -> ModelWorkload:
        """An untrained model on this data."""
        blueprint, examples, readings = self.prepared()
        say_briefly(findings(self, blueprint, examples))
        # Torch comes this late so that mistakes in the data are reported at once.
        from plait.engine.devices import seeded
        from plait.model.network import Network

        held = self._stand_ins()
        with seeded(self.config.train.seed):
            network = Network(blueprint, pretrained=not self.inheritance, dropout=self.config.model.dropout)
            if self.inheritance:
                self.inheritance.transplant(network, held)
        for name, splits in readings.items():
            if kept := tasks_of(name, held):
                for split, parts in splits.items():
                    for part, reading in zip(examples[name][split].parts, parts, strict=True):
                        part.hold(kept, reading, network)
        return self.workload(blueprint, network, examples, held)

    def prepared(self) -> tuple[Blueprint, Splits, Readings]:
        """All that comes before the network."""
        blueprint, readings = self.blueprint()
        self._set_pace(blueprint)
        return blueprint, self.examples(blueprint, readings), readings

    def blueprint(self) -> tuple[Blueprint, Readings]:
        """A new model's labels, scales and preprocessing, from the training rows alone."""
        blueprint = Blueprint({}, self.schemas, {}, Body())
        readings = self.readings(blueprint)
        tables = self.training_tables()
        training = {name: readings[name]["train"] for name in tables}
        Learning(self.config, blueprint, tables, training, self.inheritance).fill_in()
        return blueprint, readings

    def readings(self, blueprint: Blueprint) -> Readings:
        return {
            name: {
                split: readings_of(table, self.schemas[name], blueprint) for split, table in tables.items()
            }
            for name, tables in self.tables.items()
        }

    def examples(self, blueprint: Blueprint, readings: Readings) -> Splits:
        examples: dict[str, dict[str, Split]] = {name: {} for name in readings}
        for name, splits in readings.items():
            tasks = tasks_of(name, self.tasks(blueprint))
            for split, parts in splits.items():
                table = self.tables[name][split]
                # A held-out file may lack some tasks' labels, but not all: that is a misnamed column.
                present = labelled_in(table, tasks) or tasks
                examples[name][split] = encoded(table, parts, self.schemas[name], blueprint, present)
        return examples

    def workload(
        self, blueprint: Blueprint, network: Network, examples: Splits, held: Mapping[str, Held] | None = None
    ) -> ModelWorkload:
        from plait.model.workload import ModelWorkload

        tasks = {**self.tasks(blueprint), **(held or {})}
        return ModelWorkload(blueprint, network, tasks, examples, self.sources(examples))

    def sources(self, examples: Splits) -> dict[str, Source]:
        sources = {}
        for name, options in self.config.datasets.items():
            splits = examples[name]
            rows = {split: splits[split].rows for split in splits}
            parts = splits["train"].sizes if "train" in splits else ()
            sources[name] = Source(rows, options.rate, options.batch_size, parts)
        return sources

    def tasks(self, blueprint: Blueprint) -> dict[str, TaskKind]:
        """The model's tasks, and those that only score one of its heads."""
        tasks = {}
        for name, given in self.config.tasks.items():
            own = {key: getattr(given, key) for key in ("dataset", "target", "head")}
            own |= {key: value for key in OWN_WITH_A_HEAD if (value := getattr(given, key, None))}
            tasks[name] = task = blueprint.tasks[given.head or name].model_copy(update=own)
            if task.main_metric() not in task.metrics():
                hint = suggestion(task.metric, task.metrics())
                raise PlaitError(f"task {name!r}: no metric {task.metric!r}. {hint}")
        return tasks

    def training_tables(self) -> dict[str, Table]:
        return {name: tables["train"] for name, tables in self.tables.items() if "train" in tables}

    def _read(self) -> None:
        """A column whose kind is given or inferred in one dataset is read alike in the others."""
        datasets = self.config.datasets
        kinds = {
            folded(c): kind for options in datasets.values() for c, kind in options.inputs.items() if kind
        }
        for name, options in datasets.items():
            with within(f"dataset {name!r}"):
                self.tables[name] = read_splits(options, tasks_of(name, self.config.tasks), kinds)
            self.schemas[name] = Schema.parse({key: getattr(options, key) for key in Schema.model_fields})
            for column, kind in self.schemas[name].inputs.items():
                kinds.setdefault(folded(column), kind)

    def _hold_out(self) -> None:
        whole = self.training_tables()
        for name, options in self.config.datasets.items():
            tasks = tasks_of(name, self.config.tasks)
            siblings = {other for task in tasks.values() for other in task.dataset if other in whole} - {name}
            elsewhere = [(whole[other], self.schemas[other].inputs) for other in sorted(siblings)]
            with within(f"dataset {name!r}"):
                self.tables[name] = hold_out_shares(self.tables[name], options, tasks, elsewhere)

    def _set_pace(self, blueprint: Blueprint) -> None:
        """Where the config leaves them open, the batch size and the length are the modalities' to suggest."""
        train, rows = self.config.train, sum(map(len, self.training_tables().values()))
        paces = [modality.pace(rows) for modality in blueprint.modalities.values()]
        given = train.model_fields_set | ({"epochs"} if train.steps else set())
        for key in set.intersection(*map(set, paces)) - given:
            suggested = [pace[key] for pace in paces]
            setattr(train, key, max(suggested) if key == "epochs" else min(suggested))

    def _stand_ins(self) -> Mapping[str, Held]:
        if not self.inheritance:
            return {}
        held = self.inheritance.stand_ins(self.schemas, list(self.training_tables()))
        for name, task in held.items():
            say(f"{name}: {task.describe()}; {'held to its outputs' if task.weight else 'frozen'}")
        return held


def tasks_of(dataset: str, tasks: Mapping[str, Kind]) -> dict[str, Kind]:
    return {name: task for name, task in tasks.items() if dataset in task.dataset}


def labelled_in(table: Table, tasks: Mapping[str, Kind]) -> dict[str, Kind]:
    """The tasks whose target the table has, and those that need none."""
    return {name: task for name, task in tasks.items() if not task.target or task.target in table}
