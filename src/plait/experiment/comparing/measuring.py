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


def measure(run: Run, workload: Workload) -> dict[str, Any]:
    """`workload` holds the selected model. A task is scored on its test rows or, with none, on validation."""
    crew, splits = Crew(workload), {}
    for task, goal in workload.goals.items():
        held = (
            s for s in ("test", "validation") if any(workload.sources[n].rows.get(s) for n in goal.datasets)
        )
        splits[task] = next(held, None)
    wanted = dict.fromkeys(
        (name, split) for task, split in splits.items() for name in workload.goals[task].datasets if split
    )

    start, tallies = time.perf_counter(), {}
    for name, split in wanted:
        rows = np.arange(workload.sources[name].rows.get(split, 0))
        tallies[name, split] = [tally_of(crew, split, name, rows[fold::FOLDS]) for fold in range(FOLDS)]
    seconds = time.perf_counter() - start

    tasks = {}
    for task, goal in workload.goals.items():
        folds = [
            Tally.of(parts[fold] for (_, split), parts in tallies.items() if split == splits[task])
            for fold in range(FOLDS)
        ]

        def scores(left_out: int | None, task: str = task, folds: list[Tally] = folds) -> dict[str, Any]:
            kept = Tally.of(own for fold, own in enumerate(folds) if fold != left_out)
            return kept.scores(workload, task, brief=True) if task in kept.entries else {}

        if goal.metric in (whole := scores(None)):
            others = [scores(fold).get(goal.metric) for fold, own in enumerate(folds) if task in own.entries]
            tasks[task] = {
                "score": whole[goal.metric],
                "folds": others,
                "split": splits[task],
                "rows": whole["rows"],
            }
    costs = {
        "parameters": sum(parameter.numel() for parameter in workload.module.parameters()),
        "training_seconds": run.lines()[-1]["seconds"],
        "prediction_seconds": seconds,
    }
    write_json(run.measures, found := {"log": run.metrics.stat().st_size, "tasks": tasks, "costs": costs})
    return found
