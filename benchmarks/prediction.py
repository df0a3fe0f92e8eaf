"""Prediction and serving beside `transformers`: python benchmarks/prediction.py RUN

RUN is a run of examples/banking.yaml. Times include tokenising, and each is the best of three.
"""

import asyncio
import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from harness import data_folder, isolated
from text_cases import MINILM

CLIENTS, ALONE = 32, 300
REQUEST = "POST /predict HTTP/1.1\r\nHost: a\r\nContent-Type: application/json\r\n"


def texts():
    return pl.read_csv(data_folder() / "banking77/test.csv")["text"].to_list()


def rate(predict, batches):
    times = []
    for _ in range(3):
        start = time.perf_counter()
        for batch in batches:
            predict(batch)
        times.append(time.perf_counter() - start)
    return sum(map(len, batches)) / min(times)


def peer():
    import torch
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    tokenizer, rows = transformers.AutoTokenizer.from_pretrained(MINILM), texts()
    model, head = transformers.AutoModel.from_pretrained(MINILM).eval(), torch.nn.Linear(384, 77)

    @torch.inference_mode()
    def predict(batch):
        inputs = tokenizer(batch, padding=True, return_tensors="pt")
        mask = inputs["attention_mask"][..., None]
        return head((model(**inputs).last_hidden_state * mask).sum(1) / mask.sum(1)).argmax(1).tolist()

    def in_32s(own):
        return [own[start : start + 32] for start in range(0, len(own), 32)]

    ordered = sorted(rows, key=lambda text: len(tokenizer.tokenize(text)))
    return [
        rate(predict, batches)
        for batches in (in_32s(rows), in_32s(ordered), [[own] for own in rows[::10][:ALONE]])
    ]


def ours(folder):
    import plait

    model, rows = plait.load(folder), texts()
    return rate(model.predict, [rows]), rate(model.predict, [[own] for own in rows[::10][:ALONE]])


def four_tasks():
    """The time of four tasks over that of one, in turns."""
    import plait
    from plait.console import console

    console.quiet = True
    rows = pl.read_csv(data_folder() / "banking77/train.csv")[::20].with_columns(
        size=pl.col("text").str.len_chars()
    )
    kinds = {
        "a": ("classify", "category"),
        "b": ("classify", "category"),
        "c": ("multilabel", "category"),
        "d": ("regress", "size"),
    }
    tasks = {name: {"kind": kind, "target": target} for name, (kind, target) in kinds.items()}
    model = plait.train(
        {"datasets": {"rows": {"train": rows, "validation": None}}, "tasks": tasks, "train": {"steps": 1}}
    )
    rates = [
        rate(lambda batch, own=own: model.predict(batch, own), [texts()[::3]])
        for own in ("a", list(tasks)) * 2
    ]
    return max(rates[::2]) / max(rates[1::2])


async def load(port):
    """Each client sends one row, waits for its answer, and sends the next."""
    waiting, latencies, statuses = iter(texts() * 2), [], []

    async def client():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for text in waiting:
            body, start = json.dumps({"rows": [text]}).encode(), time.perf_counter()
            head = f"{REQUEST}Content-Length: {len(body)}\r\n\r\n"
            writer.write(head.encode() + body)
            answer = await reader.readuntil(b"\r\n\r\n")
            await reader.readexactly(int(re.search(rb"content-length: (\d+)", answer)[1]))
            latencies.append(1000 * (time.perf_counter() - start))
            statuses.append(answer.split()[1])
        writer.close()

    start = time.perf_counter()
    await asyncio.gather(*(client() for _ in range(CLIENTS)))
    return (
        len(latencies) / (time.perf_counter() - start),
        *np.percentile(latencies, [50, 99]),
        len(statuses) - statuses.count(b"200"),
    )


def served(folder):
    command = [sys.executable, "-m", "plait", "serve", folder, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            return asyncio.run(load(int(re.search(r":(\d+)/", server.stderr.readline())[1])))
        finally:
            server.terminate()


def main(run, folder):
    import plait

    plait.export(run, folder / "onnx")
    for name, own in plait.export(run, folder / "int8", quantize="int8").items():
        print(f"{name}: accuracy {own['category accuracy']:.4f}")
    padded, ordered, alone = isolated(peer)[0]
    print(f"transformers: {padded:,.0f} rows/s padded, {ordered:,.0f} sorted, {alone:,.0f} one at a time")
    for name, path in {"torch": run, "onnx": folder / "onnx", "int8": folder / "int8"}.items():
        bulk, single = isolated(ours, path)[0]
        print(
            f"{name}: {bulk:,.0f} rows/s, {bulk / padded:.2f}x padded, {bulk / ordered:.2f}x sorted; "
            f"alone {single:,.0f}, {single / alone:.2f}x"
        )
        http, median, slowest, failed = served(path)
        print(
            f"  HTTP {http:,.0f} rows/s, {http / bulk:.0%} of bulk; "
            f"p50 {median:.0f} ms, p99 {slowest:.0f} ms, {failed} failed",
            flush=True,
        )
    print(f"Four tasks take {isolated(four_tasks)[0]:.2f} times as long as one")
    (folder / "one.txt").write_text("Where is my card?")
    command = [sys.executable, "-m", "plait", "predict", folder / "onnx", folder / "one.txt"]
    starts = rate(lambda _: subprocess.run(command, check=True, capture_output=True), [[0]])
    print(f"From start to first answer: {1 / starts:.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], Path(scratch))
