"""Dropout from raw random bits, as torch's Bernoulli draws are slow on the CPU."""

import math
from typing import Any

import numpy as np
import torch
from numpy.random.bit_generator import ISeedSequence
from torch import Tensor
from torch.nn import functional

DRAWS = 2**16  # a mask takes 16 random bits for each value


def dropout(values: Tensor, rate: float) -> Tensor:
    if not rate:
        return values
    if not values.is_cpu or not 1 <= rate * DRAWS <= DRAWS - 1 or torch.compiler.is_compiling():
        return functional.dropout(values, rate)
    return values * survivors(values, rate).mul_(boost(rate))


def survivors(like: Tensor, rate: float) -> Tensor:
    """Ones and zeros, cut from raw random bits. The draw follows torch's seed."""
    bits = np.random.SFC64(_TorchSeed()).random_raw(math.ceil(like.numel() / 4))  # type: ignore[arg-type]
    kept = bits.view(np.uint16)[: like.numel()] >= round(rate * DRAWS)
    return torch.from_numpy(kept.view(np.uint8).reshape(like.shape)).to(like.dtype)


def boost(rate: float) -> float:
    """What survivors are multiplied by, to keep the mean."""
    return DRAWS / max(DRAWS - round(rate * DRAWS), 1)


class _TorchSeed(ISeedSequence):
    """numpy would hash a number into a generator's state, which takes longer than a small mask."""

    def generate_state(self, n_words: int, dtype: Any = np.uint64) -> np.ndarray:
        return torch.randint(2**63 - 1, (n_words,)).numpy().view(dtype)[:n_words]
