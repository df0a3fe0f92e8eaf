"""One task's targets in one batch, and the weight of each of their elements."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from plait.engine.devices import send
from plait.errors import PlaitError, suggestion
from plait.trainer.task import Task


@dataclass(frozen=True)
class Elements:
    """Masks and weights cover the leading axes of a loss. It is averaged over any further ones."""

    targets: Any
    mask: Tensor
    weights: Tensor

    @classmethod
    def of(cls, name: str, task: Task, labels: Any, sample_weight: Tensor | None, rows: int) -> Self:
        targets = _targets(name, task, labels)
        mask = torch.ones(rows, dtype=torch.bool)
        ignored = getattr(task.loss, "ignore_index", None)
        if task.mask:
            mask = torch.as_tensor(task.mask(targets)).bool()
        elif ignored is not None and isinstance(targets, Tensor) and not targets.is_floating_point():
            mask = targets != ignored
        if mask.shape[:1] != (rows,):
            raise PlaitError(f"its mask has shape {list(mask.shape)}, which must start with the {rows} rows.")
        if isinstance(targets, Tensor) and targets.shape[: mask.ndim] == mask.shape and not mask.all():
            targets = targets.masked_fill(~_padded(mask, targets.ndim), 0)  # a masked NaN would still spread

        weights = mask.float()
        if sample_weight is not None:
            if not bool((sample_weight.isfinite() & (sample_weight >= 0)).all()):
                raise PlaitError("a sample weight is negative or not finite.")
            axes = max(mask.ndim, sample_weight.ndim)
            weights = _padded(weights, axes) * _padded(sample_weight.to(weights), axes)
        return cls(targets, mask, weights)

    def labelled_rows(self) -> int:
        return int(self.mask.reshape(len(self.mask), -1).any(1).sum())

    def to(self, device: torch.device) -> Self:
        return type(self)(*moved((self.targets, self.mask, self.weights), device))

    def total(self, task: Task, outputs: Any) -> Tensor:
        losses = task.loss(outputs, self.targets)
        if not isinstance(losses, Tensor) or losses.ndim == 0:
            raise PlaitError(
                'its loss returned one number. It must return one per element: use reduction="none".'
            )
        tensors = isinstance(outputs, Tensor) and isinstance(self.targets, Tensor)
        if tensors and losses.numel() > max(outputs.numel(), self.targets.numel()):
            shapes = f"outputs {list(outputs.shape)} against targets {list(self.targets.shape)}"
            raise PlaitError(f"its loss broadcast {shapes}. Give both the same shape.")
        return weighted_sum(losses, self.weights)


def moved(content: Any, device: torch.device) -> Any:
    if device.type == "cpu":
        return content
    return tree_map_only(Tensor, lambda tensor: send(tensor, device), content)


def _targets(name: str, task: Task, labels: Any) -> Any:
    if isinstance(labels, Mapping):
        key = task.target if task.target is not None else name if name in labels else task.head or name
        if key not in labels:
            raise PlaitError(f"its batches have no target {key!r}. {suggestion(key, map(str, labels))}")
        return labels[key]
    if task.target is None:
        return labels
    if not isinstance(task.target, int) or not isinstance(labels, list | tuple):
        raise PlaitError(f"its target is {task.target!r}, but y is no dict or tuple. Leave `target` out.")
    return labels[task.target]


def weighted_sum(values: Tensor, weights: Tensor) -> Tensor:
    # Axes of length 1 say nothing: a mask [N, 1] suits a loss [N].
    while weights.ndim > 1 and weights.shape[-1] == 1:
        weights = weights.squeeze(-1)
    if values.shape[: weights.ndim] != weights.shape:
        shapes = f"{list(values.shape)}, which does not start with that of its mask and weights"
        raise PlaitError(f"its loss or metric has shape {shapes}, {list(weights.shape)}.")
    means = values.float().reshape(*weights.shape, -1).mean(-1)
    return (means.where(weights > 0, 0) * weights).sum()


def _padded(values: Tensor, axes: int) -> Tensor:
    return values.reshape(values.shape + (1,) * (axes - values.ndim))
