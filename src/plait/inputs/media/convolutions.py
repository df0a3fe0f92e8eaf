"""The built-in encoders of pictures. Group normalisation keeps each row apart from the others."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from plait.engine.devices import send
from plait.inputs.media.encoder import MediaEncoder
from plait.inputs.media.modality import Media, Reel
from plait.inputs.pooling import pool
from plait.inputs.ragged import by_time, spans


class Convolution(nn.Conv2d):
    """Normalised and rectified."""

    def __init__(self, before: int, after: int, stride: int = 1) -> None:
        super().__init__(before, after, 3, stride, 1)
        self.scale, self.shift = nn.Parameter(torch.ones(after)), nn.Parameter(torch.zeros(after))
        self.weight.data = self.weight.data.contiguous(memory_format=torch.channels_last)  # as the maps are

    def forward(self, input: Tensor) -> Tensor:
        return torch.group_norm(super().forward(input), 4, self.scale, self.shift).relu_()


def centred(frames: Tensor) -> Tensor:
    """Channels stay last in memory, where convolutions are quickest."""
    return (frames / 127.5).sub_(1).permute(0, 3, 1, 2)


def cells(maps: Tensor) -> Tensor:
    return maps.permute(0, 2, 3, 1).flatten(1, 2)


class StillEncoder(MediaEncoder):
    def pooled(self, states: Tensor, positions: np.ndarray) -> Tensor:
        """Over a picture's cells."""
        if self.pooling == "mean":
            return states.mean(1)
        return pool(states.flatten(0, 1), positions * states.shape[1], self.pooling)


class ImageEncoder(StillEncoder):
    def __init__(self, media: Media) -> None:
        super().__init__(media)
        widths = [media.options.channels, *(min(32 * 2**n, 128) for n in range(media.learnt["stages"]))]
        stages = [
            nn.Sequential(Convolution(before, after, stride=2), Convolution(after, after))
            for before, after in pairwise(widths)
        ]
        self.model = nn.Sequential(*stages, Convolution(widths[-1], media.learnt["width"]))

    def states(self, frames: Tensor, reel: Reel) -> Tensor:
        return cells(self.model(centred(frames)))


class VideoEncoder(MediaEncoder):
    """A convolutional GRU (Ballas et al., 2016) over small maps of the frames. It never looks ahead."""

    def __init__(self, media: Media) -> None:
        super().__init__(media)
        width = media.learnt["width"]
        self.frames = nn.Sequential(Convolution(2 * media.options.channels, 24, 2), Convolution(24, width, 2))
        # A gate convolves the frame and the state. The frames' part needs no loop, so it stands apart.
        self.seen = nn.Conv2d(width, 3 * width, 3, padding=1)
        self.gates = nn.Conv2d(width, 2 * width, 3, padding=1, bias=False)
        self.proposal = nn.Conv2d(width, width, 3, padding=1, bias=False)

    def states(self, frames: Tensor, reel: Reel) -> Tensor:
        order, sizes = by_time(reel.positions)
        before = order - (spans(0, reel.positions) > 0)[order]
        now, earlier = (centred(frames.index_select(0, send(own, frames.device))) for own in (order, before))
        moments = self.frames(torch.cat([now, now - earlier], 1))  # the change shows motion at once
        first, *later = self.seen(moments).split(sizes)
        update, _, proposal = first.chunk(3, dim=1)
        states = [update.sigmoid() * proposal.tanh()]  # from a state of zeros
        for seen in later:
            state = states[-1][: len(seen)]
            gates, proposal = seen.split(self.gates.out_channels, dim=1)
            update, reset = self.gates(state).add_(gates).sigmoid_().chunk(2, dim=1)
            states.append(state.lerp(self.proposal(reset * state).add_(proposal).tanh_(), update))
        return cells(torch.cat(states)).index_select(0, send(np.argsort(order), frames.device))
