"""Excel and OpenDocument workbooks. Cells become text, so that a sheet reads as its CSV export does."""

from collections.abc import Iterator, Sequence
from datetime import datetime, time
from itertools import chain, islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile, is_zipfile

from plait.console import warn
from plait.data.formats import Contents, in_parts
from plait.data.formats.grid import TOP_LINES, Row, blocks_of, header_among, read_grid
from plait.data.table import folded
from plait.decoding import LONGEST_CELL
from plait.errors import PlaitError, excerpt, extra, listing, suggestion

MOST_BYTES = 1_000_000_000  # unpacked: a full sheet of 25 columns
MOST_PACKING = 200  # real workbooks unpack to about ten times their size
CELLS_AT_ONCE = 500_000


class SeveralSheets(PlaitError):
    """The columns do not show which sheet is meant."""


def read_sheet(
    path: Path, sheet: str | int | None, wanted: Sequence[str], names: list[str] | None, size: int | None
) -> Iterator[Contents]:
    """`names` stand in for a header."""
    calamine = extra("python_calamine", "excel", f"Reading {path.name}")
    try:
        _check_unpacked_size(path)
        with path.open("rb") as file, calamine.load_workbook(file) as book:
            shown = [
                own.name for own in book.sheets_metadata if own.visible == calamine.SheetVisibleEnum.Visible
            ]
            titles = shown if sheet is None else [_named(path, sheet, book.sheet_names)]
            merges = path.suffix.lower() != ".ods"  # which the library cannot give
            sheets = [book.get_sheet_by_name(title, load_merged_cells=merges) for title in titles]
    except (calamine.CalamineError, BadZipFile) as failure:
        fix = "Save it again as .xlsx with no password, or set `format`."
        fix = "Delete the cells that lie far outside the table." if "limit" in str(failure) else fix
        raise PlaitError(f"{path} cannot be read as a workbook ({failure}). {fix}") from None
    if not (sheets := [own for own in sheets if own.height]):
        yield [], []
        return
    chosen, errors = _with_the_table(path, sheets, wanted), list[Row]()
    rows = _rows(chosen, errors, merges)
    if not names and (top := list(islice(rows, TOP_LINES))):
        line, names = header_among(top, wanted)[1]
        rows = chain((row for row in top if row.line > line), rows)
    parts = in_parts(rows, CELLS_AT_ONCE // chosen.width + 1)
    blocks = (block for part in parts for block in blocks_of(part, str(path)))
    yield from read_grid(str(path), names or [], blocks, size)
    if errors:
        first = f"such as {errors[0].cells[0]} on line {errors[0].line}"
        warn(f"{path}: cells that show an error, {first}, are read as empty ({len(errors):,} in all).")


def _check_unpacked_size(path: Path) -> None:
    if is_zipfile(path):
        with ZipFile(path) as archive:
            unpacked = sum(part.file_size for part in archive.infolist())
        if unpacked > (limit := min(MOST_BYTES, MOST_PACKING * path.stat().st_size + LONGEST_CELL)):
            raise PlaitError(
                f"{path} unpacks to {unpacked:,} bytes, and the limit for one of its size is {limit:,}. "
                "Save the sheet as CSV."
            )


def _named(path: Path, sheet: str | int, titles: list[str]) -> str:
    for title in titles:
        if folded(title) == folded(str(sheet)):
            return title
    if isinstance(sheet, int) and 1 <= sheet <= len(titles):
        return titles[sheet - 1]
    raise PlaitError(f"{path} has no sheet {excerpt(sheet)}. {suggestion(sheet, titles)}")


def _with_the_table(path: Path, sheets: list[Any], wanted: Sequence[str]) -> Any:
    """The one that shows most of the wanted columns or, failing that, the only one with a table's shape."""
    tops = [list(islice(_rows(sheet, [], merges=False), TOP_LINES)) for sheet in sheets]
    ranks = [header_among(top, wanted)[0][:2] if len(top) > 1 else () for top in tops]
    if len(best := [sheet for sheet, rank in zip(sheets, ranks, strict=True) if rank == max(ranks)]) > 1:
        raise SeveralSheets(
            f"{path} has several sheets that could hold the data: {listing(own.name for own in best)}. "
            "Name one with the `sheet` key, or save it as a file of its own."
        )
    return best[0]


def _rows(sheet: Any, errors: list[Row], merges: bool) -> Iterator[Row]:
    """Those that are not blank. A cell that is merged down several rows counts in each."""
    (_, left), (last, right) = sheet.start, sheet.end
    continued = dict[int, list[int]]()  # by line, the columns whose cells reach down into it
    if merges:
        for (top, column), (bottom, _) in sheet.merged_cell_ranges:
            if left <= column <= right:
                for row in range(top + 1, min(bottom, last) + 1):
                    continued.setdefault(row + 1, []).append(column - left)
    above = [""] * sheet.width
    for line, values in enumerate(sheet.iter_rows(preserve_errors=True), 1):
        cells = [own if type(own) is str else _text(own, line, errors) for own in values[-sheet.width :]]
        if any(map(str.strip, cells)):
            for column in continued.get(line, ()):
                cells[column] = above[column]
            yield Row(line, cells)
        above = cells


def _text(value: Any, line: int, errors: list[Row]) -> str:
    if isinstance(value, float):  # a spreadsheet shows 15 digits, so that 0.1 + 0.2 is 0.3
        return str(int(value)) if value.is_integer() else f"{value:.15g}"
    if isinstance(value, bool):
        return str(value).lower()
    if type(value).__name__ == "CellError":
        errors.append(Row(line, [value.value]))
        return ""
    return str(value.date() if isinstance(value, datetime) and value.time() == time() else value)
