"""CoNLL: a word a line, and a blank line after each sentence."""

import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

import polars as pl

from plait.data.formats import Contents
from plait.errors import PlaitError, excerpt
from plait.files import read_text

Block = list[tuple[int, str]]  # lines, with their numbers

# "#" and "#tag" are words, so only "# key = value" can be a comment.
NOT_A_WORD = re.compile(r"-DOCSTART-|# [\w. ]+ = [^\t]*$")


def read_conll(path: Path, names: Sequence[str] | None) -> Contents:
    blocks = [
        [(number, line) for number, line in block if not NOT_A_WORD.match(line)] for block in blocks_of(path)
    ]
    blocks = [block for block in blocks if block]
    lines = [line for block in blocks for _, line in block]
    # Where tabs separate the fields, a word may hold spaces.
    tabbed = 2 * sum("\t" in line for line in lines) >= len(lines)
    fields = re.compile(r"[^\t]+" if tabbed else r"[^ \t]+").findall
    names = names or _default_names(Counter(len(fields(line)) for line in lines))
    sentences = [
        [checked(fields(line), len(names), path, number) for number, line in block] for block in blocks
    ]
    return list_columns(sentences, names), [block[0][0] for block in blocks]


def blocks_of(path: Path) -> Iterator[Block]:
    """The runs of lines that are not blank."""
    lines = (line.rstrip(" \t\n") for line in io.StringIO(read_text(path), newline=None))
    for filled, block in groupby(enumerate(lines, 1), key=lambda numbered: bool(numbered[1].strip())):
        if filled:
            yield list(block)


def checked(fields: list[str], width: int, path: Path, line: int) -> list[str]:
    if len(fields) != width:
        raise PlaitError(
            f"{path} line {line} has {len(fields)} field{'s' * (len(fields) > 1)}, not {width}: "
            f"{excerpt(fields)}. Give each word one line, with every field."
        )
    return fields


def list_columns(sentences: list[list[list[str]]], names: Sequence[str]) -> list[pl.Series]:
    return [
        pl.Series(name, [[word[field] for word in words] for words in sentences], dtype=pl.List(pl.String))
        for field, name in enumerate(names)
    ]


def _default_names(widths: Counter[int]) -> list[str]:
    width = max(widths, key=lambda width: (widths[width], width), default=2)
    return ["tokens", *[""] * (width - 2), "tags"][:width]
