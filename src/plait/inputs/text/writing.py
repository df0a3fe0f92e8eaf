"""Continuing prompts, with the generation code of `transformers`."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveInt

from plait.inputs.hashing import uniform
from plait.inputs.ragged import Ragged, runs_within
from plait.inputs.text.tokenizer import Tokenizer
from plait.options import Options

if TYPE_CHECKING:
    from torch import Tensor

    from plait.inputs.text.encoder import TextEncoder

CACHED_AT_ONCE = 2**14  # tokens in the key-value cache
ROWS_AT_ONCE = 64  # up to which every number of rows has a fast product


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
    from plait.engine.devices import room

    model, written = encoder.writer(), dict[int, list[int]]()
    budget = int(CACHED_AT_ONCE * room(model.device))
    for limit in np.unique(limits).tolist():
        own = np.flatnonzero(limits == limit)
        own = own[np.argsort(-prompts.lengths[own], kind="stable")]
        for run in runs_within(prompts.lengths[own] + limit, budget, sampling.batch_size or ROWS_AT_ONCE):
            batch = _generate(model, encoder.tokenizer, prompts, own[run], limit, sampling)
            written.update(zip(own[run].tolist(), batch, strict=True))
    return [written[row] for row in range(len(prompts))]


def drawn(chances: Tensor, top_p: float, seed: int, rows: np.ndarray, step: int) -> Tensor:
    """A token for each row, from its likeliest ones that add up to `top_p`.

    Sorting the vocabulary would take longer than the model. So it draws from all tokens, and where the
    likelier ones already add up to `top_p`, draws again among those.
    """
    import torch

    tokens = chances.new_zeros(len(rows), 1, dtype=torch.long)
    pending = np.arange(len(rows))
    attempt = 0
    while len(pending):
        sums = chances.cumsum(1)
        draws = 1 - uniform(seed, rows[pending, None], step, attempt)
        tokens[pending] = picked = torch.searchsorted(sums, sums.new_tensor(draws) * sums[:, -1:])
        chances = chances * (chances > chances.gather(1, picked))
        outside = chances.sum(1).double() >= top_p
        chances = chances[outside]
        pending = pending[outside.cpu().numpy()]
        attempt += 1
    return tokens


def _generate(
    model: Any, tokenizer: Tokenizer, prompts: Ragged, rows: np.ndarray, limit: int, sampling: Sampling
) -> list[list[int]]:
    import torch
    from transformers import GenerationConfig

    from plait.engine.kernels import keeping_layouts

    prompts = prompts.take(rows)
    end, width = tokenizer.special_id("eos_token"), prompts.lengths.max()
    real = np.arange(width) >= width - prompts.lengths[:, None]
    ids = np.full(real.shape, end or 0)
    ids[real] = prompts.values
    banned = torch.tensor(_no_text(tokenizer, model.config.vocab_size), device=model.device)

    def choose(so_far: Tensor, scores: Tensor) -> Tensor:
        """Gives the token that it draws the best score, for the library's greedy search to take."""
        scores.index_fill_(1, banned, -torch.inf)
        if sampling.temperature <= 1e-6:
            return scores
        chances = (scores / sampling.temperature).softmax(1)
        step = so_far.shape[1] - width
        return scores.scatter_(1, drawn(chances, sampling.top_p, sampling.seed, rows, step), torch.inf)

    # On the model, so that none of the checkpoint's own preferences, such as penalties, is merged in.
    model.generation_config = GenerationConfig(
        max_new_tokens=limit, use_cache=True, eos_token_id=end, pad_token_id=end or 0
    )
    inputs, mask = (torch.tensor(own, dtype=torch.long, device=model.device) for own in (ids, real))
    with torch.inference_mode(), keeping_layouts():
        written = model.generate(inputs, attention_mask=mask, logits_processor=[choose])[:, width:].tolist()
    return [row[: row.index(end)] if end in row else row for row in written]


@lru_cache(1)  # listing a vocabulary takes as long as writing several tokens
def _no_text(tokenizer: Tokenizer, size: int) -> np.ndarray:
    """Task, class and other special tokens, but for the end token."""
    others = np.setdiff1d(np.arange(size), tokenizer.ordinary_ids())
    return others[others != tokenizer.special_id("eos_token")]
