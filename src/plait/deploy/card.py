"""The model card of a Hugging Face folder."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from plait.model.blueprint import Blueprint

SENTENCES = (
    'from sentence_transformers import SentenceTransformer\n\nSentenceTransformer(FOLDER).encode(["A text"])'
)
PIPELINE = 'from transformers import pipeline\n\npipeline("{}", FOLDER)({})'

# By form: the pipeline's name, how to run it, and what it gives.
FORMS = {
    "encoder": ("feature-extraction", SENTENCES, "It gives the pooled features of each text."),
    "task": (
        "feature-extraction",
        SENTENCES,
        "It gives the task's outputs for each text: a logit for each of its `labels` (or each "
        "boundary between ordered ones), or its numbers (their logarithms under a Poisson loss).",
    ),
    "tokens": (
        "token-classification",
        None,
        "A word's tag is that of its first token. Plait can also keep entities whole, "
        "and reads long texts in windows.",
    ),
    "causal": (
        "text-generation",
        None,
        "A prompt is the start token, then the `template`; or the inputs and "
        "the task's `token`, written as `<|plait:N|>`. A language model needs neither.",
    ),
    "masked": ("fill-mask", None, "It restores masked tokens."),
}


def write_card(
    folder: Path, form: str, blueprint: Blueprint, name: str | None, results: Mapping[str, Any]
) -> None:
    tag, code, meaning = FORMS[form]
    text: Any = blueprint.modalities["text"]
    sample = f"A {text.tokenizer.special['mask_token']}" if form == "masked" else "A text"
    header = {
        "library_name": "sentence-transformers" if code else "transformers",
        "pipeline_tag": tag,
        "tags": ["plait"],
    }
    if re.fullmatch(r"[\w.-]+(/[\w.-]+)?", text.options.pretrained):  # and not a folder on the trainer's disk
        header["base_model"] = text.options.pretrained
    facts: dict[str, Any] = {"trained with": {own: task.kind for own, task in blueprint.tasks.items()}}
    if name:
        facts |= {
            "task": name,
            "settings": blueprint.tasks[name].model_dump(mode="json", exclude_defaults=True),
        }
    for split in ("validation", "test"):
        if scores := {task: own for task, own in results.get(split, {}).items() if name in (None, task)}:
            facts[split] = scores
    # As indented JSON, where users' names and labels stay text.
    listed = "".join(f"    {line}\n" for line in json.dumps(facts, indent=1, ensure_ascii=False).split("\n"))
    parts = [
        "---\n" + "".join(f"{key}: {json.dumps(value)}\n" for key, value in header.items()) + "---",
        "# A model trained with Plait",
        f"{meaning} It keeps the licence of its base model and its data.",
        f"```python\n{code or PIPELINE.format(tag, json.dumps(sample))}\n```",
        f"## Training and scores\n\n{listed}",
    ]
    (folder / "README.md").write_text("\n\n".join(parts), encoding="utf-8")
