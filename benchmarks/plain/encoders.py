"""From a frame to features. `read` prepares every row once, and `forward` pads and runs some of them."""

from io import BytesIO
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import table_peer
import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence


class Features(NamedTuple):
    pooled: Any  # of tables: each task's logits
    states: Any = None
    real: Any = None
    inputs: Any = None


def mean(states, real):
    return (states * real[..., None]).sum(1) / real.sum(1, keepdim=True)


class Text(nn.Module):
    def __init__(self, case, frame):
        import transformers

        super().__init__()
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        options, name = case.model["text"], case.model["text"]["pretrained"]
        self.columns, self.split = list(case.inputs), "words" in case.inputs.values()
        self.choices = [column for task in case.tasks.values() for column in task.get("choices", ())]
        self.causal, modelling = "gpt2" in name, "language_model" in str(case.tasks)
        self.masking = modelling and not self.causal
        auto = "AutoModelForCausalLM" if self.causal else "AutoModelForMaskedLM" if modelling else "AutoModel"
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token
        self.model = getattr(transformers, auto).from_pretrained(name, dtype=torch.float32, use_cache=False)
        self.width = self.model.config.hidden_size
        if rank := options.get("lora"):
            import peft

            peft.inject_adapter_in_model(peft.LoraConfig(r=rank, target_modules="all-linear"), self.model)

    def read(self, frame):
        texts = [frame[column].to_list() for column in self.columns]
        if self.choices:
            texts = [[own for own in texts[0] for _ in self.choices], np.ravel(frame[self.choices]).tolist()]
        rows = self.tokenizer(*texts, is_split_into_words=self.split, truncation=True, max_length=512)
        return rows, np.reshape([*map(len, rows["input_ids"])], (len(frame), -1)).max(1)

    def padded(self, rows, chosen):
        count = len(self.choices) or 1
        chosen = [count * row + n for row in chosen for n in range(count)]
        return {key: pad_sequence([torch.tensor(own[n]) for n in chosen], True) for key, own in rows.items()}

    def forward(self, rows, chosen):
        inputs = self.padded(rows, chosen)
        real, ids = inputs["attention_mask"].bool(), inputs["input_ids"]
        if self.masking:
            hidden = real & (torch.rand(real.shape) < 0.15)
            inputs["input_ids"] = ids.masked_fill(hidden, self.tokenizer.mask_token_id)
            ids = ids.masked_fill(~hidden, -100)
        states = self.model.base_model(**inputs).last_hidden_state
        pooled = states[range(len(real)), real.sum(1) - 1] if self.causal else mean(states, real)
        return Features(pooled, states, real, ids)


class Columns(nn.Module):
    width = None  # its network has the heads

    def __init__(self, case, frame):
        super().__init__()
        numbers = [name for name, kind in case.inputs.items() if kind == "number"]
        known = {name: frame[name].unique() for name, kind in case.inputs.items() if kind == "category"}
        self.ids = [
            pl.col(name).cast(pl.Enum(own), strict=False).to_physical().fill_null(len(own))
            for name, own in known.items()
        ]
        self.numbers = [(pl.col(name) - frame[name].mean()) / (frame[name].std() or 1) for name in numbers]
        self.bins = {name: np.unique(np.quantile(frame[name], np.linspace(0, 1, 32))) for name in numbers}
        sizes = np.array([len(own) + 1 for own in (*known.values(), *self.bins.values())])
        self.offsets, self.tasks = torch.tensor(sizes.cumsum() - sizes), list(case.tasks)
        body, wide = case.model.get("body"), case.model.get("table", {}).get("wide", False)
        classes = [frame[name].n_unique() for name in case.tasks]
        shape = sizes.tolist(), len(numbers), classes
        self.network = (
            Layered(*shape)
            if body == "ple"
            else table_peer.Network(*shape, 4 * (body == "mmoe"), wide * int(sizes.sum()), 0.1)
        )

    def read(self, frame):
        bins = [np.searchsorted(edges, frame[name].to_numpy()) for name, edges in self.bins.items()]
        ids = np.column_stack([frame.select(self.ids).to_numpy(), *bins]).astype(np.int64)
        return (torch.from_numpy(ids), frame.select(self.numbers).to_torch().float()), None

    def forward(self, rows, chosen):
        ids, numbers = (own[chosen] for own in rows)
        return Features(dict(zip(self.tasks, self.network(ids, numbers, ids + self.offsets), strict=True)))


