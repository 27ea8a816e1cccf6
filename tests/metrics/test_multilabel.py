"""Multilabel metrics, against scikit-learn and a published table."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_matrix
from sklearn import metrics as sk

from pytest_modelgate import InputError, evaluate, metrics

ECG = ["1dAVb", "RBBB", "LBBB", "SB", "AF", "ST"]


def test_multilabel_metrics_match_the_table_of_the_ecg_paper(real_data, judge):
    parts = {"y_true": "true", "y_pred": "pred", "y_score": "score"}
    columns = {argument: {name: f"{part}_{name}" for name in ECG} for argument, part in parts.items()}
    gates = "f1: [{min: 0.5, per_class: true}, {min: 0.5, average: micro}, {min: 0.5, average: weighted}]"
    result = judge(gates, **columns, data=real_data / "ecg.csv")
    by_label = {gate.label: round(gate.value, 3) for gate in result.gates[:6]}
    assert by_label == dict(zip(ECG, [0.897, 0.944, 1.0, 0.882, 0.87, 0.96], strict=True))
    assert [gate.value for gate in result.gates[6:]] == pytest.approx([0.937888, 0.9377], rel=2e-6)
    names = ["f1", "accuracy", "hamming_loss", "roc_auc", "average_precision"]
    published = [0.925486, 0.975816, 0.00403063, 0.997796, 0.938309]
    assert [result.metrics[name].value for name in names] == pytest.approx(published, rel=2e-6)


@pytest.mark.parametrize("seed", range(8))
def test_multilabel_metrics_agree_with_scikit_learn(seed):
    random = np.random.default_rng(seed)
    shape = random.integers(8, 60), random.integers(2, 7)
    truth, scores = random.random(shape) < 0.3, random.random(shape).round(1)
    truth[0], truth[1] = True, False
    predicted, given = scores >= 0.6, {"sample_weight": random.random(len(truth)) if seed % 2 else None}
    held = [np.array, csr_matrix, pd.DataFrame, np.ndarray.tolist][seed // 2]
    assert metrics.accuracy(held(truth), held(predicted), **given) == pytest.approx(
        sk.accuracy_score(truth, predicted, **given)
    )
    assert metrics.hamming_loss(held(truth), scores, cutoff=0.6, **given) == pytest.approx(
        sk.hamming_loss(truth, predicted, **given)
    )
    for average in ("macro", "micro", "weighted", None):
        ours, theirs = (
            given | ({"average": average} if average else {"pos_label": 1}),
            given | {"average": average},
        )
        *of_labels, _ = sk.precision_recall_fscore_support(
            truth, predicted, beta=2, zero_division=0, **theirs
        )
        of_scores = [
            metric(truth, scores, **theirs) for metric in (sk.roc_auc_score, sk.average_precision_score)
        ]
        actual = [
            metrics.precision(held(truth), held(predicted), **ours),
            metrics.recall(held(truth), held(predicted), **ours),
            metrics.fbeta(held(truth), held(predicted), beta=2, **ours),
            metrics.roc_auc(held(truth), scores, **ours),
            metrics.average_precision(held(truth), scores, **ours),
        ]
        assert actual == pytest.approx([value if average else value[1] for value in (*of_labels, *of_scores)])


TAGS = pd.DataFrame({"a": [1, 0, 1], "b": [1, 1, 0]})


@pytest.mark.parametrize(
    ("truth", "others", "message"),
    [
        (TAGS.to_numpy(), {"y_pred": np.ones((3, 3))}, "y_pred has 3 columns, but there are 2 classes"),
        (TAGS, {"y_pred": TAGS["a"]}, "y_pred is one column"),
        (TAGS, {"y_pred": TAGS * 0.7}, "y_pred has 0.7 at row 0"),
        (TAGS * 2, {"y_pred": TAGS, "task": "multilabel"}, "y_true has 2 at row 0"),
        (TAGS, {"y_pred": TAGS.rename(columns={"b": "c"})}, "has the columns 'a', 'c'"),
        (TAGS, {"y_score": TAGS.rename(columns=str.upper)}, "has the columns 'A', 'B'"),
        (
            TAGS,
            {"y_pred": TAGS, "ignore_label": 0},
            "ignore_label is 0, but a multilabel truth holds 0 and 1",
        ),
        ([["a", "b"], ["a"]], {"y_pred": [["a"], []], "task": "multilabel"}, "MultiLabelBinarizer"),
        (np.eye(3), {"y_pred": np.eye(3)}, "y_true is one-hot"),
        (np.array([[1, 0, 1, 0]]), {"y_pred": np.ones((1, 4))}, "y_true has only one row"),
    ],
)
def test_bad_tables_of_labels_are_refused(truth, others, message):
    with pytest.raises(InputError, match=message):
        evaluate(truth, **others)


def test_a_matrix_may_have_the_other_byte_order():
    truth, predicted = np.array([[1, 0], [0, 1], [1, 1]]), np.array([[1, 0], [1, 1], [0, 1]])
    expected = sk.f1_score(truth, predicted, average="micro")
    assert metrics.f1(truth.astype(">i4"), predicted, average="micro") == pytest.approx(expected)


@pytest.mark.parametrize(
    "truth", [np.array([[1, 0], [pd.NA, 1], [1, 1]], object), [[1, [0, 1]], [0, 1], [1, 1]]]
)
def test_a_cell_that_is_missing_or_a_list_is_refused(truth):
    with pytest.raises(InputError, match="y_true"):
        metrics.f1(truth, np.ones((3, 2), int), average="micro", task="multilabel")
