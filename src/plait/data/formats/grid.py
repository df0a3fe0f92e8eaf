"""The rows of a delimited file or a sheet: which is the header, and which are data."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, groupby
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from plait.console import warn
from plait.data.formats import Contents, check_width
from plait.data.formats.totals import NUMERAL, is_last_total, subtotals
from plait.data.table import folded
from plait.errors import PlaitError, excerpt, listing

TOP_LINES = 100  # the header is among these
NO_UNIT = re.compile(r"n/?a|nan|null|none|[?.–-]?|#.*", re.IGNORECASE)


class Row(NamedTuple):
    line: int
    cells: list[str]


class Block(NamedTuple):
    """Rows of one width, with null for an empty cell."""

    cells: pl.DataFrame
    lines: np.ndarray

    def row(self, index: int) -> list[str]:
        return [cell or "" for cell in self.cells.row(index)]

    def only(self, rows: slice | np.ndarray) -> Self:
        return type(self)(self.cells[rows], self.lines[rows])


def blocks_of(rows: Iterable[Row], name: str) -> Iterator[Block]:
    for width, run in groupby(rows, key=lambda row: len(row.cells)):
        lines, cells = zip(*run, strict=True)
        check_width(width, f"{name} line {lines[0]}")
        columns = {str(n): pl.Series(own, dtype=pl.String) for n, own in enumerate(zip(*cells, strict=True))}
        yield Block(pl.DataFrame(columns).select(pl.when(pl.all() != "").then(pl.all())), np.array(lines))


def header_among(rows: Sequence[Row], wanted: Collection[str]) -> tuple[tuple[float, ...], Row]:
    """The first row that shows the most wanted names or, failing that, the table's shape; and its rank."""
    names = {folded(name) for name in wanted}
    widths = Counter(len(row.cells) for row in rows)
    candidates, fullest_above = [], 0
    fullest = max(sum(map(bool, row.cells)) for row in rows)
    for row in rows:
        shown = len(names.intersection(map(folded, row.cells)))
        filled = sum(map(bool, row.cells))
        # Under a row as full as itself, a row with one wanted name is data that happens to hold the word.
        if shown > 1 or filled > fullest_above or len(row.cells) == fullest_above == 1:
            share = widths[len(row.cells)] / len(rows) if any(row.cells[1:]) else 0
            rank = shown, share if share >= 0.5 else 0, bool(share) and 2 * filled > fullest
            candidates.append((rank, row))
        fullest_above = max(fullest_above, filled)
    return max(candidates, key=lambda candidate: candidate[0])


def read_grid(name: str, header: list[str], blocks: Iterator[Block], size: int | None) -> Iterator[Contents]:
    """`blocks` are all that is below the header."""
    check_width(len(header), name)
    blocks = (_data(block, header) for block in blocks)
    blocks = _aligned(name, header, (block for block in blocks if len(block.lines)))
    if (first := next(blocks, None)) is None:
        yield [pl.Series(own, [], dtype=pl.String) for own in header if own.strip()], []
        return
    # Every part has the same columns. One with neither a name nor a value is a margin.
    names = {
        column.name: own.strip() or f"column {position}"
        for position, (own, column) in enumerate(zip(header, first.cells, strict=False), 1)
        if own.strip() or column.count()
    }
    blocks = _without_subtotals(name, _without_totals(name, _without_units(name, first), blocks))
    for cells, lines in _resized(blocks, size):
        yield [cells[key].alias(own) for key, own in names.items()], lines


def _data(block: Block, header: list[str]) -> Block:
    """Without blank rows, and without the header that files joined end to end repeat."""
    blank = repeated = np.arange(len(block.lines))
    if len(header) == 1 or any(header[block.cells.width :]):  # a lone name may be data too
        repeated = repeated[:0]
    # Few rows outlast the first column, so the others cost nothing.
    for column, name in zip(block.cells, chain(header, [""] * block.cells.width), strict=False):
        if len(blank):
            blank = blank[~column[blank].str.contains(r"\S").fill_null(False).to_numpy()]
        if len(repeated):
            cells = column[repeated].fill_null("").str.strip_prefix("\ufeff")
            repeated = repeated[(cells == name).to_numpy()]
    if len(blank) or len(repeated):
        return block.only(np.setdiff1d(np.arange(len(block.lines)), [*blank, *repeated]))
    return block


