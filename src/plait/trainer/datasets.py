"""Users' datasets. Tasks that name the same object share its batches."""

import hashlib
import random
from collections.abc import Callable, Mapping, Sized
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_leaves
from torch.utils.data import IterableDataset, TensorDataset, default_collate

from plait.engine.devices import seeded
from plait.errors import PlaitError
from plait.trainer.task import Task


@dataclass(frozen=True)
class Shared:
    data: Any
    split: str
    tasks: list[str]
    rows: np.ndarray
    collate: Callable[[list[Any]], Any] | None
    rate: float | None
    batch_size: int | None

    def fetch(self, places: np.ndarray) -> tuple[Any, Any, torch.Tensor | None]:
        """The inputs, labels and sample weights of these rows. A dict serves as inputs and labels."""
        rows = self.rows[places]
        if type(self.data) is TensorDataset and self.collate is None:
            batch = self.data[torch.from_numpy(rows)]
        elif hasattr(self.data, "__getitems__"):
            batch = (self.collate or default_collate)(self.data.__getitems__(rows.tolist()))
        else:
            batch = (self.collate or default_collate)([self.data[row] for row in rows.tolist()])
        if isinstance(batch, Mapping):
            batch = dict(batch)  # torch's utilities look inside no other mapping
            return batch, batch, batch.get("sample_weight")
        if not isinstance(batch, list | tuple) or len(batch) not in (2, 3):
            raise PlaitError(
                f"task {self.tasks[0]!r}: a batch must be (x, y), (x, y, sample_weight) or a dict."
            )
        x, y = (dict(part) if isinstance(part, Mapping) else part for part in batch[:2])
        return x, y, batch[2] if len(batch) == 3 else None

    def fingerprint(self) -> str:
        """Its length and, unless a row comes out differently each time, the tensors of a spread of rows."""
        first, second = self._digest(), self._digest()
        return f"{len(self.rows)} rows {first if first == second else ''}"

    def _digest(self) -> str:
        count, digest = len(self.rows), hashlib.sha256()
        places = np.linspace(0, count - 1, count if type(self.data) is TensorDataset else min(count, 32))
        with seeded(0):
            follow_torch_seed()
            for leaf in tree_leaves(self.fetch(places.round().astype(np.int64))):
                if isinstance(leaf, torch.Tensor) and not leaf.is_sparse:
                    digest.update(leaf.detach().cpu().flatten().contiguous().view(torch.uint8).numpy().data)
        return digest.hexdigest()[:32]


def follow_torch_seed() -> None:
    """So that augmentation repeats, whichever global generator it draws from."""
    seed = torch.initial_seed() % 2**32
    random.seed(seed)
    np.random.seed(seed)


def shared_datasets(tasks: Mapping[str, Task]) -> dict[str, Shared]:
    """A training set goes by its tasks' names, and the others also by their split."""
    readers: dict[tuple[str, int, Any], list[str]] = {}
    for name, task in tasks.items():
        splits = [split for split in ("train", "validation", "test") if getattr(task, split) is not None]
        if not splits:
            raise PlaitError(f"task {name!r} has no data. Give it `train`, `validation` or `test`.")
        for split in splits:
            readers.setdefault((split, id(getattr(task, split)), task.collate), []).append(name)

    datasets = {}
    for (split, _, collate), names in readers.items():
        data = getattr(tasks[names[0]], split)
        if isinstance(data, IterableDataset) or not (
            isinstance(data, Sized) and hasattr(data, "__getitem__")
        ):
            raise PlaitError(
                f"task {names[0]!r}: `{split}` must have a length and take a row number, and a "
                f"{type(data).__name__} does not. Pass the dataset itself; Plait shuffles and batches it."
            )
        if hasattr(data, "columns"):
            raise PlaitError(
                f"task {names[0]!r}: `{split}` is a table. Wrap it in a dataset, or use plait.train."
            )
        if not len(data):
            raise PlaitError(f"task {names[0]!r}: `{split}` has no rows.")
        rate, batch_size, eval_rows = (
            _agreed(tasks, names, key) for key in ("rate", "batch_size", "eval_rows")
        )
        rows = np.arange(len(data))
        if split == "validation" and eval_rows:
            rows = np.sort(np.random.default_rng(0).permutation(rows)[:eval_rows])
        name = "+".join(names) + ("" if split == "train" else f"/{split}")
        datasets[name] = Shared(data, split, names, rows, collate, rate, batch_size)
    return datasets


def _agreed(tasks: Mapping[str, Task], names: list[str], key: str) -> Any:
    values = {getattr(tasks[name], key) for name in names} - {None}
    if len(values) > 1 or not all(value > 0 or (key == "rate" and value == 0) for value in values):
        raise PlaitError(f"The dataset of {names} needs one positive `{key}`, not {sorted(values)}.")
    return values.pop() if values else None
