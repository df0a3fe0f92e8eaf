"""Prompts, written answers and their scores."""

import json

import numpy as np
import pytest
import sacrebleu
import torch
import transformers
from rouge_score.rouge_scorer import RougeScorer
from support import models, runs, tickets

import plait
from plait import PlaitError
from plait.inputs.text.writing import drawn
from plait.tasks import overlap

PROMPTS = ["buy", "please return the old lamp", "hello hello again", "fix my red sofa cover now thanks"]


@pytest.mark.parametrize("architecture", ["gpt2", "llama"])
def test_greedy_text_is_the_stock_models_for_any_batch(architecture, tmp_path):
    name = models.save(architecture, tmp_path, transformers.AutoModelForCausalLM)
    stock, tokenizer = (
        own.from_pretrained(name) for own in (transformers.AutoModelForCausalLM, transformers.AutoTokenizer)
    )
    expected = []
    for prompt in PROMPTS:
        ids = torch.tensor([tokenizer.encode(prompt)])
        written = stock.generate(ids, max_new_tokens=6, do_sample=False, suppress_tokens=[0, 1, 3])
        expected.append(tokenizer.decode(written[0], skip_special_tokens=True))
    model = plait.pretrained(name)
    assert (
        model.generate(PROMPTS, max_tokens=6)
        == model.generate(PROMPTS, max_tokens=6, batch_size=1)
        == expected
    )


def test_sampling_follows_its_seed_and_leaves_torchs_alone(decoder):
    model = plait.pretrained(decoder)
    state = torch.get_rng_state()
    first, again, other = (
        model.generate(PROMPTS, temperature=1, seed=seed, max_tokens=5) for seed in (1, 1, 2)
    )
    assert first == again != other
    assert model.generate(PROMPTS, temperature=1, seed=1, max_tokens=5, batch_size=1) == first
    assert torch.equal(state, torch.get_rng_state())
    assert model.generate(PROMPTS, temperature=1, top_p=1e-6, max_tokens=5) == model.generate(
        PROMPTS, max_tokens=5
    )


@pytest.mark.parametrize("top_p", [0.3, 0.6, 0.8, 1.0])
def test_draws_have_the_chances_of_the_librarys_top_p(top_p):
    chances = torch.tensor([[0.1, 0.0, 0.4, 0.05, 0.3, 0.15, 0.0]])
    expected = transformers.TopPLogitsWarper(top_p)(None, chances.log()).softmax(1)[0]
    tokens = drawn(chances.repeat(20_000, 1), top_p, 0, np.arange(20_000), 3)
    shares = tokens[:, 0].bincount(minlength=7) / 20_000
    assert shares.tolist() == pytest.approx(expected.tolist(), rel=0.1)


def test_a_long_prompt_is_read_from_its_end_and_returned_whole(decoder, capsys):
    long = " ".join(tickets.WORDS * 9)
    (text,) = plait.pretrained(decoder).generate([long], max_tokens=4)
    assert text.startswith(long)
    assert "are cut to their last 62 tokens" in capsys.readouterr().err


def laid_out(decoder, rows, inputs="text", max_length=None, **task):
    config = tickets.single(decoder, rows, {"kind": "generate", "label_weight": "even", **task}, inputs)
    config["model"]["text"]["max_length"] = max_length
    workload = runs.workload(config)
    targets = workload.examples["data"]["train"].parts[0].lessons["label"].targets
    return workload, transformers.AutoTokenizer.from_pretrained(decoder), targets.values[:, 0].tolist()


def test_a_template_is_tokenised_as_its_whole_text_would_be(decoder):
    rows = {"a": ["old lamp"], "b": ["sofa"], "label": ["thanks again"]}
    _, tokenizer, ids = laid_out(
        decoder, rows, {"a": "text", "b": "text"}, template="buy {b} {{now}}, fix {a}:"
    )
    assert ids == tokenizer.encode("buy sofa {now}, fix old lamp: thanks again</s>")


def test_trimming_cuts_the_input_and_never_the_task_token_or_the_answer(decoder, capsys):
    rows = {"text": ["buy" + " old" * 30], "label": ["red sofa cover"]}
    workload, tokenizer, ids = laid_out(decoder, rows, max_length=12)
    token = workload.blueprint.tasks["label"].token
    assert ids == [*tokenizer.encode("buy old old old old"), token, *tokenizer.encode(" red sofa cover</s>")]
    assert token == len(tokenizer)
    assert "1 of 1 rows are cut to fit 12 tokens" in capsys.readouterr().err


def test_several_references_are_all_trained_on_and_score_one_answer(decoder):
    listed = [{"text": "buy", "label": ["the lamp", "the lamp", "my sofa"]}, {"text": "fix", "label": []}]
    apart = [{"text": "buy", "label": label} for label in listed[0]["label"]]
    assert laid_out(decoder, listed)[2] == laid_out(decoder, apart)[2]
    model = plait.train(
        tickets.single(decoder, listed, "generate", steps=40, optimizer={"learning_rate": 1e-2})
    )
    assert model.predict(["buy"]) == [{"label": "the lamp"}]
    for rows in (listed, apart):
        assert model.evaluate(rows)["label"]["exact_match"] == model.evaluate(rows)["label"]["chrf"] == 1