def _aligned(name: str, header: list[str], blocks: Iterator[Block]) -> Iterator[Block]:
    """Separators may trail the header alone, or all of the rows. On just some they hint at shifted cells."""
    first = None
    for block in blocks:
        first, width = first or block, block.cells.width
        if width != first.cells.width:
            raise _ragged(name, first if width == len(header) else block, 0, len(header))
        if any(header[width:]):
            raise _ragged(name, block, 0, len(header))
        for surplus in block.cells.get_columns()[len(header) :]:
            if (filled := surplus.str.contains(r"\S")).any():
                raise _ragged(name, block, filled.arg_true()[0], len(header))
        yield block


def _ragged(name: str, block: Block, row: int, width: int) -> PlaitError:
    cells = block.row(row)
    fix = "Put quotes around text that holds the separator" if len(cells) > width else "Add the rest"
    return PlaitError(
        f"{name} line {block.lines[row]} has {len(cells)} cell{'s' * (len(cells) > 1)} for {width} columns: "
        f"{excerpt(cells)}. {fix}, or remove the line."
    )


def _without_units(name: str, block: Block) -> Block:
    """A row of units has words above columns of numbers, and nothing else."""
    filled = [own for own in block.cells.head(TOP_LINES) if own[0] and not NO_UNIT.fullmatch(own[0].strip())]
    if (
        block.cells.width > 1
        and filled
        and all(
            not re.match(r"\W*\d", column[0])
            and column[1:].count() > 1
            and column[1:].str.contains(NUMERAL).all()
            for column in filled
        )
    ):
        warn(f"{name} line {block.lines[0]} is skipped as a row of units: {excerpt(block.row(0))}.")
        return block.only(slice(1, None))
    return block


def _without_totals(name: str, last: Block, blocks: Iterator[Block]) -> Iterator[Block]:
    above = last.cells.head(-1)
    for block in blocks:
        yield last
        above, last = pl.concat([last.cells, block.cells.head(-1)]), block
    if is_last_total(last.row(-1), above):
        warn(f"{name} line {last.lines[-1]} is skipped as a row of totals: {excerpt(last.row(-1))}.")
        last = last.only(slice(-1))
    yield last


def _without_subtotals(name: str, blocks: Iterator[Block]) -> Iterator[Block]:
    above, skipped, kept = list[pl.DataFrame](), list[int](), list[int]()
    for block in blocks:
        cells = pl.concat([*above, block.cells])  # a group may start in the block before
        certain, doubtful = (flags[len(cells) - len(block.lines) :] for flags in subtotals(cells))
        above = [block.cells]
        skipped += block.lines[certain].tolist()
        kept += block.lines[doubtful].tolist()
        yield block.only(np.flatnonzero(~certain)) if certain.any() else block
    if skipped:
        warn(f"{name}: subtotals are skipped, on line{'s' * (len(skipped) > 1)} {listing(skipped)}.")
    if kept:
        warn(
            f"{name}: what may be a subtotal is read as data, as it is no clear sum of the rows above it, "
            f"on line{'s' * (len(kept) > 1)} {listing(kept)}. Delete any that is one."
        )


def _resized(blocks: Iterator[Block], size: int | None) -> Iterator[Block]:
    held: list[Block] = []
    for block in blocks:
        held.append(block)
        while size and sum(len(own.lines) for own in held) > size:
            whole = _joined(held)
            yield whole.only(slice(size))
            held = [whole.only(slice(size, None))]
    yield _joined(held)


def _joined(blocks: list[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    cells, lines = zip(*blocks, strict=True)
    return Block(pl.concat(cells, rechunk=True), np.concatenate(lines))
