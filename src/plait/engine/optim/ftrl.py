"""FTRL-proximal (McMahan et al., 2013), as Keras defines it."""

from typing import Any

import torch


class FTRL(torch.optim.Optimizer):
    """Each weight is solved for from its accumulators, and is exactly 0 while they stay within `l1`.

    It takes no schedule: it has a falling rate of its own for each weight, and the weights are in proportion
    to `lr`, so a schedule that ended at 0 would erase them.
    """

    scheduled = False

    def __init__(
        self,
        params: Any,
        lr: float = 1e-3,
        learning_rate_power: float = -0.5,
        initial_accumulator: float = 0.1,
        l1: float = 0.0,
        l2: float = 0.0,
        l2_shrinkage: float = 0.0,
        beta: float = 0.0,
    ) -> None:
        if lr <= 0 or learning_rate_power > 0 or min(initial_accumulator, l1, l2, l2_shrinkage, beta) < 0:
            raise ValueError(
                "learning_rate must be above 0, learning_rate_power at most 0, and the rest 0 or more."
            )
        strengths = {"l1": l1, "l2": l2, "l2_shrinkage": l2_shrinkage, "beta": beta}
        super().__init__(params, {"lr": lr, "power": -learning_rate_power, **strengths})
        for weights in (own for group in self.param_groups for own in group["params"]):
            self.state[weights] = {
                "n": torch.full_like(weights, initial_accumulator),
                "z": torch.zeros_like(weights),
            }

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weights in (own for own in group["params"] if own.grad is not None):
                n, z, rate = self.state[weights]["n"], self.state[weights]["z"], group["lr"]
                before = n.pow(group["power"])
                after = n.addcmul_(weights.grad, weights.grad).pow(group["power"])
                growth = before.sub_(after).add_(2 * group["l2_shrinkage"] * rate)
                z.add_(weights.grad).addcmul_(growth, weights, value=1 / rate)
                curvature = after.add_(group["beta"] + 2 * group["l2"] * rate).clamp_(min=1e-30)
                torch.div(torch.nn.functional.softshrink(z, group["l1"]), curvature, out=weights).mul_(-rate)
