from datetime import date
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

from plait.data.formats.choice import FileOptions
from plait.data.keys import label_key
from plait.data.read import read_table
from plait.errors import PlaitError

NAN = float("nan")
DTYPES = [
    *(
        pl.Null,
        pl.String,
        pl.Int8,
        pl.Float32,
        pl.Boolean,
        pl.Date,
        pl.Object,
        pl.Categorical,
        pl.Enum(["a"]),
    ),
    *(pl.List(pl.Null), pl.List(pl.Float64), pl.Array(pl.Int64, 2), pl.Struct({"a": pl.Int64})),
]


def column(cells, dtype=None, **keys):
    source = {"x": cells} if dtype is None else pl.Series("x", cells, dtype=dtype).to_frame()
    return read_table(source, ["x"], FileOptions(**keys))["x"]


@pytest.mark.parametrize("rows", [0, 2])
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_a_column_with_no_values(dtype, rows):
    empty = column([None] * rows, dtype, missing=["?"])
    assert len(empty) == rows
    assert empty.texts().to_list() == [""] * rows
    assert empty.labels().to_list() == empty.lists().to_list() == empty.lists("|").to_list() == [None] * rows
    assert (empty.labels().dtype, empty.lists().dtype) == (pl.String, pl.List(pl.String))
    assert empty.written() == {}
    np.testing.assert_array_equal(empty.numbers(), np.full((rows, 1), NAN), strict=True)


def test_is_list():
    assert all(c.is_list for c in [column([["a"]]), column([[1, "a"]]), column([[1]], pl.Array(pl.Int8, 1))])
    assert not column(["[1]"]).is_list


def test_texts():
    assert column([" a ", None, 42]).texts().to_list() == [" a ", "", "42"]
    assert column([1.5, NAN], pl.Float64).texts().to_list() == ["1.5", ""]


@pytest.mark.parametrize(
    ("cells", "dtype", "keys", "written"),
    [
        (["NA", "007", "1.0", "", " \t"], None, ["NA", "007", "1.0", None, None], {}),
        (["b", None], pl.Categorical, ["b", None], {}),
        (["b", None], pl.Enum(["a", "b"]), ["b", None], {}),
        ([1, None, -2], None, ["1", None, "-2"], {"1": 1, "-2": -2}),
        ([1.0, NAN, 1e-5], pl.Float64, ["1", None, "1e-05"], {"1": 1.0, "1e-05": 1e-5}),
        ([0.1], pl.Float32, ["0.1"], {"0.1": 0.1}),
        ([Decimal("2.50")], pl.Decimal(4, 2), ["2.5"], {"2.5": 2.5}),
        ([True, False], None, ["true", "false"], {"true": True, "false": False}),
        ([1, "a", True], None, ["1", "a", "true"], {"1": 1, "true": True}),
        ([date(2024, 1, 2)], pl.Date, ["2024-01-02"], {}),
    ],
)
def test_labels_and_how_they_were_written(cells, dtype, keys, written):
    assert column(cells, dtype).labels().to_list() == keys
    assert repr(column(cells, dtype).written()) == repr(written)
    assert [label_key(value) for value in written.values()] == list(written)


@pytest.mark.parametrize(
    ("cells", "separator", "lists"),
    [
        ([["", "\u200b", " a", None], [], None], "|", [["", "\u200b", " a", None], [], None]),
        ([[1.0, 2.5, NAN], [3]], None, [["1", "2.5", None], ["3"]]),
        ([[True], [False]], None, [["true"], ["false"]]),
        ([["room", 101], ""], None, [["room", "101"], None]),
        (['["a b", 1.0, null]', " [] ", ""], None, [["a b", "1", None], [], None]),
        (["['a', \"it's\", '\\u200b', True, nan]"], "|", [["a", "it's", "\u200b", "true", None]]),
        (["['a' 'b'\n 'c']", "[1 2]"], None, [["a", "b", "c"], ["1", "2"]]),
        (["[1]", "see [2]"], None, [["[1]"], ["see", "[2]"]]),
        (["[laughs]"], None, [["[laughs]"]]),
        ([" a\tb  c", "  "], None, [["a", "b", "c"], None]),
        (["a b | c||", "|", None], "|", [["a b", "c"], [], None]),
        ([1.5, None, 2], ".", [["1.5"], None, ["2"]]),
    ],
)
def test_lists(cells, separator, lists):
    assert column(cells).lists(separator).to_list() == lists