def test_overlap_scores():
    texts = ["The cat sat on the mat today.", "A dog ran far away from home"]
    references = [["The cat sat on a mat today.", "A cat was sitting"], ["The dog ran far away, from us"]]
    streams = [[references[0][0], references[1][0]], [references[0][1], None]]
    assert overlap.chrf(texts, references) == pytest.approx(sacrebleu.corpus_chrf(texts, streams).score / 100)
    assert overlap.bleu(texts, references) == pytest.approx(sacrebleu.corpus_bleu(texts, streams).score / 100)
    best = [
        RougeScorer(["rougeL"]).score_multi(own, text)["rougeL"]
        for text, own in zip(texts, references, strict=True)
    ]
    assert overlap.rouge_l(texts, references) == pytest.approx((best[0].fmeasure + best[1].fmeasure) / 2)


def test_tasks_on_one_text_are_told_apart_and_the_command_writes(decoder, tmp_path):
    config = tickets.single(decoder, tickets.rows(200), "generate", name="reply", steps=120)
    config["tasks"] |= {"intent": {"kind": "class_token", "label_weight": 0.8}, "lm": "language_model"}
    config["train"]["optimizer"] = {"learning_rate": 1e-2}
    model = plait.train(config, tmp_path / "run")
    assert model.predict(["please fix sofa now"]) == [{"reply": "fix the sofa", "intent": "repair"}]
    assert sum(model.predict_proba(["fix sofa"])[0]["intent"].values()) == pytest.approx(1)
    assert {"input_loss", "target_loss"} < runs.log(tmp_path / "run")[-1]["tasks"]["intent"].keys()

    assert runs.invoke("generate", tmp_path / "run", "-p", "buy lamp", "--task", "reply") == "buy the lamp\n"
    (tmp_path / "rows.txt").write_text("buy lamp\nfix chair\n")
    lines = runs.invoke("generate", tmp_path / "run", tmp_path / "rows.txt", "--task", "reply").splitlines()
    assert list(map(json.loads, lines)) == [{"reply": "buy the lamp"}, {"reply": "fix the chair"}]
    for call, message in [
        (lambda: model.generate(["a"]), "Name one: 'reply', 'lm'"),
        (lambda: model.generate(["a"], "intent"), "writes no text"),
        (lambda: model.predict(["a"], "lm"), "Use `generate`"),
        (lambda: model.generate(["a"], "lm", temperature=-1), "temperature: .* greater than or equal to 0"),
    ]:
        with pytest.raises(PlaitError, match=message):
            call()


@pytest.mark.parametrize(
    ("model", "task", "message"),
    [
        ("encoder", {}, "needs a causal decoder, and .* is bidirectional"),
        ("decoder", {"template": "Say {txet}"}, "Did you mean 'text'"),
        ("decoder", {"template": "Say {text"}, "template: "),
        ("decoder", {"template": "Say it"}, "names no input"),
        ("decoder", {"target": "long"}, "row 1, column 'long': the answer .* leave no room in 66 tokens"),
    ],
)
def test_mistakes(model, task, message, request):
    rows = {"text": ["a"], "label": ["b"], "long": ["lamp " * 70]}
    with pytest.raises(PlaitError, match=message):
        plait.train(tickets.single(request.getfixturevalue(model), rows, {"kind": "generate", **task}))


def test_a_bidirectional_model_embeds_untrained_but_does_not_write(encoder):
    model, stock = plait.pretrained(encoder), transformers.AutoModel.from_pretrained(encoder).eval()
    ids = transformers.AutoTokenizer.from_pretrained(encoder)("buy a lamp", return_tensors="pt")
    assert model.embed(["buy a lamp"]) == pytest.approx(stock(**ids)[0].mean(1).detach().numpy(), abs=1e-5)
    with pytest.raises(PlaitError, match="bidirectional"):
        model.generate(["buy"])


def test_every_input_of_a_written_task_is_read_as_text(decoder):
    rows = {"a": ["old lamp"] * 30, "b": ["sofa"] * 30, "c": [7] * 30, "label": ["thanks"] * 30}
    _, tokenizer, ids = laid_out(decoder, rows, list("abc"), template="{a} {b} {c}:")
    assert tokenizer.decode(ids).startswith("old lamp sofa 7: thanks")


def test_a_language_models_unit_does_not_merge_the_rows_to_predict(decoder, tmp_path):
    (tmp_path / "a.txt").write_text("buy lamp\nfix sofa\nreturn chair\n")
    config = tickets.single(decoder, tickets.rows(9), {"kind": "classify", "dataset": "data"}, name="intent")
    config["datasets"]["plain"] = {"train": tmp_path / "a.txt", "unit": "block"}
    config["tasks"]["lm"] = {"kind": "language_model", "dataset": "plain"}
    model = plait.train(config)
    assert (len(model.predict(tmp_path / "a.txt")), model.evaluate(tmp_path / "a.txt")["lm"]["rows"] > 0) == (
        3,
        True,
    )
    with pytest.raises(PlaitError, match="put it in a list"):
        model.generate("buy the lamp " * 30)


def test_a_model_that_rescales_its_logits_embeds_but_is_never_scored(tmp_path, monkeypatch):
    monkeypatch.setitem(models.ARCHITECTURES, "cohere", ("bare", models.SIZES | {"logit_scale": 0.25}))
    folder = models.save("cohere", tmp_path / "stock", transformers.AutoModelForCausalLM)
    plait.pretrained(folder).save(tmp_path / "saved")
    model = plait.load(tmp_path / "saved")
    inputs = transformers.AutoTokenizer.from_pretrained(folder)("buy the lamp", return_tensors="pt")
    states = transformers.AutoModel.from_pretrained(folder)(inputs["input_ids"]).last_hidden_state
    assert model.embed(["buy the lamp"])[0] == pytest.approx(states[0, -1].detach().numpy(), abs=1e-4)
    with pytest.raises(plait.PlaitError, match="cohere rescales its logits"):
        model.evaluate(["buy the lamp"])
