"""`plait.Trainer`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from os import PathLike
from typing import Any

from torch import Tensor, nn

from plait.console import SPEAKS
from plait.engine import evaluation, loop
from plait.engine.crew import Crew
from plait.engine.devices import choose_device
from plait.engine.loggers import Callback
from plait.engine.processes import join
from plait.engine.run import Run, opened
from plait.engine.settings import TrainOptions
from plait.engine.watch import watch
from plait.engine.weights import distinct
from plait.engine.workload import Scores
from plait.errors import PlaitError, suggestion
from plait.report import write_report
from plait.trainer.task import Task
from plait.trainer.workload import ModuleWorkload


class Trainer:
    """Trains a `ModuleDict` of per-task networks, or one network that returns a dict or a single output.

    `options` are the keys of an experiment's `train` section. `parts` names submodules for `optimizers`.
    `penalty` returns a loss on the parameters, which counts once a step. Each callback is given
    each log line.
    """

    def __init__(
        self,
        network: nn.Module,
        tasks: Mapping[str, Task],
        output: str | PathLike[str] | None = None,
        *,
        parts: Mapping[str, nn.Module] | None = None,
        penalty: Callable[[], Tensor] | None = None,
        callbacks: Sequence[Callback] = (),
        **options: Any,
    ) -> None:
        self.output, self.callbacks, self.options = output, callbacks, TrainOptions.parse(options)
        self.workload = ModuleWorkload(network, tasks, parts or {}, penalty, self.options.batch_size)

    def train(self, *, evaluate: bool = True, restart: bool = False) -> dict[str, Any]:
        """Start or resume. Returns the run's results, and leaves the network with the selected weights."""
        tasks = {name: task.settings() for name, task in self.workload.tasks.items()}
        with opened(self.output) as run:
            results = loop.train(
                self.workload,
                self.options,
                run,
                config={"tasks": tasks},
                identity={} if run.temporary else {"tasks": tasks} | self._identity(),
                validate=evaluate,
                restart=restart,
                callbacks=self.callbacks,
            )
            if self.output is not None and SPEAKS:
                write_report(run.path)
            return results

    def evaluate(self, split: str = "validation") -> Scores:
        """Score the network as it stands. Under `torchrun`, every process must call this."""
        splits = {dataset.split for dataset in self.workload.datasets.values()}
        if split not in splits:
            raise PlaitError(f"No task has a {split!r} split. {suggestion(split, splits)}")
        device = choose_device(self.options.device)
        crew = Crew(self.workload, join(device), self.options.micro_batch_size)
        crew.place(device, self.options.shard)
        return evaluation.evaluate(crew, split)

    def watch(self, timeout: float = 3600) -> Iterator[dict[str, Any]]:
        """Score the checkpoints that another process writes to `output`, and yield a log line for each."""
        if self.output is None:
            raise PlaitError("Give the trainer the `output` folder that is to be watched.")
        self.workload.module.to(choose_device(self.options.device))
        return watch(Run(self.output), lambda: (self.workload, self.options), timeout)

    def _identity(self) -> dict[str, Any]:
        data = {name: dataset.fingerprint() for name, dataset in self.workload.datasets.items()}
        shapes = {name: list(tensor.shape) for name, tensor in distinct(self.workload.module).items()}
        return {"data": data, "network": shapes}
