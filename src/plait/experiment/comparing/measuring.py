"""A finished run's held-out scores, and its costs."""

import json
import time
from typing import Any

import numpy as np

from plait.engine.crew import Crew
from plait.engine.evaluation import tally_of
from plait.engine.run import Run
from plait.engine.tally import Tally
from plait.engine.workload import Workload
from plait.files import write_json

FOLDS = 20


def remembered(run: Run) -> dict[str, Any] | None:
    """The measures of this run as it stands, if they were taken."""
    if not run.measures.exists():
        return None
    kept = json.loads(run.measures.read_bytes())
    return dict(kept) if kept["log"] == run.metrics.stat().st_size else None


def measure(run: Run, workload: Workload, most: int | None) -> dict[str, Any]:
    """`workload` holds the selected model. A task is scored on its test rows or, with none, on validation."""
    crew, tasks, seconds = Crew(workload, most=most), dict[str, Any](), 0.0
    for split in ("test", "validation"):
        left = {task: goal for task, goal in workload.goals.items() if task not in tasks}
        sizes = {n: workload.sources[n].rows.get(split, 0) for goal in left.values() for n in goal.datasets}
        start = time.perf_counter()
        folds = [
            Tally.of(
                tally_of(crew, split, name, np.arange(fold, size, FOLDS)) for name, size in sizes.items()
            )
            for fold in range(FOLDS)
        ]
        seconds += time.perf_counter() - start
        for task, goal in left.items():
            if found := _jackknife(workload, task, goal.metric, folds):
                tasks[task] = found | {"split": split}
    costs = {
        "parameters": sum(parameter.numel() for parameter in workload.module.parameters()),
        "training_seconds": run.lines()[-1]["seconds"],
        "prediction_seconds": seconds,
    }
    measures = {"log": run.metrics.stat().st_size, "tasks": tasks, "costs": costs}
    write_json(run.measures, measures)
    return measures


def _jackknife(workload: Workload, task: str, metric: str, folds: list[Tally]) -> dict[str, Any] | None:
    """A task's score on all of the folds, and with each left out. None where it is undefined."""

    def scores(some: list[Tally]) -> dict[str, Any]:
        return Tally.of(some).scores(workload, task, brief=True) if some else {}

    folds = [fold for fold in folds if task in fold.entries]
    whole = scores(folds)
    if metric not in whole:
        return None
    without_each = [scores(folds[:n] + folds[n + 1 :]).get(metric) for n in range(len(folds))]
    return {"score": whole[metric], "folds": without_each, "rows": whole["rows"]}
