"""Attention within each sequence of a pack. `transformers` calls it in place of its own."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AttentionInterface

from plait.engine import kernels
from plait.inputs.text import flash
from plait.inputs.text.buckets import Bucket, Buckets

PACKED = "plait_packed"


def attend(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    *,
    buckets: Buckets,
    dropout: float = 0.0,
    scaling: float | None = None,
    sliding_window: int | None = None,
    is_causal: bool | None = None,
    **others: Any,
) -> tuple[Tensor, None]:
    """Takes `[1, heads, tokens, width]` and returns `[1, tokens, heads, width]`."""
    if any(others.get(name) is not None for name in ("softcap", "s_aux", "position_bias")):
        raise NotImplementedError("this model changes its attention scores")
    causal = bool(getattr(module, "is_causal", False) if is_causal is None else is_causal)
    scale = query.shape[-1] ** -0.5 if scaling is None else scaling
    packed = [part.transpose(1, 2).squeeze(0).to(value.dtype) for part in (query, key, value)]
    query, key, value = packed
    if flash.suits(query):
        return flash.attend(query, key, value, buckets, dropout, scale, causal, sliding_window).unsqueeze(
            0
        ), None

    if len(buckets.lengths) == 1 and not (dropout or sliding_window):  # a lone sequence needs no buckets
        q, k, v = (part.transpose(0, 1)[None] for part in packed)
        heard = functional.scaled_dot_product_attention(
            q, k, v, is_causal=causal, scale=scale, enable_gqa=True
        )
        return heard.transpose(1, 2), None

    outputs = []
    for bucket, q, k, v in zip(buckets.buckets, *map(buckets.spread, packed), strict=True):
        if (groups := q.shape[1] // k.shape[1]) > 1:
            k, v = k.repeat_interleave(groups, dim=1), v.repeat_interleave(groups, dim=1)
        bias = _bias(bucket, causal, sliding_window, q.dtype)
        if dropout and q.is_cpu:  # torch has no fused kernel for this, and its dropout is slow
            scores = (q * scale) @ k.mT
            weights = (scores if bias is None else scores.add_(bias)).softmax(-1)
            outputs.append(kernels.dropout(weights, dropout) @ v)
        else:
            outputs.append(functional.scaled_dot_product_attention(q, k, v, bias, dropout, scale=scale))
    return buckets.collect(outputs).unsqueeze(0), None


def _bias(bucket: Bucket, causal: bool, window: int | None, dtype: torch.dtype) -> Tensor | None:
    windowed = window is not None and window < bucket.length
    if bucket.full and not causal and not windowed:
        return None
    allowed = bucket.real[:, None, None, :]
    if causal or windowed:
        places = torch.arange(bucket.length, device=allowed.device)
        distance = places[:, None] - places
        if causal:
            allowed = allowed & (distance >= 0)
        if window is not None:
            allowed = allowed & (distance.abs() < window)
    # Finite, because a padding query may be allowed no key at all.
    return torch.where(allowed, 0.0, torch.finfo(dtype).min / 2).to(dtype)


AttentionInterface.register(PACKED, attend)
