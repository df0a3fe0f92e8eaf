"""What a task reads of each row."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Self

import numpy as np

from plait.inputs.ragged import Ragged


class View:
    units: np.ndarray  # how many feature vectors each row gives
    costs: np.ndarray  # the share of a micro-batch's memory that each row takes
    wide: np.ndarray | None = None  # each row's ids for the wide part
    varies: bool = False  # whether training sees a row differently each time

    @property
    def store(self) -> object:
        """Views with the same one share their work in a pass."""
        return self

    def request(self, rows: np.ndarray) -> Request:
        return self, rows


Request = tuple[View, np.ndarray]  # a view, and the rows wanted of it
Views = Mapping[str, View]  # by modality


class Stored(View):
    """Features that are known already, and so pass no encoder."""

    def __init__(self, features: Ragged, wide: np.ndarray | None = None) -> None:
        self.wide = wide
        self.features, self.units, self.costs = features, features.lengths, features.lengths / 2**14

    @classmethod
    def zeros(cls, rows: int, width: int) -> Self:
        return cls(Ragged(np.broadcast_to(np.float32(0), (rows, width)), np.ones(rows, np.int64)))


class Remapped(View):
    """Each row stands for some rows of another view."""

    def __init__(self, view: View, rows: Ragged) -> None:
        self.view, self.rows, self.varies = view, rows, view.varies
        self.units = rows.sums(view.units[rows.values])
        self.costs = rows.sums(view.costs[rows.values])

    def request(self, rows: np.ndarray) -> Request:
        return self.view.request(self.rows.take(rows).values)


def units(views: Views) -> np.ndarray:
    return next(iter(views.values())).units
