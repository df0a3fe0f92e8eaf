"""Hashes that are the same in every process and release. Saved models depend on them."""

import zlib
from collections.abc import Iterable

import numpy as np


def mixed(*keys: np.ndarray | int) -> np.ndarray:
    """64 well-stirred bits for each combination of whole numbers, by SplitMix64."""
    state = np.zeros(1, np.uint64)
    for key in keys:
        own = np.uint64(key % 2**64) if isinstance(key, int) else key.astype(np.uint64)
        state = state + own + np.uint64(0x9E3779B97F4A7C15)
        state = (state ^ state >> 30) * np.uint64(0xBF58476D1CE4E5B9)
        state = (state ^ state >> 27) * np.uint64(0x94D049BB133111EB)
        state ^= state >> 31
    return state


def uniform(*keys: np.ndarray | int) -> np.ndarray:
    """Draws in [0, 1) that follow from their keys, and so not from what else is in the batch."""
    return (mixed(*keys) >> 11) / 2**53


def checksums(texts: Iterable[str]) -> np.ndarray:
    return np.fromiter((zlib.crc32(text.encode()) for text in texts), np.uint64)
