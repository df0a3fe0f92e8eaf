"""Table training beside plain PyTorch: python benchmarks/tables.py [case ...]

Plait runs as `plait train`, with default logs, clipping and checkpoints. Each side takes its best of three.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from harness import data_folder, isolated

STEPS, REPEATS = 2000, 3
CATEGORIES = ["workclass", "education", "occupation", "race", "sex", "native_country"]
NUMBERS = ["age", "education_num", "capital_gain", "capital_loss", "hours_per_week"]
TARGETS = ["income", "marital_status"]
CROSSES = [["education", "occupation"], ["sex", "race", "native_country"]]
PLAIN = {"table": {"numbers": "standard"}, "dropout": 0.0}

# Plait's `model` section, and the same network for the peer.
CASES = {
    "plain": (PLAIN, {}),
    "default": ({}, {"binned": True, "dropout": 0.1}),
    "mmoe": (PLAIN | {"body": "mmoe"}, {"experts": 4}),
    "wide_and_deep": (
        PLAIN | {"table": {"numbers": "standard", "wide": True, "crosses": CROSSES}},
        {"crosses": CROSSES},
    ),
}


def adult():
    return pl.read_csv(data_folder() / "adult/train.csv")


def peer(options):
    import table_peer

    return table_peer.train(adult(), CATEGORIES, NUMBERS, TARGETS, STEPS, **options)


def config(model, categories=CATEGORIES):
    inputs = dict.fromkeys(categories, "category") | dict.fromkeys(NUMBERS, "number")
    return {
        "datasets": {"people": {"train": "people.csv", "validation": None, "inputs": inputs}},
        "tasks": dict.fromkeys(TARGETS, "classify"),
        "model": model,
        "train": {"steps": STEPS, "batch_size": 256, "optimizer": "adam", "device": "cpu"},
    }


def ours(frame, content):
    with tempfile.TemporaryDirectory() as folder:
        frame.write_csv(Path(folder, "people.csv"))
        Path(folder, "run.yaml").write_text(json.dumps(content))
        subprocess.run(
            [sys.executable, "-m", "plait", "train", "run.yaml"], cwd=folder, check=True, capture_output=True
        )
        return json.loads(Path(folder, "runs/run/metrics.jsonl").read_text().splitlines()[-1])["seconds"]


def large_table():
    """Adult with a customer id, hashed into few rows or into five million."""
    frame = adult().with_columns(customer=np.random.default_rng(0).integers(10**9, size=len(adult())))
    times = {}
    for buckets in (100, 5_000_000) * REPEATS:
        table = PLAIN["table"] | {"min_count": 1, "hash_above": 100, "hash_buckets": buckets}
        seconds = ours(frame, config(PLAIN | {"table": table}, [*CATEGORIES, "customer"]))
        times[buckets] = min(1000 * seconds / STEPS, times.get(buckets, np.inf))
    small, large = times.values()
    print(
        f"A step takes {small:.2f} ms with 100 buckets, {large:.2f} ms with 5 million: {large / small:.2f}x"
    )


def main(names):
    for name in (name for name in names if name in CASES):
        model, options = CASES[name]
        pairs = [(isolated(peer, options)[0], ours(adult(), config(model))) for _ in range(REPEATS)]
        theirs, own = (256 * STEPS / min(side) for side in zip(*pairs, strict=True))
        print(
            f"{name:14} PyTorch {theirs:8,.0f} rows/s   Plait {own:8,.0f} rows/s   {own / theirs:.2f} times",
            flush=True,
        )
    if "large" in names:
        large_table()


if __name__ == "__main__":
    main(sys.argv[1:] or [*CASES, "large"])
