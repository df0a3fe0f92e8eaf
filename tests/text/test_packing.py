"""Outputs and gradients equal those of each row run alone through the stock `transformers` model."""

import numpy as np
import polars as pl
import pytest
import torch
import transformers
from support import models, tickets

from plait.engine import kernels
from plait.inputs.text import unfused
from plait.inputs.text.buckets import Buckets
from plait.inputs.text.modality import Text, TextOptions

TEXTS = [row["text"] for row in tickets.rows(14)] + [
    "x",
    "fix <pad> my [PAD] lamp",
    " ".join(tickets.WORDS * 2),
]
PAIRS = [("buy the lamp", "return my old red chair now"), ("hello", "thanks")]
ROUTES = dict.fromkeys(models.ARCHITECTURES, "packed") | {
    "mpnet": "padded",
    "t5": "padded",
    "convbert": "unpadded",
}
DECODERS = ("gpt2", "llama", "mistral", "opt")


def ours(folder, **options):
    text = Text.create(TextOptions(pretrained=folder, **options))
    return text, text.build_encoder(pretrained=True, dropout=0.0)


def alone(folder, rows):
    """The stock model, and its states for each row."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModel.from_pretrained(folder, attn_implementation="eager").eval()
    model = model.get_encoder() if model.config.is_encoder_decoder else model
    states = []
    for row in rows:
        types = getattr(model.config, "type_vocab_size", 0) > 1
        row = ["</s>".join(row)] if model.config.model_type in DECODERS else row
        inputs = tokenizer(*row, return_tensors="pt", return_token_type_ids=types)
        states.append(model(**inputs).last_hidden_state[0])
    return model, states


@pytest.mark.parametrize("architecture", ROUTES)
def test_a_pack_of_two_datasets_equals_each_row_alone(architecture, tmp_path):
    folder = models.save(architecture, tmp_path)
    text, encoder = ours(folder)
    assert encoder.route == ROUTES[architecture]
    singles = text.encode({"text": pl.Series(TEXTS)}).pooled()
    pairs = text.encode({own[0]: pl.Series(own) for own in zip(*PAIRS, strict=True)}).pooled()
    actual = torch.cat(encoder(text.collate([(singles, np.arange(len(TEXTS))), (pairs, np.arange(2))])))

    stock, states = alone(folder, [(row,) for row in TEXTS] + PAIRS)
    expected = torch.stack([own[-1] if architecture in DECODERS else own.mean(0) for own in states])
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=2e-5)

    with torch.no_grad():  # a few short rows take a path of their own
        (few,) = encoder(text.collate([(pairs, np.arange(2))]))
    torch.testing.assert_close(few, expected[-2:], rtol=1e-4, atol=2e-5)

    direction = torch.randn(expected.shape)
    actual.backward(direction)
    expected.backward(direction)
    gradients = {
        name: p.grad.to_dense() for name, p in encoder.model.named_parameters() if p.grad is not None
    }
    wanted = {name: p.grad for name, p in stock.named_parameters() if p.grad is not None}
    torch.testing.assert_close(gradients, wanted, rtol=1e-3, atol=5e-4)


def test_a_real_checkpoint_equals_each_row_alone():
    name = "google/bert_uncased_L-2_H-128_A-2"
    text, encoder = ours(name)
    (actual,) = encoder(
        text.collate([(text.encode({"text": pl.Series(TEXTS)}).pooled(), np.arange(len(TEXTS)))])
    )
    expected = torch.stack([states.mean(0) for states in alone(name, [(row,) for row in TEXTS])[1]])
    assert encoder.route == "packed"
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=2e-5)


@pytest.mark.parametrize(
    ("pooling", "pool"), [("max", lambda s: s.amax(0)), ("first", lambda s: s[0]), ("last", lambda s: s[-1])]
)
def test_pooling(encoder, pooling, pool):
    text, own = ours(encoder, pooling=pooling)
    (actual,) = own(text.collate([(text.encode({"text": pl.Series(TEXTS)}).pooled(), np.array([3, 0, 3]))]))
    expected = torch.stack([pool(states) for states in alone(encoder, [(TEXTS[n],) for n in (3, 0, 3)])[1]])
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=2e-5)


@pytest.mark.parametrize("architecture", ["bert", "gpt2"])
def test_attention_with_dropout_is_attention_in_the_limit(architecture, tmp_path):
    """Training on the CPU takes its own path through attention."""
    text = Text.create(TextOptions(pretrained=models.save(architecture, tmp_path)))
    encoder = text.build_encoder(pretrained=True, dropout=1e-9)
    pack = text.collate([(text.encode({"text": pl.Series(TEXTS)}).pooled(), np.arange(len(TEXTS)))])
    torch.testing.assert_close(encoder.train()(pack), encoder.eval()(pack), rtol=1e-4, atol=2e-5)


def test_a_row_of_many_windows_is_recomputed_with_the_same_gradient(encoder, monkeypatch):
    def gradients(budget):
        text, own = ours(encoder, max_length=16)
        monkeypatch.setattr("plait.inputs.text.encoder.TOKENS_AT_ONCE", budget)
        view = text.encode({"text": pl.Series([tickets.WORDS * 5])}).per_word()
        own(text.collate([(view, np.array([0]))]))[0][:, 0].sum().backward()
        return [parameter.grad.to_dense() for parameter in own.parameters()]

    torch.testing.assert_close(gradients(budget=20), gradients(budget=10_000), rtol=1e-4, atol=1e-4)


def test_dropout_keeps_the_mean_follows_the_seed_and_masks_the_gradient():
    values = torch.ones(400_003, requires_grad=True)
    torch.manual_seed(1)
    first, second = kernels.dropout(values, 0.25), kernels.dropout(values, 0.25)
    torch.manual_seed(1)
    assert torch.equal(first, kernels.dropout(values, 0.25))
    assert first.unique().tolist() == pytest.approx([0, 4 / 3])
    assert first.mean().item() == pytest.approx(1, abs=0.005)
    assert ((first == 0) & (second == 0)).float().mean().item() == pytest.approx(1 / 16, abs=0.003)
    first.sum().backward()
    assert torch.equal(values.grad, first)


@pytest.mark.parametrize("causal", [False, True])
def test_attention_with_dropout_has_the_gradient_of_its_own_outputs(causal):
    """Against finite differences, with the same mask each time."""
    buckets = Buckets(np.array([5, 4, 2]), torch.device("cpu"))
    biases = buckets.biases(causal, None, torch.float32)

    def attend(*parts):
        torch.manual_seed(0)
        return unfused.Attention.apply(*parts, buckets, biases, 0.7, 0.4)

    assert torch.autograd.gradcheck(attend, [torch.randn(11, 2, 3).double().requires_grad_() for _ in "qkv"])


def test_attention_dropout_keeps_the_mean():
    buckets, ones = Buckets(np.full(50, 16), torch.device("cpu")), torch.ones(800, 4, 2)
    heard = unfused.Attention.apply(ones, ones, ones, buckets, [None], 1.0, 0.25)
    assert heard.mean().item() == pytest.approx(1, abs=0.01)
    assert heard.var().item() == pytest.approx(0.25 / 0.75 / 16, rel=0.1)


@pytest.mark.parametrize("rectify", [False, True])
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(
    ("rows", "before", "after"), [((3,), 512, 256), ((1, 80), 256, 512), ((2, 512), 32, 1024)]
)
def test_linear_equals_torch(rows, before, after, transposed, rectify):
    torch.manual_seed(0)
    weight = torch.randn(before, after).T if transposed else torch.randn(after, before)
    given = [own.requires_grad_() for own in (torch.randn(*rows, before), weight, torch.randn(after))]
    direction, expected = torch.randn(*rows, after), torch.nn.functional.linear(*given)
    actual, expected = kernels.linear(*given, rectify), expected.relu() if rectify else expected
    if not rectify:
        actual.mul_(1.0)  # models change their layers' outputs in place
    found, wanted = ([own, *torch.autograd.grad(own, given, direction)] for own in (actual, expected))
    torch.testing.assert_close(found, wanted, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("transposed", [False, True])
def test_a_kept_layout_follows_its_weight(transposed):
    layer, inputs = torch.nn.Linear(512, 512), torch.randn(8, 512)

    def check():
        with torch.no_grad(), kernels.keeping_layouts():
            weight = layer.weight.T if transposed else layer.weight
            found, wanted = kernels.linear(inputs, weight, None), inputs @ weight.T
        torch.testing.assert_close(found, wanted, rtol=1e-4, atol=1e-4)

    check()
    layer.weight.detach().mul_(2)
    check()
    layer.weight.data = torch.randn(512, 512)
    check()
    layer(inputs).sum().backward()
    torch.optim.AdamW(layer.parameters(), 1.0, fused=True).step()
    kernels.forget_layouts(layer)
    check()
