"""What Plait says while it works goes to standard error, which keeps standard output for results."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from rich.console import Console

T = TypeVar("T")

# Of the processes that `torchrun` starts, only the first speaks.
SPEAKS = os.environ.get("WORLD_SIZE", "1") == "1" or os.environ.get("RANK", "0") == "0"

# With markup off, users' labels and paths stay text.
console = Console(stderr=True, markup=False, highlight=False, emoji=False, quiet=not SPEAKS)
_warned: ContextVar[set[str]] = ContextVar("warned")


def say(message: str, style: str | None = None) -> None:
    if not console.quiet:  # it would lay the text out all the same
        console.print(message, style=style, soft_wrap=True)


def warn(message: str) -> None:
    warned = _warned.get(set())
    if message not in warned:
        warned.add(message)
        say(message, style="yellow")


@contextmanager
def warning_once() -> Iterator[None]:
    """For work that may meet the same thing several times."""
    before = _warned.set(set())
    try:
        yield
    finally:
        _warned.reset(before)


def working(parts: Sequence[T], description: str) -> Iterator[T]:
    """Shows the way through work that comes in several parts."""
    if len(parts) == 1:
        return iter(parts)
    from rich.progress import track

    say(f"{description}, in {len(parts):,} parts.")
    return iter(track(parts, "", console=console, transient=True, disable=not console.is_terminal))


@contextmanager
def quietly(quiet: bool = True) -> Iterator[None]:
    before, console.quiet = console.quiet, console.quiet or quiet
    try:
        yield
    finally:
        console.quiet = before
