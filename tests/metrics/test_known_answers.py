"""Values worked out by hand, in R or by scikit-learn."""

import json
import math

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

from pytest_modelgate import (
    InputError,
    UndefinedMetricError,
    evaluate,
    metrics,
)


def test_metrics_agree_with_the_values_that_r_gives(real_data):
    compared = 0
    for case in json.loads((real_data / "expected.json").read_text()):
        table = pd.read_csv(real_data / case["file"])
        second = case.get("y_pred") or case["y_score"]
        second = (
            {label: table[name] for label, name in second.items()}
            if isinstance(second, dict)
            else table[second]
        )
        for name, expected in case["metrics"].items():
            arguments = table[case["y_true"]], second
            options = options_for(name, case.get("options", {}))
            if expected is None:
                with pytest.raises(UndefinedMetricError):
                    getattr(metrics, name)(*arguments, **options)
            else:
                assert getattr(metrics, name)(*arguments, **options) == pytest.approx(expected, rel=1e-9), (
                    name
                )
            compared += 1
    assert compared > 50


def options_for(name, options):
    """Return the options without those that belong to another metric."""
    metric_of_option = {"n_features": "adjusted_r2", "beta": "fbeta", "weights": "kappa"}
    return {key: value for key, value in options.items() if metric_of_option.get(key, name) == name}


def cells(tp, fp, fn, tn):
    """Return a truth and predictions with this confusion matrix."""
    return np.repeat([1, 0, 1, 0], [tp, fp, fn, tn]), np.repeat([1, 1, 0, 0], [tp, fp, fn, tn])


@pytest.mark.parametrize(
    ("name", "y_true", "y_pred", "options", "expected"),
    [
        ("mse", [1, 2, 3], [[3], [2], [1]], {}, 8 / 3),
        ("mse", pd.Series([1, 2, 3], [2, 3, 4]), pd.Series([9, 9, 1]), {}, 39),
        ("mse", np.uint8([10, 100]), np.uint8([42, 148]), {}, 1664),
        ("mcc", *cells(90_000, 10_000, 10_000, 90_000), {}, 0.8),
        ("r2", np.float16([-200, 200]), np.float16([-50, 50]), {}, 7 / 16),
        ("r2", np.float32([100000, 100001, 100002]), np.float32([100001] * 3), {}, 0),
        ("r2", [1e12, 1e12 + 1, 1e12 + 2], [1e12, 1e12 + 1, 1e12 + 3], {}, 0.5),
        ("r2", [1, 2, 3], [11, 12, 13], {}, -149),
        ("adjusted_r2", [1, 2, 3, 4], [1, 2, 3, 5], {"n_features": 1}, 0.7),
        ("mape", [10, 20], [14, 12], {}, 40),
        ("smape", [0, 10], [0, 30], {}, 50),
        ("wape", [0, 10], [1, 14], {}, 50),
        ("bias", [5, 5], [1, 3], {}, -3),
        ("precision", list("aabbc"), list("aabbb"), {}, 5 / 9),
        ("recall", [0, 1, 2], [0, 1, 2], {"labels": range(13)}, 1),
        ("recall", list("aabbc"), list("abbbb"), {"pos_label": "a"}, 0.5),
        ("recall", [True, True, False], [1.0, 0.0, 0.0], {}, 0.5),
        ("recall", [-1, 1, 1], [1, 1, -1], {}, 0.5),
        ("recall", [1, 1], [1, 0], {}, 0.5),
        ("recall", [1, 1, 0], np.float32([0.7, 0.6, 0.1]), {"cutoff": 0.7}, 0.5),
        ("accuracy", ["a", "b"], ["a", "other"], {}, 0.5),
        ("roc_auc", [0, 0, 1, 1], [0.5] * 4, {}, 0.5),
        ("roc_auc", [0, 0, 1, 1], [4, 3, 2, 1], {}, 0),
        ("roc_auc", ["ok", "ok", "bad"], [-9.0, 0.0, 7.0], {"pos_label": "bad"}, 1),
        (
            "log_loss",
            ["spam", "ham"],
            pd.DataFrame({"spam": [0.1, 0.9], "ham": [0.9, 0.1]}),
            {},
            math.log(10),
        ),
        ("log_loss", ["b", "a"], [[0.1, 0.9], [0.9, 0.1]], {"labels": ["b", "a"]}, math.log(10)),
        ("log_loss", [1, 0], [0.0, 1.0], {}, 52 * math.log(2)),
    ],
)
def test_metrics_agree_with_values_worked_out_by_hand(name, y_true, y_pred, options, expected):
    value = getattr(metrics, name)(y_true, y_pred, **options)
    assert type(value) is float
    assert value == pytest.approx(expected, rel=1e-12, abs=1e-12)


