"""The passes over a step's micro-batches. Each loss term is divided once, by its weight over them all."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from plait.engine import devices
from plait.engine.crew import Crew
from plait.engine.exchange import Exchange
from plait.engine.guard import Guard
from plait.engine.jacobian import Gradients, Jacobian
from plait.engine.reduction import add_up
from plait.engine.settings import TrainOptions
from plait.engine.sharding import keeping_buffers
from plait.engine.tally import Tally
from plait.engine.workload import Batch, Rows, Term

Totals = Mapping[Term, Tensor]
Factors = Mapping[Term, float]  # what each term's total is multiplied by


class Scales(NamedTuple):
    own: Factors  # for the task's own loss
    factors: Factors  # for the step's loss

    @property
    def tasks(self) -> list[str]:
        """Those that are present."""
        return list(dict.fromkeys(task for task, _ in self.factors))


class Passes:
    def __init__(self, crew: Crew, parameters: list[Tensor], guard: Guard, options: TrainOptions) -> None:
        self.crew, self.parameters, self.guard, self.options = crew, parameters, guard, options
        self.device, self.exchange = guard.device, Exchange(crew.processes)

    def scales(self, batches: Sequence[Batch], rows: Rows) -> Scales:
        everyone = self.crew.processes.gather([batch.weights for batch in batches])
        weights = _summed(pair for theirs in everyone for own in theirs for pair in own.items())
        goals, aggregate = self.crew.workload.goals, self.options.aggregate
        # In the tasks' order, so that no balancer depends on how the rows were dealt out.
        own = {
            (t, term): share / weights[t, term]
            for t in goals
            for term, share in goals[t].terms.items()
            if (t, term) in weights
        }
        factors = {}
        for (task, term), factor in own.items():
            if aggregate == "token_mean":
                factor *= weights[task, term] / sum(weights.values())
            elif aggregate == "task_mean":
                factor /= len({task for task, _ in weights})
            elif (
                self.options.mixing == "mixed"
            ):  # or a rare dataset's one row would weigh as much as the rest
                drawn = sum(len(rows[name]) for name in goals[task].datasets if name in rows)
                factor *= drawn / sum(map(len, rows.values()))
            factors[task, term] = goals[task].weight * factor
        return Scales(own, factors)

    def forward(self, batches: Sequence[Batch], step: int, tally: Tally | None = None) -> Iterator[Totals]:
        """One batch at a time, so that only its activations are held. A step always has the same dropout."""
        devices.seed(hash((self.options.seed, step, self.crew.processes.rank)), self.device)
        for batch in batches:
            with devices.precision(self.device, self.options.precision):
                outcome = self.crew.forward(batch)
            if tally is not None:
                tally.add(batch, outcome)
            yield outcome.totals

    def descend(self, totals: Totals, factors: Factors, keep: bool = False) -> Tensor | float:
        """Add to the gradients, and return the loss. Terms without a factor are left out."""
        if not (terms := [term for term in totals if term in factors]):
            return 0.0
        weights = devices.send(np.array([factors[term] for term in terms], np.float32), self.device)
        loss = torch.stack([totals[term] for term in terms]).float().dot(weights)
        self.backward(loss, keep)
        return loss.detach()

    def backward(self, loss: Tensor, keep: bool = False) -> None:
        if loss.requires_grad:  # not where all that it depends on is frozen
            (loss if self.guard.scale is None else loss * self.guard.scale).backward(retain_graph=keep)

    def by_task(self, passes: Iterable[Totals], factors: Factors) -> dict[str, Gradients]:
        """Each task's gradient over all processes. A batch goes back once for each of its tasks."""
        found: dict[str, Gradients] = {task: [None] * len(self.parameters) for task, _ in factors}
        for totals in passes:
            tasks = [task for task in found if any(owner == task for owner, _ in totals)]
            for task in tasks:
                self._swap(found[task])
                self.descend(
                    totals,
                    {term: f for term, f in factors.items() if term[0] == task},
                    keep=task != tasks[-1],
                )
                self._swap(found[task])
        if self.crew.processes.count > 1:
            for gradients in found.values():
                self._swap(gradients)
                self.add_up(torch.zeros((), device=self.device))
                self._swap(gradients)
        return found

    def gram(self, jacobian: Jacobian) -> np.ndarray:
        return jacobian.gram() / (1.0 if self.guard.scale is None else self.guard.scale.item() ** 2)

    def add_up(self, loss: Tensor) -> None:
        add_up(self.parameters, loss, self.exchange)

    def sums(self, passes: Iterable[Totals]) -> dict[Term, float]:
        """Each term's total over all batches and processes. It waits for the device."""
        own = [(term, total.item()) for totals in passes for term, total in totals.items()]
        return _summed(pair for theirs in self.crew.processes.gather(own) for pair in theirs)

    def measure(self, batches: Sequence[Batch], step: int) -> dict[Term, float]:
        """The sums of a pass that leaves no trace."""
        with torch.no_grad(), keeping_buffers(self.crew.workload.module):
            return self.sums(self.forward(batches, step))

    def _swap(self, gradients: Gradients) -> None:
        for number, parameter in enumerate(self.parameters):
            parameter.grad, gradients[number] = gradients[number], parameter.grad


def _summed(pairs: Iterable[tuple[Term, float]]) -> dict[Term, float]:
    sums: dict[Term, float] = defaultdict(float)
    for term, value in pairs:
        sums[term] += value
    return sums
