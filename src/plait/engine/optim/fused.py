"""A step of torch's fused Adam, without the checks around it, which outlast a small model's update."""

from typing import Any

import torch


def step(optimizer: Any) -> None:
    """The optimizer's own `step` serves wherever more is needed, such as making a parameter's state."""
    plain = type(optimizer) in (torch.optim.Adam, torch.optim.AdamW) and "found_inf" not in vars(optimizer)
    work = []
    for group in optimizer.param_groups if plain else ():
        used = [parameter for parameter in group["params"] if parameter.grad is not None]
        states = [optimizer.state.get(parameter) for parameter in used]
        plain &= bool(group["fused"]) and not group["amsgrad"] and all(states)
        plain &= all(type(own) is torch.nn.Parameter and own.dtype == torch.float32 for own in used)
        work += [(group, used, states)] if used else []
    if not plain:
        optimizer.step()
        return
    with torch.no_grad():
        for group, used, states in work:
            means, squares, counts = (
                [own[key] for own in states] for key in ("exp_avg", "exp_avg_sq", "step")
            )
            torch._foreach_add_(counts, 1)
            update = torch._fused_adamw_ if group["decoupled_weight_decay"] else torch._fused_adam_
            options = {key: group[key] for key in ("lr", "weight_decay", "eps", "amsgrad", "maximize")}
            beta1, beta2 = group["betas"]
            update(
                used,
                [own.grad for own in used],
                means,
                squares,
                [],
                counts,
                beta1=beta1,
                beta2=beta2,
                **options,
            )
