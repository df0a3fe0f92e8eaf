"""The server, as a real process with a real client."""

import asyncio
import base64
import io
import json
import signal
from concurrent.futures import ThreadPoolExecutor, as_completed

import pytest
from PIL import Image
from support import media, tickets
from support.server import serving

import plait
from plait import PlaitError
from plait.deploy.api import request_type
from plait.deploy.batching import Batcher
from plait.deploy.server import cells

TEXTS = [row["text"] for row in tickets.rows(24, 3)]


@pytest.fixture(scope="module")
def server(trained):
    with serving(trained, "--max-body", "900000") as own:
        yield own


def test_concurrent_requests_get_their_own_answers(server, trained):
    (client, _), model = server, plait.load(trained)
    with ThreadPoolExecutor(12) as pool:
        answers = pool.map(
            lambda text: client.post("/predict", json={"rows": [text], "tasks": ["intent", "slots"]}), TEXTS
        )
    assert [own.json()["predictions"][0] for own in answers] == model.predict(TEXTS, ["intent", "slots"])
    (row,) = client.post(
        "/predict", json={"rows": [{"tokens": ["buy", "lamp"]}], "probabilities": True}
    ).json()["predictions"]
    assert row["intent_probabilities"] == pytest.approx(
        model.predict_proba([["buy", "lamp"]])[0]["intent"], abs=1e-5
    )
    assert client.post("/predict", json={"rows": []}).json() == {"predictions": []}
    assert client.get("/health").json()["status"] == "ok"


def test_the_docs_are_typed_from_the_model(server):
    schemas = server[0].get("/openapi.json").json()["components"]["schemas"]
    assert schemas["Row"]["properties"].keys() == {"text", "tokens"}
    assert schemas["Prediction"]["properties"]["intent"]["enum"] == ["order", "refund", "repair"]
    assert schemas["Prediction"]["properties"]["price"]["type"] == "number"


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ('{"rows": [{"txet": "a"}]}', 422, "txet"),
        ('{"rows": [{}]}', 422, "only empty rows"),
        ('{"rows": [{"text": "a"}, {}]}', 422, "Row 2 has other keys"),
        ('{"rows": [{"text": 5}]}', 422, "valid string"),
        ('{"rows": ["a"], "tasks": ["x"]}', 422, "'intent'"),
        ('{"rows": ["\\ud800"]}', 422, "hex escape"),
        ('{"rows": "/etc/hostname"}', 422, "list"),
        ("{", 422, "JSON"),
        ('{"rows": [' + '"a",' * 1000 + '"a"]}', 422, "at most 1000"),
        ('{"rows": ["' + "a" * 900_000 + '"]}', 413, "900,000 bytes"),
    ],
    ids=range(10),
)
def test_bad_input_gets_its_cause(server, body, status, cause):
    answer = server[0].post(
        "/predict", content=iter([body.encode()]), headers={"Content-Type": "application/json"}
    )
    assert (answer.status_code, cause in answer.json()["detail"]) == (status, True), answer.text


def test_a_full_queue_refuses_and_shutdown_finishes_what_it_has(trained):
    slow = {"rows": ["lamp " * 170] * 1000, "tasks": ["slots"]}
    with serving(trained, "--max-queue", "1000") as (client, process), ThreadPoolExecutor(2) as pool:
        answers = as_completed([pool.submit(client.post, "/predict", json=slow) for _ in range(2)])
        assert next(answers).result().status_code == 503
        process.send_signal(signal.SIGTERM)
        assert len(next(answers).result().json()["predictions"]) == 1000
        process.wait(30)


def test_one_bad_request_fails_alone_and_a_request_names_no_path(tmp_path):
    model, sizes = plait.train(media.config("image", {"stands": "classify"})), []
    Image.fromarray(media.pictures(1)["input"][0]).save(file := io.BytesIO(), "PNG")
    (tmp_path / "a.png").write_bytes(file.getvalue())
    contents = [file.getvalue()] * 3 + [str(tmp_path / "a.png").encode()] + [file.getvalue()] * 4
    asked = request_type(model.blueprint)(rows=[{"input": base64.b64encode(own)} for own in contents])
    predict = model.predict
    model.predict = lambda rows, *more, **named: sizes.append(len(rows)) or predict(rows, *more, **named)

    async def ask():
        batcher = Batcher(lambda: model)
        return await asyncio.gather(
            *(batcher.predict([cells(row)], None, False) for row in asked.rows), return_exceptions=True
        )

    answers = asyncio.run(ask())
    assert isinstance(answers.pop(3), PlaitError)
    assert answers == [predict(tmp_path / "a.png")] * 7
    assert sizes[0] == 8


def test_a_bare_string_is_a_text_and_never_a_path(encoder, tmp_path):
    config = media.config("image", {"stands": {"kind": "classify", "dataset": "data"}})
    config["datasets"]["texts"] = {"train": tickets.rows(9), "inputs": "tokens"}
    config["tasks"]["slots"], config["model"]["text"] = (
        {"kind": "tag", "dataset": "texts"},
        {"pretrained": encoder},
    )
    Image.fromarray(media.pictures(1)["input"][0]).save(tmp_path / "a.png")
    model = plait.train(config)

    async def ask(*rows):
        batcher = Batcher(lambda: model)
        return await asyncio.gather(*(batcher.predict([row], None, False) for row in rows))

    listed = {"tokens": '["buy", "the lamp"]'}
    (path,), (words,), _ = asyncio.run(ask(cells(str(tmp_path / "a.png")), listed, {"tokens": "buy lamp"}))
    assert path.keys() == {"words", "slots"}
    assert len(words["slots"]) == 2


def test_a_table_cell_keeps_the_type_that_it_was_sent_as():
    rows = {"code": ["a", "b"] * 10, "size": list(range(20)), "y": ["no", "yes"] * 10}
    dataset = {"train": rows, "inputs": {"code": "category", "size": "number"}}
    config = {"datasets": {"rows": dataset}, "tasks": {"y": {"kind": "classify"}}, "train": {"steps": 1}}
    sent = [{"code": own, "size": 2.5} for own in ("01", "true", True, 1, 1.0, 2**53 + 1, None)]
    asked = request_type(plait.train(config).blueprint).model_validate_json(json.dumps({"rows": sent}))
    assert repr(asked.rows) == repr(sent)
