"""A generated customer table, whose targets follow from its columns."""

import numpy as np
import polars as pl

PLANS, REGIONS = ["basic", "plus", "pro"], ["north", "south", "east", "west"]
INPUTS = {"age": "number", "balance": "number", "plan": "category", "region": "category"}


def rows(count, seed=0):
    random = np.random.default_rng(seed)
    age, plan, region = (
        random.integers(18, 80, count),
        random.integers(3, size=count),
        random.integers(4, size=count),
    )
    balance = random.lognormal(8, 2, count) * (random.random(count) < 0.3)
    return pl.DataFrame(
        {
            "age": age,
            "balance": balance,
            "plan": np.array(PLANS)[plan],
            "region": np.array(REGIONS)[region],
            "leaves": (plan == 0) ^ (region < 2),  # which no sum over single columns can give
            "spend": 100_000 + 50.0 * age + 1000 * plan,
        }
    )


def config(train=None, dataset=None, table=None, body=None, **options):
    people = {"train": rows(400) if train is None else train, "validation": rows(100, 1), "inputs": INPUTS}
    return {
        "datasets": {"people": people | (dataset or {})},
        "tasks": {"leaves": "classify", "spend": "regress"},
        "model": {"table": table or {}, "body": body, "dropout": 0.0},
        "train": {"steps": 1, "device": "cpu", "loggers": []} | options,
    }
