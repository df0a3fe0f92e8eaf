"""A language model's pretrained head: the layers from the encoder's states to a logit for each token."""

from contextlib import ExitStack
from itertools import repeat
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from plait.engine import kernels
from plait.engine.devices import room
from plait.errors import PlaitError

LOGITS_AT_ONCE = 2**26  # smaller chunks would read the whole projection too often
BLOCK = 2048


class Summary(NamedTuple):
    """All that losses and metrics need of each position's logits."""

    normaliser: Tensor  # the logarithm of the sum of their exponentials
    own: Tensor  # the logit of its true token
    total: Tensor
    top: Tensor


class LanguageHead(nn.Module):
    def __init__(self, whole: Any, pretrained: bool) -> None:
        """Architectures lay their heads out in their own ways, so a trial run shows the layers' order."""
        super().__init__()
        self._whole = [whole]  # in a list, or its parameters would be listed under a second name
        self.is_new: bool = getattr(whole, "head_is_new", False)  # the checkpoint had none
        called: list[nn.Module] = []
        ids = torch.arange(5, 8)[None]
        with ExitStack() as hooks, torch.no_grad():
            for child in set(whole.children()) - {whole.base_model}:
                hooks.enter_context(child.register_forward_pre_hook(lambda own, _: called.append(own)))
            expected = whole.eval()(input_ids=ids).logits[0]
        self.layers = nn.Sequential(*called)
        self.rescales = False  # such a model can write and embed, but its logits are not these layers'
        if pretrained:
            with torch.no_grad():
                logits = self.logits(whole.base_model(input_ids=ids).last_hidden_state[0])
            self.rescales = bool((logits - expected).norm() > 1e-4 * expected.norm())

    @property
    def whole(self) -> Any:
        """The `transformers` model that this head and the encoder are parts of."""
        return self._whole[0]

    def logits(self, states: Tensor, tokens: slice = slice(None)) -> Tensor:
        projection = self.whole.get_output_embeddings()
        bias = None if projection.bias is None else projection.bias[tokens]
        return functional.linear(self._transformed(states), projection.weight[tokens], bias)

    def summary(self, states: Tensor, tokens: Tensor) -> Summary:
        """In chunks of positions. Only the last chunk's logits are kept for the way back."""
        size = max(int(LOGITS_AT_ONCE * room(states.device)) // self.whole.config.vocab_size // 64, 4) * 64
        bounds = list(range(len(states) - size, 0, -size))[::-1]  # so that the one that is kept is full
        *earlier, last = zip(states.tensor_split(bounds), tokens.tensor_split(bounds), strict=True)
        chunks = [
            *(checkpoint(self._summed, *own, use_reentrant=False) for own in earlier),
            self._summed(*last),
        ]
        return Summary(*torch.cat(chunks, dim=1))

    def _summed(self, states: Tensor, tokens: Tensor) -> Tensor:
        """On the CPU the vocabulary goes by in blocks, which stay in the cache and need no fresh memory."""
        projection, count = self.whole.get_output_embeddings(), len(states)
        filler = kernels.ready_size(count, states.device) - count
        states = functional.pad(self._transformed(states), (0, 0, 0, filler))
        size = BLOCK if states.is_cpu else len(projection.weight)
        biases = repeat(None) if projection.bias is None else projection.bias.split(size)
        places, parts = functional.pad(tokens, (0, filler))[:, None] % size, []
        for weight, bias in zip(projection.weight.split(size), biases, strict=False):
            logits = kernels.linear(states, weight, bias).float()
            own = logits.gather(1, places.clamp(max=len(weight) - 1)).squeeze(1)
            parts.append(torch.stack([logits.logsumexp(1), own, logits.sum(1), logits.detach().amax(1)]))
        normalisers, owns, totals, tops = torch.stack(parts, dim=2)[:, :count]
        own = owns.gather(1, tokens[:, None] // size).squeeze(1)
        return torch.stack([normalisers.logsumexp(1), own, totals.sum(1), tops.amax(1)])

    def _transformed(self, states: Tensor) -> Tensor:
        """What the layers would hand to their projection, which is given no rows instead."""
        if self.rescales:
            kind = self.whole.config.model_type
            raise PlaitError(f"model.text.pretrained: {kind} rescales its logits, which Plait cannot do.")
        handed: list[Tensor] = []

        def intercept(_: nn.Module, inputs: tuple[Tensor]) -> Tensor:
            handed.append(inputs[0])
            return inputs[0][:, :0]

        with self.whole.get_output_embeddings().register_forward_pre_hook(intercept):
            self.layers(states[None])
        return handed[0].squeeze(0)
