"""Losses and metrics over many batches. Nothing is averaged, or read from the device, until the end."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Self

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from plait.engine.workload import Batch, Outcome, Seen, Workload


@dataclass
class Tally:
    # One entry per task and batch: its rows, what it saw, and the total and weight of each term.
    entries: dict[str, list[dict[str, Any]]] = field(default_factory=dict)

    def add(self, batch: Batch, outcome: Outcome) -> None:
        for task, seen in outcome.seen.items():
            terms = {
                term: (total.detach(), batch.weights[task, term])
                for (owner, term), total in outcome.totals.items()
                if owner == task
            }
            self.entries.setdefault(task, []).append({"rows": batch.rows[task], "seen": seen, "terms": terms})

    @classmethod
    def of(cls, parts: Iterable[Self]) -> Self:
        together = cls()
        for part in parts:
            for task, entries in part.entries.items():
                together.entries.setdefault(task, []).extend(entries)
        return together

    def on_cpu(self) -> Self:
        # Walking through it all would slow small steps. Older entries may be a checkpoint's, and on the CPU.
        newest = [total for own in self.entries.values() for total, _ in own[-1]["terms"].values()]
        if newest and all(total.is_cpu for total in newest):
            return self
        return type(self)(tree_map_only(Tensor, Tensor.cpu, self.entries))

    def is_finite(self, task: str) -> bool:
        return all(total.isfinite() for entry in self.entries[task] for total, _ in entry["terms"].values())

    def seen(self, task: str) -> list[Seen]:
        return [entry["seen"] for entry in self.entries[task]]

    def scores(self, workload: Workload, task: str, brief: bool = False) -> dict[str, Any]:
        rows = sum(entry["rows"] for entry in self.entries[task])
        return {"rows": rows, **self._losses(workload, task), **workload.score(task, self.seen(task), brief)}

    def _losses(self, workload: Workload, task: str) -> dict[str, float]:
        totals: dict[str, list[Tensor]] = defaultdict(list)
        weights: Counter[str] = Counter()
        for entry in self.entries[task]:
            for term, (total, weight) in entry["terms"].items():
                totals[term].append(total)
                weights[term] += weight
        means = {term: torch.stack(totals[term]).double().sum().item() / weights[term] for term in totals}
        if not means:
            return {}
        shares = workload.goals[task].terms
        named = {f"{term}_loss": mean for term, mean in means.items()} if len(shares) > 1 else {}
        return {"loss": sum(shares[term] * mean for term, mean in means.items()), **named}
