"""Columns in memory: lists, arrays, and pandas, Polars and Arrow objects."""

import copy
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from pytest_modelgate import (
    InputError,
    Predictions,
    assert_no_overfit,
    evaluate,
    metrics,
)


class Tensor:
    """As much of a PyTorch tensor as matters: one that needs gradients refuses to be an array."""

    dtype = "torch.float32"

    def __init__(self, values):
        self._values = values

    def detach(self):
        return self

    cpu = detach

    @property
    def ndim(self):
        return np.ndim(self._values)

    def item(self):
        return self._values

    __float__ = item

    def numpy(self):
        return np.array(self._values)


CONTAINERS = [
    list,
    tuple,
    np.array,
    lambda values: np.array(values, object),
    lambda values: np.array(values)[:, None],
    lambda values: np.array(values[::-1])[::-1],
    np.ma.array,
    pd.Series,
    pd.Index,
    pd.Categorical,
    pd.array,
    pd.DataFrame,
    lambda values: pd.Series(values, dtype="category").cat.add_categories(["unused"]),
    lambda values: pd.Series(values).convert_dtypes(),
    lambda values: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(values))),
    pl.Series,
    lambda values: pl.DataFrame({"only": values}),
    pa.array,
    lambda values: pa.chunked_array([values[:1], values[1:]]),
    lambda values: pa.array(values).dictionary_encode(),
    Tensor,
]


@pytest.mark.parametrize("wrap", CONTAINERS)
def test_every_container_gives_the_same_values(wrap):
    assert metrics.mae(wrap([1.5, 2.0, 4.0]), wrap([1.0, 2.0, 5.0])) == 0.5
    assert metrics.recall(wrap([1, 1, 0]), [1, 0, 0]) == 0.5
    assert metrics.recall(wrap([True, True, False]), wrap([1, 0, 0])) == 0.5
    assert metrics.recall(wrap(["b", "b", "a"]), wrap(["b", "a", "a"]), pos_label="b") == 0.5


@pytest.mark.parametrize("wrap", [list, np.array, pd.Series, pd.array, pd.Categorical, pl.Series, pa.array])
@pytest.mark.parametrize("values", [[1.0, None, None], ["a", None, None]])
def test_every_container_shows_its_missing_values(wrap, values):
    with pytest.raises(InputError, match="y_pred has 2 missing values, the first at row 1"):
        Predictions(values[:1] * 3, wrap(values))


@pytest.mark.parametrize("dtype", ["U1", "U9", "S3", object, "category", "string"])
def test_long_text_columns_give_the_right_value_in_every_dtype(dtype):
    truth, predicted = np.tile(list("abcc"), 30_000), np.tile(list("abcb"), 30_000)
    wrap = (
        (lambda v: pd.Series(v, dtype=dtype))
        if dtype in ("category", "string")
        else lambda v: v.astype(dtype)
    )
    assert metrics.recall(wrap(truth), wrap(predicted), pos_label="c") == 0.5


@pytest.mark.parametrize("dtype", [str, object])
def test_text_labels_that_differ_late_or_rarely_stay_apart(dtype):
    truth = np.array(["a long label, no. 1", "a long label, no. 2"] * 40_000, dtype)
    predicted = truth.copy()
    predicted[[33_333, 77_777]] = ["a long label, no. 3", "a lung label, no. 2"]
    assert metrics.accuracy(truth, predicted) == 1 - 2 / 80_000


def test_decimals_and_big_endian_integers_are_read_as_numbers():
    assert metrics.mae([Decimal("1.5"), Decimal(2)], [1, 2]) == 0.25
    assert metrics.accuracy(np.array([5, 10**12], ">i8"), np.uint64([5, 5])) == 0.5


