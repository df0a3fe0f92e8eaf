"""A model and its examples, as the engine trains and scores them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from plait.console import warn
from plait.engine.devices import room, send
from plait.engine.workload import Batch, Goal, Outcome, Rows, Seen, Source, Workload
from plait.errors import PlaitError
from plait.inputs.base import NEW_LEARNING_RATE
from plait.model import storage
from plait.model.blueprint import Blueprint
from plait.model.examples import Examples
from plait.model.feed import Ask, Feed, collate, fits, micro_batches
from plait.model.network import Network
from plait.model.review import review
from plait.model.scoring import WEIGHTED, measured
from plait.model.split import Split
from plait.tasks.base import Attempt, TaskKind
from plait.tasks.lesson import Targets
from plait.tasks.metric import Scored

FEW_OUTPUTS = 10  # of a head. With no more, a higher rate gains nothing
WIDE_OPTIMIZER = {"kind": "ftrl", "learning_rate": 0.1}


Chosen = Sequence[tuple[Examples, np.ndarray]]  # rows of some tables


class Content(NamedTuple):
    feed: Feed
    targets: dict[str, Targets]
    origins: dict[str, dict[str, Any]]  # in evaluation, each task's table and rows


class ModelWorkload(Workload):
    module: Network

    def __init__(
        self,
        blueprint: Blueprint,
        network: Network,
        tasks: Mapping[str, TaskKind],
        examples: Mapping[str, Mapping[str, Split]],
        sources: Mapping[str, Source],
    ) -> None:
        """`tasks` may include some that only score another's head. `examples` are by dataset and split."""
        self.blueprint, self.module, self.examples, self.sources = blueprint, network, examples, sources
        self.tasks = tasks
        self.owners = {name: task.head or name for name, task in tasks.items()}
        self.kinds = {
            name: task if task.stands_in else blueprint.tasks[self.owners[name]]
            for name, task in tasks.items()
        }
        self.homes = {
            part: own for splits in examples.values() for own in splits.values() for part in own.parts
        }
        self.parts = list(self.homes)
        self.steps_ahead = min(own.steps_ahead for own in blueprint.modalities.values())
        self.goals = {name: self._goal(task) for name, task in tasks.items()}

    def _goal(self, task: TaskKind) -> Goal:
        merits = {key: metric.merit for key, metric in task.metrics().items()}
        tables = [
            table for name in task.dataset for own in self.examples[name].values() for table in own.parts
        ]
        if task.weighs and any(table.weights is not None for table in tables):
            merits |= {WEIGHTED + key: merit for key, merit in merits.items()}
        return Goal(
            datasets=task.dataset,
            weight=0.0 if task.head else task.weight,
            metric=task.main_metric(),
            merits=merits,
            terms=task.terms(),
            scored_apart=task.dataset if len(task.dataset) > 1 else (),
            supervised=task.supervised,
        )

    def begin(self, epochs: float) -> None:
        self.module.train()
        for name in self.trained_tasks():
            headless = next(self.module.heads[name].parameters(), None) is None
            if headless and self.kinds[name].modality() in self.module.frozen():
                warn(
                    f"Task {name!r} cannot learn: it has no weights of its own, and the encoder is frozen. "
                    "Freeze less, with train.trained_layers or model.text.lora, or remove the task."
                )
        if epochs >= 1:
            used = (
                own for splits in self.examples.values() for name, own in splits.items() if name != "test"
            )
            for part in (part for split in used for part in split.parts):
                part.store_features(self.module)

    def end(self) -> None:
        for part in self.parts:
            part.use(part.views)

    def prepare(self, split: str, rows: Rows, most: int | None, seed: int | None = None) -> list[Batch]:
        whole = [pair for name, own in rows.items() for pair in self.examples[name][split].by_part(own)]
        # In evaluation a batch has one table, so that a score can name its rows.
        together = [whole] if split == "train" else [[pair] for pair in whole]
        space = room(self.module.device, learning=split == "train")
        groups = (group for own in together for group in self._groups(own, most, space))
        return [batch for chosen in groups if (batch := self._batch(chosen, split == "train", seed)).rows]

    def _groups(self, whole: Chosen, most: int | None, space: float) -> list[Chosen]:
        costs = np.concatenate([table.costs[own] for table, own in whole])
        if fits(costs, most, space):
            return [whole]
        numbers = np.concatenate([own for _, own in whole])
        homes = np.repeat(np.arange(len(whole)), [len(own) for _, own in whole])
        return [
            [(table, numbers[places[homes[places] == home]]) for home, (table, _) in enumerate(whole)]
            for places in micro_batches(costs, most, space)
        ]

    def _batch(self, chosen: Chosen, training: bool, seed: int | None) -> Batch:
        """A task reads only the rows that it has labels for, so an absent one never runs its head."""
        asked, parts, origins = [], dict[str, list[Targets]](), {}
        for table, rows in chosen:
            for task, lesson in table.lessons.items():
                own = lesson.among(rows, training)
                if len(own) and (self.goals[task].weight or not training):
                    portion = lesson.take(own, seed)
                    asked.append(Ask(task, self.owners[task], portion.views, portion.rows))
                    parts.setdefault(task, []).append(portion.targets)
                    if seed is None:
                        origins[task] = {"table": self.parts.index(table), "rows": own}
        targets = {task: Targets.stack(own) for task, own in parts.items()}
        by_term = {
            (task, term): weight
            for task, own in targets.items()
            for term, weight in zip(self.goals[task].terms, own.weights.sum(0, float).tolist(), strict=True)
            if weight
        }
        content = Content(collate(self.blueprint, asked, seed), targets, origins)
        return Batch(by_term, {task: len(own.counts) for task, own in targets.items()}, content)

    def forward(self, batch: Batch) -> Outcome:
        content: Content = batch.content
        outcome, heads = Outcome({}, {}), self.module.heads
        for task, (features, outputs) in self.module(content.feed).items():
            own, device, terms = content.targets[task], outputs.device, self.goals[task].terms
            head, values = heads[self.owners[task]], send(own.values, device)
            losses, shown = self.kinds[task].assess(
                Attempt(head, features, outputs, values, own.counts, own.records)
            )
            for term, total in zip(terms, _totals(losses, own.weights), strict=True):
                if (task, term) in batch.weights:
                    outcome.totals[task, term] = total
            outcome.seen[task] = {
                "outputs": shown.outputs.detach(),
                "targets": shown.targets,
                "counts": torch.from_numpy(shown.counts),
                "records": list(shown.records),
                **content.origins.get(task, {}),
            }
        return outcome

    def score(self, task: str, seen: Sequence[Seen], brief: bool) -> dict[str, Any]:
        kind, scored = self.kinds[task], _scored(seen)
        kind.read_head(self.module.heads[self.owners[task]])
        if brief:
            return measured(kind, scored, None, only=self.goals[task].metric)
        origins = self._origins(seen)
        if all(part.weights is None for part, _ in origins):
            return measured(kind, scored, None)
        weights = [
            np.ones(len(rows)) if part.weights is None else part.weights[rows] for part, rows in origins
        ]
        return measured(kind, scored, np.concatenate(weights))

    def _origins(self, seen: Sequence[Seen]) -> Chosen:
        return [(self.parts[own["table"]], own["rows"]) for own in seen]

    def tables(self, task: str, seen: Sequence[Seen]) -> dict[str, Any]:
        origins = [(self.homes[part], part, rows) for part, rows in self._origins(seen)]
        return review(self.kinds[task], _scored(seen), origins, self.tasks[task].input_columns())

    def tune(self, task: str, seen: Sequence[Seen]) -> None:
        if self.owners[task] == task:
            self.kinds[task].tune(_scored(seen))

    def picture(self, task: str, seen: Sequence[Seen]) -> np.ndarray | None:
        return self.kinds[task].picture(_scored(seen))

    def tuned(self) -> Any:
        return {
            name: task.model_dump(mode="json", include=set(task.learnt))
            for name, task in self.blueprint.tasks.items()
        }

    def retune(self, tuned: Any) -> None:
        for name, fields in tuned.items():
            for key, value in fields.items():
                setattr(self.blueprint.tasks[name], key, value)

    def settle(self) -> None:
        for name, task in self.blueprint.tasks.items():
            task.read_head(self.module.heads[name])

    def describe(self, folder: Path) -> None:
        storage.save_blueprint(folder, self.blueprint)

    def costs(self, split: str, dataset: str, rows: np.ndarray) -> np.ndarray:
        return self.examples[dataset][split].costs(rows)

    def stacks(self) -> list[nn.Module]:
        encoders: list[Any] = list(self.module.encoder.children())
        return [encoder.model for encoder in encoders if hasattr(encoder, "model")]

    def pretrained(self) -> list[nn.Module]:
        heads = (getattr(encoder, "language_head", None) for encoder in self.module.encoder.children())
        return [*self.stacks(), *(head for head in heads if head is not None and not head.is_new)]

    def to_shard(self) -> nn.Module:
        encoder: Any = dict(self.module.encoder.named_children()).get("text")
        if encoder is None or not all("text" in own.modalities() for own in self.blueprint.datasets.values()):
            raise PlaitError("shard: only a text encoder that every dataset runs can be sharded.")
        encoder.run_in_lockstep()
        self.module.sharded = True
        return encoder.model

    def lazy_tables(self) -> list[Tensor]:
        return [own.weight for own in self.module.modules() if getattr(own, "lazy", False)]  # type: ignore[misc]

    def part_of(self, parameter: str) -> str:
        return parameter.partition(".")[0]

    def usual_optimizers(self) -> Mapping[str, Mapping[str, Any]]:
        rates = {name: own.learning_rate for name, own in self.blueprint.modalities.items()}
        parts = {"encoder": min(rates.values())} | {f"encoder.{name}": rate for name, rate in rates.items()}
        parts |= {"body": NEW_LEARNING_RATE, "heads": NEW_LEARNING_RATE}
        outputs = max((len(own) for own in self.module.heads.parameters()), default=0)
        if outputs > FEW_OUTPUTS and not self.module.body:
            parts["heads"] = min(own.head_learning_rate for own in self.blueprint.modalities.values())
        return {part: {"learning_rate": rate} for part, rate in parts.items()} | {"wide": WIDE_OPTIMIZER}


def _totals(losses: Tensor, weights: np.ndarray) -> Sequence[Tensor]:
    """For each term. One loss a unit may count in several terms."""
    if weights.shape[1] == 1:
        return [(losses if losses.ndim == 1 else losses.view(-1)).dot(send(weights[:, 0], losses.device))]
    return (losses.view(len(weights), -1) * send(weights, losses.device)).sum(0).unbind()


def _scored(seen: Sequence[Seen]) -> Scored:
    outputs, targets, counts = (
        torch.cat([part[name] for part in seen]).cpu().numpy() for name in ("outputs", "targets", "counts")
    )
    return Scored(outputs, targets, counts, [record for part in seen for record in part["records"]])
