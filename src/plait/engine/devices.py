"""Where a model runs."""

import ctypes
import gc
import os
import platform
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import numpy as np
import torch

from plait.errors import PlaitError


def choose_device(name: str = "auto") -> torch.device:
    """Under `torchrun`, each process takes a GPU of its own."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cuda" and "LOCAL_RANK" in os.environ:
        name = f"cuda:{os.environ['LOCAL_RANK']}"
    try:
        device = torch.empty(0, device=name).device
    except (AssertionError, ImportError, RuntimeError) as error:
        cause = str(error).splitlines()[0]
        raise PlaitError(f"device: cannot use {name!r}: {cause}. Try 'auto' or 'cpu'.") from None
    if device.type == "cuda":
        torch.cuda.set_device(device)
    return device


def waits(device: torch.device) -> bool:
    """Whether reading a result costs nothing, because the device never runs behind the program."""
    return device.type == "cpu"


def room(device: torch.device, learning: bool = True) -> float:
    """How many times a CPU's micro-batch the device takes. A GPU needs more rows to be kept busy.

    With no gradient to share among rows, a CPU is quickest on fewer, whose values stay in its cache.
    """
    return 8 if device.type != "cpu" else 1 if learning else 0.5


def send(values: Any, device: torch.device) -> torch.Tensor:
    """An array, list or tensor on the device. Only a copy from pinned memory does not wait for a GPU."""
    tensor = torch.from_numpy(values) if isinstance(values, np.ndarray) else torch.as_tensor(values)
    if tensor.device == device:
        return tensor
    return (tensor.pin_memory() if device.type == "cuda" and tensor.is_cpu else tensor).to(
        device, non_blocking=True
    )


def precision(device: torch.device, name: str) -> AbstractContextManager[Any]:
    return nullcontext() if name == "float32" else torch.autocast(device.type, getattr(torch, name))


def seed(number: int, device: torch.device) -> None:
    """Seed torch. `torch.manual_seed` would visit every back end, which is slow beside a small step."""
    torch.default_generator.manual_seed(number)
    if device.type != "cpu":
        torch.get_device_module(device).manual_seed(number)


@contextmanager
def seeded(number: int) -> Iterator[None]:
    """Draw from this seed on the CPU, and leave the caller's random state as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(number)
        yield


@contextmanager
def sparing_the_collector() -> Iterator[None]:
    """Python would search all that the libraries have imported for garbage, again and again."""
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()


@contextmanager
def keeping_freed_memory() -> Iterator[None]:
    """glibc would hand a step's memory back, and the next step wait to get it again, page by page."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc, trim_threshold, mmap_threshold = ctypes.CDLL(None), -1, -3
    libc.mallopt(mmap_threshold, 32 << 20)
    libc.mallopt(trim_threshold, 2**31 - 1)
    try:
        yield
    finally:
        libc.mallopt(trim_threshold, 64 << 20)  # both are where glibc's own tuning ends up
        libc.malloc_trim(0)
