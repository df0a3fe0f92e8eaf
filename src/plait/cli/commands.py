"""The subcommands. They import their work when called, so that `--help` is quick."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

import plait
from plait.cli import printing, writing
from plait.cli.parameters import (
    BatchSize,
    Config,
    Data,
    Device,
    Out,
    Overrides,
    Overwrite,
    Pretrained,
    Restart,
    RunOutput,
    RunPath,
    Tasks,
)
from plait.console import say
from plait.errors import PlaitError, extra

app = Typer(
    help="Train one model on many tasks.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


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
    printing.print_results(model, run)
    printing.print_examples(TICKETS, model.predict(TICKETS))
    say(f"Your own start: copy {run / 'config.yaml'}, or try `plait predict {run} FILE`.")


@app.command()
def fit(
    file: Data,
    targets: Annotated[
        list[str] | None,
        Option(metavar="X,Y:KIND", help="Columns to predict, with or without their task kinds."),
    ] = None,
    inputs: Annotated[
        list[str] | None,
        Option(metavar="A,B:KIND", help="Default: the others, but for ids and copies of a target."),
    ] = None,
    overrides: Overrides = None,
    run: RunOutput = None,
    exclude: Annotated[list[str] | None, Option(metavar="A,B", help="Columns that are no inputs.")] = None,
    test: Annotated[Path | None, Option(metavar="FILE", help="Rows to score once, at the end.")] = None,
    missing: Annotated[
        str | None, Option(metavar="NA,?", help="Values that mean that there is none.")
    ] = None,
    sheet: Annotated[str | None, Option(help="Of a workbook.")] = None,
    restart: Restart = False,
) -> None:
    """Train on one file with no config. It infers the kinds not given, and says what it inferred."""
    run = run or Path("runs", file.resolve().name.partition(".")[0].strip("*?") or "fit")
    keys = {"exclude": exclude, "test": test, "missing": _names(missing), "sheet": sheet}
    given: dict[str, Any] = {key: value for key, value in keys.items() if value}
    model = plait.fit(file, inputs, targets, run, overrides=overrides or (), restart=restart, **given)
    printing.print_results(model, run)


@app.command()
def check(
    config: Config,
    overrides: Overrides = None,
    as_json: Annotated[bool, Option("--json", help="Print every count as JSON.")] = False,
) -> None:
    """Without training: rows, labels, gaps, cuts and leaks, and each dataset's share of the steps."""
    from plait.cli.findings import print_findings

    found = plait.check(config, overrides=overrides or ())
    if as_json:
        printing.print_json(found, indent=2)
    else:
        print_findings(found)


@app.command()
def train(
    config: Config,
    overrides: Overrides = None,
    run: RunOutput = None,
    no_eval: Annotated[bool, Option("--no-eval", help="Only train.")] = False,
    restart: Restart = False,
) -> None:
    """Train the tasks of an experiment as one model. The same command resumes."""
    run = run or Path("runs", config.stem)
    model = plait.train(config, run, overrides=overrides or (), evaluate=not no_eval, restart=restart)
    printing.print_results(model, run)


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
    if watch:
        if data or split or tasks or per_class:
            raise PlaitError(
                "--watch scores every task on the run's validation rows. Drop the other options."
            )
        _watch(run, timeout, device, as_json)
        return
    if data and split:
        raise PlaitError("--split chooses among the run's own rows. Give it or --data, not both.")
    model = plait.load(run, device)
    if model.exported:
        if not data:
            raise PlaitError("An exported model knows no data. Name a file with --data.")
        scores = model.evaluate(data, _names(tasks), per_class=per_class, batch_size=batch_size)
    else:
        from plait.experiment.scoring import score

        scores = score(model, run, data, split, _names(tasks), per_class, batch_size)
    if as_json:
        printing.print_json(scores, indent=2)
    else:
        printing.print_scores(scores, model=model)


@app.command()
def predict(
    run: RunPath,
    file: Data,
    out: Out = None,
    tasks: Tasks = None,
    probabilities: Annotated[bool, Option("--probabilities", help="Add each label's probability.")] = False,
    keep: Annotated[str | None, Option(metavar="A,B", help="Input columns to copy to the output.")] = None,
    overwrite: Overwrite = False,
    batch_size: BatchSize = None,
    device: Device = "auto",
) -> None:
    """Predict every task for each row of a file."""
    writing.check_destination(out, file, overwrite)
    model = plait.load(run, device)
    kept = _names(keep) or ()
    words = out is not None and out.suffix.lower() == ".conllu"  # that format has a line for each
    rows = model.stream(
        file, _names(tasks), probabilities=probabilities, keep=kept, words=words, batch_size=batch_size
    )
    writing.emit(rows, out, tagged=[name for name, task in model.blueprint.tasks.items() if task.per_word])


@app.command()
def embed(
    run: RunPath,
    file: Data,
    out: Out = None,
    overwrite: Overwrite = False,
    pretrained: Pretrained = False,
    batch_size: BatchSize = None,
    device: Device = "auto",
) -> None:
    """Give the pooled features of each row of a file. The output may also be a .npy array."""
    writing.check_destination(out, file, overwrite, arrays=True)
    model = plait.pretrained(str(run), device) if pretrained else plait.load(run, device)
    writing.emit_vectors(model.embed(file, batch_size=batch_size), out)


