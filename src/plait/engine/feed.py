"""The batches of each step, prepared ahead by worker processes if there are any."""

import signal
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import torch
from torch.utils.data import DataLoader, Dataset

from plait.engine.crew import Crew, Share
from plait.engine.mixture import Mixture, Plan


class Prepared(NamedTuple):
    plan: Plan
    share: Share


def feed(
    crew: Crew, mixture: Mixture, step: int, drawn: Mapping[str, int], workers: int
) -> Iterator[Prepared]:
    steps, plans = _Steps(crew, mixture.options.seed), mixture.plans(step, drawn)
    if not workers:
        return map(steps.__getitem__, plans)
    return iter(
        DataLoader(
            steps, None, sampler=plans, num_workers=workers, collate_fn=_as_it_is, worker_init_fn=_detach
        )
    )


class _Steps(Dataset[Prepared]):
    def __init__(self, crew: Crew, seed: int) -> None:
        self.crew, self.seed = crew, seed

    def __getitem__(self, plan: Plan) -> Prepared:
        # Augmentation follows the step, and so does not depend on which worker prepares it.
        torch.default_generator.manual_seed(hash((self.seed, plan.step, self.crew.processes.rank, 1)))
        return Prepared(plan, self.crew.prepare("train", plan.rows))


def _as_it_is(prepared: Prepared) -> Prepared:
    return prepared


def _detach(_: int) -> None:
    """Signals to a whole process group reach the workers too. The trainer ends them once it has saved."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
