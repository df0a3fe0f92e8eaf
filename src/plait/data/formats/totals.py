"""Telling the totals and subtotals in a table from real rows that say "total" too."""

import numpy as np
import polars as pl

from plait.data.formats.literals import in_ascii, with_decimal_comma, with_decimal_point, without_signs

WORD = r"(grand |sub[ -]?|sous-)?total[es]?|sum|(zwischen)?summe|gesamt|(sub)?totaal"
TOTAL = rf"(?i)^\s*({WORD})\s*:?\s*$"
NAMED_TOTALS = rf"(?i)^\s*({WORD})([\s:]|$)", rf"(?i)\s({WORD}|ergebnis)[\s:]*$"  # Total May, May Total
LONGEST_NAME = 50  # bytes
NUMERAL = r"^[\W\d]*\d[\W\d]*$"  # in any style: 1.234,5 or $12
NAME_COLUMNS = 3  # a subtotal's name is in one of the first
ROUNDING = 1e-3  # of a sum, whose terms may show fewer digits than they have


def is_last_total(cells: list[str], above: pl.DataFrame) -> bool:
    """The word, then only numbers. One of them is new to its column, which a class's number would not be."""
    filled = {n: cell for n, cell in enumerate(cells) if cell.strip()}
    texts = pl.Series(list(filled.values()))
    if len(above) < 2 or not (texts[:1].str.contains(TOTAL).item() and texts[1:].str.contains(NUMERAL).all()):
        return False
    new = [not (above[:, n] == cell).any() for n, cell in filled.items()]
    return new[0] and any(new[1:])


def subtotals(cells: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Flags the rows that are subtotals, and those that may be.

    One row can add up by chance. So most of the rows that are named as totals must add up, in one column.
    """
    names = cells[:, :NAME_COLUMNS]
    named, certain = _matching(names, *NAMED_TOTALS), np.zeros(len(cells), bool)
    if not named.any():
        return certain, certain
    rows, has_number = np.flatnonzero(named), np.zeros(len(cells), bool)
    for column in cells:
        if not (numerals := column[rows].str.contains(NUMERAL).fill_null(False)).any():
            continue
        has_number[rows] |= numerals.to_numpy()
        texts = without_signs(in_ascii(column).str.strip_chars())
        for numbers in (with_decimal_point(texts), with_decimal_comma(texts)):
            certain[rows] |= _add_up(numbers.to_numpy(), rows)
    suspect = named if certain.any() else _matching(names, TOTAL)
    return certain, suspect & has_number & ~certain


def _matching(cells: pl.DataFrame, *patterns: str) -> np.ndarray:
    short = pl.all().str.len_bytes() <= LONGEST_NAME
    matches = pl.any_horizontal(short & pl.all().str.contains(own) for own in patterns)
    return cells.select(matches.fill_null(False)).to_series().to_numpy()


def _add_up(numbers: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Which of these rows hold the sum of the others, since the one before or since the top."""
    terms = np.nan_to_num(numbers)
    terms[rows] = 0
    running, counts = np.cumsum(terms)[rows], np.cumsum(terms != 0)[rows]
    of_group = np.isclose(numbers[rows], np.diff(running, prepend=0), rtol=ROUNDING)
    adds_up = of_group | np.isclose(numbers[rows], running, rtol=ROUNDING)
    # Among labels 0 and 1, a sum of one term or none shows nothing.
    telling = adds_up & (np.where(of_group, np.diff(counts, prepend=0), counts) > 1)
    return adds_up & telling.any() & (adds_up.mean() > 0.5)