@pytest.mark.parametrize(
    ("name", "y_true", "y_pred", "reason"),
    [
        ("r2", [0.1] * 3, [0.2] * 3, "constant"),
        ("mape", [0, 0, 0, 10], [0, 0, 0, 14], "zero"),
        ("wape", [0, 0], [1, 0], "zero"),
        ("rmsle", [1, 2], [1, -1], "negative"),
        ("mse", [1e200, 0], [0, 0], "too large"),
        ("roc_auc", [1, 1], [0.2, 0.4], "one class"),
        ("average_precision", [1, 1], [0.2, 0.4], "one class"),
        ("precision", [1, 0], [0, 0], "no row was predicted positive"),
        ("mcc", [1, 0], [0, 0], "one class"),
        ("log_loss", [0, 1], [[0.9, 0.9], [0.9, 0.9]], "sums to 1.8"),
        ("log_loss", [0, 1], [-2.0, 3.0], "logits"),
        ("brier", [0, 1], [-2.0, 3.0], "logits"),
        ("fpr", [0, 1] * 500, [2, 1] + [0, 1] * 499, "y_pred holds 2"),
    ],
)
def test_an_undefined_metric_raises_with_its_reason(name, y_true, y_pred, reason):
    with pytest.raises(UndefinedMetricError, match=reason):
        getattr(metrics, name)(y_true, y_pred)


def test_an_average_names_its_undefined_class():
    result = evaluate(list("aabbc"), list("aabbb"))
    assert "'c'" in result.metrics["precision"].note
    assert "precision (macro)" in str(result)


def test_evaluate_shows_an_undefined_metric_and_goes_on():
    result = evaluate([0, 1, 2, 4], [0.5, 1, 2, 4])
    assert (result.metrics["mape"].value, result.metrics["mape"].low) == (None, None)
    assert result.metrics["mae"].value == 0.125
    assert "undefined" in str(result)


@pytest.mark.parametrize(
    ("y_true", "y_pred", "has"),
    [
        (["a", "b"], ["a", "a"], "accuracy"),
        ([0, 1, 2], [0, 1, 1], "accuracy"),
        ([1, 2, 3], [1.5, 2, 3], "rmse"),
    ],
)
def test_evaluate_infers_the_task(y_true, y_pred, has):
    assert {"accuracy", "rmse"} & evaluate(y_true, y_pred).metrics.keys() == {has}


@pytest.mark.parametrize(("y_true", "y_pred"), [(range(50), range(50)), ([0, 1, 1], [0.2, 0.7, 0.9])])
def test_evaluate_asks_where_the_task_is_unclear(y_true, y_pred):
    with pytest.raises(InputError, match="task="):
        evaluate(y_true, y_pred)


def test_rmsle_is_defined_above_minus_one():
    assert metrics.rmsle([0, 1], [-0.5, 1]) == pytest.approx(np.log(2) / np.sqrt(2))
    with pytest.raises(UndefinedMetricError):
        metrics.rmsle([0, 1], [-1, 1])


@pytest.mark.parametrize(
    ("weights", "kind"), [(None, "i"), ([1, 2], "i"), ([1.0, 2.0], "i"), ([1, 2.5], "f")]
)
def test_whole_weights_give_whole_counts(weights, kind):
    matrix = metrics.confusion_matrix([0, 1], [0, 1], sample_weight=weights)
    assert (matrix.dtype.kind, matrix.diagonal().tolist()) == (kind, weights or [1, 1])


@pytest.mark.parametrize("curve", ["roc_curve", "precision_recall_curve"])
def test_the_error_for_a_curve_of_one_class_names_the_curve(curve):
    with pytest.raises(UndefinedMetricError, match=f"^{curve} is undefined"):
        getattr(metrics, curve)([0, 0], [0.1, 0.2])


def test_a_light_outlier_does_not_spoil_the_r2_of_its_slice(judge):
    random = np.random.default_rng(0)
    truth = 1e9 + random.normal(size=200)
    predicted, weights = truth + random.normal(size=200), np.ones(200)
    truth[-2:], predicted[-2:], weights[-2:] = 0, 0, 1e-20
    result = judge(
        "r2: {min: 0.9, by: s}", truth, predicted, sample_weight=weights, slices={"s": [0, 1] * 100}
    )
    expected = [r2_score(truth[at::2], predicted[at::2], sample_weight=weights[at::2]) for at in (0, 1)]
    assert [gate.value for gate in result.gates] == pytest.approx(expected, abs=1e-5)
