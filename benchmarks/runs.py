"""What reliability and scale cost: python benchmarks/runs.py [resume] [records] [processes]"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import data_folder
from text_cases import CASES


def resume():
    """A checkpoint and a log as they would stand after so many steps, and the time until the next step."""
    import torch

    import plait
    from plait.engine.checkpoints import Checkpoints, read_state, write_state

    data = torch.utils.data.TensorDataset(torch.randn(100_000, 64), torch.randn(100_000, 1))
    tasks = {name: plait.Task(train=data, loss=torch.nn.MSELoss(reduction="none")) for name in "ab"}

    def trainer(folder, steps, *callbacks):
        network = torch.nn.Sequential(torch.nn.Linear(64, 4096), torch.nn.Linear(4096, 1))
        return plait.Trainer(network, tasks, folder, steps=steps, callbacks=callbacks, device="cpu")

    def seconds(step):
        with tempfile.TemporaryDirectory() as name:
            folder, stamps = Path(name), []
            trainer(folder, 10).train()
            saved, log = Checkpoints(folder / "checkpoints"), folder / "metrics.jsonl"
            log.write_text(log.read_text() * max(1, step // 50))
            state = read_state(saved.path(10), "state")
            state["progress"] |= {"step": step, "drawn": {"a+b": 32 * step}, "log_size": log.stat().st_size}
            with saved.writing(step, keep=1) as draft:
                shutil.copytree(saved.path(10) / "best", draft / "best")
                for file in saved.path(10).glob("[mo]*.*"):
                    (draft / file.name).write_bytes(file.read_bytes())
                write_state(draft, "state", state)
            start = time.perf_counter()
            trainer(folder, step + 1, lambda line: stamps.append((line["step"], time.perf_counter()))).train()
            assert stamps[0][0] == step + 1
            return stamps[0][1] - start

    early, late = (min(seconds(step) for _ in range(5)) for step in (10, 1_000_000))
    print(f"resume: {early:.3f} s at step 10, {late:.3f} s at step 1,000,000 ({late / early:.2f}x)")


def records():
    """The share of a default Banking77 run that goes to checkpoints, exported models and logs."""
    import plait
    from plait.engine import learner, loop

    spent = {}

    def clocked(owner, name, label):
        original = getattr(owner, name)

        def timed(*given, **named):
            start = time.perf_counter()
            result = original(*given, **named)
            spent[label] = spent.get(label, 0) + time.perf_counter() - start
            return result

        setattr(owner, name, timed)

    clocked(learner.Learner, "save", "checkpoints")
    clocked(loop.Training, "_export", "exports")
    clocked(loop.Training, "_log_training", "logs")
    clocked(loop.Training, "go", "run")
    splits = {split: data_folder() / f"banking77/{split}.csv" for split in ("train", "test")}
    with tempfile.TemporaryDirectory() as folder:
        model = plait.train({"datasets": {"banking": splits}, "tasks": {"category": "classify"}}, folder)
    run = spent.pop("run")
    parts = ", ".join(f"{label} {seconds:.2f} s" for label, seconds in spent.items())
    accuracy = model.results["test"]["category"]["accuracy"]
    print(f"records: {parts}: {sum(spent.values()) / run:.1%} of {run:.0f} s (test accuracy {accuracy:.4f})")


def processes():
    """The text benchmark's mixture on one and on two processes of one thread each."""

    def seconds(count):
        with tempfile.TemporaryDirectory() as folder:
            torchrun = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={count}"]
            line = [*torchrun, "--master-addr=127.0.0.1", __file__, "--worker", folder]
            subprocess.run(line, check=True, env=os.environ | {"OMP_NUM_THREADS": "1"})
            return json.loads(Path(folder, "metrics.jsonl").read_text().splitlines()[-1])["seconds"]

    one, two = seconds(1), seconds(2)
    print(f"processes: one takes {one:.1f} s and two take {two:.1f} s ({one / two:.2f}x)")


if __name__ == "__main__":
    import plait
    from plait.console import console

    console.quiet = True
    if sys.argv[1:2] == ["--worker"]:
        plait.train(CASES["mixture"].config(), sys.argv[2])
    else:
        for benchmark in (resume, records, processes):
            if benchmark.__name__ in sys.argv or len(sys.argv) == 1:
                benchmark()
