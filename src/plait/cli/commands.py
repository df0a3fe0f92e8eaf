"""The subcommands. They import their work when called, so that `--help` is quick."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import plait
from plait.cli import output
from plait.console import say

app = Typer(
    help="Train one model on many tasks.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

RunPath = Annotated[Path, Argument(metavar="RUN", help="A run, or a model's own folder.")]
Data = Annotated[Path, Argument(metavar="FILE", help="CSV, TSV, JSON Lines, Parquet, CoNLL or CoNLL-U.")]
Out = Annotated[Path | None, Option("--output", "-o", help="Its extension picks the format. Default: print.")]
Tasks = Annotated[str | None, Option(metavar="A,B", help="Default: every task that the rows can feed.")]
Keep = Annotated[str | None, Option(metavar="A,B", help="Input columns to copy to the output.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the output file if it exists.")]
Restart = Annotated[bool, Option("--restart", help="Discard the run that the folder holds.")]
BatchSize = Annotated[int | None, Option(min=1, help="At most so many rows at once. It only bounds memory.")]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:1, ...")]


class Split(StrEnum):
    train = "train"
    validation = "validation"
    test = "test"


@app.command()
def demo(
    run: Annotated[Path, Option("--output", "-o", help="The run's folder.")] = Path("runs/demo"),
    restart: Restart = False,
) -> None:
    """Train, evaluate and predict on bundled support tickets."""
    from plait.demo import CONFIG, TICKETS

    say("Three tasks on synthetic support tickets. The test rows are worded unlike the training rows.")
    model = plait.train(CONFIG, run, restart=restart)
    output.print_results(model, run)
    output.print_examples(TICKETS, model.predict(TICKETS))
    say(f"Your own start: copy {run / 'config.yaml'}, or try `plait predict {run} FILE`.")


@app.command()
def train(
    config: Annotated[Path, Argument(metavar="CONFIG", help="An experiment's YAML file.")],
    overrides: Annotated[
        list[str] | None, Argument(metavar="[KEY=VALUE]...", help="As in train.epochs=1.")
    ] = None,
    run: Annotated[
        Path | None, Option("--output", "-o", help="The run's folder. Default: runs/<name>.")
    ] = None,
    no_eval: Annotated[bool, Option("--no-eval", help="Only train.")] = False,
    restart: Restart = False,
) -> None:
    """Train the tasks of an experiment as one model. The same command resumes."""
    run = run or Path("runs", config.stem)
    model = plait.train(config, run, overrides=overrides or (), evaluate=not no_eval, restart=restart)
    output.print_results(model, run)


@app.command()
def evaluate(
    run: RunPath,
    data: Annotated[Path | None, Option(metavar="FILE", help="Default: the run's held-out rows.")] = None,
    split: Annotated[Split | None, Option(help="Default: test where there is one, else validation.")] = None,
    tasks: Tasks = None,
    as_json: Annotated[bool, Option("--json", help="Print {task: {metric: value}}.")] = False,
    per_class: Annotated[
        bool, Option("--per-class", help="Add each class's precision, recall and F1.")
    ] = False,
    watch: Annotated[bool, Option("--watch", help="Score a running job's checkpoints as they come.")] = False,
    timeout: Annotated[
        float, Option(min=0, help="With --watch, the seconds to wait for a checkpoint.")
    ] = 3600,
    batch_size: BatchSize = None,
    device: Device = "auto",
) -> None:
    """Score a model, or follow a running job."""
    from plait.experiment import scoring

    if watch:
        if data or split or tasks or per_class:
            raise plait.PlaitError(
                "--watch scores every task on the run's validation rows. Drop the other options."
            )
        for line in scoring.watch(run, timeout, device):
            if as_json:
                output.print_json(line)
            else:
                output.print_scores(line["tasks"], f"step {line['step']:,}")
        return
    model = plait.load(run, device)
    scores = scoring.score(model, run, data, split, _names(tasks), per_class, batch_size)
    if as_json:
        output.print_json(scores, indent=2)
    else:
        output.print_scores(scores, model=model)


@app.command()
def predict(
    run: RunPath,
    file: Data,
    out: Out = None,
    tasks: Tasks = None,
    probabilities: Annotated[bool, Option("--probabilities", help="Add each label's probability.")] = False,
    keep: Keep = None,
    overwrite: Overwrite = False,
    batch_size: BatchSize = None,
    device: Device = "auto",
) -> None:
    """Predict every task for each row of a file."""
    output.check_destination(out, file, overwrite)
    model = plait.load(run, device)
    kept = _names(keep) or ()
    output.emit(
        model.predict(file, _names(tasks), probabilities=probabilities, keep=kept, batch_size=batch_size), out
    )


@app.command()
def embed(
    run: RunPath,
    file: Data,
    out: Out = None,
    overwrite: Overwrite = False,
    batch_size: BatchSize = None,
    device: Device = "auto",
) -> None:
    """Give the pooled features of each row of a file. The output may also be a .npy array."""
    output.check_destination(out, file, overwrite, arrays=True)
    output.emit_vectors(plait.load(run, device).embed(file, batch_size=batch_size), out)


def _names(listed: str | None) -> list[str] | None:
    return [name.strip() for name in listed.split(",")] if listed else None
