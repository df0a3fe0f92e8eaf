"""Requests that wait at the same time run through the model together."""

import asyncio
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from typing import Any

from plait.console import quietly
from plait.model.model import Model

ROWS_AT_ONCE = 256
PAUSES = 8


@dataclass
class Job:
    rows: list[Any]
    options: tuple[Any, ...]  # tasks and probabilities
    answer: asyncio.Future[list[dict[str, Any]]]

    def settle(self, result: list[dict[str, Any]] | Exception) -> None:
        if self.answer.done():  # its client has left
            return
        if isinstance(result, Exception):
            self.answer.set_exception(result)
        else:
            self.answer.set_result(result)

    def form(self) -> Any:
        """Jobs of one form are read alike, so that none changes another's answer."""
        cells = [pair for row in self.rows for pair in row.items()]
        if any(isinstance(own, str) and own.lstrip().startswith("[") for _, own in cells):
            return id(self)  # whether such a string is a list depends on the rest of its column
        return self.options, frozenset((key, isinstance(own, list)) for key, own in cells)


class Batcher:
    """A batch is what came while the last one ran, so a lone request never waits."""

    def __init__(self, load: Callable[[], Model]) -> None:
        # One thread does all of torch's work. A second would start workers of its own, and with more
        # workers than cores, each sleeps between operations, which doubles the time for one row.
        self.thread = ThreadPoolExecutor(1)
        self.model = self.thread.submit(_ready, load).result()
        self.jobs: deque[Job] = deque()
        self.waiting = 0  # rows
        self.worker: asyncio.Task[None] | None = None

    async def predict(self, rows: list[Any], *options: Any) -> list[dict[str, Any]]:
        self.jobs.append(job := Job(rows, options, asyncio.get_running_loop().create_future()))
        self.waiting += len(rows)
        if self.worker is None or self.worker.done():
            self.worker = asyncio.create_task(self._work())
        return await job.answer

    async def _work(self) -> None:
        while self.jobs:
            groups: dict[Any, list[Job]] = {}
            taken, alone = 0, len(self.jobs) == 1
            while self.jobs and taken < ROWS_AT_ONCE:
                job = self.jobs.popleft()
                groups.setdefault(alone or job.form(), []).append(job)
                taken += len(job.rows)
            for jobs in groups.values():
                results = await asyncio.get_running_loop().run_in_executor(self.thread, self._run, jobs)
                for job, result in zip(jobs, results, strict=True):
                    job.settle(result)
            self.waiting -= taken
            if taken > 1:
                await self._gather()

    async def _gather(self) -> None:
        """Clients that were just answered ask again at once. Reading them first spares the cores a fight."""
        for _ in range(PAUSES):
            before = self.waiting
            await asyncio.sleep(0.002)
            if self.waiting == before or self.waiting >= ROWS_AT_ONCE:
                return

    def _run(self, jobs: list[Job]) -> list[Any]:
        """Where a batch fails, each half runs alone, so that only the job at fault gets the error."""
        (tasks, probabilities), rows = jobs[0].options, [row for job in jobs for row in job.rows]
        try:
            with quietly():
                answers = iter(self.model.predict(rows, tasks, probabilities=probabilities))
            return [list(islice(answers, len(job.rows))) for job in jobs]
        except Exception as error:
            half = len(jobs) // 2
            return self._run(jobs[:half]) + self._run(jobs[half:]) if half else [error]


def _ready(load: Callable[[], Model]) -> Model:
    model = load()
    if not model.exported:
        for encoder in model.network.encoder.children():
            getattr(encoder, "route", None)  # a text encoder's trial, which the first request would wait for
    return model
