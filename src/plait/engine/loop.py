"""The training loop, for experiments and for users' own modules alike."""

import os
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from statistics import fmean
from typing import Any

import torch

from plait.console import say, warn
from plait.engine import devices, signals
from plait.engine.crew import Crew
from plait.engine.evaluation import evaluate, results_of
from plait.engine.feed import feeding
from plait.engine.learner import Learner
from plait.engine.loggers import Callback, logging_to
from plait.engine.optim.choice import REST
from plait.engine.parts import frozen
from plait.engine.processes import join
from plait.engine.progress import Display
from plait.engine.resuming import resumed
from plait.engine.run import Run, mean_affinity
from plait.engine.selection import Selection, improves
from plait.engine.settings import TrainOptions
from plait.engine.sharding import recomputing
from plait.engine.tally import Tally
from plait.engine.weights import WEIGHTS, distinct, export, load_into
from plait.engine.workload import Scores, Workload, numbers
from plait.files import remove, write_json


def train(
    workload: Workload,
    options: TrainOptions,
    run: Run,
    config: Mapping[str, Any],
    identity: Mapping[str, Any],
    *,
    validate: bool = True,
    restart: bool = False,
    callbacks: Sequence[Callback] = (),
) -> dict[str, Any]:
    """Start or resume a run, leave the workload holding the selected model, and return the results.

    `config` is written to the run. `identity` is what must be unchanged for it to resume. The `train`
    section is added to both.
    """
    # A job that is relaunched after a crash has had its restart.
    relaunches = [os.environ.get(name, "0") for name in ("TORCHELASTIC_RESTART_COUNT", "SLURM_RESTART_COUNT")]
    restart = restart and set(relaunches) == {"0"}
    device = devices.choose_device(options.device)
    crew = Crew(workload, join(device), options.micro_batch_size, apart=options.balancer.sees == "gradients")
    with ExitStack() as stack:
        crew.place(device, options.shard)
        workload.module.train().zero_grad()
        stack.enter_context(frozen(workload, options))
        stack.enter_context(recomputing(workload.stacks() if options.recompute else []))
        training = Training(Learner(crew, options, device), run, validate)
        config = {**config, "train": training.options.model_dump(mode="json")}
        identity = {**identity, "train": training.options.identity()}
        stack.enter_context(resumed(training.learner, run, config, identity, restart))
        stack.enter_context(devices.keeping_freed_memory())
        stack.enter_context(devices.sparing_the_collector())
        training.go(config, callbacks, device)
        workload.end()
        return training.finish()


