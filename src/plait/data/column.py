"""One column of a table, read as the type that an input or task needs."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, time, timedelta
from functools import cached_property
from numbers import Number
from typing import Any, Self
from uuid import UUID

import numpy as np
import polars as pl

from plait.data.coded import Coded
from plait.data.formats.literals import (
    SIGN,
    THOUSANDS_POINT,
    in_ascii,
    parse_list,
    parse_structure,
    with_decimal_comma,
    with_decimal_point,
    without_signs,
)
from plait.data.formats.objects import series_of
from plait.data.keys import (
    Label,
    blank_to_null,
    elements_of,
    keyed,
    keys_of,
    label_key,
    simplified,
    without,
)
from plait.errors import PlaitError, excerpt

Scalar = str | Number | date | time | timedelta | UUID | None


@dataclass(frozen=True)
class Column:
    values: pl.Series
    origins: pl.DataFrame
    missing: tuple[str, ...] = ()  # cells, and elements of lists, that count as missing

    def __len__(self) -> int:
        return len(self.values)

    @property
    def is_list(self) -> bool:
        if self.values.dtype == pl.Object:
            return any(isinstance(cell, list) for cell in self.values)
        return isinstance(self.values.dtype, pl.List | pl.Array)

    def error(self, row: int, problem: str) -> PlaitError:
        origin = self.origins.row(int(row), named=True)
        return PlaitError(f"{origin['source']} {origin['number']}, column {self.values.name!r}: {problem}")

    def as_written(self) -> Self:
        """With no value read as missing: in a text, "?" is a word."""
        return replace(self, missing=())

    def texts(self) -> pl.Series:
        """Strings, which are empty where a cell is missing."""
        self._refuse_lists("is a list, not a text. For a list of words, use the `words` input kind.")
        texts = self._cells if self._cells.dtype == pl.String else self._cells.cast(pl.String)
        return texts.fill_null("") if texts.has_nulls() else texts

    def labels(self) -> pl.Series:
        """Each cell's `label_key`, or null where it is missing."""
        self._refuse_lists("is a list, not one label. For lists, use the `multilabel` or `tag` kind.")
        return blank_to_null(self._cells) if self._cells.dtype == pl.String else keys_of(self._cells)

    def coded(self) -> Coded:
        """As `labels`, but in the spelling of `label_key`."""
        is_plain = self.values.dtype == pl.String or self.values.dtype.is_integer()
        cells = Coded.of(keys_of(self.values) if is_plain else self.labels())
        absent = {"", *(marker.strip() for marker in self.missing)}
        return cells.respelt(lambda key: None if key.strip() in absent else label_key(key))

    def lists(self, separator: str | None = None) -> pl.Series:
        """Lists of keys, or null where a cell is missing. Plain text splits at `separator` or whitespace."""
        if self._cells.dtype == pl.List:
            return keys_of(self._cells)
        texts = self.labels()
        if (lists := self._parsed_lists(texts)) is None:
            if self._cells.dtype != pl.String:
                lists = texts.reshape((-1, 1)).arr.to_list().set(texts.is_null(), None)
            elif separator is None:
                lists = texts.str.extract_all(r"\S+")
            else:
                stripped = texts.str.split(separator).list.eval(pl.element().str.strip_chars())
                lists = stripped.list.filter(pl.element() != "")
        return without(lists, self.missing)

    def structures(self) -> list[Any]:
        """Cells as nested lists and dicts, or `None`. Text is read as JSON or as Python writes them."""
        cells = without(self.values, self.missing).to_list()
        return [parse_structure(cell) if isinstance(cell, str) else cell for cell in cells]

    def contents(self) -> pl.Series:
        """A string for each cell, which is the same where the cells are."""
        if self.values.dtype == pl.Array and not self.values.null_count():
            return pl.Series(list(map(_digest, self.values.to_numpy())), dtype=pl.String)
        with suppress(PlaitError):
            return self.lists().list.join("\x1f").fill_null("") if self.is_list else self.texts()
        return pl.Series(
            [json.dumps(cell, default=_digest) for cell in self.values.to_list()], dtype=pl.String
        )

    def written(self) -> dict[str, Label]:
        """The value behind each key that is written otherwise, so that labels come back as they were."""
        if self.values.dtype == pl.Object:
            values = [value for cell in self.values for value in (cell if isinstance(cell, list) else [cell])]
        else:
            values = elements_of(self._cells).unique(maintain_order=True).to_list()
        typed = {label_key(value): value for value in values if isinstance(value, int | float)}
        texts = dict.fromkeys(value for value in values if isinstance(value, str) and value.strip())
        return {key: text for text in texts if (key := label_key(text)) not in texts} | typed

    def numbers(self) -> np.ndarray:
        """Floats of shape [rows, width], which are NaN where missing."""
        if self.values.dtype in (pl.Int64, pl.Float64) and not self.missing:  # with no expression to plan
            plain = self.values.to_numpy().astype(np.float64)
            if not np.isinf(plain).any():
                return plain.reshape(-1, 1)
        cells = self._cells
        if cells.dtype == pl.String:
            cells = self._parsed(cells)
        if cells.dtype == pl.List:
            return self._vectors(cells)
        cells = cells.cast(pl.Float64)
        self._refuse(cells.is_infinite(), "is infinite. Correct it, or list it under the `missing` key.")
        return cells.to_numpy(writable=True).reshape(-1, 1)

    @cached_property
    def _cells(self) -> pl.Series:
        """The values as text, integers, Float64 or booleans, or as lists of one of these. NaN is null."""
        values = without(self.values, self.missing)
        if values.dtype == pl.Object:
            values = replace(self, values=values)._objects_as_text()
        if not values.count():
            return pl.Series(values.name, [None] * len(values), dtype=pl.String)
        if (simple := simplified(values)) is None:
            raise self._unreadable(values.is_not_null().arg_true()[0])
        return simple

    def _objects_as_text(self) -> pl.Series:
        cells, nested = self.values.to_list(), self.is_list
        for row, cell in enumerate(cells):
            if not all(isinstance(value, Scalar) for value in (cell if isinstance(cell, list) else [cell])):
                raise self._unreadable(row)
            if nested and not isinstance(cell, list) and cell not in (None, ""):
                raise self.error(row, f"{excerpt(cell)} is no list, as other cells are. Put it in brackets.")
        return series_of(self.values.name, (None if nested and cell == "" else keyed(cell) for cell in cells))

    def _parsed_lists(self, texts: pl.Series) -> pl.Series | None:
        """The lists that the cells spell, if most of them do. Then all must."""
        lists = [None if text is None else parse_list(text.strip()) for text in texts]
        plain = texts.is_not_null() & pl.Series([parsed is None for parsed in lists], dtype=pl.Boolean)
        if plain.any() and 2 * plain.sum() >= texts.count():
            return None
        self._refuse(plain, "is no list, as other cells are. Write it as they are written.")
        return pl.Series(texts.name, list(map(keyed, lists)), dtype=pl.List(pl.String))

    def _parsed_vectors(self, texts: pl.Series) -> pl.Series:
        if (vectors := self._parsed_lists(texts)) is None:
            row = next(row for row, text in enumerate(texts) if text and parse_list(text) is None)
            raise self.error(row, f"{excerpt(texts[row])} is not a list of numbers. Write it like [0.5, 2].")
        return vectors

    def _parsed(self, texts: pl.Series) -> pl.Series:
        numbers = texts.cast(pl.Float64, strict=False).fill_nan(None)
        if numbers.count() < texts.count():  # the usual column needs no more than that cast
            texts = blank_to_null(texts).str.strip_chars()
            if texts.drop_nulls().head(1).str.starts_with("[").any():
                return without(self._parsed_vectors(texts), self.missing)
            numbers = self._parsed_amounts(in_ascii(texts))
        # Fixed decimals would write 7 as 7.000, and the shortest form 1.200 as 1.2.
        points = texts.str.contains(".", literal=True)
        if points.any() and texts.str.contains(THOUSANDS_POINT).all() and not points.all():
            self._refuse(
                points & texts.str.ends_with("0"),
                "is ambiguous: its point may mark decimals or thousands. "
                "Write the column with no thousands separators, and no zeros after the last decimal.",
            )
        return numbers

    def _parsed_amounts(self, texts: pl.Series) -> pl.Series:
        signs = texts.str.extract(SIGN).set(~texts.str.contains(r"\d").fill_null(False), None)
        sign = signs.drop_nulls().first()
        numbers = self._parsed_numbers(without_signs(texts), points=sign in ("$", "£", "¥"))
        if sign:
            unlike = signs.ne_missing(sign) & (numbers != 0 if sign == "%" else signs.is_not_null())
            self._refuse(
                unlike, f"lacks the {sign!s} that other cells have. Write the whole column in one unit."
            )
        return numbers / 100 if sign == "%" else numbers

    def _parsed_numbers(self, texts: pl.Series, points: bool) -> pl.Series:
        """`points` says that decimal points are usual, as they are beside a dollar sign."""
        numbers = with_decimal_point(texts)
        if (commas := texts.str.contains(",", literal=True)).any():
            other = with_decimal_comma(texts)
            if not points and (numbers.is_not_null() & other.is_not_null()).filter(commas).all():
                self._refuse(
                    commas,
                    "is ambiguous: its comma may mark decimals or thousands. "
                    "Write the column with decimal points and no thousands separators.",
                )
            if other.filter(commas).count() > numbers.filter(commas).count():
                numbers, other = other, numbers
            self._refuse(
                numbers.is_null() & texts.str.contains("[.,]") & other.is_not_null(),
                "uses another decimal mark than other cells do. Write the whole column with decimal points.",
            )
        self._refuse(
            numbers.is_null() & texts.is_not_null(),
            "is not a number. Correct it, or list it under the `missing` key if it means that there is none, "
            "or give the column another kind.",
        )
        return numbers

    def _vectors(self, lists: pl.Series) -> np.ndarray:
        lengths = lists.list.len()
        self._refuse(lengths == 0, "holds no numbers. Leave the cell empty if its value is missing.")
        width = lengths.drop_nulls().mode().max() or 1
        assert isinstance(width, int)
        self._refuse(lengths != width, f"is not {width} numbers long, as others are. Give all one length.")
        rows = np.flatnonzero(lists.is_not_null())
        elements = Column(elements_of(lists), self.origins[np.repeat(rows, width)]).numbers()
        vectors = np.full((len(self), width), np.nan)
        vectors[rows] = elements.reshape(-1, width)
        return vectors

    def _refuse(self, wrong: pl.Series, problem: str) -> None:
        if wrong.any():
            row = wrong.arg_true()[0]
            raise self.error(row, f"{self._quoted(row)} {problem}")

    def _refuse_lists(self, problem: str) -> None:
        if self._cells.dtype == pl.List:
            self._refuse(self._cells.is_not_null(), problem)

    def _unreadable(self, row: int) -> PlaitError:
        problem = (
            "is not a text, a number or a flat list of them. Give the part that you need its own column."
        )
        return self.error(row, f"{self._quoted(row)} {problem}")

    def _quoted(self, row: int) -> str:
        cell = self.values[row]
        return excerpt(cell.to_list() if isinstance(cell, pl.Series) else cell)


def _digest(value: Any) -> str:
    if hasattr(value, "__array__") or hasattr(value, "__array_interface__"):  # the second: a Pillow image
        value = np.asarray(value)
        value = repr(value.tolist()).encode() if value.dtype == object else value.tobytes()
    return hashlib.sha256(value).hexdigest() if isinstance(value, bytes) else str(value)
