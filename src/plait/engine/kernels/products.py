"""Matrix products through oneDNN, where that is quicker."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from plait.engine.kernels.layouts import laid_out

# torch multiplies float32 matrices with MKL, which uses AVX-512 on Intel's processors only. oneDNN, which
# ships in the same wheel, uses it on AMD's too, and there runs twice as fast.
WIDE_VECTORS = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
FEWEST_PRODUCTS, FEWEST_WEIGHTS = 2**24, 2**17  # below both, setting a product up costs more than it saves


def ready_size(tokens: int, device: torch.device) -> int:
    """oneDNN compiles and keeps a kernel for each shape, so packs are filled up to one of a few sizes."""
    if tokens <= 64 or not _suits(device):
        return tokens
    granule = 16 if tokens <= 1024 else 64
    return -(-tokens // granule) * granule


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None, rectify: bool = False) -> Tensor:
    if not _gains(inputs, weight):
        outputs = functional.linear(inputs, weight, bias)
        return outputs.relu_() if rectify else outputs
    if torch.is_grad_enabled():
        return _Linear.apply(inputs, weight, bias, rectify)
    return _product(inputs, laid_out(weight), bias, rectify)


def _suits(device: torch.device) -> bool:
    return WIDE_VECTORS and device.type == "cpu" and bool(torch.backends.mkldnn.enabled)


def _gains(inputs: Tensor, weight: Tensor) -> bool:
    if inputs.ndim < 2 or torch.compiler.is_compiling():  # a graph takes any number of rows
        return False
    rows, size = inputs.numel() // inputs.shape[-1], weight.numel()
    return (
        (rows * size >= FEWEST_PRODUCTS or (rows > 0 and size >= FEWEST_WEIGHTS))
        and inputs.dtype == torch.float32
        and not torch.is_autocast_enabled("cpu")
        and _suits(inputs.device)
        and rows == ready_size(rows, inputs.device)
    )


def _product(left: Tensor, right: Tensor, bias: Tensor | None = None, rectify: bool = False) -> Tensor:
    """`left @ right.T + bias`, by the operator that `torch.compile` emits. It makes `left` contiguous."""
    return torch.ops.mkldnn._linear_pointwise.default(
        left, right, bias, "relu" if rectify else "none", [], ""
    )


def _transposed(matrix: Tensor) -> Tensor:
    """`matrix.T.contiguous()`. Shuffling one pixel's channels is the same, and has a vectorised kernel."""
    pixel = matrix.reshape(1, 1, 1, -1).permute(0, 3, 1, 2)
    return functional.channel_shuffle(pixel, len(matrix)).view(matrix.shape[::-1])


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None, rectify: bool) -> Tensor:
        outputs = _product(inputs, weight, bias, rectify)
        ctx.save_for_backward(inputs, weight, outputs if rectify else None)
        # As a view, it could not be changed in place.
        return outputs if outputs.ndim == 2 else outputs.detach()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weight, rectified = ctx.saved_tensors
        if rectified is not None:
            gradient = torch.ops.aten.threshold_backward.default(gradient, rectified, 0)
        gradient = gradient.contiguous()
        of_inputs = _product(gradient, weight.T) if ctx.needs_input_grad[0] else None
        gradient = gradient.flatten(0, -2)
        inputs = inputs.flatten(0, -2)
        of_weight = None
        if ctx.needs_input_grad[1]:  # either way round something is copied, so take the way that copies less
            if not weight.is_contiguous():
                of_weight = _product(_transposed(inputs), gradient.T).T
            elif gradient.numel() <= inputs.numel() + weight.numel():
                of_weight = _product(_transposed(gradient), inputs.T)
            else:
                of_weight = _transposed(_product(_transposed(inputs), gradient.T))
        return of_inputs, of_weight, gradient.sum(0) if ctx.needs_input_grad[2] else None, None
