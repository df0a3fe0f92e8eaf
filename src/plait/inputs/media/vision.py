"""Pretrained vision models from `transformers`."""

import math
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor

# In 5.17 the name at the top of `transformers` asks for torchvision, which the class does not need.
from transformers.models.auto.image_processing_auto import AutoImageProcessor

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
        processor = AutoImageProcessor.from_pretrained(name, backend="pil", trust_remote_code=False)
        shapes = {
            processor(images.new("RGB", size))["pixel_values"][0].shape for size in [(90, 60), (60, 90)]
        }
        if len(shapes) > 1:
            raise PlaitError(f"model.image.pretrained: {name} does not scale pictures to one size.")
        if hasattr(config, "mask_ratio"):
            raise PlaitError(f"model.image.pretrained: {name} hides patches at random. Use a plain ViT.")
        if not _scales_plainly(processor, images.linear_gradient("L").convert("RGB")):
            raise PlaitError(f"model.image.pretrained: {name} normalises in a way that Plait cannot.")
        with torch.device("meta"):
            model = hub.encoder_of(transformers.AutoModel.from_config(config))
            states = model.eval()(pixel_values=torch.empty(1, *(shape := shapes.pop()))).last_hidden_state
    # A transformer's cells are its patches, after any tokens of its own.
    if states.ndim == 4:
        width, *grid = states.shape[1:]
    else:
        width, *grid = states.shape[2], *[math.isqrt(states.shape[1])] * 2
    sizes = {"size": list(shape[1:]), "width": width, "grid": grid}
    return sizes | {"config": hub.settings_of(config), "processor": hub.settings_of_processor(processor)}


def _scaling(processor: dict[str, Any]) -> tuple[float, Any, Any]:
    """The factor, mean and deviation that take bytes to a model's inputs."""
    factor = processor["rescale_factor"] if processor.get("do_rescale") else 1.0
    if not processor.get("do_normalize"):
        return factor, 0.0, 1.0
    return factor, processor["image_mean"], processor["image_std"]


def _scales_plainly(processor: Any, picture: Any) -> bool:
    """Pictures are kept as bytes and scaled in the network. Some preprocessors take further steps."""
    kept, expected = (
        np.asarray(processor(picture, **options)["pixel_values"][0]).transpose(1, 2, 0)
        for options in ({"do_rescale": False, "do_normalize": False}, {})
    )
    factor, mean, deviation = _scaling(hub.settings_of_processor(processor))
    return np.allclose((kept.astype(np.uint8) * factor - mean) / deviation, expected, atol=0.05)


class VisionEncoder(StillEncoder):
    def __init__(self, media: Media, name: str | None, dropout: float | None) -> None:
        super().__init__(media)
        self.model = hub.build("image", media.learnt["config"], name, dropout)
        faster.accelerate(self.model)
        self.factor, mean, deviation = _scaling(media.learnt["processor"])
        self.mean: Tensor
        self.deviation: Tensor
        buffer(self, "mean", mean)
        buffer(self, "deviation", deviation)
        self.train()

    def states(self, frames: Tensor, reel: Reel) -> Tensor:
        values = ((frames * self.factor - self.mean) / self.deviation).permute(0, 3, 1, 2)
        states = self.model(pixel_values=values).last_hidden_state
        return cells(states) if states.ndim == 4 else states
