"""The seam between tasks and encoders.

An input kind reads a column. Its modality turns such columns into arrays once, lends tasks their views of
them, and collates all the views of a step for one pass through its encoder. Only the encoder needs torch.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np

from plait.data.column import Column
from plait.inputs.notes import Note
from plait.inputs.views import Request, Stored, View

if TYPE_CHECKING:
    from torch import Tensor, nn

NEW_LEARNING_RATE = 3e-3  # what starts from nothing moves faster than a pretrained encoder

Pooling = Literal["mean", "max", "first", "last"]
Columns = Mapping[str, Any]  # a table's input columns of one modality, as their kinds read them


class Encoded(ABC):
    """A table's columns of one modality, as arrays."""

    checksum: int | None = None  # of what its cells only name, such as files

    @abstractmethod
    def pooled(self) -> View:
        """One feature vector a row. Each call gives the same view, so that its readers share their work."""

    def notes(self) -> list[Note]:
        """What a user should know about how the rows were read, such as cuts."""
        return []

    def lengths(self) -> np.ndarray | None:
        """Each row's whole length in tokens, where rows have one."""
        return None


class Modality(ABC):
    """The preprocessing that a family of input kinds shares. It is saved with the model."""

    name: ClassVar[str]
    needs_body: bool = False  # whether its features are too raw for a linear head
    width: int  # of a feature vector
    rows_at_once: int = 10_000  # of a file that is being predicted
    steps_ahead: int = 1  # whose batches are small enough to prepare in one go
    surveys: bool = False  # whether `create` reads every training row, and nothing but them
    cacheable: bool = False  # whether its arrays follow from the cells and from what it saves, alone
    wide_size: int = 0  # how many ids it has for a wide part
    learning_rate: float = 1e-3
    head_learning_rate: float = NEW_LEARNING_RATE  # for a head of many outputs that reads it directly

    @classmethod
    @abstractmethod
    def create(cls, options: Any, training: Sequence[Columns]) -> Self:
        """A new one, from the config's section `model.<name>` (or `None`) and the training tables.

        A long table comes in parts, each read when it is asked for, so keep only what is learnt of them.
        """

    @classmethod
    @abstractmethod
    def load(cls, folder: Path, saved: dict[str, Any]) -> Self: ...

    @abstractmethod
    def save(self, folder: Path) -> dict[str, Any]:
        """Write any files, and return the rest as JSON."""

    @abstractmethod
    def encode(self, columns: Columns) -> Encoded: ...

    def absent(self, rows: int) -> View:
        """What stands in for it in a table that has none of its columns."""
        return Stored.zeros(rows, self.width)

    @abstractmethod
    def collate(self, requests: Sequence[Request], seed: int | None = None) -> Any:
        """The encoder's input. What several requests have in common stands in it once.

        Only training steps have a `seed`. Augmentation must follow from it and the row alone.
        """

    @abstractmethod
    def build_encoder(self, pretrained: bool, dropout: float | None) -> nn.Module:
        """A module from `collate`'s result to one `[units, width]` tensor per request.

        Its attribute `model`, if it has one, is the stack of layers that `trained_layers` counts.
        """

    def extended(self, training: Sequence[Columns]) -> Self:
        """A trained one, ready to go on with these tables."""
        return self

    def rearranged(self, key: str, weights: Tensor, earlier: Self) -> Tensor:
        """One of the `earlier` one's named weights, laid out for this extended one."""
        return weights

    def settings(self) -> dict[str, Any]:
        """Its section of the config, with the derived defaults written out."""
        return {}

    def pace(self, rows: int) -> dict[str, float]:
        """The `batch_size`, `epochs` and so on that suit so many rows, where the usual ones do not."""
        return {}


class InputKind(ABC):
    kind: ClassVar[str]
    modality: ClassVar[type[Modality]]
    json_type: ClassVar[Any] = str | None  # of a cell in a request to the server

    @abstractmethod
    def read(self, column: Column) -> Any:
        """Check a column, and put it in the form that the modality encodes."""

    def claims(self, sample: Column, alone: bool) -> bool:
        """Whether a column with no stated kind is of this one. `alone` says that it is the only input."""
        return False
