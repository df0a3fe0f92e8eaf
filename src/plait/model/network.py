"""The torch side of a model: an encoder for each modality, and a head for each task."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from plait.model.blueprint import Blueprint
from plait.model.examples import Feed


class Network(nn.Module):
    def __init__(self, blueprint: Blueprint, pretrained: bool, dropout: float | None = None) -> None:
        super().__init__()
        modalities, tasks = blueprint.modalities.items(), blueprint.tasks.items()
        self.encoder = Named({name: kind.build_encoder(pretrained, dropout) for name, kind in modalities})
        self.heads = Named({name: task.build_head(blueprint.width(name)) for name, task in tasks})

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def forward(self, feed: Feed) -> dict[str, Tensor]:
        """Each encoder runs once. Returns the features that each reader asked for."""
        answers = {modality: self.encoder[modality](batch) for modality, batch in feed.batches.items()}
        return {
            reader: _cat([_cat([answers[modality][n] for modality, n in part], 1) for part in parts], 0)
            for reader, parts in feed.readers.items()
        }


class Named(nn.Module):
    """A `ModuleDict` that takes any name. Users' columns are called `type`, `items` or `user.age`."""

    def __init__(self, modules: Mapping[str, nn.Module]) -> None:
        super().__init__()
        self._modules.update(modules)

    def __getitem__(self, name: str) -> nn.Module:
        module = self._modules[name]
        assert module is not None
        return module


def _cat(tensors: list[Tensor], dim: int) -> Tensor:
    return tensors[0] if len(tensors) == 1 else torch.cat(tensors, dim)
