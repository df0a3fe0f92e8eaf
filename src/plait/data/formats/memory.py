"""Data that is already in memory. Other libraries' tables are known by name, so that none is imported."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from plait.data.formats import Contents
from plait.data.formats.objects import columns_of, series_of
from plait.errors import PlaitError, excerpt, listing


def read_memory(source: Any, name: str) -> Contents:
    try:
        return _columns(source, name), None
    except UnicodeEncodeError:
        raise PlaitError(
            f"{name} has a string with half of a surrogate pair, which is no Unicode text."
        ) from None


def _columns(source: Any, name: str) -> list[pl.Series]:
    classes = {f"{kind.__module__.partition('.')[0]}.{kind.__name__}" for kind in type(source).__mro__}
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        columns = (source if isinstance(source, pl.DataFrame) else source.collect()).get_columns()
    elif "pandas.DataFrame" in classes:
        columns = _from_pandas(source)
    elif classes & {"pyarrow.Table", "pyarrow.RecordBatch"}:
        columns = _from_arrow(source)
    elif "datasets.Dataset" in classes:
        stored = _from_arrow(source.with_format("arrow")[:])  # slicing follows `select` and `shuffle`
        columns = [_with_class_names(column, source.features[column.name]) for column in stored]
    elif "datasets.DatasetDict" in classes:
        raise PlaitError(f"{name} holds the splits {listing(source)}. Pass one of them.")
    elif isinstance(source, Mapping):
        columns = _from_lists(source, name)
    elif isinstance(source, list | tuple):
        columns = _from_records(source, name)
    else:
        raise PlaitError(
            f"{name} is of type {type(source).__name__}. Pass a path, a dict of lists, a list of dicts, "
            "or a pandas, Polars, Arrow or `datasets` table."
        )
    return columns


def _from_pandas(frame: Any) -> list[pl.Series]:
    named_levels = [level for level in frame.index.names if level is not None and level not in frame.columns]
    columns = []
    for name, cells in (frame.reset_index(named_levels) if named_levels else frame).items():
        if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "biuf":
            columns.append(pl.Series(str(name), cells.to_numpy()))
        else:
            if type(getattr(cells.dtype, "categories", None)).__name__ == "IntervalIndex":  # of `pandas.cut`
                cells = cells.cat.rename_categories(str)
            columns.append(series_of(str(name), cells.astype(object).where(cells.notna(), None).tolist()))
    return columns


def _from_arrow(table: Any) -> list[pl.Series]:
    return [
        pl.Series(cells).alias(name) for name, cells in zip(table.schema.names, table.columns, strict=True)
    ]


def _with_class_names(column: pl.Series, feature: Any) -> pl.Series:
    names = getattr(getattr(feature, "feature", feature), "names", None)
    if names is None:
        return column
    named = pl.element() if column.dtype.is_nested() else pl.first()
    named = named.replace_strict(dict(enumerate(names)) | {-1: None}, return_dtype=pl.String)
    if column.dtype.is_nested():
        return column.cast(pl.List(pl.Int64)).list.eval(named)
    return column.to_frame().select(named).to_series()


def _from_lists(lists: Mapping[Any, Any], name: str) -> list[pl.Series]:
    for key, cells in lists.items():
        if isinstance(cells, str | bytes | Mapping) or not hasattr(cells, "__len__"):
            raise PlaitError(f"{name}: column {key!r} is {excerpt(cells)}. Give a list with one value a row.")
    lengths = {key: len(cells) for key, cells in lists.items()}
    if len(set(lengths.values())) > 1:
        raise PlaitError(f"{name} has columns of different lengths: {lengths}. Give each one value a row.")
    return [_series(str(key), cells) for key, cells in lists.items()]


def _series(name: str, cells: Any) -> pl.Series:
    """Arrays of numbers are taken whole, however many axes they have."""
    is_array = (
        type(cells).__name__ in ("ndarray", "memmap", "Tensor") and np.asarray(cells).dtype.kind in "biuf"
    )
    return pl.Series(name, np.asarray(cells)) if is_array else series_of(name, cells)


def _from_records(records: Sequence[Any], name: str) -> list[pl.Series]:
    for number, record in enumerate(records, 1):
        if not isinstance(record, Mapping):
            raise PlaitError(f"{name} row {number} is {excerpt(record)}. Give a dict of column: value.")
    if records and not any(records):
        raise PlaitError(f"{name} has only empty rows. Give each a dict of column: value.")
    return columns_of(records)
