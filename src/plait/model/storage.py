"""A model's folder: `plait.json`, `model.safetensors` and its modalities' files. No code, and no pickle."""

import json
from pathlib import Path
from typing import Any

from plait.engine.run import Run
from plait.errors import PlaitError, listing, within
from plait.inputs import INPUT_KINDS
from plait.model.blueprint import Blueprint
from plait.model.bodies import AnyBody
from plait.model.schema import Schema
from plait.options import Options
from plait.tasks import AnyTask

FORMAT = 1
EXPORTED = ".plait-export"  # lists what Plait wrote in a Hugging Face folder
MANIFEST, WEIGHTS = "plait.json", "model.safetensors"


class Manifest(Options):
    format: int
    datasets: dict[str, Schema]
    tasks: dict[str, AnyTask]
    body: AnyBody
    modalities: dict[str, dict[str, Any]]


def find(path: str | Path) -> Path:
    """The model's folder, given it or the run that holds it."""
    for folder in (Run(path).model, Path(path)):
        if (folder / MANIFEST).is_file():
            return folder
    cause = "holds no trained model" if Path(path).exists() else "does not exist"
    raise PlaitError(f"{path} {cause}. Name a folder that `plait train` or `model.save` wrote.")


def check_free(folder: Path, overwrite: bool, exporting: bool = False) -> None:
    """Only a model that Plait wrote is ever replaced, only when asked, and never with anything beside it."""
    if not (folder.is_file() or (folder.is_dir() and any(folder.iterdir()))):
        return
    if (folder / EXPORTED).is_file():
        ours = {EXPORTED, *(folder / EXPORTED).read_text(encoding="utf-8").splitlines()}
    elif (folder / MANIFEST).is_file():
        ours = {MANIFEST, WEIGHTS, "tokenizer.json", "model.onnx", "model.onnx.data"}
    else:
        raise PlaitError(f"{folder} exists and is no model. Name a new folder.")
    if exporting and (folder / MANIFEST).exists() and (folder / WEIGHTS).exists():
        raise PlaitError(f"{folder} holds a trained model. Name another folder.")
    if others := sorted(path.name for path in folder.iterdir() if path.name not in ours):
        raise PlaitError(f"{folder} also holds {listing(others, 3)}, which would be lost. Name a new folder.")
    if not overwrite:
        raise PlaitError(f"{folder} holds a model. Name a new folder, or pass --overwrite (overwrite=True).")


def save_blueprint(folder: Path, blueprint: Blueprint) -> None:
    modalities = {name: modality.save(folder) for name, modality in blueprint.modalities.items()}
    manifest = Manifest(
        format=FORMAT,
        datasets=blueprint.datasets,
        tasks=blueprint.tasks,
        body=blueprint.body,
        modalities=modalities,
    )
    (folder / MANIFEST).write_text(manifest.model_dump_json(indent=2), encoding="utf-8")


def load_blueprint(folder: Path) -> Blueprint:
    with within(str(folder / MANIFEST)):
        try:
            content = json.loads((folder / MANIFEST).read_bytes())
            if content["format"] > FORMAT:
                raise PlaitError(
                    f"format {content['format']} is newer than this release reads. Upgrade Plait."
                )
        except (ValueError, KeyError, TypeError) as error:
            raise PlaitError(f"the file is damaged ({error}). Copy the model again.") from None
        manifest = Manifest.parse(content)
    known = {kind.modality.name: kind.modality for kind in INPUT_KINDS.values()}
    try:
        modalities = {name: known[name].load(folder, saved) for name, saved in manifest.modalities.items()}
    except (KeyError, TypeError, ValueError) as error:
        raise PlaitError(f"{folder / MANIFEST} is damaged ({error!r}). Copy the model again.") from None
    return Blueprint(modalities, manifest.datasets, manifest.tasks, manifest.body)
