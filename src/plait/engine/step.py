"""One step: the passes, the gradient's conditioning, and the update."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from plait.engine import devices, gradients
from plait.engine.balancing import Balancing
from plait.engine.crew import Crew
from plait.engine.feed import Prepared
from plait.engine.guard import Guard
from plait.engine.mixture import Mixture
from plait.engine.optim.optimizers import Optimizers
from plait.engine.passes import Passes, Scales
from plait.engine.sharding import is_sharded, whole
from plait.engine.tally import Tally
from plait.engine.workload import Batch
from plait.errors import PlaitError, listing


class Stepped(NamedTuple):
    loss: Tensor
    weights: dict[str, float]  # the balancer's, for each task that was present


class Stepper:
    def __init__(self, crew: Crew, optimizers: Optimizers, mixture: Mixture, device: torch.device) -> None:
        self.crew, self.optimizers, self.options, self.device = crew, optimizers, mixture.options, device
        self.parameters: list[Tensor] = list(optimizers.parameters.values())
        waits = devices.waits(device) or not optimizers.fused
        self.guard = Guard(device, scaled=self.options.precision == "float16", waits=waits)
        self.passes = Passes(crew, self.parameters, self.guard, self.options)
        self.balancing = Balancing(self.passes, mixture)

    def step(self, prepared: Prepared, rate: float, tally: Tally) -> Stepped:
        """Update the weights at `rate` times each learning rate."""
        (plan, share), crew, passes, sees = prepared, self.crew, self.passes, self.options.balancer.sees
        if not crew.workload.module.training:
            crew.workload.module.train()
        scales = passes.scales(share.batches, plan.rows)
        self._accompany(crew.fillers("train", share))

        loss = torch.zeros((), device=self.device)  # this process's part, until it is added up
        if sees == "nothing":
            weights, evidence = [1.0] * len(scales.tasks), None
            for totals in passes.forward(share.batches, plan.step, tally):
                loss += passes.descend(totals, scales.factors)
        else:
            total, evidence, found = self.balancing.descend(share.batches, plan, scales, tally)
            weights, loss = found.tolist(), loss + total / crew.processes.count
        # Where the tasks' gradients have been added up one by one, each process takes the whole penalty.
        added = sees == "gradients"
        if (penalty := crew.workload.penalty()) is not None:
            passes.backward(penalty if added else penalty / crew.processes.count)
            loss += whole(penalty) / crew.processes.count
        if added:
            loss *= crew.processes.count
        else:
            passes.add_up(loss)

        norm = gradients.condition(self.parameters, self.options, self.guard.scale, plan.step)
        skip = self.guard.inspect(loss, norm)
        if self.guard.waits and skip and self.guard.failed:
            raise self._failure(f"Step {plan.step + 1:,}", self._culprits(prepared, scales))
        self.optimizers.update(rate, skip)
        if evidence is not None:
            self.balancing.learn(share.batches, scales, evidence)
        return Stepped(loss, dict(zip(scales.tasks, weights, strict=True)))

    def check(self, step: int, tally: Tally) -> None:
        """Where steps do not wait for the device, a failure stops the updates at once and is raised here."""
        if self.guard.failed:
            culprits = [task for task in tally.entries if not tally.is_finite(task)]
            raise self._failure(f"At or before step {step:,}", culprits or list(tally.entries))

    def _accompany(self, fillers: Sequence[Batch]) -> None:
        """Go with the other processes through a sharded encoder, and add nothing."""
        if fillers:
            for totals in self.passes.forward(fillers, 0):
                self.passes.descend(totals, dict.fromkeys(totals, 0.0))
            for parameter in self.parameters:
                parameter.grad = parameter.grad if is_sharded(parameter) else None

    def _culprits(self, prepared: Prepared, scales: Scales) -> list[str]:
        """Repeat the step for each task alone. A sharded encoder cannot be run so freely."""
        self.crew.workload.module.zero_grad()
        if self.crew.sharded is not None:
            return scales.tasks
        found, sums = [], self.passes.measure(prepared.share.batches, prepared.plan.step)
        for task in scales.tasks:
            own = {term: factor for term, factor in scales.factors.items() if term[0] == task}
            theirs = self.passes.by_task(
                self.passes.forward(prepared.share.batches, prepared.plan.step), own
            )[task]
            values = [torch.tensor([sums[term] for term in own]), *(g.sum() for g in theirs if g is not None)]
            found += [] if all(value.isfinite().all() for value in values) else [task]
        return found or scales.tasks

    def _failure(self, when: str, tasks: Sequence[str]) -> PlaitError:
        self.crew.workload.module.zero_grad()
        return PlaitError(
            f"{when}: the loss or gradient of {listing(tasks)} is not finite. The weights did not take it. "
            "Lower the learning rate, or look for extreme values in the data."
        )
