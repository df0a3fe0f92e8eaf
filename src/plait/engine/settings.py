"""The `train` section of an experiment, which is also the keyword arguments of `plait.Trainer`."""

from typing import Any, Literal, Self

from pydantic import (
    ConfigDict,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from plait.engine.samplers import AnySampler, Proportional
from plait.engine.schedules import AnySchedule, Linear
from plait.options import Names, Options


class OptimizerOptions(Options):
    """Further keys, such as `weight_decay` or `momentum`, go to the optimizer's constructor."""

    model_config = ConfigDict(extra="allow")

    kind: str | None = None
    learning_rate: NonNegativeFloat | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, given: Any) -> Any:
        return {"kind": given} if isinstance(given, str) else given


class TrainOptions(Options):
    """What is left as `None` here is derived from the model and the data."""

    epochs: PositiveFloat | None = None
    steps: PositiveInt | None = None
    batch_size: PositiveInt = 32
    micro_batch_size: PositiveInt | None = None
    mixing: Literal["interleaved", "joint", "mixed"] = "interleaved"
    sampler: AnySampler = Proportional(alpha=0.5)
    balancer: Literal["sum"] = "sum"
    optimizer: OptimizerOptions = OptimizerOptions()
    optimizers: dict[str, OptimizerOptions] = {}
    schedule: AnySchedule = Linear(warmup=0.1)
    clip_norm: PositiveFloat | None = 1.0
    seed: NonNegativeInt = 0
    log_every: PositiveInt = 50
    eval_every: PositiveInt | None = None
    select: Names = ["mean"]
    device: str = "auto"

    @model_validator(mode="after")
    def _one_length(self) -> Self:
        if self.epochs and self.steps:
            raise ValueError("give `epochs` or `steps`, not both.")
        return self
