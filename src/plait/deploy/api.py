"""The types of the server's requests and answers, from a model's inputs and tasks."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, create_model, with_config
from typing_extensions import TypedDict  # pydantic takes the standard one from Python 3.12

from plait.inputs import INPUT_KINDS
from plait.inputs.media.modality import Media
from plait.model.blueprint import Blueprint

MOST_ROWS = 1000


def request_type(blueprint: Blueprint) -> type[BaseModel]:
    """A row is an object of input columns or, for a model that reads text, a bare string."""
    columns: dict[str, Any] = {}
    kinds = [
        (name, INPUT_KINDS[kind]) for own in blueprint.datasets.values() for name, kind in own.inputs.items()
    ]
    columns |= {name: str | None for task in blueprint.tasks.values() for name in task.input_columns()}
    for name, kind in kinds:
        columns[name] = columns.get(name, kind.json_type) | kind.json_type
    # A string in a column that any task reads as a file would be a path.
    columns |= {name: kind.json_type for name, kind in kinds if issubclass(kind.modality, Media)}
    row: Any = _object("Row", columns, "forbid")
    rows: Any = list[row] | list[str] if "text" in blueprint.modalities else list[row]
    names: Any = Literal[tuple(name for name, task in blueprint.tasks.items() if task.supervised) or ("",)]
    return create_model(
        "Request",
        __config__=ConfigDict(extra="forbid"),
        rows=(Annotated[rows, Field(max_length=MOST_ROWS)], ...),
        tasks=(Annotated[tuple[names, ...], Field(min_length=1)] | None, None),
        probabilities=(bool, False),
    )


def answer_type(blueprint: Blueprint) -> type[BaseModel]:
    columns: dict[str, Any] = (
        {"words": list[str]} if any(own.per_word for own in blueprint.tasks.values()) else {}
    )
    for name, task in blueprint.tasks.items():
        columns |= {name: task.json_type()} if task.supervised else {}
        columns |= (
            {f"{name}_probabilities": dict[str, float] | list[dict[str, float]]}
            if task.has_probabilities
            else {}
        )
    prediction: Any = _object("Prediction", columns, "allow")
    return create_model("Answer", predictions=(list[prediction], ...))


def _object(title: str, columns: Mapping[str, Any], extra: Any) -> Any:
    """A dict, as users' names need not be Python's."""
    keys = {name: Annotated[own, Field(title=name)] for name, own in columns.items()}
    shape = TypedDict(title, keys, total=False)  # type: ignore[misc]
    return with_config(ConfigDict(extra=extra, allow_inf_nan=False))(shape)
