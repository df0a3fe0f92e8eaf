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
ENOUGH = 2000  # rows, for a steady score
PILE_SHARE = 0.1  # of a pile that is held out, unless more is needed

# The training tables, with their inputs, of other datasets that train the same heads.
Elsewhere = Sequence[tuple[Table, Inputs]]


def hold_out_shares(
    tables: Mapping[str, Table],
    options: DatasetOptions,
    tasks: Mapping[str, TaskKind],
    elsewhere: Elsewhere,
) -> dict[str, Table]:
    tables = dict(tables)
    size = len(tables.get("train", ()))
    for split in ("test", "validation"):
        count = _held_out_rows(options, split, size) if size and split not in tables else 0
        if not count:
            continue
        table = tables["train"]
        key = _cache_key(count, options, tasks, elsewhere) if table.key else None
        (rows,) = table.remembered(key, partial(_held_out, table, count, options, tasks, elsewhere))
        if len(rows) < count / 2:
            cause = "the rest are the last of their class, in large groups, or trained on in another dataset"
            problem = f"only {len(rows):,} of {count:,} rows can be held out for `{split}`: {cause}."
            if not len(rows) and getattr(options, split) != AUTO:
                raise PlaitError(problem)
            warn(f"{table.name}: {problem}")
        if len(rows):
            tables["train"] = table.subset(["rest", key], partial(_rest, table, rows))
            tables[split] = table.take(rows)
    if options.eval_rows and "validation" in tables:
        tables["validation"] = tables["validation"].sample(options.eval_rows)
    return tables


def _held_out_rows(options: DatasetOptions, split: str, size: int) -> int:
    share = getattr(options, split)
    if share != AUTO:
        return max(1, round(share * size)) if share else 0
    if size < FEWEST_TO_SHARE:
        return 0
    count = max(min(size // 10, 100), size // 20)  # a tenth of small data, then a twentieth
    # Rows beyond `eval_rows` would be neither trained on nor scored.
    return min(count, ENOUGH, options.eval_rows or count) if split == "validation" else min(count, ENOUGH)


def _cache_key(
    count: int, options: DatasetOptions, tasks: Mapping[str, TaskKind], elsewhere: Elsewhere
) -> list[object]:
    """All that the choice of rows depends on, besides the table."""
    others = [(other.key or other.fingerprint(list(inputs)), inputs) for other, inputs in elsewhere]
    labels = [task.model_dump(mode="json", exclude={"weight"}) for task in tasks.values()]
    return ["held out", count, options.inputs, options.group_by, labels, others]


def _held_out(
    table: Table,
    count: int,
    options: DatasetOptions,
    tasks: Mapping[str, TaskKind],
    elsewhere: Elsewhere,
) -> list[np.ndarray]:
    together: Inputs | None = {options.group_by: None} if options.group_by else options.inputs
    if not options.group_by and is_grid(table, options.inputs):
        together, elsewhere = None, ()
    share = max(count / len(table), PILE_SHARE)
    found: list[np.ndarray] = []
    for rows, is_last in _piles(table, together):
        if (wanted := count - sum(map(len, found))) <= 0:
            break
        if not is_last:
            wanted = min(wanted, math.ceil(share * len(rows)))
        pile = table.take(rows)
        groups = np.arange(len(rows)) if together is None else _numbered(keys(pile, together))
        barred = _trained_elsewhere(pile, options.inputs, elsewhere)
        found.append(rows[hold_out(groups, _classes(pile, tasks), wanted, barred)])
    return [np.sort(np.concatenate(found))]


def _trained_elsewhere(pile: Table, inputs: Inputs, elsewhere: Elsewhere) -> np.ndarray:
    flags = np.zeros(len(pile), bool)
    if elsewhere:
        own = keys(pile, inputs)
        for other, its_inputs in elsewhere:
            for stretch in other.stretches():
                flags |= own.is_in(keys(stretch, its_inputs).implode()).to_numpy()
    return flags


def _piles(table: Table, together: Inputs | None) -> Iterator[tuple[np.ndarray, bool]]:
    """Sets of rows that fit in memory and part no group, each with whether it is the last."""
    count = part_count(table, list(together or ()))
    if count == 1:
        yield np.arange(len(table)), True
        return
    homes, start = np.zeros(len(table), np.min_scalar_type(count)), 0
    for stretch in table.stretches():
        stop = start + len(stretch)
        names = keys(stretch, together) if together else pl.int_range(start, stop, eager=True)
        # Polars's own hashes change between releases.
        checksums = map(zlib.crc32, names.cast(pl.String).cast(pl.Binary).to_list())
        homes[start:stop] = np.fromiter(checksums, np.int64) % count
        start = stop
    filled = np.unique(homes)
    for home in filled:
        yield np.flatnonzero(homes == home), home == filled[-1]


def _rest(table: Table, rows: np.ndarray) -> np.ndarray:
    return np.delete(np.arange(len(table), dtype=np.uint32), rows)


def _numbered(names: pl.Series) -> np.ndarray:
    """Each by the place where it first stands."""
    numbered = names.to_frame("key").with_row_index()
    return numbered.select(pl.col("index").first().over("key")).to_series().to_numpy()


def _classes(table: Table, tasks: Mapping[str, TaskKind]) -> list[tuple[np.ndarray, np.ndarray]]:
    ordered = sorted(tasks.values(), key=lambda task: task.per_word)  # a row's own label stratifies best
    found = filter(None, (task.classes(table[str(task.target)]) for task in ordered if task.target))
    classes = (Ragged(labels.rank("dense").fill_null(0).to_numpy(), counts) for labels, counts in found)
    return [(own.owners(), own.values) for own in classes]
