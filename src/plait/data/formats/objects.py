"""Python values become columns with no value changed. Left to infer, Polars makes 2 of 2.5 and 1 of True."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from plait.data.formats import check_width

DTYPES: dict[frozenset[type], type[pl.DataType]] = {
    frozenset(): pl.String,
    frozenset({str}): pl.String,
    frozenset({bool}): pl.Boolean,
    frozenset({int}): pl.Int64,
    frozenset({float}): pl.Float64,
    frozenset({int, float}): pl.Float64,
}


def columns_of(records: Sequence[Mapping[Any, Any]]) -> list[pl.Series]:
    keys = dict.fromkeys(chain.from_iterable(records))
    check_width(len(keys), "the table")
    return [series_of(str(key), [record.get(key) for record in records]) for key in keys]


def series_of(name: str, values: Iterable[Any]) -> pl.Series:
    """Values that share no plain type stay Python objects, which trouble only the caller who reads them."""
    cells = list(values)
    # The usual columns need no look at each value.
    if (types := _types(cells)) <= {str} or types in ({bool}, {float}):
        series = pl.Series(name, cells, dtype=DTYPES[types])
        return series.fill_nan(None) if types == {float} and np.isnan(series.to_numpy()).any() else series
    if types == {list} and _types(chain.from_iterable(filter(None, cells))) <= {str}:
        return text_lists(name, cells)
    cells = cells if types == {int} else [plain(value) for value in cells]
    nested = _types(cells) == {list}
    if dtype := DTYPES.get(_types(chain.from_iterable(filter(None, cells)) if nested else cells)):
        with suppress(TypeError, OverflowError):  # integers beyond 64 bits
            series = pl.Series(name, cells, dtype=pl.List(dtype) if nested else dtype)
            if dtype is not pl.Float64 or series.to_list() == cells:
                return series
    return pl.Series(name, cells, dtype=pl.Object)


def text_lists(name: str, cells: Sequence[list[str] | None]) -> pl.Series:
    """Many go by way of JSON, which is then four times as fast as Polars's own constructor."""
    if len(cells) < 20:
        return pl.Series(name, cells, pl.List(pl.String))
    document = pl.Series([json.dumps(cells, ensure_ascii=False)])
    return document.str.json_decode(pl.List(pl.List(pl.String)))[0].alias(name)


def plain(value: Any) -> Any:
    """NumPy's values as Python's, sequences as lists, and NaN as None."""
    if type(value) is str:
        return value
    if isinstance(value, np.generic | np.ndarray) and value.ndim <= 1:
        value = value.tolist()
    if isinstance(value, list | tuple | set):
        return [plain(element) for element in value]
    return None if isinstance(value, float) and value != value else value


def _types(values: Iterable[Any]) -> frozenset[type]:
    return frozenset(map(type, values)) - {type(None)}
