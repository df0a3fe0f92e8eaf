"""CoNLL-U, the format of Universal Dependencies.

The `conllu` library keeps no line numbers, and silently shifts the columns of a line that lacks a field.
"""

import re
from pathlib import Path

from plait.data.formats import Contents
from plait.data.formats.conll import blocks_of, checked, list_columns

NAMES = ["form", "lemma", "upos", "xpos", "feats", "head", "deprel"]  # between the id and the last two fields
NOT_A_WORD = re.compile(r"#|\d+[-.]\d+\t")  # comments, ranges such as 3-4 and empty nodes such as 8.1


def read_conllu(path: Path) -> Contents:
    sentences, lines = [], []
    for block in blocks_of(path):
        if words := [(number, line) for number, line in block if not NOT_A_WORD.match(line)]:
            sentences.append([checked(line.split("\t"), 10, path, number)[1:] for number, line in words])
            lines.append(words[0][0])
    return list_columns(sentences, NAMES), lines
