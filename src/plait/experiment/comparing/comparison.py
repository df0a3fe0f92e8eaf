"""Trains every arm on every seed, and says what the results show."""

import io
import math
import os
import re
import zlib
from collections.abc import Mapping, Sequence
from itertools import count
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
from plait.files import remove, replacing, write_json
from plait.report import write_report

SHARED, ALONE = "shared", "alone"
RECORD = "comparison.json"
AFFINITY_SAMPLES = 12
UNTESTED = "# UNTESTED: a group that the tasks' affinities suggest. Train it and compare."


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
    comparison = Comparison(experiments, folder, seeds)
    for path in (
        [folder / RECORD, *folder.glob("*/seed-*"), *folder.glob(f"{ALONE}/*/seed-*")] if restart else ()
    ):
        if path.name == RECORD or Run(path).read_record():  # all at once, so that the new one can resume
            remove(path)
    for number in range(seeds):
        comparison.train(number)
        if number:  # an interrupted comparison is a whole one with fewer seeds
            write_json(folder / RECORD, result := comparison.result())
            write_report(folder)
    return result


class Comparison:
    def __init__(self, experiments: Mapping[str, Experiment], folder: Path, seeds: int) -> None:
        self.experiments, self.shared, self.folder = experiments, experiments[SHARED], folder
        self.seeds, self.planned = list[int](), seeds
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
            for task in self.tasks:
                if (
                    task not in own.config.tasks
                    or own.config.tasks[task].metric != self.shared.config.tasks[task].metric
                ):
                    raise PlaitError(f"arm {name!r} changes the metric of {task!r}. Set that for all arms.")
        self.runs: dict[str, list[Run]] = {name: [] for name in [*experiments, ALONE]}
        self.measures: dict[str, list[list[dict[str, Any]]]] = {
            name: [] for name in self.runs
        }  # by seed and run

    def train(self, number: int) -> None:
        """Every run of one seed."""
        self.seeds.append(seed := self.shared.config.train.seed + number)
        for name, experiment in self.experiments.items():
            own = experiment.restricted(
                list(experiment.config.tasks), seed=experiment.config.train.seed + number
            )
            self.measures[name].append([self._run(name, f"{name}/seed-{seed}", own)])
        last = self.runs[SHARED][-1].lines()[-1]
        alone = {
            f"{ALONE}/{_folder_name(task)}/seed-{seed}": self._alone(task, seed, last) for task in self.tasks
        }
        self.measures[ALONE].append([self._run(ALONE, name, own) for name, own in alone.items()])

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
        from plait.engine.mixture import Mixture
        from plait.engine.parts import keep_what_applies

        total = self.planned * (len(self.experiments) + len(self.tasks))
        say(f"\nRun {sum(map(len, self.runs.values())) + 1} of {total}: {name}", style="bold")
        options = experiment.config.train
        with opened(self.folder / name) as run:
            with quietly():  # what it says of the data has been said
                workload = experiment.new_workload()
            options.keep_checkpoints, restart = 1, False
            if arm == ALONE:  # its length follows the shared model's, which may have been extended
                keep_what_applies(options, workload)
                restart = (
                    run.read_record().get("identity", {}).get("datasets") != experiment.dataset_identity()
                )
            if arm == SHARED and options.affinity_every is None and not options.shard:
                steps = Mixture(workload.drawn_sources(), options).steps
                options.affinity_every = 0 if self.runs[SHARED] else max(steps // AFFINITY_SAMPLES, 1)
            train_experiment(experiment, workload, run, restart=restart)
            self.runs[arm].append(run)
            return measuring.remembered(run) or measuring.measure(run, workload, options.micro_batch_size)

    def _alone(self, task: str, seed: int, last: Mapping[str, Any]) -> Experiment:
        """It draws as many rows of each of its datasets as the shared model had by its `last` log line."""
        shared = self.shared.config.train
        experiment = self.shared.restricted(
            [task], seed=seed, batch_size=shared.batch_size, mixing="interleaved", sampler=Proportional()
        )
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

    def _drawn(self, arm: str, task: str) -> int:
        return sum(
            run.lines()[-1]["datasets"].get(n, 0) for run in self.runs[arm] for n in self.goals[task].datasets
        )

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
                if not math.isclose(self._drawn(name, task), self._drawn(SHARED, task), rel_tol=0.2):
                    arms[name]["verdict"] = "other passes"  # than the lone model had, so no fair comparison
                arms[name]["against_shared"] = verdict.difference(own, scores[SHARED], merit)
        return {
            "metric": goal.metric,
            "split": first["split"],
            "rows": first["rows"],
            ALONE: verdict.summary(alone),
            "arms": arms,
        }

    def _suggest(self, hurt: Sequence[str], cosines: Mapping[str, Any]) -> dict[str, Any]:
        from plait.engine.parts import keep_what_applies

        groups, configs = grouping.groups(self.trained, hurt, cosines), []
        groups = [group for group in groups if set(group) & set(self.tasks)]  # not auxiliary losses alone
        for group in groups:
            with quietly():
                keep_what_applies((own := self.shared.restricted(group)).config.train, own.new_workload())
            YAML().dump(own.config.dump(defaults=False), text := io.StringIO())
            content = f"{UNTESTED}\n{text.getvalue()}".encode()
            paths = (
                self.folder / f"suggested-{number}.yaml" for number in count(1)
            )  # a user may have edited one
            with replacing(
                path := next(p for p in paths if not p.exists() or p.read_bytes() == content)
            ) as draft:
                draft.write_bytes(content)
            configs.append(path.name)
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
    ours = (
        any(Run(path).read_record() for path in folder.glob(f"{SHARED}/seed-*")) or (folder / ALONE).is_dir()
    )
    if folder.is_file() or (not ours and any(path.name != SHARED for path in folder.glob("*"))):
        raise PlaitError(f"{folder} holds something other than a comparison. Name a new folder.")


def _folder_name(name: str) -> str:
    """A user's name, as one that every file system takes and keeps apart from others."""
    return name if re.fullmatch(r"[a-z0-9_-]{1,60}", name) else f"task-{zlib.crc32(name.encode()):08x}"
