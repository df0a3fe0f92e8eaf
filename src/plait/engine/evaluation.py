"""Scores over a whole split. Each row counts once, and metrics see all rows together."""

import numpy as np
import torch

from plait.engine.tally import Tally
from plait.engine.workload import Scores, Workload

ROWS_AT_ONCE = 256


def evaluate(workload: Workload, split: str, most: int | None = None, tune: bool = False) -> Scores:
    """A task with no labels in the split is left out."""
    tallies = {name: _run(workload, split, name, most) for name in workload.sources}
    together = Tally()
    for tally in tallies.values():
        together.extend(tally)

    scores: Scores = {}
    for task, goal in workload.goals.items():
        if task not in together.entries:
            continue
        if tune:
            workload.tune(task, together.seen(task))
        scores[task] = together.scores(workload, task)
        for name in goal.scored_apart:
            if task in tallies[name].entries:
                own = numbers(tallies[name].scores(workload, task))
                scores[task] |= {f"{name}/{metric}": value for metric, value in own.items()}
    return scores


def numbers(metrics: dict[str, object]) -> dict[str, object]:
    """One task's metrics without its tables, such as the scores per class."""
    return {name: value for name, value in metrics.items() if not isinstance(value, dict)}


def _run(workload: Workload, split: str, dataset: str, most: int | None) -> Tally:
    tally = Tally()
    size = workload.sources[dataset].rows.get(split, 0)
    workload.module.eval()
    with torch.no_grad():
        for start in range(0, size, ROWS_AT_ONCE):
            rows = np.arange(start, min(start + ROWS_AT_ONCE, size))
            for batch in workload.prepare(split, {dataset: rows}, most):
                tally.add(batch, workload.forward(batch))
    return tally
