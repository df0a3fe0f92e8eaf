"""One vector from the states of each sequence."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from plait.engine.devices import send
from plait.inputs.base import Pooling
from plait.inputs.ragged import starts_of


def pool(states: Tensor, lengths: np.ndarray, pooling: Pooling) -> Tensor:
    """The sequences lie end to end."""
    starts = starts_of(lengths)
    if pooling in ("mean", "max"):
        places = torch.arange(len(states), device=states.device)
        return functional.embedding_bag(places, states, send(starts, states.device), mode=pooling)
    return states.index_select(0, send(starts if pooling == "first" else starts + lengths - 1, states.device))
