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
    """`adamw` (the default), `adam`, `sgd`, `adagrad`, `rmsprop`, `adafactor`, `ftrl`, or the import path of
    an optimizer class."""
    learning_rate: NonNegativeFloat | None = None
    """With Adam or AdamW, each part of the model has a default of its own. Otherwise it is torch's."""

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, given: Any) -> Any:
        return {"kind": given} if isinstance(given, str) else given


class AverageOptions(Options):
    decay: float = Field(default=0.99, gt=0, lt=1)
    """The share of the average that each step keeps. A lone number stands for it."""
    start_step: NonNegativeInt = 0
    """Until then, the average is the weights themselves."""
    dynamic: bool = True
    """After k updates the decay is at most (1 + k) / (10 + k), so the first weights are soon forgotten."""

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
    """The run's length. By default 2.5, and more on small data."""
    steps: PositiveInt | None = None
    """The run's length, in place of `epochs`."""
    batch_size: PositiveInt = 32
    """Rows per drawn dataset per step, over all processes together. Tables have a larger default."""
    micro_batch_size: PositiveInt | None = None
    """The most rows in one pass. It bounds memory and changes no result."""
    mixing: Literal["interleaved", "joint", "mixed"] = "interleaved"
    """A step takes a batch of one drawn dataset, a batch of each, or rows drawn one by one."""
    sampler: AnySampler = Proportional(alpha=0.5)
    """How often each dataset is drawn. `joint` mixing draws none."""
    balancer: AnyBalancer = Balancer()
    """Weighs the tasks' losses or gradients as the run goes."""
    aggregate: Literal["sum", "task_mean", "token_mean"] = "sum"
    """The tasks' losses are added, averaged over the tasks in the step, or all divided by the weight of all
    tasks together."""
    optimizer: OptimizerOptions = OptimizerOptions()
    """For every parameter that `optimizers` leaves."""
    optimizers: dict[str, OptimizerOptions] = {}
    """Optimizers by part (`encoder`, `body`, `heads`, `wide`), by module name or by a pattern on parameter
    names."""
    schedule: AnySchedule = Linear(warmup=0.1)
    """Multiplies every learning rate."""
    clip_value: PositiveFloat | None = None
    """Bounds each element of the gradient."""
    clip_tensor_norm: PositiveFloat | None = None
    """Bounds the norm of each parameter's gradient."""
    clip_norm: PositiveFloat | None = 1.0
    """Bounds the norm of the whole gradient. `null` turns it off."""
    noise_multiplier: NonNegativeFloat = 0.0
    """Adds Gaussian noise to the gradient, with a deviation of this times `clip_norm`. It gives no privacy
    guarantee."""
    freeze: Names = []
    """Parts, module names or patterns that are not trained."""
    trained_layers: NonNegativeInt | None = None
    """Only so many of the encoder's top blocks learn, with what lies above them."""
    layer_decay: float = Field(default=1.0, gt=0, le=1)
    """Each block of the encoder learns at this share of the rate of the one above."""
    pull: NonNegativeFloat = 0.0
    """Each update moves pretrained weights back by this times the learning rate of their distance from the
    first ones."""
    moving_average: AverageOptions | None = None
    """Evaluate and keep an average of the weights."""
    warm_start: Path | None = None
    """A run, checkpoint, model folder or safetensors file to take the first weights from, by name."""
    warm_start_parts: Names = []
    """Take only these parts, module names or patterns from `warm_start`."""
    seed: NonNegativeInt = 0
    """Decides new weights, the rows of each step, dropout and augmentation."""

    log_every: PositiveInt = 50
    """Steps between lines of the log."""
    eval_every: PositiveInt | None = None
    """Steps between validations. By default whole epochs, between 100 and 5,000 steps. The last step is
    always validated."""
    affinity_every: NonNegativeInt | None = None
    """Steps between samples of the tasks' affinities. By default rare enough to cost 2% of the time; 0 is
    never."""
    checkpoint_every: PositiveInt = 500
    """Steps between checkpoints. The last step always has one. Tables have a larger default."""
    keep_checkpoints: PositiveInt = 2
    """Older ones go once the new one is on disk. With 1 there is none to fall back on."""
    select: Names = ["mean"]
    """What picks the validation that becomes the model: `mean`, a metric such as `intent/accuracy`, or a list
    to average."""
    patience: PositiveInt | None = None
    """Stop after so many validations with no improvement."""
    loggers: Annotated[list[Literal["tensorboard", "mlflow"]], BeforeValidator(listed)] = ["tensorboard"]
    """Where the log goes, besides `metrics.jsonl`."""

    device: Annotated[str, BeforeValidator(str)] = "auto"
    """A torch device. `auto` is CUDA if there is any, with a GPU for each process, and otherwise the CPU."""
    precision: Literal["float32", "bfloat16", "float16"] = "float32"
    """Of training passes; `float16` has loss scaling. Weights and evaluation stay in float32."""
    workers: NonNegativeInt = 0
    """Processes that prepare batches ahead. They help datasets of your own that decode or augment, and change
    no result."""
    shard: bool = False
    """Spread the encoder's weights, gradients and optimizer state over the processes, with FSDP2."""
    recompute: bool = False
    """Activation checkpointing: each block of the encoder runs again in the backward pass."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.epochs and self.steps:
            raise ValueError("give `epochs` or `steps`, not both.")
        if self.noise_multiplier and not self.clip_norm:
            raise ValueError("noise is a multiple of `clip_norm`, so set that too.")
        return self

    def identity(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude=FREE_TO_CHANGE)
