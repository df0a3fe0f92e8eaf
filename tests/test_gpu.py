"""The promises on CUDA. These skip without a GPU."""

import numpy as np
import polars as pl
import pytest
import torch
from support import models, runs, tickets

import plait
from plait.engine.learner import Learner
from plait.inputs.text import flash
from plait.inputs.text.buckets import Buckets
from plait.inputs.text.modality import Text, TextOptions

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
EXACT = ["model.dropout=0", "train.optimizer={kind: sgd, learning_rate: 0.05}"]


def test_the_variable_length_kernel_is_called_as_torch_declares_it():
    """Meta tensors check the operator's signature and shapes with no GPU."""
    tokens = torch.empty(8, 2, 16, device="meta", dtype=torch.bfloat16)
    buckets = Buckets(np.array([5, 3]), torch.device("meta"))
    assert flash.attend(tokens, tokens, tokens, buckets, 0.1, 0.25, True, 4).shape == tokens.shape


@needs_gpu
@pytest.mark.parametrize("size", ["null", 3])
def test_the_gpu_equals_the_cpu(config, size):
    on_gpu = plait.train(config, overrides=[*EXACT, "train.device=auto", f"train.micro_batch_size={size}"])
    assert on_gpu.network.device.type == "cuda"
    expected = runs.weights(plait.train(config, overrides=EXACT).network)
    runs.assert_equal_weights(runs.weights(on_gpu.network.cpu()), expected, tolerance=1e-4)


@needs_gpu
@pytest.mark.parametrize("architecture", ["bert", "modernbert", "gpt2", "mistral"])
def test_the_variable_length_kernel_equals_rows_alone(architecture, tmp_path):
    text = Text.create(TextOptions(pretrained=models.save(architecture, tmp_path)))
    encoder = text.build_encoder(pretrained=True, dropout=0.0).cuda()
    pack = text.collate(
        [(text.encode({"text": pl.Series([row["text"] for row in tickets.rows(9)])}).pooled(), np.arange(9))]
    )
    with torch.autocast("cuda", torch.float16):
        packed = encoder.packed(pack.ids, pack.types)
    torch.testing.assert_close(packed.float(), encoder.unpadded(pack.ids, pack.types), rtol=0.02, atol=0.02)


@needs_gpu
@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_half_precision_learns_resumes_and_never_waits_within_a_step(
    config, precision, tmp_path, monkeypatch
):
    def strict(learner, *arguments, step=Learner.step):
        torch.cuda.set_sync_debug_mode("error" if learner.progress.step % 75 else "default")
        try:
            step(learner, *arguments)
        finally:
            torch.cuda.set_sync_debug_mode("default")

    monkeypatch.setattr(Learner, "step", strict)
    for steps in (75, 150):
        overrides = ["train.device=cuda", f"train.precision={precision}", f"train.steps={steps}"]
        model = plait.train(config, tmp_path, overrides=overrides)
    assert model.results["validation"]["slots"]["f1"] > 0.9
    assert plait.load(tmp_path, "cpu").predict(["fix my sofa"], "slots") == model.predict(
        ["fix my sofa"], "slots"
    )
