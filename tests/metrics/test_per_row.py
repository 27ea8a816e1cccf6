"""Custom metrics that are functions of sums over the rows."""

import math

import numpy as np
import pytest
from scipy import stats

from pytest_modelgate import InputError, Predictions, assert_metric, evaluate, register_metric


def lengths(truth, prediction):
    """Return the two numbers of each row that the metric ``brevity`` sums."""
    return len(prediction), len(truth)


@pytest.fixture(autouse=True)
def _registered():
    """Register ``brevity``: the log of the predictions' length over the truth's."""
    register_metric(
        "brevity", lambda predicted, true: math.log(predicted / true), per_row=lengths, greater_is_better=True
    )


def texts(rows, seed=0):
    """Return distinct strings of random lengths."""
    random = np.random.default_rng(seed)
    return [f"{row} {'x' * random.integers(30)}" for row in range(rows)]


def test_a_per_row_metric_has_no_limit_on_distinct_rows_and_has_the_bootstraps_interval():
    truth, predicted = texts(12_000), texts(12_000, seed=1)
    estimate = assert_metric("brevity", truth, predicted, min=-1).metrics["brevity"]
    predicted_lengths, true_lengths = (np.array(list(map(len, column))) for column in (predicted, truth))
    draws = [
        np.log(predicted_lengths[rows].sum() / true_lengths[rows].sum())
        for rows in np.random.default_rng(0).integers(12_000, size=(300, 12_000))
    ]
    assert estimate.value == pytest.approx(math.log(predicted_lengths.sum() / true_lengths.sum()))
    assert estimate.high - estimate.low == pytest.approx(2 * 1.96 * np.std(draws), rel=0.12)


def test_the_function_gets_weighted_sums():
    register_metric(
        "cost",
        lambda total: total,
        per_row=lambda true, predicted: abs(true - predicted),
        greater_is_better=False,
    )
    assert (
        assert_metric("cost", [1, 2, 3], [2, 2, 6], max=99, sample_weight=[2, 1, 1]).metrics["cost"].value
        == 5
    )


@pytest.mark.parametrize("model", ["", "task: text"])
def test_the_numbers_of_a_per_row_metric_are_stored_in_a_baseline(model, record, judge):
    gates = "brevity: {max_regression: 0}"
    _, content = record(gates, ["secret", "ab"], ["secret", "ab"], model=model)
    assert b"secret" not in content
    assert judge(gates, ["secret", "ab"], ["sec", "a"], model=model).gates[0].value == pytest.approx(
        math.log(2)
    )


def test_beside_a_built_in_metric_a_per_row_metric_reads_the_stored_predictions(record, judge):
    record("mae: {max_regression: 0}", [1.0, 2.0], [1.5, 2.5])
    register_metric(
        "over",
        lambda total: total,
        per_row=lambda true, predicted: max(predicted - true, 0),
        greater_is_better=False,
    )
    result = judge("mae: {max_regression: 9}, over: {max_regression: 0}", [1.0, 2.0], [1.0, 5.0])
    assert result.gates[1].value == pytest.approx(2)


def test_a_slice_whose_sums_give_no_number_fails(judge):
    result = judge("brevity: {min: -9, by: s}", ["a", ""], ["a", "b"], slices={"s": [1, 2]})
    assert [gate.outcome for gate in result.gates] == ["passed", "failed"]
    assert "no finite number" in result.gates[1].message


def test_evaluate_shows_a_per_row_metric_only_where_per_row_accepts_the_rows():
    assert "brevity" in evaluate(["a", "b"], ["a", "b"], task="text").metrics
    assert "brevity" not in evaluate([0, 1], [0, 1]).metrics


@pytest.mark.parametrize(
    ("per_row", "message"),
    [
        (lambda true, predicted: (1, math.nan if true == "b" else 1), r"returned \(1, nan\) at row 1"),
        (lambda true, predicted: (1, 1) if true == "a" else (1,), "same count of finite numbers"),
        (lambda true, predicted: 1.0 if true == "a" else [1.0], "of type list at row 1"),
        (lambda true, predicted: (1.0, [2.0, 3.0]), "at row 0"),
        (lambda true, predicted: None, "same count of finite numbers"),
        (lambda true, predicted: (1, 2, 3), "gives 3 numbers, so its function must take as many"),
    ],
)
def test_bad_numbers_are_refused(per_row, message):
    register_metric("ratio", lambda one, two: one / two, per_row=per_row, greater_is_better=True)
    with pytest.raises(InputError, match=message):
        assert_metric("ratio", ["a", "b"], ["a", "b"], min=0)


