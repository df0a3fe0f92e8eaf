"""A decoder's prompts: the start token, a row's texts, and a task token or the words of a template."""

from collections.abc import Mapping, Sequence
from string import Formatter

import numpy as np
import polars as pl

from plait.errors import PlaitError, suggestion
from plait.inputs.ragged import Ragged
from plait.inputs.text.field import Field
from plait.inputs.text.texts import cut_fairly
from plait.inputs.text.tokenizer import Tokenizer


def placeholders(template: str) -> list[str]:
    try:
        return [name for _, name, _, _ in Formatter().parse(template) if name is not None]
    except ValueError as error:
        raise PlaitError(f"template: {error}. Write a brace that is only text twice.") from None


class Prompts:
    def __init__(
        self, columns: Mapping[str, pl.Series], tokenizer: Tokenizer, template: str | None, token: int | None
    ) -> None:
        self.columns = columns
        self.tokenizer = tokenizer
        self.count = len(next(iter(columns.values())))
        self.parts: list[Sequence[int] | None] = [tokenizer.start()]  # `None` is the place of a text
        self.texts: list[Ragged] = []
        if template is None:
            for number, column in enumerate(columns.values()):
                self._add("\n" if number else "", column)
            self.parts.append([] if token is None else [token])
        else:
            words = ""
            for literal, name, _, _ in Formatter().parse(template):
                words += literal
                if name is not None:  # a lone text serves under any name
                    if name not in columns and len(columns) + len(set(placeholders(template))) > 2:
                        raise PlaitError(
                            f"template: {name!r} is no input of the kind `text`. {suggestion(name, columns)}"
                        )
                    self._add(words, columns.get(name, next(iter(columns.values()))))
                    words = ""
            self.parts.append(tokenizer.ids(words.rstrip(" ")))
        self.fixed = sum(len(part) for part in self.parts if part is not None)
        self.lengths = self.fixed + np.sum([text.lengths for text in self.texts], axis=0)

    def within(self, room: int | np.ndarray) -> Ragged:
        """Only the texts are cut. `room` must hold the fixed tokens."""
        texts = iter(cut_fairly(self.texts, room - self.fixed))
        return Ragged.join([next(texts) if p is None else Ragged.repeated(p, self.count) for p in self.parts])

    def strings(self) -> list[str]:
        """The rows' texts as they were given, a line for each column."""
        return ["\n".join(row) for row in zip(*map(_joined, self.columns.values()), strict=True)]

    def _add(self, words: str, column: pl.Series) -> None:
        texts = _joined(column)
        spaced = pl.Series([" "]) + texts if words.endswith(" ") else texts
        self.parts += [self.tokenizer.ids(words.removesuffix(" ")), None]
        self.texts.append(Field(spaced, self.tokenizer).pieces.ids)


def _joined(column: pl.Series) -> pl.Series:
    return column if column.dtype == pl.String else column.list.join(" ")