SERIES = pd.Series([1.0, 2.0, 3.0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y_pred": [1]}, "y_true has 3 rows but y_pred has 1"),
        ({"y_true": [], "y_pred": []}, "no rows"),
        ({"y_pred": None}, "no predictions"),
        ({"sample_weight": [[1, 0], [0, 1], [1, 0]]}, r"sample_weight has shape \(3, 2\)"),
        ({"y_pred": 3}, "y_pred must be a list"),
        ({"y_pred": {1, 2, 3}}, "y_pred must be a list"),
        ({"y_pred": (value for value in range(3))}, "y_pred must be a list"),
        ({"y_pred": "p"}, "data="),
        ({"y_true": SERIES, "y_pred": SERIES[::-1]}, "different pandas indexes"),
        (
            {"y_true": SERIES.set_axis([5, 6, 7]), "y_pred": SERIES.set_axis([6, 7, 8])},
            "different pandas indexes",
        ),
        ({"y_true": SERIES, "slices": {"s": SERIES[::-1]}}, "different pandas indexes"),
        ({"y_pred": [1, 2, np.nan]}, "y_pred has 1 missing value, at row 2"),
        ({"y_pred": [1, -np.inf, 3]}, "y_pred has 1 infinite value, at row 1"),
        ({"y_true": ["a", np.nan], "y_pred": ["a", np.nan]}, "y_true has 1 missing value"),
        ({"y_pred": np.ma.array([1, 2, 3], mask=[0, 1, 0])}, "y_pred has 1 missing value, at row 1"),
        ({"y_score": [0.1, np.nan, 0.3]}, "y_score has 1 missing value"),
        ({"sample_weight": [2, -1, 1]}, "sample_weight has 1 negative weight"),
        ({"sample_weight": [0, 0, 0]}, "sample_weight is 0"),
        ({"ids": ["a", "b", "a"]}, "ids has 1 repeated id, at row 2"),
        ({"slices": {"s": [1, 2]}}, "slice 's' has 2"),
        ({"slices": [1, 2, 3]}, "slices must be a data frame or a mapping"),
        ({"cutoff": 0.5}, "cutoff applies to scores"),
        ({"labels": [1, 1]}, "distinct"),
    ],
)
def test_bad_columns_are_refused_when_predictions_are_made(arguments, message):
    with pytest.raises(InputError, match=message):
        Predictions(**{"y_true": [1, 2, 3], "y_pred": [1, 2, 3]} | arguments)


@pytest.mark.parametrize(
    ("name", "y_true", "y_pred", "options", "message"),
    [
        ("accuracy", [1, 0, 1], ["1", "0", "1"], {}, "text never equals a number"),
        ("accuracy", [1, "a"], [1, "a"], {}, "mixes text and numbers"),
        ("accuracy", [1, 1, 0], [0.1, 0.2, 0.9], {}, "fractional label"),
        ("accuracy", [0, 1, 2], [0, 1, 2], {"labels": [0, 1]}, "labels lacks"),
        ("accuracy", range(10_001), range(10_001), {}, "more than 10,000"),
        ("recall", [1, 2], [1, 2], {}, "pos_label is needed"),
        ("recall", ["spam", "ham"], ["spam", "ham"], {"pos_label": "Spam"}, "Did you mean 'spam'"),
        ("recall", [0, 1], [0, 1], {"avarage": "macro"}, "Did you mean 'average'"),
        ("roc_auc", ["fraud", "ok"], [0.9, 0.1], {}, "pos_label is needed"),
        ("roc_auc", [0, 1, 2], [[0.5, 0.5]] * 3, {}, "2 columns, but there are 3 classes"),
        ("mse", ["a", "b"], [1, 2], {}, "non-numeric"),
        ("fbeta", [0, 1], [0, 1], {}, "needs beta"),
    ],
)
def test_what_a_metric_cannot_use_is_refused(name, y_true, y_pred, options, message):
    with pytest.raises(InputError, match=message):
        getattr(metrics, name)(y_true, y_pred, **options)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_columns_of_a_frame_are_found_by_name_and_a_typo_gets_a_suggestion(frame):
    data = frame({"y": ["a", "b", "b"], "a": [0.9, 0.6, 0.2], "b": [0.1, 0.4, 0.8]})
    assert evaluate("y", y_score=["b", "a"], data=data).metrics["accuracy"].value == pytest.approx(2 / 3)
    with pytest.raises(InputError, match=r"no column 'Y'. Did you mean 'y'"):
        evaluate("Y", "a", data=data)


