"""`plait.Trainer`."""

from collections.abc import Callable, Mapping
from os import PathLike
from typing import Any

from torch import Tensor, nn

from plait.engine.devices import choose_device
from plait.engine.evaluation import evaluate
from plait.engine.loop import Training
from plait.engine.run import opened
from plait.engine.settings import TrainOptions
from plait.engine.workload import Scores
from plait.trainer.task import Task
from plait.trainer.workload import ModuleWorkload


class Trainer:
    """Trains a `ModuleDict` of per-task networks, or one network that returns a dict or a single output.

    `options` are the keys of an experiment's `train` section. `parts` names submodules for `optimizers`.
    `penalty` returns a loss on the parameters, which counts once a step.
    """

    def __init__(
        self,
        network: nn.Module,
        tasks: Mapping[str, Task],
        output: str | PathLike[str] | None = None,
        *,
        parts: Mapping[str, nn.Module] | None = None,
        penalty: Callable[[], Tensor] | None = None,
        **options: Any,
    ) -> None:
        self.output, self.options = output, TrainOptions.parse(options)
        self.workload = ModuleWorkload(network, tasks, parts or {}, penalty, self.options.batch_size)

    def train(self, *, evaluate: bool = True, restart: bool = False) -> dict[str, Any]:
        """Returns the run's results, and leaves the network with the selected weights."""
        tasks = {
            name: {"weight": task.weight, "metric": task.metric} for name, task in self.workload.tasks.items()
        }
        with opened(self.output, restart) as run:
            return Training(self.workload, self.options, run).train({"tasks": tasks}, evaluate)

    def evaluate(self, split: str = "validation") -> Scores:
        """Score the network as it stands."""
        self.workload.module.to(choose_device(self.options.device))
        return evaluate(self.workload, split, self.options.micro_batch_size)