@app.command()
def generate(
    run: RunPath,
    file: Annotated[Path | None, Argument(metavar="[FILE]", help="Rows to write for.")] = None,
    prompts: Annotated[
        list[str] | None, Option("--prompt", "-p", help="A text, in place of a file. May be repeated.")
    ] = None,
    task: Annotated[str | None, Option(help="Needed where several tasks write text.")] = None,
    temperature: Annotated[float, Option(help="0 always takes the likeliest token.")] = 0.0,
    top_p: Annotated[float, Option(help="Draw from the likeliest tokens that add up to this.")] = 1.0,
    max_tokens: Annotated[int | None, Option(help="Default: the task's own, or 50.")] = None,
    seed: int = 0,
    out: Out = None,
    overwrite: Overwrite = False,
    pretrained: Pretrained = False,
    batch_size: BatchSize = None,
    device: Device = "auto",
) -> None:
    """Answer or continue texts. With no file and no prompt, a language model starts from nothing."""
    from plait.inputs.text.writing import Sampling

    if file and prompts:
        raise PlaitError("Give a file or --prompt, not both.")
    options = {"temperature": temperature, "top_p": top_p, "max_tokens": max_tokens, "seed": seed}
    sampling = Sampling.parse(options | {"batch_size": batch_size})
    writing.check_destination(out, file, overwrite)
    model = plait.pretrained(str(run), device) if pretrained else plait.load(run, device)
    texts = model.generate(file or prompts or [""], task, **sampling.model_dump())
    if file or out:
        writing.emit([{task or "text": text} for text in texts], out)
    else:
        print(*texts, sep="\n\n")


@app.command()
def compare(
    config: Config,
    overrides: Overrides = None,
    folder: Annotated[Path | None, Option("--output", "-o", help="Default: runs/<name>-compared.")] = None,
    seeds: int = 3,
    arms: Annotated[
        list[str] | None,
        Option(
            "--arm", metavar="NAME:KEY=VALUE", help="A further variant. Repeat a name for more overrides."
        ),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the whole comparison as JSON.")] = False,
    restart: Restart = False,
) -> None:
    """Did sharing help? Train the tasks together and each alone. The same command resumes."""
    folder = folder or Path("runs", f"{config.stem}-compared")
    variants = _overrides_by_arm(arms or [])
    result = plait.compare(
        config, folder, overrides=overrides or (), seeds=seeds, arms=variants, restart=restart
    )
    if as_json:
        printing.print_json(result, indent=2)
    else:
        printing.print_comparison(result, folder)


@app.command()
def report(
    run: Annotated[Path, Argument(metavar="RUN", help="A run, finished or not, or a comparison.")],
) -> None:
    """Write report.html, one page that opens offline, and print its path."""
    from plait.report import write_report

    print(write_report(run))


@app.command()
def export(
    run: RunPath,
    folder: Annotated[Path, Option("--output", "-o", help="The folder to write.")],
    to: Annotated[str, Option(metavar="onnx|huggingface")] = "onnx",
    tasks: Annotated[
        str | None, Option(metavar="A,B", help="Default: all for onnx, and none for huggingface.")
    ] = None,
    quantize: Annotated[str | None, Option(metavar="int8", help="Also prints what that changes.")] = None,
    data: Annotated[
        Path | None, Option(metavar="FILE", help="To measure int8 on. Default: the held-out rows.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an earlier export.")] = False,
) -> None:
    """Write a folder to deploy: for ONNX Runtime, or for the stock Hugging Face libraries."""
    names = _names(tasks)
    measures = plait.export(run, folder, to, tasks=names, quantize=quantize, data=data, overwrite=overwrite)
    if measures:
        printing.print_changes(measures)
    say(f"Wrote {folder}.")


@app.command()
def serve(
    run: RunPath,
    host: Annotated[
        str, Option(help="It has no login, so only this machine can reach it by default.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free one.")] = 8000,
    max_body: Annotated[int, Option(min=1, help="Bytes in a request.")] = 10 * 2**20,
    max_queue: Annotated[int, Option(min=1, help="Rows that may wait.")] = 10_000,
    device: Device = "auto",
) -> None:
    """Answer POST /predict over HTTP."""
    for module in ("fastapi", "uvicorn"):
        extra(module, "serve", "plait serve")
    from plait.deploy import server

    server.serve(lambda: plait.load(run, device), host, port, max_body, max_queue)


def _watch(run: Path, timeout: float, device: str, as_json: bool) -> None:
    from plait.experiment.scoring import watch

    for line in watch(run, timeout, device):
        if as_json:
            printing.print_json(line)
        else:
            printing.print_scores(line["tasks"], f"step {line['step']:,}")


def _overrides_by_arm(arms: list[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for arm in arms:
        name, _, override = arm.partition(":")
        if not override:
            raise PlaitError(f"--arm {name} changes nothing. Write it as in {name}:train.balancer=pcgrad.")
        found.setdefault(name, []).append(override)
    return found


def _names(listed: str | None) -> list[str] | None:
    return [name.strip() for name in listed.split(",")] if listed else None
