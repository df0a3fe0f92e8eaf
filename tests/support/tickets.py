"""Generated rows whose labels follow from their words, so that a tiny model learns them in seconds."""

import json
import random

import polars as pl

VERBS = {"buy": "order", "return": "refund", "fix": "repair"}
THINGS = ["lamp", "chair", "kettle", "sofa"]
FLAGS = ["now", "cheap", "red"]
FILLER = ["please", "the", "my", "old", "thanks", "hello", "again"]
WORDS = [*VERBS, *THINGS, *FLAGS, *FILLER, "cover"]


def rows(count, seed=0):
    chance = random.Random(seed)
    made = []
    for _ in range(count):
        verb, thing = chance.choice(list(VERBS)), chance.choice(THINGS)
        flags = [flag for flag in FLAGS if chance.random() < 0.4]
        name = [thing, "cover"] if chance.random() < 0.5 else [thing]
        before = [*chance.choices(FILLER, k=chance.randint(0, 4)), verb]
        after = [*flags, *chance.choices(FILLER, k=chance.randint(0, 3))]
        words = [*before, *name, *after]
        start = len(" ".join(before)) + 1
        made.append(
            {
                "text": " ".join(words),
                "tokens": words,
                "intent": VERBS[verb],
                "slots": ["O"] * len(before) + ["B-thing", "I-thing"][: len(name)] + ["O"] * len(after),
                "flags": flags,
                "price": 100_000.0 + 5_000 * THINGS.index(thing),
                "size": THINGS.index(thing) + 1,
                "things": [{"start": start, "end": start + len(" ".join(name)), "label": thing}],
                "first": thing if len(before) % 2 else "hello",
                "second": "hello" if len(before) % 2 else thing,
                "named": 1 - len(before) % 2,
                "reply": f"{verb} the {thing}",
            }
        )
    return made


def config(encoder):
    return {
        "datasets": {
            "commands": {"train": rows(120), "validation": rows(30, seed=1), "inputs": {"tokens": "words"}},
            "reviews": {"train": rows(90, seed=2), "validation": rows(30, seed=3), "inputs": "text"},
        },
        "tasks": {
            "intent": {"kind": "classify", "dataset": "commands"},
            "slots": {"kind": "tag", "dataset": "commands"},
            "flags": {"kind": "multilabel", "dataset": "reviews"},
            "price": {"kind": "regress", "dataset": "reviews"},
        },
        "model": {"text": {"pretrained": encoder}},
        "train": {
            "steps": 4,
            "batch_size": 16,
            "mixing": "joint",
            "optimizer": {"learning_rate": 5e-3},
            "device": "cpu",
        },
    }


def write(folder, encoder):
    """The same experiment as files, with test splits. Returns the config's path."""
    content = config(encoder)
    for name, dataset in content["datasets"].items():
        dataset["test"] = rows(25, seed=4)
        for split in ("train", "validation", "test"):
            pl.DataFrame(dataset[split]).write_ndjson(folder / f"{name}-{split}.jsonl")
            dataset[split] = f"{name}-{split}.jsonl"
    (folder / "experiment.yaml").write_text(json.dumps(content, indent=1))
    return folder / "experiment.yaml"


def single(encoder, train, task, inputs="text", name="label", dataset=None, **options):
    """One task on one dataset, with no validation unless `dataset` gives one."""
    return {
        "datasets": {"data": {"train": train, "validation": None, "inputs": inputs} | (dataset or {})},
        "tasks": {name: task},
        "model": {"text": {"pretrained": encoder}, "dropout": 0.0},
        "train": {"steps": 1, "device": "cpu"} | options,
    }
