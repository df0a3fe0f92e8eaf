"""`plait serve`, beside the baselines under FastAPI."""

import asyncio
import base64
import io
import json
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

import plait
from feature_cases.commands import BENCHMARKS, compiled
from feature_cases.race import Result, race
from feature_cases.stored import stored

REQUEST = (
    b"POST /predict HTTP/1.1\r\nHost: a\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%b"
)
CLIENTS = 32
ENOUGH = 3.0  # seconds for both sides together, if that gives each two turns


def model(name):
    """The two servers take turns, and each one's best turn counts."""
    case, ours, theirs = stored(name)
    rows = case.unlabelled(min(case.read, 512)).to_dicts()
    (bulk, _), _ = race(partial(plait.load(ours).predict, rows), lambda: None, enough=0.5)
    rows = [{key: _sent(cell, case.inputs.get(key)) for key, cell in row.items()} for row in rows]
    singles, many = [[row] for row in rows], rows[: 64 if name == "photo" else None]  # a body has 10 MB
    loads = {
        "1 row": (singles[: max(len(rows) // 8, 2)], 1),
        f"{len(many)} rows": ([many], 1),
        f"{CLIENTS} clients": (singles, CLIENTS),
    }
    with _servers(("plait", "serve", ours, "--port", "0"), ("plain", "serve", theirs)) as ports:
        for size, (requests, clients) in loads.items():
            bodies = [json.dumps({"rows": own}).encode() for own in requests]
            calls = [partial(_load, port, bodies, clients) for port in ports]
            times, (waits, _) = race(*calls, rounds=2, rest=0.05, enough=ENOUGH)
            share = bulk / len(rows) * sum(map(len, requests)) / times[0]
            note = "{:.0%} of bulk; p50 {:.0f} ms, p99 {:.0f} ms".format(
                share, *np.percentile(waits, [50, 99])
            )
            yield Result(f"serve {name}", "HTTP", size, *(own / len(bodies) for own in times), note)


def _sent(cell, kind):
    """A request holds a file's bytes, and for a video those of each frame."""
    if kind == "video":
        from PIL import Image

        for frame, file in zip(frames := np.load(cell), files := [io.BytesIO() for _ in frames], strict=True):
            Image.fromarray(frame).save(file, "PNG")
        return [base64.b64encode(file.getvalue()).decode() for file in files]
    return base64.b64encode(Path(cell).read_bytes()).decode() if kind in ("image", "audio") else cell


def _load(port, bodies, clients):
    """Each client sends a request, waits for its answer, and sends the next. Gives the waits in ms."""
    waiting, waits = iter(bodies), []

    async def client():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for body in waiting:
            start = time.perf_counter()
            writer.write(REQUEST % (len(body), body))
            head = await reader.readuntil(b"\r\n\r\n")
            answer = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
            assert head.split()[1] == b"200", answer
            waits.append(1000 * (time.perf_counter() - start))
        writer.close()

    async def everyone():
        await asyncio.gather(*(client() for _ in range(clients)))

    asyncio.run(everyone())
    return waits


@contextmanager
def _servers(*commands):
    """Gives their ports."""
    compiled()
    options = {"cwd": BENCHMARKS, "stderr": subprocess.PIPE, "text": True}
    servers = [subprocess.Popen([sys.executable, "-m", *own], **options) for own in commands]
    try:
        yield [
            next(int(at[1]) for line in own.stderr if (at := re.search(r":(\d+)/", line))) for own in servers
        ]
    finally:
        for server in servers:
            server.terminate()
            server.communicate()
