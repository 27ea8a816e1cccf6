"""A regression with a column for each of several outputs."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk

from pytest_modelgate import InputError, evaluate, metrics

RANDOM = np.random.default_rng(0)
TRUTH = pd.DataFrame(RANDOM.normal([50, 5, 1e6], [9, 1, 3], (200, 3)), columns=["price", "days", "area"])
PREDICTED = TRUTH + RANDOM.normal(size=(200, 1)) * [3, 0.5, 1]
WEIGHTS = RANDOM.random(200)


def rmse(*columns, **keywords):
    """Return the mean of the outputs' RMSEs, by scikit-learn."""
    return np.sqrt(sk.mean_squared_error(*columns, multioutput="raw_values", **keywords)).mean()


@pytest.mark.parametrize(
    ("name", "reference"),
    [("mae", sk.mean_absolute_error), ("mse", sk.mean_squared_error), ("rmse", rmse), ("r2", sk.r2_score)],
)
@pytest.mark.parametrize("predicted", [PREDICTED.to_numpy(), PREDICTED[["area", "price", "days"]]])
def test_a_metric_is_the_mean_over_outputs_as_in_scikit_learn(name, reference, predicted):
    actual = getattr(metrics, name)(TRUTH, predicted, sample_weight=WEIGHTS, task="regression")
    assert actual == pytest.approx(reference(TRUTH, PREDICTED, sample_weight=WEIGHTS))


def test_outputs_that_share_their_errors_give_no_narrower_an_interval_than_one_does():
    one = evaluate(TRUTH["price"], PREDICTED["price"]).metrics["mae"]
    copies = (np.repeat(side[["price"]].to_numpy(), 5, 1) for side in (TRUTH, PREDICTED))
    five = evaluate(*copies, task="regression").metrics["mae"]
    assert five.high - five.low == pytest.approx(one.high - one.low, rel=0.1)


@pytest.mark.parametrize("name", ["bias", "max_error"])
def test_a_metric_whose_mean_would_hide_a_bad_output_is_gated_by_output_only(name, judge):
    predicted = TRUTH + np.array([5, -5, 0])
    (mean,) = judge(f"{name}: {{max: 4}}", TRUTH, predicted).gates
    assert mean.outcome == "failed"
    assert "Add by: output" in mean.message
    gates = judge(f"{name}: {{max: 4, by: output}}", TRUTH, predicted).gates
    outcomes = {gate.slice["output"]: gate.outcome for gate in gates}
    assert outcomes == {"price": "failed", "days": "failed", "area": "passed"}


def test_by_and_where_judge_outputs_singly(judge):
    region = np.arange(200) % 2
    gates = "r2: {min: 0, by: [output, region]}, mae: {max: 9, where: {output: price}}"
    gates += ", mse: {max: 9, where: {output: [days, area]}}"
    *by_output, price, two = judge(gates, TRUTH, PREDICTED, slices={"region": region}).gates
    assert len(by_output) == 6
    for gate in by_output:
        name, rows = gate.slice["output"], region == gate.slice["region"]
        alone = evaluate(TRUTH[name][rows], PREDICTED[name][rows]).metrics["r2"]
        assert (gate.value, gate.low, gate.high) == pytest.approx((alone.value, alone.low, alone.high))
    assert price.value == pytest.approx(sk.mean_absolute_error(TRUTH["price"], PREDICTED["price"]))
    assert two.value == pytest.approx(
        sk.mean_squared_error(TRUTH[["days", "area"]], PREDICTED[["days", "area"]])
    )


def test_a_stored_baseline_matches_outputs_by_name(record, judge):
    gates = "mae: {max_regression: 0, by: output}"
    record(gates, TRUTH, PREDICTED)
    result = judge(gates, TRUTH[["days", "area", "price"]], PREDICTED.assign(days=TRUTH["days"] + 2))
    assert [gate.slice["output"] for gate in result.gates if gate.outcome == "failed"] == ["days"]


def test_an_unknown_output_fails_the_gate(judge):
    (gate,) = judge("mae: {max: 9, where: {output: prize}}", TRUTH, PREDICTED).gates
    assert (gate.outcome, "Did you mean 'price'?" in gate.message) == ("failed", True)


@pytest.mark.parametrize(
    ("predicted", "message"),
    [
        (
            PREDICTED.rename(columns={"days": "weeks"}),
            "y_pred has the outputs 'area', 'price', 'weeks', but",
        ),
        (PREDICTED.to_numpy()[:, :2], "2 columns, but y_true has 3 outputs"),
        (PREDICTED["price"], "y_true has several outputs"),
        (np.where(np.eye(200, 3), np.nan, 1), "missing value"),
    ],
)
def test_predictions_that_do_not_fit_the_outputs_are_refused(predicted, message):
    with pytest.raises(InputError, match=message):
        metrics.mae(TRUTH, predicted)


def test_more_outputs_than_rows_need_the_task():
    with pytest.raises(InputError, match="set task"):
        metrics.rmse([[1, 2, 3]], [[1, 2, 9]])
    assert metrics.rmse([[1, 2, 3]], [[1, 2, 9]], task="regression") == 2


def test_a_search_of_outputs_is_refused_by_name(judge):
    truth = np.arange(20.0).reshape(10, 2)
    (gate,) = judge("mae: {max: 9, search: [output]}", truth, truth + 1).gates
    assert gate.outcome == "failed"
    assert "Use 'by: output'" in gate.message


def test_a_list_of_output_columns_is_refused_with_advice_to_use_a_mapping():
    with pytest.raises(InputError, match="map each class, output or reference"):
        metrics.mae(["a", "b"], ["c", "d"], data=pd.DataFrame(np.ones((3, 4)), columns=list("abcd")))


def test_two_outputs_of_one_name_are_refused():
    truth = pd.DataFrame(np.arange(20.0).reshape(10, 2), columns=["load", "load"])
    with pytest.raises(InputError, match="same name"):
        metrics.mae(truth, truth.add([9, 0]))
