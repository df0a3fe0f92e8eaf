"""Where a model runs."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from plait.errors import PlaitError


def choose_device(name: str = "auto") -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return torch.empty(0, device=name).device
    except (AssertionError, ImportError, RuntimeError) as error:
        cause = str(error).splitlines()[0]
        raise PlaitError(f"device: cannot use {name!r}: {cause}. Try 'auto' or 'cpu'.") from None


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
