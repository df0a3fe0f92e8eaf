"""CSV and TSV. Every cell stays text, and the columns that the caller wants decide the layout."""

import csv
import re
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from io import StringIO
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from plait.data.formats import Contents, check_width
from plait.data.formats.grid import TOP_LINES, Block, Row, blocks_of, header_among, read_grid
from plait.decoding import LONGEST_CELL, lines_of, stretches_of, with_plain_ends
from plait.errors import PlaitError, excerpt

SEPARATORS = ",;\t|"
NO_SEPARATOR = "\x1f"
QUOTED = r'"(?:[^"\n]|"")*"'
LINE_END = re.compile(r"\r\n?|\n")
FENCE = re.compile(r"\s*(```+)\w*\s*")  # around a table that was copied from Markdown
WIDEST_PATTERN = 2000  # columns; for more, the pattern of a row is too large to compile


@dataclass(frozen=True)
class Layout:
    separator: str
    width: int = 1
    first_line: int = 1
    spaced: bool = False  # a space follows each separator
    quotes: bool = True

    def reader(self, lines: Any, strict: bool = True) -> Any:
        quoting: Any = csv.QUOTE_MINIMAL if self.quotes else csv.QUOTE_NONE
        return csv.reader(
            lines, delimiter=self.separator, skipinitialspace=self.spaced, quoting=quoting, strict=strict
        )


def read_delimited(
    path: Path, separator: str, wanted: Sequence[str], names: list[str] | None, size: int | None
) -> Iterator[Contents]:
    """`separator` is the one that the format implies. `names` stand in for a header."""
    csv.field_size_limit(LONGEST_CELL)
    top = _top(path)
    samples = {own: rows for own in separator + SEPARATORS if (rows := _sample(top, own))}
    if separator not in samples:
        return read_grid(str(path), names or [], iter([]), size)
    layout = _headless_layout(top, samples, len(names)) if names else _header_layout(samples, wanted)
    check_width(layout.width, str(path))
    if layout.separator == "\t":
        layout = replace(layout, quotes=_has_quoted_cells(path, layout))
    elif layout.width == 1:  # there is nothing to separate, so commas are text
        layout = replace(layout, separator=NO_SEPARATOR)
    blocks = _blocks(path, layout)
    if fence := next(filter(None, map(FENCE.fullmatch, top[: layout.first_line - 1])), None):
        blocks = _inside(fence[1], blocks, path)
    if names:
        return read_grid(str(path), names, blocks, size)
    first = next(blocks)
    return read_grid(str(path), first.row(0), chain([first.only(slice(1, None))], blocks), size)


def _top(path: Path) -> list[str]:
    lines, length = [], 0
    for line in islice(lines_of(path), TOP_LINES):
        lines.append(line + "\n")
        if (length := length + len(line)) > LONGEST_CELL // 10 and len(lines) > 1:
            break
    return lines


def _sample(lines: list[str], separator: str) -> list[Row]:
    reader, rows, line = Layout(separator).reader(lines, strict=False), [], 1
    with suppress(csv.Error):
        for cells in reader:
            if any(map(str.strip, cells)) and not FENCE.fullmatch(separator.join(cells)):
                rows.append(Row(line, cells))
            line = reader.line_num + 1
    return rows


def _header_layout(samples: dict[str, list[Row]], wanted: Sequence[str]) -> Layout:
    headers = {separator: header_among(rows, wanted) for separator, rows in samples.items()}
    separator = max(headers, key=lambda own: headers[own][0])
    line, cells = headers[separator][1]
    return Layout(separator, len(cells), line, _is_spaced(cells))


def _headless_layout(top: list[str], samples: dict[str, list[Row]], width: int) -> Layout:
    def fitting_rows(separator: str) -> int:
        return sum(len(row.cells) == width for row in samples[separator])

    separator = max(samples, key=fitting_rows) if width > 1 else next(iter(samples))
    first_line = next(n for n, line in enumerate(top, 1) if line.strip() and not FENCE.fullmatch(line))
    return Layout(separator, width, first_line, all(_is_spaced(row.cells) for row in samples[separator]))


def _is_spaced(cells: list[str]) -> bool:
    return len(cells) > 1 and all(cell.startswith(" ") for cell in cells[1:])


