"""Scoring a model on a labelled table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from plait.console import warn
from plait.engine.workload import Scores, Source
from plait.inputs.notes import sentences
from plait.model.examples import Examples
from plait.model.intake import Intake
from plait.model.prediction import Runner, swept
from plait.model.split import Split
from plait.tasks.base import TaskKind
from plait.tasks.metric import Scored

if TYPE_CHECKING:
    from plait.model.network import Network
    from plait.model.workload import ModelWorkload

WEIGHTED = "weighted_"


def measured(
    kind: TaskKind, scored: Scored, weights: np.ndarray | None, only: str | None = None
) -> dict[str, Any]:
    """Its metrics, and the same weighted where the rows have weights. Undefined ones are left out."""
    metrics = {name: own for name, own in kind.metrics().items() if only in (None, name)}
    scores = {name: metric.compute(scored) for name, metric in metrics.items()}
    if kind.weighs and weights is not None:
        scores |= {
            WEIGHTED + name: own.compute(replace(scored, weights=weights)) for name, own in metrics.items()
        }
    return {name: value for name, value in scores.items() if value is not None}


def scoring_workload(network: Network, intake: Intake, names: str | Sequence[str] | None) -> ModelWorkload:
    """The table is its `test` split."""
    from plait.model.workload import ModelWorkload

    tasks, examples = _examples(intake, names)
    sources = dict.fromkeys(examples, Source({"test": len(intake.table)}))
    return ModelWorkload(
        intake.blueprint,
        network,
        tasks,
        {n: {"test": Split([own], [intake.table])} for n, own in examples.items()},
        sources,
    )


def scores_without_losses(
    runner: Runner, intake: Intake, names: str | Sequence[str] | None, most: int | None
) -> Scores:
    """For an exported model, as losses need torch."""
    scores = {}
    for examples in _examples(intake, names)[1].values():
        outputs = swept(runner, {name: (name, own.views) for name, own in examples.lessons.items()}, most)
        for name, lesson in examples.lessons.items():
            if len(rows := np.flatnonzero(lesson.labelled)):
                kind, targets = intake.blueprint.tasks[name], lesson.take(rows, None).targets
                scored = Scored(
                    outputs[name].take(rows).values, targets.values, targets.counts, targets.records
                )
                scores[name] = measured(
                    kind, scored, None if examples.weights is None else examples.weights[rows]
                )
                scores[name] |= {"rows": len(rows)} | (
                    {"per_class": own} if (own := kind.per_class(scored)) else {}
                )
    return scores


def _examples(
    intake: Intake, names: str | Sequence[str] | None
) -> tuple[dict[str, TaskKind], dict[str, Examples]]:
    """Tasks that read the table in the same way are one dataset, and share a pass."""
    blueprint, table, feeds = intake.blueprint, intake.table, intake.feeds(names, scoring=True)
    homes = {name: next(first for first in feeds if feeds[first] == own) for name, own in feeds.items()}
    tasks = {name: blueprint.tasks[name].model_copy(update={"dataset": [homes[name]]}) for name in feeds}
    examples = {}
    for home in dict.fromkeys(homes.values()):
        own = {name: task for name, task in tasks.items() if homes[name] == home}
        examples[home] = Examples(blueprint, own, blueprint.reading(table, feeds[home]))
        for note in sentences(examples[home].notes):
            warn(f"{table.name}: {note}.")
    return tasks, examples
