"""Task kinds: each is one class in one file."""

from typing import Annotated

from pydantic import SerializeAsAny

from plait.options import of_kind
from plait.tasks.base import TaskKind
from plait.tasks.classify import Classify
from plait.tasks.multilabel import Multilabel
from plait.tasks.regress import Regress
from plait.tasks.tag import Tag

TASK_KINDS: dict[str, type[TaskKind]] = {
    kind.model_fields["kind"].default: kind for kind in (Classify, Multilabel, Regress, Tag)
}
AnyTask = Annotated[SerializeAsAny[TaskKind], of_kind(TASK_KINDS)]
