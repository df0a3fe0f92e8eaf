"""CoNLL: a word a line, and a blank line after each sentence."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, groupby, islice
from pathlib import Path

import polars as pl

from plait.data.formats import Contents, check_width, in_parts
from plait.data.formats.objects import text_lists
from plait.decoding import lines_of
from plait.errors import PlaitError, excerpt

Block = list[tuple[int, str]]  # lines, with their numbers

LONGEST_SENTENCE = 1_000_000  # words

# "#" and "#tag" are words, so only "# key = value" can be a comment.
NOT_A_WORD = re.compile(r"-DOCSTART-|# [\w. ]+ = [^\t]*$")
ENTITY_TAG = re.compile(r"\s(O|[BIESLU]-\S+)$")
# Where tabs separate the fields, a word may hold spaces.
TABBED, SPACED = re.compile(r"[^\t]+").findall, re.compile(r"[^ \t]+").findall


def read_conll(path: Path, names: Sequence[str] | None, size: int | None) -> Iterator[Contents]:
    # How many lines have so many fields, if tabs separate them, and if spaces do too.
    by_tabs, by_spaces, with_tabs = Counter[int](), Counter[int](), 0
    for _, line in chain.from_iterable(_sentences(path)):
        by_tabs[len(TABBED(line))] += 1
        by_spaces[len(SPACED(line))] += 1
        with_tabs += "\t" in line
    fields, widths = (TABBED, by_tabs) if 2 * with_tabs >= by_tabs.total() else (SPACED, by_spaces)
    check_width(max(widths, default=0), str(path))
    names = names or _default_names(widths)
    for blocks in in_parts(_sentences(path), size):
        sentences = [[checked(fields(line), len(names), path, n) for n, line in block] for block in blocks]
        yield list_columns(sentences, names), [block[0][0] for block in blocks]


def _sentences(path: Path) -> Iterator[Block]:
    return filter(None, ([own for own in block if not NOT_A_WORD.match(own[1])] for block in blocks_of(path)))


def blocks_of(path: Path) -> Iterator[Block]:
    """The runs of lines that are not blank."""
    lines = (line.rstrip(" \t") for line in lines_of(path))
    for filled, block in groupby(enumerate(lines, 1), key=lambda numbered: bool(numbered[1].strip())):
        if filled:
            if len(sentence := list(islice(block, LONGEST_SENTENCE + 1))) > LONGEST_SENTENCE:
                raise PlaitError(
                    f"{path} line {sentence[0][0]} starts a sentence that is longer than the limit of "
                    f"{LONGEST_SENTENCE:,} words. Put a blank line after each sentence."
                )
            yield sentence


def is_conll(lines: Sequence[str]) -> bool:
    """Whether these are words with entity tags: nothing else ends every line in O, B-x or I-x."""
    words = [line.strip() for line in lines if line.strip() and not NOT_A_WORD.match(line)]
    return all(map(ENTITY_TAG.search, words)) and not all(word.endswith("O") for word in words)


def checked(fields: list[str], width: int, path: Path, line: int) -> list[str]:
    if len(fields) != width:
        raise PlaitError(
            f"{path} line {line} has {len(fields)} field{'s' * (len(fields) > 1)}, not {width}: "
            f"{excerpt(fields)}. Give each word one line, with every field."
        )
    return fields


def list_columns(sentences: list[list[list[str]]], names: Sequence[str]) -> list[pl.Series]:
    return [
        text_lists(name, [[word[field] for word in words] for words in sentences])
        for field, name in enumerate(names)
    ]


def _default_names(widths: Counter[int]) -> list[str]:
    width = max(widths, key=lambda width: (widths[width], width), default=2)
    return ["tokens", *[""] * (width - 2), "tags"][:width]
