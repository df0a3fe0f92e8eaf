"""Runs a pack through a `transformers` model, and hands each task the features that it reads."""

import inspect
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from plait.engine import kernels
from plait.engine.devices import room, send
from plait.errors import PlaitError
from plait.inputs import faster
from plait.inputs.base import Pooling
from plait.inputs.pooling import pool
from plait.inputs.ragged import Ragged, runs_within, spans
from plait.inputs.text.attention import PACKED
from plait.inputs.text.buckets import Buckets
from plait.inputs.text.head import LanguageHead
from plait.inputs.text.pack import Pack, Pick
from plait.inputs.text.pretrained import first_position
from plait.inputs.text.texts import TOKENS_AT_ONCE
from plait.inputs.text.tokenizer import Tokenizer

LOCAL = re.compile("window|local|chunk|block|sparse|bucket|span|layer_types|attention_type")

Route = Callable[[Ragged, Ragged], Tensor]  # ids and token types → [tokens, width]
SHORTEST = 16  # to which attention pads, as the CPU's softmax is several times slower on less than a vector


class TextEncoder(nn.Module):
    def __init__(
        self,
        model: Any,
        head: LanguageHead | None,
        tokenizer: Tokenizer,
        pooling: Pooling | None,
        max_length: int,
    ) -> None:
        super().__init__()
        self.model, self.language_head, self.tokenizer, self.max_length = model, head, tokenizer, max_length
        faster.accelerate(self)
        self.stock_attention = model.config._attn_implementation
        self.first_position = first_position(model)
        self.has_types = getattr(model.config, "type_vocab_size", 0) > 1
        if "use_cache" in inspect.signature(model.forward).parameters:
            self.no_cache = {"use_cache": False}
        else:
            self.no_cache = {}
        self.lockstep = False
        self.pooling: Pooling = pooling or ("last" if self.causal else "mean")
        self.train()

    def forward(self, pack: Pack) -> list[Tensor]:
        route = getattr(self, self.route)
        runs = runs_within(pack.ids.lengths, 2 * TOKENS_AT_ONCE * room(self.model.device))
        if len(runs) == 1 or self.lockstep:
            states = route(pack.ids, pack.types)
        else:  # one row with very many windows: keep no activations, and compute them again going back
            parts = [np.arange(run.start, run.stop) for run in runs]
            pieces = [
                checkpoint(route, pack.ids.take(p), pack.types.take(p), use_reentrant=False) for p in parts
            ]
            states = torch.cat(pieces)
        if any(pick.pooled for pick in pack.picks):
            pooled = pool(states, pack.ids.lengths, self.pooling)
        else:
            pooled = states
        return [self._picked(pooled if pick.pooled else states, pick, pack) for pick in pack.picks]

    def run_in_lockstep(self) -> None:
        """A sharded model must run exactly once for each pack, and takes no sparse gradients."""
        if self.language_head is not None:
            raise PlaitError(
                "shard: a language-model head reads the encoder's weights outside its pass, so the encoder "
                "cannot be sharded. To save memory, use `recompute` or `model.text.lora`."
            )
        if self.route == "unpadded":
            raise PlaitError(
                "shard: this encoder needs a pass for each length of row, so it cannot be sharded."
            )
        self.lockstep = True
        faster.keep_gradients_dense(self.model)

    def merge_adapters(self) -> None:
        """For export. The encoder can then no longer be saved as a Plait model."""
        for parent in list(self.model.modules()):
            for name, child in parent.named_children():
                if hasattr(child, "base_layer"):
                    child.merge()
                    setattr(parent, name, child.base_layer)
        vars(self.model).pop("peft_config", None)

    def writer(self) -> Any:
        """The whole language model, set for the padded batches of generation."""
        assert self.language_head is not None
        self.model.config._attn_implementation = self.stock_attention
        return self.language_head.whole

    @cached_property
    def route(self) -> str:
        """The fastest way to run this model that gives what each row gives alone.

        Some architectures accept a pack and silently attend across its rows, so only a trial can tell.
        Where the settings speak of a window or the like, its longest row has the full length, to reach that.
        """
        local = any(value and LOCAL.search(key) for key, value in vars(self.model.config).items())
        lengths = np.minimum([self.max_length if local else 40, 8, 6], self.max_length)
        ids = Ragged(self._any_ids(lengths.sum()), lengths)
        types = Ragged(np.zeros_like(ids.values), lengths)
        expected = self._trial(self.unpadded, ids, types)
        for route in (self.packed, self.padded):
            with suppress(Exception):  # whatever the model objects to, the next route avoids it
                if _same(self._trial(route, ids, types), expected):
                    return route.__name__
        return "unpadded"

    def packed(self, ids: Ragged, types: Ragged) -> Tensor:
        tokens, device = len(ids.values), self.model.device
        filler = kernels.ready_size(tokens, device) - tokens
        # Filling comes as further sequences, no longer than the last.
        lengths = np.append(ids.lengths, np.bincount(np.arange(filler) // ids.lengths[-1]))
        columns = {"input_ids": ids.values, "position_ids": self._positions(ids)}
        if self.has_types:
            columns["token_type_ids"] = types.values
        filled = np.zeros((len(columns), 1, tokens + filler), np.int64)
        filled[:, 0, :tokens] = list(columns.values())
        inputs = dict(zip(columns, send(filled, device), strict=True))
        states = self.run(PACKED, **inputs, buckets=Buckets(lengths, device, least=SHORTEST))
        return states.squeeze(0)[:tokens]

    def padded(self, ids: Ragged, types: Ragged, fill: float = 0.7) -> Tensor:
        buckets = Buckets(ids.lengths, self.model.device, 0.0 if self.lockstep else fill)
        columns = buckets.spread(self._tensor(np.stack([ids.values, types.values], axis=1))[:, None])
        padding = getattr(self.model.config, "pad_token_id", None) or 0
        states = []
        for bucket, column in zip(buckets.buckets, columns, strict=True):
            inputs = {"input_ids": column[:, 0, :, 0].where(bucket.real, padding)}
            if self.has_types:
                inputs["token_type_ids"] = column[:, 0, :, 1]
            states.append(
                self.run(self.stock_attention, **inputs, attention_mask=bucket.real.long())[:, None]
            )
        return buckets.collect(states).squeeze(1)

    def unpadded(self, ids: Ragged, types: Ragged) -> Tensor:
        """Only sequences of one length run together, for models into which even padding leaks."""
        return self.padded(ids, types, fill=1.0)

    def run(self, attention: str, **inputs: Any) -> Tensor:
        if self.model.config._attn_implementation != attention:  # setting it is slow
            self.model.config._attn_implementation = attention
        return self.model(**inputs, **self.no_cache).last_hidden_state

    def _picked(self, features: Tensor, pick: Pick, pack: Pack) -> Tensor:
        """A row of several sequences takes their maximum, or their mean by length."""
        index = self._tensor(pick.index)
        if pick.counts is None:
            return features.index_select(0, index)
        lengths = Ragged(pack.ids.lengths[pick.index], pick.counts)
        if self.pooling == "max":
            return functional.embedding_bag(index, features, self._tensor(lengths.starts), mode="max")
        shares = send(lengths.values / lengths.sums(lengths.values)[lengths.owners()], features.device)
        starts = self._tensor(lengths.starts)
        return functional.embedding_bag(
            index, features, starts, mode="sum", per_sample_weights=shares.to(features.dtype)
        )

    def _positions(self, ids: Ragged) -> np.ndarray:
        if not self.first_position:
            return spans(0, ids.lengths)
        real = ids.values != self.first_position - 1  # such models also skip a padding id within a row
        seen = np.cumsum(real)
        return (seen - np.repeat((seen - real)[ids.starts], ids.lengths)) * real + self.first_position - 1

    @cached_property
    def causal(self) -> bool:
        """Whether the first token is blind to the second."""
        first, second, third = self._any_ids(3)
        ids, lengths = np.array([first, second, first, third]), np.array([2, 2])
        try:
            states = self._trial(self.unpadded, Ragged(ids, lengths), Ragged(ids * 0, lengths))
        except (RuntimeError, IndexError) as error:
            problem = f"{self.model.config.model_type} cannot run on a short text ({error})"
            raise PlaitError(f"model.text.pretrained: {problem}. Choose another model.") from None
        return _same(states[0], states[2], tolerance=1e-6)

    def _any_ids(self, count: int) -> np.ndarray:
        return (np.arange(count) * 7 + 11) % self.model.config.vocab_size

    def _trial(self, route: Route, ids: Ragged, types: Ragged) -> Tensor:
        training = self.model.training
        try:
            with torch.no_grad(), torch.autocast(self.model.device.type, enabled=False):
                self.model.eval()
                return route(ids, types)
        finally:
            self.model.train(training)

    def _tensor(self, array: np.ndarray) -> Tensor:
        return send(array.astype(np.int64), self.model.device)


def _same(actual: Tensor, expected: Tensor, tolerance: float = 1e-4) -> bool:
    return bool(((actual - expected).norm(dim=-1) <= tolerance * expected.norm(dim=-1)).all())
