"""What Plait says while it works goes to standard error, which keeps standard output for results."""

from rich.console import Console

# With markup off, users' labels and paths stay text.
console = Console(stderr=True, markup=False, highlight=False, emoji=False)


def say(message: str, style: str | None = None) -> None:
    console.print(message, style=style, soft_wrap=True)


def warn(message: str) -> None:
    say(message, style="yellow")
