"""Pretrained speech encoders from `transformers`: wav2vec 2.0 and its kin, and Whisper's."""

from typing import Any

import torch
import transformers
from torch import Tensor

from plait.engine.devices import send
from plait.errors import PlaitError
from plait.inputs import faster, hub
from plait.inputs.media.encoder import MediaEncoder
from plait.inputs.media.modality import Media, Reel

# Their own masking draws from NumPy's global generator, and a dropped layer would be dropped for every row.
NO_DRAWS = {"apply_spec_augment": False, "mask_time_prob": 0.0, "layerdrop": 0.0, "encoder_layerdrop": 0.0}


def describe(name: str) -> dict[str, Any]:
    with hub.loading("audio", name):
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        processor = transformers.AutoFeatureExtractor.from_pretrained(name, trust_remote_code=False)
    own: dict[str, Any]
    if config.model_type == "whisper":  # it pads every clip to one length, and halves its frames
        seconds, stride = processor.chunk_length, 2 * processor.hop_length
        own = {"convolutions": [[stride, stride]], "seconds": seconds, "padded_seconds": seconds}
    elif hasattr(config, "conv_kernel") and not getattr(config, "add_adapter", False):
        own = {
            "convolutions": [*map(list, zip(config.conv_kernel, config.conv_stride, strict=True))],
            "seconds": 60,
        }
    else:
        raise PlaitError(f"model.audio.pretrained: {name} is neither Whisper nor of the wav2vec 2.0 family.")
    settings = {key: NO_DRAWS.get(key, value) for key, value in hub.settings_of(config).items()}
    return own | {
        "width": config.hidden_size,
        "config": settings,
        "processor": hub.settings_of_processor(processor),
    }


class SpeechEncoder(MediaEncoder):
    def __init__(self, media: Media, name: str | None, dropout: float | None) -> None:
        super().__init__(media)
        self.model = hub.build("audio", media.learnt["config"], name, dropout)
        self.processor, self.rate = hub.processor(media.learnt["processor"]), media.options.rate
        faster.accelerate(self.model)
        if hasattr(self.model, "feature_extractor"):  # as its authors do when they fine-tune
            self.model.feature_extractor._freeze_parameters()
        self.train()

    def states(self, frames: Tensor, reel: Reel) -> Tensor:
        """Each clip runs alone, since padding leaks into the normalisation of these models."""
        states = []
        for clip, count in zip(reel.frames.rows(), reel.positions.tolist(), strict=True):
            inputs = self.processor(clip, sampling_rate=self.rate, return_tensors="np")[
                self.model.main_input_name
            ]
            states.append(self.model(send(inputs, frames.device)).last_hidden_state[0, :count, None])
        return torch.cat(states)
