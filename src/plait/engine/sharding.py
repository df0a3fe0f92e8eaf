"""Two ways to fit a large encoder: spreading it over the processes (FSDP2), and recomputing activations."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from plait.errors import PlaitError


def blocks(module: nn.Module) -> list[nn.Module]:
    """The repeated layers: the members of the outermost `ModuleList`s and `Sequential`s."""
    if isinstance(module, nn.ModuleList | nn.Sequential):
        return [block for block in dict.fromkeys(module) if next(block.parameters(), None) is not None]
    return list(dict.fromkeys(block for child in module.children() for block in blocks(child)))


@contextmanager
def recomputing(stacks: Sequence[nn.Module]) -> Iterator[None]:
    """Keep only each block's input, and run the block again on the way back."""
    layers = [block for stack in stacks for block in blocks(stack)]
    for block in layers:
        contexts = partial(lambda own: (nullcontext(), keeping_buffers(own)), block)
        block.forward = partial(checkpoint, block.forward, use_reentrant=False, context_fn=contexts)
    try:
        yield
    finally:
        for block in layers:
            del block.forward


@contextmanager
def keeping_buffers(block: nn.Module) -> Iterator[None]:
    """A second pass must not count in statistics such as BatchNorm's."""
    kept = [
        (m, name, own, own.clone()) for m in block.modules() for name, own in m.named_buffers(recurse=False)
    ]
    try:
        yield
    finally:
        for module, name, buffer, values in kept:
            module._buffers[name] = buffer  # which the module may have replaced
            if buffer.numel() and 0 not in buffer.stride():  # an expanded one cannot have been written to
                buffer.data.copy_(values)


def shard(encoder: nn.Module, device: torch.device, count: int) -> None:
    """Spread the encoder's blocks over the processes. Heads stay whole, as FSDP2 mishandles idle ones."""
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.fsdp import fully_shard

    mesh = init_device_mesh(device.type, (count,))
    for module in [*blocks(encoder), encoder]:
        fully_shard(module, mesh=mesh, reshard_after_forward=True)


@contextmanager
def running_once(encoder: nn.Module) -> Iterator[None]:
    """Processes that ran a sharded encoder unequally often would wait for each other for ever."""
    problem = PlaitError("shard: the encoder must run exactly once for each batch, whatever its tasks.")
    passes: list[None] = []

    def count(*_: Any) -> None:
        if passes:
            raise problem
        passes.append(None)

    with encoder.register_forward_pre_hook(count, prepend=True):
        yield
    if not passes:
        raise problem


def is_sharded(tensor: Tensor) -> bool:
    return hasattr(tensor, "placements")  # a DTensor, whose import is slow


def local(tensor: Any) -> Tensor:
    """This process's part."""
    return tensor.detach().to_local() if is_sharded(tensor) else tensor.detach()


def whole(tensor: Any) -> Tensor:
    """All of a tensor. Every process must ask for it together."""
    return tensor.detach().full_tensor() if is_sharded(tensor) else tensor.detach()


def like(values: Tensor, model: Any) -> Tensor:
    """A whole tensor, spread as `model` is."""
    if not is_sharded(model) or values.shape != model.shape:
        return values
    from torch.distributed.tensor import distribute_tensor

    return distribute_tensor(values, model.device_mesh, model.placements, src_data_rank=None)
