"""A model and its examples, as the engine trains and scores them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from plait.engine.devices import room, send
from plait.engine.workload import Batch, Goal, Outcome, Rows, Seen, Source, Workload
from plait.inputs.ragged import Ragged
from plait.model import storage
from plait.model.blueprint import Blueprint
from plait.model.examples import Examples, Feed, collate, micro_batches
from plait.model.network import Network
from plait.tasks.base import Scored, TaskKind

HEAD_LEARNING_RATE = 3e-3  # heads start from nothing, so they move faster than a pretrained encoder


@dataclass(frozen=True)
class Content:
    feed: Feed
    values: dict[str, Ragged]
    weights: dict[str, np.ndarray]


class ModelWorkload(Workload):
    module: Network

    def __init__(
        self,
        blueprint: Blueprint,
        network: Network,
        tasks: Mapping[str, TaskKind],
        examples: Mapping[str, Mapping[str, Examples]],
        sources: Mapping[str, Source],
    ) -> None:
        """`tasks` may include some that only score another's head. `examples` are by dataset and split."""
        self.blueprint, self.module, self.examples, self.sources = blueprint, network, examples, sources
        self.owners = {name: task.head or name for name, task in tasks.items()}
        self.kinds = {name: blueprint.tasks[owner] for name, owner in self.owners.items()}
        self.goals = {
            name: Goal(
                datasets=task.dataset,
                weight=0.0 if task.head else task.weight,
                metric=task.main_metric(),
                merits={key: metric.merit for key, metric in task.metrics().items()},
                terms=task.terms(),
                scored_apart=task.dataset if len(task.dataset) > 1 else (),
            )
            for name, task in tasks.items()
        }

    def prepare(self, split: str, rows: Rows, most: int | None) -> list[Batch]:
        tables = [self.examples[name][split] for name in rows]
        numbers = np.concatenate(list(rows.values()))
        homes = np.repeat(np.arange(len(rows)), [len(own) for own in rows.values()])
        costs = np.concatenate([table.costs[own] for table, own in zip(tables, rows.values(), strict=True)])
        batches = []
        for places in micro_batches(costs, most, room(self.module.device)):
            chosen = [(table, numbers[places[homes[places] == home]]) for home, table in enumerate(tables)]
            batches.append(self._batch(chosen, training=split == "train"))
        return [batch for batch in batches if batch.rows]

    def _batch(self, chosen: Sequence[tuple[Examples, np.ndarray]], training: bool) -> Batch:
        """A task reads only the rows that it has labels for, so an absent one never runs its head."""
        asked, values, weights = [], dict[str, list[Ragged]](), dict[str, list[np.ndarray]]()
        for table, rows in chosen:
            for task, lesson in table.lessons.items():
                own = rows[(lesson.trainable if training else lesson.labelled)[rows]]
                if len(own) and (self.goals[task].weight or not training):
                    asked.append((task, lesson.views, own))
                    values.setdefault(task, []).append(lesson.values.take(own))
                    weights.setdefault(task, []).append(lesson.weights.take(own).values)
        content = Content(
            collate(self.blueprint.modalities, asked),
            {task: Ragged.stack(parts) for task, parts in values.items()},
            {task: np.concatenate(parts) for task, parts in weights.items()},
        )
        by_term = {
            (task, term): weight
            for task, own in content.weights.items()
            for term, weight in zip(self.goals[task].terms, own.sum(axis=0).tolist(), strict=True)
            if weight
        }
        return Batch(by_term, {task: len(own) for task, own in content.values.items()}, content)

    def forward(self, batch: Batch) -> Outcome:
        content: Content = batch.content
        outcome = Outcome({}, {})
        for task, features in self.module(content.feed).items():
            outputs = self.module.heads[self.owners[task]](features).float()
            targets = torch.from_numpy(content.values[task].values)
            weights = send(content.weights[task].astype(np.float32), outputs.device)
            losses = self.kinds[task].losses(outputs, send(targets, outputs.device))
            totals = (losses.view_as(weights) * weights).sum(0)
            for term, total in zip(self.goals[task].terms, totals, strict=True):
                if (task, term) in batch.weights:
                    outcome.totals[task, term] = total
            counts = torch.from_numpy(content.values[task].lengths)
            outcome.seen[task] = {"outputs": outputs.detach(), "targets": targets, "counts": counts}
        return outcome

    def score(self, task: str, seen: Sequence[Seen], brief: bool) -> dict[str, Any]:
        kind, scored = self.kinds[task], _scored(seen)
        metrics = {
            name: m for name, m in kind.metrics().items() if not brief or name == self.goals[task].metric
        }
        scores: dict[str, Any] = {name: metric.compute(scored) for name, metric in metrics.items()}
        scores["per_class"] = None if brief else kind.per_class(scored) or None
        return {name: value for name, value in scores.items() if value is not None}

    def tune(self, task: str, seen: Sequence[Seen]) -> None:
        if self.owners[task] == task:
            self.kinds[task].tune(_scored(seen))

    def tuned(self) -> Any:
        return {
            name: task.model_dump(mode="json", include=set(task.learnt))
            for name, task in self.blueprint.tasks.items()
        }

    def retune(self, tuned: Any) -> None:
        for name, fields in tuned.items():
            for key, value in fields.items():
                setattr(self.blueprint.tasks[name], key, value)

    def describe(self, folder: Path) -> None:
        storage.save_blueprint(folder, self.blueprint)

    def costs(self, split: str, dataset: str, rows: np.ndarray) -> np.ndarray:
        return self.examples[dataset][split].costs[rows]

    def encoder(self, sharded: bool = False) -> nn.Module:
        encoder: Any = self.module.encoder["text"]
        if sharded:
            encoder.run_in_lockstep()
        return encoder.model

    def part_of(self, parameter: str) -> str:
        return parameter.partition(".")[0]

    def learning_rates(self) -> Mapping[str, float]:
        encoder = min(modality.learning_rate for modality in self.blueprint.modalities.values())
        return {"encoder": encoder, "heads": HEAD_LEARNING_RATE}


def _scored(seen: Sequence[Seen]) -> Scored:
    return Scored(**{name: torch.cat([part[name] for part in seen]).cpu().numpy() for name in seen[0]})
