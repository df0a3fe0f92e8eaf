"""Runs each side of a benchmark in a fresh process, so that their memory and caches stay apart."""

import json
import multiprocessing
import os
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path


def data_folder():
    if "PLAIT_DATA" not in os.environ:
        sys.exit("Set PLAIT_DATA to the folder of data sets (see docs/benchmarks.md).")
    return Path(os.environ["PLAIT_DATA"]).resolve()


def isolated(function, *arguments):
    """The function's result, and the peak resident memory of its process in MB."""
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak, function, *arguments).result()


def _with_peak(function, *arguments):
    return function(*arguments), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def trained_seconds(config):
    """From the first step to the last, with the default logs and checkpoints."""
    import plait
    from plait.console import console

    console.quiet = True
    with tempfile.TemporaryDirectory() as folder:
        plait.train(config, folder)
        return json.loads(Path(folder, "metrics.jsonl").read_text().splitlines()[-1])["seconds"]


def product_rates():
    """The best float32 GFLOP/s of each of torch's two CPU libraries, on large matrices."""
    import torch

    left, right = torch.randn(2048, 1024), torch.randn(1024, 1024)
    products = {"torch.nn.functional.linear": lambda: torch.nn.functional.linear(left, right)}
    if torch.backends.mkldnn.is_available():
        products["oneDNN"] = lambda: torch.ops.mkldnn._linear_pointwise(left, right, None, "none", [], "")
    return {
        name: 2 * 2048 * 1024**2 / min(_timed(run) for _ in range(30)) / 1e9 for name, run in products.items()
    }


def _timed(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start
