"""Plain text, as one column called `text`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import polars as pl

from plait.data.formats import Contents, in_parts
from plait.decoding import LONGEST_CELL, lines_of
from plait.errors import PlaitError

Unit = Literal["line", "paragraph", "block", "file"]

BLOCK = 1000  # characters: about 250 tokens


def read_plain_text(path: Path, unit: Unit, size: int | None) -> Iterator[Contents]:
    for part in in_parts(units_of(path, unit), size):
        yield [pl.Series("text", [text for _, text in part], dtype=pl.String)], [line for line, _ in part]


def units_of(path: Path, unit: Unit) -> Iterator[tuple[int, str]]:
    """Each with its first line's number. None starts or ends with a blank line."""
    first, held, length = 0, list[str](), 0
    for number, line in enumerate(lines_of(path), 1):
        ended = {"line": True, "paragraph": not line.strip(), "block": length + len(line.rstrip()) > BLOCK}
        if held and ended.get(unit):
            yield first, "\n".join(held).rstrip()
            held, length = [], 0
        if not held:
            first = number
        if held or line.strip():
            held.append(line)
            length += len(line) + 1
        if length > LONGEST_CELL + 1:
            raise PlaitError(
                f"{path} line {first} starts a {unit} that is longer than the limit of {LONGEST_CELL:,} "
                "characters. Set `unit: block`."
            )
    if held:
        yield first, "\n".join(held).rstrip()
