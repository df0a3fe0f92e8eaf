"""`pixels` and `transcribe`."""

import itertools
import json

import jiwer
import numpy as np
import pytest
import torch
from PIL import Image
from sklearn.metrics import jaccard_score
from support import media, runs
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import plait
from plait import PlaitError
from plait.tasks.pixels.head import Painter


def attempt(kind, task, rows):
    """An untrained model's outputs, and its totals and weights by term."""
    workload = runs.workload(media.config(kind, {"out": task}, rows))
    batch = runs.batch(workload)
    terms = {
        term: (total.item(), batch.weights["out", term])
        for (_, term), total in workload.forward(batch).totals.items()
    }
    return workload.module(batch.content.feed)["out"].outputs.detach(), terms


@pytest.mark.parametrize(("loss", "power"), [("l1", 1), ("l2", 2)])
def test_errors_skip_ignored_pixels_and_what_is_within_the_cutoff(loss, power):
    rows = media.pictures(3)
    depth = np.random.default_rng(0).integers(0, 9, (3, 16, 16)) * 1000.0
    depth[0, :4] = np.nan
    task = {"kind": "pixels", "target": "depth", "loss": loss, "ignore": 0, "cutoff": 900}
    outputs, terms = attempt("image", task, rows | {"depth": [depth[0], depth[1], None]})
    known = depth[:2][valid := depth[:2] > 0]
    errors = np.abs(outputs[:, 0, :, :, 0, 0].numpy()[valid] * known.std() + known.mean() - known)
    expected = np.maximum(errors**power - 900**power, 0).sum() / known.std() ** power
    assert terms == {"loss": (pytest.approx(expected, rel=1e-4), valid.sum())}


@pytest.mark.parametrize("frames", [1, 2])
def test_input_frames_have_the_same_loss_under_their_own_name(frames):
    rows = media.clips(3)
    task = {"kind": "pixels", "target": "input", "loss": "softmax", "cutoff": 5.5, "frames": frames}
    outputs, terms = attempt("video", task, rows)
    expected = {"input": [], "target": []}
    for clip, own in zip(
        rows["input"], outputs.split([len(clip) - frames for clip in rows["input"]]), strict=True
    ):
        for term, logits, wanted in [
            ("input", own[:-1, 0], clip[1:-frames]),
            ("target", own[-1], clip[-frames:]),
        ]:
            surprise = -logits.log_softmax(-1).gather(-1, torch.tensor(wanted).long()[..., None])
            expected[term] += (surprise - 5.5).relu().flatten().tolist()
    assert terms == {term: (pytest.approx(sum(own), rel=1e-4), len(own)) for term, own in expected.items()}
    assert attempt("video", task | {"input_weight": 0}, rows)[1] == {
        "loss": pytest.approx(terms["target"], rel=1e-4)
    }


def test_a_label_map_moves_with_its_augmented_picture():
    config = media.config(
        "image", {"mask": {"kind": "pixels", "labels": 2}}, model={"shift": 0.3, "flip": True}
    )
    content = runs.batch(runs.workload(config), seed=3).content
    shown = content.feed.batches["image"].frames.values
    np.testing.assert_array_equal(shown > 0, content.targets["mask"].values)
    assert (shown[..., 0] != media.pictures(96)["input"]).any(axis=(1, 2)).mean() > 0.9


def test_pictures_are_learnt_scored_drawn_and_predicted_at_their_own_size(tmp_path):
    tasks = {"mask": {"kind": "pixels", "labels": 2}, "copy": {"kind": "pixels", "target": "input"}}
    scores = plait.train(media.config("image", tasks, steps=150, loggers="tensorboard"), tmp_path).results[
        "validation"
    ]
    model, rows = plait.load(tmp_path), media.pictures(24, 1)
    masks, copies = (np.array([row[name] for row in model.predict(rows["input"])]) for name in tasks)
    assert scores["mask"]["mean_iou"] == pytest.approx(
        jaccard_score(rows["mask"].ravel(), masks.ravel(), average="macro")
    )
    assert scores["mask"]["mean_iou"] > 0.9
    assert scores["copy"]["rmse"] == pytest.approx(
        np.sqrt(np.mean((copies - rows["input"].astype(float)) ** 2)), abs=0.1
    )
    assert scores["copy"]["rmse"] < 0.3 * rows["input"].std()

    drawn = EventAccumulator(str(tmp_path / "tensorboard/validation")).Reload().Images("mask/examples")[-1]
    assert (drawn.height, drawn.width) == (2 * 16, 8 * 16)
    Image.fromarray(rows["input"][0].repeat(2, 0).repeat(3, 1)).save(tmp_path / "wide.png")
    assert np.array(json.loads(runs.invoke("predict", tmp_path, tmp_path / "wide.png"))["mask"]).shape == (
        32,
        48,
    )


