"""The table modality: columns become standardised numbers, ids to embed, and ids for a wide part."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, Self, cast

import numpy as np
from pydantic import BeforeValidator, Field, PositiveInt, model_validator

from plait.data.coded import Coded
from plait.errors import PlaitError, suggestion
from plait.inputs.base import Columns, Encoded, Modality
from plait.inputs.hashing import mixed
from plait.inputs.notes import Note
from plait.inputs.ragged import starts_of
from plait.inputs.table.categories import OTHER, Categories
from plait.inputs.table.numbers import Numbers
from plait.inputs.table.survey import Survey, mismatch, spelt_alike
from plait.inputs.views import Request, View
from plait.options import Options, listed

if TYPE_CHECKING:
    from torch import Tensor, nn

NUMBERS_AT_ONCE = 2**22
Buckets = Annotated[int, Field(gt=0, le=10**8)]


class TableOptions(Options):
    embedding_size: PositiveInt = 16
    """The width of each column's embedding."""
    numbers: Literal["binned", "standard"] = "binned"
    """Standardised and embedded by bin, or only standardised."""
    min_count: PositiveInt = 2
    """Categories on fewer training rows are one, which unseen categories join."""
    hash_above: PositiveInt = 100_000
    """A column with more categories than this is hashed."""
    hash_buckets: Buckets | None = None
    """For each hashed column. By default twice its categories."""
    deep: bool = True
    """`false` leaves the wide part alone."""
    wide: Annotated[bool | list[str], BeforeValidator(listed)] = False
    """The columns of the linear part, or `true` for all. Numbers take part by bin."""
    crosses: list[Annotated[list[str], Field(min_length=2)]] = []
    """Lists of columns, whose combinations join the linear part."""
    cross_buckets: Buckets = 10_000
    """The combinations of each cross are hashed into so many."""

    @model_validator(mode="after")
    def _has_a_part(self) -> Self:
        if not (self.deep or self.wide or self.crosses):
            raise ValueError("with `deep: false`, give `wide` or `crosses`.")
        return self


class Learnt(Options):
    numbers: dict[str, Numbers] = {}
    categories: dict[str, Categories] = {}


class Cells(NamedTuple):
    """The encoder's input."""

    numbers: np.ndarray
    ids: np.ndarray
    counts: list[int]  # rows, by request


@dataclass(eq=False)
class Rows(View, Encoded):
    numbers: np.ndarray
    ids: np.ndarray
    units: np.ndarray
    costs: np.ndarray
    remarks: list[Note]
    wide: np.ndarray | None = None

    def pooled(self) -> View:
        return self

    def notes(self) -> list[Note]:
        return self.remarks


