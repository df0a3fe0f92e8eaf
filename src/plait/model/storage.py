"""A model's folder: `plait.json`, `model.safetensors` and its modalities' files. No code, and no pickle."""

import json
from pathlib import Path
from typing import Any

from plait.engine.run import Run
from plait.errors import PlaitError, within
from plait.inputs import INPUT_KINDS
from plait.model.blueprint import Blueprint
from plait.model.bodies import AnyBody
from plait.model.schema import Schema
from plait.options import Options
from plait.tasks import AnyTask

FORMAT = 1
EXPORTED = ".plait-export"  # marks a Hugging Face folder as Plait's to replace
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


def check_free(folder: Path, overwrite: bool) -> None:
    """Only a folder that Plait wrote as a model is ever replaced, and only when asked."""
    if folder.is_file() or (folder.is_dir() and any(folder.iterdir())):
        if not any((folder / name).is_file() for name in (MANIFEST, EXPORTED)):
            raise PlaitError(f"{folder} exists and is no model. Name a new folder.")
        if not overwrite:
            raise PlaitError(
                f"{folder} holds a model. Name a new folder, or pass --overwrite (overwrite=True)."
            )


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