class Layered(nn.Module):
    """PLE: two levels, with two experts for each task and two that are shared."""

    def __init__(self, sizes, numbers, classes):
        super().__init__()
        self.embeddings = nn.ModuleList(nn.Embedding(size, 16) for size in sizes)
        widths, count = (16 * len(sizes) + numbers, 64), len(classes)
        self.experts = nn.ModuleList(
            nn.ModuleList(
                nn.Sequential(table_peer.layers(own, 64), nn.Dropout(0.1)) for _ in range(2 * count + 2)
            )
            for own in widths
        )
        self.gates = nn.ModuleList(nn.ModuleList(nn.Linear(own, 4) for _ in classes) for own in widths)
        self.shared_gate = nn.Linear(widths[0], 2 * count + 2)
        self.heads = nn.ModuleList(
            nn.Sequential(table_peer.layers(64, 32), nn.Dropout(0.1), nn.Linear(32, own)) for own in classes
        )

    def forward(self, ids, numbers, _):
        def mixed(gate, experts):
            return (gate.softmax(1)[..., None] * torch.stack(experts, 1)).sum(1)

        first = torch.cat([*(table(ids[:, n]) for n, table in enumerate(self.embeddings)), numbers], 1)
        states = [first] * (len(self.heads) + 1)
        for experts, gates in zip(self.experts, self.gates, strict=True):
            out = [expert(states[n // 2]) for n, expert in enumerate(experts)]
            shared = [mixed(self.shared_gate(first), out)] if states[0] is first else []
            states = [mixed(own(states[n]), out[2 * n : 2 * n + 2] + out[-2:]) for n, own in enumerate(gates)]
            states += shared
        return [head(own) for head, own in zip(self.heads, states, strict=True)]


def opened(cell):
    return BytesIO(cell) if isinstance(cell, bytes) else cell


def convolution(before, after, stride=1):
    return nn.Sequential(nn.Conv2d(before, after, 3, stride, 1), nn.GroupNorm(4, after), nn.ReLU(True))


def shifted(picture):
    (rows, columns), reach = picture.shape[-2:], round(0.08 * picture.shape[-1])
    top, left = np.random.randint(2 * reach + 1, size=2)
    return functional.pad(picture, [reach] * 4, "replicate")[..., top : top + rows, left : left + columns]


class Images(nn.Module):
    width = 128

    def __init__(self, case, frame):
        super().__init__()
        (self.column,) = case.inputs
        channels, size, _ = self.decoded(frame[self.column][0]).shape
        widths = [channels, 32, 64, 128][: 3 if size <= 32 else 4]
        stages = [own for a, b in pairwise(widths) for own in (convolution(a, b, 2), convolution(b, b))]
        self.model = nn.Sequential(*stages, convolution(widths[-1], 128))

    def decoded(self, path):
        from PIL import Image

        size = min((image := Image.open(opened(path))).width, 64)
        values = np.array(image.resize((size, size), Image.Resampling.BILINEAR)).reshape(size, size, -1)
        return torch.from_numpy(values).permute(2, 0, 1) / 127.5 - 1

    def read(self, frame):
        return [self.decoded(path) for path in frame[self.column]], None

    def stacked(self, rows, chosen):
        return torch.stack([shifted(rows[n]) if self.training else rows[n] for n in chosen])

    def forward(self, rows, chosen):
        states = self.model(pictures := self.stacked(rows, chosen))
        return Features(states.mean((2, 3)), states, inputs=pictures)


class Video(Images):
    """A convolutional GRU over clips of grey frames."""

    width = 48

    def __init__(self, case, frame):
        nn.Module.__init__(self)
        (self.column,) = case.inputs
        self.frames = nn.Sequential(convolution(2, 24, 2), convolution(24, 48, 2))
        self.gates, self.proposal = nn.Conv2d(96, 96, 3, padding=1), nn.Conv2d(96, 48, 3, padding=1)

    def decoded(self, path):
        if not isinstance(path, str):  # a picture for each frame
            return torch.cat([Images.decoded(self, own) for own in path])
        return torch.from_numpy(np.load(path)) / 127.5 - 1

    def forward(self, rows, chosen):
        clips = self.stacked(rows, chosen)
        both = torch.stack([clips, clips.diff(dim=1, prepend=clips[:, :1])], 2)
        moments = self.frames(both.flatten(0, 1)).unflatten(0, clips.shape[:2]).unbind(1)
        state = torch.zeros_like(moments[0])
        for moment in moments:
            update, reset = self.gates(torch.cat([moment, state], 1)).sigmoid().chunk(2, 1)
            state = state + update * (self.proposal(torch.cat([moment, reset * state], 1)).tanh() - state)
        return Features(state.mean((2, 3)))


class Audio(nn.Module):
    width = 128

    def __init__(self, case, frame):
        super().__init__()
        (self.column,), self.first = case.inputs, nn.Linear(80, 128)
        self.norms = nn.ModuleList(nn.LayerNorm(128) for _ in range(6))
        self.blocks = nn.ModuleList(nn.Conv1d(128, 128, 3, padding=d, dilation=d) for d in (1, 2, 4, 8, 1))

    def read(self, frame):
        import soundfile

        from plait.inputs.media.sound import log_mels  # in place of torchaudio's

        clips = [
            (log_mels(*soundfile.read(opened(path), dtype="float32")) + 6) / 4 for path in frame[self.column]
        ]
        return clips, np.array([*map(len, clips)])

    def frames(self, mels):
        if self.training:
            mels = mels + np.random.uniform(-0.25, 0.25)
            band, moment, bands, moments = np.random.randint([40, len(mels), 6, len(mels) // 7 + 1])
            mels[:, band : band + bands] = mels[moment : moment + moments] = 0
        return torch.from_numpy(mels[: len(mels) // 2 * 2].reshape(-1, 80)).float()

    def forward(self, rows, chosen):
        clips = [self.frames(rows[n]) for n in chosen]
        states = self.first(pad_sequence(clips, True))
        real = torch.arange(states.shape[1]) < torch.tensor([*map(len, clips)])[:, None]
        for norm, block in zip(self.norms, self.blocks, strict=False):
            change = functional.gelu(block((norm(states) * real[..., None]).mT).mT)
            states = states + functional.dropout(change, 0.1, self.training)
        return Features(mean(states := self.norms[-1](states), real), states, real)


ENCODERS = dict.fromkeys(["text", "words"], Text) | dict.fromkeys(["number", "category"], Columns)
ENCODERS |= {"image": Images, "audio": Audio, "video": Video}