class Tabular(Modality):
    name = "table"
    learning_rate = 3e-3
    steps_ahead = 32
    surveys = cacheable = True

    def __init__(self, options: TableOptions, learnt: Learnt) -> None:
        self.options, self.learnt = options, learnt
        self.features: dict[str, Any] = {**learnt.categories, **learnt.numbers}
        single = [name for name, own in self.features.items() if len(getattr(own, "mean", [0])) == 1]
        self.wide = single if options.wide is True else options.wide or []
        for name in {*self.wide, *(name for cross in options.crosses for name in cross)} - set(single):
            raise PlaitError(f"model.table: {name!r} is no number or category. {suggestion(name, single)}")
        self.embedded = (single if options.numbers == "binned" else list(learnt.categories)) * options.deep
        self.scaled = list(learnt.numbers) * options.deep
        self.needs_body = options.deep
        self.wide_size = sum(self._sizes(self.wide)) + len(options.crosses) * options.cross_buckets
        # With no deep part, a head has only its bias to learn.
        self.width = len(self.embedded) * options.embedding_size + self._number_width()

    @classmethod
    def create(cls, options: TableOptions, training: Sequence[Columns]) -> Self:
        survey, limits = Survey(training), (options.min_count, options.hash_above, options.hash_buckets)
        learnt = Learnt(
            categories={name: Categories.fit(own, *limits) for name, own in survey.categories()},
            numbers={name: Numbers.fit(own, gaps) for name, own, gaps in survey.numbers()},
        )
        return cls(options, learnt)

    @classmethod
    def load(cls, folder: Path, saved: dict[str, Any]) -> Self:
        return cls(TableOptions.parse(saved["options"]), Learnt.parse(saved["columns"]))

    def save(self, folder: Path) -> dict[str, Any]:
        return {"options": self.settings(), "columns": self.learnt.model_dump()}

    def settings(self) -> dict[str, Any]:
        return self.options.model_dump()

    def extended(self, training: Sequence[Columns]) -> Self:
        """New categories follow the earlier ones. Scales and bins stay, as the weights have learnt them."""
        learnt = self.learnt.model_copy(deep=True)
        survey = Survey(training, self.features)
        for name in (survey.counts.keys() - learnt.categories) | (survey.samples.keys() - learnt.numbers):
            raise PlaitError(f"model.init: the earlier model reads no such column as {name!r}. Leave it out.")
        for name, counts in survey.categories():
            learnt.categories[name] = learnt.categories[name].extended(counts, self.options.min_count)
        return type(self)(self.options, learnt)

    def rearranged(self, key: str, weights: Tensor, earlier: Self) -> Tensor:
        """A new category starts as the unseen ones were, so that no prediction changes at first."""
        names = self.wide if key.startswith("wide.") else self.embedded
        before, rows = np.array(earlier._sizes(names), np.int64), []
        for start, old, new in zip(starts_of(before), before, self._sizes(names), strict=True):
            rows.append(start + np.where(np.arange(new) < old, np.arange(new), OTHER))
        return weights[np.concatenate([*rows, np.arange(before.sum(), len(weights))])]

    def pace(self, rows: int) -> dict[str, float]:
        """Steps are so quick that batches can be large, and logs and checkpoints rarer."""
        batch_size = int(np.clip(2 ** round(np.log2(rows / 100)), 32, 1024))
        epochs = float(np.clip(np.ceil(600 * batch_size / rows), 4, 40))
        return {"batch_size": batch_size, "epochs": epochs, "checkpoint_every": 10_000}

    def encode(self, columns: Columns, rows: int | None = None) -> Rows:
        """Columns that the table lacks are missing in every row."""
        rows = len(next(iter(columns.values()))) if rows is None else rows
        (columns,) = spelt_alike([columns], self.features)
        strays = [
            Note(f"the model has no column {name!r}, so it is not read")
            for name in columns.keys() - self.features.keys()
        ]
        values = {name: self._values(name, columns.get(name), rows) for name in self.features}
        ids = {name: self.features[name].ids(values[name]) for name in {*self.embedded, *self.wide}}
        numbers = [self.learnt.numbers[name].standardised(values[name]) for name in self.scaled]
        crosses = [
            mixed(*(self.features[name].hashes(values[name]) for name in cross)) % self.options.cross_buckets
            for cross in self.options.crosses
        ]
        sizes = [*self._sizes(self.wide), *[self.options.cross_buckets] * len(crosses)]
        return Rows(
            np.concatenate(numbers or [np.zeros((rows, self._number_width()))], axis=1, dtype=np.float32),
            _side_by_side([ids[name] for name in self.embedded], self._sizes(self.embedded), rows),
            np.broadcast_to(1, rows),
            np.broadcast_to(max(self.width, 512) / NUMBERS_AT_ONCE, rows),
            strays
            + [note for name, own in sorted(ids.items()) if (note := self._unknown(name, own, values[name]))],
            _side_by_side([*(ids[name] for name in self.wide), *crosses], sizes, rows) if sizes else None,
        )

    def absent(self, rows: int) -> View:
        return self.encode({}, rows)

    def collate(self, requests: Sequence[Request], seed: int | None = None) -> Cells:
        asked = cast(Sequence[tuple[Rows, np.ndarray]], requests)
        numbers = np.concatenate([view.numbers.take(rows, axis=0) for view, rows in asked])
        ids = np.concatenate([view.ids.take(rows, axis=0) for view, rows in asked], dtype=np.int64)
        return Cells(numbers, ids, [len(rows) for _, rows in asked])

    def build_encoder(self, pretrained: bool, dropout: float | None) -> nn.Module:
        from plait.inputs.table.encoder import TableEncoder

        return TableEncoder(sum(self._sizes(self.embedded)), self.options.embedding_size)

    def _sizes(self, names: Sequence[str]) -> list[int]:
        return [self.features[name].size for name in names]

    def _number_width(self) -> int:
        return sum(self.learnt.numbers[name].width for name in self.scaled) or int(not self.embedded)

    def _values(self, name: str, given: Any, rows: int) -> Any:
        if given is not None and isinstance(given, Coded) != (name in self.learnt.categories):
            raise mismatch(name)
        if name in self.learnt.categories:
            return Coded([None], np.zeros(rows, np.int64)) if given is None else given
        width = len(self.learnt.numbers[name].mean)
        if given is not None and given.shape[1] == width:
            return given
        if given is None or np.isnan(given).all():
            return np.full((rows, width), np.nan)
        raise PlaitError(f"The column {name!r} had {width} numbers a row in training, not {given.shape[1]}.")

    def _unknown(self, name: str, ids: np.ndarray, values: Any) -> Note | None:
        """A few are ordinary. Many more than training had rare ones suggest another coding."""
        if name not in self.learnt.categories or not np.count_nonzero(unknown := ids == OTHER):
            return None
        if min(unknown.mean(), self.learnt.categories[name].rare_share) > 0.5:
            return Note(f"most values of {name!r} are too rare to learn; exclude it, or give it another kind")
        if unknown.mean() < 2 * self.learnt.categories[name].rare_share + 0.1:
            return None
        return Note(
            f"rows have an unseen {name!r}", int(unknown.sum()), len(ids), [values[int(unknown.argmax())]]
        )


def _side_by_side(ids: Sequence[np.ndarray], sizes: Sequence[int], rows: int) -> np.ndarray:
    """Each column's ids in a range of their own, so that one table serves them all."""
    by_column = np.array(ids, np.int32).reshape(len(ids), rows)
    return np.add(by_column.T, starts_of(np.array(sizes, np.int32)), dtype=np.int32, order="C")
