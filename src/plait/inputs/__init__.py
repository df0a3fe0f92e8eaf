"""Input kinds: each turns a column into features."""

from plait.inputs.base import InputKind
from plait.inputs.text.kinds import TextInput, WordsInput

INPUT_KINDS: dict[str, InputKind] = {kind.kind: kind() for kind in (TextInput, WordsInput)}
