"""The one exception for a user's mistake, and the wording that such messages share."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from importlib import import_module
from typing import Any


class PlaitError(Exception):
    """Bad data, settings or arguments. The message gives the cause and the fix, and needs no traceback."""


@contextmanager
def within(subject: str) -> Iterator[None]:
    """Say which task or dataset a mistake belongs to."""
    try:
        yield
    except PlaitError as error:
        raise PlaitError(f"{subject}: {error}") from None


def extra(module: str, name: str, purpose: str) -> Any:
    """Import a module that comes with one of Plait's extras."""
    try:
        return import_module(module)
    except ImportError:
        install = f'In Plait\'s folder, run: pip install ".[{name}]"'
        raise PlaitError(f"{purpose} needs {module.partition('.')[0]}, which is missing. {install}") from None


def listing(names: Iterable[object], most: int = 12) -> str:
    """Quote the first few names, and count the rest."""
    quoted = [excerpt(name) for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def excerpt(value: object, most: int = 60) -> str:
    """A user's value, quoted and short enough for a message."""
    text = repr(value)
    return text if len(text) <= most else text[: most - 1] + "…"


def suggestion(name: object, valid: Iterable[str]) -> str:
    """A sentence that offers the nearest valid name, or lists them where none is near."""
    by_folded = {choice.casefold(): choice for choice in valid}
    if nearest := get_close_matches(str(name).casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    return f"Choose from {listing(by_folded.values(), most=30)}." if by_folded else "There are none."
