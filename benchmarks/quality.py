"""Test scores of the example configs: python benchmarks/quality.py [case ...]"""

import contextlib
import sys
import time
from pathlib import Path
from statistics import fmean

from harness import data_folder
from ruamel.yaml import YAML

import plait

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
SEEDS = [f"train.seed={seed}" for seed in range(3)]
UNTRAINED = ["train.steps=1", "train.optimizer.learning_rate=0"]

# A case is an example, its overrides, and any further ones to average over.
CASES = {
    "snips": ("snips", []),
    "banking": ("banking", []),
    "auxiliary": ("auxiliary_loss", []),
    "no_auxiliary": ("auxiliary_loss", ["tasks.text.weight=0"]),
    "one_decoder": ("one_decoder", []),
    "one_decoder_untrained": ("one_decoder", UNTRAINED),
    "tagging": ("tagging", []),
    "tagging_no_crf": ("tagging", ["tasks.entities.crf=false"]),
    "copa": ("copa", []),
    "windows": ("long_documents", []),
    "truncation": ("long_documents", ["tasks.label.windows=false"]),
    "adult": ("adult", [], *SEEDS),
    "wide_and_deep": ("wide_and_deep", [], *SEEDS),
    "wide_alone": ("wide_and_deep", ["model.table.deep=false"], *SEEDS),
    "deep_alone": ("wide_and_deep", ["model.table={numbers: standard}", "train.optimizers={}"], *SEEDS),
    **{f"census_{body}": ("census", [f"model.body={body}"], *SEEDS) for body in ("mlp", "mmoe", "ple")},
    "spoken_digits": ("spoken_digits", []),
    "transcription": ("transcription", []),
    "mnist": ("mnist", []),
}


def scores(example, overrides):
    config = YAML(typ="safe").load(EXAMPLES / f"{example}.yaml")
    with contextlib.chdir(data_folder()):  # a dict's paths are relative to the working folder
        return plait.train(config, overrides=overrides).results["test"]


def main(names):
    for name in names:
        example, overrides, *variants = CASES[name]
        start = time.perf_counter()
        runs = [scores(example, [*overrides, *own]) for own in [[one] for one in variants] or [[]]]
        print(f"{name} ({(time.perf_counter() - start) / len(runs):.0f} s a run)")
        for task, metrics in runs[0].items():
            found = {key: [run[task][key] for run in runs] for key in metrics if key not in ("rows", "loss")}
            spread = " ± {:.4f}" if variants else ""
            cells = [
                f"{key} {fmean(v):.4f}{spread.format((max(v) - min(v)) / 2)}" for key, v in found.items()
            ]
            print(f"  {task}: {', '.join(cells)}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or CASES)
