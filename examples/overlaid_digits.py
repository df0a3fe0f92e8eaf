"""Two overlapping digits, named by one network of your own: python overlaid_digits.py MNIST_FOLDER RUN"""

import sys

import numpy as np
import torch
from torch import nn

import plait


class Overlaid(torch.utils.data.Dataset):
    """Each row draws one digit at the top left, and another over it at the bottom right."""

    def __init__(self, path, rows):
        with np.load(path) as data:
            self.images, self.labels = torch.tensor(data["images"]) / 255, torch.tensor(data["labels"]).long()
        self.pairs = np.random.default_rng(0).integers(len(self.images), size=(rows, 2))

    def __len__(self):
        return len(self.pairs)

    def __getitem__(self, row):
        left, right = self.pairs[row]
        canvas = torch.zeros(1, 36, 36)
        canvas[0, :28, :28] = self.images[left]
        canvas[0, 8:, 8:] = canvas[0, 8:, 8:].maximum(self.images[right])
        return canvas, {"left": self.labels[left], "right": self.labels[right]}


def accuracy(scores, labels):
    return (scores.argmax(-1) == labels).float().mean()


folder, run = sys.argv[1:]
torch.manual_seed(0)
trunk = nn.Sequential(
    *(nn.Conv2d(1, 16, 5), nn.MaxPool2d(2), nn.ReLU()),
    *(nn.Conv2d(16, 32, 5), nn.MaxPool2d(2), nn.ReLU()),
    *(nn.Flatten(), nn.Dropout(0.4), nn.Linear(32 * 6 * 6, 128), nn.ReLU()),
)
network = nn.ModuleDict({side: nn.Sequential(trunk, nn.Linear(128, 10)) for side in ("left", "right")})
splits = {"train": Overlaid(f"{folder}/train.npz", 20_000), "test": Overlaid(f"{folder}/test.npz", 2000)}
loss = nn.CrossEntropyLoss(reduction="none")
tasks = {
    side: plait.Task(**splits, target=side, loss=loss, metrics={"accuracy": accuracy}, metric="accuracy")
    for side in network
}
print(plait.Trainer(network, tasks, output=run, epochs=3, optimizer={"learning_rate": 2e-3}).train()["test"])
