"""The two kinds of table column."""

from typing import Annotated

import numpy as np
import polars as pl
from pydantic import Field, StrictBool, StrictInt

from plait.data.coded import Coded
from plait.data.column import Column
from plait.data.formats.literals import are_numerals
from plait.data.keys import plain_key
from plait.inputs.base import InputKind
from plait.inputs.table.modality import Tabular

CODE = r"^\s*0\d+\s*$"  # such as a postcode
FEW_VALUES = 20  # with a word among them, as in 0, 1, 2, 3+, are categories
FIRST_FIT = Field(union_mode="left_to_right")  # by default, every type is tried on each cell of a request


class NumberInput(InputKind):
    kind = "number"
    json_type = Annotated[float | list[float], FIRST_FIT] | None
    modality = Tabular

    def read(self, column: Column) -> np.ndarray:
        return column.numbers()

    def claims(self, sample: Column, alone: bool) -> bool:
        """Mostly numbers will do, so that a stray word is an error, and not a column of categories."""
        if sample.is_list:
            return getattr(sample.values.dtype, "inner", pl.Null).is_float()
        cells = sample.labels().drop_nulls().unique()
        numerals = are_numerals(cells) | cells.str.contains(r"^\s*\[[-+\d.,eE\s]+\]\s*$")
        if not numerals.all() and len(cells) <= min(FEW_VALUES, len(sample) / 10):
            return False
        return bool(2 * numerals.sum() > len(cells) > 50 * cells.str.contains(CODE).sum())


class CategoryInput(InputKind):
    kind = "category"
    json_type = Annotated[str | StrictBool | StrictInt | float, FIRST_FIT] | None
    modality = Tabular

    def read(self, column: Column) -> Coded:
        return column.coded().respelt(plain_key)

    def claims(self, sample: Column, alone: bool) -> bool:
        """Single words, or a few short phrases that repeat. A lone column is taken for text."""
        if alone or sample.is_list:
            return False
        cells = sample.labels().drop_nulls()
        words = float(cells.str.count_matches(r"\S*\p{L}\S*").sum()) / max(len(cells), 1)
        is_ascii = cells.str.len_bytes().sum() < 2 * cells.str.len_chars().sum()  # others may lack spaces
        return (words < 1.2 and is_ascii) or (cells.n_unique() <= max(len(cells) / 10, 2) and words <= 6)