def test_lists_of_other_dtypes():
    array = column([[1, 2], None], pl.Array(pl.Int8, 2))
    assert array.lists().to_list() == [["1", "2"], None]
    assert array.written() == {"1": 1, "2": 2}
    np.testing.assert_array_equal(array.numbers(), [[1, 2], [NAN, NAN]])
    assert column([["a"]], pl.List(pl.Categorical)).lists().to_list() == [["a"]]
    assert column([[]], pl.List(pl.Null)).lists().to_list() == [[]]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        ([1, None], [[1], [NAN]]),
        ([True, False], [[1], [0]]),
        ([" 007 ", "-1e3", "+.5", "−2", "", 4], [[7], [-1000], [0.5], [-2], [NAN], [4]]),
        (["3,8", "1,234", "5", "1.000,5", None], [[3.8], [1.234], [5], [1000.5], [NAN]]),
        (["0,125", "1\xa0234,25", "−0,5"], [[0.125], [1234.25], [-0.5]]),
        (["３．５"], [[3.5]]),
        (["$1,200", "-$5", "($2.50)", "7", None], [[1200], [-5], [-2.5], [7], [NAN]]),
        (["1.200,50 €", "3,5-"], [[1200.5], [-3.5]]),
        (["12%", "7.5 %", "0"], [[0.12], [0.075], [0]]),
        (["1.200", "7.000"], [[1.2], [7]]),
        (["1.234", "7"], [[1.234], [7]]),
        (["1,234.5", "1,234", "2.5"], [[1234.5], [1234], [2.5]]),
        ([[1, 2], None, [0.5, None]], [[1, 2], [NAN, NAN], [0.5, NAN]]),
        (["", "[1, 2.5]", "[1.  2e-1]"], [[NAN, NAN], [1, 2.5], [1, 0.2]]),
    ],
)
def test_numbers(cells, numbers):
    np.testing.assert_array_equal(column(cells).numbers(), np.array(numbers, np.float64), strict=True)


@pytest.mark.parametrize(
    ("method", "cells", "message"),
    [
        ("texts", [None, ["a"]], "is a list"),
        ("texts", ["a", {"b": 1}], "is not a text"),
        ("labels", [None, ["a"]], "`multilabel` or `tag`"),
        ("lists", [["a"], "b"], "is no list"),
        ("lists", [["a"], [["b"]]], "flat list"),
        ("numbers", ["1", "NA"], "'NA' is not a number.*`missing`"),
        ("numbers", ["1", "nan"], "`missing`"),
        ("numbers", ["3,8", "a, b"], "not a number"),
        ("numbers", ["1", "1,2,3"], "not a number"),
        ("numbers", ["1", "-inf"], "infinite"),
        ("numbers", [[1.0], [float("inf")]], "infinite"),
        ("numbers", ["5", "1,234"], "decimals or thousands"),
        ("numbers", ["7", "1.200"], "decimals or thousands"),
        ("numbers", ["5 €", "1,200 €"], "decimals or thousands"),
        ("numbers", ["12%", "0.5"], "one unit"),
        ("numbers", ["$1", "€1"], "one unit"),
        ("numbers", ["1", "$"], "not a number"),
        ("numbers", ["1", "5 kg"], "not a number"),
        ("numbers", ["3,8", "1.234"], "decimal mark"),
        ("numbers", [[1, 2], [1], [3, 4]], "not 2 numbers long"),
        ("numbers", [[1], []], "no numbers"),
        ("numbers", [["1", "2"], ["3", "a"]], "'a' is not a number"),
        ("numbers", ["[1, 2]", "[3, 4"], "not a list of numbers"),
    ],
)
def test_a_bad_cell_is_named(method, cells, message):
    with pytest.raises(PlaitError, match=f"the table row 2, column 'x': .*{message}"):
        getattr(column(cells), method)()


def test_a_struct_is_no_text():
    with pytest.raises(PlaitError, match=r"row 2.*is not a text"):
        column([None, {"a": 1}], pl.Struct({"a": pl.Int64})).texts()
