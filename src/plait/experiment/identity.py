"""What a run records of its experiment: every setting, and all that must stay the same for it to resume."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from plait.experiment.experiment import Experiment, tasks_of
from plait.model.blueprint import Blueprint

if TYPE_CHECKING:
    from plait.model.workload import ModelWorkload


def resolved_settings(experiment: Experiment, blueprint: Blueprint) -> dict[str, Any]:
    """The config, with what the modalities derived written out."""
    options = experiment.config.model
    sections = {name: modality.settings() for name, modality in blueprint.modalities.items()}
    model: dict[str, Any] = {name: section for name, section in sections.items() if section}
    model |= {"body": blueprint.body.model_dump(), "dropout": options.dropout}
    if experiment.inheritance:
        model |= {"init": options.init, "keep": options.keep}
    return experiment.config.dump() | {"model": model}


def identity(experiment: Experiment, settings: Mapping[str, Any], workload: ModelWorkload) -> dict[str, Any]:
    """Data and `model.init` count by their content, so their files may move."""
    data: dict[str, Any] = fingerprints(experiment)
    for name, splits in workload.examples.items():
        for split, examples in splits.items():
            if checksums := [checksum for part in examples.parts for checksum in part.checksums]:
                data[f"{name} ({split} files)"] = checksums
    if experiment.inheritance:
        data["model.init"] = [experiment.inheritance.checksum()]
    model = {key: value for key, value in settings["model"].items() if key != "init"}
    return {**settings, "model": model, "datasets": dataset_identity(experiment), "data": data}


def dataset_identity(experiment: Experiment) -> dict[str, Any]:
    """Each dataset's settings, but for those that say where its rows are."""
    found = {}
    for name, options in experiment.config.datasets.items():
        found[name] = options.model_dump(
            mode="json", include={"rate", "batch_size", "missing", "sample_weight"}
        )
        found[name]["inputs"] = [[column, kind] for column, kind in experiment.schemas[name].inputs.items()]
    return found


def fingerprints(experiment: Experiment) -> dict[str, str]:
    """For each split of each dataset, a digest of the columns that are read."""
    found = {}
    for name, schema in experiment.schemas.items():
        columns = list(schema.inputs)
        for task in tasks_of(name, experiment.config.tasks).values():
            columns += task.label_columns() + task.input_columns()
        if schema.sample_weight:
            columns.append(schema.sample_weight)
        for split, table in experiment.tables[name].items():
            found[f"{name} ({split})"] = table.fingerprint(columns)
    return found
