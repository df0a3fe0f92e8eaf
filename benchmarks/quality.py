"""Test scores with default settings: python benchmarks/quality.py [snips] [banking77]"""

import sys

from harness import data_folder

import plait

CASES = {
    "snips": (
        {"train": "train.jsonl", "validation": "dev.jsonl", "test": "test.jsonl"},
        {"intent": "classify", "slots": "tag"},
    ),
    "banking77": ({"train": "train.csv", "test": "test.csv"}, {"category": "classify"}),
}

for name in sys.argv[1:] or CASES:
    files, tasks = CASES[name]
    splits = {split: data_folder() / name / file for split, file in files.items()}
    model = plait.train({"datasets": {name: splits}, "tasks": tasks})
    for task, kind in model.blueprint.tasks.items():
        metric = kind.main_metric()
        scores = [f"{split} {model.results[split][task][metric]:.4f}" for split in ("validation", "test")]
        print(f"{name}, {task} {metric}: {', '.join(scores)}")
