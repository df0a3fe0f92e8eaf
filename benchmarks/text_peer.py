"""The peer: a multi-head model under Hugging Face `Trainer`, with dynamic padding and a pass per dataset."""

import tempfile
import time

import torch
import transformers
from torch import nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from transformers.trainer_pt_utils import get_length_grouped_indices


def encode(case, dataset):
    """Each row as tensors, and the number of labels of each task."""
    frame = case.rows(dataset)
    tokenizer = transformers.AutoTokenizer.from_pretrained(case.encoder)
    split = dataset.input == "tokens"
    tokens = tokenizer(
        frame[dataset.input].to_list(), is_split_into_words=split, truncation=True, max_length=case.max_length
    )
    rows, sizes = [{"input_ids": torch.tensor(ids)} for ids in tokens["input_ids"]], {}
    for target, kind in dataset.tasks.items():
        cells = [cell if kind == "tag" else cell.split("|") for cell in frame[target].to_list()]
        labels = {label: n for n, label in enumerate(sorted({label for cell in cells for label in cell}))}
        sizes[target] = len(labels)
        for number, (row, cell) in enumerate(zip(rows, cells, strict=True)):
            classes = torch.tensor([labels[label] for label in cell])
            if kind == "tag":
                words = tokens.word_ids(number)
                firsts = [
                    None if word == before else word
                    for word, before in zip(words, [None, *words], strict=False)
                ]
                row[target] = torch.tensor([-100 if word is None else classes[word] for word in firsts])
            elif kind == "multilabel":
                row[target] = torch.zeros(len(labels)).index_fill(0, classes, 1)
            else:
                row[target] = classes
    return rows, sizes


class MultiHead(nn.Module):
    def __init__(self, case, sizes):
        super().__init__()
        self.datasets = case.datasets
        self.encoder = transformers.AutoModel.from_pretrained(case.encoder, dtype=torch.float32)
        width = self.encoder.config.hidden_size
        self.heads = nn.ModuleDict({target: nn.Linear(width, size) for target, size in sizes.items()})

    def forward(self, batches):
        loss = 0
        for dataset, batch in zip(self.datasets, batches, strict=True):
            mask = batch["input_ids"] != 0
            states = self.encoder(input_ids=batch["input_ids"], attention_mask=mask.long()).last_hidden_state
            pooled = (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
            for target, kind in dataset.tasks.items():
                logits = self.heads[target](states if kind == "tag" else pooled)
                if kind == "multilabel":
                    loss += functional.binary_cross_entropy_with_logits(logits, batch[target])
                else:
                    loss += functional.cross_entropy(logits.flatten(0, -2), batch[target].flatten())
        return {"loss": loss}


def collate(steps):
    """An item is one joint step: a list of rows from each dataset."""
    return {
        "batches": [
            {
                key: pad_sequence([row[key] for row in rows], True, 0 if key == "input_ids" else -100)
                for key in rows[0]
            }
            for rows in steps[0]
        ]
    }


class Stopwatch(transformers.TrainerCallback):
    def on_train_begin(self, *_, **__):
        self.start = time.perf_counter()

    def on_train_end(self, arguments, *_, **__):
        torch.get_device_module(arguments.device).synchronize()
        self.seconds = time.perf_counter() - self.start


def train(case, grouped, device="cpu", precision="float32"):
    """Seconds of training, real tokens, and the encoder's matrix parameters."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    transformers.set_seed(0)
    batches, sizes, tokens = [], {}, 0
    for dataset in case.datasets:
        rows, own = encode(case, dataset)
        lengths = [len(row["input_ids"]) for row in rows]
        sizes, tokens = sizes | own, tokens + sum(lengths)
        if grouped:  # as `Trainer` groups a large data set: sorted within each 50 batches
            rows = [rows[n] for n in get_length_grouped_indices(lengths, case.batch_size, mega_batch_mult=50)]
        batches.append([rows[n : n + case.batch_size] for n in range(0, len(rows), case.batch_size)])

    model, stopwatch = MultiHead(case, sizes), Stopwatch()
    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            folder,
            per_device_train_batch_size=1,
            num_train_epochs=1,
            learning_rate=1e-4,
            optim="adamw_torch_fused",
            save_strategy="no",
            logging_strategy="no",
            remove_unused_columns=False,
            use_cpu=device == "cpu",
            bf16=precision == "bfloat16",
            disable_tqdm=True,
            report_to=[],
        )
        steps = list(zip(*batches, strict=True))
        trainer = transformers.Trainer(model, arguments, collate, steps, callbacks=[stopwatch])
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.train()
    layers = [
        m for name, m in model.encoder.named_modules() if isinstance(m, nn.Linear) and "pooler" not in name
    ]
    return stopwatch.seconds, tokens, sum(layer.weight.numel() for layer in layers)
