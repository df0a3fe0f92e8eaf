"""Following a running job from another process, and scoring its checkpoints."""

import json
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from plait.console import say, warn
from plait.engine import checkpoints
from plait.engine.checkpoints import AVERAGE, Checkpoints
from plait.engine.crew import Crew
from plait.engine.evaluation import evaluate
from plait.engine.run import Run
from plait.engine.selection import Selection, improves
from plait.engine.settings import TrainOptions
from plait.engine.weights import WEIGHTS, distinct, export, load_into, read_tensors
from plait.engine.workload import Workload
from plait.errors import PlaitError

POLL_SECONDS = 0.5


def watch(
    run: Run, build: Callable[[], tuple[Workload, TrainOptions]], timeout: float
) -> Iterator[dict[str, Any]]:
    """Yields a validation line for the newest checkpoint, again and again, until the run's last one.

    The lines and the best model go to the run's `watch/`, so that the trainer alone writes all else.
    """
    saved, own = Checkpoints(run.checkpoints), Run(run.watch)
    if not _waited(lambda: bool(saved.steps()), timeout):
        raise PlaitError(f"No checkpoint appeared in {run.path} within {timeout:g} seconds.")
    workload, options = build()
    crew = Crew(workload, most=options.micro_batch_size)
    selection = Selection(options.select, workload)
    with own.locked():
        own.metrics.touch()
        *lines, torn = own.metrics.read_bytes().split(b"\n")
        os.truncate(own.metrics, own.metrics.stat().st_size - len(torn))
        lines = lines if own.model.exists() else []
        merits = [merit for line in lines if (merit := selection.merit(json.loads(line)["tasks"]))]
        best, seen = max(merits, default=None), 0
        while _waited(lambda: max(saved.steps(), default=0) > seen, timeout):  # noqa: B023
            seen = max(saved.steps(), default=seen)
            if (progress := _load(saved.path(seen), workload)) is None:
                continue
            if not (scores := evaluate(crew, "validation", tune=True, tables=False)):
                raise PlaitError(
                    f"{run.path} has no validation rows with labels, so there is nothing to watch."
                )
            if improves(merit := selection.merit(scores), best):
                export(workload, own.model)
                best = merit
            own.log(line := {"step": seen, "split": "validation", "tasks": scores})
            yield line
            if progress["finished"] and progress["planned"] == run.read_record().get("steps"):
                return
    say(f"No new checkpoint came within {timeout:g} seconds.")


def _load(checkpoint: Path, workload: Workload) -> dict[str, Any] | None:
    """Takes its weights and returns its progress, unless the trainer deletes it first."""
    try:
        if problem := checkpoints.damage(checkpoint):
            raise PlaitError(problem)
        progress = checkpoints.read_state(checkpoint, "state")["progress"]
        tensors = distinct(workload.module)
        load_into(tensors, checkpoint / WEIGHTS)
        if (checkpoint / AVERAGE).exists():
            load_into(
                {name: tensors[name] for name in read_tensors(checkpoint / AVERAGE)}, checkpoint / AVERAGE
            )
    except (PlaitError, OSError) as error:
        if checkpoint.exists():
            warn(f"Skipping {checkpoint}: {error}")
        return None
    return dict(progress) if checkpoint.exists() else None  # or its average may have gone unseen


def _waited(is_ready: Callable[[], bool], timeout: float) -> bool:
    deadline = time.monotonic() + timeout
    while not is_ready():
        if time.monotonic() >= deadline:
            return False
        time.sleep(POLL_SECONDS)
    return True
