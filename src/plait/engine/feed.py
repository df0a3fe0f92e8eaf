"""The batches of each step, prepared ahead by worker processes if there are any."""

import os
import signal
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any, NamedTuple

import torch
from torch.utils.data import DataLoader, Dataset

from plait.engine.crew import Crew, Share
from plait.engine.mixture import Mixture, Plan
from plait.errors import PlaitError


class Prepared(NamedTuple):
    plan: Plan
    share: Share


@contextmanager
def feeding(
    crew: Crew, mixture: Mixture, step: int, drawn: Mapping[str, int], workers: int
) -> Iterator[Iterator[Prepared]]:
    steps, plans = _Steps(crew, mixture.options.seed), mixture.plans(step, drawn)
    if not workers:
        prepared, count = map(steps.__getitem__, plans), crew.workload.steps_ahead
        yield chain.from_iterable(iter(lambda: list(islice(prepared, count)), []))
        return
    if not hasattr(os, "fork"):  # any other start would have to pickle the model and users' lambdas
        raise PlaitError("workers: this system cannot fork processes. Set it to 0.")
    options: dict[str, Any] = {
        "num_workers": workers,
        "multiprocessing_context": "fork",
        "worker_init_fn": _detach,
    }
    loading: Any = iter(
        DataLoader(steps, None, sampler=plans, collate_fn=lambda prepared: prepared, **options)
    )
    try:
        yield loading
    finally:
        loading._shutdown_workers()  # left until exit, they would ignore the signal that ends them


class _Steps(Dataset[Prepared]):
    def __init__(self, crew: Crew, seed: int) -> None:
        self.crew, self.seed = crew, seed

    def __getitem__(self, plan: Plan) -> Prepared:
        # Augmentation follows the step, and so does not depend on which worker prepares it.
        torch.default_generator.manual_seed(hash((self.seed, plan.step, self.crew.processes.rank, 1)))
        return Prepared(plan, self.crew.prepare("train", plan.rows, hash((self.seed, plan.step))))


def _detach(_: int) -> None:
    """Signals to a whole process group reach the workers too. The trainer ends them once it has saved."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
