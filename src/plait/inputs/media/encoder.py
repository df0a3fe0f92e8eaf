"""What the encoders of files share: handing each request its features."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from plait.engine.devices import send
from plait.inputs.media.modality import Media, Reel
from plait.inputs.pooling import pool


class MediaEncoder(nn.Module, ABC):
    def __init__(self, media: Media) -> None:
        super().__init__()
        self.pooling, self.width = media.options.pooling, media.width

    @abstractmethod
    def states(self, frames: Tensor, reel: Reel) -> Tensor:
        """`[positions, cells, width]`, where a position is a moment and its cells are places in a picture."""

    def pooled(self, states: Tensor, positions: np.ndarray) -> Tensor:
        return pool(states.mean(1), positions, self.pooling)

    def forward(self, reel: Reel) -> list[Tensor]:
        device = next(self.parameters()).device
        states = self.states(send(reel.frames.values, device), reel)
        pooled = self.pooled(states, reel.positions) if any(pools for pools, _ in reel.picks) else states
        return [
            pooled.index_select(0, send(places, device)).view(-1, self.width)
            if pools
            else states.index_select(0, send(places, device)).flatten(1)
            for pools, places in reel.picks
        ]

    def train(self, mode: bool = True) -> Self:
        """A pretrained network's batch statistics stay as they are, so that rows remain independent."""
        super().train(mode)
        for module in self.modules():
            if isinstance(module, nn.modules.batchnorm._BatchNorm):
                module.eval()
        return self


def buffer(module: nn.Module, name: str, values: Any) -> None:
    """A constant that follows the module's device, and is not saved with its weights."""
    module.register_buffer(name, torch.tensor(values, dtype=torch.float32), persistent=False)
