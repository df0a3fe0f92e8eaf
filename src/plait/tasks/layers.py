"""The torch code that task kinds share. They import it only to build a head or compute a loss."""

import math

import torch
from torch import Tensor, nn

from plait.engine.devices import send


def linear_head(width: int, outputs: int) -> nn.Linear:
    head = nn.Linear(width, outputs)
    nn.init.normal_(head.weight, std=0.02)
    nn.init.zeros_(head.bias)
    return head


def constant(values: list[float], like: Tensor) -> Tensor:
    return send(torch.tensor(values, dtype=like.dtype), like.device)


def cross_entropy(logits: Tensor, classes: Tensor, smoothing: float, weights: list[float] | None) -> Tensor:
    """One loss per unit. A negative class gives a finite value, which its weight of 0 removes.

    Smoothing moves that much probability to the other classes. The loss is the divergence from that
    target, so a perfect prediction still scores 0.
    """
    classes = classes.clamp(min=0)
    losses = nn.functional.cross_entropy(logits, classes, reduction="none")
    if smoothing and (others := logits.shape[1] - 1):
        rest = -logits.log_softmax(1).sum(1) - losses
        entropy = -(1 - smoothing) * math.log(1 - smoothing) - smoothing * math.log(smoothing / others)
        losses = (1 - smoothing) * losses + smoothing / others * rest - entropy
    return losses if weights is None else losses * constant(weights, logits)[classes]
