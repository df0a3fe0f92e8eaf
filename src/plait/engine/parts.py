"""Picking out parameters: by part, name or pattern, and by their depth in an encoder."""

from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase

from torch import Tensor, nn

from plait.engine.settings import TrainOptions
from plait.engine.sharding import blocks
from plait.engine.workload import Workload
from plait.errors import PlaitError, suggestion


def matches(workload: Workload, key: str, parameter: str) -> bool:
    """Whether a part's name, a module's name or a pattern such as `*.bias` covers a parameter."""
    return (
        key == workload.part_of(parameter) or fnmatchcase(parameter, key) or parameter.startswith(f"{key}.")
    )


def require_match(workload: Workload, key: str, setting: str) -> None:
    names = [name for name, _ in workload.module.named_parameters()]
    if not any(matches(workload, key, name) for name in names):
        parts = dict.fromkeys(map(workload.part_of, names))
        raise PlaitError(
            f"{setting}: {key!r} is no part of the model, and matches no parameter name such as "
            f"{names[0]!r}. {suggestion(key, parts)}"
        )


def depths(workload: Workload, setting: str) -> dict[Tensor, int]:
    """How many blocks lie above each parameter of an encoder. Embeddings lie below them all."""
    found: dict[Tensor, int] = {}
    for stack in workload.stacks():
        layers = blocks(stack)
        own = {p: len(layers) - 1 - n for n, layer in enumerate(layers) for p in layer.parameters()}
        tables = {module.weight for module in stack.modules() if isinstance(module, nn.Embedding)}
        outside = len(layers)  # until the first block has gone by; what follows the blocks is at the top
        if layers:
            for parameter in stack.parameters():
                outside = 0 if parameter in own else outside
                found[parameter] = own.get(parameter, len(layers) if parameter in tables else outside)
    if not found:
        raise PlaitError(f"{setting}: the model has no encoder with a stack of layers.")
    return found


@contextmanager
def frozen(workload: Workload, options: TrainOptions) -> Iterator[None]:
    for key in options.freeze:
        require_match(workload, key, "freeze")
    named = workload.module.named_parameters()
    chosen: list[Tensor] = [
        p for name, p in named if any(matches(workload, key, name) for key in options.freeze)
    ]
    if options.trained_layers is not None:
        chosen += [
            p for p, depth in depths(workload, "trained_layers").items() if depth >= options.trained_layers
        ]
    chosen = [parameter for parameter in chosen if parameter.requires_grad]
    for parameter in chosen:
        parameter.requires_grad_(False)
    try:
        yield
    finally:
        for parameter in chosen:
            parameter.requires_grad_(True)


def keep_what_applies(options: TrainOptions, workload: Workload) -> None:
    """For a model with only some of an experiment's tasks: drop the settings for parts that it lacks."""
    names = [name for name, _ in workload.module.named_parameters()]
    keys = [*options.freeze, *options.optimizers, *options.warm_start_parts]
    if absent := {key for key in keys if not any(matches(workload, key, name) for name in names)}:
        options.freeze = [key for key in options.freeze if key not in absent]
        options.optimizers = {key: own for key, own in options.optimizers.items() if key not in absent}
        if options.warm_start_parts and set(options.warm_start_parts) <= absent:
            options.warm_start = None
        options.warm_start_parts = [key for key in options.warm_start_parts if key not in absent]
    if not workload.stacks():
        options.trained_layers, options.layer_decay, options.pull, options.shard = None, 1.0, 0.0, False
