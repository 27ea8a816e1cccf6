"""Users' own metrics, added with register_metric."""

import numpy as np
import pytest

from pytest_modelgate import (
    GateFailure,
    InputError,
    assert_metric,
    evaluate,
    register_metric,
)

TRUTH, GOOD, BAD = (
    np.array(["a", "b"] * 50),
    np.array(["a", "b"] * 45 + ["b"] * 10),
    np.array(["a", "b"] * 30 + ["b"] * 40),
)


def hits(y_true, y_pred, sample_weight=None):
    """Return the accuracy, as a user would write it."""
    return np.average(y_true == y_pred, weights=sample_weight)


def test_a_custom_metric_works_in_every_rule(judge):
    register_metric("hits", hits, greater_is_better=True)
    rules = "min: 0.9, max: 1, max_regression: 0, min_improvement: 0.2, max_overfit: 0"
    rules = f"[{{{rules}}}, {{by: half, max_disparity: 0}}]"
    halves = {"half": [0] * 50 + [1] * 50}
    result = judge(f"hits: {rules}", TRUTH, GOOD, slices=halves, baseline=(TRUTH, BAD), train=(TRUTH, TRUTH))
    assert [gate.value for gate in result.gates] == pytest.approx([0.95, 0.95, -0.15, 0.15, 0.05, 0.1])
    assert [gate.outcome for gate in result.gates] == ["passed"] * 3 + ["failed"] * 3
    assert (result.metrics["hits"].low, result.metrics["hits"].high) == pytest.approx(
        (0.905, 0.99), abs=0.011
    )


def test_a_custom_metric_gets_scores_and_weights():
    register_metric(
        "top", lambda y, s, sample_weight: s @ sample_weight, greater_is_better=True, uses="y_score"
    )
    assert assert_metric("top", [0, 1], [0.25, 0.5], min=0, sample_weight=[2, 3]).gates[0].value == 2


@pytest.mark.parametrize("returned", [np.nan, np.inf, None, "high", [1, 2]])
def test_a_custom_metric_that_returns_anything_but_a_finite_number_fails(returned):
    register_metric("odd", lambda y, p: returned, greater_is_better=True)
    with pytest.raises(GateFailure, match="must return one finite number"):
        assert_metric("odd", TRUTH, GOOD, min=0)


def test_a_custom_metric_replaces_a_built_in_one_of_the_same_name():
    register_metric("accuracy", lambda y, p: 42, greater_is_better=True)
    assert evaluate(TRUTH, GOOD).metrics["accuracy"].value == 42


def test_a_custom_metric_cannot_change_the_input():
    register_metric("vandal", lambda y, p: p.fill(0) or 1, greater_is_better=True)
    predicted = np.arange(20.0)
    assert_metric("vandal", predicted + 0.5, predicted, min=0)
    assert predicted.sum() == 190


@pytest.mark.parametrize(
    "wrong", [{"name": "a b"}, {"function": 3}, {"greater_is_better": "yes"}, {"uses": "X"}]
)
def test_a_bad_registration_names_its_argument(wrong):
    with pytest.raises(InputError, match=f"^{next(iter(wrong))} must"):
        register_metric(**{"name": "hits", "function": hits, "greater_is_better": True} | wrong)


def test_a_custom_metric_reaches_xdist_workers_and_the_report(project):
    project.write(
        "conftest.py",
        """
        from pytest_modelgate import register_metric
        register_metric("misses", lambda y, p: (y != p).sum(), greater_is_better=False)
        """,
    )
    project.write("p.csv", "y,p\na,a\nb,a\nb,a\n")
    project.write(
        "modelgate.yaml", "models: {m: {data: {path: p.csv, y_true: y, y_pred: p}, gates: {misses: 1}}}"
    )
    project.run("-n", "2", status=1)
    assert project.gates[0]["value"] == 2
    assert "Your own metric" in project.read("report.html")


def test_a_function_that_takes_no_weights_says_so():
    register_metric("plain", lambda y, p: 1, greater_is_better=True)
    with pytest.raises(InputError, match=r"must take \(y_true, y_pred, sample_weight=\)"):
        assert_metric("plain", [0, 1], [0, 1], min=0, sample_weight=[1, 2])


def test_a_cutoff_gives_a_custom_metric_labels(judge):
    register_metric("hits", hits, greater_is_better=True)
    assert assert_metric("hits", ["a", "b"], [0.2, 0.8], min=1, cutoff=0.5, pos_label="b").passed
    result = judge("rmse: 3, hits: {min: 0, cutoff: 0.5}", [0, 1], [0.2, 0.8], y_score=[0.2, 0.8])
    assert "the task is regression" in result.gates[1].message


def test_a_custom_metrics_interval_takes_500_calls(judge):
    calls = []
    register_metric("mine", lambda y, p: calls.append(1) or np.mean(y == p), greater_is_better=True)
    judge("mine: 0.1", np.arange(200) % 2, np.arange(200) % 3)
    assert len(calls) == 1 + 500


def test_a_function_of_scores_gets_the_column_of_a_class_that_the_truth_lacks(judge):
    register_metric(
        "top", lambda y, s: np.mean(s.argmax(axis=1) == y), greater_is_better=True, uses="y_score"
    )
    scores = {2: [0.6, 0.6, 0.6, 0.1], 0: [0.3, 0.1, 0.3, 0.1], 1: [0.1, 0.3, 0.1, 0.8]}
    assert judge("top: {min: 0.9}", [0, 1, 0, 1], y_score=scores).gates[0].value == 0.25
