"""Taking hold of a run's folder, and bringing the learner to where that run stands."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from plait.engine.checkpoints import Checkpoints, restore_best
from plait.engine.learner import Learner
from plait.engine.run import Run
from plait.errors import PlaitError


@contextmanager
def resumed(
    learner: Learner, run: Run, config: Mapping[str, Any], identity: Mapping[str, Any], restart: bool
) -> Iterator[None]:
    """From the newest whole checkpoint or, with none, from the start."""
    processes = learner.crew.processes
    with run.locked() if processes.main else nullcontext():
        checkpoint = processes.agree(_newest(run, identity) if processes.main and not restart else None)
        if checkpoint:
            learner.restore(checkpoint)
        else:
            learner.warm_start()
        if (step := learner.progress.step) > learner.mixture.steps:
            raise PlaitError(f"{run.path} is already at step {step:,}. Ask for more, or pass --restart.")
        if processes.main and not run.temporary:
            if checkpoint is None:
                run.clear()
            elif learner.progress.best:
                restore_best(checkpoint, run.model)
            record = {
                "steps": learner.progress.planned if learner.is_done() else learner.mixture.steps,
                "metrics": {task: goal.metric for task, goal in learner.crew.workload.goals.items()},
                "saved": bool(checkpoint),
                "identity": identity,
            }
            run.begin(record, config, learner.progress.log_size)
        processes.wait()
        if not (processes.main or run.record.exists()):
            raise PlaitError(f"This machine cannot see {run.path}. Put the run on a shared file system.")
        yield


def _newest(run: Run, identity: Mapping[str, Any]) -> Path | None:
    run.check_same(identity)
    checkpoint = Checkpoints(run.checkpoints).newest_whole()
    if checkpoint is None and run.read_record().get("saved"):
        raise PlaitError(f"{run.path} has no checkpoint left. Pass --restart to discard the run.")
    return checkpoint
