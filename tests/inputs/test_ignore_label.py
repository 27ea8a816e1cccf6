"""Padding in rankings, and cells of a multilabel truth that are not known."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_matrix
from sklearn.metrics import average_precision_score, f1_score, recall_score, roc_auc_score

from pytest_modelgate import (
    InputError,
    evaluate,
    metrics,
)

from .conftest import SOURCES

RANDOM = np.random.default_rng(1)
UNMASKED_TRUTH = RANDOM.integers(0, 2, (60, 3))
SCORES = np.round(RANDOM.random((60, 3)) * 0.7 + 0.3 * UNMASKED_TRUTH, 2)
PREDICTED = (SCORES >= 0.5).astype(int)
KNOWN = RANDOM.random((60, 3)) > 0.3
KNOWN[:2], KNOWN[2] = True, False
TRUTH = np.where(KNOWN, UNMASKED_TRUTH, -100)
SETTINGS = {"task": "multilabel", "ignore_label": -100}


def of_each_class(metric, output, **options):
    """Return a scikit-learn metric for each class, on the rows where its truth is known."""
    return [
        metric(UNMASKED_TRUTH[known, at], output[known, at], **options) for at, known in enumerate(KNOWN.T)
    ]


def test_ignored_cells_count_for_no_metric(table):
    data = table(y=TRUTH.tolist(), p=PREDICTED.tolist(), s=SCORES.tolist())
    result, has_label = evaluate("y", "p", y_score="s", data=data, **SETTINGS), KNOWN.any(axis=1)
    expected = {
        "f1": np.mean(of_each_class(f1_score, PREDICTED)),
        "specificity": np.mean(of_each_class(recall_score, PREDICTED, pos_label=0)),
        "roc_auc": np.mean(of_each_class(roc_auc_score, SCORES)),
        "average_precision": np.mean(of_each_class(average_precision_score, SCORES)),
        "hamming_loss": np.mean((UNMASKED_TRUTH != PREDICTED)[KNOWN]),
        "accuracy": np.mean(((UNMASKED_TRUTH == PREDICTED) | ~KNOWN).all(axis=1)[has_label]),
    }
    assert {name: result.metrics[name].value for name in expected} == pytest.approx(expected)
    assert all(
        result.metrics[name].low < value < result.metrics[name].high for name, value in expected.items()
    )
    assert result.rows == has_label.sum()


@pytest.mark.parametrize("container", [np.asarray, csr_matrix])
def test_ignored_cells_are_left_out_of_a_micro_average(container):
    truth, micro = container(TRUTH), {"average": "micro", **SETTINGS}
    value = metrics.specificity(truth, container(PREDICTED), **micro)
    assert value == pytest.approx(recall_score(UNMASKED_TRUTH[KNOWN], PREDICTED[KNOWN], pos_label=0))
    assert metrics.roc_auc(truth, SCORES, **micro) == pytest.approx(
        roc_auc_score(UNMASKED_TRUTH[KNOWN], SCORES[KNOWN])
    )


def test_ignored_cells_are_left_out_of_each_class(judge):
    gates = "specificity: {min: 0.1, per_class: true}, auc: {min: 0.1, per_class: true}"
    model = "task: multilabel, ignore_label: -100, cutoff: 0.5"
    result = judge(gates, TRUTH, y_score=SCORES, model=model)
    expected = of_each_class(recall_score, PREDICTED, pos_label=0) + of_each_class(roc_auc_score, SCORES)
    assert sorted(gate.value for gate in result.gates) == pytest.approx(sorted(expected))
    assert sorted(gate.rows for gate in result.gates) == sorted(2 * KNOWN.sum(axis=0).tolist())


def test_predictions_in_ignored_cells_are_no_change_from_a_stored_baseline(record, judge):
    gates = "specificity: {max_regression: 0}, hamming_loss: {max_regression: 0}"
    model = "task: multilabel, ignore_label: -100"
    record(gates, TRUTH, PREDICTED, model=model)
    result = judge(gates, TRUTH, np.where(KNOWN, PREDICTED, 1), model=model)
    assert ([gate.value for gate in result.gates], result.broken.count) == ([0, 0], 0)


def test_ignoring_a_new_models_false_positives_is_another_truth(record, judge):
    gates, model = "precision: {max_regression: 0}", "task: multilabel, ignore_label: -100"
    record(gates, UNMASKED_TRUTH, PREDICTED, model=model)
    is_hidden = ~KNOWN & (UNMASKED_TRUTH == 0) & KNOWN.any(axis=1, keepdims=True)
    result = judge(gates, np.where(is_hidden, -100, UNMASKED_TRUTH), PREDICTED | is_hidden, model=model)
    assert not result.passed
    assert "another truth" in result.gates[0].message


def test_a_passed_baseline_with_other_cells_ignored_has_another_truth(judge):
    with pytest.raises(InputError, match="another"):
        judge(
            "precision: {max_regression: 0}",
            [[1, -100], [0, 1]],
            [[1, 1], [0, 1]],
            baseline=([[1, 0], [0, 1]], [[1, 0], [0, 1]]),
            model="task: multilabel, ignore_label: -100",
        )


def test_a_baseline_of_format_3_still_fits_its_ignored_cells(record, judge, session):
    gates, model = "precision: {max_regression: 0}", "task: multilabel, ignore_label: -100"
    kept = KNOWN.any(axis=1)
    # That format digested an ignored cell as a 0.
    record(gates, (TRUTH == 1)[kept], (PREDICTED * KNOWN)[kept], model=model)
    path = session.baselines / "m.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 3}))
    assert judge(gates, TRUTH, PREDICTED, model=model).passed


def test_a_baselines_predictions_in_cells_that_are_now_ignored_count_for_nothing(judge):
    old = (TRUTH, np.where(KNOWN, PREDICTED, 1))
    result = judge(
        "precision: {max_regression: 0}",
        TRUTH,
        PREDICTED,
        baseline=old,
        model="task: multilabel, ignore_label: -100",
    )
    assert (result.gates[0].value, result.fixed.count) == (0, 0)


def test_other_cells_than_0_and_1_ask_for_the_setting():
    with pytest.raises(InputError, match=r"y_true has -100 .* set ignore_label"):
        metrics.f1(TRUTH, PREDICTED, task="multilabel")


def test_padding_in_a_ranking_is_not_counted_as_an_item(table):
    data = table(y=[[4, -1], [2, 7], [3, -1], [-1, -1]], p=[[5, 1, -1], [0, 1, 3], [3, -1, -1], [1, 2, 3]])
    with pytest.raises(InputError, match=r"holds -1 .* Set ignore_label to -1"):
        metrics.hit_rate("y", "p", k=3, data=data)
    result = evaluate("y", "p", k=3, task="ranking", ignore_label=-1, data=data)
    assert (result.rows, result.metrics["hit_rate"].value) == (3, pytest.approx(1 / 3))


def test_empty_text_is_padding_in_a_ranking():
    truth, ranked = [["a", ""], ["b", "c"]], [["x", "y", ""], ["x", "y", "z"]]
    with pytest.raises(InputError, match="holds empty text"):
        metrics.hit_rate(truth, ranked, k=3)
    assert metrics.hit_rate(truth, ranked, k=3, ignore_label="") == 0


@pytest.mark.parametrize(
    "ranked", [np.array([[-1, 4]]), [["-1", "4"]], [{-1: 0.9, 4: 0.1}], [[(-1, 0.9), (-1, 0.9), (4, 0.1)]]]
)
def test_padding_takes_no_place_in_any_form_of_ranking(ranked, judge):
    with pytest.raises(InputError, match="Set ignore_label to -1"):
        judge("mrr: 1", [{4}], ranked)
    assert judge("mrr: 1", [{4}], ranked, model="ignore_label: -1").passed


@pytest.mark.parametrize("gate", ["accuracy: 0.1", "accuracy: {min: 0.1, search: [y]}"])
@pytest.mark.parametrize("way", SOURCES)
def test_row_positions_in_results_count_the_ignored_rows_too(way, gate, judge, tmp_path):
    frame = pd.DataFrame(
        {"y": [-100, -100, -100, 0, -100, 1], "p": [0, 0, 0, 0, 0, 0], "old": [0, 0, 0, 1, 0, 1]}
    )
    gate = "accuracy: 0.1" if way == "dask" else gate  # a search loads the rows
    data, model = SOURCES[way](frame, tmp_path), "ignore_label: -100, task: classification"
    result = judge(gate, "y", "p", data=data, baseline=("y", "old"), model=model)
    assert (result.fixed.ids, result.broken.ids) == ([3], [5])
