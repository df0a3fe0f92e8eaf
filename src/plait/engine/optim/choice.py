"""From settings to optimizers."""

import inspect
import pkgutil
from collections.abc import Mapping
from typing import Any

import torch

from plait.engine.optim import adam
from plait.engine.optim.ftrl import FTRL
from plait.engine.parts import matches
from plait.engine.settings import OptimizerOptions, TrainOptions
from plait.engine.workload import Workload
from plait.errors import PlaitError, suggestion

Optimizer = torch.optim.Optimizer | adam.FusedAdam

OPTIMIZERS: dict[str, type[torch.optim.Optimizer]] = {
    "adamw": torch.optim.AdamW,
    "adam": torch.optim.Adam,
    "sgd": torch.optim.SGD,
    "adagrad": torch.optim.Adagrad,
    "rmsprop": torch.optim.RMSprop,
    "adafactor": torch.optim.Adafactor,
    "ftrl": FTRL,
}
ELEMENTWISE = OPTIMIZERS.keys() - {"adafactor"}  # these can update any piece of a tensor alone
ADAMS = ("adam", "adamw")
REST = "*"  # the parameters that no entry of `optimizers` claims


def settings(options: TrainOptions, workload: Workload) -> dict[str, OptimizerOptions]:
    """Complete options for each key, in the order in which they claim parameters."""
    names = [name for name, _ in workload.module.named_parameters()]
    usual = {
        part: own
        for part, own in workload.usual_optimizers().items()
        if any(matches(workload, part, n) for n in names)
    }
    ordinary = next(iter(usual.values()), {})
    base = {"kind": "adamw"} | options.optimizer.model_dump(exclude_none=True)
    given = {key: own.model_dump(exclude_none=True) for key, own in options.optimizers.items()}
    for part, own in usual.items():
        if "kind" in own and not options.optimizer.kind:
            given[part] = {"kind": own["kind"]} | given.get(part, {})
        elif own != ordinary and "learning_rate" not in base and base["kind"] in ADAMS:
            given.setdefault(part, {})

    complete = {}
    for key, own in (given | {REST: given.get(REST, {})}).items():
        merged = base | own if own.get("kind", base["kind"]) == base["kind"] else own
        if "learning_rate" not in merged:
            suiting = (hint for hint in (usual.get(key), ordinary) if hint and _suits(hint, merged["kind"]))
            default = inspect.signature(_class(merged["kind"])).parameters["lr"].default
            merged = merged | {"learning_rate": next(suiting, {}).get("learning_rate", default)}
        complete[key] = OptimizerOptions.parse(merged)
    return complete


def build(options: OptimizerOptions, groups: list[dict[str, Any]]) -> Optimizer:
    optimizer = _class(str(options.kind))
    if issubclass(optimizer, torch.optim.SparseAdam | torch.optim.LBFGS):
        raise PlaitError(f"optimizer: {options.kind} does not step on plain dense gradients. Use adam.")
    accepted = inspect.signature(optimizer).parameters
    extra: dict[str, Any] = dict(options.model_extra or {})
    for key in extra:
        if key == "lr" or key not in accepted:
            valid = ["learning_rate", *(name for name in accepted if name not in ("params", "lr"))]
            hint = suggestion("learning_rate" if key == "lr" else key, valid)
            raise PlaitError(f"optimizer: unknown key {key!r} for {options.kind}. {hint}")

    if "weight_decay" in accepted:
        for group in groups:
            if group["params"][0].ndim < 2:  # biases and the gains of normalisation layers do not decay
                group["weight_decay"] = 0.0
    if options.kind in ADAMS:
        if adam.suits(groups, extra):
            return adam.FusedAdam(groups, options.kind == "adamw", lr=options.learning_rate, **extra)
        extra.setdefault("fused", not extra.get("foreach"))
    try:
        return optimizer(groups, lr=options.learning_rate, **extra)  # type: ignore[call-arg]
    except (TypeError, ValueError) as error:
        raise PlaitError(f"optimizer: {options.kind} refused its options: {error}") from None


def _suits(hint: Mapping[str, Any], kind: str) -> bool:
    return kind == hint["kind"] if "kind" in hint else kind in ADAMS


def _class(kind: str) -> type[torch.optim.Optimizer]:
    if kind in OPTIMIZERS:
        return OPTIMIZERS[kind]
    try:
        found = pkgutil.resolve_name(kind) if "." in kind or ":" in kind else None
    except (ImportError, AttributeError, ValueError) as error:
        raise PlaitError(f"optimizer: cannot import {kind!r}: {error}") from None
    if not (isinstance(found, type) and issubclass(found, torch.optim.Optimizer)):
        hint = f"{suggestion(kind, OPTIMIZERS)} The import path of an optimizer class also works."
        raise PlaitError(f"optimizer: unknown kind {kind!r}. {hint}")
    return found
