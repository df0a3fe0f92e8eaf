"""What `plait check` prints."""

from collections.abc import Iterator, Mapping

from rich.table import Table
from rich.text import Text

from plait.cli.printing import new_table, show
from plait.errors import excerpt
from plait.experiment.checking import RARE, Findings, inputs_of, use_of

COMMONEST, RAREST = 3, 2  # how many such labels are shown

Line = tuple[str, Mapping[str, str]]  # what is measured, and its cell for each split


def print_findings(found: Findings) -> None:
    for name, dataset in found["datasets"].items():
        lines = [f"Reads {inputs_of(dataset)}"]
        lines += [f"{key}: {task['kind']}" for key, task in dataset["tasks"].items()]
        lines += [f"Training: {use_of(dataset, len(found['datasets']))}"]
        show(_table(name, dataset), Text("\n".join(lines)))
    warnings = [Text(warning, "yellow") for warning in found["warnings"]] or [Text("No warnings.", "green")]
    show(Text(f"{found['steps']:,} steps in all."), *warnings)


def _table(name: str, dataset: Findings) -> Table:
    splits = dataset["splits"]
    sections = {"": _sizes(splits)}
    sections |= {key: _labels(task["splits"], splits) for key, task in dataset["tasks"].items()}
    table = new_table([name, ""], list(splits))
    for title, lines in sections.items():
        for number, (measure, cells) in enumerate(lines):
            table.add_row("" if number else title, measure, *(cells.get(split, "") for split in splits))
    return table


def _sizes(splits: Findings) -> Iterator[Line]:
    yield "rows", _cells("{rows:,}", splits)
    for name, first in next(iter(splits.values()))["lengths"].items():
        lengths = {split: own["lengths"][name] for split, own in splits.items() if name in own["lengths"]}
        yield "tokens: median, 95%, most", _cells("{median:,}, {95%:,}, {longest:,}", lengths)
        yield f"rows over max_length ({first['max_length']:,})", _cells("{longer:,}", lengths)


def _labels(task: Findings, splits: Findings) -> Iterator[Line]:
    """`task` has only the splits that have its target, which may be none."""
    labelled = {split: own["labelled"] for split, own in task.items()}
    yield "labelled", {split: f"{n:,} ({_share(n, splits[split]['rows'])})" for split, n in labelled.items()}

    counts = {split: own["labels"] for split, own in task.items()}
    labels = list(next(iter(counts.values()), ()))
    if not labels:
        return
    yield "different labels", {split: f"{len(own):,}" for split, own in counts.items()}
    if len(labels) <= COMMONEST + 1 + RAREST:
        yield from _shares(labels, counts)
    else:
        yield from _shares(labels[:COMMONEST], counts)
        yield "  …", {}
        yield from _shares(labels[-RAREST:], counts)
    if "train" in counts:
        rare = sum(count < RARE for count in counts["train"].values())
        yield f"labels seen under {RARE} times", {"train": f"{rare:,}"}
    unseen = {split: f"{len(own['unseen']):,}" for split, own in task.items() if split != "train"}
    yield "labels unseen in training", unseen


def _shares(labels: list[str], counts: Findings) -> Iterator[Line]:
    for label in labels:
        cells = {split: _share(own.get(label, 0), sum(own.values())) for split, own in counts.items()}
        yield f"  {excerpt(label, 32)}", cells


def _cells(template: str, by_split: Findings) -> dict[str, str]:
    return {split: template.format_map(values) for split, values in by_split.items()}


def _share(part: int, whole: int) -> str:
    share = part / max(whole, 1)
    return "<0.1%" if 0 < share < 0.001 else f"{share:.1%}".replace(".0%", "%")
