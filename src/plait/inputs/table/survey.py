"""One pass over the training tables, which keeps of each column only what is to be learnt from it."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import polars as pl

from plait.data.coded import Coded
from plait.data.table import folded
from plait.errors import PlaitError
from plait.inputs.base import Columns

NUMBERS_KEPT = 2**18  # of a column, which is ample for its scale and its bins


class Survey:
    def __init__(self, training: Sequence[Columns], known: Iterable[str] = ()) -> None:
        self.tables = len(training)
        self.counts: dict[str, list[pl.DataFrame]] = {}
        self.samples: dict[str, list[np.ndarray]] = {}
        for columns in spelt_alike(training, known):
            for name, values in columns.items():
                if isinstance(values, Coded):
                    counts = self.counts.setdefault(name, [])
                    counts.append(_counted(values))
                    if sum(map(len, counts[1:])) >= len(counts[0]):  # seldom, as categories may be many
                        counts[:] = [_summed(counts)]
                else:
                    self.samples.setdefault(name, []).append(
                        _thinned(values, NUMBERS_KEPT // self.tables + 1)
                    )
        for name, parts in self.samples.items():
            if name in self.counts or len({part.shape[1] for part in parts}) > 1:
                raise mismatch(name)

    def categories(self) -> Iterator[tuple[str, pl.DataFrame]]:
        """Each column's `key`s, null among them, with their `count`s."""
        return ((name, _summed(parts)) for name, parts in self.counts.items())

    def numbers(self) -> Iterator[tuple[str, np.ndarray, bool]]:
        """Each column's sample, and whether some table lacks it."""
        return (
            (name, np.concatenate(parts), len(parts) < self.tables) for name, parts in self.samples.items()
        )


def mismatch(name: str) -> PlaitError:
    return PlaitError(f"Datasets read {name!r} in different ways. Give it one kind, or `rename` it.")


def spelt_alike(tables: Iterable[Columns], known: Iterable[str]) -> Iterator[Columns]:
    """Headers match whatever their case, so each takes its first spelling, unless its table has that too."""
    first = {folded(name): name for name in known}
    for columns in tables:
        names = {name: first.setdefault(folded(name), name) for name in columns}
        yield {name if names[name] in columns else names[name]: own for name, own in columns.items()}


def _counted(cells: Coded) -> pl.DataFrame:
    counts = cells.counts()
    return pl.DataFrame(
        [pl.Series("key", [*counts], pl.String), pl.Series("count", [*counts.values()], pl.Int64)]
    )


def _summed(counts: Sequence[pl.DataFrame]) -> pl.DataFrame:
    return counts[0] if len(counts) == 1 else pl.concat(counts).group_by("key").sum()


def _thinned(values: np.ndarray, most: int) -> np.ndarray:
    """The extremes and a gap always stay, or a rare flag might seem constant."""
    if len(values) <= most:
        return values
    gaps = np.isnan(values)
    low = np.where(gaps, np.inf, values).argmin(0)
    high = np.where(gaps, -np.inf, values).argmax(0)
    drawn = np.random.default_rng(0).choice(len(values), most, replace=False)
    return values[np.unique(np.concatenate([drawn, low, high, gaps.argmax(0)]))]
