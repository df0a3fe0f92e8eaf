"""A dataset's tables, and which of their columns the model reads."""

from collections.abc import Mapping

from plait.data.opening import open_table
from plait.data.table import Table, folded
from plait.errors import PlaitError, listing, within
from plait.experiment.settings import IN_MEMORY, DatasetOptions
from plait.inputs import infer_kind
from plait.tasks import TaskKind

REST = "*"
TABULAR = ("number", "category")
USUAL_INPUTS = ("text", "tokens", "words", "form", "sentence")


def read_splits(
    options: DatasetOptions, tasks: Mapping[str, TaskKind], settled: Mapping[str, str]
) -> dict[str, Table]:
    """The splits that have data of their own. Also fills in the inputs that `options` leaves open."""
    others = [name for task in tasks.values() for name in task.label_columns() + task.input_columns()]
    copied = [name for task in tasks.values() if task.copies_input for name in task.label_columns()]
    others += [column for column in (options.sample_weight, options.group_by) if column]
    tables = {}
    for split, source in options.given().items():
        if isinstance(source, str) and source.endswith(IN_MEMORY):
            raise PlaitError("its data was a table in memory. Name a file to use in its place.")
        wanted = [
            name for name in [*(options.inputs or USUAL_INPUTS), *others, *options.exclude] if name != REST
        ]
        tables[split] = open_table(source, wanted, options, name=f"the {split} table")
        if not len(tables[split]):
            raise PlaitError(f"{tables[split].name} has no rows. Give it some, or remove `{split}`.")

    for column in set(options.missing) - {REST} if isinstance(options.missing, dict) else ():
        next(iter(tables.values())).header(column)  # a misspelt one would silently mark nothing
    options.inputs = _inputs(next(iter(tables.values())), options, others, copied, tasks, settled)
    for task_name, task in tasks.items():
        if task.target and not task.copies_input and folded(task.target) in map(folded, options.inputs):
            raise PlaitError(f"{task.target!r} is both an input and the target of {task_name!r}. Remove one.")

    if "train" in tables and all(task.head for task in tasks.values()):
        raise PlaitError("its tasks only score other tasks' heads. Give its rows as `validation` or `test`.")
    for column in options.inputs if "train" in tables and len(options.inputs) == 1 else ():
        cells = (stretch[column].as_written().contents() for stretch in tables["train"].stretches())
        if not any(own.str.contains(r"\S").any() for own in cells):
            raise PlaitError(f"the input {column!r} is empty in every row of {tables['train'].name}.")
    for task_name, task in tasks.items() if "train" in tables else ():
        with within(f"task {task_name!r}"):
            task.screen(tables["train"])
    return tables


def _inputs(
    table: Table,
    options: DatasetOptions,
    others: list[str],
    copied: list[str],
    tasks: Mapping[str, TaskKind],
    settled: Mapping[str, str],
) -> dict[str, str | None]:
    """Every input column, with its kind. Targets and weights are never among those that `*` stands for."""
    named = dict(options.inputs or {_only_input(table, others + options.exclude, copied): None})
    taken = {table.header(name) for name in options.exclude}
    if REST in named:
        rest = named.pop(REST)
        taken |= {table.header(name) for name in [*named, *others] if name in table}
        named = {name: rest for name in table.frame.columns if name not in taken} | named or dict.fromkeys(
            copied, rest
        )
    if not named:
        raise PlaitError(f"{table.name} has no column left to read. Add one, or exclude fewer.")
    only_text = all(task.modality() == "text" for task in tasks.values())
    for name in (name for name, kind in named.items() if kind is None):
        kind = infer_kind(table, name, alone=len(named) == 1)
        if settled.get(folded(name)) in TABULAR and kind in (*TABULAR, "text"):  # as another dataset reads it
            kind = settled[folded(name)]
        kind = "text" if only_text and kind in TABULAR else kind
        named[name] = "words" if kind == "text" and any(task.per_word for task in tasks.values()) else kind
    return named


def _only_input(table: Table, others: list[str], copied: list[str]) -> str:
    left = [column for column in table.frame.columns if folded(column) not in map(folded, others)]
    usual = [column for column in left if folded(column) in USUAL_INPUTS]
    for candidates in (left, usual, [] if left else copied):
        if len(candidates) == 1:
            return candidates[0]
    raise PlaitError(f"say which columns the model reads, with `inputs`. {table.name} has {listing(left)}.")
