"""A JSON Schema of config files, for editors. It adds the short forms, which pydantic's own leaves out."""

import ast
import inspect
from collections.abc import Mapping
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

from pydantic.json_schema import GenerateJsonSchema

from plait.data.read import Selection
from plait.engine.balancers import BALANCERS, Balancer
from plait.engine.samplers import SAMPLERS, Piecewise, Sampler
from plait.engine.schedules import SCHEDULES, Schedule
from plait.engine.settings import AverageOptions, OptimizerOptions, TrainOptions
from plait.experiment.settings import AUTO, Config, DatasetOptions, ModelOptions
from plait.inputs import BUILT_IN as BUILT_IN_INPUTS
from plait.inputs.media.audio import AudioOptions
from plait.inputs.media.image import ImageOptions
from plait.inputs.media.video import VideoOptions
from plait.inputs.table.modality import TableOptions
from plait.inputs.text.lora import LoraOptions
from plait.inputs.text.modality import TextOptions
from plait.model.bodies import BODIES, Body
from plait.options import Options, listed
from plait.tasks import BUILT_IN as BUILT_IN_TASKS
from plait.tasks import TaskKind

Json = dict[str, Any]


class Section(NamedTuple):
    options: type[Options]
    kinds: Mapping[str, type[Options]] = {}
    usual: str | None = None  # the kind where none is named


TASKS = {kind.model_fields["kind"].default: kind for kind in BUILT_IN_TASKS}
SECTIONS = {
    "config": Section(Config),
    "datasets.NAME": Section(DatasetOptions),
    "datasets.NAME.train": Section(Selection),
    "tasks.NAME": Section(TaskKind, TASKS),
    "model": Section(ModelOptions),
    "model.text": Section(TextOptions),
    "model.text.lora": Section(LoraOptions),
    "model.table": Section(TableOptions),
    "model.image": Section(ImageOptions),
    "model.audio": Section(AudioOptions),
    "model.video": Section(VideoOptions),
    "model.body": Section(Body, BODIES, "mlp"),
    "train": Section(TrainOptions),
    "train.sampler": Section(Sampler, SAMPLERS, "proportional"),
    "train.balancer": Section(Balancer, BALANCERS),
    "train.optimizer": Section(OptimizerOptions),
    "train.schedule": Section(Schedule, SCHEDULES, "linear"),
    "train.moving_average": Section(AverageOptions),
}

TEXT, NUMBER, WHOLE, FLAG, NULL = ({"type": t} for t in ("string", "number", "integer", "boolean", "null"))
TEXTS = {"type": "array", "items": TEXT}
DATA: list[Json] = [TEXT, TEXTS, {"$ref": "#/definitions/datasets.NAME.train"}]
OPTIMIZER = {"$ref": "#/definitions/train.optimizer"}
SHARE = NUMBER | {"minimum": 0, "exclusiveMaximum": 1}
INPUT_KIND = {"anyOf": [{"enum": [kind.kind for kind in BUILT_IN_INPUTS]}, TEXT, NULL]}

# What a file may give for keys that Python leaves open, or that a validator first puts in shape.
FORMS: dict[tuple[type[Options], str], list[Json]] = {
    (DatasetOptions, "train"): [*DATA, NULL],
    (DatasetOptions, "validation"): [*DATA, SHARE, {"const": AUTO}, NULL],
    (DatasetOptions, "test"): [*DATA, SHARE, NULL],
    (DatasetOptions, "inputs"): [TEXT, TEXTS, {"type": "object", "additionalProperties": INPUT_KIND}],
    (DatasetOptions, "missing"): [TEXT, NUMBER, {"type": "array"}],
    (Selection, "path"): [TEXT, TEXTS],
    (TrainOptions, "optimizers"): [{"type": "object", "additionalProperties": {"anyOf": [OPTIMIZER, TEXT]}}],
}
# What it may give besides the key's own type.
SHORT_FORMS: dict[tuple[type[Options], str], list[Json]] = {
    (TextOptions, "lora"): [FLAG, WHOLE],
    (ImageOptions, "size"): [WHOLE],
    (VideoOptions, "size"): [WHOLE],
    (TrainOptions, "optimizer"): [TEXT],
    (TrainOptions, "moving_average"): [NUMBER],
    (TrainOptions, "device"): [WHOLE],
    (Piecewise, "knots"): [TEXT],
}


