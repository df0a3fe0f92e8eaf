"""The built-in audio encoder: dilated convolutions over clips that lie end to end, with no padding."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from plait.engine import kernels
from plait.engine.devices import send
from plait.inputs.media.encoder import MediaEncoder
from plait.inputs.media.modality import Media, Reel
from plait.inputs.media.sound import MELS
from plait.inputs.ragged import spans

DILATIONS = 1, 2, 4, 8, 1  # each position hears a third of a second to either side


class Block(nn.Module):
    def __init__(self, width: int, dilation: int, dropout: float) -> None:
        super().__init__()
        self.dilation, self.dropout = dilation, dropout
        self.norm, self.mix = nn.LayerNorm(width), nn.Linear(3 * width, width)

    def forward(self, states: Tensor, before: Tensor, after: Tensor) -> Tensor:
        """`before` and `after` count each position's neighbours in its own clip. It hears no others."""
        own, reach = self.norm(states), self.dilation
        heard = torch.cat(
            [own.roll(reach, 0) * (before >= reach), own, own.roll(-reach, 0) * (after >= reach)], 1
        )
        change = functional.gelu(kernels.linear(heard, self.mix.weight, self.mix.bias))
        return states + kernels.dropout(change, self.dropout * self.training)


class Listener(MediaEncoder):
    def __init__(self, media: Media, dropout: float) -> None:
        super().__init__(media)
        width = media.learnt["width"]
        self.first = nn.Linear(2 * MELS, width)
        self.model = nn.ModuleList(Block(width, dilation, dropout) for dilation in DILATIONS)
        self.norm = nn.LayerNorm(width)

    def states(self, frames: Tensor, reel: Reel) -> Tensor:
        filler = kernels.ready_size(len(frames), frames.device) - len(frames)
        lengths = np.append(reel.positions, filler)
        places = spans(0, lengths)
        before, after = (
            send(own[:, None], frames.device) for own in (places, np.repeat(lengths - 1, lengths) - places)
        )
        states = self.first(functional.pad(frames, (0, 0, 0, filler)))
        for block in self.model:
            states = block(states, before, after)
        return self.norm(states[: len(frames), None])
