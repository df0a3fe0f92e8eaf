"""Trains every arm on every seed, and says what the results show."""

import math
import os
import re
import zlib
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from statistics import median
from typing import Any

from ruamel.yaml import YAML

from plait.console import quietly, say
from plait.engine.run import Run, mean_affinity, opened
from plait.engine.samplers import Proportional
from plait.engine.workload import Goal
from plait.errors import PlaitError, listing, within
from plait.experiment.comparing import grouping, measuring, verdict
from plait.experiment.config import load_config
from plait.experiment.experiment import Experiment
from plait.experiment.training import train_experiment
from plait.files import replacing, write_json
from plait.report import write_report

SHARED, ALONE = "shared", "alone"
RECORD = "comparison.json"
AFFINITY_SAMPLES = 12


def compare(
    config: str | PathLike[str] | Mapping[str, Any],
    output: str | PathLike[str],
    *,
    overrides: Sequence[str] = (),
    seeds: int = 3,
    arms: Mapping[str, Sequence[str]] | None = None,
    restart: bool = False,
) -> dict[str, Any]:
    """Did sharing help? `arms` names further variants of the shared model, each by its overrides.

    Every run is a folder in `output`, and the same call resumes. Returns what `comparison.json` holds.
    """
    folder, arms = Path(output), dict(arms or {})
    _check(folder, seeds, arms)
    experiments = {}
    for name, own in {SHARED: (), **arms}.items():
        with within(f"arm {name!r}") if own else within("compare"), quietly(name != SHARED):
            experiments[name] = Experiment(load_config(config, [*overrides, *own]))
    comparison = Comparison(experiments, folder, seeds, restart)
    comparison.train()
    write_json(folder / RECORD, result := comparison.result())
    write_report(folder)
    return result


