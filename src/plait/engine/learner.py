"""Everything that a training changes as it goes, and so everything that a checkpoint holds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from plait.engine import checkpoints
from plait.engine.affinity import Affinity
from plait.engine.average import Average
from plait.engine.checkpoints import ANCHORS, AVERAGE, Checkpoints
from plait.engine.crew import Crew
from plait.engine.feed import Prepared
from plait.engine.mixture import Mixture
from plait.engine.optim.optimizers import Optimizers
from plait.engine.parts import matches, require_match
from plait.engine.run import Run
from plait.engine.settings import TrainOptions
from plait.engine.step import Stepper
from plait.engine.tally import Tally
from plait.engine.weights import WEIGHTS, distinct, gathered, load_into, write_tensors
from plait.errors import PlaitError, within


@dataclass
class Progress:
    step: int = 0
    seconds: float = 0.0
    drawn: Mapping[str, int] = field(default_factory=dict)  # rows, by dataset
    task_steps: dict[str, int] = field(default_factory=dict)
    # Of the steps since the last log line:
    losses: list[Tensor] = field(default_factory=list)
    weights: dict[str, list[float]] = field(default_factory=dict)
    affinities: list[dict[str, Any]] = field(default_factory=list)

    log_size: int = 0
    validated: int = 0  # the step of the last validation
    stale: int = 0  # validations since the best one
    best: dict[str, Any] | None = None  # the step, merit, scores and tuned settings of `model/`
    planned: int = 0  # the length of the run
    finished: bool = False


class Learner:
    def __init__(self, crew: Crew, options: TrainOptions, device: torch.device) -> None:
        self.crew, self.options, self.main = crew, options, crew.processes.main
        self.mixture = Mixture(crew.workload.drawn_sources(), options)
        self.optimizers = Optimizers(crew.workload, options)
        self.stepper = Stepper(crew, self.optimizers, self.mixture, device)
        self.affinity = Affinity(self.stepper.passes, self.mixture)
        self.average = Average(self.optimizers.parameters, options.moving_average)
        self.progress = Progress()
        self.tally = Tally()  # of this process, since the last log line

    def step(self, prepared: Prepared, rate: float) -> None:
        progress = self.progress
        loss, weights = self.stepper.step(prepared, rate, self.tally)
        progress.step, progress.drawn = progress.step + 1, prepared.plan.drawn
        progress.losses.append(loss)
        for task, weight in weights.items():
            progress.task_steps[task] = progress.task_steps.get(task, 0) + 1
            progress.weights.setdefault(task, []).append(weight)
        self.average.update(progress.step)
        if sample := self.affinity.sample(progress.step):
            progress.affinities.append(sample)

    def is_done(self) -> bool:
        progress, patience = self.progress, self.options.patience
        return progress.step >= self.mixture.steps or (patience is not None and progress.stale >= patience)

    def save(self, run: Run) -> None:
        crew, step = self.crew, self.progress.step
        crew.level_buffers()
        weights = gathered(distinct(crew.workload.module), keep=self.main)
        copies = {name: gathered(tensors, keep=self.main) for name, tensors in self._copies().items()}
        optimizers = self.optimizers.state(keep=self.main)
        tallies = crew.processes.gather(self.tally.on_cpu().entries)
        if not self.main:
            return
        self.progress.log_size = run.sync_log()
        with Checkpoints(run.checkpoints).writing(step, self.options.keep_checkpoints) as draft:
            write_tensors(draft / WEIGHTS, weights)
            for name, tensors in copies.items():
                write_tensors(draft / name, tensors)
            checkpoints.write_state(draft, "optimizers", optimizers)
            more = {"tallies": tallies, "guard": self.stepper.guard.state(), "tuned": crew.workload.tuned()}
            more["balancer"] = self.stepper.balancing.states
            checkpoints.write_state(draft, "state", {"progress": vars(self.progress), **more})
            if self.progress.best:
                checkpoints.keep_best(draft, run.model)
        if not (record := run.read_record()).get("saved"):
            run.write_record(record | {"saved": True})

    def restore(self, checkpoint: Path) -> None:
        workload, processes = self.crew.workload, self.crew.processes
        state = checkpoints.read_state(checkpoint, "state")
        self.progress = Progress(**state["progress"])
        self.progress.losses = [loss.to(self.stepper.device) for loss in self.progress.losses]
        self.tally = Tally.of(map(Tally, state["tallies"][processes.rank :: processes.count]))
        self.stepper.guard.restore(state["guard"])
        self.stepper.balancing.states = state["balancer"]
        workload.retune(state["tuned"])
        load_into(distinct(workload.module), checkpoint / WEIGHTS)
        for name, tensors in self._copies().items():
            load_into(tensors, checkpoint / name)
        self.optimizers.restore(checkpoints.read_state(checkpoint, "optimizers"))

    def warm_start(self) -> None:
        """Take only the weights of a run's newest checkpoint, a checkpoint, a model or a weights file."""
        if self.options.warm_start is None:
            return
        workload, parts, path = self.crew.workload, self.options.warm_start_parts, self.options.warm_start
        if steps := (saved := Checkpoints(Run(path).checkpoints)).steps():
            path = saved.path(steps[-1])
        if (path / checkpoints.MANIFEST).exists() and (problem := checkpoints.damage(path)):
            raise PlaitError(f"warm_start: {path} is damaged: {problem}.")
        for key in parts:
            require_match(workload, key, "warm_start_parts")
        own = distinct(workload.module)
        wanted = {
            name: own[name] for name in own if not parts or any(matches(workload, k, name) for k in parts)
        }
        with within("warm_start (to take only some parts, name them in warm_start_parts)"):
            load_into(wanted, path / WEIGHTS if path.is_dir() else path)
        for tensors in self._copies().values():
            for name, tensor in tensors.items():
                tensor.copy_(self.optimizers.parameters[name].detach())

    def _copies(self) -> dict[str, dict[str, Tensor]]:
        """The copies of the weights that are in use, by their files' names."""
        copies = {AVERAGE: self.average.tensors, ANCHORS: self.optimizers.anchors}
        return {name: tensors for name, tensors in copies.items() if tensors}
