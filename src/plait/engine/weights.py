"""A module's weights as a safetensors file."""

from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from plait.errors import PlaitError, listing

WEIGHTS = "model.safetensors"


def save_weights(folder: Path, module: nn.Module) -> None:
    save_file({name: tensor.contiguous() for name, tensor in distinct(module).items()}, folder / WEIGHTS)


def load_weights(folder: Path, module: nn.Module) -> None:
    path = folder / WEIGHTS
    try:
        saved = load_file(path)
    except (OSError, SafetensorError) as error:
        raise PlaitError(f"{path} is missing or damaged ({error}).") from None
    own = distinct(module)
    if unfit := [name for name in own if name not in saved or saved[name].shape != own[name].shape]:
        raise PlaitError(f"{path} has no weights of the right shape for {listing(unfit, 3)}.")
    for name, tensor in own.items():
        tensor.copy_(saved[name])


def distinct(module: nn.Module) -> dict[str, Tensor]:
    """The module's state, with each shared tensor under its first name only."""
    first: dict[int, tuple[str, Tensor]] = {}
    for name, tensor in module.state_dict(keep_vars=True).items():
        first.setdefault(id(tensor), (name, tensor.detach()))
    return dict(first.values())