class Training:
    def __init__(self, learner: Learner, run: Run, validate: bool) -> None:
        self.learner, self.run, self.validates = learner, run, validate
        self.crew, self.workload, self.processes = learner.crew, learner.crew.workload, learner.crew.processes
        self.mixture = learner.mixture
        self.selection = Selection(learner.options.select, self.workload)
        self.options = self._resolved(learner.options)
        self.log: Callback = lambda record: None  # in all processes but the main one
        self.clock = time.perf_counter()

    def go(self, config: Mapping[str, Any], callbacks: Sequence[Callback], device: torch.device) -> None:
        progress, steps = self.learner.progress, self.mixture.steps
        if self.learner.is_done():
            say(f"{self.run.path} has finished, at step {progress.step:,}.")
            return
        if self.processes.count == 1:
            where = f"{device}"
        else:
            where = f"{self.processes.count} processes ({device.type})"
        start = f"Resuming at step {progress.step:,} of" if progress.step else "Training for"
        say(f"{start} {steps:,} steps ({steps / self.mixture.steps_per_epoch:.3g} epochs) on {where}.")
        with ExitStack() as stack:
            stop = stack.enter_context(signals.StopRequest())
            display = stack.enter_context(Display(self.workload.goals, steps, progress.step))
            if self.processes.main:
                remove(self.run.results)
                self.log = stack.enter_context(
                    logging_to(self.run, progress.step, config, [display.show, *callbacks])
                )
            self.clock = time.perf_counter()
            self.workload.begin(steps / self.mixture.steps_per_epoch)
            feed = feeding(self.crew, self.mixture, progress.step, progress.drawn, self.options.workers)
            for prepared in stack.enter_context(feed):
                self.learner.step(prepared, self.options.schedule.factor(progress.step, steps))
                display.advance()
                self._after_step(stop)
                if progress.finished:
                    break

    def _after_step(self, stop: signals.StopRequest) -> None:
        progress, options = self.learner.progress, self.options
        if self._is_due(options.log_every):
            self._log_training()
        if self.validates and self._is_due(options.eval_every):
            self._validate()
        progress.planned, progress.finished = self.mixture.steps, self.learner.is_done()
        if progress.finished:
            self._export_unless_selected()
        (signal,) = self.processes.largest([stop.signal])
        if signal or progress.finished or self._is_due(options.checkpoint_every):
            self._settle()
            if not self.run.temporary:
                self.learner.save(self.run)
        if signal:
            self.processes.wait()  # the first to leave would have the others killed in mid-save
            warn(f"Stopped and saved at step {progress.step:,}. To resume, run it again without --restart.")
            signals.leave(signal)

    def finish(self) -> dict[str, Any]:
        progress = self.learner.progress
        self.processes.wait()  # until `model/` is written
        if self.validates and progress.validated < progress.step:  # it was trained with no evaluation
            self._validate()
        self._export_unless_selected()
        assert progress.best is not None
        if progress.best["step"] != progress.step or self.options.moving_average:
            self.processes.wait()
            load_into(distinct(self.workload.module), self.run.model / WEIGHTS)
            self.workload.retune(progress.best["tuned"])
        self.workload.module.eval()
        if progress.step < self.mixture.steps:
            say(f"Stopped early: {progress.stale} validations brought no improvement (train.patience).")

        test = evaluate(self.crew, "test") if self.validates else {}
        results = results_of(progress.best["step"], {"validation": progress.best["scores"], "test": test})
        if (
            self.processes.main
            and not self.run.temporary
            and (self.validates or not self.run.results.exists())
        ):
            write_json(self.run.results, results)
        return results

    def _log_training(self) -> None:
        self._settle()
        progress = self.learner.progress
        tally = Tally.of(self.processes.gather(self.learner.tally.on_cpu()))
        tasks = {
            task: tally.scores(self.workload, task, brief=True) | {"steps": progress.task_steps[task]}
            for task in self.workload.goals
            if task in tally.entries
        }
        if self.options.balancer.sees != "nothing":
            for task in tasks:
                tasks[task]["weight"] = fmean(progress.weights[task])
        rate = self.options.schedule.factor(progress.step - 1, self.mixture.steps)
        more: dict[str, Any] = {
            "total_loss": fmean(torch.stack(progress.losses).tolist()),
            "learning_rate": rate * self.learner.optimizers.learning_rate(),
        }
        if progress.affinities:
            more["affinity"] = mean_affinity(progress.affinities)
        self._log("train", tasks, **more)
        self.learner.tally = Tally()
        progress.losses, progress.weights, progress.affinities = [], {}, []

    def _validate(self) -> None:
        self._settle()
        progress = self.learner.progress
        self.crew.level_buffers()
        with self.learner.average.applied():
            pictures: dict[str, Any] = {}
            if not (scores := evaluate(self.crew, "validation", True, pictures)):
                return
            self._log("validation", numbers(scores), pictures=pictures)
            merit = self.selection.merit(scores)
            progress.validated, progress.stale = progress.step, progress.stale + 1
            if improves(merit, progress.best["merit"] if progress.best else None):
                self._export(merit, scores)

    def _export_unless_selected(self) -> None:
        """Where no validation has chosen a model, it is the last one."""
        best, step = self.learner.progress.best, self.learner.progress.step
        if best is None or (best["merit"] is None and best["step"] < step):
            with self.learner.average.applied():
                self._export(None, {})

    def _export(self, merit: list[float] | None, scores: Scores) -> None:
        self._settle()
        progress = self.learner.progress
        is_whole = not (self.options.moving_average or self.options.shard)
        if self.run.temporary and progress.step == self.mixture.steps and is_whole:
            self.workload.settle()  # the module itself is the model, and nothing would read a copy
        else:
            export(self.workload, self.run.model, write=self.processes.main)
        progress.best = {
            "step": progress.step,
            "merit": merit,
            "scores": scores,
            "tuned": self.workload.tuned(),
        }
        progress.stale = 0

    def _settle(self) -> None:
        """Before anything is written: get the device's verdict on the steps so far, and read the clock."""
        self.learner.stepper.check(self.learner.progress.step, self.learner.tally)
        before, self.clock = self.clock, time.perf_counter()
        self.learner.progress.seconds += self.clock - before

    def _log(self, split: str, tasks: Scores, **more: Any) -> None:
        progress = self.learner.progress
        totals = {
            "seconds": round(progress.seconds, 3),
            "rows": sum(progress.drawn.values()),
            "datasets": dict(progress.drawn),
        }
        self.log({"step": progress.step, "split": split, **totals, **more, "tasks": tasks})

    def _is_due(self, every: int | None) -> bool:
        step = self.learner.progress.step
        return step == self.mixture.steps or (every is not None and step % every == 0)

    def _resolved(self, options: TrainOptions) -> TrainOptions:
        """The options with every derived default written out."""
        epoch = self.mixture.steps_per_epoch
        optimizers = dict(self.learner.optimizers.settings)
        derived = {
            "epochs": self.mixture.epochs,
            "optimizer": optimizers.pop(REST),
            "optimizers": optimizers,
            # Each epoch; but tiny epochs would spend the run on evaluation, and huge ones show nothing.
            "eval_every": options.eval_every or min(epoch * -(-100 // epoch), 5000),
        }
        return options.model_copy(update=derived)