def json_schema() -> Json:
    """Draft 7, which editors know best. Each definition is named after its place in the config."""
    definitions = {
        place: _of_kinds(section) if section.kinds else keys_of(section.options)
        for place, section in SECTIONS.items()
    }
    head = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "Plait experiment"}
    return head | definitions.pop("config") | {"definitions": definitions}


def keys_of(options: type[Options]) -> Json:
    """The schema of one class, without its `kind` and the fields that it learns from the data."""
    schema = options.model_json_schema(schema_generator=_Generator)
    hidden = {*getattr(options, "learnt", ()), *(() if options is OptimizerOptions else ["kind"])}
    keys = {key: _key(options, key, own) for key, own in schema["properties"].items() if key not in hidden}
    return {
        "type": "object",
        "properties": keys,
        "required": [key for key in schema.get("required", ()) if key in keys],
        "additionalProperties": schema["additionalProperties"],
    }


def summary(text: str | None) -> str:
    """A docstring's first paragraph, on one line."""
    return " ".join(inspect.cleandoc(text or "").partition("\n\n")[0].split())


def _key(options: type[Options], key: str, given: Json) -> Json:
    own = {name: _linked(part) for name, part in given.items() if name not in ("default", "description")}
    forms = FORMS.get((options, key)) or [*own.get("anyOf", [own]), *SHORT_FORMS.get((options, key), ())]
    # A subclass that only changes a default keeps its parent's words.
    parents = [parent for parent in options.__mro__ if issubclass(parent, Options)]
    words = next((own[key] for own in map(_descriptions, parents) if key in own), None)
    notes: Json = {"description": summary(words)}
    if isinstance(default := options.model_fields[key].default, Options):
        kind = default.model_dump(include={"kind"}, exclude_none=True)
        notes["default"] = kind | default.model_dump(mode="json", exclude_defaults=True)
    elif "default" in given:
        notes["default"] = given["default"]
    return notes | ({"anyOf": forms} if len(forms) > 1 else forms[0])


@cache
def _descriptions(options: type[Options]) -> dict[str, str]:
    """The string below each field. Pydantic could read them too, but would do so at every import."""
    found = {}
    for field, after in pairwise(ast.parse(inspect.getsource(options)).body[0].body):  # type: ignore[attr-defined]
        match field, after:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(words))):
                found[name] = words
    return found


def _of_kinds(section: Section) -> Json:
    """A name, or `{kind: name, ...}` with that kind's keys. A user's own task kind may have any keys."""
    names: Json = {"enum": list(section.kinds)}
    name = {"anyOf": [names, TEXT]} if section.options is TaskKind else names
    cases = []
    for kind, options in section.kinds.items():
        named = {"type": "object", "properties": {"kind": {"const": kind}}}
        keys = keys_of(options)
        keys["properties"] = {"kind": name} | keys["properties"]
        cases.append({"if": named | ({} if kind == section.usual else {"required": ["kind"]}), "then": keys})
    whole = {"type": "object", "properties": {"kind": name}, "required": [] if section.usual else ["kind"]}
    return {"anyOf": [name | TEXT, whole | {"allOf": cases}]}


def _linked(part: Any) -> Any:
    """With pydantic's references, which go by class, turned into ours."""
    if isinstance(part, str) and part.startswith("#/$defs/"):
        places = {section.options.__name__: place for place, section in SECTIONS.items()}
        return f"#/definitions/{places[part.removeprefix('#/$defs/')]}"
    if isinstance(part, dict):
        return {name: _linked(own) for name, own in part.items()}
    return [_linked(own) for own in part] if isinstance(part, list) else part


class _Generator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def function_before_schema(self, schema: Any) -> Json:
        own = super().function_before_schema(schema)
        takes_one_name = schema["function"]["function"] is listed
        return {"anyOf": [*own.get("anyOf", [own]), TEXT]} if takes_one_name else own
