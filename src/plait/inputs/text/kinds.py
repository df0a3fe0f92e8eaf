"""The two ways to give a text: as a string, or as a list of words."""

import polars as pl

from plait.data.column import Column
from plait.inputs.base import InputKind
from plait.inputs.text.modality import Text


class TextInput(InputKind):
    kind = "text"
    modality = Text

    def read(self, column: Column) -> pl.Series:
        return WordsInput().read(column) if column.is_list else column.as_written().texts()

    def claims(self, sample: Column, alone: bool) -> bool:
        return True


class WordsInput(InputKind):
    kind = "words"
    json_type = list[str] | str | None
    modality = Text

    def read(self, column: Column) -> pl.Series:
        words = column.as_written().lists()
        return words.fill_null([]) if words.has_nulls() else words

    def claims(self, sample: Column, alone: bool) -> bool:
        return sample.is_list
