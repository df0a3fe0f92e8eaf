"""One optimizer for each part of the model, all fed by the same backward pass."""

import inspect
import pkgutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from plait.engine.settings import OptimizerOptions, TrainOptions
from plait.engine.sharding import is_sharded, like
from plait.engine.weights import gathered
from plait.engine.workload import Workload
from plait.errors import PlaitError, suggestion

OPTIMIZERS: dict[str, type[torch.optim.Optimizer]] = {
    "adamw": torch.optim.AdamW,
    "adam": torch.optim.Adam,
    "sgd": torch.optim.SGD,
    "adagrad": torch.optim.Adagrad,
    "rmsprop": torch.optim.RMSprop,
    "adafactor": torch.optim.Adafactor,
}
REST = "*"  # the parameters that no entry of `optimizers` claims


class Optimizers:
    def __init__(self, workload: Workload, options: TrainOptions) -> None:
        self.settings = _settings(options, workload.learning_rates())
        self.parameters = {name: p for name, p in workload.module.named_parameters() if p.requires_grad}

        if not self.parameters:
            raise PlaitError("freeze: every parameter is frozen, so there is nothing to train.")
        for key in options.optimizers:
            require_match(workload, key, "optimizers")

        # By key, then by whether they decay and by their part: sharded ones cannot share a group with others.
        claimed: dict[str, dict[tuple[bool, bool], list[nn.Parameter]]] = {}
        for name, parameter in self.parameters.items():
            key = next(key for key in self.settings if matches(workload, key, name))
            group = parameter.ndim > 1, workload.part_of(name) == "encoder"
            claimed.setdefault(key, {}).setdefault(group, []).append(parameter)
            if is_sharded(parameter) and self.settings[key].kind not in OPTIMIZERS.keys() - {"adafactor"}:
                raise PlaitError(
                    f"shard: {self.settings[key].kind} cannot update a sharded encoder. Use adamw."
                )
        self.by_key = {key: _build(self.settings[key], groups) for key, groups in claimed.items()}
        self.fused = all(optimizer.defaults.get("fused") for optimizer in self.by_key.values())
        self._dense: dict[nn.Parameter, Tensor] = {}  # zeros between steps, for gradients that come sparse

    def learning_rate(self) -> float:
        """That of the optimizer with the first parameter, which in an experiment is the encoder's."""
        return self.settings[next(iter(self.by_key))].learning_rate or 0.0

    def update(self, factor: float, skip: Tensor | bool) -> None:
        """Step at `factor` times each learning rate. A parameter with no gradient keeps its bits."""
        touched = [
            self._densify(p) for p in self.parameters.values() if p.grad is not None and p.grad.is_sparse
        ]
        for key, optimizer in self.by_key.items():
            for group in optimizer.param_groups:
                group["lr"] = (self.settings[key].learning_rate or 0.0) * factor
            if isinstance(skip, Tensor):  # fused optimizers read this on the device, as for `GradScaler`
                vars(optimizer)["found_inf"] = skip.float()
            if skip is not True:
                optimizer.step()
            optimizer.zero_grad()
        for dense, rows in touched:
            dense.index_fill_(0, rows, 0.0)

    def state(self, keep: bool) -> dict[str, Any]:
        """With whole tensors, so that it loads on any number of processes. All must ask together."""
        states = {key: optimizer.state_dict() for key, optimizer in self.by_key.items()}
        for state in states.values():  # in one order everywhere, and whenever each was first used
            state["state"] = dict(sorted(state["state"].items()))
        return dict(tree_map_only(Tensor, lambda own: gathered({"": own}, keep).get(""), states))

    def restore(self, states: dict[str, Any]) -> None:
        for key, optimizer in self.by_key.items():
            parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
            for number, own in states[key]["state"].items():
                own.update(tree_map_only(Tensor, partial(like, model=parameters[number]), own))
            optimizer.load_state_dict(states[key])

    def _densify(self, parameter: nn.Parameter) -> tuple[Tensor, Tensor]:
        assert parameter.grad is not None
        if parameter not in self._dense:
            self._dense[parameter] = torch.zeros_like(parameter)
        rows = parameter.grad.indices()[0]
        parameter.grad = self._dense[parameter].index_copy_(0, rows, parameter.grad.values())
        return parameter.grad, rows


@contextmanager
def frozen(workload: Workload, keys: Sequence[str]) -> Iterator[None]:
    for key in keys:
        require_match(workload, key, "freeze")
    named = workload.module.named_parameters()
    chosen = [p for name, p in named if p.requires_grad and any(matches(workload, key, name) for key in keys)]
    for parameter in chosen:
        parameter.requires_grad_(False)
    try:
        yield
    finally:
        for parameter in chosen:
            parameter.requires_grad_(True)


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


def _settings(options: TrainOptions, rates: Mapping[str, float]) -> dict[str, OptimizerOptions]:
    """Complete options for each key, in the order in which they claim parameters."""
    base = {"kind": "adamw"} | options.optimizer.model_dump(exclude_none=True)
    given = {key: own.model_dump(exclude_none=True) for key, own in options.optimizers.items()}
    if "learning_rate" not in base and base["kind"] in ("adam", "adamw"):
        given |= {part: {} for part in list(rates)[1:] if part not in given}

    settings = {}
    for key, own in (given | {REST: given.get(REST, {})}).items():
        merged = base | own if own.get("kind", base["kind"]) == base["kind"] else own
        if "learning_rate" not in merged:
            default = inspect.signature(_class(merged["kind"])).parameters["lr"].default
            suits = rates and merged["kind"] in ("adam", "adamw")
            merged = merged | {
                "learning_rate": rates.get(key, next(iter(rates.values()))) if suits else default
            }
        settings[key] = OptimizerOptions.parse(merged)
    return settings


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


def _build(
    options: OptimizerOptions, groups: Mapping[tuple[bool, bool], list[nn.Parameter]]
) -> torch.optim.Optimizer:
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
    if options.kind in ("adam", "adamw"):
        extra.setdefault("fused", not extra.get("foreach"))

    # Biases and the gains of normalisation layers do not decay.
    no_decay = {"weight_decay": 0.0} if "weight_decay" in accepted else {}
    listed = [{"params": own} | ({} if decays else no_decay) for (decays, _), own in groups.items()]
    try:
        return optimizer(listed, lr=options.learning_rate, **extra)  # type: ignore[call-arg]
    except (TypeError, ValueError) as error:
        raise PlaitError(f"optimizer: {options.kind} refused its options: {error}") from None
