"""Keeps a loss or gradient that is not finite from the weights, and scales the loss under float16."""

import math
from typing import Any

import torch
from torch import Tensor

FIRST_SCALE = 2.0**16
CALM_STEPS = 2000  # without an overflow, after which the scale doubles


class Guard:
    """Its state lives on the device, so that no step has to wait for it."""

    def __init__(self, device: torch.device, scaled: bool, waits: bool) -> None:
        self.device = device
        self.waits = waits  # whether the verdict is read at each step, or left to the fused optimizers
        self.failed = torch.tensor(False, device=device)
        self.scale = torch.tensor(FIRST_SCALE, device=device) if scaled else None
        self.calm = torch.tensor(0, device=device)

    def inspect(self, loss: Tensor, norm: Tensor) -> Tensor | bool:
        """Whether to skip this update."""
        if self.waits and self.scale is None and math.isfinite(loss.item() + norm.item()):
            return False
        skip = fatal = ~(loss + norm).isfinite()
        if self.scale is not None:  # an overflow only means that the scale is too large
            fatal = ~loss.isfinite() | (skip & (self.scale <= 1))
            self.calm = torch.where(skip, 0, self.calm + 1)
            self.scale = self.scale * torch.where(
                skip, 0.5, torch.where(self.calm % CALM_STEPS == 0, 2.0, 1.0)
            )
        self.failed |= fatal
        return bool(skip) if self.waits else skip | self.failed

    def state(self) -> dict[str, Any]:
        return {"scale": self.scale, "calm": self.calm}

    def restore(self, state: dict[str, Any]) -> None:
        self.calm.copy_(state["calm"])
        if self.scale is not None:
            self.scale.copy_(state["scale"])
