"""Pretrained vision models from `transformers`."""

from typing import Any

import torch
import transformers
from torch import Tensor

from plait.errors import PlaitError
from plait.inputs import faster, hub
from plait.inputs.media import pictures
from plait.inputs.media.convolutions import StillEncoder, cells
from plait.inputs.media.encoder import buffer
from plait.inputs.media.modality import Media, Reel


def describe(name: str) -> dict[str, Any]:
    """Its architecture and preprocessing, and the shapes that they give."""
    images = pictures.pillow()
    with hub.loading("image", name):
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        processor = transformers.AutoImageProcessor.from_pretrained(
            name, backend="pil", trust_remote_code=False
        )
        shapes = {
            processor(images.new("RGB", size))["pixel_values"][0].shape for size in [(90, 60), (60, 90)]
        }
        if len(shapes) > 1:
            raise PlaitError(f"model.image.pretrained: {name} does not scale pictures to one size.")
        with torch.device("meta"):
            model = hub.encoder_of(transformers.AutoModel.from_config(config))
            states = model.eval()(pixel_values=torch.empty(1, *(shape := shapes.pop()))).last_hidden_state
    # A transformer's cells are its patches, after any tokens of its own.
    width, *grid = (
        states.shape[1:] if states.ndim == 4 else (states.shape[2], *[int(states.shape[1] ** 0.5)] * 2)
    )
    sizes = {"size": list(shape[1:]), "width": width, "grid": grid}
    return sizes | {"config": hub.settings_of(config), "processor": hub.settings_of_processor(processor)}


class VisionEncoder(StillEncoder):
    def __init__(self, media: Media, name: str | None, dropout: float | None) -> None:
        super().__init__(media)
        self.model = hub.build("image", media.learnt["config"], name, dropout)
        faster.accelerate(self.model)
        given = media.learnt["processor"]
        self.factor = given["rescale_factor"] if given.get("do_rescale") else 1.0
        self.mean: Tensor
        self.deviation: Tensor
        buffer(self, "mean", given["image_mean"] if given.get("do_normalize") else 0.0)
        buffer(self, "deviation", given["image_std"] if given.get("do_normalize") else 1.0)
        self.train()

    def states(self, frames: Tensor, reel: Reel) -> Tensor:
        values = ((frames * self.factor - self.mean) / self.deviation).permute(0, 3, 1, 2)
        states = self.model(pixel_values=values).last_hidden_state
        return cells(states) if states.ndim == 4 else states
