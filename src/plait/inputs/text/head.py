"""A language model's pretrained head: the layers from the encoder's states to a logit for each token."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from plait.engine import kernels
from plait.engine.devices import room
from plait.errors import PlaitError

LOGITS_AT_ONCE = 2**25  # smaller chunks would read the whole projection too often


class LanguageHead(nn.Module):
    def __init__(self, whole: Any, pretrained: bool) -> None:
        """Architectures lay their heads out in their own ways, so a trial run shows the layers' order."""
        super().__init__()
        self._whole = [whole]  # in a list, or its parameters would be listed under a second name
        called: list[nn.Module] = []
        ids = torch.arange(5, 8)[None]
        with ExitStack() as hooks, torch.no_grad():
            for child in set(whole.children()) - {whole.base_model}:
                hooks.enter_context(child.register_forward_pre_hook(lambda own, _: called.append(own)))
            expected = whole.eval()(input_ids=ids).logits[0]
        self.layers = nn.Sequential(*called)
        if pretrained:
            with torch.no_grad():
                logits = self.logits(whole.base_model(input_ids=ids).last_hidden_state[0])
            if (logits - expected).norm() > 1e-4 * expected.norm():
                kind = whole.config.model_type
                raise PlaitError(f"model.text.pretrained: {kind} rescales its logits, which Plait cannot do.")

    @property
    def whole(self) -> Any:
        """The `transformers` model that this head and the encoder are parts of."""
        return self._whole[0]

    def logits(self, states: Tensor, tokens: slice | None = None) -> Tensor:
        """Of all tokens, or of a few."""
        projection, states = self.whole.get_output_embeddings(), self._transformed(states)
        if tokens is not None:
            bias = None if projection.bias is None else projection.bias[tokens]
            return functional.linear(states, projection.weight[tokens], bias)
        filler = kernels.ready_size(len(states), states.device) - len(states)
        return projection(functional.pad(states, (0, 0, 0, filler)))[: len(states)]

    def reduced(self, reduce: Callable[[Tensor, Tensor], Tensor], states: Tensor, targets: Tensor) -> Tensor:
        """`reduce(logits, targets)` in chunks. Only the last one's logits are kept for the way back."""
        vocabulary = self.whole.get_output_embeddings().out_features
        size = max(LOGITS_AT_ONCE * room(states.device) // vocabulary // 64, 4) * 64

        def run(own: Tensor, wanted: Tensor) -> Tensor:
            return reduce(self.logits(own).float(), wanted)

        # The last chunk is a full one, so that the least is computed again.
        bounds = list(range(len(states) - size, 0, -size))[::-1]
        *earlier, last = zip(states.tensor_split(bounds), targets.tensor_split(bounds), strict=True)
        return torch.cat([*(checkpoint(run, *chunk, use_reentrant=False) for chunk in earlier), run(*last)])

    def _transformed(self, states: Tensor) -> Tensor:
        """What the layers would hand to their projection, which is given no rows instead."""
        handed: list[Tensor] = []

        def intercept(_: nn.Module, inputs: tuple[Tensor]) -> Tensor:
            handed.append(inputs[0])
            return inputs[0][:, :0]

        with self.whole.get_output_embeddings().register_forward_pre_hook(intercept):
            self.layers(states[None])
        return handed[0].squeeze(0)
