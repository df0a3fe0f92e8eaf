"""`plait.check`: what an experiment's data holds, and how training would draw on it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from plait.console import say, warn
from plait.data.table import Table
from plait.engine.mixture import Mixture
from plait.engine.workload import drawn
from plait.errors import listing
from plait.experiment.config import load_config
from plait.experiment.overlap import is_grid, repeated
from plait.experiment.settings import SPLITS
from plait.model.blueprint import Blueprint
from plait.model.split import Split
from plait.tasks.base import TaskKind

if TYPE_CHECKING:
    from plait.experiment.experiment import Experiment

Findings = dict[str, Any]

RARE = 5  # a label on fewer training rows


def check(config: str | PathLike[str] | Mapping[str, Any], *, overrides: Sequence[str] = ()) -> Findings:
    """Read and encode all the data, as training would, and describe it. It loads no weights."""
    from plait.experiment.experiment import Experiment  # which imports this module

    experiment = Experiment(load_config(config, overrides))
    blueprint, examples, _ = experiment.prepared()
    return findings(experiment, blueprint, examples)


def findings(
    experiment: Experiment, blueprint: Blueprint, examples: Mapping[str, Mapping[str, Split]]
) -> Findings:
    tasks, options = experiment.tasks(blueprint), experiment.config.train
    used = {name for task in tasks.values() if task.weight and not task.head for name in task.dataset}
    mixture = Mixture(drawn(experiment.sources(examples), used), options)
    datasets, expected = {}, mixture.expected()
    for name, unordered in examples.items():
        splits = {split: unordered[split] for split in SPLITS if split in unordered}
        share, passes = expected.get(name, (0.0, 0.0))
        datasets[name] = {
            "inputs": dict(experiment.schemas[name].inputs),
            "share_of_steps": share,
            "passes": passes,
            "splits": {
                split: {"rows": own.rows, "lengths": _lengths(own, blueprint)}
                for split, own in splits.items()
            },
            "tasks": {
                key: _task(key, task, splits, experiment.tables[name])
                for key, task in tasks.items()
                if name in task.dataset
            },
        }
    found = {"steps": mixture.steps, "datasets": datasets, "overlaps": list(_overlaps(experiment))}
    notes = [
        f"{name}, {split}: {note}."
        for name in examples
        for split, own in examples[name].items()
        for note in own.notes()
    ]
    return found | {"warnings": notes + list(_warnings(found))}


def say_briefly(found: Findings) -> None:
    for name, dataset in found["datasets"].items():
        sizes = ", ".join(f"{own['rows']:,} {split}" for split, own in dataset["splits"].items())
        say(f"{name}: {sizes} rows; {use_of(dataset, len(found['datasets']))}; reads {inputs_of(dataset)}")
        for key, task in dataset["tasks"].items():
            rows = task["splits"].get("train", {}).get("labelled")
            use = f"trains on {rows:,} rows" if task["trained"] else "only scored"
            say(f"  {key}: {task['kind']}; {use}")
    for warning in found["warnings"]:
        warn(warning)


def use_of(dataset: Findings, datasets: int) -> str:
    if not dataset["passes"]:
        return "only scored"
    number = f"{dataset['passes']:,.2f}".rstrip("0").rstrip(".")
    passes = "1 pass" if number == "1" else f"{number} passes"
    return f"{dataset['share_of_steps']:.0%} of the steps, {passes}" if datasets > 1 else passes


def inputs_of(dataset: Findings) -> str:
    by_kind: dict[str, list[str]] = {}
    for column, kind in dataset["inputs"].items():
        by_kind.setdefault(kind, []).append(column)
    return "; ".join(f"{', '.join(columns)} ({kind})" for kind, columns in by_kind.items())


def _lengths(split: Split, blueprint: Blueprint) -> Findings:
    found = {}
    for name in split.parts[0].lengths:
        lengths, counts = np.concatenate([part.lengths[name] for part in split.parts], axis=1)
        median, high = np.quantile(lengths, [0.5, 0.95], weights=counts, method="inverted_cdf").tolist()
        limit = blueprint.modalities[name].settings().get("max_length")
        over = int(counts[lengths > limit].sum()) if limit else 0
        found[name] = {
            "median": median,
            "95%": high,
            "longest": int(lengths.max()),
            "max_length": limit,
            "longer": over,
        }
    return found


def _task(name: str, task: TaskKind, splits: Mapping[str, Split], tables: Mapping[str, Table]) -> Findings:
    scored = {split: own for split, own in splits.items() if name in own.parts[0].lessons}
    by_split = {}
    for split, own in scored.items():
        lessons = [part.lessons[name] for part in own.parts]
        unseen = sum((Counter(lesson.targets.unseen) for lesson in lessons), Counter[str]())
        labelled = sum(int(lesson.labelled.sum()) for lesson in lessons)
        by_split[split] = {
            "labelled": labelled,
            "labels": task.label_counts(tables[split]),
            "unseen": dict(unseen),
        }
    trained = "train" in scored and bool(task.weight) and not task.head
    return {"kind": task.describe(), "trained": trained, "splits": by_split}


def _overlaps(experiment: Experiment) -> Iterator[Findings]:
    """Of each held-out split with each training split whose inputs are as many."""
    inputs = {name: schema.inputs for name, schema in experiment.schemas.items()}
    training = experiment.training_tables()
    for name, tables in experiment.tables.items():
        options = experiment.config.datasets[name]
        for split, other in product([split for split in SPLITS[1:] if split in tables], training):
            kept_apart = other == name and split not in options.given() and not options.group_by
            if kept_apart or len(inputs[name]) != len(inputs[other]):
                continue
            if is_grid(training[other], inputs[other]):
                continue
            if rows := repeated(tables[split], inputs[name], training[other], inputs[other]):
                yield {"dataset": name, "split": split, "rows": rows, "trained_in": other}


def _warnings(found: Findings) -> Iterator[str]:
    for name, dataset in found["datasets"].items():
        for key, task in dataset["tasks"].items():
            labels = task["splits"].get("train", {}).get("labels", {})
            if rare := [label for label, count in labels.items() if count < RARE]:
                count = f"{len(rare):,} of {len(labels):,} labels of {key!r}"
                yield f"{name}, train: {count} occur under {RARE} times ({listing(rare, 5)})."
            for split in dataset["splits"]:
                if not task["splits"].get(split, {}).get("labelled"):
                    use = "trained" if split == "train" else "scored"
                    yield f"{name}, {split}: no row has a label for {key!r}, so it is not {use} there."
    for overlap in found["overlaps"]:
        name, split, other = overlap["dataset"], overlap["split"], overlap["trained_in"]
        count = f"{overlap['rows']:,} of {found['datasets'][name]['splits'][split]['rows']:,} rows"
        where = "its training rows" if other == name else f"training rows of {other!r}"
        yield f"{name}, {split}: {count} have the same inputs as {where}, which flatters scores."
