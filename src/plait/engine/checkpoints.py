"""Checkpoint folders: whole or absent, checked when read, and with no pickle in them."""

import filecmp
import json
import re
import shutil
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from torch import Tensor

from plait.console import warn
from plait.engine.weights import WEIGHTS, read_tensors, write_tensors
from plait.errors import PlaitError
from plait.files import remove, replacing

FORMAT = 1
MANIFEST = "checkpoint.json"
ANCHORS = "anchors.safetensors"  # the weights that `pull` draws towards
AVERAGE = "average.safetensors"
BEST = "best"  # the run's `model/` as it stood


class Checkpoints:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def steps(self) -> list[int]:
        names = (re.fullmatch(r"step-(\d+)", path.name) for path in self.folder.glob("step-*"))
        return sorted(int(name[1]) for name in names if name)

    def path(self, step: int) -> Path:
        return self.folder / f"step-{step:08}"

    @contextmanager
    def writing(self, step: int, keep: int) -> Iterator[Path]:
        """Older checkpoints go only once the new one is on disk."""
        with replacing(self.path(step)) as draft:
            draft.mkdir()
            yield draft
            manifest = {"format": FORMAT, "checksums": _checksums(draft)}
            (draft / MANIFEST).write_text(json.dumps(manifest, indent=2))
        for old in self.steps()[:-keep]:
            remove(self.path(old))

    def newest_whole(self) -> Path | None:
        """`None` only where there never was one. Damaged newer ones are set aside, not deleted."""
        damaged: list[Path] = []
        for path in map(self.path, reversed(self.steps())):
            if problem := damage(path):
                warn(f"The checkpoint {path} is damaged: {problem}.")
                damaged.append(path)
                continue
            for other in damaged:
                remove(aside := other.with_name(f"damaged-{other.name}"))
                other.rename(aside)
            if damaged:
                warn(f"Falling back to {path}.")
            return path
        if damaged:
            raise PlaitError(f"Every checkpoint in {self.folder} is damaged. Restore one, or pass --restart.")
        return None


def damage(path: Path) -> str | None:
    try:
        manifest = json.loads((path / MANIFEST).read_bytes())
        if manifest["format"] > FORMAT:
            raise PlaitError(f"{path} has format {manifest['format']}, from a newer release. Upgrade Plait.")
        found = _checksums(path)
        changed = [name for name, checksum in manifest["checksums"].items() if found.get(name) != checksum]
    except (OSError, ValueError, KeyError, TypeError):
        return f"its {MANIFEST} cannot be read"
    return f"{changed[0]} is missing or has changed" if changed else None


def keep_best(checkpoint: Path, model: Path) -> None:
    """The best model is often this very step's. The checkpoint then holds those weights only once."""
    repeated = [WEIGHTS] if _same(checkpoint / WEIGHTS, model / WEIGHTS) else []
    shutil.copytree(model, checkpoint / BEST, ignore=shutil.ignore_patterns(*repeated))


def restore_best(checkpoint: Path, model: Path) -> None:
    """`model` may be from after the checkpoint, or lost in mid-swap."""
    files = {Path(WEIGHTS): checkpoint / WEIGHTS}
    files |= {own.relative_to(checkpoint / BEST): own for own in _files(checkpoint / BEST)}
    if not all(_same(kept, model / name) for name, kept in files.items()):
        with replacing(model) as draft:
            for name, kept in files.items():
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(kept, draft / name)


def write_state(folder: Path, name: str, state: Any) -> None:
    """Nested containers go to JSON, and the tensors among them to safetensors."""
    tensors: dict[str, Tensor] = {}
    storages: set[int] = set()

    def encode(value: Any) -> Any:
        if isinstance(value, Tensor):
            shared = value.untyped_storage().data_ptr() in storages  # which safetensors refuses
            storages.add(value.untyped_storage().data_ptr())
            tensors[key := str(len(tensors))] = (value.clone() if shared else value).cpu().contiguous()
            return {"tensor": key}
        if isinstance(value, Mapping):
            return {"dict": [[key, encode(own)] for key, own in value.items()]}
        if isinstance(value, tuple):
            return {"tuple": list(map(encode, value))}
        return list(map(encode, value)) if isinstance(value, list) else value

    (folder / f"{name}.json").write_text(json.dumps(encode(state)))
    write_tensors(folder / f"{name}.safetensors", tensors)


def read_state(folder: Path, name: str) -> Any:
    tensors = read_tensors(folder / f"{name}.safetensors")

    def decode(tagged: dict[str, Any]) -> Any:
        ((tag, content),) = tagged.items()
        if tag == "tensor":
            return tensors[content].clone()
        if tag == "dict":
            return dict(content)
        return tuple(content)

    return json.loads((folder / f"{name}.json").read_bytes(), object_hook=decode)


def _same(kept: Path, other: Path) -> bool:
    return other.exists() and filecmp.cmp(kept, other, shallow=False)


def _files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file() and path.name != MANIFEST)


def _checksums(folder: Path) -> dict[str, int]:
    checksums = {}
    for path in _files(folder):
        checksum = 0
        with path.open("rb") as file:
            for chunk in iter(partial(file.read, 1 << 20), b""):
                checksum = zlib.crc32(chunk, checksum)
        checksums[path.relative_to(folder).as_posix()] = checksum
    return checksums
