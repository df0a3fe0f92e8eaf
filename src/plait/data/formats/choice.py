"""Which reader takes a file, and the keys that say how."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, Literal, get_args

import polars as pl
from pydantic import field_validator

from plait.data.formats import Contents, check_width, suffix_of
from plait.data.formats.arrays import read_npz
from plait.data.formats.conll import is_conll, read_conll
from plait.data.formats.conllu import read_conllu
from plait.data.formats.delimited import read_delimited
from plait.data.formats.folder import read_folder
from plait.data.formats.json import read_json
from plait.data.formats.parquet import read_parquet
from plait.data.formats.sheets import read_sheet
from plait.data.formats.text import Unit, read_plain_text
from plait.data.keys import label_key
from plait.data.table import folded
from plait.decoding import LONGEST_CELL, lines_of
from plait.errors import PlaitError, listing
from plait.options import Options

Format = Literal["csv", "tsv", "excel", "json", "jsonl", "parquet", "conll", "conllu", "txt", "npz"]
EXTENSIONS = {f".{name}": name for name in get_args(Format) if name != "excel"} | {".ndjson": "jsonl"}
EXTENSIONS |= dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "excel")


class FileOptions(Options):
    format: Format | None = None
    """By default, the file's extension decides."""
    columns: list[str] | None = None
    """Names for the columns of a file that has no header."""
    sheet: str | int | None = None
    """A workbook's sheet, by name or counted from 1. By default, the one that has the columns."""
    unit: Unit | None = None
    """What a row of plain text is. By default a line, or in a folder a file."""
    rename: dict[str, str] = {}
    """From a name in the file to the name in the config. A file need not have them all."""
    missing: list[str] | dict[str, list[str]] = []
    """Values that mean "missing", as a cell or as an element of a list; or such values by column, where `*`
    stands for all."""

    @field_validator("missing", mode="before")
    @classmethod
    def _as_text(cls, given: Any) -> Any:
        """YAML reads `missing: [-1]` as a number. -1.0 is the key "-1" in JSON, and "-1.0" in CSV."""
        if isinstance(given, dict):
            return {str(column): cls._as_text(own) for column, own in given.items()}
        values = given if isinstance(given, list | tuple) else [given]
        keys = [label_key(value) if isinstance(value, int | float) else value for value in values]
        return keys + [str(own) for own in values if isinstance(own, float) and str(own) not in keys]


def read_file(
    path: Path, wanted: Sequence[str], options: FileOptions, size: int | None
) -> Iterator[Contents]:
    """`path` may be a folder. `wanted` are the columns that the caller may read."""
    for columns, lines in _read(path, [*wanted, *options.rename], options, size):
        check_width(len(columns), str(path))
        for column in columns:
            if column.dtype == pl.String and _has_too_long_a_cell(column.alias("")):
                raise PlaitError(
                    f"{path}, column {column.name!r}: a cell is longer than the limit of {LONGEST_CELL:,} "
                    "characters. Split it into several rows."
                )
        yield columns, lines


def _has_too_long_a_cell(cells: pl.Series) -> bool:
    """Bytes are quicker to count than characters, and never fewer."""
    return (cells.str.len_bytes() > LONGEST_CELL).any() and (cells.str.len_chars() > LONGEST_CELL).any()


def format_of(path: Path, wanted: Sequence[str]) -> str | None:
    """What the extension says. Tables and tagged words are also saved as .txt, or under odd extensions."""
    if (named := EXTENSIONS.get(suffix_of(path))) not in (None, "txt"):
        return named
    names, top = {folded(name) for name in wanted}, []
    with suppress(PlaitError):
        top = list(islice(lines_of(path), 200))
    if is_conll(top) and (not named or names & {"tokens", "tags"}):
        return "conll"
    if top and "\t" in top[0] and names.intersection(map(folded, top[0].split("\t"))):
        return "tsv"
    return named


def _read(path: Path, wanted: Sequence[str], options: FileOptions, size: int | None) -> Iterator[Contents]:
    if path.is_dir():
        return read_folder(path, options.format == "txt", EXTENSIONS, options.unit or "file", size)
    match named := options.format or format_of(path, wanted):
        case "csv" | "tsv":
            return read_delimited(path, "," if named == "csv" else "\t", wanted, options.columns, size)
        case "json" | "jsonl":
            return read_json(path, named == "jsonl", wanted, size)
        case "conll":
            return read_conll(path, options.columns, size)
        case "conllu":
            return read_conllu(path, size)
        case "txt":
            return read_plain_text(path, options.unit or "line", size)
        case "excel" | "parquet" | "npz" if path.suffix.lower() == ".gz":
            raise PlaitError(f"{path} is compressed, and only text formats may be. Unpack it with gunzip.")
        case "excel":
            return read_sheet(path, options.sheet, wanted, options.columns, size)
        case "parquet":
            return read_parquet(path, size)
        case "npz":
            return iter([read_npz(path)])
    raise PlaitError(
        f"The extension of {path} names no format that Plait reads. "
        f"Set the `format` key to one of {listing(get_args(Format))}, or save the file as one of them."
    )
