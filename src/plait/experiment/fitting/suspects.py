"""Columns that a model should not read unasked: they teach nothing, or give the answer away."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl

from plait.data.column import Column
from plait.data.table import Table
from plait.errors import PlaitError
from plait.inputs import INPUT_KINDS
from plait.inputs.media.modality import Media
from plait.inputs.media.sources import Sources
from plait.tasks.scores import ranks

ID_WORDS = "id|uuid|guid|key|index|idx|no|nr|row|file|filename|path"
ID = re.compile(rf"(?i:(^|[\W_])({ID_WORDS})\W*$|^unnamed|^column \d+$|^#$)|[a-z]I[dD]$")
CODE = re.compile(r"(?i:(^|[\W_])(id|code|zip|postcode|zipcode)$)|[a-z]I[dD]$")
FEWEST = 10  # rows, below which anything may be chance
MOST, NEARLY_ALL = 0.9, 0.98
DATE = r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d)([ T].*)?$"
UNREPEATED = "its values hardly repeat, so there is nothing to learn from them"


def objection(sample: Table, name: str, kind: str, targets: Sequence[Column], rows: int) -> str | None:
    """Why not to read a column of this kind. `sample`, with its `targets`, is drawn from so many `rows`."""
    if reason := _unreadable(sample, name, kind):
        return reason
    column = sample[name]
    cells = _cells(column).drop_nulls()
    if not len(cells):
        return "it is empty"
    if len(column) == rows and _cells(column).n_unique() == 1:
        return "it never varies"
    for target in targets:
        if _is_copy(column, target):
            return f"it is a copy of {target.values.name!r}"
        if _follows_by_its_gaps(column, target):
            return f"it is filled in only for some values of {target.values.name!r}, and so gives it away"
    if kind == "category" and (reason := _no_category(cells)):
        return reason
    if len(cells) < FEWEST or cells.n_unique() < MOST * len(cells):
        return None
    may_be_id = kind in ("number", "category") or (kind == "text" and not _is_prose(cells))
    if (may_be_id and ID.search(name)) or (kind == "number" and _counts_rows(column, rows)):
        return "it looks like a row id"
    return UNREPEATED if kind == "category" else None


def given_away(column: Column, targets: Sequence[Column]) -> list[str]:
    """The targets that its value alone all but settles. That may be a leak, or just an easy task."""
    cells, found = _cells(column).fill_null(""), []
    for target in targets:
        pairs = _pairs(cells, target)
        has_repeats = len(pairs) >= 5 * max(FEWEST, pairs["cell"].n_unique())
        if has_repeats and _explained(pairs, "cell", "target") >= MOST:
            found.append(target.values.name)
    return found


def has_unit(column: Column) -> bool:
    """Whether it holds many different numbers, all followed by one word."""
    return _has_unit(_cells(column).drop_nulls())


def _has_unit(cells: pl.Series) -> bool:
    units = cells.str.extract(r"^[-+]?\d[\d.,]*\s*(\p{L}[\p{L}/²³.]{0,11})$")
    return not units.has_nulls() and units.n_unique() == 1 and cells.n_unique() > 2 * FEWEST


def _unreadable(table: Table, name: str, kind: str) -> str | None:
    if issubclass(INPUT_KINDS[kind].modality, Media):
        sources = Sources(table.sample(20)[name])
        files = (sources[row] for row in range(len(sources)))
        if all(isinstance(file, Path) and not file.exists() for file in files):
            return "the files that it names are not there"
    elif kind in ("text", "words"):
        try:
            INPUT_KINDS[kind].read(table[name])
        except PlaitError:
            return "its cells are nested"
    return None


def _is_prose(cells: pl.Series) -> bool:
    """Most have several words, and few end as a file's name does."""
    return cells.str.contains(r"\.\w{2,4}$").sum() < len(cells) / 2 < cells.str.contains(" ").sum()


def _no_category(cells: pl.Series) -> str | None:
    if cells.str.contains(DATE).sum() >= MOST * len(cells):
        return "it holds dates, which will all be new at prediction. Add columns such as the month or weekday"
    return "its numbers have a unit. Remove that, and they are read" if _has_unit(cells) else None


def _is_copy(column: Column, target: Column) -> bool:
    """The same cells, the same classes under other names, or the same numbers on another scale."""
    pairs = _pairs(_cells(column), target)
    if pairs["target"].n_unique() > 1 and (pairs["cell"] == pairs["target"]).all():
        return True
    both_ways = [("cell", "target"), ("target", "cell")]
    if _has_classes(pairs) and all(_explained(pairs, *way) >= NEARLY_ALL for way in both_ways):
        return True
    both = np.column_stack([_numbers(column), _numbers(target)])
    both = both[~np.isnan(both).any(axis=1)]
    if min(len(np.unique(own)) for own in both.T) < 2 * FEWEST:
        return False
    return bool(abs(np.corrcoef([ranks(own, np.ones(len(own))) for own in both.T])[0, 1]) > 0.9999)


def _follows_by_its_gaps(column: Column, target: Column) -> bool:
    """As the date of a cancellation does."""
    pairs = _pairs(_cells(column).is_null(), target)
    return (
        _has_classes(pairs)
        and 3 <= pairs["cell"].sum() <= len(pairs) - 3
        and _explained(pairs, "target", "cell") >= MOST
    )


def _has_classes(pairs: pl.DataFrame) -> bool:
    return len(pairs) >= max(FEWEST, 5 * pairs["target"].n_unique())


def _explained(pairs: pl.DataFrame, given: str, guessed: str) -> float:
    """The share of a blind guess's mistakes that knowing `given` avoids (Goodman and Kruskal's lambda)."""
    blind = int(pairs[guessed].unique_counts().to_numpy().max())
    knowing = int(pairs.group_by(given, guessed).len().group_by(given).agg(pl.max("len"))["len"].sum())
    return (knowing - blind) / max(len(pairs) - blind, 1)


def _counts_rows(column: Column, rows: int) -> bool:
    """Whole numbers that hardly ever repeat, and lie close together, or rise all through a long file."""
    numbers = _numbers(column)
    numbers = numbers[~np.isnan(numbers)]
    if len(numbers) < FEWEST or (numbers % 1).any() or len(np.unique(numbers)) < NEARLY_ALL * len(numbers):
        return False
    rising = (np.diff(numbers) > 0).mean()
    return bool(np.ptp(numbers) < 2 * rows or (len(numbers) >= 100 and max(rising, 1 - rising) >= NEARLY_ALL))


def _pairs(cells: pl.Series, target: Column) -> pl.DataFrame:
    return pl.DataFrame({"cell": cells, "target": _cells(target)}).drop_nulls()


def _cells(column: Column) -> pl.Series:
    return column.contents().str.strip_chars().replace("", None)


def _numbers(column: Column) -> np.ndarray:
    with suppress(PlaitError):
        if not column.is_list:
            return column.numbers()[:, 0]
    return np.full(len(column), np.nan)
