"""Timing two ways to do the same work."""

import time
from typing import NamedTuple


class Result(NamedTuple):
    what: str
    through: str
    size: str
    ours: float  # seconds
    theirs: float
    note: str = ""

    def line(self):
        times = f"{1000 * self.ours:11,.2f}{1000 * self.theirs:13,.2f}"
        size = "1 row" if self.size == "1 rows" else self.size
        feature = f"{self.what:38}{self.through:9}{size:>14}"
        return f"{self.theirs / self.ours:6.2f}  {feature}{times}  {self.note}".rstrip()


HEADER = f"{'Ratio':>6}  {'Feature':38}{'Through':9}{'Input':>14}{'Plait, ms':>11}{'Baseline, ms':>13}"


def race(ours, theirs, rounds=1, rest=0.0, enough=2.0):
    """Each side's best time, and its last result. They take turns, as the machine's speed drifts.

    A `rest` before each turn lets the other side's idle threads stop spinning. The turns go on until they
    add up to `enough` seconds.
    """
    times, results = ([], []), [None, None]
    while len(times[0]) < rounds or sum(map(sum, times)) < enough:
        for side, function in enumerate((ours, theirs)):
            time.sleep(rest)
            start = time.perf_counter()
            results[side] = function()
            times[side].append(time.perf_counter() - start)
    return [min(own) for own in times], results


def both(what, calls, rows, rounds=1, rest=0.0):
    """Give the same rows to each of two functions."""
    ours, theirs = calls
    times, _ = race(lambda: ours(rows), lambda: theirs(rows), rounds, rest)
    return Result(what, "Python", f"{len(rows):,} rows", *times)


def one_and_all(what, calls, frame, singles=16, rest=0.0):
    """The mean time for one row at a time, and the time for all at once."""
    rows = frame[:singles].to_dicts()
    times, _ = race(*(lambda call=call: [call([row]) for row in rows] for call in calls), 2, rest)
    yield Result(what, "Python", "1 row", *(own / len(rows) for own in times))
    yield both(what, calls, frame, 2, rest)
