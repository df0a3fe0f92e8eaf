"""What the kinds with a set of labels share."""

from __future__ import annotations

import re
import zlib
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal
from unicodedata import normalize

import numpy as np
from pydantic import BeforeValidator, Field, NonNegativeFloat

from plait.data.coded import Coded
from plait.data.column import Column
from plait.data.keys import Label, label_key, plain_key, respelt
from plait.data.table import Table
from plait.errors import PlaitError, excerpt, listing, suggestion
from plait.inputs.ragged import Ragged
from plait.tasks.base import Cells, TaskKind
from plait.tasks.lesson import Targets

if TYPE_CHECKING:
    from torch import Tensor, nn

Key = Annotated[str, BeforeValidator(label_key)]  # YAML reads the key of `1: spam` as a number

MISSING = -1  # as a class number; lower numbers stand for labels that training never had
FEW_LABELS = 200  # more are a mistake, if most have a single row

CLASS_WEIGHT_RULES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "linear": lambda ratio: ratio,
    "sqrt": np.sqrt,
    "log": lambda ratio: 1 + np.log(ratio),
}


class Labelled(TaskKind):
    labels: list[Label] = []
    """The allowed labels. Any other in the training rows is an error. By default those of the training
    rows."""
    label_map: dict[Key, Label | None] = {}
    """`{written: label}`, applied on reading. `null` makes a label missing."""
    class_weight: dict[Key, NonNegativeFloat] | Literal["linear", "sqrt", "log"] | None = None
    """`{label: weight}`, or a rule on r, the largest class's size over this one's: r, √r or 1 + ln r."""
    label_smoothing: float = Field(default=0.0, ge=0, lt=1)
    """The probability moved from the true label to the others."""
    cutoff: NonNegativeFloat = 0.0
    """Only the part of each loss above this counts, so that what is well learnt gives no gradient."""

    weighs: ClassVar[bool] = True
    most_labels: ClassVar[int] = 100_000

    @abstractmethod
    def cells(self, column: Column) -> Cells: ...

    def screen(self, table: Table) -> None:
        counts = self.label_counts(table, self.most_labels)
        if len(counts) > self.most_labels:
            problem = f"over {self.most_labels:,} different labels, the limit for `{self.kind}`"
        elif len(counts) > max(FEW_LABELS, sum(counts.values()) / 2) and not self.labels:
            problem = f"{len(counts):,} different labels among {sum(counts.values()):,}"
        else:
            return
        raise PlaitError(
            f"the column {self.target!r} has {problem}, such as {excerpt(next(iter(counts)))}, so it "
            "looks like free text, an id or a measure. Name another, or use the kind `generate` or `regress`."
        )

    def learn_labels(self, columns: Sequence[Column]) -> None:
        """A continued task's labels keep their places, and new ones follow."""
        found: dict[str, Label] = {}
        earlier = {label_key(label): label for label in self._earlier.labels} if self._earlier else {}
        mapped = {label_key(label): label for label in self.label_map.values() if label is not None}
        for column in columns:
            written = column.written() | mapped
            keys = self._mapped(column).keys.drop_nulls().unique()
            found = {key: written.get(key, key) for key in keys} | found
        if not self.labels:
            self._refuse_twins(columns, [*earlier, *sorted(found.keys() - earlier.keys())])
            self.labels = [found[key] for key in sorted(found)]
        if len(set(self.keys())) < len(self.labels):
            raise PlaitError("`labels` names a label twice.")
        self.labels = [*earlier.values(), *(own for own in self.labels if label_key(own) not in earlier)]
        listed = set(map(plain_key, self.keys()))
        for key in sorted(key for key in found if plain_key(key) not in listed):
            raise self._error(
                columns, key, f"{excerpt(key)} is not in `labels`. {suggestion(key, self.keys())}"
            )

    def classes(self, column: Column) -> Cells:
        return self._mapped(column)

    def keys(self) -> list[str]:
        return [label_key(label) for label in self.labels]

    def numbered(self, column: Column) -> tuple[Ragged, dict[str, int]]:
        """Each row's class numbers, and a count of the labels that training never had."""
        keys, counts = self._mapped(column)
        cells = Coded.of(keys)
        exact = {key: number for number, key in enumerate(self.keys())}
        plain = {plain_key(key): number for key, number in exact.items()}

        def number(key: str) -> int:
            return exact.get(key, plain.get(plain_key(key), unseen_number(key)))

        unseen = {key: n for key, n in cells.counts().items() if key is not None and number(key) < 0}
        return Ragged(cells.looked_up(number, MISSING), counts), dict(sorted(unseen.items()))

    def class_sizes(self, targets: Targets) -> np.ndarray:
        """For kinds that give each unit one class, as the first of its values."""
        classes = targets.values if targets.values.ndim == 1 else targets.values[:, 0]
        return np.bincount(classes.clip(0), targets.weights, len(self.labels))

    def require_classes(self) -> None:
        if len(self.labels) < 2:
            raise PlaitError(f"every training label is {listing(self.labels)}, so there is nothing to learn.")

    def weigh_classes(self, sizes: Any) -> None:
        """Turn `class_weight` into a weight for every label, with a mean of 1 over the training set."""
        if self.class_weight is None:
            return
        keys = self.keys()
        if isinstance(self.class_weight, str):
            weights = CLASS_WEIGHT_RULES[self.class_weight](sizes.max() / np.where(sizes, sizes, sizes.max()))
        else:
            for key in self.class_weight.keys() - set(keys):
                raise PlaitError(f"class_weight: there is no label {key!r}. {suggestion(key, keys)}")
            weights = np.array([self.class_weight.get(key, 1.0) for key in keys])
        if not weights @ sizes:
            raise PlaitError("class_weight: every training label has weight 0.")
        self.class_weight = dict(zip(keys, (weights * sizes.sum() / (weights @ sizes)).tolist(), strict=True))

    def class_weights(self) -> list[float] | None:
        return list(self.class_weight.values()) if isinstance(self.class_weight, dict) else None

    def build_head(self, width: int) -> nn.Module:
        from plait.tasks.layers import linear_head

        return linear_head(width, len(self.labels))

    def cross_entropy(self, logits: Tensor, classes: Tensor) -> Tensor:
        from plait.tasks.layers import cross_entropy

        return cross_entropy(logits, classes, self.label_smoothing, self.class_weights(), self.cutoff)

    def binary_cross_entropy(self, logits: Tensor, flags: Tensor) -> Tensor:
        from torch.nn.functional import binary_cross_entropy_with_logits

        from plait.tasks.layers import beyond

        smoothed = (flags * (1 - 2 * self.label_smoothing) + self.label_smoothing).to(logits)
        return beyond(binary_cross_entropy_with_logits(logits, smoothed, reduction="none"), self.cutoff)

    def by_label(self, values: np.ndarray) -> list[dict[Any, float]]:
        return [dict(zip(self.labels, row, strict=True)) for row in values.tolist()]

    def label_type(self) -> Any:
        return Literal[tuple(self.labels)]

    def label(self, number: int) -> Label:
        return self.labels[number] if number >= 0 else "(a label that training never had)"

    def confused(self, predicted: np.ndarray, actual: np.ndarray) -> Counter[tuple[Any, Any]]:
        wrong = (predicted != actual) & (actual != MISSING)
        pairs = zip(actual[wrong].tolist(), predicted[wrong].tolist(), strict=True)
        return Counter((self.label(own), self.label(taken)) for own, taken in pairs)

    def describe(self) -> str:
        return f"{self.kind}, {len(self.labels):,} labels"

    def _mapped(self, column: Column) -> Cells:
        keys, counts = self.cells(column)
        keys = respelt(keys)
        changes = {old: None if new is None else label_key(new) for old, new in self.label_map.items()}
        if by_value := {plain_key(old): new for old, new in changes.items()}:
            found = keys.unique().drop_nulls()
            changes = {key: by_value[plain_key(key)] for key in found if plain_key(key) in by_value} | changes
        return Cells(keys.replace(changes) if changes else keys, counts)

    def _refuse_twins(self, columns: Sequence[Column], keys: list[str]) -> None:
        """Among a row's labels, two spellings are more likely a slip than two classes."""
        first: dict[str, str] = {}
        if not self.per_word:
            for key in keys:
                look = re.sub(r"(?<=\w)\.$", "", normalize("NFKC", plain_key(key)).casefold())
                if (twin := first.setdefault(look, key)) != key:
                    fix = "Merge them with `label_map`, or list both in `labels`."
                    raise self._error(
                        columns, key, f"{excerpt(key)} and {excerpt(twin)} look like one label. {fix}"
                    )

    def _error(self, columns: Sequence[Column], key: str, problem: str) -> PlaitError:
        """An error at the first row with this label."""
        for column in columns:
            keys, counts = self._mapped(column)
            for place in (keys == key).arg_true():
                return column.error(int(np.searchsorted(np.cumsum(counts), place, side="right")), problem)
        return PlaitError(problem)


def unseen_number(key: str) -> int:
    """A class number that no head can give, so that such a label always counts as a mistake."""
    return MISSING - 1 - zlib.crc32(key.encode())
