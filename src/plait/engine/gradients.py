"""What happens to the summed gradient before the update: unscaling, clipping and noise."""

from collections.abc import Sequence

import torch
from torch import Tensor, distributed

from plait.engine.settings import TrainOptions
from plait.engine.sharding import is_sharded, like, local


def values(parameters: Sequence[Tensor]) -> list[Tensor]:
    """The numbers that this process holds of each gradient. A sparse one has only the rows that were used."""
    found = []
    for parameter in parameters:
        if (gradient := parameter.grad) is not None and gradient.is_sparse:
            parameter.grad = gradient.coalesce()
            found.append(parameter.grad.values())
        elif gradient is not None:
            found.append(local(gradient) if is_sharded(gradient) else gradient)
    return found


def condition(parameters: Sequence[Tensor], options: TrainOptions, scale: Tensor | None, step: int) -> Tensor:
    """Clip by value, by each tensor's norm and by the whole norm, then add noise. Returns the first norm."""
    used = [parameter for parameter in parameters if parameter.grad is not None]
    if not (gradients := values(used)):
        return torch.zeros(())
    if scale is not None:
        torch._foreach_div_(gradients, scale)
    norms = _norms(used, gradients)
    norm = first = torch.linalg.vector_norm(norms)

    if options.clip_value:
        torch._foreach_clamp_min_(gradients, -options.clip_value)
        torch._foreach_clamp_max_(gradients, options.clip_value)
        norms = _norms(used, gradients)
        norm = norms.norm()
    if options.clip_tensor_norm:
        shrinkage = _shrinkage(options.clip_tensor_norm, norms)
        torch._foreach_mul_(gradients, shrinkage.unbind())
        norm = (norms * shrinkage).norm()
    if options.clip_norm and not (norm.is_cpu and norm.item() <= options.clip_norm):
        torch._foreach_mul_(gradients, _shrinkage(options.clip_norm, norm))
    if options.clip_norm and options.noise_multiplier:
        _add_noise(used, options.clip_norm * options.noise_multiplier, hash((options.seed, step, -2)))
    return first


def _norms(parameters: Sequence[Tensor], gradients: list[Tensor]) -> Tensor:
    norms = torch.stack(torch._foreach_norm(gradients))
    if (
        distributed.is_available()
        and distributed.is_initialized()
        and any(sharded := list(map(is_sharded, parameters)))
    ):
        squares = norms.square()
        distributed.all_reduce(squares)
        copies = [1 if own else distributed.get_world_size() for own in sharded]
        norms = (squares / squares.new_tensor(copies)).sqrt()
    return norms


def _shrinkage(limit: float, norms: Tensor) -> Tensor:
    return (limit / norms).clamp(max=1.0)


def _add_noise(parameters: Sequence[Tensor], deviation: float, seed: int) -> None:
    """Every process draws the same noise, so their weights stay equal."""
    generator = torch.Generator(parameters[0].device).manual_seed(seed)
    for parameter in parameters:
        assert parameter.grad is not None
        noise = torch.randn(parameter.shape, generator=generator, device=generator.device)
        parameter.grad = parameter.grad.to_dense() if parameter.grad.is_sparse else parameter.grad
        parameter.grad.add_(like(noise, parameter), alpha=deviation)
