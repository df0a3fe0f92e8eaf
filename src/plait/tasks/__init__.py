"""Task kinds: each is one class in one file."""

from typing import Annotated

from pydantic import SerializeAsAny

from plait.options import of_kind
from plait.tasks.base import TaskKind
from plait.tasks.choose import Choose
from plait.tasks.class_token import ClassToken
from plait.tasks.classify import Classify
from plait.tasks.generate import Generate
from plait.tasks.language_model import LanguageModel
from plait.tasks.multilabel import Multilabel
from plait.tasks.ordinal import Ordinal
from plait.tasks.pixels import Pixels
from plait.tasks.regress import Regress
from plait.tasks.spans import Spans
from plait.tasks.tag import Tag
from plait.tasks.transcribe import Transcribe

BUILT_IN = (
    Classify,
    Multilabel,
    Regress,
    Ordinal,
    Tag,
    Spans,
    Choose,
    LanguageModel,
    Generate,
    ClassToken,
    Transcribe,
    Pixels,
)
TASK_KINDS: dict[str, type[TaskKind]] = {kind.model_fields["kind"].default: kind for kind in BUILT_IN}
AnyTask = Annotated[SerializeAsAny[TaskKind], of_kind(TASK_KINDS)]
