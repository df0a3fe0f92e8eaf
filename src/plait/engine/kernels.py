"""Faster CPU forms of dropout and of the matrix product. The mathematics is the same."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

# torch multiplies float32 matrices with MKL, which uses AVX-512 on Intel's processors only. oneDNN, which
# ships in the same wheel, uses it on AMD's too, and there runs twice as fast.
WIDE_VECTORS = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
FEWEST_ROWS, FEWEST_PRODUCTS = 64, 2**22  # below these, setting a product up costs more than it saves


def ready_size(tokens: int, device: torch.device) -> int:
    """oneDNN compiles and keeps a kernel for each shape, so packs are filled up to one of a few sizes."""
    if not _suits(tokens, device):
        return tokens
    granule = 32 if tokens <= 1024 else 64
    return -(-tokens // granule) * granule


def dropout(values: Tensor, rate: float) -> Tensor:
    """Cuts the mask from raw random bits, 16 for each value. The draw follows torch's seed."""
    if not rate:
        return values
    dropped = round(rate * 2**16)
    if not values.is_cpu or not 0 < dropped < 2**16:
        return functional.dropout(values, rate)
    bits = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw(-(-values.numel() // 4))
    kept = torch.from_numpy(bits.view(np.uint16)[: values.numel()] >= dropped).view(values.shape)
    return _Mask.apply(values, kept.view(torch.uint8), 2**16 / (2**16 - dropped))


class _Mask(torch.autograd.Function):
    """Keeps the mask as bytes between the passes."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, kept: Tensor, scale: float) -> Tensor:
        ctx.save_for_backward(kept)
        ctx.scale = scale
        return kept.to(values.dtype).mul_(scale).mul_(values)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        (kept,) = ctx.saved_tensors
        return kept.to(gradient.dtype).mul_(ctx.scale).mul_(gradient), None, None


def _suits(rows: int, device: torch.device) -> bool:
    return (
        WIDE_VECTORS and bool(torch.backends.mkldnn.enabled) and device.type == "cpu" and rows >= FEWEST_ROWS
    )


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None, rectify: bool = False) -> Tensor:
    rows = (
        0 if torch.compiler.is_compiling() else inputs.numel() // inputs.shape[-1]
    )  # a graph takes any number
    plain = inputs.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    large = rows * weight.numel() >= FEWEST_PRODUCTS
    if plain and large and _suits(rows, inputs.device) and rows == ready_size(rows, inputs.device):
        if inputs.ndim == 2:
            return _Product.apply(inputs, weight, bias, rectify)
        return _Product.apply(inputs.reshape(rows, -1), weight, bias, rectify).view(*inputs.shape[:-1], -1)
    outputs = functional.linear(inputs, weight, bias)
    return outputs.relu_() if rectify else outputs


def _product(left: Tensor, right: Tensor, bias: Tensor | None = None, then: str = "none") -> Tensor:
    """`left @ right.T + bias`, by the operator that `torch.compile` emits for it."""
    return torch.ops.mkldnn._linear_pointwise.default(left, right, bias, then, [], "")


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None, rectify: bool) -> Tensor:
        outputs = _product(inputs, weight, bias, "relu" if rectify else "none")
        ctx.save_for_backward(inputs, weight, outputs if rectify else None)
        return outputs

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weight, rectified = ctx.saved_tensors
        if rectified is not None:
            gradient = torch.ops.aten.threshold_backward.default(gradient, rectified, 0)
        gradient = gradient.contiguous()
        of_inputs = _product(gradient, weight.T) if ctx.needs_input_grad[0] else None
        of_weight = None
        if ctx.needs_input_grad[1]:  # either way round something is copied, so take the way that copies less
            direct = gradient.numel() <= inputs.numel() + weight.numel() * (
                1 if weight.is_contiguous() else -1
            )
            of_weight = _product(gradient.T, inputs.T) if direct else _product(inputs.T, gradient.T).T
        return of_inputs, of_weight, gradient.sum(0) if ctx.needs_input_grad[2] else None, None
