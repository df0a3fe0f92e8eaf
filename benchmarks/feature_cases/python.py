"""Training, evaluation, prediction, generation and export in a process that has imported everything."""

from functools import partial

import torch
from plain import exported
from plain import model as plain
from plain.encoders import Text
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import plait
from feature_cases import data
from feature_cases.cases import CASES, DECODER, EXPORTED, GPT2
from feature_cases.race import Result, both, one_and_all, race
from feature_cases.stored import exporters, stored


def model(name):
    """Training runs from a frame to a model, so it includes loading the encoder and preparing the rows."""
    case = CASES[name]
    for count, rounds in zip(case.trained, (3, 2), strict=True):
        if len(rows := case.rows(count)):
            times, models = race(
                partial(plait.train, case.config(rows)), partial(plain.train, case, rows), rounds
            )
            yield Result(f"train {name}", "Python", f"{count:,} rows", *times)
    if not case.read:
        return
    for count in case.evaluated:
        yield both(f"evaluate {name}", [own.evaluate for own in models], case.rows(count), rounds=2)
    if case.predicts:
        calls, rows = [own.predict for own in models], case.unlabelled(case.read)
        yield from one_and_all(f"predict {name}", calls, rows, min(case.read // 8, 16))
    if name == "classify":
        unsorted = [calls[0], partial(calls[1], by_length=False)]
        yield both(f"predict {name}", unsorted, rows)._replace(note="beside batches in the file's order")
        yield from one_and_all("embed", [own.embed for own in models], rows)


def generation():
    ours, theirs = plait.pretrained(GPT2, "cpu"), Text(DECODER, None).eval()
    prompts = data.verse()["text"][::100].to_list()
    for name, options in {"greedy": {}, "top-p": {"temperature": 0.8, "top_p": 0.9}}.items():
        calls = [
            partial(own, max_tokens=20, **options) for own in (ours.generate, partial(plain.generate, theirs))
        ]
        for count, rounds in ((1, 2), (48, 1)):
            yield both(f"generate {name}", calls, prompts[:count], rounds)


def export(form):
    for turn, (size, name) in enumerate(EXPORTED.items()):
        # The first export of a process pays for the exporter's imports.
        yield Result(f"export {form}", "Python", size, *race(*exporters(form, name), 1 if turn else 2)[0])
    if form != "huggingface":
        case, ours, theirs = stored(form)
        calls = plait.load(ours).predict, exported.Exported(theirs).predict
        yield from one_and_all(f"predict {form}", calls, case.unlabelled(case.read), rest=0.1)


def own_module():
    def network():
        return nn.Sequential(
            nn.Linear(64, 256), nn.ReLU(), nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, 10)
        )

    def ours(rows):
        tasks = {"label": plait.Task(train=rows, loss=nn.CrossEntropyLoss(reduction="none"))}
        plait.Trainer(network(), tasks, epochs=4, batch_size=128, device="cpu").train()

    def theirs(rows):
        optimizer = torch.optim.AdamW((module := network()).parameters(), fused=True)
        for _ in range(4):
            for inputs, labels in DataLoader(rows, 128, shuffle=True):
                nn.functional.cross_entropy(module(inputs), labels).backward()
                nn.utils.clip_grad_norm_(module.parameters(), 1.0)
                optimizer.step()
                optimizer.zero_grad()

    for count, rounds in ((1024, 2), (20_480, 1)):
        rows = TensorDataset(torch.randn(count, 64), torch.randint(10, [count]))
        yield both("train own module", (ours, theirs), rows, rounds)
