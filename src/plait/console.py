"""What Plait says while it works goes to standard error, which keeps standard output for results."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console

# Of the processes that `torchrun` starts, only the first speaks.
SPEAKS = os.environ.get("WORLD_SIZE", "1") == "1" or os.environ.get("RANK", "0") == "0"

# With markup off, users' labels and paths stay text.
console = Console(stderr=True, markup=False, highlight=False, emoji=False, quiet=not SPEAKS)


def say(message: str, style: str | None = None) -> None:
    console.print(message, style=style, soft_wrap=True)


def warn(message: str) -> None:
    say(message, style="yellow")


@contextmanager
def quietly(quiet: bool = True) -> Iterator[None]:
    before, console.quiet = console.quiet, console.quiet or quiet
    try:
        yield
    finally:
        console.quiet = before
