"""Attention over a whole pack in one call of the GPU's variable-length kernel, with no padding at all."""

from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from plait.inputs.text.buckets import Buckets


def suits(query: Tensor) -> bool:
    half = query.dtype in (torch.float16, torch.bfloat16)
    return query.is_cuda and half and _works(query.device, query.dtype, query.shape[-1])


def attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    buckets: Buckets,
    dropout: float,
    scale: float,
    causal: bool,
    window: int | None,
) -> Tensor:
    """On `[tokens, heads, width]`, by the operator behind `varlen_attn`, which itself allows no dropout."""
    bounds, longest = buckets.bounds, int(buckets.lengths[0])
    if window is None:
        reach = {}
    else:
        reach = {"window_size_left": window - 1, "window_size_right": 0 if causal else window - 1}
    return torch.ops.aten._flash_attention_forward(
        query, key, value, bounds, bounds, longest, longest, dropout, causal, False, scale=scale, **reach
    )[0]


@cache
def _works(device: torch.device, dtype: torch.dtype, width: int) -> bool:
    """Not every GPU and head width has the kernel. Where it is used, it has matched plain attention."""
    tokens = torch.linspace(0, 99, 8 * 2 * width, device=device).sin().view(8, 2, width).to(dtype)
    rows = [row.transpose(0, 1) for row in tokens.split([5, 3])]
    expected = torch.cat(
        [functional.scaled_dot_product_attention(row, row, row).transpose(0, 1) for row in rows]
    )
    try:
        actual = attend(
            tokens, tokens, tokens, Buckets(np.array([5, 3]), device), 0.0, width**-0.5, False, None
        )
    except RuntimeError:
        return False
    return torch.allclose(actual, expected, atol=0.03)
