"""Attention within each sequence of a pack. `transformers` calls it in place of its own."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AttentionInterface

from plait.inputs.text import flash, unfused
from plait.inputs.text.buckets import Buckets

PACKED = "plait_packed"
SHORT = 64  # tokens, up to which three plain operations beat the CPU's fused kernel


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
        heard = flash.attend(query, key, value, buckets, dropout, scale, causal, sliding_window)
        return heard.unsqueeze(0), None
    lone = len(buckets.lengths) == 1
    tiny = len(query) <= SHORT and not torch.is_grad_enabled()
    if (lone or tiny) and not (dropout or sliding_window):  # too little to need buckets
        q, k, v = (part.transpose(0, 1)[None] for part in packed)
        mask = None if lone else buckets.dense_mask(causal)
        heard = functional.scaled_dot_product_attention(
            q, k, v, mask, is_causal=causal and lone, scale=scale, enable_gqa=True
        )
        return heard.transpose(1, 2), None
    if (groups := query.shape[1] // key.shape[1]) > 1:
        key = key.repeat_interleave(groups, dim=1)
        value = value.repeat_interleave(groups, dim=1)
    if query.is_cpu and (dropout or buckets.lengths[0] <= SHORT):
        biases = buckets.biases(causal, sliding_window, torch.float32)
        heard = unfused.Attention.apply(
            query.float(), key.float(), value.float(), buckets, biases, scale, dropout
        )
        return heard.to(value.dtype).view(1, *value.shape), None

    parts = zip(
        *map(buckets.spread, (query, key, value)),
        buckets.biases(causal, sliding_window, value.dtype),
        strict=True,
    )
    outputs = [
        functional.scaled_dot_product_attention(q, k, v, bias, dropout, scale=scale)
        for q, k, v, bias in parts
    ]
    return buckets.collect(outputs).unsqueeze(0), None


AttentionInterface.register(PACKED, attend)
