"""Exported models give the trained one's outputs."""

import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
import torch
import transformers
from support import customers, media, runs, tickets

import plait
from plait import PlaitError

ROWS = [*tickets.rows(9, 5), {"text": " ".join(tickets.WORDS * 9), "tokens": tickets.WORDS * 9}]


def assert_same(actual, expected):
    """Nested predictions, whose numbers are equal up to rounding."""
    if isinstance(expected, dict):
        assert list(actual) == list(expected)
        actual, expected = list(actual.values()), list(expected.values())
    if isinstance(expected, list):
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
    else:
        assert actual == (
            pytest.approx(expected, rel=1e-4, abs=1e-4) if isinstance(expected, float) else expected
        )


@pytest.fixture(scope="module")
def exported(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported") / "onnx"
    runs.invoke("export", trained, "--to", "onnx", "-o", folder)
    return folder


def test_onnx_predicts_embeds_and_scores_alike(trained, exported):
    model, graph = plait.load(trained), plait.load(exported)
    for batch_size in (None, 1):
        assert_same(
            graph.predict(ROWS, probabilities=True, batch_size=batch_size),
            model.predict(ROWS, probabilities=True),
        )
    assert_same(graph.predict([ROWS[-1]["text"], ""]), model.predict([ROWS[-1]["text"], ""]))
    np.testing.assert_allclose(graph.embed(ROWS), model.embed(ROWS), atol=1e-4)
    for task, scores in model.evaluate(ROWS).items():
        assert graph.evaluate(ROWS)[task] == pytest.approx(
            {k: v for k, v in scores.items() if k != "loss"}, rel=1e-4
        )


def test_an_exported_model_needs_no_torch(trained, exported):
    data = trained.parent / "commands-test.jsonl"
    script = (
        "import sys; sys.modules.update(torch=None, transformers=None)\n"
        "import plait.deploy.server; from plait.cli.commands import app\n"
        f"app(['predict', {str(exported)!r}, {str(data)!r}], standalone_mode=False)\n"
        f"app(['evaluate', {str(exported)!r}, '--data', {str(data)!r}], standalone_mode=False)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert_same(json.loads(done.stdout.splitlines()[0]), plait.load(trained).predict(data)[0])


def test_int8_reports_its_changes(trained, tmp_path):
    measures = plait.export(trained, tmp_path / "small", quantize="int8", tasks="intent")
    assert (
        measures["float32"]["intent accuracy"]
        == json.loads((trained / "results.json").read_text())["test"]["intent"]["accuracy"]
    )
    assert measures["int8"]["intent accuracy"] == pytest.approx(
        measures["float32"]["intent accuracy"], abs=0.05
    )
    assert measures["int8"]["ms for one row"] > 0
    small, whole = (plait.load(own).embed(ROWS) for own in (tmp_path / "small", trained))
    assert 1e-4 < np.abs(small - whole).max() < 0.2
    np.testing.assert_allclose(plait.load(tmp_path / "small").embed(ROWS, batch_size=1), small, atol=1e-6)


def test_a_mixed_model_with_a_body_a_wide_part_and_adapters(decoder, tmp_path):
    rows = customers.rows(30).hstack(pl.DataFrame(tickets.rows(30)).select("text", "things"))
    config = customers.config(
        rows, {"validation": None}, {"wide": True, "crosses": [["plan", "age"]]}, "ple", steps=4
    )
    config["datasets"]["texts"] = {"train": rows, "validation": None, "inputs": ["text", "plan"]}
    config["tasks"] = {
        "leaves": {"kind": "classify", "dataset": ["people", "texts"]},
        "things": {"kind": "spans", "dataset": "texts", "crf": True},
        "lm": {"kind": "language_model", "dataset": "texts"},
    }
    config["model"]["text"] = {"pretrained": decoder, "lora": 2}
    model = plait.train(config, tmp_path / "run")
    plait.export(tmp_path / "run", tmp_path / "onnx")
    for data in (rows, rows.drop("text"), rows.select("text", "plan")):
        assert_same(
            plait.load(tmp_path / "onnx").predict(data, probabilities=True),
            model.predict(data, probabilities=True),
        )


def test_windows_and_tables(encoder, tmp_path):
    long = tickets.single(encoder, ROWS[:9], {"kind": "regress", "windows": True}, name="price")
    for config, rows in [
        (long, ROWS),
        (customers.config(table={"numbers": "standard"}, body="mmoe"), customers.rows(7)),
    ]:
        model = plait.train(config, tmp_path / "run", restart=True)
        plait.export(tmp_path / "run", tmp_path / "onnx", overwrite=True)
        assert_same(plait.load(tmp_path / "onnx").predict(rows), model.predict(rows))


def test_what_cannot_be_exported_is_refused_by_name(trained, decoder, tmp_path):
    plait.train(tickets.single(decoder, ROWS[:4], "generate", name="reply"), tmp_path / "writer")
    plait.train(media.config("image", {"stands": "classify"}), tmp_path / "viewer")
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/notes.txt").touch()
    for run, folder, options, message in [
        (tmp_path / "writer", "out", {}, "'reply' is of the kind generate"),
        (tmp_path / "viewer", "out", {}, "this model reads image"),
        (tmp_path / "viewer", "out", {"to": "huggingface"}, "has none"),
        (trained, "out", {"tasks": "intnet"}, "Did you mean 'intent'"),
        (trained, "out", {"to": "onxx"}, "Did you mean 'onnx'"),
        (trained / "model", "out", {"quantize": "int8"}, "Name a file with --data"),
        (trained, "mine", {"overwrite": True}, "is no model"),
        (tmp_path / "writer", "writer/model", {"overwrite": True}, "holds the trained model"),
    ]:
        with pytest.raises(PlaitError, match=message):
            plait.export(run, tmp_path / folder, **options)
    assert not (tmp_path / "out").exists()


def test_sentence_transformers_gives_the_features_and_row_tasks(trained, tmp_path):
    from sentence_transformers import SentenceTransformer

    model, texts = plait.load(trained), [row["text"] for row in ROWS]
    found = {}
    for task in (None, "intent", "price"):
        plait.export(trained, tmp_path / str(task), "huggingface", tasks=task)
        found[task] = SentenceTransformer(str(tmp_path / str(task)), device="cpu").encode(texts)
    np.testing.assert_allclose(found[None], model.embed(texts), atol=1e-4)
    chances = [list(row["intent"].values()) for row in model.predict_proba(texts, "intent")]
    np.testing.assert_allclose(torch.tensor(found["intent"]).softmax(1), chances, atol=1e-4)
    np.testing.assert_allclose(
        found["price"][:, 0], [row["price"] for row in model.predict(texts, "price")], rtol=1e-5
    )
    assert '"accuracy"' in (tmp_path / "intent/README.md").read_text()


def test_transformers_gives_the_tags(trained, tmp_path):
    plait.export(trained, tmp_path, "huggingface", tasks="slots")
    stock, tokenizer = (
        own.from_pretrained(tmp_path)
        for own in (transformers.AutoModelForTokenClassification, transformers.AutoTokenizer)
    )
    words = ROWS[0]["tokens"]
    chances = (
        stock(**tokenizer(words, is_split_into_words=True, return_tensors="pt")).logits[0, 1:-1].softmax(1)
    )
    named = [dict(zip(stock.config.id2label.values(), own, strict=True)) for own in chances.tolist()]
    assert_same(named, plait.load(trained).predict_proba([words], "slots")[0]["slots"])


def test_transformers_writes_the_same_text_with_the_adapters_merged(decoder, tmp_path):
    config = tickets.single(
        decoder, ROWS[:9], "generate", name="reply", steps=30, optimizer={"learning_rate": 0.02}
    )
    config["model"]["text"]["lora"] = 4
    model = plait.train(config, tmp_path / "run")
    plait.export(tmp_path / "run", tmp_path / "out", "huggingface", tasks="reply")
    stock, tokenizer = (
        own.from_pretrained(tmp_path / "out")
        for own in (transformers.AutoModelForCausalLM, transformers.AutoTokenizer)
    )
    task = model.blueprint.tasks["reply"]
    ids = tokenizer(f"</s>{ROWS[0]['text']}<|plait:{task.token}|>", return_tensors="pt")
    written = stock.generate(**ids, max_new_tokens=task.max_tokens)[0, ids["input_ids"].shape[1] :]
    assert (
        tokenizer.decode(written, skip_special_tokens=True).removeprefix(" ")
        == model.generate([ROWS[0]["text"]])[0]
    )


@pytest.mark.parametrize("name", ["model.onnx", "model.onnx.data", "plait.json", "tokenizer.json"])
def test_a_damaged_file_is_named(exported, tmp_path, name):
    for path in exported.iterdir():
        (tmp_path / path.name).write_bytes(path.read_bytes()[: 200 if path.name == name else None])
    with pytest.raises(PlaitError, match=f"{name}.* damaged"):
        plait.load(tmp_path)


def test_a_folder_cannot_choose_code(trained, tmp_path):
    plait.load(trained).save(tmp_path)
    manifest = json.loads((tmp_path / "plait.json").read_text())
    planted = {
        "auto_map": {"AutoModel": "planted.Model"},
        "_attn_implementation": "planted",
        "attn_implementation": "planted",
    }
    manifest["modalities"]["text"]["architecture"]["config"] |= planted
    (tmp_path / "plait.json").write_text(json.dumps(manifest))
    (tmp_path / "planted.py").write_text("raise SystemExit")
    assert plait.load(tmp_path).predict(ROWS) == plait.load(trained).predict(ROWS)


def test_overwriting_spares_a_users_files_and_trained_models(trained, tmp_path):
    for overwrite in (False, True):
        plait.export(trained, tmp_path / "out", "huggingface", overwrite=overwrite)
    (tmp_path / "out/.git").mkdir()
    plait.load(trained).save(tmp_path / "model")
    for folder, message in [("out", r"also holds '\.git'"), ("model", "holds a trained model")]:
        with pytest.raises(PlaitError, match=message):
            plait.export(trained, tmp_path / folder, "huggingface", overwrite=True)
