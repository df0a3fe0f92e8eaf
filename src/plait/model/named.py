"""A `ModuleDict` that takes any name. Users' columns are called `type`, `items` or `user.age`."""

from collections.abc import Mapping

from torch import nn


class Named(nn.Module):
    def __init__(self, modules: Mapping[str, nn.Module]) -> None:
        super().__init__()
        self._modules.update(modules)

    def __contains__(self, name: str) -> bool:
        return name in self._modules

    def __getitem__(self, name: str) -> nn.Module:
        module = self._modules[name]
        assert module is not None
        return module
