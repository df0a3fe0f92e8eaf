"""The validation and test rows that Plait takes from a dataset's training rows."""

import math
import zlib
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import polars as pl

from plait.console import warn
from plait.data.parts import part_count
from plait.data.split import hold_out
from plait.data.table import Table
from plait.errors import PlaitError
from plait.experiment.overlap import Inputs, is_grid, keys
from plait.experiment.settings import AUTO, DatasetOptions
from plait.inputs.ragged import Ragged
from plait.tasks import TaskKind

FEWEST_TO_SHARE = 50  # with fewer rows, a held-out score says nothing and the rows are missed
PILE_SHARE = 0.1  # of a pile that is held out, unless more is needed


def hold_out_shares(
    tables: Mapping[str, Table],
    options: DatasetOptions,
    tasks: Mapping[str, TaskKind],
    elsewhere: Sequence[tuple[Table, Inputs]],
) -> dict[str, Table]:
    """`elsewhere` has the training tables, and their inputs, of other datasets that train the same heads."""
    tables = dict(tables)
    size = len(tables.get("train", ()))
    for split in ("test", "validation"):
        if not size or split in tables or not (count := _held_out_rows(getattr(options, split), size)):
            continue
        table = tables["train"]
        others = [(other.key or other.fingerprint(list(own)), own) for other, own in elsewhere if table.key]
        labels = [task.model_dump(mode="json", exclude={"weight"}) for task in tasks.values()]
        what = ["held out", count, options.inputs, options.group_by, labels, others]
        (rows,) = table.remembered(what, partial(_held_out, table, count, options, tasks, elsewhere))
        if len(rows) < count / 2:
            cause = "the rest are the last of their class, in large groups, or trained on in another dataset"
            problem = f"only {len(rows):,} of {count:,} rows can be held out for `{split}`: {cause}."
            if not len(rows) and getattr(options, split) != AUTO:
                raise PlaitError(problem)
            warn(f"{table.name}: {problem}")
        if len(rows):
            tables["train"], tables[split] = (
                table.subset(["rest", what], partial(_rest, table, rows)),
                table.take(rows),
            )
    if options.eval_rows and "validation" in tables:
        tables["validation"] = tables["validation"].sample(options.eval_rows)
    return tables


def _held_out_rows(share: float | str | None, size: int) -> int:
    if isinstance(share, str):  # a tenth of small data, then a twentieth, and no more than scores need
        return 0 if size < FEWEST_TO_SHARE else min(max(min(size // 10, 100), size // 20), 2000)
    return max(1, round(share * size)) if share else 0


def _held_out(
    table: Table,
    count: int,
    options: DatasetOptions,
    tasks: Mapping[str, TaskKind],
    elsewhere: Sequence[tuple[Table, Inputs]],
) -> list[np.ndarray]:
    together: Inputs | None = {options.group_by: None} if options.group_by else options.inputs
    if not options.group_by and is_grid(table, options.inputs):
        together, elsewhere = None, ()
    found, share = list[np.ndarray](), max(count / len(table), PILE_SHARE)
    for rows, is_last in _piles(table, together):
        if (wanted := count - sum(map(len, found))) <= 0:
            break
        pile = table.take(rows)
        groups = np.arange(len(rows)) if together is None else _numbered(keys(pile, together))
        barred, own = np.zeros(len(rows), bool), keys(pile, options.inputs) if elsewhere else pl.Series()
        for theirs in (keys(stretch, inputs) for other, inputs in elsewhere for stretch in other.stretches()):
            barred |= own.is_in(theirs.implode()).to_numpy()
        wanted = wanted if is_last else min(wanted, math.ceil(share * len(rows)))
        found.append(rows[hold_out(groups, _classes(pile, tasks), wanted, barred)])
    return [np.sort(np.concatenate(found))]


def _piles(table: Table, together: Inputs | None) -> Iterator[tuple[np.ndarray, bool]]:
    """Sets of rows that fit in memory and part no group, each with whether it is the last."""
    homes = np.zeros(len(table), np.min_scalar_type(count := part_count(table, list(together or ()))))
    done = 0
    for stretch in table.stretches() if count > 1 else ():
        names = keys(stretch, together) if together else pl.int_range(done, done + len(stretch), eager=True)
        checksums = map(
            zlib.crc32, names.cast(pl.String).cast(pl.Binary).to_list()
        )  # the same in every release
        homes[done : (done := done + len(stretch))] = np.fromiter(checksums, np.int64) % count
    filled = np.unique(homes)
    return ((np.flatnonzero(homes == home), home == filled[-1]) for home in filled)


def _rest(table: Table, rows: np.ndarray) -> np.ndarray:
    return np.delete(np.arange(len(table), dtype=np.uint32), rows)


def _numbered(names: pl.Series) -> np.ndarray:
    """Each by the place where it first stands."""
    return (
        names.to_frame("key").with_row_index().select(pl.col("index").first().over("key"))["index"].to_numpy()
    )


def _classes(table: Table, tasks: Mapping[str, TaskKind]) -> list[tuple[np.ndarray, np.ndarray]]:
    ordered = sorted(tasks.values(), key=lambda task: task.per_word)  # a row's own label stratifies best
    found = filter(None, (task.classes(table[str(task.target)]) for task in ordered if task.target))
    classes = (Ragged(labels.rank("dense").fill_null(0).to_numpy(), counts) for labels, counts in found)
    return [(own.owners(), own.values) for own in classes]
