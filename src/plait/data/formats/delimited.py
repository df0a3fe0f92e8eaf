"""CSV and TSV. Every cell stays text, and the columns that the caller wants decide the layout."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import polars as pl

from plait.data.formats import Contents
from plait.data.table import folded
from plait.errors import PlaitError, excerpt
from plait.files import read_text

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


def read_delimited(path: Path, separator: str, wanted: Sequence[str], names: list[str] | None) -> Contents:
    """`separator` is the one that the format implies. `names` stand in for a header."""
    csv.field_size_limit(2**31 - 1)
    lines = io.StringIO(read_text(path), newline="").readlines()
    samples = {
        candidate: list(_parse(path, lines[:SAMPLE_LINES], Layout(candidate), strict=False))
        for candidate in separator + SEPARATORS
    }
    if not samples[separator]:
        return [pl.Series(name, [], dtype=pl.String) for name in names or []], []
    layout, width = _headless_layout(samples, len(names)) if names else _header_layout(samples, wanted)
    if layout.separator == "\t":
        rows = _parse_tabbed(path, lines, layout, width)
    else:  # with one column there is nothing to separate, so commas are text
        rows = list(_parse(path, lines, layout if width > 1 else replace(layout, separator=NO_SEPARATOR)))
    header = names or rows.pop(0).cells
    if width > 1:  # files joined end to end repeat their header
        rows = [row for row in rows if row.cells != header]
    return _columns(path, header, rows), [row.line for row in rows]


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


def _parse(
    path: Path, lines: list[str], layout: Layout, *, quotes: bool = True, strict: bool = True
) -> Iterator[Row]:
    """The rows that are not blank."""
    reader = csv.reader(
        lines[layout.first_line - 1 :],
        delimiter=layout.separator,
        skipinitialspace=layout.spaced,
        quoting=csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE,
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
            f"{excerpt(lines[line - 1].rstrip())}. "
            'Put the whole cell in quotes, and write "" for each quote in it.'
        ) from None


def _parse_tabbed(path: Path, lines: list[str], layout: Layout, width: int) -> list[Row]:
    """Some programs quote the cells of a TSV file; in the files of others, a quote is just a character."""
    literal = list(_parse(path, lines, layout, quotes=False))
    if all(len(row.cells) == width for row in literal) and not all(
        WELL_QUOTED.fullmatch(cell) for row in literal for cell in row.cells if '"' in cell
    ):
        if width == 1:
            _refuse_paired_quotes(path, lines, layout)
        return literal
    with suppress(PlaitError):
        return list(_parse(path, lines, layout))
    return literal


def _refuse_paired_quotes(path: Path, lines: list[str], layout: Layout) -> None:
    """With one column, no count of tabs tells a quoted line break from two stray quotes."""
    quoted: list[Row] = []
    with suppress(PlaitError):
        quoted = list(_parse(path, lines, layout))
    for line, cells in quoted:
        if "\n" in cells[0]:
            raise PlaitError(
                f"{path} line {line} opens a quote that closes on a later line, so this may be one row or "
                "several. Set `format: csv` if it is one, or else add a second column."
            )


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
