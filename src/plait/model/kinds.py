"""Users' own kinds."""

from typing import TypeVar

from plait.inputs import INPUT_KINDS, InputKind
from plait.tasks import TASK_KINDS, TaskKind

Kind = TypeVar("Kind", bound=type[TaskKind] | type[InputKind])


def register(kind: Kind) -> Kind:
    """A class decorator that lets configs name a kind. Register it before loading a model that uses it."""
    if issubclass(kind, TaskKind):
        TASK_KINDS[kind.model_fields["kind"].default] = kind
    else:
        INPUT_KINDS[kind.kind] = kind()
    return kind
