"""The gradient of one step. Each loss term is divided once, by its weight over the whole step."""

from collections import Counter
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from plait.engine.tally import Tally
from plait.engine.workload import Batch, Goal, Rows, Term, Workload


def backward(
    workload: Workload, batches: Sequence[Batch], factors: Mapping[Term, float], tally: Tally
) -> Tensor:
    """Add the step's gradient to the parameters, and return its loss."""
    losses = []
    for batch in batches:
        outcome = workload.forward(batch)
        tally.add(batch, outcome)
        losses.append(_descend([total * factors[term] for term, total in outcome.totals.items()]))
    if (penalty := workload.penalty()) is not None:
        losses.append(_descend([penalty]))
    return _sum(losses)


def step_weights(batches: Sequence[Batch]) -> Counter[Term]:
    weights: Counter[Term] = Counter()
    for batch in batches:
        weights.update(batch.weights)
    return weights


def term_factors(
    goals: Mapping[str, Goal], weights: Mapping[Term, float], mixed: Rows | None
) -> dict[Term, float]:
    """What each term's total is multiplied by. `mixed` holds the step's rows if they were drawn one by one."""
    factors = {}
    for (task, term), weight in weights.items():
        goal = goals[task]
        factors[task, term] = goal.weight * goal.terms[term] / weight
        if mixed:  # or one row of a rare dataset would count as much as all the others together
            own = sum(len(mixed[name]) for name in goal.datasets if name in mixed)
            factors[task, term] *= own / sum(map(len, mixed.values()))
    return factors


def _descend(terms: list[Tensor]) -> Tensor:
    loss = _sum(terms)
    if loss.requires_grad:  # not where all that these terms depend on is frozen
        loss.backward()
    return loss.detach()


def _sum(values: list[Tensor]) -> Tensor:
    return sum(values[1:], values[0]) if values else torch.zeros(())
