"""A small network and its data, for tests of the engine through `plait.Trainer`."""

import torch
from torch import nn
from torch.utils.data import TensorDataset

import plait

SQUARED = nn.MSELoss(reduction="none")


def network(*names, dropout=0.0):
    torch.manual_seed(0)
    trunk = nn.Sequential(nn.Linear(3, 8), nn.Tanh(), nn.Dropout(dropout))
    return nn.ModuleDict({name: nn.Sequential(trunk, nn.Linear(8, 1), nn.Flatten(0)) for name in names})


def data(rows, seed=0, unlabelled=()):
    x = torch.randn(rows, 3, generator=torch.Generator().manual_seed(seed))
    y = x @ torch.tensor([0.5, -0.3, 0.2 * seed])
    y[list(unlabelled)] = torch.nan
    return TensorDataset(x, y)


def task(train=None, **options):
    return plait.Task(train=train, **{"loss": SQUARED, "mask": lambda y: ~y.isnan()} | options)