def test_next_frames_beat_copying_the_last(tmp_path):
    plait.train(
        media.config("video", {"next": {"kind": "pixels", "target": "input"}}, steps=200, batch_size=8),
        tmp_path,
    )
    model, clips = plait.load(tmp_path), media.clips(24, 1)["input"]
    last, before = (np.array([clip[n, ..., 0] for clip in clips], float) for n in (-1, -2))
    predicted = np.array([row["next"][0] for row in model.predict({"input": [clip[:-1] for clip in clips]})])
    error = np.sqrt(np.mean((predicted - last) ** 2))
    assert model.evaluate({"input": clips})["next"]["rmse"] == pytest.approx(error, abs=0.1)
    assert error < 0.5 * np.sqrt(np.mean((before - last) ** 2))


@pytest.mark.parametrize(
    ("kind", "task", "message"),
    [
        (
            "image",
            {"target": "map", "labels": 2},
            "row 1, column 'map': the cell holds 7, and softmax takes 0 to 1",
        ),
        ("image", {"target": "map", "labels": 8, "loss": "l1"}, "needs the `softmax` loss"),
        ("image", {"target": "strip"}, "it is 3 by 16, and its picture 16 by 16"),
        ("video", {"target": "input", "frames": 5}, "row 1, column 'input': the clip has . frames"),
        ("audio", {"target": "input"}, "needs an `image` input"),
    ],
)
def test_mistakes(kind, task, message):
    rows = media.MAKERS[kind](2) | {"map": np.full((2, 16, 16), 7), "strip": np.ones((2, 3, 16))}
    with pytest.raises(PlaitError, match=message):
        plait.train(media.config(kind, {"out": {"kind": "pixels", **task}}, rows))


def test_ctc_sums_every_alignment_of_each_clips_true_length(capsys):
    lengths, words = (0.05, 0.11, 0.03), ["ab", "aab", "aab"]
    rows = {
        "input": [{"array": media.tone("a", seconds=own), "sampling_rate": 8000} for own in lengths],
        "out": words,
    }
    outputs, terms = attempt("audio", "transcribe", rows)
    expected = 0
    for word, own in zip(words, outputs.softmax(1).split([3, 6]), strict=False):
        paths = itertools.product(range(3), repeat=len(own))
        spelling = [
            path for path in paths if "".join(" ab"[n] for n, _ in itertools.groupby(path) if n) == word
        ]
        expected -= np.log(sum(own[range(len(own)), path].prod().item() for path in spelling))
    assert terms == {"loss": (pytest.approx(expected, rel=1e-4), 5)}
    assert "1 transcripts in 'out' have more symbols than fit their clip" in capsys.readouterr().err


def test_transcripts_are_learnt_and_scored_as_jiwer_does(tmp_path):
    model = plait.train(media.config("audio", {"word": "transcribe"}, steps=120), tmp_path)
    assert model.results["validation"]["word"]["wer"] < 0.1
    rows = media.sounds(10, 2)
    heard = [row["word"] for row in plait.load(tmp_path).predict(rows)]
    assert heard == [row["word"] for row in model.predict(rows, batch_size=1)]
    rows["word"][:3] = ["a b c", "cab", "x ab"]
    scores = model.evaluate(rows)["word"]
    assert (scores["wer"], scores["cer"]) == pytest.approx(
        (jiwer.wer(rows["word"], heard), jiwer.cer(rows["word"], heard))
    )


def test_cells_paint_their_patches_as_pixel_shuffle_lays_them():
    painter, cells = Painter(8, (3, 5), (1, 6, 10, 2, 1)), torch.randn(4, 3, 5, 8)
    patches = painter.patches(painter.hidden(cells.permute(0, 3, 1, 2)).relu()).relu()
    by_channel = patches.unflatten(1, (4, -1)).transpose(1, 2).flatten(1, 2)
    wanted = painter.paint(torch.pixel_shuffle(by_channel, 2)).permute(0, 2, 3, 1)
    torch.testing.assert_close(painter(cells.flatten(1))[:, 0, ..., 0], wanted)
