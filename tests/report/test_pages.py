"""What the pages hold, read without a browser."""

import json
import re
import subprocess
import sys
from html import unescape

import pytest
from report.folders import write_comparison, write_log, write_run

from plait import PlaitError
from plait.report import write_report


def page(folder):
    """Without the scripts at its end."""
    return write_report(folder).read_text(encoding="utf-8").partition("<script>")[0]


def sections(html):
    return dict(re.findall(r'<section id="(\w+)">(.*?)</section>', html, re.S))


def words(html):
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", html)).split())


def figures(html):
    return [json.loads(text) for text in re.findall(r'<script type="application/json">(.*?)</script>', html)]


def line(step, split="train", datasets=None, **tasks):
    return {
        "step": step,
        "split": split,
        "seconds": 1,
        "rows": step,
        "tasks": tasks,
        "datasets": datasets or {},
    }


def test_sections_without_data_are_left_out(tmp_path):
    write_run(tmp_path, tasks=["only"], per_class={}, confusions={"test": {"only": []}}, mistakes={})
    assert list(sections(page(tmp_path))) == ["scores", "curves", "config"]
    assert write_report(tmp_path) == tmp_path / "report.html"


def test_the_policy_forbids_requests(tmp_path):
    policy = re.search(r'Content-Security-Policy" content="(.*?)"', page(write_run(tmp_path)))[1]
    assert unescape(policy).startswith("default-src 'none'; script-src 'sha256-")


def test_an_unfinished_run_shows_its_newest_validation(tmp_path):
    (write_run(tmp_path, tasks=["a"]) / "results.json").unlink()
    scores = [line(step, "validation", a={"accuracy": step / 100, "rows": 50}) for step in (10, 20)]
    write_log(tmp_path, [*scores, line(30, a={"loss": 1.0})])
    with (tmp_path / "metrics.jsonl").open("ab") as log:
        log.write('{"step": 40, "tasks": {"é'.encode()[:-1])
    html = page(tmp_path)
    assert "at step 30 of 400" in html
    assert "from step 20" in html and "a accuracy 0.2000 50" in words(html)
    assert all(figure["layout"]["shapes"] == [] for figure in figures(html))


@pytest.mark.parametrize("missing", [[], ["metrics.jsonl", "config.yaml"]])
def test_a_run_that_has_only_begun(tmp_path, missing):
    write_log(write_run(tmp_path), [])
    for name in ["results.json", *missing]:
        (tmp_path / name).unlink()
    html = page(tmp_path)
    assert "at step 0 of 400" in html and set(sections(html)) <= {"config"}


def test_a_run_that_was_not_evaluated(tmp_path):
    (write_run(tmp_path) / "results.json").write_text('{"step": 400}')
    html = page(tmp_path)
    assert "not evaluated" in html and "curves" in sections(html)


def test_a_long_log_is_thinned_by_averaging(tmp_path):
    write_run(tmp_path, tasks=["a"])
    train = [line(step, a={"loss": 1 + step % 2}) for step in range(1, 100_000 - 1)]
    write_log(tmp_path, [*train, *(line(step, "validation", a={"loss": 3}) for step in (99_998, 99_999))])
    training, validation = figures(page(tmp_path))[0]["data"]
    assert len(training["y"]) == 400 and set(training["y"]) == {1.5}
    assert validation["x"] == [99_998, 99_999]


def test_curves_skip_absent_tasks_and_values_that_are_not_finite(tmp_path):
    write_run(tmp_path, tasks=["a"], test={"a": {"accuracy": float("nan")}})
    losses = [{"a": {"loss": 2.0}}, {}, {"a": {"loss": float("inf")}}, {"a": {"loss": 1.0}}]
    write_log(tmp_path, [line(step, **tasks) for step, tasks in enumerate(losses, start=1)])
    [curve] = figures(page(tmp_path))[0]["data"]
    assert (curve["x"], curve["y"]) == ([1, 4], [2, 1])


def test_shares_are_those_of_each_interval(tmp_path):
    totals = [line(10, datasets={"a": 30, "b": 10}), line(20, datasets={"a": 30, "b": 50})]
    write_log(write_run(tmp_path), totals)
    a, b = figures(sections(page(tmp_path))["mixture"])[0]["data"]
    assert (a["x"], a["y"], b["y"]) == ([0, 10, 20], [0.75, 0.75, 0], [0.25, 0.25, 1])


def test_each_task_shows_its_test_classes_or_else_its_validation_classes(tmp_path):
    def scores(f1, support=5):
        return {"precision": f1, "recall": f1, "f1": f1, "support": support}

    classes = {"good": scores(0.9), "absent": scores(0.0, support=0), "bad": scores(0.1)}
    per_class = {"validation": {"a": {"unseen": scores(0.5)}, "b": classes}, "test": {"a": classes}}
    shown = words(sections(page(write_run(tmp_path, ["a", "b"], per_class=per_class)))["classes"])
    assert "a test split" in shown and "b validation split" in shown
    assert re.findall("good|absent|bad|unseen", shown) == ["bad", "good", "absent"] * 2


def test_mistakes_of_every_kind_of_target(tmp_path):
    pairs = [(1.5, 20.123456789), (True, False), (["x", "y"], []), (7, "007")]
    rows = [{"text": "", "where": "row 1", "actual": a, "predicted": p, "confidence": None} for a, p in pairs]
    shown = words(sections(page(write_run(tmp_path, ["a"], mistakes={"test": {"a": rows}})))["mistakes"])
    assert "largest errors first" in shown and "Confidence" not in shown
    assert shown.endswith("row 1 1.5 20.1235 row 1 true false row 1 x, y (none) row 1 7 007")


def test_better_is_to_the_right_whichever_way_a_metric_runs(tmp_path):
    accuracy, perplexity = figures(sections(page(write_comparison(tmp_path)))["verdicts"])
    assert accuracy["layout"]["xaxis"]["range"][1] > 0 > perplexity["layout"]["xaxis"]["range"][1]
    assert perplexity["data"][0]["x"] == [-5.5, -4, -2.5]


def test_a_comparison_without_affinity_or_suggestion(tmp_path):
    path = write_comparison(tmp_path) / "comparison.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"affinity": None, "suggestion": None}))
    assert list(sections(page(tmp_path))) == ["verdicts", "costs", "runs"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("notes.txt", "", "holds no run or comparison"),
        ("run.json", '{"mine": 1}', "holds no run or comparison"),
        ("comparison.json", '{"mine": 1}', "Plait did not write"),
        ("comparison.json", "{", "comparison.json is damaged"),
    ],
)
def test_other_folders_are_refused_and_left_alone(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(PlaitError, match=message):
        write_report(tmp_path)
    assert (tmp_path / "report.html").read_text() == "mine"


@pytest.mark.parametrize("name", ["missing", "run.json"])
def test_what_is_no_folder_is_refused(tmp_path, name):
    with pytest.raises(PlaitError, match="is not a folder"):
        write_report(write_run(tmp_path) / name)


def test_a_damaged_log_line_is_named(tmp_path):
    (write_run(tmp_path) / "metrics.jsonl").write_text(json.dumps(line(1)) + "\n{oops\n")
    with pytest.raises(PlaitError, match=r"metrics\.jsonl line 2 is damaged"):
        write_report(tmp_path)


def test_no_heavy_library_is_imported(tmp_path):
    code = (
        "import pathlib, sys, plait.report; plait.report.write_report(pathlib.Path(sys.argv[1]));"
        "assert not {'torch', 'polars', 'numpy', 'plotly'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, write_run(tmp_path)], check=True)
