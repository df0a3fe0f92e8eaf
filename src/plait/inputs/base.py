"""The seam between tasks and encoders.

An input kind reads a column. Its modality turns such columns into arrays once, lends tasks their views of
them, and collates all the views of a step for one pass through its encoder. Only the encoder needs torch.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from plait.data.column import Column

if TYPE_CHECKING:
    from torch import nn


class View(ABC):
    """What a task reads of each row."""

    units: np.ndarray  # how many feature vectors each row gives
    costs: np.ndarray  # the share of a micro-batch's memory that each row takes


Request = tuple[View, np.ndarray]  # a view, and the rows wanted of it


class Encoded(ABC):
    """A table's columns of one modality, as arrays."""

    @abstractmethod
    def pooled(self) -> View:
        """One feature vector a row."""

    def notes(self) -> list[str]:
        """What a user should know about how the rows were read, such as cuts."""
        return []


class Modality(ABC):
    """The preprocessing that a family of input kinds shares. It is saved with the model."""

    name: ClassVar[str]
    width: int  # of a feature vector
    learning_rate: float = 1e-3

    @classmethod
    @abstractmethod
    def create(cls, options: Any) -> Self:
        """A new one, from the config's section `model.<name>`, or from `None` where there is none."""

    @classmethod
    @abstractmethod
    def load(cls, folder: Path, saved: dict[str, Any]) -> Self: ...

    @abstractmethod
    def save(self, folder: Path) -> dict[str, Any]:
        """Write any files, and return the rest as JSON."""

    @abstractmethod
    def encode(self, columns: Sequence[Any]) -> Encoded:
        """Takes what its input kinds read."""

    @abstractmethod
    def collate(self, requests: Sequence[Request]) -> Any:
        """The encoder's input. What several requests have in common stands in it once."""

    @abstractmethod
    def build_encoder(self, pretrained: bool, dropout: float | None) -> nn.Module:
        """A module from `collate`'s result to one `[units, width]` tensor per request."""

    def settings(self) -> dict[str, Any]:
        """Its section of the config, with the derived defaults written out."""
        return {}


class InputKind(ABC):
    kind: ClassVar[str]
    modality: ClassVar[type[Modality]]

    @abstractmethod
    def read(self, column: Column) -> Any:
        """Check a column, and put it in the form that the modality encodes."""
