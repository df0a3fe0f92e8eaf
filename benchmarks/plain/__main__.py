"""The baselines as scripts: python -m plain COMMAND MODEL [ARGUMENT ...]"""

import json
import sys
from base64 import b64decode
from pathlib import Path
from typing import Any


def load(path):
    if Path(path).is_dir():
        from plain.exported import Exported

        return Exported(Path(path))
    import torch

    return torch.load(path, weights_only=False)


def read(path):
    import polars as pl

    return pl.read_csv(path) if path.endswith(".csv") else pl.read_ndjson(path)


def dumps(content):
    return json.dumps(content, default=lambda array: array.tolist())


def train(path, name, file):
    import torch
    from feature_cases.cases import CASES

    from plain import model

    torch.save(model.train(CASES[name], read(file)), path)


def evaluate(path, file):
    print(load(path).evaluate(read(file)))


def predict(path, file):
    sys.stdout.writelines(dumps(row) + "\n" for row in load(path).predict(read(file)))


def embed(path, file):
    sys.stdout.writelines(dumps({"embedding": row}) + "\n" for row in load(path).embed(read(file)))


def export(path, folder, form, file):
    from plain.exported import write

    write(path, Path(folder), form, read(file) if form == "int8" else None)


def generate(name, file, max_tokens):
    from types import SimpleNamespace

    from transformers import AutoModelForCausalLM, AutoTokenizer

    from plain import model

    tokenizer, decoder = AutoTokenizer.from_pretrained(name), AutoModelForCausalLM.from_pretrained(name)
    tokenizer.pad_token = tokenizer.eos_token
    encoder = SimpleNamespace(tokenizer=tokenizer, model=decoder)
    print(model.generate(encoder, read(file)["text"].to_list(), int(max_tokens)))


def decoded(cell):
    return [*map(b64decode, cell)] if isinstance(cell, list) else b64decode(cell)


def serve(path):
    import socket

    import uvicorn
    from fastapi import Body, FastAPI, Response

    app, model, listener = FastAPI(), load(path), socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    @app.post("/predict")
    def answer(rows: list[dict[str, Any]] = Body(embed=True)):  # noqa: B008
        if column := getattr(getattr(model, "encoder", None), "column", None):  # of files
            rows = [{column: decoded(row[column])} for row in rows]
        return Response(dumps({"predictions": model.predict(rows)}), media_type="application/json")

    print(f"Serving at http://127.0.0.1:{listener.getsockname()[1]}/predict", file=sys.stderr, flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False)).run([listener])


globals()[sys.argv[1]](*sys.argv[2:])
