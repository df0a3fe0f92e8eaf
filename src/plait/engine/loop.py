"""The training loop, for experiments and for users' own modules alike."""

import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from plait.console import say
from plait.engine import devices
from plait.engine.evaluation import evaluate, numbers
from plait.engine.mixture import Mixture
from plait.engine.optimizers import REST, Optimizers
from plait.engine.progress import Display
from plait.engine.run import Run
from plait.engine.selection import Selection
from plait.engine.settings import TrainOptions
from plait.engine.step import backward, step_weights, term_factors
from plait.engine.tally import Tally
from plait.engine.workload import Scores, Workload
from plait.errors import PlaitError, listing
from plait.files import replacing, write_json


@dataclass
class State:
    step: int = 0
    seconds: float = 0.0
    drawn: Mapping[str, int] = field(default_factory=dict)  # rows, by dataset
    task_steps: Counter[str] = field(default_factory=Counter)
    best: dict[str, Any] | None = None  # the step, merit and scores of the exported model
    # Since the last log line:
    tally: Tally = field(default_factory=Tally)
    losses: list[Tensor] = field(default_factory=list)


class Training:
    def __init__(self, workload: Workload, options: TrainOptions, run: Run) -> None:
        self.workload, self.run = workload, run
        self.device = devices.choose_device(options.device)
        workload.module.to(self.device)

        weighted = {task: goal for task, goal in workload.goals.items() if goal.weight}
        used = {name for goal in weighted.values() for name in goal.datasets}
        self.mixture = Mixture({name: s for name, s in workload.sources.items() if name in used}, options)
        trained = [task for task, goal in weighted.items() if set(goal.datasets) & set(self.mixture.names)]
        self.selection = Selection(options.select, workload.goals, trained)
        self.optimizers = Optimizers(workload, options)
        self.options = self._resolved(options)
        self.state = State()

    def train(self, config: dict[str, Any], validate: bool = True) -> dict[str, Any]:
        """Train, leave the workload holding the selected model, and return the run's results."""
        self.run.start(config | {"train": self.options.model_dump(mode="json")})
        state, steps = self.state, self.mixture.steps
        say(
            f"Training for {steps:,} steps ({steps / self.mixture.steps_per_epoch:.3g} epochs) on {self.device}."
        )
        self.started = time.perf_counter()
        with Display(self.workload.goals, steps) as self.display, devices.keeping_freed_memory():
            while state.step < steps:
                self._step()
                self.display.advance()
                if self._due(self.options.log_every):
                    self._log_training()
                if validate and self._due(self.options.eval_every):
                    self._validate()
        return self._finish(validate)

    def _step(self) -> None:
        state, options, workload = self.state, self.options, self.workload
        plan = self.mixture.plan(state.step, state.drawn)
        devices.seed(hash((options.seed, state.step)), self.device)
        batches = workload.prepare("train", plan.rows, options.micro_batch_size)
        weights = step_weights(batches)
        factors = term_factors(workload.goals, weights, plan.rows if options.mixing == "mixed" else None)

        if not workload.module.training:
            workload.module.train()
        loss = backward(workload, batches, factors, state.tally)
        norm = self.optimizers.gradient_norm()
        tasks = dict.fromkeys(task for task, _ in weights)
        if not torch.isfinite(loss + norm):
            raise PlaitError(
                f"Step {state.step + 1}: the loss or gradient of {listing(tasks)} is not finite. "
                "Lower the learning rate, or look for extreme values in the data."
            )
        self.optimizers.update(norm, options.schedule.factor(state.step, self.mixture.steps))

        state.step, state.drawn = state.step + 1, plan.drawn
        state.task_steps.update(list(tasks))
        state.losses.append(loss)

    def _log_training(self) -> None:
        state = self.state
        tasks = {
            task: state.tally.scores(self.workload, task, brief=True) | {"steps": state.task_steps[task]}
            for task in self.workload.goals
            if task in state.tally.entries
        }
        factor = self.options.schedule.factor(state.step - 1, self.mixture.steps)
        self._log(
            "train",
            tasks,
            total_loss=sum(loss.item() for loss in state.losses) / len(state.losses),
            learning_rate=(self.options.optimizer.learning_rate or 0.0) * factor,
        )
        state.tally, state.losses = Tally(), []

    def _validate(self) -> None:
        scores = evaluate(self.workload, "validation", self.options.micro_batch_size, tune=True)
        if not scores:
            return
        self._log("validation", {task: numbers(metrics) for task, metrics in scores.items()})
        merit, best = self.selection.merit(scores), self.state.best
        if merit is None or best is None or best["merit"] is None or merit > best["merit"]:
            self._export(merit, scores)

    def _export(self, merit: list[float] | None, scores: Scores) -> None:
        with replacing(self.run.model) as draft:
            self.workload.export(draft)
        self.state.best = {"step": self.state.step, "merit": merit, "scores": scores}

    def _finish(self, validate: bool) -> dict[str, Any]:
        if self.state.best is None:
            self._export(None, {})
        assert self.state.best is not None
        if self.state.best["step"] != self.state.step:
            self.workload.restore(self.run.model)
        self.workload.module.eval()
        test = evaluate(self.workload, "test", self.options.micro_batch_size) if validate else {}

        results: dict[str, Any] = {"step": self.state.best["step"]}
        for split, scores in {"validation": self.state.best["scores"], "test": test}.items():
            if scores:
                results[split] = {task: numbers(metrics) for task, metrics in scores.items()}
            for task, metrics in scores.items():
                for name in metrics.keys() - results[split][task].keys():
                    results.setdefault(name, {}).setdefault(split, {})[task] = metrics[name]
        write_json(self.run.results, results)
        return results

    def _log(self, split: str, tasks: Scores, **more: float) -> None:
        state = self.state
        seconds = round(state.seconds + time.perf_counter() - self.started, 3)
        record = {"step": state.step, "split": split, "seconds": seconds, "rows": sum(state.drawn.values())}
        record |= {**more, "tasks": tasks}
        self.run.log(record)
        self.display.show(record)

    def _due(self, every: int | None) -> bool:
        return self.state.step == self.mixture.steps or (every is not None and self.state.step % every == 0)

    def _resolved(self, options: TrainOptions) -> TrainOptions:
        """The options with every derived default written out."""
        epoch = self.mixture.steps_per_epoch
        optimizers = dict(self.optimizers.settings)
        derived = {
            "epochs": self.mixture.epochs,
            "sampler": self.mixture.sampler,
            "optimizer": optimizers.pop(REST),
            "optimizers": optimizers,
            # Each epoch; but tiny epochs would spend the run on evaluation, and huge ones show nothing.
            "eval_every": options.eval_every or min(epoch * -(-100 // epoch), 5000),
        }
        return options.model_copy(update=derived)
