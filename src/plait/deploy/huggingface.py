"""Export of the text encoder, or of one task, to a folder that the stock libraries load."""

from pathlib import Path
from typing import Any

import torch
import transformers

from plait.deploy.card import write_card
from plait.engine.weights import write_tensors
from plait.errors import PlaitError
from plait.files import write_json
from plait.inputs import hub
from plait.model.model import Model
from plait.model.storage import EXPORTED
from plait.tasks.tokens import Tokens

POOLINGS = {"mean": "mean_tokens", "max": "max_tokens", "first": "cls_token", "last": "lasttoken"}


def export_huggingface(model: Model, name: str | None, folder: Path) -> None:
    """Write into an empty folder. `model`'s adapters are merged."""
    blueprint = model.blueprint
    if "text" not in blueprint.modalities:
        raise PlaitError(
            "A Hugging Face folder holds a text encoder, and this model has none. Export it to onnx."
        )
    text: Any = blueprint.modalities["text"]
    encoder: Any = model.network.encoder["text"]
    encoder.model.config._attn_implementation = encoder.stock_attention
    task: Any = blueprint.tasks[name] if name else None
    if name and (problem := _objection(model, name)):
        raise PlaitError(
            f"No stock model can hold the task {name!r}: {problem}. Export it to onnx, or only the encoder."
        )

    with hub.loading("text", text.options.pretrained):
        if isinstance(task, Tokens):
            form, stock = text.lent["head"], encoder.language_head.whole
            stock.generation_config = transformers.GenerationConfig.from_model_config(stock.config)
        elif name and task.per_word:
            form, stock = "tokens", _token_classifier(encoder.model, model.network.heads[name], task.keys())
        else:
            form, stock = "task" if name else "encoder", encoder.model
            _write_sentence_modules(
                folder, encoder, text, _dense(model.network.heads[name], task) if name else None
            )
        stock.save_pretrained(folder)
        _tokenizer(text, encoder.has_types, padding=stock.config.pad_token_id).save_pretrained(folder)
    write_card(folder, form, blueprint, name, model.results)
    (folder / EXPORTED).write_text("\n".join(sorted(own.name for own in folder.iterdir())), encoding="utf-8")


def _objection(model: Model, name: str) -> str | None:
    blueprint, head = model.blueprint, model.network.heads[name]
    task: Any = blueprint.tasks[name]
    text: Any = blueprint.modalities["text"]
    columns = max(len(blueprint.datasets[own].inputs) for own in task.dataset)
    if isinstance(task, Tokens):
        numbered = text.tokenizer.backend.get_vocab_size() == text.architecture["config"]["vocab_size"]
        return None if numbered or not text.lent["tokens"] else "its tokenizer cannot number the task tokens"
    problems = {
        "it reads more than text, or has a body": blueprint.reads(name) != ["text"]
        or blueprint.has_body(name),
        "its head is no plain linear layer": type(head) is not torch.nn.Linear,
        f"{task.kind} needs Plait's own reading": not task.portable
        or (task.modality() and not task.per_word),
        "it pools several sequences": task.windows or task.order_free,
        "Plait parts its texts in its own way": columns
        > (1 if text.architecture["language"] == "causal" else 2),
    }
    return next((problem for problem, holds in problems.items() if holds), None)


def _token_classifier(encoder: Any, head: Any, labels: list[str]) -> Any:
    config = type(encoder.config).from_dict(encoder.config.to_dict())
    config.id2label = dict(enumerate(labels))
    config.label2id = {label: n for n, label in enumerate(labels)}
    if type(config) not in transformers.MODEL_FOR_TOKEN_CLASSIFICATION_MAPPING:
        raise PlaitError(f"transformers has no token classifier for {config.model_type}. Export it to onnx.")
    stock = transformers.AutoModelForTokenClassification.from_config(config)
    own = [child for child in stock.children() if child is not stock.base_model and list(child.parameters())]
    if len(own) != 1 or type(stock.base_model) is not type(encoder):
        raise PlaitError(
            f"The stock token classifier for {config.model_type} has other layers. Export it to onnx."
        )
    stock.base_model.load_state_dict(encoder.state_dict(), strict=False)
    own[0].load_state_dict(head.state_dict())
    return stock


def _dense(head: Any, task: Any) -> dict[str, torch.Tensor]:
    """With any scale folded in, so that a regression gives the user's own units."""
    scale, shift = (torch.tensor(own, dtype=torch.float32) for own in task.output_scale())
    return {
        "linear.weight": head.weight.detach() * scale[:, None],
        "linear.bias": head.bias.detach() * scale + shift,
    }


def _write_sentence_modules(
    folder: Path, encoder: Any, text: Any, dense: dict[str, torch.Tensor] | None
) -> None:
    modules = {"": "Transformer", "1_Pooling": "Pooling"} | ({"2_Dense": "Dense"} if dense else {})
    listed = [
        {"idx": n, "name": str(n), "path": path, "type": f"sentence_transformers.models.{kind}"}
        for n, (path, kind) in enumerate(modules.items())
    ]
    write_json(folder / "modules.json", listed)
    write_json(folder / "sentence_bert_config.json", {"max_seq_length": text.max_length})
    modes = {f"pooling_mode_{mode}": own == encoder.pooling for own, mode in POOLINGS.items()}
    write_json(folder / "1_Pooling/config.json", {"word_embedding_dimension": text.width, **modes})
    if dense:
        sizes = {"in_features": text.width, "out_features": len(dense["linear.bias"]), "bias": True}
        write_json(
            folder / "2_Dense/config.json",
            sizes | {"activation_function": "torch.nn.modules.linear.Identity"},
        )
        write_tensors(folder / "2_Dense/model.safetensors", dense)


def _tokenizer(text: Any, has_types: bool, padding: int | None) -> Any:
    backend, special = text.tokenizer.backend, dict(text.tokenizer.special)
    special.setdefault(
        "pad_token", special.get("eos_token") if padding is None else backend.id_to_token(padding)
    )
    names = ["input_ids", *["token_type_ids"] * has_types, "attention_mask"]
    stock = transformers.PreTrainedTokenizerFast(  # which copies the backend
        tokenizer_object=backend, model_max_length=text.max_length, model_input_names=names, **special
    )
    if backend.get_vocab_size() == (first := text.architecture["config"]["vocab_size"]):
        lent = [f"<|plait:{first + n}|>" for n in range(len(text.lent["tokens"]))]
        stock.backend_tokenizer.add_special_tokens(lent)
    return stock
