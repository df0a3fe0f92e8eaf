"""The sequences of a pack in groups of like length, for the few operations that need rectangles."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from plait.engine.devices import send
from plait.inputs.ragged import spans, starts_of

SCORES_AT_ONCE = 512**2  # for each head, so that a bucket's attention scores stay in the processor's cache


@dataclass(frozen=True)
class Bucket:
    count: int
    length: int
    real: Tensor  # [count, length], false at padding
    full: bool

    def bias(self, causal: bool, window: int | None, dtype: torch.dtype) -> Tensor | None:
        """To add to attention scores, `[count, heads, length, length]`."""
        windowed = window is not None and window < self.length
        if self.full and not causal and not windowed:
            return None
        allowed = self.real[:, None, None, :]
        if causal or windowed:
            places = torch.arange(self.length, device=allowed.device)
            distance = places[:, None] - places
            if causal:
                allowed = allowed & (distance >= 0)
            if window is not None:
                allowed = allowed & (distance.abs() < window)
        # Finite, because a padding query may be allowed no key at all.
        return torch.where(allowed, 0.0, torch.finfo(dtype).min / 2).to(dtype)


class Buckets:
    def __init__(self, lengths: np.ndarray, device: torch.device, fill: float = 0.7, least: int = 1) -> None:
        """`lengths` fall. A bucket takes the sequences that fill at least `fill` of its first.

        Sequences count as no shorter than `least`.
        """
        self.lengths, self.device = lengths, device
        self.buckets: list[Bucket] = []
        self.padded = np.empty_like(lengths)
        start, counted = 0, np.maximum(lengths, least)
        while start < len(lengths):
            longest = int(counted[start])
            stop = int(np.searchsorted(-counted, -fill * longest, side="right"))
            if device.type == "cpu" and fill:
                stop = min(stop, start + max(1, SCORES_AT_ONCE // longest**2))
            real = np.arange(longest) < lengths[start:stop, None]
            self.buckets.append(Bucket(stop - start, longest, self._tensor(real), bool(real.all())))
            self.padded[start:stop] = longest
            start = stop
        self._indices: dict[int, tuple[Tensor, Tensor]] = {}
        self._biases: dict[tuple[Any, ...], list[Tensor | None]] = {}

    @cached_property
    def bounds(self) -> Tensor:
        """Where each sequence starts, and where the last ends."""
        return self._tensor(np.append(0, np.cumsum(self.lengths)).astype(np.int32))

    def biases(self, causal: bool, window: int | None, dtype: torch.dtype) -> list[Tensor | None]:
        """Of each bucket. They are kept, as every layer asks for them."""
        if (key := (causal, window, dtype)) not in self._biases:
            self._biases[key] = [bucket.bias(*key) for bucket in self.buckets]
        return self._biases[key]

    def dense_mask(self, causal: bool) -> Tensor:
        """`[tokens, tokens]`, true where the first may attend to the second. Only a small pack affords it."""
        return self._same_sequence.tril() if causal else self._same_sequence

    @cached_property
    def _same_sequence(self) -> Tensor:
        owners = np.arange(len(self.lengths)).repeat(self.lengths)
        return self._tensor(owners[:, None] == owners)

    def spread(self, packed: Tensor) -> list[Tensor]:
        """`[tokens, heads, width]` becomes `[count, heads, length, width]` for each bucket.

        Padding repeats real values. Whatever reads it must mask it, as it is given no gradient.
        """
        _, heads, width = packed.shape
        sources, slots = self.index(heads)
        flat = _Spread.apply(packed.reshape(-1, width), sources, slots)
        parts = flat.split([bucket.count * heads * bucket.length for bucket in self.buckets])
        return [
            part.view(b.count, heads, b.length, width) for part, b in zip(parts, self.buckets, strict=True)
        ]

    def collect(self, parts: list[Tensor]) -> Tensor:
        """The reverse of `spread`."""
        _, heads, _, width = parts[0].shape
        flat = torch.cat([part.reshape(-1, width) for part in parts])
        return _Collect.apply(flat, *self.index(heads)).view(-1, heads, width)

    def index(self, heads: int) -> tuple[Tensor, Tensor]:
        """For each padded slot its (token, head), and for each (token, head) its slot."""
        if heads not in self._indices:
            first = spans(starts_of(self.padded) * heads, self.lengths)
            slots = (
                first[:, None] + np.repeat(self.padded, self.lengths)[:, None] * np.arange(heads)
            ).ravel()
            sources = np.zeros(self.padded.sum() * heads, np.int64)
            sources[slots] = np.arange(len(slots))
            self._indices[heads] = self._tensor(sources), self._tensor(slots)
        return self._indices[heads]

    def _tensor(self, array: np.ndarray) -> Tensor:
        return send(array, self.device)


# Each token has one slot, so both gradients are plain copies, where autograd would add row by row.
class _Spread(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, packed: Tensor, sources: Tensor, slots: Tensor) -> Tensor:
        ctx.slots = slots
        return packed.index_select(0, sources)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return gradient.index_select(0, ctx.slots), None, None


class _Collect(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, padded: Tensor, sources: Tensor, slots: Tensor) -> Tensor:
        ctx.slots, ctx.shape = slots, padded.shape
        return padded.index_select(0, slots)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return gradient.new_zeros(ctx.shape).index_copy_(0, ctx.slots, gradient), None, None
