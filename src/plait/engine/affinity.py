"""Whether tasks pull the shared weights the same way: the cosines between their gradients."""

import math
from typing import Any

import numpy as np

from plait.engine.jacobian import Gradients, Jacobian
from plait.engine.mixture import Mixture
from plait.engine.passes import Passes
from plait.engine.sharding import keeping_buffers
from plait.errors import PlaitError

TIME_SHARE = 0.02  # of the run, by default
NUMBERS_AT_ONCE = 2**28  # in the gradients that one sample holds; with more, it takes some of the tasks
MOST_TASKS = 12


class Affinity:
    """Samples are extra passes between steps, on rows and dropout of their own, so they change no result."""

    def __init__(self, passes: Passes, mixture: Mixture) -> None:
        self.passes, self.mixture, options = passes, mixture, passes.options
        self.tasks = passes.crew.workload.trained_tasks()
        fitting = NUMBERS_AT_ONCE // sum(parameter.numel() for parameter in passes.parameters)
        self.count = min(len(self.tasks), max(fitting, 2), MOST_TASKS)
        if options.affinity_every and options.shard:
            raise PlaitError("affinity_every: a sharded encoder cannot make the extra passes. Set it to 0.")

        # A task's sample costs about a step on one dataset.
        per_step = len(mixture.names) if options.mixing == "joint" else 1
        if fitting and not options.shard:
            usual = 10 * math.ceil(self.count / per_step / TIME_SHARE / 10)
        else:
            usual = 0
        if self.count < 2:
            self.every = 0
        else:
            self.every = usual if options.affinity_every is None else options.affinity_every

    def sample(self, step: int) -> dict[str, Any] | None:
        """`norms` and `cosines`, if a sample is due once so many steps are done."""
        if not self.every or (step + self.every // 2) % self.every:
            return None
        passes, goals = self.passes, self.passes.crew.workload.goals
        random = np.random.default_rng((passes.options.seed, 2, step))
        chosen = [self.tasks[n] for n in sorted(random.choice(len(self.tasks), self.count, replace=False))]
        sizes = zip(self.mixture.names, self.mixture.sizes, self.mixture.batch_sizes, strict=True)
        rows = {name: random.choice(size, count, replace=False) for name, size, count in sizes}

        gradients: dict[str, Gradients] = {}
        with keeping_buffers(passes.crew.workload.module):
            for task in chosen:
                name = random.choice([name for name in goals[task].datasets if name in rows]).item()
                batches = passes.crew.prepare(
                    "train", {name: rows[name]}, hash((passes.options.seed, -step))
                ).batches
                own = {term: f for term, f in passes.scales(batches, rows).own.items() if term[0] == task}
                gradients |= passes.by_task(passes.forward(batches, -step), own)
        gram = passes.gram(Jacobian(list(gradients.values())))
        norms = {
            task: (n, math.sqrt(gram[n, n])) for n, task in enumerate(gradients) if 0 < gram[n, n] < math.inf
        }
        cosines = {
            a: {b: gram[m, n] / (first * second) for b, (n, second) in norms.items() if b != a}
            for a, (m, first) in norms.items()
        }
        if len(norms) > 1:
            return {"norms": {task: norm for task, (_, norm) in norms.items()}, "cosines": cosines}
        return None
