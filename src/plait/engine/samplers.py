"""Samplers turn the datasets' rates into the chance that each is drawn at a step."""

from abc import abstractmethod
from typing import Annotated, Self

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt, SerializeAsAny

from plait.options import Options, of_kind


class Sampler(Options):
    kind: str

    @abstractmethod
    def chances(self, rates: np.ndarray, step: int) -> np.ndarray:
        """Probabilities for these positive rates, at a step counted from 0."""

    def resolved(self, steps_per_epoch: int, steps: int) -> Self:
        """A copy that takes the lengths left open from the run."""
        return self


class Uniform(Sampler):
    kind: str = "uniform"

    def chances(self, rates: np.ndarray, step: int) -> np.ndarray:
        return _tempered(rates, 0.0)


class Proportional(Sampler):
    kind: str = "proportional"
    alpha: NonNegativeFloat = 1.0

    def chances(self, rates: np.ndarray, step: int) -> np.ndarray:
        return _tempered(rates, self.alpha)


class Annealing(Sampler):
    """Evens out the datasets as training goes on (Stickland and Murray, 2019).

    As in Model Garden, epochs count from 0, so alpha is above 1 in the first and 1 in the second.
    """

    kind: str = "annealing"
    steps_per_epoch: PositiveInt | None = None
    total_steps: PositiveInt | None = None

    def resolved(self, steps_per_epoch: int, steps: int) -> Self:
        lengths = {"steps_per_epoch": steps_per_epoch, "total_steps": steps}
        return self.model_copy(update=lengths | self.model_dump(exclude_none=True))

    def chances(self, rates: np.ndarray, step: int) -> np.ndarray:
        if not (self.steps_per_epoch and self.total_steps and self.total_steps > self.steps_per_epoch):
            return _tempered(rates, 1.0)  # one epoch leaves nothing to anneal over
        epoch, epochs = step // self.steps_per_epoch, self.total_steps / self.steps_per_epoch
        return _tempered(rates, max(0.2, 1 - 0.8 * (epoch - 1) / (epochs - 1)))


def _tempered(rates: np.ndarray, alpha: float) -> np.ndarray:
    powers = (rates / rates.max()) ** alpha  # scaled first, so that no alpha overflows
    return powers / powers.sum()


SAMPLERS: dict[str, type[Sampler]] = {
    "uniform": Uniform,
    "proportional": Proportional,
    "annealing": Annealing,
}
AnySampler = Annotated[SerializeAsAny[Sampler], of_kind(SAMPLERS, default="proportional")]
