"""Adding up the gradients of all processes.

`DistributedDataParallel` would give zeros to a head that ran on no rows, and needs every process to run
a pass. Here a parameter that no process used keeps its `None`, and a process may have had nothing to do.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, distributed

from plait.engine.exchange import Exchange
from plait.engine.processes import Processes
from plait.engine.sharding import is_sharded

NONE, SPARSE, DENSE = range(3)


def add_up(parameters: Iterable[Tensor], loss: Tensor, exchange: Exchange) -> None:
    """Sum the gradients and the loss in place."""
    processes = exchange.processes
    if processes.count == 1:
        return
    whole = []
    for parameter in parameters:
        if not is_sharded(parameter):
            whole.append(parameter)
        elif parameter.grad is not None:
            parameter.grad *= processes.count  # FSDP has averaged it

    gradients = [loss]
    for parameter, form in zip(whole, processes.largest([_form(p.grad) for p in whole]), strict=True):
        if form == DENSE:
            if parameter.grad is None:
                parameter.grad = torch.zeros_like(parameter)
            else:
                parameter.grad = parameter.grad.to_dense()
        elif form == SPARSE:
            parameter.grad = _no_rows(parameter) if parameter.grad is None else parameter.grad.coalesce()
        if parameter.grad is not None:
            gradients.append(parameter.grad)
    exchange.sum(gradients)


def copy_from_main(tensors: Iterable[Tensor], processes: Processes) -> None:
    if processes.count > 1:
        for tensor in tensors:
            if not is_sharded(tensor):
                distributed.broadcast(tensor.detach(), src=0)


def _form(gradient: Tensor | None) -> int:
    return NONE if gradient is None else SPARSE if gradient.is_sparse and gradient.is_cpu else DENSE


def _no_rows(parameter: Tensor) -> Tensor:
    rows = torch.empty(1, 0, dtype=torch.long)
    values = parameter.new_empty(0, *parameter.shape[1:])
    return torch.sparse_coo_tensor(rows, values, parameter.shape, check_invariants=True)
