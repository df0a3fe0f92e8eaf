"""Training from image and audio files, beside a `DataLoader` loop: python benchmarks/media.py [case ...]

The loop has the same layers, decoding and augmentation, and takes its best of 0 and 2 workers. Plait's time
includes decoding every file once before the first step.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
import torch
from harness import data_folder, isolated
from PIL import Image
from torch import nn
from torch.nn import functional
from torch.utils.data import DataLoader

EPOCHS = {"small_images": 10, "photos": 5, "audio": 20}


def write_images(folder, photos):
    """MNIST as PNG files of 28 pixels, or enlarged and tinted as JPEG files of 500."""
    data, random = np.load(data_folder() / "mnist/train.npz"), np.random.default_rng(0)
    paths = [str(Path(folder, f"{n}.{'jpg' if photos else 'png'}")) for n in range(640 if photos else 1600)]
    for path, digit in zip(paths, data["images"], strict=False):
        image = Image.fromarray(digit)
        if photos:
            tinted = np.asarray(image.resize((500, 500)))[..., None] * random.uniform(0.3, 0.9, 3)
            image = Image.fromarray((tinted + random.uniform(0, 25, tinted.shape)).astype(np.uint8))
        image.save(path)
    return pl.DataFrame({"path": paths, "digit": data["labels"][: len(paths)]})


def recordings():
    frame = pl.read_csv(data_folder() / "fsdd/manifest.csv").filter(split="train")
    return frame.select(path=f"{data_folder()}/fsdd/" + pl.col("path"), digit="digit")


class Files(torch.utils.data.Dataset):
    def __init__(self, frame, read):
        self.rows, self.read = frame.rows(), read

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, number):
        return self.read(self.rows[number][0]), self.rows[number][1]


def read_image(path):
    image = Image.open(path)
    size = min(image.width, 64)
    values = torch.from_numpy(np.array(image.resize((size, size), Image.Resampling.BILINEAR))).view(
        size, size, -1
    )
    reach = round(0.08 * size)
    top, left = torch.randint(2 * reach + 1, (2,))
    padded = functional.pad(values.permute(2, 0, 1) / 127.5 - 1, [reach] * 4, mode="replicate")
    return padded[:, top : top + size, left : left + size]


def read_audio(path):
    from plait.inputs.media import sound

    mels = (sound.log_mels(sound.samples(path, 8000, None), 8000) + 6) / 4 + np.random.uniform(-0.25, 0.25)
    band, moment = np.random.randint(40), np.random.randint(len(mels))
    mels[:, band : band + np.random.randint(6)] = mels[
        moment : moment + np.random.randint(len(mels) // 7 + 1)
    ] = 0
    return torch.from_numpy(mels[: len(mels) // 2 * 2].reshape(-1, 80)).float()


def pad(rows):
    clips, labels = zip(*rows, strict=True)
    padded = nn.utils.rnn.pad_sequence(clips, batch_first=True)
    return (
        padded,
        torch.arange(padded.shape[1]) < torch.tensor([len(own) for own in clips])[:, None],
    ), torch.tensor(labels)


def image_network(channels, widths):
    def block(before, after, stride=1):
        return nn.Conv2d(before, after, 3, stride, 1), nn.GroupNorm(4, after), nn.ReLU(inplace=True)

    stages = [
        own
        for a, b in zip([channels, *widths], widths, strict=False)
        for own in (*block(a, b, 2), *block(b, b))
    ]
    return nn.Sequential(
        *stages, *block(widths[-1], 128), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(128, 10)
    )


class AudioNetwork(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.head = nn.Linear(80, 128), nn.Linear(128, 10)
        self.norms = nn.ModuleList(nn.LayerNorm(128) for _ in range(6))
        self.convolutions = nn.ModuleList(
            nn.Conv1d(128, 128, 3, padding=d, dilation=d) for d in (1, 2, 4, 8, 1)
        )

    def forward(self, inputs):
        states, real = self.first(inputs[0]), inputs[1][..., None]
        for norm, convolution in zip(self.norms, self.convolutions, strict=False):
            states = states + functional.dropout(
                functional.gelu(convolution((norm(states) * real).mT).mT), 0.1
            )
        return self.head((self.norms[-1](states) * real).sum(1) / real.sum(1))


def peer(name, frame, workers):
    networks = {
        "small_images": lambda: image_network(1, [32, 64]),
        "photos": lambda: image_network(3, [32, 64, 128]),
    }
    network = networks.get(name, AudioNetwork)()
    optimizer = torch.optim.AdamW(network.parameters(), 2e-3, fused=True)
    options = (
        {"num_workers": workers, "persistent_workers": True, "multiprocessing_context": "fork"}
        if workers
        else {}
    )
    data = Files(frame, read_audio if name == "audio" else read_image)
    loader, start = (
        DataLoader(data, 32, True, collate_fn=pad if name == "audio" else None, **options),
        time.perf_counter(),
    )
    for _ in range(EPOCHS[name]):
        for inputs, labels in loader:
            functional.cross_entropy(network(inputs), labels).backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
    return time.perf_counter() - start


def ours(name, frame):
    """Seconds of decoding, of all steps, and of preparing their batches."""
    from harness import trained_seconds

    from plait.engine.crew import Crew
    from plait.inputs.media.modality import Media

    spent = {"decoding": 0.0, "preparing": 0.0}

    def timed(function, key):
        def call(*arguments):
            start = time.perf_counter()
            result = function(*arguments)
            spent[key] += time.perf_counter() - start
            return result

        return call

    Media.create = classmethod(timed(Media.create.__func__, "decoding"))
    Media.encode, Crew.prepare = timed(Media.encode, "decoding"), timed(Crew.prepare, "preparing")
    dataset = {"train": frame, "validation": None, "inputs": "path"}
    train = {"epochs": EPOCHS[name], "device": "cpu"}
    steps = trained_seconds({"datasets": {"files": dataset}, "tasks": {"digit": "classify"}, "train": train})
    return spent["decoding"], steps, spent["preparing"]


def main(names):
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            frame = recordings() if name == "audio" else write_images(folder, name == "photos")
            theirs = min(isolated(peer, name, frame, workers)[0] for workers in (0, 2))
            decoding, steps, preparing = isolated(ours, name, frame)[0]
        rows, own = len(frame) * EPOCHS[name], decoding + steps
        rates = (
            f"loop {rows / theirs:6,.0f} rows/s   Plait {rows / own:6,.0f} rows/s   {theirs / own:.2f} times"
        )
        print(
            f"{name:13} {rates}   decoding {decoding:.1f} s, then {preparing / steps:.0%} of a step on data",
            flush=True,
        )


if __name__ == "__main__":
    main(sys.argv[1:] or EPOCHS)
