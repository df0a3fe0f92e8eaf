"""Continuing prompts, with the generation code of `transformers`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveInt

from plait.inputs.ragged import Ragged, runs_within
from plait.inputs.text.tokenizer import Tokenizer
from plait.options import Options

if TYPE_CHECKING:
    from plait.inputs.text.encoder import TextEncoder

CACHED_AT_ONCE = 2**14  # tokens in the key-value cache


class Sampling(Options):
    temperature: NonNegativeFloat = 0.0
    """0 is greedy."""
    top_p: float = Field(default=1.0, gt=0, le=1)
    max_tokens: PositiveInt | None = None
    seed: int = Field(default=0, ge=0, lt=2**63)
    batch_size: PositiveInt | None = None


def continuations(
    encoder: TextEncoder, prompts: Ragged, limits: np.ndarray, sampling: Sampling
) -> list[list[int]]:
    """At most `limits` new tokens for each prompt, without the end token. Like lengths run together."""
    import torch

    from plait.engine import devices

    model, rows, written = encoder.writer(), prompts.rows(), dict[int, list[int]]()
    device = model.device
    with torch.random.fork_rng([] if device.type == "cpu" else [device], device_type=device.type):
        devices.seed(sampling.seed, device)
        for limit in np.unique(limits).tolist():
            own = np.flatnonzero(limits == limit)
            own = own[np.argsort(-prompts.lengths[own], kind="stable")]
            budget = CACHED_AT_ONCE * devices.room(device)
            for run in runs_within(prompts.lengths[own] + limit, budget, sampling.batch_size or 128):
                batch = _generate(model, encoder.tokenizer, [rows[n] for n in own[run]], limit, sampling)
                written.update(zip(own[run].tolist(), batch, strict=True))
    return [written[row] for row in range(len(rows))]


def _generate(
    model: Any, tokenizer: Tokenizer, prompts: list[np.ndarray], limit: int, sampling: Sampling
) -> list[list[int]]:
    import torch
    from transformers import GenerationConfig

    end, width = tokenizer.special_id("eos_token"), len(prompts[0])
    real = np.arange(width) >= width - np.array([len(prompt) for prompt in prompts])[:, None]
    ids = np.full(real.shape, end or 0)
    ids[real] = np.concatenate(prompts)
    # Task, class and other special tokens are no text.
    banned = np.setdiff1d(np.arange(model.config.vocab_size), tokenizer.ordinary_ids())
    drawing = {"do_sample": True, "temperature": sampling.temperature, "top_p": sampling.top_p, "top_k": 0}
    # On the model, so that none of the checkpoint's own preferences, such as penalties, is merged in.
    model.generation_config = GenerationConfig(
        max_new_tokens=limit,
        use_cache=True,
        eos_token_id=end,
        pad_token_id=end or 0,
        suppress_tokens=banned[banned != end].tolist() or None,
        **(drawing if sampling.temperature > 1e-6 else {}),
    )
    tensors = [torch.as_tensor(array, dtype=torch.long, device=model.device) for array in (ids, real)]
    rows = model.generate(input_ids=tensors[0], attention_mask=tensors[1])[:, width:].tolist()
    return [row[: row.index(end)] if end in row else row for row in rows]
