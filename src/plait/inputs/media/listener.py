"""The built-in audio encoder: dilated convolutions over clips that lie end to end, with no padding."""

import numpy as np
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
    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.dropout = dropout
        self.norm, self.mix = nn.LayerNorm(width), nn.Linear(3 * width, width)

    def forward(self, states: Tensor, heard: Tensor) -> Tensor:
        """`heard` has the three positions that each one hears. The last position is silence."""
        own = self.norm(states)
        own[-1] = 0
        heard = own.index_select(0, heard).view(len(states), -1)
        change = functional.gelu(kernels.linear(heard, self.mix.weight, self.mix.bias))
        return states + kernels.dropout(change, self.dropout * self.training)


class Listener(MediaEncoder):
    def __init__(self, media: Media, dropout: float) -> None:
        super().__init__(media)
        width = media.learnt["width"]
        self.first = nn.Linear(2 * MELS, width)
        self.model = nn.ModuleList(Block(width, dropout) for _ in DILATIONS)
        self.norm = nn.LayerNorm(width)

    def states(self, frames: Tensor, reel: Reel) -> Tensor:
        count, lengths = len(frames), reel.positions
        size, places = kernels.ready_size(count + 1, frames.device), spans(0, lengths)
        # A position hears one to either side, if that is in its own clip.
        reaches = np.multiply.outer(DILATIONS, [-1, 0, 1])[:, None]
        wanted = places[:, None] + reaches
        heard = np.full((len(DILATIONS), size, 3), size - 1)
        inside = (wanted >= 0) & (wanted < lengths.repeat(lengths)[:, None])
        np.add(np.arange(count)[:, None], reaches, out=heard[:, :count], where=inside)
        states = kernels.linear(
            functional.pad(frames, (0, 0, 0, size - count)), self.first.weight, self.first.bias
        )
        for block, own in zip(self.model, send(heard, frames.device).flatten(1), strict=True):
            states = block(states, own)
        return self.norm(states[:count, None])