class Comparison:
    def __init__(
        self, experiments: Mapping[str, Experiment], folder: Path, seeds: int, restart: bool
    ) -> None:
        self.experiments, self.shared, self.folder, self.restart = (
            experiments,
            experiments[SHARED],
            folder,
            restart,
        )
        self.seeds = [self.shared.config.train.seed + number for number in range(seeds)]
        workload = self.shared.new_workload()
        trained, self.goals = workload.trained_tasks(), dict[str, Goal](workload.goals)
        held = {
            name
            for name, own in workload.sources.items()
            if own.rows.get("validation") or own.rows.get("test")
        }
        scored = [task for task in trained if held & set(self.goals[task].datasets)]
        self.trained, self.tasks = trained, [task for task in scored if self.goals[task].supervised] or scored
        if len(trained) < 2 or not self.tasks:
            raise PlaitError(
                "compare needs two trained tasks or more, and validation or test rows for one of them."
            )
        for name, own in experiments.items():
            if changed := {
                key
                for key, _ in own.fingerprints().items() ^ self.shared.fingerprints().items()
                if "(train)" not in key
            }:
                raise PlaitError(
                    f"arm {name!r} changes {listing(sorted(changed))}. Keep the held-out rows the same."
                )
        self.runs: dict[str, list[Run]] = {name: [] for name in [*experiments, ALONE]}
        self.measures: dict[str, list[list[dict[str, Any]]]] = {
            name: [] for name in self.runs
        }  # by seed and run

    def train(self) -> None:
        """Seed by seed, so that an interrupted comparison is a whole one with fewer seeds."""
        for number, seed in enumerate(self.seeds):
            for name, experiment in self.experiments.items():
                own = experiment.restricted(
                    list(experiment.config.tasks), seed=experiment.config.train.seed + number
                )
                self.measures[name].append([self._run(name, f"{name}/seed-{seed}", own)])
            last = [line for line in self.runs[SHARED][-1].lines() if line["split"] == "train"][-1]
            self.measures[ALONE].append(
                [
                    self._run(
                        ALONE, f"{ALONE}/{_folder_name(task)}/seed-{seed}", self._alone(task, seed, last)
                    )
                    for task in self.tasks
                ]
            )

    def result(self) -> dict[str, Any]:
        tasks = {
            task: self._task(task) for task in self.tasks if task in self.measures[SHARED][0][0]["tasks"]
        }
        samples = [
            line["affinity"] for run in self.runs[SHARED] for line in run.lines() if "affinity" in line
        ]
        affinity = mean_affinity(samples) or None
        hurt = [task for task, own in tasks.items() if own["arms"][SHARED]["verdict"] == "hurt"]
        costs = {
            name: {
                key: median(sum(run["costs"][key] for run in runs) for runs in seeds)
                for key in seeds[0][0]["costs"]
            }
            for name, seeds in self.measures.items()
        }
        return {
            "plait_comparison": 1,
            "seeds": self.seeds,
            "tasks": tasks,
            "costs": {name: own | {"parameters": int(own["parameters"])} for name, own in costs.items()},
            "affinity": affinity,
            "suggestion": self._suggest(hurt, affinity["cosines"] if affinity else {}) if hurt else None,
            "runs": {
                name: [run.path.relative_to(self.folder).as_posix() for run in own]
                for name, own in self.runs.items()
            },
        }

    def _run(self, arm: str, name: str, experiment: Experiment) -> dict[str, Any]:
        total = len(self.seeds) * (len(self.experiments) + len(self.tasks))
        say(f"\nRun {sum(map(len, self.runs.values())) + 1} of {total}: {name}", style="bold")
        experiment.config.train.keep_checkpoints = 1
        with opened(self.folder / name) as run:
            with quietly():  # what it says of the data has been said
                workload = experiment.new_workload()
            options = experiment.config.train
            if arm == SHARED and options.affinity_every is None and not options.shard:
                from plait.engine.mixture import Mixture

                steps = Mixture(workload.drawn_sources(), options).steps
                options.affinity_every = max(steps // AFFINITY_SAMPLES, 1) if not self.runs[SHARED] else 0
            train_experiment(experiment, workload, run, restart=self.restart)
            self.runs[arm].append(run)
            return measuring.remembered(run) or measuring.measure(run, workload)

    def _alone(self, task: str, seed: int, last: Mapping[str, Any]) -> Experiment:
        """It draws as many rows of each of its datasets as the shared model had by its `last` log line."""
        shared = self.shared.config.train
        experiment = self.shared.restricted([task], seed=seed, mixing="interleaved", sampler=Proportional())
        steps = 0.0
        for name, dataset in experiment.config.datasets.items():
            if "train" in (tables := experiment.tables[name]):
                dataset.rate = last["datasets"].get(name, 0) / min(
                    dataset.batch_size or shared.batch_size, len(tables["train"])
                )
                steps += dataset.rate
        if not steps:
            raise PlaitError(
                f"The shared model drew no rows for {task!r}. Train for longer, or raise its rate."
            )
        options = experiment.config.train
        options.steps, options.epochs = math.ceil(steps), None
        options.eval_every = shared.eval_every and math.ceil(shared.eval_every * steps / last["step"])
        return experiment

    def _task(self, task: str) -> dict[str, Any]:
        scores = {
            name: [run["tasks"][task] for runs in seeds for run in runs if task in run["tasks"]]
            for name, seeds in self.measures.items()
        }
        goal, alone, first = self.goals[task], scores.pop(ALONE), scores[SHARED][0]
        merit, arms = goal.merits[goal.metric], {}
        for name, own in scores.items():
            if min(len(own), len(alone)) < len(self.seeds):
                raise PlaitError(
                    f"Some runs leave the {goal.metric} of {task!r} undefined. Choose another `metric`."
                )
            arms[name] = verdict.summary(own) | verdict.difference(own, alone, merit)
            if name != SHARED:
                arms[name]["against_shared"] = verdict.difference(own, scores[SHARED], merit)
        return {
            "metric": goal.metric,
            "split": first["split"],
            "rows": first["rows"],
            ALONE: verdict.summary(alone),
            "arms": arms,
        }

    def _suggest(self, hurt: Sequence[str], cosines: Mapping[str, Any]) -> dict[str, Any]:
        groups, configs = grouping.groups(self.trained, hurt, cosines), []
        groups = [group for group in groups if set(group) & set(self.tasks)]  # not auxiliary losses alone
        for number, group in enumerate(groups, 1):
            configs.append(name := f"suggested-{number}.yaml")
            with replacing(self.folder / name) as draft, draft.open("w", encoding="utf-8") as file:
                file.write("# UNTESTED: a group that the tasks' affinities suggest. Train it and compare.\n")
                YAML().dump(self.shared.restricted(group).config.dump(defaults=False), file)
        return {"groups": groups, "configs": configs}


def _check(folder: Path, seeds: int, arms: Mapping[str, Any]) -> None:
    if os.environ.get("WORLD_SIZE", "1") != "1":
        raise PlaitError("compare runs in one process. Start it without torchrun.")
    if seeds < 2:
        raise PlaitError("compare needs at least 2 seeds to tell a difference from chance.")
    for name in arms:
        if name.lower() in (SHARED, ALONE) or name != _folder_name(name):
            raise PlaitError(
                f"An arm cannot be called {name!r}. Use a-z, 0-9, - and _, but not shared or alone."
            )
    ours = any(Run(path).read_record() for path in folder.glob(f"{SHARED}/seed-*"))
    if folder.is_file() or (not ours and any(path.name != SHARED for path in folder.glob("*"))):
        raise PlaitError(f"{folder} holds something other than a comparison. Name a new folder.")


def _folder_name(name: str) -> str:
    """A user's name, as one that every file system takes and keeps apart from others."""
    return name if re.fullmatch(r"[a-z0-9_-]{1,60}", name) else f"task-{zlib.crc32(name.encode()):08x}"
