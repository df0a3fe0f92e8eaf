"""A dataset's tables, and which of their columns the model reads."""

from collections.abc import Mapping
from typing import Any

from plait.console import warning_once
from plait.data.opening import open_table
from plait.data.table import Table, folded
from plait.errors import PlaitError, listing, within
from plait.experiment.settings import IN_MEMORY, AlreadyRead, DatasetOptions
from plait.inputs import infer_kind
from plait.tasks import TaskKind

REST = "*"
TABULAR = ("number", "category")
USUAL_INPUTS = ("text", "tokens", "words", "form", "sentence")


def read_splits(
    options: DatasetOptions, tasks: Mapping[str, TaskKind], settled: Mapping[str, str]
) -> dict[str, Table]:
    """The splits that have data of their own. Also fills in the inputs that `options` leaves open.

    `settled` has the kinds as which other datasets read columns, by their folded names.
    """
    reserved = [name for task in tasks.values() for name in task.label_columns() + task.input_columns()]
    reserved += [name for name in (options.sample_weight, options.group_by) if name]
    wanted = [
        name for name in [*(options.inputs or USUAL_INPUTS), *reserved, *options.exclude] if name != REST
    ]
    with warning_once():  # splits may be rows of one file
        tables = {split: _read(split, source, wanted, options) for split, source in options.given().items()}
    first = next(iter(tables.values()))

    if isinstance(options.missing, dict):
        for column in options.missing.keys() - {REST}:
            first.header(column)  # refuses a misspelt one, which would silently mark nothing
    inputs = _input_columns(first, options, reserved, tasks)
    options.inputs = {
        name: kind or _inferred_kind(first, name, len(inputs) == 1, tasks, settled)
        for name, kind in inputs.items()
    }
    for name, task in tasks.items():
        if task.target and not task.copies_input and folded(task.target) in map(folded, inputs):
            raise PlaitError(f"{task.target!r} is both an input and the target of {name!r}. Remove one.")
    if "train" in tables:
        _check_training(tables["train"], list(inputs), tasks)
    return tables


def _read(split: str, source: Any, wanted: list[str], options: DatasetOptions) -> Table:
    if isinstance(source, str) and source.endswith(IN_MEMORY):
        raise PlaitError("its data was a table in memory. Name a file to use in its place.")
    source = source.table if isinstance(source, AlreadyRead) else source
    table = open_table(source, wanted, options, name=f"the {split} table")
    if not len(table):
        raise PlaitError(f"{table.name} has no rows. Give it some, or remove `{split}`.")
    return table


def _check_training(table: Table, inputs: list[str], tasks: Mapping[str, TaskKind]) -> None:
    if all(task.head for task in tasks.values()):
        raise PlaitError("its tasks only score other tasks' heads. Give its rows as `validation` or `test`.")
    if len(inputs) == 1:
        stretches = (stretch[inputs[0]].as_written().contents() for stretch in table.stretches())
        if not any(cells.str.contains(r"\S").any() for cells in stretches):
            raise PlaitError(f"the input {inputs[0]!r} is empty in every row of {table.name}.")
    for name, task in tasks.items():
        with within(f"task {name!r}"):
            task.screen(table)


def _input_columns(
    table: Table, options: DatasetOptions, reserved: list[str], tasks: Mapping[str, TaskKind]
) -> dict[str, str | None]:
    """Each with its kind, if that is given. `*` stands for none of the `reserved` targets and weights."""
    copied = [name for task in tasks.values() if task.copies_input for name in task.label_columns()]
    inputs = dict(options.inputs or {_only_input(table, reserved + options.exclude, copied): None})
    taken = {table.header(name) for name in options.exclude}
    if REST in inputs:
        kind = inputs.pop(REST)
        taken |= {table.header(name) for name in [*inputs, *reserved] if name in table}
        inputs = {name: kind for name in table.frame.columns if name not in taken} | inputs
        inputs = inputs or dict.fromkeys(copied, kind)
    if not inputs:
        raise PlaitError(f"{table.name} has no column left to read. Add one, or exclude fewer.")
    return inputs


def _inferred_kind(
    table: Table, name: str, alone: bool, tasks: Mapping[str, TaskKind], settled: Mapping[str, str]
) -> str:
    kind = infer_kind(table, name, alone)
    if settled.get(folded(name)) in TABULAR and kind in (*TABULAR, "text"):
        kind = settled[folded(name)]
    if kind in TABULAR and all(task.modality() == "text" for task in tasks.values()):
        kind = "text"
    return "words" if kind == "text" and any(task.per_word for task in tasks.values()) else kind


def _only_input(table: Table, reserved: list[str], copied: list[str]) -> str:
    left = [column for column in table.frame.columns if folded(column) not in map(folded, reserved)]
    usual = [column for column in left if folded(column) in USUAL_INPUTS]
    for candidates in (left, usual, [] if left else copied):
        if len(candidates) == 1:
            return candidates[0]
    raise PlaitError(f"say which columns the model reads, with `inputs`. {table.name} has {listing(left)}.")
