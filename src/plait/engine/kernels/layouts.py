"""oneDNN copies a weight into its own layout for each product, which takes up to a third of the time.

While a model only predicts, those copies are kept.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch
from torch import Tensor, nn
from torch.utils.weak import WeakIdKeyDictionary

LARGEST = 3 * 2**20  # numbers in a weight. A model larger than BERT-base is not worth holding twice

_keeping = ContextVar("keeping", default=False)
_copies = WeakIdKeyDictionary()  # for each parameter, how it stood and its copy


@contextmanager
def keeping_layouts(keep: bool = True) -> Iterator[None]:
    before = _keeping.set(keep)
    try:
        yield
    finally:
        _keeping.reset(before)


def forget_layouts(module: nn.Module) -> None:
    """Call this around training. Fused optimizers change a weight and leave its version as it was."""
    if _copies:
        for parameter in module.parameters():
            _copies.pop(parameter, None)


def laid_out(weight: Tensor) -> Tensor:
    """The kept copy of a parameter or of its transpose, or else `weight` itself."""
    owner = weight if weight._base is None else weight._base
    if not _keeping.get() or type(owner) is not nn.Parameter or owner.is_inference():
        return weight
    if not weight.numel() == owner.numel() <= LARGEST:
        return weight
    stamp = owner._version, weight.data_ptr(), weight.stride()
    if (kept := _copies.get(owner)) is None or kept[0] != stamp:
        _copies[owner] = kept = stamp, torch.ops.mkldnn._reorder_linear_weight(weight)
    return kept[1]
