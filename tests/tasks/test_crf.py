"""The CRF against an enumeration of every path."""

import itertools

import numpy as np
import pytest
import torch
from torch import nn

from plait.inputs.ragged import Ragged
from plait.tasks import Tag
from plait.tasks.crf import CRF

TAGS, COUNTS = ["B-x", "I-x", "O"], np.array([3, 1, 5, 2, 5])


def paths(scores, moves):
    """Every path of a row, and its score."""
    every = list(itertools.product(range(3), repeat=len(scores)))
    totals = [
        sum(scores[n, tag] for n, tag in enumerate(path))
        + sum(moves[pair] for pair in itertools.pairwise([0, *(tag + 1 for tag in path), 0]))
        for path in every
    ]
    return every, torch.stack(totals)


@pytest.fixture(params=range(3))
def drawn(request):
    torch.manual_seed(request.param)
    crf = CRF(nn.Identity(), 3)
    crf.transitions.data.normal_(std=2)
    return crf, (3 * torch.randn(16, 3)).requires_grad_()


def test_likelihood_and_gradients_with_unlabelled_words(drawn):
    crf, scores = drawn
    tags = torch.randint(3, (16,))
    tags[[1, 5, 6]] = -1
    expected = 0
    for own, known in zip(scores.split(COUNTS.tolist()), tags.split(COUNTS.tolist()), strict=True):
        every, totals = paths(own, crf.transitions)
        fitting = [all(k in (-1, tag) for k, tag in zip(known.tolist(), path, strict=True)) for path in every]
        expected = expected + totals.logsumexp(0) - totals[fitting].logsumexp(0)
    actual = crf.losses(scores, tags, COUNTS)[tags >= 0].sum()
    assert actual.item() == pytest.approx(expected.item(), rel=1e-5)
    gradients = (torch.autograd.grad(loss, [scores, crf.transitions]) for loss in (actual, expected))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("constrain", [False, True])
@torch.no_grad()
def test_decoding_and_marginals(drawn, constrain):
    crf, scores = drawn
    task = Tag(labels=TAGS, crf=True, constrain=constrain)
    task.read_head(crf)
    outputs = Ragged(scores.numpy(), COUNTS)
    rows = zip(scores.split(COUNTS.tolist()), task.decode(outputs), task.probabilities(outputs), strict=True)
    for own, decoded, chances in rows:
        every, totals = paths(own, crf.transitions)
        stray = torch.tensor([(2, 1) in itertools.pairwise([2, *path]) for path in every])
        assert decoded == [TAGS[tag] for tag in every[totals.masked_fill(stray & constrain, -1e9).argmax()]]
        for n, word in enumerate(chances):
            expected = np.bincount([path[n] for path in every], totals.softmax(0))
            assert list(word.values()) == pytest.approx(expected, abs=1e-5)


def test_a_long_row_of_sure_scores_stays_finite():
    scores = 60 * torch.randn(3000, 3, generator=torch.Generator().manual_seed(0))
    losses = CRF(nn.Identity(), 3).losses(scores, scores.argmin(1), np.array([3000]))
    assert losses.sum().item() == pytest.approx(
        nn.functional.cross_entropy(scores, scores.argmin(1)).item() * 3000, rel=1e-3
    )
