"""What `fit` says of its proposal."""

from collections import defaultdict

from rich.table import Table

from plait.console import console, say
from plait.errors import listing
from plait.experiment.fitting.proposal import Proposal


def explain(proposal: Proposal, has_folder: bool) -> None:
    table, gaps = proposal.dataset.table, proposal.dataset.gaps
    say(f"{table.name}: {len(table):,} rows", style="bold")
    console.print(_columns(proposal))
    if gaps:
        marks = sorted({mark for marks in gaps.values() for mark in marks})
        say(f"Among the numbers of {listing(gaps)}, these count as missing: {listing(marks)}.")
    config = ", or `plait train` an edited copy of the run's config.yaml" if has_folder else ""
    say(f"To change this, name the inputs, and write any input or target as column:kind{config}.\n")


def _columns(proposal: Proposal) -> Table:
    """Inputs share a line where all else on it is the same, and so do columns that are left out."""
    grid = Table("column", "is", "of the kind", "why", box=None, header_style="underline", pad_edge=False)
    for name, task in proposal.tasks.items():
        grid.add_row(name, "a target", task["kind"], proposal.reasons.get(name, "as given"))
    alike: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for name, kind in proposal.inputs.items():
        alike["an input", kind, proposal.reasons.get(name, "")].append(name)
    for name, reason in proposal.left_out.items():
        if name not in proposal.inputs:
            alike["left out", "", reason].append(name)
    for cells, names in alike.items():
        grid.add_row(", ".join(names), *cells)
    return grid
