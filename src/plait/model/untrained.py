"""A pretrained encoder as a model, with no training."""

from typing import Any

from plait.engine.devices import choose_device
from plait.inputs.text.modality import Text, TextOptions
from plait.model.blueprint import Blueprint
from plait.model.bodies import Body
from plait.model.model import Model
from plait.model.network import Network
from plait.model.schema import Schema
from plait.tasks import LanguageModel


def pretrained(name: str = TextOptions().pretrained, device: str = "auto", **options: Any) -> Model:
    """It can `embed` texts and, if it is a decoder, `generate` them. `options` are those of `model.text`."""
    text = Text.create(TextOptions.parse({"pretrained": str(name), **options}))
    if text.architecture["language"] == "causal":
        text.lend_head()
    task = LanguageModel(dataset=["texts"], causal=bool(text.lent["head"]))
    blueprint = Blueprint({"text": text}, {"texts": Schema(inputs={"text": "text"})}, {"text": task}, Body())
    return Model(blueprint, Network(blueprint, pretrained=True).to(choose_device(device)))
