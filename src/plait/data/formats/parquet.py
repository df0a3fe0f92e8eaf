"""Parquet."""

from pathlib import Path

import polars as pl

from plait.data.formats import Contents
from plait.errors import PlaitError


def read_parquet(path: Path) -> Contents:
    try:
        return pl.read_parquet(path, glob=False).get_columns(), None
    except pl.exceptions.PolarsError as failure:
        cause = str(failure).partition("\n")[0]
        raise PlaitError(f"{path} is not whole Parquet ({cause}). Write it again, or set `format`.") from None
