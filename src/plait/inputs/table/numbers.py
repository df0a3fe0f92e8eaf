"""What is learnt of a column of numbers: its scale, and its bins."""

from functools import cached_property
from typing import Self

import numpy as np

from plait.options import Options

BINS = 32  # at most, by quantile
ROWS_A_BIN = 50  # fewer would fit noise
FREQUENT = 8  # rows with one value, which then has a bin of its own
MOST_FREQUENT = 255
TAIL = 4.0  # in deviations. Beyond it values grow as their logarithm, so that none swamps the rest


class Numbers(Options):
    mean: list[float]
    deviation: list[float]
    gaps: bool  # whether training had missing values, and so can learn what they mean
    edges: list[float]
    frequent: list[float]

    @classmethod
    def fit(cls, values: np.ndarray, gaps: bool) -> Self:
        """Takes `[rows, width]`. Only single numbers are binned."""
        present = [column[~np.isnan(column)] for column in values.T]
        mean, deviation = zip(*map(_scale, present), strict=True)
        edges, frequent = _bins(present[0]) if len(present) == 1 else ([], [])
        gaps = gaps or bool(np.isnan(values).any())
        return cls(mean=list(mean), deviation=list(deviation), gaps=gaps, edges=edges, frequent=frequent)

    @property
    def width(self) -> int:
        return len(self.mean) + self.gaps

    @property
    def size(self) -> int:
        return 2 + len(self.edges) + len(self.frequent)

    def standardised(self, values: np.ndarray) -> np.ndarray:
        """A missing value is the mean, with a flag. A column that never varied in training says nothing."""
        with np.errstate(over="ignore"):
            scores = (values - self.mean) / [own or np.inf for own in self.deviation]
        if np.count_nonzero(odd := ~(np.abs(scores) <= TAIL)):
            far = np.nan_to_num(scores[odd])
            scores[odd] = np.sign(far) * (TAIL + np.log1p(np.maximum(np.abs(far) - TAIL, 0)))
        return np.column_stack([scores, np.isnan(values).all(axis=1)]) if self.gaps else scores

    def ids(self, values: np.ndarray) -> np.ndarray:
        starts, ids = self._intervals
        return ids.take(starts.searchsorted(_rounded(values[:, 0]), side="right"))

    def hashes(self, values: np.ndarray) -> np.ndarray:
        return self.ids(values)

    @cached_property
    def _intervals(self) -> tuple[np.ndarray, np.ndarray]:
        """The numbers at which the id changes, and the id before the first of them and from each.

        An id is 0 where missing; then come the quantile bins, and then the frequent values.
        """
        edges = _rounded(np.array(self.edges))
        frequent = _rounded(np.array(self.frequent))
        starts = np.unique(np.concatenate([edges, frequent, np.nextafter(frequent, np.inf)]))
        ids = 1 + edges.searchsorted(starts, side="right")
        ids[starts.searchsorted(frequent)] = 2 + len(edges) + np.arange(len(frequent))
        return np.append(starts, np.nan), np.concatenate([[1], ids, [0]])  # NaN sorts last


def _scale(values: np.ndarray) -> tuple[float, float]:
    """Without the extremes, where that leaves any variation: one slip of the finger must not set it."""
    if not len(values) or values.min() == values.max():
        return float(values[0]) if len(values) else 0.0, 0.0
    low = np.quantile(values, 0.005, method="higher")
    high = np.quantile(values, 0.995, method="lower")
    values = values.clip(low, high) if low < high else values
    size = np.abs(values).max()  # squares of huge numbers would overflow
    return float((values / size).mean() * size), float((values / size).std() * size)


def _bins(values: np.ndarray) -> tuple[list[float], list[float]]:
    """Quantiles are taken of the rest, as a column that is mostly 0 would have them all at 0."""
    distinct, counts = np.unique(rounded := _rounded(values), return_counts=True)
    common = np.argsort(-counts, kind="stable")[:MOST_FREQUENT]
    frequent = np.sort(distinct[common[counts[common] >= FREQUENT]])
    rest = rounded[~np.isin(rounded, frequent)]
    shares = np.linspace(0, 1, min(BINS, len(rest) // ROWS_A_BIN) + 1)[1:-1]
    edges = np.unique(np.quantile(rest, shares, method="higher")) if len(shares) else shares
    return edges.tolist(), frequent.tolist()


def _rounded(values: np.ndarray) -> np.ndarray:
    """To 40 bits, so that 0.1 + 0.2 and 0.3, or a number that went through a spreadsheet, share a bin."""
    fractions, exponents = np.frexp(values)
    return np.ldexp(np.rint(fractions * 2**40), exponents - 40)
