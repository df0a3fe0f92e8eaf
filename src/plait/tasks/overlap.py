"""How well written texts match their references, from 0 to 1. Each text may have several."""

from collections.abc import Callable, Sequence
from itertools import zip_longest
from statistics import fmean

import regex

Measure = Callable[[Sequence[str], Sequence[Sequence[str]]], float]


def chrf(texts: Sequence[str], references: Sequence[Sequence[str]]) -> float:
    from sacrebleu import CHRF

    return CHRF().corpus_score(texts, list(zip_longest(*references))).score / 100


def bleu(texts: Sequence[str], references: Sequence[Sequence[str]]) -> float:
    from sacrebleu import BLEU

    return BLEU(force=True).corpus_score(texts, list(zip_longest(*references))).score / 100


def rouge_l(texts: Sequence[str], references: Sequence[Sequence[str]]) -> float:
    """The F1 of the longest common subsequence of lower-case words, with the best reference."""
    from rapidfuzz.distance import LCSseq

    def score(*pair: str) -> float:
        first, second = (regex.findall(r"[\p{L}\p{M}\p{N}]+", text.lower()) for text in pair)
        return 2 * LCSseq.similarity(first, second) / max(len(first) + len(second), 1)

    return fmean(max(score(text, one) for one in own) for text, own in zip(texts, references, strict=True))


def exact_match(texts: Sequence[str], references: Sequence[Sequence[str]]) -> float:
    return fmean(text.strip() in map(str.strip, own) for text, own in zip(texts, references, strict=True))


MEASURES: dict[str, Measure] = {measure.__name__: measure for measure in (chrf, bleu, rouge_l, exact_match)}
