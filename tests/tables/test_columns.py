"""Numbers and categories as they come."""

import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from support import customers, runs

import plait
from plait import PlaitError
from plait.data.read import read_table
from plait.inputs import INPUT_KINDS, infer_kind
from plait.inputs.hashing import checksums, mixed
from plait.inputs.table.categories import Categories
from plait.inputs.table.numbers import Numbers
from plait.inputs.table.survey import Survey


def fitted(values):
    return Numbers.fit(np.array(values, float)[:, None], gaps=False)


def test_a_column_of_mostly_zeros_keeps_its_other_bins():
    rest = np.random.default_rng(0).lognormal(8, 1, 700)
    values = np.concatenate([np.zeros(9200), np.full(100, 99_999), rest])
    ids = fitted(values).ids(values[:, None])
    assert len(set(ids[:9200])) == len(set(ids[9200:9300])) == 1
    assert not {ids[0], ids[9200]} & set(ids[9300:])
    assert set(np.bincount(ids[9300:])[1:]) <= {49, 50, 51}
    assert (np.diff(ids[9300:][np.argsort(rest)]) >= 0).all()


def test_rounding_does_not_change_a_bin():
    assert len(set(fitted([0.3] * 9 + [1, 2]).ids(np.array([[0.3], [0.1 + 0.2]])))) == 1


def test_ordinary_numbers_are_standardised_and_an_outlier_changes_nothing():
    values = np.random.default_rng(0).uniform(10, 20, 1000)
    expected = (values - values.mean()) / values.std()
    scores = fitted([*values, 1e300]).standardised(np.array([*values, 1e300, -1e308])[:, None])[:, 0]
    assert scores[:-2] == pytest.approx(expected, abs=0.02)
    assert 4 < scores[-2] < 1000 and -1000 < scores[-1] < -4


def test_constant_empty_and_missing_values():
    assert fitted([7, 7]).standardised(np.array([[7.0], [9], [np.nan]])).tolist() == [[0], [0], [0]]
    assert fitted([np.nan]).standardised(np.array([[3.0]])).tolist() == [[0, 0]]
    gaps = fitted([1, 3, np.nan])
    assert gaps.standardised(np.array([[3], [np.nan]])).tolist() == [[1, 0], [0, 1]]
    assert gaps.ids(np.array([[np.nan], [2]])).tolist() == [0, 1]


def counted(cells):
    return next(Survey([{"x": categories(cells)}]).categories())[1]


def categories(cells):
    return INPUT_KINDS["category"].read(read_table({"x": cells}, [])["x"])


def test_rare_unseen_and_respelt_categories():
    known = Categories.fit(counted(["Red", "Red", "1", "1", "NA", "NA", "once", None]), 2, 10, None)
    assert known.known == ["1", "NA", "Red"]
    assert known.ids(categories([" red ", "1.0", "NA", "once", "never", "", None])).tolist() == [
        4,
        2,
        3,
        1,
        1,
        0,
        0,
    ]
    assert known.ids(categories([1.0, None])).tolist() == [2, 0]


def test_hashes_never_change():
    """The first is SplitMix64's published first output, and the second is CRC-32's check value."""
    assert mixed(0).tolist() == [0xE220A8397B1DCDAF]
    assert checksums(["123456789"]).tolist() == [0xCBF43926]
    many = Categories.fit(counted(list("abcd")), 1, 3, 1000)
    assert many.ids(categories(["123456789", None])).tolist() == [2 + int(mixed(0xCBF43926)[0]) % 1000, 0]


@pytest.mark.parametrize(
    ("cells", "alone", "kind"),
    [
        (["1.5", "2", "", "oops"], False, "number"),
        ([[0.5, 1.5], [2.0, 1.0]], False, "number"),
        (["NA"] * 9 + ["1.5", "2.5"], False, "number"),
        (["$4.50", "$12.00"], False, "number"),
        (["[0.5, 1.5]", "[2, -1]"], False, "number"),
        (["2024-01-05", "2024-02-06"], False, "category"),
        (["see shot.png", "my card broke", "where is it"], True, "text"),
        ([["about", "~5", "km"]], True, "words"),
        (["02134", "10001"], False, "category"),
        ([True, False], False, "category"),
        (["Never married", "Married in church"] * 20, False, "category"),
        (["my card broke", "where is it", "what a day"], False, "text"),
        (["我的卡坏了", "它在哪里", "多好的一天"], False, "text"),
        (["hello", "bye"], True, "text"),
        ([["a", "b"]], True, "words"),
        ([None, "photos/1.JPG"], True, "image"),
        (["a.flac"], False, "audio"),
        (np.zeros((2, 8, 8), np.uint8), True, "image"),
        (np.zeros((2, 6, 8, 8), np.uint8), True, "video"),
    ],
)
def test_kinds_are_inferred(cells, alone, kind):
    assert infer_kind(read_table({"x": cells}, []), "x", alone) == kind


