"""One reader a format. Each returns the columns as the source names them, repeats and blanks included."""

import polars as pl

# The columns, and the line on which each row starts where the source has lines.
Contents = tuple[list[pl.Series], list[int] | None]
