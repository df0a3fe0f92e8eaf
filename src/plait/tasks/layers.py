"""The torch code that task kinds share. They import it only to build a head or compute a loss."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from plait.engine.devices import send


def linear_head(width: int, outputs: int) -> nn.Linear:
    head = nn.Linear(width, outputs)
    nn.init.normal_(head.weight, std=0.02)
    nn.init.zeros_(head.bias)
    return head


class Cuts(nn.Module):
    """One score, against a threshold between each two ranks."""

    def __init__(self, width: int, count: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(0.02 * torch.randn(1, width))
        self.bias = nn.Parameter(torch.zeros(count))

    def forward(self, features: Tensor) -> Tensor:
        return features @ self.weight.T + self.bias


class Borrowed(nn.Module):
    """The head of a task that uses the encoder's language-model head. It gives the logits of a few tokens."""

    def __init__(self, encoder: Any, tokens: slice) -> None:
        super().__init__()
        self.tokens = tokens
        self.encoder: Any
        vars(self)["encoder"] = encoder  # as no submodule, or its weights would have a second name

    def forward(self, states: Tensor) -> Tensor:
        return self.encoder.language_head.logits(states, self.tokens) if self.tokens.stop else states[:, :0]


def constant(values: list[float], like: Tensor) -> Tensor:
    return send(torch.tensor(values, dtype=like.dtype), like.device)


def cross_entropy(
    logits: Tensor,
    classes: Tensor,
    smoothing: float = 0.0,
    weights: list[float] | None = None,
    cutoff: float = 0.0,
) -> Tensor:
    """One loss per unit. A negative class gives a finite value, which its weight of 0 removes."""
    classes = classes.clamp(min=0)
    losses = nn.functional.cross_entropy(logits, classes, reduction="none")
    if smoothing:
        own = logits.gather(1, classes[:, None]).squeeze(1)
        losses = smoothed(losses, own, logits.sum(1), logits.shape[1], smoothing)
    losses = beyond(losses, cutoff)
    return losses if weights is None else losses * constant(weights, logits)[classes]


def smoothed(losses: Tensor, own: Tensor, total: Tensor, classes: int, smoothing: float) -> Tensor:
    """Plain cross-entropies with that much probability moved to the other classes.

    Takes the true class's logit, and the total of all. The result is the divergence from the smoothed
    target, so a perfect prediction still scores 0.
    """
    if not (smoothing and (others := classes - 1)):
        return losses
    entropy = -(1 - smoothing) * math.log(1 - smoothing) - smoothing * math.log(smoothing / others)
    return losses + smoothing * (own - (total - own) / others) - entropy


def beyond(losses: Tensor, cutoff: float) -> Tensor:
    return (losses - cutoff).relu() if cutoff else losses