def test_a_per_row_metric_takes_no_columns_or_scores():
    with pytest.raises(InputError, match="per_row reads only the truth and y_pred"):
        register_metric("ratio", max, per_row=lengths, greater_is_better=True, columns=["price"])


def test_a_baseline_with_another_count_of_numbers_cannot_be_compared(record, judge):
    gates, texts = "longer: {max_regression: 0}", (["a b", "c"], ["a", "c d"])
    register_metric(
        "longer",
        lambda predicted: predicted,
        per_row=lambda _, predicted: len(predicted),
        greater_is_better=False,
    )
    record(gates, *texts)
    register_metric(
        "longer", lambda a, b: a / b, per_row=lambda *row: list(map(len, row)), greater_is_better=False
    )
    (gate,) = judge(gates, *texts).gates
    assert gate.outcome == "failed"
    assert "per_row of the metric longer has been edited" in gate.message
    assert "--modelgate-accept" in gate.message


def test_lists_that_were_made_into_text_are_refused():
    register_metric(
        "items",
        lambda predicted: predicted,
        per_row=lambda _, predicted: len(predicted),
        greater_is_better=False,
    )
    with pytest.raises(InputError, match=r"lists as text.*task: text"):
        assert_metric("items", ["['a', 'b']", "['c']"], ["['a']", "['c']"], max=99)


def absolute_error(true, predicted):
    """Return a row's absolute error, and the size of its truth."""
    return abs(true - predicted), abs(true)


@pytest.mark.parametrize("model", ["", "task: regression"])
@pytest.mark.parametrize(("factor", "passes"), [(1 + 1e-9, True), (1 + 1e-4, False)])
def test_rounding_is_no_regression(model, factor, passes, record, judge):
    register_metric(
        "share", lambda error, size: error / size, per_row=absolute_error, greater_is_better=False
    )
    truth, gates = np.linspace(40, 60, 50), "share: {max_regression: 0}"
    old = truth + np.linspace(0, 3, 50)
    assert judge(gates, truth, old * factor, baseline=(truth, old), model=model).passed == passes
    record(gates, truth, old, model=model)
    assert judge(gates, truth, old * factor, model=model).passed == passes


def test_a_per_row_metric_with_a_built_in_name_leaves_other_models_alone(judge):
    register_metric("wape", lambda error, size: error / size, per_row=absolute_error, greater_is_better=False)
    assert judge("mae: 2", np.zeros((9, 2)), np.ones((9, 2))).passed


def test_numbers_that_cancel_keep_their_noise():
    register_metric(
        "drift", lambda gap, rows: gap / rows, per_row=lambda y, p: (p - y, 1), greater_is_better=False
    )
    errors = np.tile([1.0, -1.0], 50)
    drift = evaluate(np.arange(100.0), np.arange(100.0) + errors, task="regression").metrics["drift"]
    assert (drift.low, drift.high) == pytest.approx(
        stats.ttest_1samp(errors, 0).confidence_interval(), rel=1e-3
    )


def test_a_list_of_runs_keeps_the_cells_of_a_file_as_they_were_written(tmp_path):
    register_metric(
        "same", lambda hits, rows: hits / rows, per_row=lambda a, b: (a == b, 1), greater_is_better=True
    )
    (path := tmp_path / "codes.csv").write_text("y,p\n007,7\n1.10,1.1\n0042,42\nA1,A1\n")
    runs = [Predictions("y", "p", data=path), Predictions("y", "p", data=path)]
    assert assert_metric("same", runs, min=0.1).gates[0].value == 0.25


@pytest.mark.parametrize("keys", [[np.int64(1), np.int64(3)], [(0, 4), (5, 9)], [1, "a"]])
def test_a_rows_truth_may_be_a_mapping_with_any_keys(keys, record, judge):
    register_metric(
        "same", lambda hits, rows: hits / rows, per_row=lambda a, b: (a == b, 1), greater_is_better=True
    )
    truth = [dict.fromkeys(keys, count) for count in range(4)]
    record("same: {max_regression: 0}", truth, truth)
    assert judge("same: {max_regression: 0}", truth, [*truth[:3], {}]).gates[0].value == 0.25
