"""Keys: the texts by which cells of any type match each other, and match the values that mean missing."""

import re
from collections.abc import Callable, Sequence
from typing import Any
from unicodedata import normalize

import numpy as np
import polars as pl

from plait.data.formats.objects import series_of

Label = str | int | float | bool


def label_key(value: Label) -> str:
    """The text by which labels match. 1.0 is "1", as pandas turns integers with gaps into floats."""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, str):
        return normalize("NFC", value.strip())
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def plain_key(key: str) -> str:
    """One spelling for what programs write in several: 1 and 1.0, true and True."""
    if key.lower() in ("true", "false"):
        return key.lower()
    return whole[1] if key.endswith("0") and (whole := re.fullmatch(r"(-?\d+)\.0+", key)) else key


def respelt(keys: pl.Series) -> pl.Series:
    """As `label_key` spells them: padding, and how an accent is stored, make no difference that shows."""
    changes = {key: label_key(key) for key in keys.unique().to_list() if key and label_key(key) != key}
    return keys.replace(changes) if changes else keys


def without(values: pl.Series, missing: Sequence[str]) -> pl.Series:
    """Null in place of the cells, and the elements of lists, whose key is among `missing`."""
    markers = {marker.strip() for marker in missing}
    if not markers:
        return values
    if values.dtype == pl.Object:  # such as numbers with "?" among them, which are all numbers after this
        return series_of(values.name, (_unless_marked(cell, markers) for cell in values))
    if (simple := simplified(values)) is None:
        return values
    distinct = elements_of(simple).unique().drop_nulls()
    marked = distinct.filter(keys_of(distinct).str.strip_chars().is_in(markers))
    if marked.is_empty():
        return values
    return _each(simple, lambda value: pl.when(~value.is_in(marked.implode())).then(value))


def _unless_marked(cell: Any, markers: set[str]) -> Any:
    if isinstance(cell, list):
        return [_unless_marked(element, markers) for element in cell]
    return None if isinstance(cell, Label) and label_key(cell).strip() in markers else cell


def simplified(values: pl.Series) -> pl.Series | None:
    """None where the values are neither scalars nor flat lists."""
    if values.dtype == pl.Array:
        values = values.arr.to_list()
    dtype = values.dtype.inner if isinstance(values.dtype, pl.List) else values.dtype
    if dtype in (pl.String, pl.Boolean) or dtype.is_integer():
        return values
    if dtype == pl.Float64:
        return _each(values, lambda value: value.fill_nan(None))
    if dtype.is_numeric():  # by way of text, or the Float32 0.1 would be 0.10000000149
        return _each(values, lambda value: value.cast(pl.String).cast(pl.Float64).fill_nan(None))
    if dtype.is_temporal():
        return _each(values, lambda value: value.dt.to_string())
    if dtype in (pl.Categorical, pl.Enum, pl.Null):
        return _each(values, lambda value: value.cast(pl.String))
    return None


def keys_of(values: pl.Series) -> pl.Series:
    dtype = values.dtype
    if dtype not in (pl.Float64, pl.List(pl.Float64)):
        text = pl.List(pl.String) if dtype == pl.List else pl.String
        return values if dtype == text else values.cast(text)
    distinct = elements_of(values).unique().drop_nulls()
    keys = pl.Series([label_key(number) for number in distinct], dtype=pl.String)
    return _each(values, lambda value: value.replace_strict(distinct, keys, default=None))


def keyed(cell: Any) -> Any:
    if isinstance(cell, list):
        return [keyed(element) for element in cell]
    if isinstance(cell, str):
        return cell
    return None if cell is None or cell != cell else label_key(cell)


def _each(values: pl.Series, change: Callable[[pl.Expr], pl.Expr]) -> pl.Series:
    """Change each cell or, in a column of lists, each element."""
    if values.dtype == pl.List:
        return values.list.eval(change(pl.element()))
    return values.to_frame().select(change(pl.first())).to_series().alias(values.name)


def elements_of(values: pl.Series) -> pl.Series:
    return values.explode(empty_as_null=False, keep_nulls=False) if values.dtype == pl.List else values


def blank_to_null(texts: pl.Series) -> pl.Series:
    return _each(texts, lambda text: pl.when(text.str.contains(r"\S")).then(text))
