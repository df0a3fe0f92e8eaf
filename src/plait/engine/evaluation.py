"""Scores over a whole split. Each row counts once, and metrics see all rows together."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from plait.engine.crew import Crew
from plait.engine.tally import Tally
from plait.engine.workload import Scores, numbers

ROWS_AT_ONCE = 256  # for each process


def evaluate(
    crew: Crew,
    split: str,
    tune: bool = False,
    pictures: dict[str, np.ndarray] | None = None,
    tables: bool = True,
) -> Scores:
    """A task with no labels in the split is left out. Any `pictures` are added, by task."""
    workload = crew.workload
    sizes = {name: own.rows[split] for name, own in workload.sources.items() if own.rows.get(split)}
    tallies = {name: tally_of(crew, split, name, np.arange(size)) for name, size in sizes.items()}
    together = Tally.of(tallies.values())
    scores: Scores = {}
    for task, goal in workload.goals.items():
        if task not in together.entries:
            continue
        if tune:
            workload.tune(task, together.seen(task))
        if pictures is not None and (picture := workload.picture(task, together.seen(task))) is not None:
            pictures[task] = picture
        scores[task] = together.scores(workload, task)
        if tables:
            scores[task] |= workload.tables(task, together.seen(task))
        for name in goal.scored_apart:
            if name in tallies and task in tallies[name].entries:
                own = tallies[name].scores(workload, task)
                scores[task] |= {f"{name}/{key}": value for key, value in own.items()}
    return crew.processes.agree(scores)  # to the last bit, since all must decide alike on them


def results_of(step: int, splits: Mapping[str, Scores]) -> dict[str, Any]:
    """As `results.json` has them: the numbers by split, and then each kind of table by split."""
    results: dict[str, Any] = {"step": step} | {split: numbers(own) for split, own in splits.items() if own}
    for split, scores in splits.items():
        for task, metrics in scores.items():
            for table in sorted(metrics.keys() - results[split][task].keys()):
                results.setdefault(table, {}).setdefault(split, {})[task] = metrics[table]
    return results


def tally_of(crew: Crew, split: str, dataset: str, rows: np.ndarray) -> Tally:
    tally = Tally()
    stride = ROWS_AT_ONCE * crew.processes.count
    crew.workload.module.eval()
    with torch.no_grad():
        for start in range(0, len(rows), stride):
            share = crew.prepare(split, {dataset: rows[start : start + stride]})
            for batch in crew.fillers(split, share):
                crew.forward(batch)
            for batch in share.batches:
                tally.add(batch, crew.forward(batch))
    return Tally.of(crew.processes.gather(tally.on_cpu()))
