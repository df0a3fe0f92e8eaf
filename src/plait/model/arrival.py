"""New data for a trained model, in whatever form it comes, as tables with the trained columns' names."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from plait.data.formats import suffix_of
from plait.data.formats.choice import EXTENSIONS, FileOptions, format_of
from plait.data.formats.sheets import SeveralSheets
from plait.data.read import read_parts, read_table
from plait.data.table import Table
from plait.errors import PlaitError, excerpt
from plait.inputs import INPUT_KINDS
from plait.inputs.media.modality import Media
from plait.model.blueprint import Blueprint
from plait.model.schema import Schema

UNNAMED = "(text)"  # the column of texts that came as a bare list


def tables_of(
    blueprint: Blueprint, data: Any, size: int | None, tasks: Sequence[str] = ()
) -> Iterator[Table]:
    """A file comes in parts of `size` rows. There is always a first part. `tasks` are those that may run."""
    schemas = list(blueprint.datasets.values())
    if isinstance(data, Table):
        return iter([data])
    if type(data).__name__ in ("ndarray", "Series", "Tensor"):
        data = list(data)
    elif isinstance(data, str | Path) and _media_columns(schemas, [data]):  # one picture or sound
        data = [data]
    if isinstance(data, list | tuple) and (
        _media_columns(schemas, data) or not any(isinstance(row, dict | Path) for row in data)
    ):
        return iter([read_table(_named(schemas, data), [], name="the input")])
    wanted = [blueprint.tasks[name] for name in tasks or blueprint.tasks if name in blueprint.tasks]
    units = {blueprint.datasets[name].unit for task in wanted for name in task.dataset}
    return _read(blueprint, schemas, data, size, FileOptions(unit=units.pop() if len(units) == 1 else None))


def kinds_of(schemas: Sequence[Schema]) -> dict[str, str]:
    return {name: kind for schema in schemas for name, kind in schema.inputs.items()}


def is_text(kind: str) -> bool:
    return INPUT_KINDS[kind].modality.name == "text"


def _read(
    blueprint: Blueprint, schemas: Sequence[Schema], data: Any, size: int | None, options: FileOptions
) -> Iterator[Table]:
    inputs, is_file = kinds_of(schemas), isinstance(data, str | Path)
    renames = [pair for schema in schemas for pair in schema.rename.items()]
    others = [
        name for task in blueprint.tasks.values() for name in task.input_columns() + task.label_columns()
    ]
    wanted = [*inputs, *others, *(old for old, _ in renames)]
    if is_file:
        options = _for_file(data, schemas, wanted, options)

    def renamed(table: Table) -> Table:
        """Datasets may each rename the same column in their own way, so it gets all its new names."""
        aliases = {new: table[old].values for old, new in renames if old in table and new not in table}
        return replace(table, frame=table.frame.with_columns(**aliases)) if aliases else table

    def started(**changes: Any) -> tuple[Table, Iterator[Table]]:
        parts = map(renamed, read_parts(data, wanted, options.model_copy(update=changes), size, "the input"))
        return next(parts), parts

    try:
        first, parts = started()
    except SeveralSheets:
        if not (sheet := next((schema.sheet for schema in schemas if schema.sheet), None)):
            raise
        first, parts = started(sheet=sheet)
    if is_file and not any(name in first for name in inputs):
        if aliases := _aliases(first, schemas, Path(data), options):
            return (
                replace(
                    own, frame=own.frame.with_columns(**{new: own.frame[old] for new, old in aliases.items()})
                )
                for own in chain([first], parts)
            )
        for schema in schemas:  # it may have no header, as a training file had none
            if schema.columns and len(schema.columns) == first.frame.width:
                first, parts = started(columns=schema.columns)
                break
    return chain([first], parts)


def _for_file(
    name: str | Path, schemas: Sequence[Schema], wanted: list[str], options: FileOptions
) -> FileOptions:
    """A file whose format is not plain to see is read as the training files were."""
    path = Path(name)
    trained = next((schema.format for schema in schemas if schema.format), None)
    if os.path.isfile(name):  # noqa: PTH113 (a long text would make `Path` raise)
        return options.model_copy(update={"format": format_of(path, wanted) or trained})
    if name and os.path.isdir(name):  # noqa: PTH112
        return options.model_copy(update={"format": trained})
    if suffix_of(path) not in EXTENSIONS:
        raise PlaitError(f"There is no file {excerpt(str(name), 200)}. If this is a text, put it in a list.")
    return options


def _aliases(table: Table, schemas: Sequence[Schema], path: Path, options: FileOptions) -> dict[str, str]:
    """Plait names the columns of plain text and of folders itself, so they serve under any trained name."""
    if "text" in table and (path.is_dir() or options.format in ("txt", "json")):
        return {UNNAMED: "text"}
    paths = table["path"].values.head(1).to_list() if path.is_dir() else []
    return dict.fromkeys(_media_columns(schemas, [path.parent / own for own in paths]), "path")


def _lone_inputs(schemas: Sequence[Schema]) -> dict[str, str]:
    return kinds_of([schema for schema in schemas if len(schema.inputs) == 1])


def _media_columns(schemas: Sequence[Schema], rows: Sequence[Any]) -> list[str]:
    """The columns, each a dataset's only input, that hold files or arrays such as these."""
    kinds = {name: INPUT_KINDS[kind] for name, kind in _lone_inputs(schemas).items()}
    media = {name: kind for name, kind in kinds.items() if issubclass(kind.modality, Media)}
    if not (media and rows) or isinstance(rows[0], dict | tuple):
        return []
    first = read_table({UNNAMED: list(rows[:1])}, [])[UNNAMED]
    return [name for name, kind in media.items() if kind.claims(first, alone=True)]


def _named(schemas: Sequence[Schema], rows: Sequence[Any]) -> dict[str, list[Any]]:
    shapes = {len(row) if isinstance(row, tuple) else None for row in rows}
    if shapes <= {None}:
        lone = _lone_inputs(schemas)
        untexted = [] if any(map(is_text, lone.values())) else list(lone)
        return {name: list(rows) for name in _media_columns(schemas, rows) or untexted or [UNNAMED]}
    fitting = [schema for schema in schemas if shapes == {len(schema.inputs)}]
    if not fitting:
        raise PlaitError("A tuple must hold a value for each input column of a task. Give words as a list.")
    return {
        name: [row[n] for row in rows] for schema in fitting[::-1] for n, name in enumerate(schema.inputs)
    }
