"""Loading from `transformers`, whose formats and messages stay in this file."""

import inspect
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import transformers
from transformers.initialization import no_init_weights

from plait.console import warn
from plait.errors import PlaitError, listing

WITH_HEAD = {"causal": transformers.AutoModelForCausalLM, "masked": transformers.AutoModelForMaskedLM}


def build(
    modality: str, settings: dict[str, Any], name: str | None, dropout: float | None, head: str | None = None
) -> Any:
    """The model with its pretrained weights or, with no name, ready to be given saved ones.

    With a `head`, causal or masked, it is the whole language model, and the encoder is its `base_model`.
    """
    if dropout is not None:
        rates = [
            key
            for key, value in settings.items()
            if re.search("dropout|pdrop|drop_path", key) and _is_rate(value)
        ]
        settings = settings | dict.fromkeys(rates, dropout)
    # A model's folder must not choose code, such as an attention kernel from the hub.
    settings = {key: own for key, own in settings.items() if not re.search("implementation|auto_map", key)}
    loader: Any = WITH_HEAD[head] if head else transformers.AutoModel
    with loading(modality, name or settings["model_type"]):
        config = transformers.CONFIG_MAPPING[settings["model_type"]].from_dict(settings)
        options: dict[str, Any] = {"dtype": torch.float32}
        architecture: Any = loader._model_mapping[type(config)]
        if callable(architecture) and "add_pooling_layer" in inspect.signature(architecture).parameters:
            options["add_pooling_layer"] = False
        if name is None:
            with no_init_weights():
                model = loader.from_config(config, trust_remote_code=False, **options)
            model.tie_weights()
            return model if head else encoder_of(model)
        model, report = loader.from_pretrained(
            name, config=config, output_loading_info=True, trust_remote_code=False, **options
        )
    prefix = f"{model.base_model_prefix}." if head else ""
    missing = [key.removeprefix(prefix) for key in report["missing_keys"] if key.startswith(prefix)]
    if lacking := [key for key in missing if not key.startswith(("pooler.", "decoder."))]:
        raise PlaitError(
            f"model.{modality}.pretrained: {name} lacks the weights {listing(sorted(lacking), 3)}."
        )
    model.head_is_new = len(missing) < len(report["missing_keys"])
    if model.head_is_new:
        warn(f"{name} has no language-model head, so one starts from random weights.")
    return model if head else encoder_of(model)


def settings_of(config: Any) -> dict[str, Any]:
    return dict(json.loads(config.to_json_string(use_diff=False))) | {"_name_or_path": ""}


def settings_of_processor(own: Any) -> dict[str, Any]:
    return dict(json.loads(own.to_json_string())) | {"class": type(own).__name__}


def processor(settings: dict[str, Any]) -> Any:
    """Only the library's own preprocessors, whatever a model's folder names."""
    found = getattr(transformers, settings["class"], None)
    if not (
        isinstance(found, type)
        and issubclass(found, transformers.ImageProcessingMixin | transformers.FeatureExtractionMixin)
    ):
        raise PlaitError(f"transformers has no preprocessor {settings['class']!r}. Upgrade it.")
    return found.from_dict({key: value for key, value in settings.items() if key != "class"})


def encoder_of(model: Any) -> Any:
    return model.get_encoder() if hasattr(model, "decoder") else model


def _is_rate(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


@contextmanager
def loading(modality: str, name: str) -> Iterator[None]:
    """Hides the library's report of unused weights, and words its failures for the user."""
    logging = transformers.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except (OSError, ValueError, KeyError) as error:
        cause = str(error).strip().splitlines()[0]
        raise PlaitError(
            f"model.{modality}.pretrained: cannot load {name!r}. Give the name of a model for {modality} on "
            f"the Hugging Face hub, or a folder that holds one.\n{cause}"
        ) from None
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
