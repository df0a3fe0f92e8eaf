"""A moving average of the weights, which evaluation and export use in their place."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from plait.engine.settings import AverageOptions
from plait.engine.sharding import local


class Average:
    """Without options it holds nothing and changes nothing."""

    def __init__(self, parameters: Mapping[str, nn.Parameter], options: AverageOptions | None) -> None:
        self.options = options
        self.parameters = dict(parameters) if options else {}
        self.tensors: dict[str, Tensor] = {
            name: own.detach().clone() for name, own in self.parameters.items()
        }

    def update(self, updates: int) -> None:
        if self.options is None:
            return
        since = updates - self.options.start_step
        if since >= 0 and self.options.dynamic:
            decay = min(self.options.decay, (1 + since) / (10 + since))
        else:
            decay = self.options.decay
        averages, weights = (
            [local(own) for own in each.values()] for each in (self.tensors, self.parameters)
        )
        torch._foreach_lerp_(averages, weights, 1.0 if since < 0 else 1 - decay)

    @contextmanager
    def applied(self) -> Iterator[None]:
        self._swap()
        try:
            yield
        finally:
            self._swap()

    def _swap(self) -> None:
        for name, parameter in self.parameters.items():
            weights, average = local(parameter), local(self.tensors[name])
            held = weights.clone()
            weights.copy_(average)
            average.copy_(held)
