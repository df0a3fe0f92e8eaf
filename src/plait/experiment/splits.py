"""A dataset's training, validation and test tables."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from plait.console import warn
from plait.data.read import read_table
from plait.data.split import hold_out
from plait.data.table import Table, folded
from plait.errors import PlaitError, listing
from plait.experiment.config import AUTO, IN_MEMORY, DatasetOptions
from plait.inputs import infer_kind
from plait.tasks import TaskKind

FEWEST_TO_SHARE = 50  # with fewer rows, a held-out score says nothing and the rows are missed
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
        tables[split] = read_table(source, wanted, options, name=f"the {split} table")
        if not len(tables[split]):
            raise PlaitError(f"{tables[split].name} has no rows. Give it some, or remove `{split}`.")

    options.inputs = _inputs(next(iter(tables.values())), options, others, copied, tasks, settled)
    for task_name, task in tasks.items():
        if task.target and not task.copies_input and folded(task.target) in map(folded, options.inputs):
            raise PlaitError(f"{task.target!r} is both an input and the target of {task_name!r}. Remove one.")

    if "train" in tables and all(task.head for task in tasks.values()):
        raise PlaitError("its tasks only score other tasks' heads. Give its rows as `validation` or `test`.")
    for column in options.inputs if "train" in tables and len(options.inputs) == 1 else ():
        if not tables["train"][column].as_written().contents().str.contains(r"\S").any():
            raise PlaitError(f"the input {column!r} is empty in every row of {tables['train'].name}.")
    return tables


def hold_out_shares(
    tables: Mapping[str, Table],
    options: DatasetOptions,
    tasks: Mapping[str, TaskKind],
    elsewhere: Sequence[tuple[Table, Sequence[str]]],
) -> dict[str, Table]:
    """`elsewhere` has the training tables, and their inputs, of other datasets that train the same heads."""
    tables = dict(tables)
    size = len(tables.get("train", ()))
    for split in ("test", "validation"):
        if not size or split in tables or not (count := _held_out_rows(getattr(options, split), size)):
            continue
        table = tables["train"]
        groups = _keys(table, [options.group_by] if options.group_by else list(options.inputs))
        barred = np.zeros(len(table), bool)
        # Where a table's inputs mostly repeat, equal ones are different cases, and no duplicates.
        tabular = set(options.inputs.values()) <= set(TABULAR)
        if ordinary := tabular and not options.group_by and 2 * groups.n_unique() < len(table):
            groups = pl.int_range(len(table), eager=True)
        for other, inputs in () if ordinary else elsewhere:
            barred |= _keys(table, list(options.inputs)).is_in(_keys(other, inputs).implode()).to_numpy()
        numbers = groups.to_frame("key").with_row_index().select(pl.col("index").first().over("key"))
        held = hold_out(numbers.to_series().to_numpy(), _classes(table, tasks), count, barred)
        if held.sum() < count / 2:
            cause = "the rest are the last of their class, in large groups, or trained on in another dataset"
            problem = f"only {held.sum():,} of {count:,} rows can be held out for `{split}`: {cause}."
            if not held.any() and getattr(options, split) != AUTO:
                raise PlaitError(problem)
            warn(f"{table.name}: {problem}")
        if held.any():
            tables["train"], tables[split] = (
                table.take(np.flatnonzero(~held)),
                table.take(np.flatnonzero(held)),
            )
    if options.eval_rows and "validation" in tables:
        sample = np.random.default_rng(0).permutation(len(tables["validation"]))[: options.eval_rows]
        tables["validation"] = tables["validation"].take(np.sort(sample))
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
    taken = {table[name].values.name for name in options.exclude}
    if REST in named:
        rest = named.pop(REST)
        taken |= {table[name].values.name for name in [*named, *others] if name in table}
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


def _held_out_rows(share: float | str | None, size: int) -> int:
    if isinstance(share, str):  # a tenth of small data, then a twentieth, and no more than scores need
        return 0 if size < FEWEST_TO_SHARE else min(max(min(size // 10, 100), size // 20), 2000)
    return max(1, round(share * size)) if share else 0


def _keys(table: Table, columns: Sequence[str]) -> pl.Series:
    """A string for each row, which is the same where these columns are."""
    cells = pl.DataFrame({str(n): table[name].contents() for n, name in enumerate(columns)})
    return cells.select(pl.concat_str(pl.all(), separator="\0")).to_series()


def _classes(table: Table, tasks: Mapping[str, TaskKind]) -> list[tuple[np.ndarray, np.ndarray]]:
    ordered = sorted(tasks.values(), key=lambda task: task.per_word)  # a row's own label stratifies best
    found = (task.classes(table[str(task.target)]) for task in ordered if task.target)
    return [(classes.owners(), classes.values) for classes in found if classes is not None]
