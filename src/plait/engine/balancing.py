"""A step's passes under a balancer."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations

import numpy as np

from plait.engine.balancers.base import Evidence, States
from plait.engine.jacobian import Jacobian
from plait.engine.mixture import Mixture, Plan
from plait.engine.passes import Passes, Scales, Totals
from plait.engine.tally import Tally
from plait.engine.workload import Batch, Term
from plait.errors import PlaitError

NOTHING = np.empty(0)


class Balancing:
    def __init__(self, passes: Passes, mixture: Mixture) -> None:
        self.passes, self.mixture, self.balancer = passes, mixture, passes.options.balancer
        self.states: States = {task: {} for task in passes.crew.workload.trained_tasks()}
        if self.balancer.sees != "nothing" and (problem := self._objection()):
            raise PlaitError(f"balancer: {self.balancer.kind} {problem}, or remove the balancer.")

    def descend(
        self, batches: Sequence[Batch], plan: Plan, scales: Scales, tally: Tally
    ) -> tuple[float, Evidence, np.ndarray]:
        """Set the gradients. Returns the unbalanced loss, and the weights with their evidence."""
        passes, balancer, tasks = self.passes, self.balancer, scales.tasks
        seed = hash((passes.options.seed, plan.step, -3))
        evidence = Evidence(tasks, self.mixture.moment(plan.step), seed, NOTHING, NOTHING, NOTHING)
        seen: list[Totals] = []
        forward: Iterable[Totals] = _noting(passes.forward(batches, plan.step, tally), seen)

        if balancer.sees == "gradients":
            jacobian = Jacobian(list(passes.by_task(forward, scales.factors).values()))
            if len(tasks) == len(self.states) and max(map(len, jacobian.columns)) < 2:
                raise PlaitError(
                    f"balancer: {balancer.kind} weighs shared weights, and none learn. Unfreeze some."
                )
            sums = passes.sums(seen)
            evidence = evidence._replace(losses=_losses(sums, scales), gram=passes.gram(jacobian))
            weights = self._weights(evidence)
            jacobian.sum_into(passes.parameters, weights, balancer.weighs_heads)
        else:
            if balancer.sees == "losses":  # several batches' activations would not fit, so they run twice
                forward = list(forward) if len(batches) < 2 else forward
                sums = passes.sums(seen) if len(batches) < 2 else passes.measure(batches, plan.step)
                evidence = evidence._replace(losses=_losses(sums, scales))
            weights = self._weights(evidence)
            factors = {term: own * weights[tasks.index(term[0])] for term, own in scales.factors.items()}
            for totals in forward:
                passes.descend(totals, factors)
            sums = passes.sums(seen)
            evidence = evidence._replace(losses=_losses(sums, scales))
        return sum(sums[term] * factor for term, factor in scales.factors.items()), evidence, weights

    def learn(self, batches: Sequence[Batch], scales: Scales, evidence: Evidence) -> None:
        """After an update."""
        if self.balancer.sees == "losses":
            evidence = evidence._replace(
                after=_losses(self.passes.measure(batches, evidence.moment.step), scales)
            )
        if _is_finite(evidence):
            self.balancer.learn(self.states, evidence)

    def _weights(self, evidence: Evidence) -> np.ndarray:
        """What is not finite goes on to the guard, which names its task."""
        sound = evidence.tasks and _is_finite(evidence)
        return self.balancer.weights(self.states, evidence) if sound else np.ones(len(evidence.tasks))

    def _objection(self) -> str | None:
        options, goals = self.passes.options, self.passes.crew.workload.goals
        if len(self.states) < 2:
            return "has only one task to weigh. Train more"
        if self.balancer.sees == "past":
            return None
        if options.shard:
            return "needs passes of its own, which a sharded encoder cannot make. Remove `shard`"
        pairs = combinations((set(goals[task].datasets) & set(self.mixture.names) for task in self.states), 2)
        if options.mixing == "interleaved" and not any(first & second for first, second in pairs):
            return "weighs the tasks of one step, and each step has only one. Set `mixing: joint`"
        return None


def _noting(passes: Iterable[Totals], seen: list[Totals]) -> Iterator[Totals]:
    for totals in passes:
        seen.append({term: total.detach() for term, total in totals.items()})
        yield totals


def _losses(sums: Mapping[Term, float], scales: Scales) -> np.ndarray:
    return np.array(
        [
            sum(sums[term] * own for term, own in scales.own.items() if term[0] == task)
            for task in scales.tasks
        ]
    )


def _is_finite(evidence: Evidence) -> bool:
    return all(np.isfinite(own).all() for own in (evidence.losses, evidence.gram, evidence.after))