def _blocks(path: Path, layout: Layout) -> Iterator[Block]:
    """Polars splits the stretches that it is sure to get right, and the slower `csv` module the others."""
    stretches, waiting, line = stretches_of(path), deque[str](), 1

    def wait(stretch: str) -> None:
        waiting.extend(StringIO(stretch, newline=""))  # a quoted cell keeps its line ends, which spans count

    def lines() -> Iterator[str]:
        """A quoted cell may run on into the next stretch."""
        while waiting or (stretch := next(stretches, "")):
            if not waiting:
                wait(stretch)
            yield waiting.popleft()

    def rows() -> Iterator[Row]:
        nonlocal line
        reader, start = layout.reader(lines()), line
        for _ in range(len(waiting)):
            cells = next(reader)
            if any(map(str.strip, cells)):
                yield Row(line, cells)
            line = start + reader.line_num
            if not waiting:
                return

    for stretch in stretches:
        if line < layout.first_line:
            *above, stretch = LINE_END.split(stretch, maxsplit=layout.first_line - line)
            line += len(above)
        if stretch and (cells := _split(with_plain_ends(stretch), layout)) is not None:
            yield Block(cells, np.arange(line, line + len(cells)))
            line += len(cells)
        else:
            wait(stretch)
        try:
            while waiting:
                yield from blocks_of(rows(), str(path))
        except csv.Error as failure:
            limit = f"within the limit of {LONGEST_CELL:,} characters"
            where = limit if "limit" in str(failure) else "at its end"
            raise PlaitError(
                f"{path} line {line}: a quote opens a cell but does not close {where}, in "
                f"{excerpt(next(islice(lines_of(path), line - 1, None)).rstrip())}. "
                'Put the whole cell in quotes, and write "" for each quote in it.'
            ) from None


def _inside(fence: str, blocks: Iterator[Block], path: Path) -> Iterator[Block]:
    """The rows above the fence that closes the table."""
    closed = None
    for block in blocks:
        if closed is None:
            ends = (block.cells[:, 0].str.strip_chars() == fence).arg_true()
            if ends.is_empty():
                yield block
                continue
            yield block.only(slice(ends[0]))
            closed, block = block.lines[ends[0]], block.only(slice(ends[0] + 1, None))
        if any(column.str.contains(r"\S").any() for column in block.cells):
            raise PlaitError(
                f"{path} line {closed} closes a Markdown fence, and more follows it, which may or may not be "
                f"rows. Delete the lines with {fence}, and all else that is no part of the table."
            )


def _split(stretch: str, layout: Layout) -> pl.DataFrame | None:
    """None unless each line is one whole row: Polars silently fills short rows, and joins at stray quotes."""
    mark = f"\\x{ord(layout.separator):02x}"
    cell = rf'[^{mark}"\n]*' if layout.quotes else rf"[^{mark}\n]*"
    cell = f"(?:{QUOTED}|{cell})" if layout.quotes and not layout.spaced else cell
    whole_rows = rf"\A(?:{cell}(?:{mark}{cell}){{{layout.width - 1}}}\n)*\z"
    if layout.width > WIDEST_PATTERN or not pl.Series([stretch]).str.contains(whole_rows).item():
        return None
    header = layout.separator.join(map(str, range(layout.width)))
    cells = pl.read_csv(
        f"{header}\n{stretch}".encode(),
        separator=layout.separator,
        quote_char='"' if layout.quotes else None,
        infer_schema=False,
    )
    texts = pl.all().str.strip_chars_start(" ") if layout.spaced else pl.all()
    return cells.select(pl.when(texts != "").then(texts)) if layout.spaced or '""' in stretch else cells


def _has_quoted_cells(path: Path, layout: Layout) -> bool:
    """Some programs quote the cells of a TSV file; in the files of others, a quote is just a character."""
    if not any('"' in stretch for stretch in stretches_of(path)):
        return False
    broken = None
    try:
        for cells, lines in _blocks(path, layout):
            if not broken and (breaks := cells[:, 0].str.contains(LINE_END.pattern)).any():
                broken = lines[breaks.arg_true()[0]]
    except PlaitError:
        return False
    stray = False
    for cells, _ in _blocks(path, replace(layout, quotes=False)):
        if cells.width != layout.width and not FENCE.fullmatch(cells[0, 0] or ""):
            return True
        stray = stray or not all(own.str.contains(f'^(?:[^"]*|{QUOTED})$').all() for own in cells)
    if stray and layout.width == 1 and broken:  # no count of tabs tells a quoted break from two stray quotes
        raise PlaitError(
            f"{path} line {broken} opens a quote that closes on a later line, so this may be one row or "
            "several. Set `format: csv` if it is one, or else add a second column."
        )
    return not stray
