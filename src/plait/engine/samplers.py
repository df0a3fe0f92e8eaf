"""Samplers turn the datasets' rates into the chance that each is drawn at a step."""

from abc import abstractmethod
from bisect import bisect_right
from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SerializeAsAny,
    model_validator,
)

from plait.errors import PlaitError, suggestion
from plait.options import Options, of_kind

Rates = Mapping[str, float]  # of the datasets that are drawn; all are positive


class Moment(NamedTuple):
    """Where a run stands."""

    step: int  # counted from 0
    steps_per_epoch: int
    steps: int


class Sampler(Options):
    kind: str

    @abstractmethod
    def chances(self, rates: Rates, moment: Moment) -> np.ndarray: ...

    def for_fewer(self) -> "Sampler":
        """One for only some of the datasets. Most kinds name them, or count on having them all."""
        if isinstance(self, Uniform | Annealing):
            return self
        return Proportional(kind="proportional", alpha=getattr(self, "alpha", 0.5))


class Uniform(Sampler):
    """Draws all datasets alike."""

    kind: str = "uniform"

    def chances(self, rates: Rates, moment: Moment) -> np.ndarray:
        return _tempered(rates, 0.0)


class Proportional(Sampler):
    """Draws in proportion to `rate ** alpha`."""

    kind: str = "proportional"
    alpha: NonNegativeFloat = 1.0
    """1 follows the rates, and 0 draws all alike."""
    repeats: dict[str, PositiveFloat] = {}
    """Multiplies a dataset's rate. With an alpha of 1, it makes so many passes for each of another's."""

    def chances(self, rates: Rates, moment: Moment) -> np.ndarray:
        _require_drawn(self.repeats, rates)
        return _tempered({name: rate * self.repeats.get(name, 1) for name, rate in rates.items()}, self.alpha)


class Annealing(Sampler):
    """Evens out the datasets as training goes on (Stickland and Murray, 2019).

    As in Model Garden, epochs count from 0, so alpha is above 1 in the first and 1 in the second.
    """

    kind: str = "annealing"
    steps_per_epoch: PositiveInt | None = None
    """Steps between changes of alpha. By default the run's epoch."""
    total_steps: PositiveInt | None = None
    """Steps over which alpha falls. By default the whole run."""

    def chances(self, rates: Rates, moment: Moment) -> np.ndarray:
        epoch, total = self.steps_per_epoch or moment.steps_per_epoch, self.total_steps or moment.steps
        if total <= epoch:
            return _tempered(rates, 1.0)  # one epoch leaves nothing to anneal over
        return _tempered(rates, max(0.2, 1 - 0.8 * (moment.step // epoch - 1) / (total / epoch - 1)))


class Primary(Sampler):
    """Tensor2Tensor's: the other datasets split a share equally, and the primary one has the rest."""

    primary: str | None = None
    """The dataset that has what the others leave. By default the first."""

    @abstractmethod
    def others(self, moment: Moment) -> float: ...

    def chances(self, rates: Rates, moment: Moment) -> np.ndarray:
        primary = self.primary or next(iter(rates))
        share = self.others(moment) * (len(rates) > 1)
        _require_drawn({primary: 1}, rates)
        return np.array([1 - share if name == primary else share / (len(rates) - 1) for name in rates])


class Constant(Primary):
    """The datasets other than the primary one split a fixed share equally."""

    kind: str = "constant"
    share: float = Field(default=0.5, ge=0, le=1)
    """Of the draws, for the other datasets together."""

    def others(self, moment: Moment) -> float:
        return self.share


class Exponential(Constant):
    """As `constant`, with a share that rises from a ten-thousandth of itself."""

    kind: str = "exponential"
    until: PositiveFloat = 0.5
    """When the full share is reached: a share of the run if below 1, otherwise a step."""

    def others(self, moment: Moment) -> float:
        return float(self.share * 1e-4 ** max(1 - (moment.step + 1) / _steps(self.until, moment), 0))


class Pretrain(Primary):
    """Only the primary dataset, and then only the others."""

    kind: str = "pretrain"
    until: PositiveFloat = 0.5
    """When the others take over: a share of the run if below 1, otherwise a step."""

    def others(self, moment: Moment) -> float:
        return float(moment.step + 1 > _steps(self.until, moment))


class Piecewise(Sampler):
    """Follows shares that are given for some steps."""

    kind: str = "schedule"
    knots: dict[NonNegativeInt, dict[str, NonNegativeFloat] | list[NonNegativeFloat]] = Field(min_length=1)
    """`{step: shares}`, with the datasets' shares by name or in their order; or Tensor2Tensor's text, such as
    `linear @100 0.25 0.75 @200 0.62 0.38`."""
    interpolation: Literal["step", "linear"] = "step"
    """Whether shares hold until the next knot, or move towards it."""

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: Any) -> Any:
        """Reads Tensor2Tensor's form: linear @100 0.25 0.75 @200 0.62 0.38."""
        if not (isinstance(given, Mapping) and isinstance(given.get("knots"), str)):
            return given
        (interpolation, *_), *knots = (part.split() or ["step"] for part in given["knots"].split("@"))
        return {**given, "interpolation": interpolation, "knots": {step: own for step, *own in knots}}

    def chances(self, rates: Rates, moment: Moment) -> np.ndarray:
        steps = sorted(self.knots)
        shares = np.array([self._shares(step, rates) for step in steps])
        if self.interpolation == "step":
            return shares[max(bisect_right(steps, moment.step) - 1, 0)]
        return np.array([np.interp(moment.step, steps, own) for own in shares.T])

    def _shares(self, step: int, rates: Rates) -> np.ndarray:
        if isinstance(own := self.knots[step], dict):
            _require_drawn(own, rates)
            own = [own.get(name, 0.0) for name in rates]
        if len(own) != len(rates) or not sum(own):
            raise PlaitError(
                f"sampler: the knot at {step} needs a share for each of {list(rates)}, not all 0."
            )
        return np.array(own) / sum(own)


def pick(chances: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """The dataset in whose interval each draw from [0, 1) falls. Rounding leaves no gap at the end."""
    bounds = chances.cumsum()
    return np.searchsorted(bounds / bounds[-1], draws, side="right")


def _tempered(rates: Rates, alpha: float) -> np.ndarray:
    values = np.fromiter(rates.values(), float)
    powers = (values / values.max()) ** alpha  # scaled first, so that no alpha overflows
    return powers / powers.sum()


def _steps(until: float, moment: Moment) -> float:
    return until * moment.steps if until < 1 else until


def _require_drawn(named: Mapping[str, Any], rates: Rates) -> None:
    for name in named.keys() - rates.keys():
        raise PlaitError(f"sampler: no dataset {name!r} is trained on. {suggestion(name, rates)}")


BUILT_IN = Uniform, Proportional, Annealing, Constant, Exponential, Pretrain, Piecewise
SAMPLERS: dict[str, type[Sampler]] = {kind.model_fields["kind"].default: kind for kind in BUILT_IN}
AnySampler = Annotated[SerializeAsAny[Sampler], of_kind(SAMPLERS, default="proportional")]
