"""CSV and TSV. Every cell stays text, and the columns that the caller wants decide the layout."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import polars as pl

from plait.data.formats import Contents, in_parts
from plait.data.table import folded
from plait.errors import PlaitError, excerpt
from plait.files import lines_of

SEPARATORS = ",;\t|"
NO_SEPARATOR = "\x1f"
SAMPLE_LINES = 100  # the header is among these
WELL_QUOTED = re.compile(r'[^"]*|"(?:[^"]|"")*+"')


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Layout:
    separator: str
    first_line: int = 1
    spaced: bool = False  # a space follows each separator
    quotes: bool = True


def read_delimited(
    path: Path, separator: str, wanted: Sequence[str], names: list[str] | None, size: int | None
) -> Iterator[Contents]:
    """`separator` is the one that the format implies. `names` stand in for a header."""
    csv.field_size_limit(2**31 - 1)
    top = list(islice(lines_of(path, newline=""), SAMPLE_LINES))
    samples = {own: list(_parse(path, Layout(own), top, strict=False)) for own in separator + SEPARATORS}
    if not samples[separator]:
        yield [pl.Series(name, [], dtype=pl.String) for name in names or []], []
        return
    layout, width = _headless_layout(samples, len(names)) if names else _header_layout(samples, wanted)
    if layout.separator == "\t":
        layout = replace(layout, quotes=_has_quoted_cells(path, layout, width))
    elif width == 1:  # there is nothing to separate, so commas are text
        layout = replace(layout, separator=NO_SEPARATOR)
    rows = _parse(path, layout)
    header = names or next(rows).cells
    # Files joined end to end repeat their header.
    for part in in_parts((row for row in rows if width == 1 or row.cells != header), size):
        yield _columns(path, header, part), [row.line for row in part]


def _header_layout(samples: dict[str, list[Row]], wanted: Sequence[str]) -> tuple[Layout, int]:
    """The header is the first row that shows the most wanted names or, failing that, the table's shape."""
    names = {folded(name) for name in wanted}
    candidates = []
    for separator, rows in samples.items():
        widths = Counter(len(row.cells) for row in rows)
        fullest_above = 0
        for line, cells in rows:
            shown, filled = len(names.intersection(map(folded, cells))), sum(map(bool, cells))
            # Under a row as full as itself, a row with one wanted name is data that happens to hold the word.
            if shown > 1 or filled > fullest_above or len(cells) == fullest_above == 1:
                share = widths[len(cells)] / len(rows) if any(cells[1:]) else 0
                rank = (shown, share if share >= 0.5 else 0)
                candidates.append((rank, Layout(separator, line, _is_spaced(cells)), len(cells)))
            fullest_above = max(fullest_above, filled)
    return max(candidates, key=lambda candidate: candidate[0])[1:]


def _headless_layout(samples: dict[str, list[Row]], width: int) -> tuple[Layout, int]:
    def fitting_rows(separator: str) -> int:
        return sum(len(row.cells) == width for row in samples[separator])

    separator = max(samples, key=fitting_rows) if width > 1 else next(iter(samples))
    return Layout(separator, spaced=all(_is_spaced(row.cells) for row in samples[separator])), width


def _is_spaced(cells: list[str]) -> bool:
    return len(cells) > 1 and all(cell.startswith(" ") for cell in cells[1:])


def _parse(path: Path, layout: Layout, lines: list[str] | None = None, strict: bool = True) -> Iterator[Row]:
    """The rows that are not blank, of the whole file or of these `lines`."""
    reader = csv.reader(
        islice(lines_of(path, newline="") if lines is None else lines, layout.first_line - 1, None),
        delimiter=layout.separator,
        skipinitialspace=layout.spaced,
        quoting=csv.QUOTE_MINIMAL if layout.quotes else csv.QUOTE_NONE,
        strict=strict,
    )
    line = layout.first_line
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield Row(line, cells)
            line = layout.first_line + reader.line_num
    except csv.Error:
        raise PlaitError(
            f"{path} line {line}: a quote opens a cell but does not close at its end, in "
            f"{excerpt(next(islice(lines_of(path), line - 1, None)).rstrip())}. "
            'Put the whole cell in quotes, and write "" for each quote in it.'
        ) from None


def _has_quoted_cells(path: Path, layout: Layout, width: int) -> bool:
    """Some programs quote the cells of a TSV file; in the files of others, a quote is just a character."""
    even, stray = True, False
    for _, cells in _parse(path, replace(layout, quotes=False)):
        even &= len(cells) == width
        stray = stray or not all(WELL_QUOTED.fullmatch(cell) for cell in cells if '"' in cell)
    try:
        broken = min((line for line, cells in _parse(path, layout) if "\n" in cells[0]), default=None)
    except PlaitError:
        return False
    if (
        even and stray and width == 1 and broken
    ):  # no count of tabs tells a quoted break from two stray quotes
        raise PlaitError(
            f"{path} line {broken} opens a quote that closes on a later line, so this may be one row or "
            "several. Set `format: csv` if it is one, or else add a second column."
        )
    return not (even and stray)


def _columns(path: Path, header: list[str], rows: list[Row]) -> list[pl.Series]:
    # Separators may trail the header alone, or all of the rows. On just some rows they hint at shifted cells.
    width = len(header)
    if len(widths := {len(row.cells) for row in rows}) == 1:
        shared = min(width, *widths)
        if not any(header[shared:]) and not any(any(row.cells[shared:]) for row in rows):
            width = widths.pop()
    for line, cells in rows:
        if len(cells) != width:
            fix = "Put quotes around text that holds the separator" if len(cells) > width else "Add the rest"
            raise PlaitError(
                f"{path} line {line} has {len(cells)} cell{'s' * (len(cells) > 1)} for {width} columns: "
                f"{excerpt(cells)}. {fix}, or remove the line."
            )
    columns = (
        pl.Series(name, [row.cells[index] or None for row in rows], dtype=pl.String)
        for index, name in enumerate(header[:width])
    )
    return [column for column in columns if column.name.strip() or column.count()]
