"""Users' own kinds."""

from typing import Any, TypeVar

from plait.inputs import INPUT_KINDS, InputKind
from plait.tasks import TASK_KINDS, TaskKind

Kind = TypeVar("Kind", bound=type[TaskKind] | type[InputKind])


def register(kind: Kind) -> Kind:
    """A class decorator that lets configs name a kind. Register it before loading a model that uses it."""
    given: Any = kind
    if issubclass(given, TaskKind):
        TASK_KINDS[given.model_fields["kind"].default] = given
    else:
        INPUT_KINDS[given.kind] = given()
    return kind
