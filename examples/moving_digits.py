"""The next frame of generated clips of a bouncing digit: python moving_digits.py MNIST_FOLDER RUN"""

import sys

import numpy as np

import plait


def clips(path, count, frames=6, size=32):
    random = np.random.default_rng(0)
    digits = np.load(path)["images"].reshape(-1, 14, 2, 14, 2).mean(axis=(2, 4))
    made, room = np.zeros((count, frames, size, size), np.uint8), size - 14
    for clip in made:
        digit, start, speed = random.choice(digits), random.integers(room, size=2), random.integers(-3, 4, 2)
        for time, frame in enumerate(clip):
            top, left = room - np.abs((start + time * speed) % (2 * room) - room)
            frame[top : top + 14, left : left + 14] = digit
    return {"clip": made}


folder, run = sys.argv[1:]
test = clips(f"{folder}/test.npz", 200)
config = {
    "datasets": {
        "digits": {"train": clips(f"{folder}/train.npz", 1600), "test": test, "inputs": {"clip": "video"}}
    },
    "tasks": {"next": {"kind": "pixels", "target": "clip"}},
}
error = plait.train(config, run).results["test"]["next"]["rmse"]
copying = np.sqrt(np.mean((test["clip"][:, -1] - test["clip"][:, -2].astype(float)) ** 2))
print(f"RMSE {error:.1f} of 255, against {copying:.1f} for copying the last frame")
