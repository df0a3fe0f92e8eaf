"""Loading from `transformers`, whose formats and messages stay in this file."""

import inspect
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import tokenizers
import torch
import transformers
from transformers.initialization import no_init_weights

from plait.console import warn
from plait.errors import PlaitError, listing
from plait.inputs.text.tokenizer import Tokenizer

WITH_HEAD = {"causal": transformers.AutoModelForCausalLM, "masked": transformers.AutoModelForMaskedLM}


def describe(name: str) -> tuple[Tokenizer, dict[str, Any], int]:
    """A model's tokenizer, its architecture, and the most tokens that it reads."""
    with _loading(name):
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        stock = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        with torch.device("meta"):
            skeleton = _text_part(transformers.AutoModel.from_config(config))
    backend = getattr(stock, "backend_tokenizer", None)
    # Given a folder with no tokenizer files, transformers makes one that knows only the special tokens.
    if backend is None or backend.get_vocab_size() <= len(stock.all_special_ids):
        raise PlaitError(
            f"model.text.pretrained: {name} has no tokenizer.json. Save its tokenizer beside it."
        )
    special = {role: token for role, token in stock.special_tokens_map.items() if isinstance(token, str)}
    tokenizer = Tokenizer(tokenizers.Tokenizer.from_str(backend.to_str()), special)

    positions = getattr(config, "max_position_embeddings", None) or -1
    limit = positions - first_position(skeleton) if positions > 0 else stock.model_max_length
    architecture = {
        "width": config.hidden_size,
        "layers": config.num_hidden_layers,
        "language": _language(config),
        "config": json.loads(config.to_json_string(use_diff=False)) | {"_name_or_path": ""},
    }
    return tokenizer, architecture, limit


def build(settings: dict[str, Any], name: str | None, dropout: float | None, head: str | None = None) -> Any:
    """The model with its pretrained weights or, with no name, ready to be given saved ones.

    With a `head`, causal or masked, it is the whole language model, and the encoder is its `base_model`.
    """
    if dropout is not None:
        rates = [
            key for key, value in settings.items() if re.search("dropout|pdrop", key) and _is_rate(value)
        ]
        settings = settings | dict.fromkeys(rates, dropout)
    loader: Any = WITH_HEAD[head] if head else transformers.AutoModel
    with _loading(name or settings["model_type"]):
        config = transformers.CONFIG_MAPPING[settings["model_type"]].from_dict(settings)
        options: dict[str, Any] = {"dtype": torch.float32}
        architecture: Any = loader._model_mapping[type(config)]
        if callable(architecture) and "add_pooling_layer" in inspect.signature(architecture).parameters:
            options["add_pooling_layer"] = False
        if name is None:
            with no_init_weights():
                model = loader.from_config(config, **options)
            model.tie_weights()
            return model if head else _text_part(model)
        model, report = loader.from_pretrained(
            name, config=config, output_loading_info=True, trust_remote_code=False, **options
        )
    prefix = f"{model.base_model_prefix}." if head else ""
    missing = [key.removeprefix(prefix) for key in report["missing_keys"] if key.startswith(prefix)]
    if lacking := [key for key in missing if not key.startswith(("pooler.", "decoder."))]:
        raise PlaitError(f"model.text.pretrained: {name} lacks the weights {listing(sorted(lacking), 3)}.")
    if len(missing) < len(report["missing_keys"]):
        warn(f"{name} has no language-model head, so one starts from random weights.")
    return model if head else _text_part(model)


def add_tokens(model: Any, meanings: Sequence[Sequence[int]]) -> None:
    """Each new token starts near the mean of the tokens that spell it, so that even frozen ones differ."""
    first = model.config.vocab_size
    model.resize_token_embeddings(first + len(meanings), mean_resizing=False)
    tables = dict.fromkeys(
        own.weight for own in (model.get_input_embeddings(), model.get_output_embeddings())
    )
    for table in (weight.data for weight in tables):
        means = torch.stack([table[list(ids) or [0]].mean(0) for ids in meanings])
        table[first:] = means + 0.1 * table[:first].std() * torch.randn_like(means)


def first_position(model: Any) -> int:
    """RoBERTa and its kin count positions from just after the padding id."""
    table = getattr(getattr(model, "embeddings", None), "position_embeddings", None)
    padding = getattr(table, "padding_idx", None)
    return 0 if padding is None else int(padding) + 1


def _language(config: Any) -> str | None:
    """The kind of language model that it is, if any."""
    if config.is_encoder_decoder:
        return None
    if type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING and not getattr(config, "is_decoder", False):
        return "masked"
    return "causal" if type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING else None


def _text_part(model: Any) -> Any:
    return model.get_encoder() if hasattr(model, "decoder") else model


def _is_rate(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


@contextmanager
def _loading(name: str) -> Iterator[None]:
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
            f"model.text.pretrained: cannot load {name!r}. Give the name of a text model on the Hugging Face "
            f"hub, or a folder that holds one.\n{cause}"
        ) from None
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
