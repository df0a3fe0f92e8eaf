"""A user's text file, as lines."""

import codecs
import gzip
import json
import re
import zlib
from collections.abc import Iterator
from io import BufferedIOBase, TextIOWrapper
from itertools import chain
from pathlib import Path
from typing import Any

from plait.errors import PlaitError, excerpt

STRETCH = 1 << 21  # read at once
LONGEST_CELL = 10_000_000  # characters, also of a line: three times "War and Peace"
# UTF-8 as Windows-1252 shows it: Ã© for é, â€™ for ’, ðŸ˜€ for an emoji. Any other ð is Icelandic.
MISREAD_UTF_8 = re.compile("[Â-ÅÎ-Ñâïð][^\0-\x7fÀ-ÿ](?<!ð[^Ÿ])")
UNDECODED = re.compile("[\udc80-\udcff]")  # the bytes that `surrogateescape` lets through
CODE_PAGES = [f"cp{number}" for number in (874, 932, 949, *range(1250, 1258))]
CODE_PAGES += ["gb18030", "big5", "koi8-r", "mac-roman"]
IN_A_WORD = re.compile(rb"[\x80-\xff][a-z\x80-\xff]")  # a lone € or à, or a last é, shows no language
NEAR_GUESS = 0.02  # in confidence: less refuses more short Western files, and more lets others through


def read_text(path: Path, most: int = 1_000_000, fix: str = "Is it the right file?") -> str:
    """A whole file of at most so many characters."""
    text = ""
    for stretch in _decoded(path):
        text += stretch
        if len(text) > most:
            raise PlaitError(f"{path} is longer than the limit of {most:,} characters. {fix}")
    return with_plain_ends(text)


def lines_of(path: Path) -> Iterator[str]:
    """The lines of a user's file, without their ends."""
    return chain.from_iterable(with_plain_ends(own)[:-1].split("\n") for own in stretches_of(path))


def stretches_of(path: Path) -> Iterator[str]:
    """Many whole lines at a time, with their ends as they are in the file. The last line is given one."""
    for text in _decoded(path):
        end = len(text.rstrip("\r\n"))
        start = max(text.rfind(mark, 0, end) for mark in "\r\n") + 1
        if end - start > LONGEST_CELL:
            raise PlaitError(
                f"{path} has a line longer than the limit of {LONGEST_CELL:,} characters, which starts "
                f"{excerpt(text[start : start + 60])}. Split it into several rows."
            )
        yield text if end < len(text) else text + "\n"


def with_plain_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _decoded(path: Path) -> Iterator[str]:
    """Each stretch ends with a line, unless that line is over the limit."""
    try:
        with _opened(path) as file:
            encoding = _encoding(file)
        with TextIOWrapper(_opened(path), encoding, newline="") as reader:
            while text := reader.read(STRETCH) + reader.readline(LONGEST_CELL + 1):
                if encoding == "cp1252" and MISREAD_UTF_8.search(text):
                    raise _not_text(path)
                yield text
    except UnicodeDecodeError:
        raise _not_text(path) from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as failure:
        raise PlaitError(f"{path} is not whole gzip ({failure}). Compress or fetch it again.") from None


def _opened(path: Path) -> Any:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def _encoding(file: BufferedIOBase) -> str:
    """The first bytes show UTF-16, and the first stretch that is more than ASCII shows any other."""
    if (unicode := json.detect_encoding(file.read(4))) != "utf-8":
        return unicode
    file.seek(0)
    stretches = (file.read(STRETCH) + file.readline(LONGEST_CELL) for _ in range(50))
    sample = next((own for own in stretches if not own.isascii()), b"")
    try:
        codecs.getincrementaldecoder("utf-8")().decode(sample, final=not file.read(1))
    except UnicodeDecodeError:
        if not _is_western(sample):
            raise
        return "cp1252"
    return "utf-8"


def _is_western(sample: bytes) -> bool:
    """The detector only rules Windows-1252 out, since its first guess is often wrong for a short file."""
    import chardet

    telling = b"\n".join(line for line in sample.splitlines() if IN_A_WORD.search(line))
    if not telling:
        return True
    guesses = chardet.detect_all(telling, ignore_threshold=True, include_encodings=CODE_PAGES)
    best = guesses[0]["confidence"]
    near = (guess["encoding"] for guess in guesses if guess["confidence"] >= best - NEAR_GUESS)
    western = telling.decode("cp1252")
    return any(telling.decode(name or "ascii", "replace") == western for name in near)


def _not_text(path: Path) -> PlaitError:
    """Names the first bytes that are not UTF-8."""
    with TextIOWrapper(_opened(path), "utf-8", "surrogateescape") as reader:
        for number, line in enumerate(iter(lambda: reader.readline(LONGEST_CELL), ""), 1):
            if bad := UNDECODED.search(line):
                near = line[max(bad.start() - 20, 0) : bad.end() + 20].rstrip()
                return PlaitError(
                    f"{path} line {number} is not UTF-8, in {UNDECODED.sub('�', near)!r}, and the file is "
                    "not whole UTF-16 or Western Windows text either. Retype the characters marked �, or "
                    'if there are many, save the file as UTF-8 (in Excel, "CSV UTF-8").'
                )
    return PlaitError(f"{path} is not text. Save it as UTF-8, or set `format`.")
