"""What people write in their files by habit: marks for missing numbers, and a column of splits."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from plait.data.read import chosen, is_paths
from plait.data.table import Table, folded
from plait.errors import PlaitError, listing
from plait.experiment.settings import AlreadyRead
from plait.inputs import INPUT_KINDS

USUAL_GAPS = ("na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "--", ".", "unknown", "missing")
SPLIT_NAMES = {
    "train": ["train", "training", ""],
    "validation": ["validation", "valid", "val", "dev", "eval"],
    "test": ["test", "testing", "holdout"],
}


def find_gaps(table: Table, names: Sequence[str], targets: Collection[str]) -> dict[str, list[str]]:
    """Such as NA, in each column of numbers. Where one is also a label, the user must say what it means."""
    gaps: dict[str, set[str]] = {}
    labels: set[str] = set()
    sample = table.sample(5000)
    for name in names:
        if sample[name].values.dtype.to_python() not in (str, object):
            continue
        if _is_numeric(sample, name):
            gaps[name] = _gaps_in(table, name)
        elif name in targets:
            labels |= _gaps_in(table, name)
    return {name: sorted(own - labels) for name, own in gaps.items() if own - labels}


def split_folders(data: Any) -> dict[str, Any]:
    """As in train/good, train/bad, test/good."""
    folders = [path for path in Path(data).glob("[!.]*") if path.is_dir()] if isinstance(data, str) else []
    found = {
        split: str(path)
        for split, words in SPLIT_NAMES.items()
        for path in folders
        if folded(path.name) in words
    }
    return found if "train" in found and len(found) == len(folders) else {}


def split_column(table: Table, names: Sequence[str]) -> str | None:
    """The one that holds words such as train and test."""
    known = {word for words in SPLIT_NAMES.values() for word in words}
    first_look = table.sample(200)
    for name in names:
        words = _words(first_look, name)
        if len(words) >= 8 or not words & (known - {""}):
            continue
        words = _words(table, name)
        if not words & {"train", "training"}:
            continue
        if words <= known:
            return name
        if words.intersection(SPLIT_NAMES["test"]):
            raise PlaitError(
                f"{name!r} seems to name each row's split, and also holds {listing(sorted(words - known))}. "
                "Write train, validation or test in each row, or exclude the column."
            )
    return None


def splits_by(column: str, table: Table, data: Any) -> dict[str, Table | AlreadyRead]:
    """Each split that has rows. `table` is what was read from `data`."""
    splits: dict[str, Table | AlreadyRead] = {}
    for split, words in SPLIT_NAMES.items():
        if len(rows := chosen(table, {column: words})):
            splits[split] = AlreadyRead(_narrowed(data, {column: words}), rows) if is_paths(data) else rows
    return splits


def _narrowed(files: Any, where: Mapping[str, Any]) -> dict[str, Any]:
    selection = files if isinstance(files, Mapping) else {"path": files}
    return {**selection, "where": {**selection.get("where", {}), **where}}


def _words(table: Table, name: str) -> set[str]:
    return {folded(cell) for stretch in table.stretches() for cell in stretch[name].contents().unique()}


def _gaps_in(table: Table, name: str) -> set[str]:
    found = (stretch[name].contents().str.strip_chars().unique() for stretch in table.stretches())
    return {cell for cells in found for cell in cells.filter(cells.str.to_lowercase().is_in(USUAL_GAPS))}


def _is_numeric(table: Table, name: str) -> bool:
    try:
        return INPUT_KINDS["number"].claims(table.without(sorted(_gaps_in(table, name)))[name], alone=False)
    except PlaitError:
        return False
