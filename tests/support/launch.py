"""Real processes that run the real command.

They are forked from a server that has already imported the libraries, which saves seconds on each.
"""

import multiprocessing
import os
import signal
import socket
import sys
import time

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(
    ["torch._dynamo", "torch.distributed.fsdp", "transformers.models.bert.modeling_bert", "scipy.stats"]
)


def start(function, *arguments, **environment):
    process = CONTEXT.Process(target=_enter, args=(function, arguments, environment))
    process.start()
    return process


def finish(process):
    """Its exit code. A hang fails the test."""
    process.join(120)
    hung = process.is_alive()
    process.kill()
    assert not hung
    return process.exitcode


def together(count, function, *arguments):
    """Run a function in several processes, with the environment that `torchrun` gives. Their exit codes."""
    shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port(), "WORLD_SIZE": count}
    ranks = [start(function, *arguments, RANK=rank, LOCAL_RANK=rank, **shared) for rank in range(count)]
    return [finish(process) for process in ranks]


def cli(*arguments):
    from plait.cli import main

    sys.argv = ["plait", *map(str, arguments)]
    main()


def cli_killed_at(write, *arguments):
    """The command, with SIGKILL just before its n-th sync or rename of a file."""
    count = [0]

    def counted(original):
        def call(*given, **named):
            count[0] += 1
            if count[0] == write:
                os.kill(os.getpid(), signal.SIGKILL)
            return original(*given, **named)

        return call

    os.fsync, os.rename, os.replace = map(counted, (os.fsync, os.rename, os.replace))
    cli(*arguments)


def wait_for_step(run, step):
    deadline = time.monotonic() + 120
    while (
        not (run / "metrics.jsonl").exists() or f'"step": {step},' not in (run / "metrics.jsonl").read_text()
    ):
        assert time.monotonic() < deadline
        time.sleep(0.002)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _enter(function, arguments, environment):
    import torch

    os.environ.update({name: str(value) for name, value in environment.items()})
    torch.set_num_threads(1)
    function(*arguments)
