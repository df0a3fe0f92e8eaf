"""One step. Each loss term is divided once, by its weight over all micro-batches and processes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from plait.engine import devices, gradients
from plait.engine.crew import Crew
from plait.engine.exchange import Exchange
from plait.engine.feed import Prepared
from plait.engine.guard import Guard
from plait.engine.optim.optimizers import Optimizers
from plait.engine.reduction import add_up
from plait.engine.settings import TrainOptions
from plait.engine.sharding import is_sharded, whole
from plait.engine.tally import Tally
from plait.engine.workload import Batch, Rows, Term
from plait.errors import PlaitError, listing

Factors = Mapping[Term, float]  # what each term's total is multiplied by


class Stepped(NamedTuple):
    loss: Tensor
    tasks: list[str]  # that were present


class Stepper:
    def __init__(
        self, crew: Crew, optimizers: Optimizers, options: TrainOptions, device: torch.device
    ) -> None:
        self.crew, self.optimizers, self.options, self.device = crew, optimizers, options, device
        self.parameters = list(optimizers.parameters.values())
        self.exchange = Exchange(crew.processes)
        self.guard = Guard(
            device, scaled=options.precision == "float16", waits=devices.waits(device) or not optimizers.fused
        )

    def step(self, prepared: Prepared, rate: float, tally: Tally) -> Stepped:
        """Update the weights at `rate` times each learning rate."""
        (plan, share), crew = prepared, self.crew
        if not crew.workload.module.training:
            crew.workload.module.train()
        factors = self._factors(share.batches, plan.rows)
        self._accompany(crew.fillers("train", share))

        self._seed(plan.step)
        loss = self._backward(share.batches, factors, tally)
        if (penalty := crew.workload.penalty()) is not None:
            loss = loss + whole(self._descend([penalty / crew.processes.count]))
        add_up(self.parameters, loss, self.exchange)

        norm = gradients.condition(self.parameters, self.options, self.guard.scale, plan.step)
        skip = self.guard.inspect(loss, norm)
        if self.guard.waits and self.guard.failed:
            raise self._failure(f"Step {plan.step + 1:,}", self._culprits(prepared, factors))
        self.optimizers.update(rate, skip)
        return Stepped(loss, list(dict.fromkeys(task for task, _ in factors)))

    def check(self, step: int, tally: Tally) -> None:
        """Where steps do not wait for the device, a failure stops the updates at once and is raised here."""
        if self.guard.failed:
            culprits = [task for task in tally.entries if not tally.is_finite(task)]
            raise self._failure(f"At or before step {step:,}", culprits or list(tally.entries))

    def _factors(self, batches: Sequence[Batch], rows: Rows) -> Factors:
        weights: Counter[Term] = Counter()
        for theirs in self.crew.processes.gather([batch.weights for batch in batches]):
            for own in theirs:
                weights.update(own)
        goals, aggregate = self.crew.workload.goals, self.options.aggregate
        factors = {}
        for (task, term), weight in weights.items():
            share = goals[task].weight * goals[task].terms[term]
            if aggregate == "token_mean":
                weight = sum(weights.values())
            elif aggregate == "task_mean":
                share /= len({task for task, _ in weights})
            elif (
                self.options.mixing == "mixed"
            ):  # or one row of a rare dataset would weigh as much as all others
                drawn = sum(len(rows[name]) for name in goals[task].datasets if name in rows)
                share *= drawn / sum(map(len, rows.values()))
            factors[task, term] = share / weight
        return factors

    def _backward(self, batches: Sequence[Batch], factors: Factors, tally: Tally) -> Tensor:
        """Add to the gradients, and return the loss. Terms without a factor are left out."""
        loss = torch.zeros((), device=self.device)
        for batch in batches:
            with devices.precision(self.device, self.options.precision):
                outcome = self.crew.forward(batch)
            tally.add(batch, outcome)
            if terms := [total * factors[term] for term, total in outcome.totals.items() if term in factors]:
                loss += self._descend(terms)
        return loss

    def _descend(self, terms: list[Tensor]) -> Tensor:
        loss = sum(terms[1:], terms[0])
        if loss.requires_grad:  # not where all that these terms depend on is frozen
            (loss if self.guard.scale is None else loss * self.guard.scale).backward()
        return loss.detach()

    def _accompany(self, fillers: Sequence[Batch]) -> None:
        """Go with the other processes through a sharded encoder, and add nothing."""
        if fillers:
            self._backward(fillers, dict.fromkeys(fillers[0].weights, 0.0), Tally())
            for parameter in self.parameters:
                parameter.grad = parameter.grad if is_sharded(parameter) else None

    def _seed(self, step: int) -> None:
        devices.seed(hash((self.options.seed, step, self.crew.processes.rank)), self.device)

    def _culprits(self, prepared: Prepared, factors: Factors) -> list[str]:
        """Repeat the step for each task alone. A sharded encoder cannot be run so freely."""
        tasks, found = list(dict.fromkeys(task for task, _ in factors)), []
        for task in tasks if self.crew.sharded is None else ():
            self.crew.workload.module.zero_grad()
            self._seed(prepared.plan.step)
            own = {term: factor for term, factor in factors.items() if term[0] == task}
            loss = self._backward(prepared.share.batches, own, Tally())
            if not all(value.isfinite().all() for value in [loss, *gradients.values(self.parameters)]):
                found.append(task)
        everywhere = {task for theirs in self.crew.processes.gather(found) for task in theirs}
        return [task for task in tasks if task in everywhere] or tasks

    def _failure(self, when: str, tasks: Sequence[str]) -> PlaitError:
        self.crew.workload.module.zero_grad()
        return PlaitError(
            f"{when}: the loss or gradient of {listing(tasks)} is not finite. The weights did not take it. "
            "Lower the learning rate, or look for extreme values in the data."
        )