def test_input_is_never_changed():
    given = {
        "y_true": np.array([1, 0, 1, 0]),
        "y_score": np.array([0.9, 0.3, 0.2, 0.1]),
        "sample_weight": np.ones(4),
    }
    before = copy.deepcopy(given)
    for column in given.values():
        column.flags.writeable = False
    assert evaluate(**given, cutoff=0.5).metrics["roc_auc"].value == 0.75
    np.testing.assert_equal(given, before)


def test_a_scalar_tensor_is_a_number():
    assert assert_no_overfit(Tensor(0.9), Tensor(0.88), Tensor(0.05)).gates[0].value == pytest.approx(0.02)


def test_the_chunks_of_a_pandas_reader_are_batches(save):
    with pd.read_csv(save("y,p\n1,1\n0,1\n1,1\n0,0\n1,0\n"), chunksize=2) as chunks:
        assert metrics.accuracy("y", "p", data=chunks) == 0.6


@pytest.mark.parametrize(("missing_group", "message"), [("", "empty name"), (None, "missing value")])
def test_a_row_without_a_group_is_refused(missing_group, message, table):
    columns = {"y": [0, 1, 1], "p": [0, 1, 0], "g": ["a", "b", missing_group]}
    with pytest.raises(InputError, match=message):
        evaluate("y", "p", groups="g", data=table(**columns))
    with pytest.raises(InputError, match=f"groups has 1 {message}, at row 2"):
        evaluate(columns["y"], columns["p"], groups=columns["g"])


def test_a_row_of_weight_0_changes_no_metric(table):
    data = table(y=[0, 0, 1, 1, 2], p=[0, 1, 1, 1, 2], s=[0, 0.6, 0.5, 1, 9], w=[1, 1, 1, 1, 0])
    assert metrics.recall("y", "p", sample_weight="w", data=data) == 1
    assert metrics.roc_auc("y", "s", sample_weight="w", data=data) == 0.75
    assert metrics.max_error("y", "s", sample_weight="w", data=data) == 0.6


def test_a_value_that_is_one_number_needs_no_column_of_the_table(table):
    result = evaluate(values={"size": 3}, data=table(y=[0, 1, 1]))
    assert (result.metrics["size"].value, result.rows) == (3, 3)


@pytest.mark.parametrize("frame", [dict, pl.DataFrame, pa.table, pa.RecordBatch.from_pydict])
def test_batches_may_wrap_a_buffer_that_is_filled_again(frame):
    def batches():
        predicted = np.zeros(100)
        for error in (3, 3, 3, 3, 0):
            predicted[:] = error
            yield frame({"y": np.zeros(100), "p": predicted})

    assert metrics.mae("y", "p", data=batches()) == pytest.approx(2.4)


@pytest.mark.parametrize("dtype", [">i4", ">f8", ">U1"])
def test_labels_may_have_the_other_byte_order(dtype):
    truth = np.arange(30_000) % 3
    assert metrics.accuracy(truth.astype(dtype), (truth // 2 * 2).astype(dtype)) == pytest.approx(2 / 3)


def test_an_infinite_decimal_is_refused():
    with pytest.raises(InputError, match="1 infinite value"):
        metrics.mae([1, 2], [Decimal(1), Decimal("Infinity")])


def test_a_repeated_name_is_refused_only_by_a_gate_that_slices_by_it(judge):
    rows = pd.DataFrame(
        [[1, 1, "north", "all"], [1, 0, "south", "all"]], columns=["y", "p", "region", "region"]
    )
    whole, sliced = judge("accuracy: [{min: 0.4}, {min: 0.4, by: region}]", "y", "p", data=rows).gates
    assert (whole.outcome, sliced.outcome) == ("passed", "failed")
    assert "2 columns named 'region'" in sliced.message
