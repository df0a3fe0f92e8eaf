"""Columns as `fit` is told them: `a,b:kind`, a list of those, or a dict."""

from collections.abc import Mapping, Sequence
from typing import Any

from plait.data.table import Table
from plait.errors import PlaitError, suggestion
from plait.options import listed

Names = str | Sequence[str] | Mapping[str, Any] | None


def named(table: Table, given: Names, kinds: Mapping[str, Any]) -> dict[str, Any]:
    """Each column as the table spells it, with any kind. A name may itself hold commas and colons."""
    if isinstance(given, Mapping):
        for name, kind in given.items():
            _check_kind(name, kind.get("kind") if isinstance(kind, Mapping) else kind, kinds)
        return {table.header(str(name)): own for name, own in given.items()}
    found: dict[str, Any] = {}
    for phrase in map(str, listed(given) or ()):
        for item in _items(table, phrase):
            name, kind = _name_and_kind(table, item)
            _check_kind(name, kind, kinds)
            found[table.header(name)] = kind
    return found


def _items(table: Table, phrase: str) -> list[str]:
    name, kind = _name_and_kind(table, phrase)
    if name in table and "," not in (kind or ""):
        return [phrase]
    return [item for item in phrase.split(",") if item.strip()]


def _name_and_kind(table: Table, item: str) -> tuple[str, str | None]:
    if item in table or ":" not in item:
        return item, None
    name, _, kind = item.rpartition(":")
    return name, kind.strip() or None


def _check_kind(name: str, kind: str | None, kinds: Mapping[str, Any]) -> None:
    if kind and kind not in kinds:
        raise PlaitError(f"{name}: unknown kind {kind!r}. {suggestion(kind, kinds)}")


def mentioned(given: Names) -> list[str]:
    """Whatever may be a column's name, to find the header by."""
    return [
        item.rpartition(":")[0] or item
        for phrase in map(str, listed(given) or ())
        for item in phrase.split(",")
    ]