def test_a_star_takes_the_other_columns_but_never_targets_or_weights():
    frame = customers.rows(60).with_columns(id=pl.int_range(60), w=1.0)
    dataset = {
        "inputs": {"*": "category", "AGE": "number"},
        "exclude": ["id", "balance"],
        "sample_weight": "w",
    }
    inputs = runs.workload(customers.config(frame, dataset)).blueprint.datasets["people"].inputs
    assert inputs == {"plan": "category", "region": "category", "AGE": "number"}
    with pytest.raises(PlaitError, match="Did you mean 'balance'"):
        runs.workload(customers.config(frame, dataset | {"exclude": "balanse"}))


def test_only_training_rows_are_learnt_from():
    held_out = customers.rows(100, 1).with_columns(age=1000, plan=pl.lit("gold"))
    learnt = (
        runs.workload(customers.config(dataset={"validation": held_out})).blueprint.modalities["table"].learnt
    )
    assert learnt.categories["plan"].known == customers.PLANS
    assert learnt.numbers["age"].mean == pytest.approx([customers.rows(400)["age"].mean()], abs=0.1)


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("age", "forty", "'forty' is not a number"),
        ("age", "nan", "'nan' is not a number"),
        ("balance", "inf", "'inf' is infinite"),
        ("balance", "1e999", "'1e999' is infinite"),
        ("w", "-1", "a sample weight must be"),
        ("w", "", "a sample weight must be"),
        ("w", "inf", "'inf' is infinite"),
    ],
)
def test_bad_cells_name_their_file_line_and_column(tmp_path, column, cell, message):
    frame = customers.rows(9).with_columns(w=1).cast(pl.String)
    frame[4, column] = cell
    frame.write_csv(tmp_path / "people.csv")
    with pytest.raises(PlaitError, match=f"people.csv line 6, column '{column}': {message}"):
        plait.train(customers.config(tmp_path / "people.csv", {"sample_weight": "w"}))


def test_prediction_takes_gaps_and_unseen_categories_and_imports_no_transformers(tmp_path):
    model = plait.train(
        customers.config(table={"wide": True, "crosses": [["plan", "age"]]}, steps=20), tmp_path
    )
    rows = [
        {"age": None, "balance": 1e15, "plan": "gold", "region": None},
        customers.rows(1).row(0, named=True),
    ]
    assert np.isfinite([row["spend"] for row in model.predict(rows)]).all()
    script = (
        f"import plait, sys; model = plait.load({str(tmp_path)!r})\n"
        f"print(model.predict({rows!r}), 'transformers' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout == f"{model.predict(rows)} False\n"
    assert "1 of 2 rows have an unseen 'plan' ('gold')" in done.stderr


def test_a_held_out_share_takes_rows_and_not_whole_combinations_of_categories():
    config = customers.config(dataset={"inputs": ["plan", "region"], "validation": 0.2})
    for split in runs.workload(config).examples["people"].values():
        assert split.tables[0].frame.n_unique(["plan", "region"]) == 12


def test_datasets_agree_on_a_columns_spelling_and_kind():
    config, rows = customers.config(dataset={"inputs": ["age", "plan", "region"]}), customers.rows(100, 1)
    shouted = rows.rename(str.upper)
    config["datasets"] |= {
        name: {"validation": own, "inputs": ["AGE", "PLAN", "REGION"]}
        for name, own in [("same", shouted), ("ageless", shouted.with_columns(AGE=None))]
    }
    config["tasks"] = {"leaves": {"kind": "classify", "dataset": list(config["datasets"])}}
    scores = plait.train(config).results["validation"]["leaves"]
    assert scores["same/loss"] == scores["people/loss"] != scores["ageless/loss"]
