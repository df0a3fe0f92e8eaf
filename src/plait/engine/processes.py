"""The processes that train together, as launched by `torchrun`."""

import atexit
import os
import time
import uuid
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import numpy as np
import torch
from torch import distributed

from plait.engine.workload import Rows, Workload

T = TypeVar("T")


@dataclass(frozen=True)
class Processes:
    rank: int = 0
    count: int = 1
    host: Any = None  # a group on the CPU, so that small messages never wait for a GPU

    @property
    def main(self) -> bool:
        """Whether this is the one that writes files."""
        return self.rank == 0

    def gather(self, own: T) -> list[T]:
        if self.count == 1:
            return [own]
        everyone: list[Any] = [None] * self.count
        distributed.all_gather_object(everyone, own, self.host)
        return everyone

    def agree(self, own: T) -> T:
        """The main process's value. All wait here until it has one."""
        return self.gather(own if self.main else None)[0]  # type: ignore[return-value]

    def wait(self) -> None:
        """Until all have come this far."""
        if self.count > 1:
            distributed.barrier(self.host)

    def largest(self, numbers: list[int]) -> list[int]:
        if self.count == 1:
            return numbers
        both = torch.tensor(numbers)
        distributed.all_reduce(both, distributed.ReduceOp.MAX, self.host)
        return both.tolist()

    def shares(self, workload: Workload, split: str, rows: Rows) -> list[Rows]:
        """Deal rows out to the processes, the costliest first and to and fro, so that none waits long."""
        if self.count == 1:
            return [rows]
        costs = [workload.costs(split, name, own) for name, own in rows.items()]
        turns = np.argsort(np.argsort(-np.concatenate(costs), kind="stable")) % (2 * self.count)
        ranks = np.split(
            np.minimum(turns, 2 * self.count - 1 - turns), np.cumsum([len(own) for own in costs])
        )
        dealt = list(zip(rows.items(), ranks, strict=False))
        return [
            {name: own[to == rank] for (name, own), to in dealt if rank in to} for rank in range(self.count)
        ]


ALONE = Processes()


@cache
def join(device: torch.device) -> Processes:
    """Meet the other processes, if there are any."""
    if not distributed.is_available():
        return ALONE
    if not distributed.is_initialized():
        if int(os.environ.get("WORLD_SIZE", 1)) == 1:
            return ALONE
        store, rank, count = next(distributed.rendezvous("env://"))
        backend = distributed.get_default_backend_for_device(device)
        distributed.init_process_group(
            backend, store=_unused(store, rank, count), rank=rank, world_size=count
        )
        atexit.register(lambda: distributed.is_initialized() and distributed.destroy_process_group())
    host = None if distributed.get_backend() == "gloo" else distributed.new_group(backend="gloo")
    return Processes(distributed.get_rank(), distributed.get_world_size(), host)


def _unused(store: distributed.Store, rank: int, count: int) -> distributed.Store:
    """A part of the store that no earlier attempt has written to.

    `torchrun` keeps its store when it restarts workers, who would then dial the addresses of dead ones.
    Each asks for the main process's new name under a new name of its own, so no old answer can reach it.
    """
    name = uuid.uuid4().hex
    if rank:
        store.set(f"plait/asks/{rank}", name)
        name = store.get(f"plait/answers/{name}").decode()
        store.add(f"plait/answered/{name}", 1)
    while not rank and store.add(f"plait/answered/{name}", 0) < count - 1:
        for other in range(1, count):
            store.set(f"plait/answers/{store.get(f'plait/asks/{other}').decode()}", name)
        time.sleep(0.01)
    return distributed.PrefixStore(name, store)
