"""A workload, placed on its device and among its processes. Training and evaluation both run it from here."""

from contextlib import nullcontext
from typing import NamedTuple

import torch
from torch import nn

from plait.engine import sharding
from plait.engine.processes import ALONE, Processes
from plait.engine.reduction import copy_from_main
from plait.engine.workload import Batch, Outcome, Rows, Workload


class Share(NamedTuple):
    """One process's part of some rows."""

    batches: list[Batch]
    rows: list[Rows]  # of every process


class Crew:
    def __init__(
        self, workload: Workload, processes: Processes = ALONE, most: int | None = None, apart: bool = False
    ) -> None:
        """With `apart`, datasets share no batch, so that a task's backward pass covers only its own rows."""
        self.workload, self.processes, self.most, self.apart = workload, processes, most, apart
        self.sharded: nn.Module | None = None

    def place(self, device: torch.device, shard: bool) -> None:
        """Move to the device, with the main process's weights."""
        module = self.workload.module
        if shard and self.processes.count > 1:
            self.sharded = self.workload.to_shard()
            if not any(map(sharding.is_sharded, self.sharded.parameters())):
                for tensor in self.sharded.state_dict().values():  # one by one: all may not fit the device
                    copy_from_main([passing := tensor.to(device)], self.processes)
                    tensor.copy_(passing)
                sharding.shard(self.sharded, device, self.processes.count)
        module.to(device)
        copy_from_main(module.parameters(), self.processes)
        self.level_buffers()

    def level_buffers(self) -> None:
        """Statistics such as BatchNorm's drift apart between processes. The main one's count."""
        copy_from_main(self.workload.module.buffers(), self.processes)

    def prepare(self, split: str, rows: Rows, seed: int | None = None) -> Share:
        shares = self.processes.shares(self.workload, split, rows)
        return Share(self._batches(split, shares[self.processes.rank], seed), shares)

    def fillers(self, split: str, share: Share) -> list[Batch]:
        """Batches to run and throw away, as every pass of a sharded encoder needs every process."""
        if self.sharded is None:
            return []
        counts = self.processes.gather(len(share.batches))
        if not (lacking := max(counts) - len(share.batches)):
            return []
        return (share.batches or self._batches(split, share.rows[counts.index(max(counts))]))[-1:] * lacking

    def forward(self, batch: Batch) -> Outcome:
        with nullcontext() if self.sharded is None else sharding.running_once(self.sharded):
            return self.workload.forward(batch)

    def _batches(self, split: str, rows: Rows, seed: int | None = None) -> list[Batch]:
        parts = [{name: own} for name, own in rows.items()] if self.apart else [rows] * bool(rows)
        return [batch for part in parts for batch in self.workload.prepare(split, part, self.most, seed)]
