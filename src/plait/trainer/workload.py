"""A user's module and tasks, as the engine trains and scores them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from torch import Tensor, nn

from plait.engine.workload import Batch, Goal, Outcome, Rows, Seen, Source, Workload
from plait.errors import PlaitError, suggestion, within
from plait.trainer.datasets import follow_torch_seed, shared_datasets
from plait.trainer.elements import Elements, moved
from plait.trainer.metrics import observe, score
from plait.trainer.task import Task


class ModuleWorkload(Workload):
    def __init__(
        self,
        network: nn.Module,
        tasks: Mapping[str, Task],
        parts: Mapping[str, nn.Module],
        penalty: Callable[[], Tensor] | None,
        batch_size: int,
    ) -> None:
        self.module, self.tasks, self._penalty, self.batch_size = network, tasks, penalty, batch_size
        self.parts = parts
        self.datasets = shared_datasets(tasks)
        self.sources = {
            name: Source({d.split: len(d.rows)}, d.rate, d.batch_size) for name, d in self.datasets.items()
        }
        self.goals = {name: self._goal(name, task) for name, task in tasks.items()}
        owners = {id(parameter): part for part, module in parts.items() for parameter in module.parameters()}
        self._parts = {
            name: owners.get(id(p), name.partition(".")[0]) for name, p in network.named_parameters()
        }
        # A subclass with a `forward` of its own is one network, not one for each task.
        self._per_task = isinstance(network, nn.ModuleDict) and type(network).forward is nn.Module.forward

    def _goal(self, name: str, task: Task) -> Goal:
        merits = {key: merit for key, metric in task.all_metrics().items() if (merit := metric.merit(key))}
        if task.metric not in ("loss", *merits):
            hint = 'Wrap it: plait.Metric(function, better="higher").' if task.metric in task.metrics else ""
            raise PlaitError(
                f"task {name!r}: cannot select by {task.metric!r}. {hint or suggestion(task.metric, merits)}"
            )
        if not 0 <= task.weight < float("inf"):
            raise PlaitError(f"task {name!r}: its weight must be 0 or above, not {task.weight}.")
        own = [key for key, dataset in self.datasets.items() if name in dataset.tasks]
        return Goal(own, task.weight, task.metric, merits)

    def prepare(self, split: str, rows: Rows, most: int | None, seed: int | None = None) -> list[Batch]:
        if split == "train":
            follow_torch_seed()
        batches = []
        for name, own in rows.items():
            size = most or self.datasets[name].batch_size or self.batch_size
            batches += [self._batch(name, own[start : start + size]) for start in range(0, len(own), size)]
        return [batch for batch in batches if batch.rows]

    def _batch(self, name: str, rows: np.ndarray) -> Batch:
        dataset = self.datasets[name]
        inputs, labels, sample_weight = dataset.fetch(rows)
        elements: dict[str, Elements] = {}
        batch = Batch({}, {}, (inputs, elements))
        for task in dataset.tasks:
            with within(f"task {task!r}"):
                own = Elements.of(task, self.tasks[task], labels, sample_weight, len(rows))
            weight, labelled = own.weights.sum().item(), own.labelled_rows()
            if (weight and self.tasks[task].weight) if dataset.split == "train" else labelled:
                elements[task], batch.rows[task] = own, labelled
                batch.weights.update({(task, "loss"): weight} if weight else {})
        return batch

    def forward(self, batch: Batch) -> Outcome:
        device = next(self.module.parameters()).device
        inputs, elements = batch.content
        heads = {task: self.tasks[task].head or task for task in elements}
        outputs = self._outputs(moved(inputs, device), list(dict.fromkeys(heads.values())))
        outcome = Outcome({}, {})
        for task, head in heads.items():
            own = elements[task].to(device)
            if device.type != "cpu" and isinstance(loss := self.tasks[task].loss, nn.Module):
                loss.to(device)  # it may hold class weights
            with within(f"task {task!r}"):
                if (task, "loss") in batch.weights:
                    outcome.totals[task, "loss"] = own.total(self.tasks[task], outputs[head])
                outcome.seen[task] = observe(self.tasks[task], own, outputs[head])
        return outcome

    def _outputs(self, inputs: Any, heads: Sequence[str]) -> Mapping[str, Any]:
        found: Any = self.module if self._per_task else self.module(inputs)
        if not self._per_task and not isinstance(found, Mapping):
            return dict.fromkeys(heads, found)
        for head in heads:
            if head not in found:
                raise PlaitError(
                    f"The network has nothing for {head!r}. Set the task's `head`. {suggestion(head, found)}"
                )
        if self._per_task:
            return _run_shared({head: _layers(found[head]) for head in heads}, inputs)
        return found

    def score(self, task: str, seen: Sequence[Seen], brief: bool) -> dict[str, Any]:
        with within(f"task {task!r}"):
            return score(self.tasks[task], seen)

    def penalty(self) -> Tensor | None:
        return self._penalty() if self._penalty else None

    def stacks(self) -> list[nn.Module]:
        return [self.parts.get("encoder", self.module)]

    def to_shard(self) -> nn.Module:
        if "encoder" not in self.parts:
            raise PlaitError(
                'shard: name the shared module that is to be sharded, as parts={"encoder": module}.'
            )
        return self.parts["encoder"]

    def lazy_tables(self) -> list[Tensor]:
        tables = (own for own in self.module.modules() if isinstance(own, nn.Embedding | nn.EmbeddingBag))
        return [table.weight for table in tables if table.sparse]

    def part_of(self, parameter: str) -> str:
        return self._parts[parameter]


def _layers(module: nn.Module) -> list[nn.Module]:
    plain = type(module) is nn.Sequential and not module._forward_hooks and not module._forward_pre_hooks
    return list(module) if plain else [module]  # type: ignore[call-overload]


def _run_shared(chains: Mapping[str, list[nn.Module]], inputs: Any) -> dict[str, Any]:
    """Run chains of layers. A start that several have in common runs once."""
    outputs = {name: inputs for name, layers in chains.items() if not layers}
    branches: dict[nn.Module, dict[str, list[nn.Module]]] = {}
    for name, layers in chains.items():
        if layers:
            branches.setdefault(layers[0], {})[name] = layers[1:]
    for layer, rest in branches.items():
        forks = len(branches) + len(outputs) > 1 and isinstance(inputs, Tensor)
        outputs |= _run_shared(rest, layer(inputs.clone() if forks else inputs))  # it may work in place
    return outputs
