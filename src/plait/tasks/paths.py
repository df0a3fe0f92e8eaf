"""Decoding a row's tags. `moves[a, b]` scores tag b after tag a, and its first tag stands for both ends."""

import numpy as np


def viterbi(scores: np.ndarray, moves: np.ndarray) -> list[int]:
    """The likeliest path."""
    best, sources = moves[0, 1:] + scores[0], []
    for word in scores[1:]:
        paths = best[:, None] + moves[1:, 1:]
        sources.append(paths.argmax(0))
        best = paths.max(0) + word
    path = [int((best + moves[1:, 0]).argmax())]
    for source in reversed(sources):
        path.append(int(source[path[-1]]))
    return path[::-1]


def marginals(scores: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """Each word's probability of each tag, over all paths."""

    def reaching(emissions: np.ndarray, chances: np.ndarray) -> np.ndarray:
        found = [chances[0, 1:]]
        for word in emissions[:-1]:
            found.append((weighed := found[-1] * word) / weighed.sum() @ chances[1:, 1:])
        return np.array(found)

    emissions = np.exp(scores.astype(float) - scores.max(1, keepdims=True))
    chances = np.exp(moves)
    joint = reaching(emissions, chances) * emissions * reaching(emissions[::-1], chances.T)[::-1]
    return joint / joint.sum(1, keepdims=True)
