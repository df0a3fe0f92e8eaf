"""Parquet."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from plait.data.formats import Contents
from plait.errors import PlaitError


def read_parquet(path: Path, size: int | None) -> Iterator[Contents]:
    try:
        frame = pl.scan_parquet(path, glob=False)
        rows = frame.select(pl.len()).collect().item() or 1
        for start in range(0, rows, size or rows):
            yield frame.slice(start, size).collect().get_columns(), None
    except pl.exceptions.PolarsError as failure:
        cause = str(failure).partition("\n")[0]
        raise PlaitError(f"{path} is not whole Parquet ({cause}). Write it again, or set `format`.") from None
