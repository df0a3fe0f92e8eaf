"""Wall time until a model is good enough: python benchmarks/time_to_quality.py [case ...]

Plait runs as `plait train` on an example with default settings, and is timed until its process has ended.
`Trainer` (see quality_peer.py) is timed from the start of its process to the first epoch's end at which its
test score meets the target, and takes the best of three learning rates.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from harness import data_folder
from ruamel.yaml import YAML

HERE = Path(__file__).resolve().parent
EPOCHS = 4  # of the peer's schedule


class Case(NamedTuple):
    task: str
    metric: str
    target: float
    rates: tuple  # of the peer. The likeliest comes first, as the others stop once they cannot beat it


CASES = {
    "snips": Case("slots", "f1", 0.95, (4e-4, 2e-4, 1e-4)),
    "banking": Case("category", "accuracy", 0.93, (2e-4, 4e-4, 1e-4)),
}


def ours(name, case):
    """Seconds, and the test score."""
    config = YAML(typ="safe").load(HERE.parent / "examples" / f"{name}.yaml")
    for dataset in config["datasets"].values():
        dataset |= {split: str(data_folder() / path) for split, path in dataset.items()}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "run.yaml").write_text(json.dumps(config))
        start = time.perf_counter()
        command = [sys.executable, "-m", "plait", "train", "run.yaml", "-o", "run"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        seconds = time.perf_counter() - start
        results = json.loads(Path(folder, "run/results.json").read_bytes())
    return seconds, results["test"][case.task][case.metric]


def peer(name, case, rate, epochs):
    """The seconds and epochs that it takes to meet the target, or `None` if it needs more than `epochs`."""
    command = [sys.executable, str(HERE / "quality_peer.py"), name, str(rate), str(EPOCHS)]
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
            try:
                for epoch in range(1, epochs + 1):
                    line = process.stdout.readline() or sys.exit("The peer failed.")
                    seconds, score = time.perf_counter() - start, float(line)
                    print(f"  Trainer at {rate:.0e}, epoch {epoch}: {score:.4f}, {seconds:.0f} s", flush=True)
                    if score >= case.target:
                        return seconds, epoch
            finally:
                process.kill()
    return None


def main(names):
    for name in names:
        case, best, epochs = CASES[name], None, EPOCHS
        print(f"{name}: {case.task} {case.metric} of {case.target}", flush=True)
        seconds, score = ours(name, case)
        print(f"  Plait: {score:.4f}, {seconds:.0f} s", flush=True)
        for (
            rate
        ) in case.rates:  # an epoch costs the same at any rate, so only fewer of them can beat the best
            if epochs and (met := peer(name, case, rate, epochs)):
                best, epochs = met[0], met[1] - 1
        if score < case.target:
            print("  Plait missed the target.", flush=True)
        if best is None:
            print(f"  Trainer missed the target in {EPOCHS} epochs.", flush=True)
        elif score >= case.target:
            print(f"  Trainer {best:.0f} s, Plait {seconds:.0f} s: {best / seconds:.2f} times", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or CASES)
