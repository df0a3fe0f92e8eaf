"""A table's features: the embeddings of its ids, beside its numbers."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from plait.engine.devices import send
from plait.inputs.table.modality import Cells

LARGE = 2**17  # numbers in a table, from which updating only the rows in use is quicker than updating all


class Lookup(nn.Module):
    """An embedding table. Of a large one, a step updates only the rows that it read."""

    def __init__(self, rows: int, width: int, deviation: float) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(rows, width).normal_(std=deviation))
        self.lazy = rows * width >= LARGE

    def forward(self, ids: Tensor) -> Tensor:
        """Each row's vectors, side by side."""
        if self.lazy:
            return functional.embedding(ids, self.weight, sparse=True).flatten(1)
        return self.weight.index_select(0, ids.view(-1)).view(ids.shape[0], -1)  # its backward is quicker


class TableEncoder(nn.Module):
    def __init__(self, rows: int, width: int) -> None:
        super().__init__()
        self.embeddings = Lookup(rows, width, 0.02) if rows else None
        self.place: Tensor
        self.register_buffer("place", torch.empty(0), persistent=False)  # follows the module's device

    def forward(self, cells: Cells) -> list[Tensor]:
        device = self.place.device
        features = self.features(send(cells.ids, device), send(cells.numbers, device))
        return [features] if len(cells.counts) == 1 else list(features.split(cells.counts))

    def features(self, ids: Tensor | None, numbers: Tensor) -> Tensor:
        return numbers if self.embeddings is None else torch.cat([self.embeddings(ids), numbers], dim=1)
