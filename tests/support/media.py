"""Generated pictures, tones and clips, whose labels follow from their content."""

import numpy as np

RATE = 8000
NOTES = {"a": 300, "b": 900, "c": 2000}


def pictures(count, seed=0, size=16):
    """A bar that lies or stands, of some brightness, and its mask."""
    random = np.random.default_rng(seed)
    images, stands, level = (
        np.zeros((count, size, size), np.uint8),
        random.random(count) < 0.5,
        random.integers(3, size=count),
    )
    for image, upright, own in zip(images, stands, level, strict=True):
        top, left = random.integers(2, 9), random.integers(2, 5)
        (image.T if upright else image)[top : top + 4, left : left + 10] = 85 * (own + 1)
    return {"input": images, "stands": stands, "level": level, "mask": (images > 0).astype(np.uint8)}


def tone(word, rate=RATE, seconds=0.08):
    times = np.arange(round(seconds * rate)) / rate
    return np.concatenate(
        [0.3 * np.sin(2 * np.pi * NOTES[note] * times) * np.hanning(len(times)) for note in word]
    )


def sounds(count, seed=0):
    random = np.random.default_rng(seed)
    words = ["".join(random.permutation(list(NOTES))[: random.integers(1, 4)]) for _ in range(count)]
    clips = [
        {"array": tone(word, seconds=random.uniform(0.07, 0.12)), "sampling_rate": RATE} for word in words
    ]
    return {
        "input": clips,
        "word": words,
        "stands": ["a" in word for word in words],
        "level": [len(word) - 1 for word in words],
    }


def clips(count, seed=0):
    """A square that moves down or to the right, for 4 or 5 frames."""
    random = np.random.default_rng(seed)
    stands, level, made = random.random(count) < 0.5, random.integers(3, size=count), []
    for down, own in zip(stands, level, strict=True):
        clip, side = np.zeros((random.integers(4, 6), 16, 16, 1), np.uint8), random.integers(12)
        for time, frame in enumerate(clip):
            (frame if down else frame.transpose(1, 0, 2))[3 * time : 3 * time + 4, side : side + 4] = 85 * (
                own + 1
            )
        made.append(clip)
    return {"input": made, "stands": stands, "level": level}


MAKERS = {"image": pictures, "audio": sounds, "video": clips}


def config(kind, tasks, train=None, model=None, **options):
    rows = (
        {"train": MAKERS[kind](96), "validation": MAKERS[kind](24, 1)}
        if train is None
        else {"train": train, "validation": None}
    )
    return {
        "datasets": {"data": rows | {"inputs": {"input": kind}}},
        "tasks": tasks,
        "model": {kind: model or {}, "dropout": 0.0},
        "train": {"steps": 1, "batch_size": 16, "device": "cpu", "loggers": []} | options,
    }
