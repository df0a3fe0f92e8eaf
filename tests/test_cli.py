import json
import shutil
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from support import tickets
from support.runs import command, invoke

import plait


def test_train_prints_a_table_and_writes_the_run(encoder, tmp_path):
    table = invoke("train", tickets.write(tmp_path, encoder), "train.steps=2", "-o", tmp_path / "run")
    results = json.loads((tmp_path / "run/results.json").read_text())
    scores = [f"{results[split]['slots']['f1']:.4f}" for split in ("validation", "test")]
    assert ["slots", "f1", *scores] in [line.split() for line in table.splitlines()]
    assert {path.name for path in (tmp_path / "run/model").iterdir()} == {
        "model.safetensors",
        "plait.json",
        "tokenizer.json",
    }


def test_weights_are_as_readable_as_any_other_file(trained):
    assert len({path.stat().st_mode for path in (trained / "model").iterdir()}) == 1


def test_evaluate_repeats_the_runs_results(trained):
    results = json.loads((trained / "results.json").read_text())
    for split, arguments in {"test": [], "validation": ["--split", "validation"]}.items():
        scores = json.loads(invoke("evaluate", trained, "--json", *arguments))
        assert scores == {task: pytest.approx(own, rel=1e-5) for task, own in results[split].items()}
    on_file = invoke("evaluate", trained / "model", "--data", trained.parent / "reviews-test.jsonl", "--json")
    assert json.loads(on_file)["price"] == pytest.approx(results["test"]["price"], rel=1e-5)
    assert "repair" in invoke("evaluate", trained, "--tasks", "intent", "--per-class")
    with pytest.raises(plait.PlaitError, match="not both"):
        invoke("evaluate", trained, "--data", "any.csv", "--split", "validation")


def test_a_moved_model_predicts_the_same_in_a_new_process(trained, tmp_path):
    """Offline, under another hash seed, and in a locale that knows only ASCII."""
    shutil.copytree(trained / "model", tmp_path / "moved")
    (tmp_path / "new.csv").write_text("text\nreturn the café lamp\nfix my sofa now\n", encoding="utf-8")
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = command(
        "predict", tmp_path / "moved", tmp_path / "new.csv", HF_HUB_OFFLINE="1", PYTHONHASHSEED="7", **locale
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert list(map(json.loads, done.stdout.splitlines())) == plait.load(trained).predict(
        tmp_path / "new.csv"
    )


def test_predict_and_embed_write_files_but_never_over_one_unasked(trained, tmp_path):
    source, out = trained.parent / "reviews-test.jsonl", tmp_path / "out.parquet"
    invoke("predict", trained, source, "-o", out, "--tasks", "intent", "--keep", "text")
    assert pl.read_parquet(out).to_dicts() == plait.load(trained).predict(source, "intent", keep="text")
    with pytest.raises(plait.PlaitError, match="--overwrite"):
        invoke("predict", trained, source, "-o", out)
    with pytest.raises(plait.PlaitError, match="is the input"):
        invoke("predict", trained, out, "-o", out, "--overwrite")

    invoke("embed", trained, source, "-o", tmp_path / "out.npy")
    printed = [json.loads(line)["embedding"] for line in invoke("embed", trained, source).splitlines()]
    assert np.load(tmp_path / "out.npy").tolist() == printed
    assert np.shape(printed) == (25, 32)


def test_a_mistake_exits_2_with_no_traceback(encoder, tmp_path):
    done = command("train", tickets.write(tmp_path, encoder), "train.epocs=3", "-o", tmp_path / "run")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr == "Error: train: unknown key 'epocs'. Did you mean 'epochs'?\n"


def test_help_and_reading_a_config_import_no_torch():
    code = "import sys, plait.cli, plait.experiment.training; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_the_demo(monkeypatch, tmp_path):
    """On a smaller encoder than its own, to be quick."""
    small = ["model.text.pretrained=google/bert_uncased_L-2_H-128_A-2", "train.epochs=5"]
    train = plait.train
    monkeypatch.setattr(
        plait, "train", lambda *given, **named: train(*given, **named, overrides=small), raising=False
    )
    printed = invoke("demo", "-o", tmp_path)
    assert "73920/B-ORDER" in printed
    assert json.loads((tmp_path / "results.json").read_text())["test"]["intent"]["accuracy"] > 0.6
