"""The workloads of the text benchmarks. Every side trains on the same sample of rows, once through."""

from dataclasses import dataclass

import polars as pl
from harness import data_folder

MINILM = "sentence-transformers/all-MiniLM-L6-v2"


@dataclass(frozen=True)
class Dataset:
    file: str
    input: str
    tasks: dict[str, str]  # target column → kind


SNIPS = Dataset("snips/train.jsonl", "tokens", {"intent": "classify", "slots": "tag"})
GOEMOTIONS = Dataset("goemotions/train.csv", "text", {"emotions": "multilabel"})
BANKING = Dataset("banking77/train.csv", "text", {"category": "classify"})
NEWSGROUPS = Dataset("newsgroups/train.csv", "text", {"label": "classify"})


@dataclass(frozen=True)
class Case:
    encoder: str
    datasets: tuple[Dataset, ...]
    steps: int
    batch_size: int = 32
    max_length: int = 128

    def rows(self, dataset):
        path = data_folder() / dataset.file
        frame = pl.read_ndjson(path) if path.suffix == ".jsonl" else pl.read_csv(path)
        return frame.sample(self.steps * self.batch_size, seed=0, shuffle=True, with_replacement=False)

    def config(self, **train):
        """The same work as a Plait experiment."""
        names = {dataset.file.partition("/")[0]: dataset for dataset in self.datasets}
        return {
            "datasets": {
                name: {"train": self.rows(dataset), "validation": None, "inputs": dataset.input}
                for name, dataset in names.items()
            },
            "tasks": {
                target: {"kind": kind, "dataset": name}
                for name, dataset in names.items()
                for target, kind in dataset.tasks.items()
            },
            "model": {"text": {"pretrained": self.encoder, "max_length": self.max_length}},
            "train": {"mixing": "joint", "steps": self.steps, "batch_size": self.batch_size, "device": "cpu"}
            | train,
        }


CASES = {
    "mixture": Case(MINILM, (SNIPS, GOEMOTIONS, BANKING), steps=50),
    "long": Case(MINILM, (NEWSGROUPS,), steps=16, batch_size=8, max_length=512),
    "distilbert": Case("distilbert/distilbert-base-uncased", (SNIPS, GOEMOTIONS, BANKING), steps=16),
}
