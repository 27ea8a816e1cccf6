"""Input and settings that could mean two things, or nothing, and are refused by name."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import cohen_kappa_score, f1_score, ndcg_score, precision_score

from pytest_modelgate import (
    ConfigError,
    InputError,
    assert_metric,
    assert_recall_at_least,
    evaluate,
    metrics,
)

ORDER = ["low", "medium", "high"]


def test_weighted_kappa_of_text_needs_the_order_of_the_classes(table):
    truth, predicted = ORDER * 2, ["low", "high", "high", "medium", "medium", "low"]
    data = table(y=truth, p=predicted)
    with pytest.raises(InputError, match="from lowest to highest in labels"):
        metrics.kappa("y", "p", weights="quadratic", data=data)
    expected = cohen_kappa_score(truth, predicted, labels=ORDER, weights="quadratic")
    assert metrics.kappa("y", "p", weights="quadratic", labels=ORDER, data=data) == pytest.approx(expected)


@pytest.mark.parametrize(("name", "reference"), [("f1", f1_score), ("precision", precision_score)])
def test_a_label_that_is_only_predicted_counts_in_a_macro_average(name, reference, table):
    truth, predicted = [[1, 0, 0]] * 4, [[1, 1, 0]] * 4
    result = evaluate("y", "p", task="multilabel", data=table(y=truth, p=predicted))
    assert result.metrics[name].value == reference(truth, predicted, labels=[0, 1], average="macro") == 0.5


@pytest.mark.parametrize(("new", "old"), [("one", "good"), ("two", "good"), ("good", "two")])
def test_predictions_of_which_none_is_a_class_are_refused(new, old, table, judge):
    data = table(y=list("abc"), good=list("abb"), one=["LABEL_0"] * 3, two=["LABEL_0", "LABEL_1", "LABEL_1"])
    with pytest.raises(InputError, match="no predicted label is a class"):
        judge("specificity: 0.99", "y", new, baseline=("y", old), data=data)


def test_predictions_that_are_all_wrong_are_judged_once_labels_names_them():
    assert metrics.accuracy(["a", "b"], ["c", "c"], labels=list("abc")) == 0


@pytest.mark.parametrize("container", [np.array, pd.DataFrame, lambda rows: pl.Series(np.array(rows))])
def test_a_matrix_of_numbers_is_no_truth_of_a_ranking(container):
    grades, scores = [[3, 0, 1, 2]], [[0, 3, 2, 1]]
    with pytest.raises(InputError, match="could be each query's items or their grades"):
        metrics.ndcg(container(grades), container(scores))
    as_mappings = ([dict(enumerate(row)) for row in matrix] for matrix in (grades, scores))
    assert metrics.ndcg(*as_mappings) == pytest.approx(ndcg_score(grades, scores))


def test_matrices_of_differing_widths_in_batches_are_no_truth_of_a_ranking():
    batches = [{"y": np.array([row]), "p": np.array([row])} for row in ([3, 0, 1], [2, 1])]
    with pytest.raises(InputError, match="could be each query's items or their grades"):
        metrics.ndcg("y", "p", data=batches)


def test_equally_long_lists_of_numbers_are_items(table):
    assert metrics.mrr("y", "p", data=table(y=[[1, 2]] * 4, p=[[5, 2]] * 4)) == 0.5


@pytest.mark.parametrize("outputs", [{"y_pred": "t"}, {"y_score": "t"}, {"y_score": {0: "p", 1: "t"}}])
def test_the_truth_cannot_be_the_prediction(outputs, table):
    with pytest.raises(InputError, match="the truth and the predictions are the same column, 't'"):
        evaluate("t", **outputs, data=table(t=[0, 1, 1], p=[1, 0, 0]))


@pytest.mark.parametrize(
    ("name", "rule", "limit", "message"),
    [
        ("bias", "max", "5%", "would be read as 0.05 in the truth's unit"),
        ("accuracy", "min", "0.9%", "Did you mean 0.9, with no percent sign"),
    ],
)
def test_a_percent_sign_that_cannot_be_meant_is_refused(name, rule, limit, message, configure):
    with pytest.raises(ConfigError, match=message):
        configure(f"models: {{m: {{gates: {{{name}: {{{rule}: {limit}}}}}}}}}")
    with pytest.raises(InputError, match=message):
        assert_metric(name, [0, 1], [0, 1], **{rule: limit})


@pytest.mark.parametrize("k", [3, 5])
def test_a_gate_on_a_top_k_that_holds_every_class_is_refused(k, judge):
    with pytest.raises(InputError, match=f"k={k} holds all 3 classes"):
        judge(f"top_k_accuracy: {{min: 0.9, k: {k}}}", [0, 1, 2], y_score=np.eye(3)[[1, 2, 0]])


def test_a_near_miss_of_a_models_name_is_refused(configure):
    configure("models: {churn: {pos_label: 0, gates: {recall: 0.5}}}")
    with pytest.raises(InputError, match="Did you mean 'churn'"):
        assert_recall_at_least([1, 0], [1, 1], 0.9, model="chrun")
    assert assert_recall_at_least([1, 0], [1, 1], 0.9, model="fraud").passed


@pytest.mark.parametrize("task", [None, "multilabel"])
@pytest.mark.parametrize("row", [[1, 0], np.array([1.0, 0.0]), ["a", "b"], {"a"}, (1, 0)])
def test_lists_that_were_made_text_are_refused(row, task, tmp_path):
    frame = pd.DataFrame({"y": [row] * 4, "p": [row] * 4})
    frame.to_csv(tmp_path / "p.csv")
    for data in dd.from_pandas(frame, 2), tmp_path / "p.csv":
        with pytest.raises(InputError, match=r"holds lists as text.*convert-string"):
            metrics.recall("y", "p", average="micro", task=task, data=data)


@pytest.mark.parametrize(
    "classes", [["[POS]", "[NEG]"], ["(0, 5]", "(5, 9]"], ["(1)", "(2)"], ["[1, 2]", "no"]]
)
def test_labels_may_contain_brackets(classes):
    assert metrics.accuracy(classes, classes[:1] * 2) == 0.5


@pytest.mark.parametrize("empty", [[[], []], np.zeros((2, 0))])
def test_a_multilabel_truth_with_no_class_is_refused(empty):
    with pytest.raises(InputError, match=r"only empty rows|has shape \(2, 0\)"):
        metrics.f1(empty, empty, task="multilabel")


@pytest.mark.parametrize("data", [{}, pd.DataFrame()])
def test_a_table_with_no_columns_is_refused_for_the_column_that_it_lacks(data):
    with pytest.raises(InputError, match="no column"):
        evaluate("y", "p", data=data)
