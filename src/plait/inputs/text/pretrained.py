"""What is particular to the text models of `transformers`."""

from collections.abc import Sequence
from typing import Any

import torch
import transformers
from transformers.initialization import no_init_weights

from plait.errors import PlaitError
from plait.inputs import hub
from plait.inputs.text.tokenizer import Tokenizer


def describe(name: str) -> tuple[Tokenizer, dict[str, Any], int]:
    """A model's tokenizer, its architecture, and the most tokens that it reads."""
    with hub.loading("text", name):
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        if not hasattr(config, "hidden_size"):
            raise ValueError(f"{config.model_type} is made of several models. Save its text model alone.")
        stock = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        with torch.device("meta"):
            skeleton = hub.encoder_of(transformers.AutoModel.from_config(config))
    backend = getattr(stock, "backend_tokenizer", None)
    # Given a folder with no tokenizer files, transformers makes one that knows only the special tokens.
    if backend is None or backend.get_vocab_size() <= len(stock.all_special_ids):
        raise PlaitError(
            f"model.text.pretrained: {name} has no tokenizer.json. Save its tokenizer beside it."
        )
    special = {role: token for role, token in stock.special_tokens_map.items() if isinstance(token, str)}
    tokenizer = Tokenizer(backend, special)

    positions = getattr(config, "max_position_embeddings", None) or -1
    limit = positions - first_position(skeleton) if positions > 0 else stock.model_max_length
    architecture = {
        "width": getattr(config, "word_embed_proj_dim", config.hidden_size),  # OPT may project its states
        "layers": config.num_hidden_layers,
        "language": _language(config),
        "config": hub.settings_of(config),
    }
    return tokenizer, architecture, limit


def add_tokens(model: Any, meanings: Sequence[Sequence[int]]) -> None:
    first, shapes = model.config.vocab_size, {name: own.shape for name, own in model.named_parameters()}
    # Both torch and the model would draw each whole table at random, only for it to be overwritten.
    model._init_weights = lambda module: None
    with no_init_weights():
        model.resize_token_embeddings(first + len(meanings), mean_resizing=False)
    del model._init_weights
    for name, table in model.named_parameters():
        if table.shape != shapes[name]:
            table.data[shapes[name][0] : first] = 0  # where a table was shorter than the vocabulary
            table.data[first:] = spelt(table.data[:first], meanings)


def spelt(table: torch.Tensor, meanings: Sequence[Sequence[int]]) -> torch.Tensor:
    """Each new token starts near the mean of the tokens that spell it, so that even frozen ones differ."""
    means = torch.stack([table[list(ids) or [0]].mean(0) for ids in meanings])
    return means + 0.1 * table.std() * torch.randn_like(means)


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
