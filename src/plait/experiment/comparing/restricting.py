"""An experiment with only some of its tasks, on the same splits and inputs."""

import copy
from collections.abc import Sequence
from typing import Any

from plait.engine.balancers import Balancer
from plait.experiment.experiment import Experiment, labelled_in, tasks_of
from plait.experiment.inheritance import Inheritance
from plait.experiment.settings import Config


def restricted(experiment: Experiment, names: Sequence[str], **train: Any) -> Experiment:
    """Keeps these tasks and those that score their heads. `train` replaces settings of that section."""
    config = _restricted_config(experiment.config, names)
    config.train = config.train.model_copy(update=train)
    other = copy.copy(experiment)
    other.config = config
    other.inheritance = experiment.inheritance and Inheritance(config)
    other.schemas = {name: experiment.schemas[name] for name in config.datasets}
    other.tables = {}
    for name in config.datasets:
        tasks = tasks_of(name, config.tasks)
        other.tables[name] = {  # a held-out file may have labels for none of these tasks
            split: table for split, table in experiment.tables[name].items() if labelled_in(table, tasks)
        }
    return other


def _restricted_config(whole: Config, names: Sequence[str]) -> Config:
    """Without the settings that need the other tasks."""
    tasks = {name: task for name, task in whole.tasks.items() if name in names or task.head in names}
    used = {name for task in tasks.values() for name in task.dataset}
    datasets = {name: dataset.model_copy() for name, dataset in whole.datasets.items() if name in used}

    train = whole.train.model_copy(deep=True)
    if gone := whole.tasks.keys() - tasks.keys():
        train.select = [key for key in train.select if key.partition("/")[0] not in gone] or ["mean"]
    if sum(not task.head for task in tasks.values()) < 2:
        train.balancer, train.aggregate = Balancer(kind="sum"), "sum"
    if len(datasets) < len(whole.datasets):
        train.sampler = train.sampler.for_fewer()

    model = whole.model.model_copy(deep=True)
    columns = {column for dataset in datasets.values() for column in dataset.inputs}
    if model.table.crosses:
        model.table.crosses = [cross for cross in model.table.crosses if set(cross) <= columns]
    if isinstance(model.table.wide, list):
        model.table.wide = [column for column in model.table.wide if column in columns]
    return whole.model_copy(update={"tasks": tasks, "datasets": datasets, "train": train, "model": model})
