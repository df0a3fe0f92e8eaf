"""Plain text, as one column called `text`."""

import re
from pathlib import Path
from typing import Literal

import polars as pl

from plait.data.formats import Contents
from plait.files import read_text

Unit = Literal["line", "paragraph", "block", "file"]

BLOCK = 1000  # characters: about 250 tokens
PATTERNS = {
    "line": r"\S.*",
    "paragraph": r"\S.*(?:\n[^\S\n]*+\S.*)*+",
    # As many whole lines as fit, or else one long line.
    "block": rf"(?s:\S.{{0,{BLOCK - 1}}})$|\S.*",
    "file": r"(?s:\S.*)",
}


def read_plain_text(path: Path, unit: Unit) -> Contents:
    content = re.sub(r"\r\n?", "\n", read_text(path))
    texts, lines, line, position = [], [], 1, 0
    for match in re.finditer(f"^[^\\S\\n]*+(?:{PATTERNS[unit]})", content, re.MULTILINE):
        line, position = line + content.count("\n", position, match.start()), match.start()
        texts.append(match[0].rstrip())
        lines.append(line)
    return [pl.Series("text", texts, dtype=pl.String)], lines
