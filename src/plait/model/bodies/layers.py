"""What every body is made of, and the plain one."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

from torch import Tensor, nn

from plait.engine import kernels
from plait.model.named import Named


class Perceptron(nn.ModuleList):
    def __init__(self, sizes: Sequence[int], dropout: float) -> None:
        super().__init__(rectified(*pair) for pair in pairwise(sizes))
        self.dropout = dropout

    def forward(self, features: Tensor) -> Tensor:
        for layer in self:
            features = dense(layer, features, self.dropout * self.training)
        return features


def rectified(before: int, after: int) -> nn.Linear:
    """A layer that keeps the size of its signal through a ReLU (He et al., 2015). Torch's own shrinks it."""
    layer = nn.Linear(before, after)
    nn.init.normal_(layer.weight, std=(2 / before) ** 0.5)
    nn.init.zeros_(layer.bias)
    return layer


def dense(layer: Any, features: Tensor, dropout: float) -> Tensor:
    return kernels.dropout(kernels.linear(features, layer.weight, layer.bias, rectify=True), dropout)


class Trunk(nn.Module, ABC):
    """Shared layers, then a tower for each task."""

    def __init__(self, tasks: Sequence[str], sizes: Sequence[int], dropout: float) -> None:
        super().__init__()
        self.width = sizes[-1]
        self.towers = Named({task: Perceptron(sizes, dropout) for task in tasks}) if len(sizes) > 1 else None

    @abstractmethod
    def forward(self, features: Tensor, tasks: Sequence[str]) -> Mapping[str, Tensor]:
        """What goes to the towers of these tasks. No other task's own weights take part, where none need."""

    def tower(self, task: str, features: Tensor) -> Tensor:
        return features if self.towers is None else self.towers[task](features)


class Shared(Trunk):
    def __init__(
        self, width: int, tasks: Sequence[str], layers: Sequence[int], tower: Sequence[int], dropout: float
    ) -> None:
        super().__init__(tasks, [layers[-1], *tower], dropout)
        self.layers = Perceptron([width, *layers], dropout)

    def forward(self, features: Tensor, tasks: Sequence[str]) -> Mapping[str, Tensor]:
        return dict.fromkeys(tasks, self.layers(features))
