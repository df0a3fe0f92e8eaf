"""A user's metrics: what is kept of each batch for them, and their values over many."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from plait.engine.workload import Seen
from plait.errors import PlaitError
from plait.trainer.elements import Elements, weighted_sum
from plait.trainer.task import Task

PER_ELEMENT = "plait.Metric(..., per_element=True)"


def observe(task: Task, elements: Elements, outputs: Any) -> Seen:
    seen: Seen = {}
    outputs = tree_map_only(
        Tensor, lambda own: own.detach().float() if own.is_floating_point() else own, outputs
    )
    for name, metric in task.all_metrics().items():
        if metric.per_element:
            total = weighted_sum(metric.function(outputs, elements.targets), elements.mask.float())
            seen |= {f"{name}/total": total, "count": elements.mask.sum()}
        elif isinstance(outputs, Tensor) and isinstance(elements.targets, Tensor):
            seen |= {"outputs": outputs, "targets": elements.targets, "mask": elements.mask}
        else:
            raise PlaitError(f"its outputs or targets are no tensors, so use {PER_ELEMENT}.")
    return seen


def score(task: Task, seen: Sequence[Seen]) -> dict[str, float]:
    whole = [_unmasked(task, seen, key) for key in ("outputs", "targets") if key in seen[0]]
    scores = {}
    for name, metric in task.all_metrics().items():
        if metric.per_element:
            total, count = (sum(part[key].item() for part in seen) for key in (f"{name}/total", "count"))
            scores[name] = total / count
        else:
            scores[name] = torch.as_tensor(metric.function(*whole), dtype=torch.float64).mean().item()
    return scores


def _unmasked(task: Task, seen: Sequence[Seen], key: str) -> Tensor:
    """The elements that have labels. Class scores come last, as in `[elements, classes]`."""
    classes_second = isinstance(task.loss, nn.CrossEntropyLoss | nn.NLLLoss)
    parts = []
    for values, mask in ((part[key], part["mask"]) for part in seen):
        if values.ndim > mask.ndim and (classes_second or values.shape[: mask.ndim] != mask.shape):
            values = values.movedim(1, mask.ndim)
        parts.append(values[mask])
    if len({part.shape[1:] for part in parts}) > 1:
        raise PlaitError(
            f"its {key} differ in shape between batches. Give it a `mask`, or use {PER_ELEMENT}."
        )
    return torch.cat(parts)
