"""Rows of predictions become a file, in the format that its extension names."""

import csv
import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl
from pydantic_core import to_json

from plait.data.formats import in_parts
from plait.data.formats.conllu import write_conllu
from plait.data.formats.objects import columns_of, plain
from plait.errors import PlaitError, extra, listing
from plait.files import replacing

Rows = Iterable[dict[str, Any]]

ROWS_AT_ONCE = 10_000
EXCEL_ROWS, EXCEL_CHARACTERS = 1_048_576, 32_767

FORMULA = re.compile(r"[\t\r]|\s*[=+@-].", re.DOTALL)
NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
NUMBER = re.compile(r"[+-]\d*[.,]?\d+([eE][+-]?\d+)?")


def write_rows(rows: Rows, path: Path, tagged: Collection[str] = ()) -> None:
    """The rows are taken as they come, and the file is whole or absent. `tagged` columns go by word."""
    check_writable(path)
    try:
        with replacing(path) as draft:
            write = WRITERS[path.suffix.lower()]
            write(rows, draft, *([tagged] if write is write_conllu else []))
    except OSError as failure:
        raise PlaitError(f"{path} cannot be written: {failure.strerror or failure}.") from None


def check_writable(path: Path) -> None:
    """Call this before the work whose result would otherwise be lost."""
    if path.suffix.lower() not in WRITERS:
        raise PlaitError(f"{path} names no format that Plait writes. End it in one of {listing(WRITERS)}.")
    if path.suffix.lower() == ".xlsx":
        extra("openpyxl", "excel", "Writing .xlsx")
    if path.is_dir():
        raise PlaitError(f"{path} is a folder. Name a file.")


def json_bytes(content: Any) -> bytes:
    """NaN becomes null, as JSON has no such number."""
    return to_json(content, inf_nan_mode="null", bytes_mode="base64", fallback=_as_builtin)


def json_line(row: dict[str, Any]) -> str:
    return json_bytes(row).decode() + "\n"


def _as_builtin(odd: Any) -> Any:
    return odd.tolist() if hasattr(odd, "tolist") else str(odd)


def _write_jsonl(rows: Rows, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines(map(json_line, rows))


def _write_parquet(rows: Rows, path: Path) -> None:
    """By way of a file for each part, since a column's type is known only once all rows are."""
    with TemporaryDirectory(dir=path.parent, prefix=".plait-") as folder:
        parts = []
        for number, part in enumerate(in_parts(rows, ROWS_AT_ONCE)):
            columns = columns_of([{key: _listed(value) for key, value in row.items()} for row in part])
            pl.DataFrame([_storable(own) for own in columns]).write_ipc(file := Path(folder, str(number)))
            parts.append(pl.scan_ipc(file, glob=False))
        pl.concat(parts, how="diagonal_relaxed").sink_parquet(path)


def _write_delimited(rows: Rows, path: Path, separator: str) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows(map(_cell, values) for values in _grid(rows))


def _write_excel(rows: Rows, path: Path) -> None:
    openpyxl = extra("openpyxl", "excel", "Writing .xlsx")
    sheet = (book := openpyxl.Workbook(write_only=True)).create_sheet("predictions")

    def cell(value: Any) -> Any:
        value = plain(_listed(value))
        if value is None or (isinstance(value, int | float) and abs(value) < 1e15):  # Excel keeps 15 digits
            return value
        if len(text := str(_text(value))) > EXCEL_CHARACTERS:
            raise PlaitError(f"An Excel cell holds {EXCEL_CHARACTERS:,} characters. Write .csv or .jsonl.")
        made = openpyxl.cell.WriteOnlyCell(sheet, NOT_IN_XML.sub(" ", text))
        made.data_type = "s"  # or =1+1 would be a formula, and #N/A an error
        return made

    try:
        for number, values in enumerate(_grid(rows)):
            if number == EXCEL_ROWS:
                raise PlaitError(f"An Excel sheet holds {EXCEL_ROWS:,} rows. Write .csv or .parquet.")
            sheet.append([cell(value) for value in values])
    finally:  # which also removes the library's scratch file
        book.save(path)


def _grid(rows: Rows) -> Iterator[list[Any]]:
    """The header, if there are rows, and then their values."""
    first = next(parts := in_parts(rows, ROWS_AT_ONCE))
    rest = chain.from_iterable(parts)
    if header := list(dict.fromkeys(chain.from_iterable(first))):
        yield header
    yield from ([row.get(key) for key in header] for row in chain(first, rest))


def _storable(column: pl.Series) -> pl.Series:
    """A Parquet column has one type, so values of several become text."""
    if column.dtype == pl.List and not column.list.len().sum():  # so that any other part's type may join it
        return pl.Series(column.name, column.to_list(), dtype=pl.List(pl.Null))
    if column.dtype != pl.Object:
        return column if column.count() else pl.repeat(None, len(column), eager=True).alias(column.name)
    cells = column.to_list()
    if len({type(cell) for cell in cells if cell is not None}) == 1:
        typed = pl.Series(column.name, cells, strict=False)
        if typed.dtype != pl.Object and typed.to_list() == cells:
            return typed
    return pl.Series(column.name, [_text(cell) for cell in cells], dtype=pl.String)


def _cell(value: Any) -> str | None:
    """A leading apostrophe keeps a spreadsheet from running a text as a formula."""
    if isinstance(value, str) and FORMULA.match(value) and not NUMBER.fullmatch(value):
        return f"'{value}"
    return _text(plain(_listed(value)))


def _listed(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value


def _text(value: Any) -> str | None:
    if value is None:
        return None
    return _json(value) if isinstance(value, list | dict | bool) else str(value)


_json = json.JSONEncoder(ensure_ascii=False, default=_as_builtin).encode

WRITERS: dict[str, Callable[..., None]] = {
    ".jsonl": _write_jsonl,
    ".parquet": _write_parquet,
    ".conllu": write_conllu,
    ".xlsx": _write_excel,
    ".csv": partial(_write_delimited, separator=","),
    ".tsv": partial(_write_delimited, separator="\t"),
}
