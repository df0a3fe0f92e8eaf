"""Whole commands, beside the baselines as scripts."""

import compileall
import json
import subprocess
import sys
from functools import cache, partial
from pathlib import Path

import polars as pl

import plait
from feature_cases import data
from feature_cases.cases import CASES, CLASSIFY, EXPORTED, GPT2
from feature_cases.race import Result, race
from feature_cases.stored import CALIBRATION, export_folders, stored, trained

BENCHMARKS = Path(__file__).parents[1]  # where `python -m plain` finds its package
TIMED = set()  # verbs; the first run of each reads its libraries from the disk


@cache
def compiled():
    """As installing does."""
    return [compileall.compile_dir(own, quiet=1) for own in (BENCHMARKS, Path(plait.__file__).parent)]


def _commands(what, size, ours, theirs):
    def run(*arguments):
        done = subprocess.run([sys.executable, "-m", *arguments], cwd=BENCHMARKS, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()

    compiled()
    verb = what.split()[0]
    rounds = 1 if verb in TIMED else 2
    TIMED.add(verb)
    times, _ = race(partial(run, "plait", verb, *ours), partial(run, "plain", verb, *theirs), rounds)
    return Result(what, "CLI", size if isinstance(size, str) else f"{size:,} rows", *times)


def _file(frame):
    """CSV, unless a cell is a list."""
    if any(own.is_nested() for own in frame.dtypes):
        frame.write_ndjson(path := data.scratch() / "rows.jsonl")
    else:
        frame.write_csv(path := data.scratch() / "rows.csv")
    return path


def model(name):
    case = CASES[name]
    for count in filter(None, case.trained):
        file, folder = _file(case.labelled(count)), data.scratch()
        (folder / "config.yaml").write_text(json.dumps(case.config(str(file))))
        ours = folder / "config.yaml", "-o", folder / "run", "--restart"
        yield _commands(f"train {name}", count, ours, (folder / "model.pt", name, file))
    if not case.read:
        return
    ours, theirs = trained(name)
    for count in case.evaluated:
        file = _file(case.labelled(count))
        yield _commands(f"evaluate {name}", count, (ours, "--data", file), (theirs, file))
    if case.predicts:
        yield from answers("predict", name)


def answers(verb, name):
    case, ours, theirs = stored(name)
    for count in (1, case.read):
        file = _file(case.unlabelled(count))
        yield _commands(f"{verb} {name}", count, (ours, file), (theirs, file))


def generation():
    prompts = data.verse().select(pl.col("text").gather_every(100))
    for count in (1, 48):
        file = _file(prompts[:count])
        ours = "--pretrained", GPT2, file, "--max-tokens", "20"
        yield _commands("generate greedy", count, ours, (GPT2, file, "20"))


def export(form):
    rows = _file(CLASSIFY.labelled(CALIBRATION))
    options = ("--quantize", "int8", "--data", rows) if form == "int8" else ("--to", form)
    for size, name in EXPORTED.items():
        (run, file), (ours, theirs) = trained(name), export_folders(form, name)
        ours = run, "-o", ours, "--overwrite", *options
        yield _commands(f"export {form}", size, ours, (file, theirs, form, rows))
    if form != "huggingface":
        yield from answers("predict", form)
