"""A config's YAML as plain values. It is YAML 1.2, in which 2e-4 is a number and `no` is a word."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from plait.errors import PlaitError, excerpt

DEEPEST = 32
MOST_VALUES = 500_000  # with every alias expanded

Keys = tuple[str, ...]  # that lead to a value

# Of a dataset or a task: the keys whose values are names, and those whose values must match cells.
NAMES = {"inputs", "exclude", "columns", "rename", "group_by", "sample_weight"}
NAMES |= {"dataset", "target", "head", "choices"}
CELLS = {"labels", "label_map", "missing", "sheet"}
# A number that prints as it was typed, unlike 007, 1.10 or 1e3.
PRINTS_AS_TYPED = re.compile(r"-?(0|[1-9]\d*)(\.0|\.\d*[1-9])?|-?\d(\.\d*[1-9])?e[-+]\d\d+|true|false")
HELD_OUT = [("validation",), ("test",)]
SHARE = re.compile(r"0?\.\d+")
WINDOWS_PATH = re.compile(r'"([A-Za-z]:\\.*|.*\.[A-Za-z]\w*)"')
PASTED_SPACES = re.compile(r"^[ \xa0]+|(?<=[:-])\xa0", re.MULTILINE)  # web pages have no-break ones
BACKSLASH_FIX = "A backslash in double quotes starts an escape: write a path with / or in single quotes."
TEXT, FLOAT = "tag:yaml.org,2002:str", "tag:yaml.org,2002:float"


def parse_yaml(text: str, name: str, keys: Sequence[str] = ()) -> Any:
    """`keys` say where in a config the text belongs, if it is only a part."""
    text = PASTED_SPACES.sub(lambda spaces: " " * len(spaces[0]), text)
    yaml = YAML(typ="safe", pure=True)
    yaml.max_depth = DEEPEST + 1  # of the text; aliases can nest deeper
    try:
        if (root := yaml.compose(text)) is None:
            return None
        for count, (node, path, is_key) in enumerate(_walk(root, tuple(keys))):
            if count == MOST_VALUES:
                raise PlaitError(
                    f"{name} has more than the limit of {MOST_VALUES:,} values, once its aliases (*name) are "
                    "expanded. Use fewer aliases of aliases."
                )
            if problem := _problem(node, path, text):
                raise PlaitError(f"{name} {problem}")
            if isinstance(node, ScalarNode) and _stays_text(node, path, is_key):
                node.tag = TEXT
            elif isinstance(node, ScalarNode) and path[2:] in HELD_OUT and SHARE.fullmatch(node.value):
                node.tag = FLOAT  # in quotes, it would be taken for a path
        return yaml.constructor.construct_document(root)
    except (RecursionError, MaxDepthExceededError):
        raise PlaitError(f"{name} nests deeper than the limit of {DEEPEST} levels. Flatten it.") from None
    except (YAMLError, ValueError, TypeError, KeyError) as error:  # the others: from a tag such as !!int
        line = f" line {mark.line + 1}" if (mark := getattr(error, "problem_mark", None)) else ""
        problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
        fix = _fix(f"{getattr(error, 'context', '')} {problem}")
        raise PlaitError(f"{name}{line} is not valid YAML: {problem}. {fix}".strip()) from None


def _walk(root: Node, keys: Keys) -> Iterator[tuple[Node, Keys, bool]]:
    """Each node, as often as aliases repeat it; where it is; and whether it is a key."""
    waiting = [(root, keys, False)]
    while waiting:
        node, path, is_key = waiting.pop()
        if len(path) > DEEPEST:
            raise RecursionError
        yield node, path, is_key
        if isinstance(node, SequenceNode):
            waiting += [(item, (*path, "-"), False) for item in node.value]
        elif isinstance(node, MappingNode):
            for key, value in node.value:
                below = (*path, key.value if isinstance(key, ScalarNode) else "?")
                waiting += [(key, below, True), (value, below, False)]


def _stays_text(node: ScalarNode, path: Keys, is_key: bool) -> bool:
    kind = str(node.tag).rpartition(":")[2]
    if is_key or kind in ("timestamp", "value"):  # the second is a lone =
        return kind != "merge"
    key = _own_key(path)
    if kind == "null":  # in a list, it is a word that cells may hold
        return key in NAMES | CELLS and path[-1] == "-"
    selects_rows = path[3:4] == ("where",)
    if kind not in ("int", "float", "bool") or (kind == "bool" and selects_rows):
        return False
    if key in NAMES:
        return True
    return (key in CELLS or selects_rows) and not PRINTS_AS_TYPED.fullmatch(node.value)


def _own_key(path: Keys) -> str | None:
    """The key of a dataset or a task below which a value lies."""
    return path[2] if len(path) > 2 and path[0] in ("datasets", "tasks") else None


def _problem(node: Node, path: Keys, text: str) -> str | None:
    if isinstance(node, MappingNode):
        lines: dict[str, int] = {}
        for key in (key for key, _ in node.value if isinstance(key, ScalarNode)):
            if key.value in lines:
                twice = f"{excerpt(key.value)} is on line {lines[key.value]} too"
                return f"line {key.start_mark.line + 1} has a duplicate key: {twice}. Keep one."
            lines[key.value] = key.start_mark.line + 1
    elif isinstance(node, ScalarNode) and node.style == '"' and _own_key(path) not in NAMES | CELLS:
        typed = text[node.start_mark.index : node.end_mark.index]
        if WINDOWS_PATH.fullmatch(typed) and not node.value.isprintable():
            return f"line {node.start_mark.line + 1} has the path {typed}. {BACKSLASH_FIX}"
    return None


def _fix(problem: str) -> str:
    fixes = {
        "double-quoted": BACKSLASH_FIX,
        r"'\t'": "Use spaces in place of tabs.",
        "alias": 'Put quotes around a value that starts with *, as in "*.csv".',
        "mapping values": "Check the indentation, and put quotes around a value that holds a colon.",
    }
    return next((fix for sign, fix in fixes.items() if sign in problem), "")
