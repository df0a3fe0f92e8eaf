"""The `train` section of an experiment, which is also the keyword arguments of `plait.Trainer`."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from plait.engine.balancers import AnyBalancer, Balancer
from plait.engine.samplers import AnySampler, Proportional
from plait.engine.schedules import AnySchedule, Linear
from plait.options import Names, Options, listed


class OptimizerOptions(Options):
    """Further keys, such as `weight_decay` or `momentum`, go to the optimizer's constructor."""

    model_config = ConfigDict(extra="allow")

    kind: str | None = None
    learning_rate: NonNegativeFloat | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, given: Any) -> Any:
        return {"kind": given} if isinstance(given, str) else given


class AverageOptions(Options):
    decay: float = Field(default=0.99, gt=0, lt=1)
    start_step: NonNegativeInt = 0
    dynamic: bool = True
    """Decay less at first, so that the first weights are soon forgotten."""

    @model_validator(mode="before")
    @classmethod
    def _from_decay(cls, given: Any) -> Any:
        return {"decay": given} if isinstance(given, float) else given


# These change how long a run is, where it runs and what it records, so a run may resume with others.
FREE_TO_CHANGE = {
    "epochs",
    "steps",
    "patience",
    "log_every",
    "eval_every",
    "affinity_every",
    "checkpoint_every",
    "keep_checkpoints",
}
FREE_TO_CHANGE |= {"loggers", "device", "micro_batch_size", "workers", "shard", "recompute"}


class TrainOptions(Options):
    """What is left as `None` here is derived from the model and the data."""

    epochs: PositiveFloat | None = None
    steps: PositiveInt | None = None
    batch_size: PositiveInt = 32
    micro_batch_size: PositiveInt | None = None
    mixing: Literal["interleaved", "joint", "mixed"] = "interleaved"
    sampler: AnySampler = Proportional(alpha=0.5)
    balancer: AnyBalancer = Balancer()
    aggregate: Literal["sum", "task_mean", "token_mean"] = "sum"
    optimizer: OptimizerOptions = OptimizerOptions()
    optimizers: dict[str, OptimizerOptions] = {}
    schedule: AnySchedule = Linear(warmup=0.1)
    clip_value: PositiveFloat | None = None
    clip_tensor_norm: PositiveFloat | None = None
    clip_norm: PositiveFloat | None = 1.0
    noise_multiplier: NonNegativeFloat = 0.0
    freeze: Names = []
    trained_layers: NonNegativeInt | None = None
    layer_decay: float = Field(default=1.0, gt=0, le=1)
    pull: NonNegativeFloat = 0.0
    moving_average: AverageOptions | None = None
    warm_start: Path | None = None
    warm_start_parts: Names = []
    seed: NonNegativeInt = 0

    log_every: PositiveInt = 50
    eval_every: PositiveInt | None = None
    affinity_every: NonNegativeInt | None = None
    checkpoint_every: PositiveInt = 500
    keep_checkpoints: PositiveInt = 2
    select: Names = ["mean"]
    patience: PositiveInt | None = None
    loggers: Annotated[list[Literal["tensorboard", "mlflow"]], BeforeValidator(listed)] = ["tensorboard"]

    device: Annotated[str, BeforeValidator(str)] = "auto"
    precision: Literal["float32", "bfloat16", "float16"] = "float32"
    workers: NonNegativeInt = 0
    shard: bool = False
    recompute: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.epochs and self.steps:
            raise ValueError("give `epochs` or `steps`, not both.")
        if self.noise_multiplier and not self.clip_norm:
            raise ValueError("noise is a multiple of `clip_norm`, so set that too.")
        return self

    def identity(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude=FREE_TO_CHANGE)
