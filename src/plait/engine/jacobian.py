"""Each task's gradient on its own: their products, and their weighted sum."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

Gradients = list[Tensor | None]  # by parameter


class Jacobian:
    """A parameter is shared if more than one of these tasks has a gradient for it."""

    def __init__(self, tasks: Sequence[Gradients]) -> None:
        self.count = len(tasks)
        # By parameter: the tasks that use it, and their gradients.
        self.columns = [
            {n: own for n, own in enumerate(column) if own is not None} for column in zip(*tasks, strict=True)
        ]
        self.rows = [_aligned(column) for column in self.columns]

    def gram(self) -> np.ndarray:
        """Over the shared parameters."""
        products: dict[tuple[int, int], list[Tensor]] = {}
        for column in self.columns:
            flat = {task: own.reshape(-1) for task, own in column.items()} if len(column) > 1 else {}
            for pair in ((a, b) for a in flat for b in flat if a <= b):
                products.setdefault(pair, []).append(flat[pair[0]].dot(flat[pair[1]]))
        gram = np.zeros((self.count, self.count))
        for (a, b), parts in products.items():
            gram[a, b] = gram[b, a] = torch.stack(parts).cpu().double().sum().item()
        return gram

    def sum_into(self, parameters: Sequence[Tensor], weights: np.ndarray, weighs_heads: bool) -> None:
        for parameter, column, rows in zip(parameters, self.columns, self.rows, strict=False):
            if not column:
                continue
            (first, total), *others = column.items()
            if others or weighs_heads:
                total.mul_(weights[first])
            for task, gradient in others:
                total.add_(gradient, alpha=weights[task])
            if rows is not None:
                total = torch.sparse_coo_tensor(
                    rows[None], total, parameter.shape, is_coalesced=True, check_invariants=False
                )
            parameter.grad = total


def _aligned(column: dict[int, Tensor]) -> Tensor | None:
    """Make the gradients dense in place: if all are sparse, then over only the rows that any of them has."""
    if not (column and all(own.is_sparse for own in column.values())):
        column.update({task: own.to_dense() for task, own in column.items()})
        return None
    sparse = {task: own.coalesce() for task, own in column.items()}
    rows = torch.cat([own.indices()[0] for own in sparse.values()]).unique()
    for task, own in sparse.items():
        dense = own.values().new_zeros(len(rows), *own.shape[1:])
        column[task] = dense.index_copy_(0, torch.searchsorted(rows, own.indices()[0]), own.values())
    return rows
