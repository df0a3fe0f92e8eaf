"""Files and in-memory data become tables."""

import glob
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from plait.data.formats import Contents
from plait.data.formats.choice import FileOptions, read_file
from plait.data.formats.memory import read_memory
from plait.data.formats.objects import series_of
from plait.data.keys import label_key
from plait.data.table import Table, aligned, folded
from plait.errors import PlaitError, excerpt, suggestion
from plait.options import Options


class Selection(Options):
    """Some of the rows of some files."""

    path: Any
    """A path, a glob, or a list of them."""
    where: dict[str, Any] = {}
    """Keeps the rows that hold, in each of these columns, the value or one of the values given."""
    sheet: str | int | None = None
    """A workbook's sheet, in place of the dataset's."""


def read_table(
    source: Any,
    wanted: Sequence[str],
    options: FileOptions = FileOptions(),  # noqa: B008
    name: str = "the table",
) -> Table:
    """Read paths, `{"path": ..., "where": ...}` or in-memory data, which errors call `name`.

    `wanted` are the columns that the caller may read. They show which row of a delimited file is its header.
    """
    return joined(list(read_parts(source, wanted, options, None, name)), wanted)


def read_parts(
    source: Any, wanted: Sequence[str], options: FileOptions, size: int | None, name: str
) -> Iterator[Table]:
    """As `read_table`, but files come so many rows at a time. Only a lone part can be empty."""
    if isinstance(source, Table):
        yield source.without(options.missing)
    elif not is_paths(source):
        yield _table(name, read_memory(source, name), wanted, options)
    else:
        paths, where, options = selected(source, options)
        tables = (table for path in paths for table in _tables(path, [*wanted, *where], options, size))
        first = next(parts := (chosen(table, where) for table in tables))
        filled = filter(len, chain([first], parts))
        yield next(filled, first)
        yield from filled


def chosen(table: Table, where: Mapping[str, Any]) -> Table:
    """The rows in which each of these columns holds its value, or one of its values."""
    if not table.frame.width:
        return table
    for column, given in where.items():
        values = _listed(given)
        keys = ["" if value is None else folded(label_key(value)) for value in values]
        flags = []
        for cells in (stretch[column].labels().fill_null("") for stretch in table.stretches()):
            flags.append(cells.is_in([cell for cell in cells.unique() if folded(cell) in keys]).to_numpy())
        name = f"{table.name} (where {column} is {' or '.join(map(excerpt, values))})"
        table = replace(table.take(np.flatnonzero(np.concatenate(flags))), name=name)
    return table


def is_paths(source: Any) -> bool:
    """Whether `source` names files, rather than holding data."""
    if isinstance(source, Mapping):  # a dict of column lists may have a column called "path" too
        path = source.get("path")
        only_a_selection = set(source) <= {"path", "where", "sheet"} and isinstance(
            source.get("where", {}), Mapping
        )
        return isinstance(path, str | PathLike) or (only_a_selection and is_paths(path))
    paths = _listed(source)
    return bool(paths) and all(isinstance(path, str | PathLike) for path in paths)


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def selected(source: Any, options: FileOptions) -> tuple[list[Path], dict[str, Any], FileOptions]:
    selection = Selection.parse(source if isinstance(source, Mapping) else {"path": source})
    paths = [path for pattern in _listed(selection.path) for path in _expand(Path(pattern).expanduser())]
    sheet = {} if selection.sheet is None else {"sheet": selection.sheet}
    return list(dict.fromkeys(paths)), selection.where, options.model_copy(update=sheet)


def _expand(pattern: Path) -> list[Path]:
    if pattern.exists():
        return [pattern]
    # The folder may have brackets in its name, which are then no pattern.
    folder = next(parent for parent in pattern.absolute().parents if parent.is_dir())
    folder = folder if pattern.is_absolute() else folder.relative_to(Path.cwd())
    matches = glob.glob(str(pattern.relative_to(folder)), root_dir=folder, recursive=True)  # noqa: PTH207
    if paths := sorted(folder / match for match in matches if (folder / match).is_file()):
        return paths
    absent = pattern.relative_to(folder).parts[0]
    present = sorted(Path(name).name for name in glob.glob("*", root_dir=folder))  # noqa: PTH207
    hint = suggestion(absent, present) if present else f"The folder {folder} is empty."
    raise PlaitError(f"There is no file {pattern}. {hint}")


def _tables(path: Path, wanted: Sequence[str], options: FileOptions, size: int | None) -> Iterator[Table]:
    done = 0
    try:
        for contents in read_file(path, wanted, options, size):
            table = _table(str(path), contents, wanted, options, str(path.parent))
            if done and contents[1] is None:  # rows that have no lines are counted through all the parts
                table = replace(table, origins=table.origins.with_columns(pl.col("number") + done))
            yield table
            done += len(table)
    except OSError as failure:
        raise PlaitError(f"{path} cannot be read: {failure.strerror or failure}.") from None


def _table(
    name: str, contents: Contents, wanted: Sequence[str], options: FileOptions, folder: str = ""
) -> Table:
    columns, lines = contents
    renamed = {folded(old): new for old, new in options.rename.items()}
    named: dict[str, pl.Series] = {}
    for position, column in enumerate(columns, 1):
        header = renamed.get(folded(column.name), column.name.strip()) or f"column {position}"
        if header == "*" or header[0] + header[-1] == "^$":  # which Polars would take for a pattern
            header += " "
        if header in named and folded(header) in map(folded, wanted):
            raise PlaitError(f"{name} has two columns named {header!r}. Rename or remove one.")
        while header in named:
            header = f"{header} ({position})"
        named[header] = column if column.name == header else column.alias(header)
    return Table.of(name, pl.DataFrame(list(named.values())), lines, folder).without(options.missing)


def joined(tables: Sequence[Table], wanted: Sequence[str]) -> Table:
    if len(tables) == 1:
        return tables[0]
    name, pieces = aligned(tables, wanted)
    columns = [
        pl.concat(own, rechunk=True).alias(header)
        if all(piece.dtype == own[0].dtype != pl.Object for piece in own)
        else series_of(header, chain.from_iterable(piece.to_list() for piece in own))
        for header, own in pieces.items()
    ]
    return Table(name, pl.DataFrame(columns), pl.concat(table.origins for table in tables), tables[0].missing)
