"""Export, and saved models through Python, the command line and HTTP."""

import asyncio
import compileall
import json
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch
from plain import exported
from plain import model as plain

import plait
from feature_cases.cases import CASES, CLASSIFY, GPT2
from feature_cases.data import scratch
from feature_cases.race import Result, one_and_all, race

BENCHMARKS = Path(__file__).parents[1]  # where `python -m plain` finds its package
REQUEST = (
    b"POST /predict HTTP/1.1\r\nHost: a\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%b"
)
CLIENTS = 32


@cache
def saved(name):
    """Plait's folder and the baseline's, and for an export the seconds that each took."""
    ours, theirs = scratch() / "ours", scratch() / "theirs"
    if name in CASES:
        rows = CASES[name].rows(CASES[name].trained[0])
        plait.train(CASES[name].config(rows)).save(ours)
        torch.save(plain.train(CASES[name], rows), theirs)
        return ours, theirs, None
    (run, file, _), rows = saved("classify"), CLASSIFY.rows(128)

    def baseline():
        model = torch.load(file, weights_only=False)
        if name == "huggingface":
            return [own.save_pretrained(theirs) for own in (model.encoder.model, model.encoder.tokenizer)]
        exported.export(model, theirs)
        return name == "int8" and exported.quantize(theirs, rows)

    options = {"quantize": "int8", "data": rows} if name == "int8" else {"to": name}
    # The first export of a process pays for the exporter's imports.
    import onnxscript  # noqa: F401
    from torch.onnx._internal import exporter  # noqa: F401

    return ours, theirs, race(partial(plait.export, run, ours, overwrite=True, **options), baseline)[0]


def export(name):
    ours, theirs, times = saved(name)
    yield Result(f"export {name}", "Python", "MiniLM-L6", *times)
    if name != "huggingface":
        calls = plait.load(ours).predict, exported.Exported(theirs).predict
        yield from one_and_all(f"predict {name}", calls, CLASSIFY.unlabelled(CLASSIFY.read), rest=0.1)


def _commands(what, size, ours, theirs):
    def run(*arguments):
        subprocess.run([sys.executable, "-m", *arguments], cwd=BENCHMARKS, check=True, capture_output=True)

    for folder in (BENCHMARKS, Path(plait.__file__).parent):
        compileall.compile_dir(folder, quiet=1)  # as installing does
    verb = what.split()[0]
    times, _ = race(partial(run, "plait", verb, *ours), partial(run, "plain", verb, *theirs))
    return Result(what, "CLI", size, *times)


def _file(case, count):
    case.rows(count).select(*case.inputs, *case.tasks).write_csv(path := scratch() / "rows.csv")
    return path


def train_command(name):
    case = CASES[name]
    file, folder = _file(case, count := case.trained[1]), scratch()
    (folder / "config.yaml").write_text(json.dumps(case.config(str(file))))
    ours = folder / "config.yaml", "-o", folder / "run", "--restart"
    yield _commands(f"train {name}", f"{count:,} rows", ours, (folder / "model.pt", name, file))


def model_commands(name):
    case, (ours, theirs, _) = CASES.get(name, CLASSIFY), saved(name)
    for count in (1, case.read):
        file = _file(case, count)
        yield _commands(f"predict {name}", f"{count:,} rows", (ours, file), (theirs, file))
    if name in CASES:
        yield _commands(f"evaluate {name}", f"{count:,} rows", (ours, "--data", file), (theirs, file))


def generate_command():
    yield _commands("generate greedy", "1 row", ("--pretrained", GPT2, "-p", "Once"), (GPT2, "Once"))


async def _load(port, rows, clients):
    """Each client sends one row, waits for its answer, and sends the next. Gives seconds a row, and waits."""
    bodies, waits = iter([json.dumps({"rows": [row]}).encode() for row in rows]), []

    async def client():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for body in bodies:
            start = time.perf_counter()
            writer.write(REQUEST % (len(body), body))
            head = await reader.readuntil(b"\r\n\r\n")
            answer = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
            assert head.split()[1] == b"200", answer
            waits.append(time.perf_counter() - start)
        writer.close()

    start = time.perf_counter()
    await asyncio.gather(*(client() for _ in range(clients)))
    return (time.perf_counter() - start) / len(rows), *1000 * np.percentile(waits, [50, 99])


@contextmanager
def _server(*command):
    """Gives its port."""
    options = {"cwd": BENCHMARKS, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-m", *command], **options) as server:
        try:
            yield next(int(own[1]) for line in server.stderr if (own := re.search(r":(\d+)/", line)))
        finally:
            server.terminate()


def served(name):
    """The two servers take turns, and each one's best turn counts."""
    (ours, theirs, _), rows = saved(name), CASES.get(name, CLASSIFY).unlabelled(512).to_dicts()
    (bulk, _), _ = race(partial(plait.load(ours).predict, rows), lambda: None, rounds=2)
    with _server("plait", "serve", ours, "--port", "0") as port, _server("plain", "serve", theirs) as other:
        for size, clients, count in (("1 client", 1, 96), (f"{CLIENTS} clients", CLIENTS, len(rows))):
            turns = [
                [asyncio.run(_load(own, rows[:count], clients)) for own in (port, other)] for _ in range(4)
            ]
            (own, p50, p99), (baseline, _, _) = map(min, zip(*turns, strict=True))
            note = f"a row; {bulk / len(rows) / own:.0%} of bulk; p50 {p50:.0f} ms, p99 {p99:.0f} ms"
            yield Result(f"serve {name}", "HTTP", size, own, baseline, note)
