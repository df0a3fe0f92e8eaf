"""Trains every arm on every seed, and a model for each task alone."""

import math
import re
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from plait.console import quietly, say
from plait.engine.mixture import Mixture
from plait.engine.run import Run, opened
from plait.engine.samplers import Proportional
from plait.errors import PlaitError, listing
from plait.experiment.comparing import measuring
from plait.experiment.comparing.restricting import restricted
from plait.experiment.experiment import Experiment
from plait.experiment.identity import dataset_identity, fingerprints
from plait.experiment.training import train_experiment

SHARED, ALONE = "shared", "alone"
AFFINITY_SAMPLES = 12


class Comparison:
    def __init__(self, experiments: Mapping[str, Experiment], folder: Path, seeds: int) -> None:
        self.experiments, self.shared, self.folder = experiments, experiments[SHARED], folder
        workload = self.shared.new_workload()
        self.trained, self.goals = workload.trained_tasks(), dict(workload.goals)
        sizes = {name: source.rows for name, source in workload.sources.items()}
        held = {name for name, rows in sizes.items() if rows.get("validation") or rows.get("test")}
        scored = [task for task in self.trained if held & set(self.goals[task].datasets)]
        self.tasks = [task for task in scored if self.goals[task].supervised] or scored
        if len(self.trained) < 2 or not self.tasks:
            raise PlaitError(
                "compare needs two trained tasks or more, and validation or test rows for one of them."
            )
        for name in experiments.keys() - {SHARED}:
            self._require_fair(name)

        self.total_runs = seeds * (len(experiments) + len(self.tasks))
        self.seeds: list[int] = []
        self.runs: dict[str, list[Run]] = {name: [] for name in [*experiments, ALONE]}
        # By arm, seed and run.
        self.measures: dict[str, list[list[dict[str, Any]]]] = {name: [] for name in self.runs}

    def train(self, number: int) -> None:
        """Every run of one seed."""
        seed = self.shared.config.train.seed + number
        self.seeds.append(seed)
        for name, experiment in self.experiments.items():
            config = experiment.config
            reseeded = restricted(experiment, list(config.tasks), seed=config.train.seed + number)
            self.measures[name].append([self._run(name, f"{name}/seed-{seed}", reseeded)])
        last = self.runs[SHARED][-1].lines()[-1]
        alone = {
            f"{ALONE}/{folder_name(task)}/seed-{seed}": self._alone(task, seed, last) for task in self.tasks
        }
        self.measures[ALONE].append([self._run(ALONE, name, own) for name, own in alone.items()])

    def _require_fair(self, arm: str) -> None:
        own, shared = self.experiments[arm], self.shared
        differing = fingerprints(own).items() ^ fingerprints(shared).items()
        if changed := sorted({key for key, _ in differing if "(train)" not in key}):
            raise PlaitError(f"arm {arm!r} changes {listing(changed)}. Keep the held-out rows the same.")
        tasks = own.config.tasks
        for task in self.tasks:
            if task not in tasks or tasks[task].metric != shared.config.tasks[task].metric:
                raise PlaitError(f"arm {arm!r} changes the metric of {task!r}. Set that for all arms.")

    def _run(self, arm: str, name: str, experiment: Experiment) -> dict[str, Any]:
        from plait.engine.parts import keep_what_applies

        say(f"\nRun {sum(map(len, self.runs.values())) + 1} of {self.total_runs}: {name}", style="bold")
        options = experiment.config.train
        with opened(self.folder / name) as run:
            with quietly():  # what it says of the data has been said
                workload = experiment.new_workload()
            options.keep_checkpoints, restart = 1, False
            if arm == ALONE:  # its length follows the shared model's, which may have been extended
                keep_what_applies(options, workload)
                recorded = run.read_record().get("identity", {}).get("datasets")
                restart = recorded != dataset_identity(experiment)
            if arm == SHARED and options.affinity_every is None and not options.shard:
                steps = Mixture(workload.drawn_sources(), options).steps
                options.affinity_every = 0 if self.runs[SHARED] else max(steps // AFFINITY_SAMPLES, 1)
            train_experiment(experiment, workload, run, restart=restart)
            self.runs[arm].append(run)
            return measuring.remembered(run) or measuring.measure(run, workload, options.micro_batch_size)

    def _alone(self, task: str, seed: int, last: Mapping[str, Any]) -> Experiment:
        """It draws as many rows of each of its datasets as the shared model had by its `last` log line."""
        shared = self.shared.config.train
        pace = {"batch_size": shared.batch_size, "mixing": "interleaved", "sampler": Proportional()}
        experiment = restricted(self.shared, [task], seed=seed, **pace)
        steps = 0.0
        for name, table in experiment.training_tables().items():
            dataset = experiment.config.datasets[name]
            rows_per_step = min(dataset.batch_size or shared.batch_size, len(table))
            dataset.rate = last["datasets"].get(name, 0) / rows_per_step
            steps += dataset.rate
        if not steps:
            raise PlaitError(
                f"The shared model drew no rows for {task!r}. Train for longer, or raise its rate."
            )
        options = experiment.config.train
        options.steps, options.epochs = math.ceil(steps), None
        options.eval_every = shared.eval_every and math.ceil(shared.eval_every * steps / last["step"])
        return experiment


def folder_name(name: str) -> str:
    """A user's name, as one that every file system takes and keeps apart from others."""
    return name if re.fullmatch(r"[a-z0-9_-]{1,60}", name) else f"task-{zlib.crc32(name.encode()):08x}"
