"""Which rows of which datasets make up a step: a function of the seed, the step and a count per dataset."""

import math
import zlib
from bisect import bisect
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from plait.engine.samplers import Moment, pick
from plait.engine.settings import TrainOptions
from plait.engine.workload import Rows, Source
from plait.errors import PlaitError

EPOCHS = 2.5
# Small data needs more passes than that to get enough updates.
ENOUGH_STEPS = 400
MOST_EPOCHS = 20


@dataclass(frozen=True)
class Plan:
    step: int  # counted from 0
    rows: Rows
    drawn: Mapping[str, int]  # rows drawn from each dataset so far, this step's included


class Mixture:
    def __init__(self, sources: Mapping[str, Source], options: TrainOptions) -> None:
        if not sources:
            raise PlaitError(
                "There is nothing to train on. Give a task training rows, and a weight and a rate above 0."
            )
        self.options = options
        self.names = list(sources)
        self.sizes = np.array([source.rows["train"] for source in sources.values()])
        self.rates = {name: source.rate or source.rows["train"] for name, source in sources.items()}
        wanted = [source.batch_size or options.batch_size for source in sources.values()]
        self.batch_sizes = np.minimum(wanted, self.sizes)
        if options.mixing == "mixed" and any(source.batch_size for source in sources.values()):
            raise PlaitError("Mixed steps are drawn row by row, so a dataset takes a rate, not a batch_size.")

        self.steps_per_epoch = self._steps_per_epoch()
        enough = min(MOST_EPOCHS, max(EPOCHS, math.ceil(ENOUGH_STEPS / self.steps_per_epoch)))
        self.epochs = None if options.steps else options.epochs or enough
        self.steps = options.steps or math.ceil((self.epochs or 0) * self.steps_per_epoch)
        self._parts = {name: np.array(own.parts or [own.rows["train"]]) for name, own in sources.items()}
        self._stretch = lru_cache(maxsize=2 * len(sources))(self._shuffled_part)
        self._turns = lru_cache(maxsize=2 * len(sources))(self._shuffled_parts)

    def plans(self, first: int, drawn: Mapping[str, int]) -> Iterator[Plan]:
        for step in range(first, self.steps):
            plan = self.plan(step, drawn)
            drawn = plan.drawn
            yield plan

    def plan(self, step: int, drawn: Mapping[str, int]) -> Plan:
        counts = {name: count for name, count in zip(self.names, self._counts(step), strict=True) if count}
        rows = {name: self._rows(name, drawn.get(name, 0), count) for name, count in counts.items()}
        return Plan(step, rows, {name: drawn.get(name, 0) + counts.get(name, 0) for name in self.names})

    def moment(self, step: int) -> Moment:
        return Moment(step, self.steps_per_epoch, self.steps)

    def expected(self) -> dict[str, tuple[float, float]]:
        """Each dataset's share of the steps (of their rows, if they are mixed), and its number of passes."""
        shares = np.ones(len(self.names))
        if self.options.mixing != "joint":
            steps = ((np.arange(count := min(self.steps, 200)) + 0.5) * self.steps / count).astype(int)
            shares = np.mean(
                [self.options.sampler.chances(self.rates, self.moment(n)) for n in steps.tolist()], 0
            )
        rows = self._mixed_batch_size() if self.options.mixing == "mixed" else self.batch_sizes
        passes = self.steps * shares * rows / self.sizes
        return dict(zip(self.names, zip(shares.tolist(), passes.tolist(), strict=True), strict=True))

    def _counts(self, step: int) -> list[int]:
        """How many rows each dataset gives to this step."""
        if self.options.mixing == "joint" or len(self.names) == 1:
            return self.batch_sizes.tolist()
        chances = self.options.sampler.chances(self.rates, self.moment(step))
        mixed = self.options.mixing == "mixed"
        draws = np.random.default_rng((self.options.seed, 0, step)).random(
            self._mixed_batch_size() if mixed else 1
        )
        counts = np.bincount(pick(chances, draws), minlength=len(chances))
        return (counts if mixed else counts * self.batch_sizes).tolist()

    def _rows(self, name: str, start: int, count: int) -> np.ndarray:
        """A stretch of the endless sequence of a dataset's passes, each in its own order."""
        found = []
        while count:
            number, place = divmod(start, int(self.sizes[self.names.index(name)]))
            order, starts = self._turns(name, number)
            turn = bisect(starts, place) - 1
            found.append(self._stretch(name, number, order[turn])[place - starts[turn] :][:count])
            start, count = start + len(found[-1]), count - len(found[-1])
        return found[0] if len(found) == 1 else np.concatenate(found)

    def _shuffled_parts(self, name: str, number: int) -> tuple[list[int], list[int]]:
        """The order in which a pass takes the parts, and the place in it at which each starts."""
        order = self._random(name, 2, number).permutation(len(self._parts[name]))
        sizes = self._parts[name][order]
        return order.tolist(), (sizes.cumsum() - sizes).tolist()

    def _shuffled_part(self, name: str, number: int, part: int) -> np.ndarray:
        sizes = self._parts[name]
        return sizes[:part].sum() + self._random(name, 1, number * len(sizes) + part).permutation(sizes[part])

    def _random(self, name: str, purpose: int, number: int) -> np.random.Generator:
        # Keyed by name, so that a dataset keeps its order whatever it is trained beside.
        return np.random.default_rng((self.options.seed, purpose, zlib.crc32(name.encode()), number))

    def _mixed_batch_size(self) -> int:
        return min(self.options.batch_size, int(self.sizes.sum()))

    def _steps_per_epoch(self) -> int:
        chances = self.options.sampler.chances(self.rates, Moment(0, 1, 1))  # which also checks its names
        if self.options.mixing == "joint":
            return math.ceil((self.sizes / self.batch_sizes).max())
        if self.options.mixing == "mixed":
            return math.ceil(self.sizes.sum() / self._mixed_batch_size())
        rows_per_step = chances @ self.batch_sizes
        return math.ceil(round(self.sizes.sum() / rows_per_step, 6))
