"""A linear-chain conditional random field (Lafferty et al., 2001). `paths.py` decodes it."""

import numpy as np
import torch
from torch import Tensor, nn

from plait.engine.devices import send
from plait.inputs.ragged import by_time

IMPOSSIBLE = -1e4


class CRF(nn.Module):
    """A head that scores each word's tags, and each tag after each other. The first stands for both ends."""

    def __init__(self, emissions: nn.Module, tags: int) -> None:
        super().__init__()
        self.emissions, self.transitions = emissions, nn.Parameter(torch.zeros(tags + 1, tags + 1))

    def forward(self, features: Tensor) -> Tensor:
        return self.emissions(features)

    def losses(self, scores: Tensor, tags: Tensor, counts: np.ndarray) -> Tensor:
        """Each row's negative log-likelihood, shared among its labelled words. Others may have any tag."""
        known, rows = tags >= 0, send(np.repeat(np.arange(len(counts)), counts), scores.device)
        wrong = known[:, None] & (tags[:, None] != torch.arange(scores.shape[1], device=tags.device))
        with torch.autocast(scores.device.type, enabled=False):
            both = self._log_sums(torch.stack([scores, scores.masked_fill(wrong, IMPOSSIBLE)], 1), counts)
        labelled = both.new_zeros(len(counts)).index_add_(0, rows, known.float()).clamp(min=1)
        return ((both[:, 0] - both[:, 1]) / labelled).index_select(0, rows)

    def _log_sums(self, scores: Tensor, counts: np.ndarray) -> Tensor:
        """Over all paths of each row."""
        places, sizes = by_time(counts)
        first, *later = scores.index_select(0, send(places, scores.device)).split(sizes)

        top = self.transitions[1:, 1:].detach().max()
        chances, ended = (self.transitions[1:, 1:] - top).exp(), []
        sums = first + self.transitions[0, 1:]
        for words in later:
            sums, over = sums.tensor_split([len(words)])
            ended.append(over)
            peak = sums.detach().amax(-1, keepdim=True)
            sums = ((sums - peak).exp() @ chances).log() + (peak + top) + words
        totals = (torch.cat([sums, *reversed(ended)]) + self.transitions[1:, 0]).logsumexp(-1)
        return totals.index_select(0, send(np.argsort(places[: len(counts)]), scores.device))
