"""Gated mixtures of experts. MMoE is the case of one level, with no experts of a task's own."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from plait.engine import kernels
from plait.model.bodies.layers import Trunk, dense, rectified
from plait.model.named import Named


class Experts(nn.Module):
    """Several perceptrons on the same input. Each layer of them all is one product."""

    def __init__(self, count: int, sizes: Sequence[int], dropout: float) -> None:
        super().__init__()
        self.count, self.dropout = count, dropout
        self.first = rectified(sizes[0], count * sizes[1])
        self.weights, self.biases = nn.ParameterList(), nn.ParameterList()
        for before, after in pairwise(sizes[1:]):
            self.weights.append(rectified(before, count * after).weight.data.view(count, before, after))
            self.biases.append(torch.zeros(count * after))  # flat, as biases are known by their one axis

    def forward(self, features: Tensor) -> Tensor:
        """Gives `[experts, rows, width]`."""
        dropout = self.dropout * self.training
        states = dense(self.first, features, dropout).unflatten(1, (self.count, -1)).transpose(0, 1)
        for weight, bias in zip(self.weights, self.biases, strict=True):
            states = kernels.dropout(
                torch.baddbmm(bias.view(self.count, 1, -1), states, weight).relu_(), dropout
            )
        return states


class Level(nn.Module):
    def __init__(
        self, tasks: Sequence[str], sizes: Sequence[int], dropout: float, shared: int, own: int, last: bool
    ) -> None:
        super().__init__()
        self.shared = Experts(shared, sizes, dropout)
        self.own = Named({task: Experts(own, sizes, dropout) for task in tasks}) if own else None
        self.gates = Named({task: nn.Linear(sizes[0], shared + own) for task in tasks})
        self.shared_gate = None if last else nn.Linear(sizes[0], shared + own * len(tasks))

    def forward(self, common: Tensor, by_task: Mapping[str, Tensor]) -> tuple[Tensor, dict[str, Tensor]]:
        shared = self.shared(common)
        own = {task: [self.own[task](states)] if self.own else [] for task, states in by_task.items()}
        mixed = {
            task: _mix([shared, *own[task]], self.gates[task](states)) for task, states in by_task.items()
        }
        if self.shared_gate is not None:
            common = _mix(
                [shared, *(experts for each in own.values() for experts in each)], self.shared_gate(common)
            )
        return common, mixed


class Mixtures(Trunk):
    def __init__(
        self,
        width: int,
        tasks: Sequence[str],
        layers: Sequence[int],
        tower: Sequence[int],
        dropout: float,
        shared: int,
        own: int,
        levels: int,
    ) -> None:
        super().__init__(tasks, [layers[-1], *tower], dropout)
        self.tasks = tasks
        self.levels = nn.ModuleList(
            Level(tasks, [layers[-1] if n else width, *layers], dropout, shared, own, last=n == levels - 1)
            for n in range(levels)
        )

    def forward(self, features: Tensor, tasks: Sequence[str]) -> Mapping[str, Tensor]:
        *lower, top = self.levels  # below the top, the shared gate reads every task's experts
        by_task = dict.fromkeys(self.tasks, features)
        for level in lower:
            features, by_task = level(features, by_task)
        return top(features, {task: by_task[task] for task in tasks})[1]


def _mix(groups: list[Tensor], logits: Tensor) -> Tensor:
    experts = groups[0] if len(groups) == 1 else torch.cat(groups)
    return (experts * logits.T.softmax(0)[:, :, None]).sum(0)
