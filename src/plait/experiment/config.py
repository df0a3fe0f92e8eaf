"""Reading a config, from YAML or a dict, with overrides."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from plait.data.read import is_paths
from plait.decoding import read_text
from plait.errors import PlaitError, excerpt, suggestion
from plait.experiment.settings import Config
from plait.experiment.yaml import parse_yaml

RIVALS = {"train.epochs": "steps", "train.steps": "epochs"}  # to set the first is to unset the second


def load_config(source: str | PathLike[str] | Mapping[str, Any], overrides: Sequence[str] = ()) -> Config:
    """Paths are relative to the file or, for a dict, to the working folder."""
    if isinstance(source, Mapping):
        content, folder = source, Path.cwd()
    else:
        content, folder = _read(Path(source)), Path(source).absolute().parent
    config = Config.parse(overridden(content, overrides))
    _anchor_paths(config, folder)
    return config


def overridden(content: Mapping[str, Any], overrides: Sequence[str]) -> Mapping[str, Any]:
    """A copy with each `key=value` applied."""
    for override in overrides:
        key, equals, text = override.partition("=")
        if not equals:
            raise PlaitError(f"{override!r} is no override. Write one as key=value, such as train.epochs=1.")
        value = parse_yaml(text, key, key.split("."))
        content = _replaced(content, key.split("."), value)
        if value and key in RIVALS:
            content["train"].pop(RIVALS[key], None)
    return content


def absolute(paths: Any, folder: Path) -> Any:
    if isinstance(paths, Mapping):
        return {**paths, "path": absolute(paths["path"], folder)}
    if isinstance(paths, list | tuple):
        return [absolute(path, folder) for path in paths]
    return str((folder / Path(paths).expanduser()).resolve())


def _read(path: Path) -> Mapping[str, Any]:
    if not path.is_file():
        nearby = [found.name for found in path.parent.glob("*.y*ml")]
        hint = suggestion(path.name, nearby) if nearby else ""
        raise PlaitError(f"There is no config file {path}. {hint}")
    content = parse_yaml(read_text(path), str(path))
    if not isinstance(content, Mapping):
        raise PlaitError(f"{path} is no config. It needs the keys `datasets` and `tasks`.")
    return content


def _replaced(content: Any, keys: Sequence[str], value: Any) -> Any:
    """A copy with one value changed."""
    if not keys:
        return value
    if isinstance(content, str):  # the short form of {kind: name}
        content = {"kind": content}
    if not isinstance(content, Mapping | None):
        raise PlaitError(f"Cannot set {keys[0]!r} inside {excerpt(content)}. Override the whole value.")
    content = content or {}
    return {**content, keys[0]: _replaced(content.get(keys[0]), keys[1:], value)}


def _anchor_paths(config: Config, folder: Path) -> None:
    for dataset in config.datasets.values():
        for split, data in dataset.given().items():
            if is_paths(data):
                setattr(dataset, split, absolute(data, folder))
    for _, section in config.model:
        name = getattr(section, "pretrained", None)
        if name and (local := folder / Path(name).expanduser()).is_dir():
            section.pretrained = str(local)
    if config.model.init:
        config.model.init = absolute(config.model.init, folder)
    if config.train.warm_start:
        config.train.warm_start = Path(absolute(config.train.warm_start, folder))
