"""Summing tensors over the processes, through one flat buffer that is kept between steps."""

import os
import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import torch
from torch import Tensor, distributed

from plait.engine.processes import Processes

SHARED_MEMORY = Path("/dev/shm")


class Exchange:
    """On one machine's CPU the buffer is shared memory, which is several times faster than gloo's sockets."""

    def __init__(self, processes: Processes) -> None:
        self.processes = processes
        self.rows = torch.empty(1, 0)  # one for each process if it is shared, else this one's alone

    def sum(self, tensors: Sequence[Tensor]) -> None:
        """In place. The processes must have met since the last call, so that none is still reading."""
        flat = [own for own in tensors if not own.is_sparse and own.dtype == torch.float32]
        for own in tensors:
            if own.is_sparse or own.dtype != torch.float32:
                distributed.all_reduce(own)
        if not flat:
            return
        sizes = [own.numel() for own in flat]
        if (size := sum(sizes)) > self.rows.shape[1]:
            shared = self._shared(size) if flat[0].is_cpu else None
            self.rows = flat[0].new_empty(1, size) if shared is None else shared

        def pieces(row: int) -> list[Tensor]:
            return [
                part.view(own.shape)
                for part, own in zip(self.rows[row, :size].split(sizes), flat, strict=True)
            ]

        rank, count = self.processes.rank, self.processes.count
        torch._foreach_copy_(pieces(rank % len(self.rows)), flat)
        if len(self.rows) == 1:
            distributed.all_reduce(self.rows[0, :size])
        else:  # each process adds up its own stretch of the columns
            self.processes.wait()
            total, *others = self.rows[:, :size].tensor_split(count, dim=1)[rank]
            for other in others:
                total += other
            self.processes.wait()
        torch._foreach_copy_(flat, pieces(0))

    def _shared(self, size: int) -> Tensor | None:
        """`None` unless there is room for it, and every process can see it."""
        processes, rows = self.processes, None
        path = processes.agree(SHARED_MEMORY / f"plait-{uuid.uuid4().hex}")
        try:
            reserved = processes.main and _reserve(path, 4 * size * processes.count)
            if processes.agree(reserved):
                with suppress(RuntimeError):
                    rows = torch.from_file(str(path), True, size * processes.count) if path.exists() else None
            everywhere = all(processes.gather(rows is not None))
        finally:
            if processes.main:
                path.unlink(missing_ok=True)  # the memory lasts while it is mapped
        return rows.view(processes.count, size) if everywhere and rows is not None else None


def _reserve(path: Path, size: int) -> bool:
    """Writing to pages that were not reserved would kill the process where the space is small."""
    try:
        path.touch(mode=0o600, exist_ok=False)
        with path.open("r+b") as file:
            os.posix_fallocate(file.fileno(), 0, size)
    except OSError:
        return False
    return True
