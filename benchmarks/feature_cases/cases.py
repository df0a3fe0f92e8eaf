"""The models, in the words of Plait's config. The baseline builds the same network from them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache

from text_cases import MINILM

from feature_cases import data

GPT2, TINY = "distilbert/distilgpt2", "google/bert_uncased_L-2_H-128_A-2"
BALANCERS = ["sum", "uncertainty", "dwa", "famo", "gradnorm", "pcgrad", "mgda", "cagrad", "upgrad"]


@dataclass(frozen=True)
class Case:
    source: Callable
    inputs: dict
    tasks: dict
    # Rows of the small and of the large input. Plait fills an epoch's last batch, so these leave none short.
    trained: tuple = (32, 256)
    read: int = 512  # rows to predict and evaluate, of the large one
    model: dict = field(default_factory=lambda: text(MINILM))
    epochs: int = 1
    batch_size: int = 32
    rate: float = 1e-4
    balancer: str = "sum"

    def rows(self, count):
        frame = _made(self.source)
        return frame[[n % len(frame) for n in range(count)]]

    def unlabelled(self, count):
        choices = [column for task in self.tasks.values() for column in task.get("choices", ())]
        return self.rows(count).select(*self.inputs, *choices)

    def labelled(self, count):
        targets = [task.get("target", name) for name, task in self.tasks.items()]
        return self.rows(count).select(*dict.fromkeys([*self.unlabelled(1).columns, *targets]))

    @property
    def evaluated(self):
        return max(self.read // 32, 2), self.read

    @property
    def predicts(self):
        return self.read > 0 and any(task["kind"] != "language_model" for task in self.tasks.values())

    def settings(self):
        pace = {"epochs": self.epochs, "batch_size": self.batch_size}
        return pace | {"optimizer": {"learning_rate": self.rate}, "balancer": self.balancer}

    def config(self, rows):
        return {
            "datasets": {"rows": {"train": rows, "validation": None, "inputs": self.inputs}},
            "tasks": self.tasks,
            "model": self.model,
            "train": self.settings() | {"device": "cpu"},
        }


@cache
def _made(source):
    return source()


def text(name, **options):
    return {"text": {"pretrained": name, **options}}


def task(name, kind, **options):
    return {name: {"kind": kind, **options}}


TEXT, WORDS, PAIR = {"text": "text"}, {"words": "words"}, {"sentence1": "text", "sentence2": "text"}
EMOTION, DIGIT = task("emotion", "classify"), task("digit", "classify")
MODELLING = task("text", "language_model")
NUMBERS = ["age", "wage_per_hour", "capital_gains", "capital_losses", "stock_dividends", "weeks_worked"]
CATEGORIES = ["class_worker", "education", "major_ind_code", "major_occ_code", "race", "hisp_origin", "sex"]
CATEGORIES += ["full_or_part_emp", "tax_filer_stat", "det_hh_summ", "country_self", "citizenship"]
COLUMNS = dict.fromkeys(NUMBERS, "number") | dict.fromkeys(CATEGORIES, "category")

CLASSIFY = Case(data.comments, TEXT, EMOTION)
TAG = Case(data.treebank, WORDS, task("upos", "tag") | task("xpos", "tag"))
DECODER = Case(data.verse, TEXT, MODELLING, (4, 48), 64, text(GPT2), batch_size=16)
TABLE = Case(data.census, COLUMNS, task("income_50k", "classify") | task("single", "classify"))
TABLE = replace(TABLE, trained=(2048, 51_200), read=100_000, model={}, epochs=2, batch_size=256, rate=1e-3)
IMAGE = Case(data.digits, {"path": "image"}, DIGIT, (96, 1600), 1600, {}, epochs=2, rate=2e-3)
AUDIO = replace(IMAGE, source=data.clips, inputs={"path": "audio"}, trained=(64, 576), read=600)

CASES = {
    "classify": CLASSIFY,
    "multilabel": Case(data.comments, TEXT, task("emotions", "multilabel")),
    "regress": Case(data.pairs, PAIR, task("score", "regress"), (32, 160), 320),
    "ordinal": Case(data.pairs, PAIR, task("rank", "ordinal"), (32, 160), 320),
    "choose": Case(
        data.causes,
        {"premise": "text"},
        task("label", "choose", choices=["choice1", "choice2"]),
        (16, 128),
        256,
    ),
    "tag": TAG,
    "crf": Case(data.tweets, WORDS, task("tags", "tag", crf=True)),
    "spans": Case(data.tweets, TEXT, task("entities", "spans")),
    "long text": Case(data.posts, TEXT, task("label", "classify"), (4, 16), 40, batch_size=4),
    "tiny encoder": replace(CLASSIFY, model=text(TINY), read=0),
    "lora": replace(CLASSIFY, model=text(MINILM, lora=8), read=0),
    "causal language_model": DECODER,
    "masked language_model": Case(data.verse, TEXT, MODELLING, (32, 512), 1024, text(TINY)),
    "class_token": replace(
        DECODER, source=data.comments, tasks=task("emotion", "class_token"), trained=(4, 32)
    ),
    # At this rate both sides keep the same weights, and so write the same tokens.
    "generate": Case(
        data.restaurants,
        {"mr": "text"},
        task("ref", "generate", template="{mr} means:", max_tokens=16),
        (2, 8),
        12,
        text(GPT2),
        rate=1e-12,
    ),
    "mlp": TABLE,
    "mmoe": replace(TABLE, model={"body": "mmoe"}),
    "ple": replace(TABLE, model={"body": "ple"}),
    "wide": replace(TABLE, model={"table": {"wide": True}}),
    "image": IMAGE,
    "photo": replace(IMAGE, source=data.photos, trained=(32, 320), read=320),
    "pixels": replace(IMAGE, tasks=task("again", "pixels", target="path"), epochs=1),
    "audio": AUDIO,
    "transcribe": replace(AUDIO, tasks=task("word", "transcribe")),
    "video": replace(
        IMAGE, source=data.films, inputs={"path": "video"}, trained=(32, 640), read=640, epochs=1
    ),
}
EXPORTED = {"BERT-tiny": "tiny encoder", "MiniLM-L6": "classify"}
for kind in BALANCERS:
    CASES[f"{kind} balancer, table"] = replace(TABLE, balancer=kind, trained=(12_288, 0), read=0)
    CASES[f"{kind} balancer, text"] = replace(TAG, balancer=kind, trained=(0, 96), read=0)
