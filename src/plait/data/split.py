"""Holding out a share of a table's rows."""

from collections.abc import Sequence

import numpy as np

Classes = tuple[np.ndarray, np.ndarray]  # pairs of a row and one of its classes


def hold_out(
    groups: np.ndarray, classes: Sequence[Classes], count: int, barred: np.ndarray | None = None
) -> np.ndarray:
    """Flags about `count` rows, in whole groups, spread evenly over the first task's classes.

    One group of every class of every task stays behind, and so do `barred` rows. The choice ignores the
    run's seed, so that runs can be compared on the same rows.
    """
    random = np.random.default_rng(0)
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    shuffled = random.permutation(len(sizes))
    groups, sizes = shuffled[groups], sizes[np.argsort(shuffled)]

    strata = np.zeros(len(sizes), np.int64)
    for rows, numbers in classes[:1]:
        np.maximum.at(strata, groups[rows], numbers.astype(np.int64) + 1)
    # Each stratum's groups are laid at equal distances along one line, and its start is held out.
    _, strata, members = np.unique(strata, return_inverse=True, return_counts=True)
    ranks = np.argsort(np.argsort(strata, kind="stable")) - (np.cumsum(members) - members)[strata]
    places = (ranks + random.random(len(members))[strata]) / members[strata]

    order = np.argsort(places)
    position = np.argsort(order)
    free = position < len(order) - 1
    if barred is not None:
        free[groups[barred]] = False
    for rows, numbers in classes:
        last = np.full(numbers.max(initial=0) + 1, -1)
        np.maximum.at(last, numbers, position[groups[rows]])
        free[order[last[last >= 0]]] = False

    # One huge group, such as all the rows with an empty text, must not be the whole share.
    order = order[(free & (sizes <= 2 * count))[order]]
    chosen = order[np.cumsum(sizes[order]) - sizes[order] < count]
    return np.isin(groups, chosen)
