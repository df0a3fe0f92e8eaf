"""Text training on a GPU beside Hugging Face `Trainer`: python benchmarks/gpu.py [case ...]

Each side first takes a few steps that are not timed, as loading CUDA's kernels outlasts a short run.
"""

import sys
from dataclasses import replace
from functools import partial

from harness import isolated, trained_seconds
from text_cases import BANKING, GOEMOTIONS, MINILM, NEWSGROUPS, SNIPS, Case

BERT, MIXTURE = "google-bert/bert-base-uncased", (SNIPS, GOEMOTIONS, BANKING)
CASES = {
    "minilm": Case(MINILM, MIXTURE, steps=100),
    "bert": Case(BERT, MIXTURE, steps=100),
    "large_batches": Case(BERT, MIXTURE, steps=50, batch_size=192),
    "long": Case(BERT, (NEWSGROUPS,), steps=50, batch_size=16, max_length=512),
}


def peer(case, precision, grouped):
    import text_peer

    return text_peer.train(case, grouped, "cuda", precision)[0]


def ours(case, precision):
    return trained_seconds(case.config(device="cuda", precision=precision))


def step_times(case, precision):
    times = []
    for side in (partial(peer, grouped=False), partial(peer, grouped=True), ours):
        side(replace(case, steps=5), precision)
        times.append(1000 * side(case, precision) / case.steps)
    return times


def main(names):
    print("ms a step                 padded  grouped    Plait  x padded  x grouped")
    for name in names:
        for precision in ("float32", "bfloat16"):
            (padded, grouped, own), _ = isolated(step_times, CASES[name], precision)
            times = f"{padded:9.1f}{grouped:9.1f}{own:9.1f}"
            print(f"{name:14}{precision:9}{times}{padded / own:10.2f}{grouped / own:11.2f}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or CASES)
