"""Logits that saturate or are masked, and scores that could be logits."""

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import average_precision_score, log_loss, roc_auc_score
from sklearn.svm import LinearSVC

from pytest_modelgate import (
    InputError,
    Predictions,
    assert_auc_at_least,
    assert_no_overfit,
    evaluate,
    metrics,
)

RANDOM = np.random.default_rng(0)
TRUTH = np.arange(90) % 3
ONE_HOT = np.eye(3, dtype=int)[TRUTH]
LOGITS = RANDOM.normal(size=(90, 3)) + ONE_HOT
NO_PROBABILITIES = "Set logits: true if they are logits, or logits: false"
ORDER_METRICS = [(metrics.roc_auc, roc_auc_score), (metrics.average_precision, average_precision_score)]


def log_odds(logits):
    """Of each class under a softmax, which order the rows as its exact probabilities do."""
    rivals = [np.logaddexp.reduce(np.delete(logits, at, 1), axis=1) for at in range(logits.shape[1])]
    return logits - np.column_stack(rivals)


@pytest.mark.parametrize("shift", [0, -1000])
def test_one_column_of_saturated_logits_keeps_its_order(table, shift):
    data = table(y=[0, 0, 1, 1], s=np.array([41, 43, 47, 52]) + shift)
    assert metrics.roc_auc("y", "s", logits=True, data=data) == 1
    assert metrics.average_precision("y", "s", logits=True, data=data) == 1


@pytest.mark.parametrize(("ours", "reference"), ORDER_METRICS)
@pytest.mark.parametrize("scale", [1, 30, 1000])
def test_several_columns_of_saturated_logits_keep_their_order(table, scale, ours, reference):
    logits = scale * LOGITS
    value = ours("y", "s", logits=True, data=table(y=TRUTH, s=logits.tolist()))
    assert value == pytest.approx(reference(ONE_HOT, log_odds(logits)))


@pytest.mark.parametrize(("ours", "reference"), ORDER_METRICS)
@pytest.mark.parametrize("average", ["macro", "micro"])
def test_saturated_multilabel_logits_keep_their_order(average, ours, reference):
    value = ours(ONE_HOT, 50 + LOGITS, logits=True, task="multilabel", average=average)
    assert value == pytest.approx(reference(ONE_HOT, LOGITS, average=average))


def test_logits_of_many_classes_in_float32_keep_their_order():
    logits = np.zeros((4, 200), np.float32)
    logits[:, 0] = [25, 26, 27, 28]
    assert metrics.roc_auc([1, 1, 0, 0], logits, logits=True, labels=range(200), pos_label=0) == 1


def test_top_k_tells_apart_classes_whose_probability_is_zero():
    logits = [[2000, 5, 1], [2000, 1, 5], [0, 1, 2]]
    value = metrics.top_k_accuracy([1, 1, 2], logits, k=2, logits=True, labels=[0, 1, 2])
    assert value == pytest.approx(2 / 3)


def test_a_cutoff_is_found_among_saturated_logits(judge):
    gate = "precision: {min: 0.9, cutoff: {recall: 1}}"
    (verdict,) = judge(gate, [0, 0, 1, 1], y_score=[41, 43, 47, 52], logits=True).gates
    assert verdict.value == 1
    assert "in log odds" in verdict.message


@pytest.mark.parametrize(
    ("truth", "good", "task"),
    [
        (ONE_HOT[:, 0], 50 + LOGITS[:, 0], "classification"),
        (TRUTH, 1000 * LOGITS, "classification"),
        (ONE_HOT, 50 + LOGITS, "multilabel"),
    ],
)
def test_a_stored_baseline_keeps_the_order_of_saturated_logits(truth, good, task, record, judge):
    gates, model = "auc: {max_regression: 0}", f"logits: true, task: {task}"
    record(gates, truth, y_score=good, model=model)
    assert judge(gates, truth, y_score=good, model=model).gates[0].value == 0
    bad = np.concatenate([good[:60], good[:59:-1]])
    hot, ordered = (ONE_HOT, log_odds) if truth is TRUTH else (truth, np.asarray)
    loss = roc_auc_score(hot, ordered(good)) - roc_auc_score(hot, ordered(bad))
    assert loss > 0.01
    assert judge(gates, truth, y_score=bad, model=model).gates[0].value == pytest.approx(loss)


def test_stored_runs_keep_their_order_where_only_one_is_saturated(record, judge):
    runs = [Predictions(ONE_HOT[:, 0], y_score=shift + LOGITS[:, 0], logits=True) for shift in (0, 50)]
    record("auc: {max_regression: 0}", runs)
    assert judge("auc: {max_regression: 0}", runs).gates[0].value == pytest.approx(0)


def test_a_baseline_of_probabilities_serves_a_model_that_gives_logits(record, judge):
    gates = "auc: {max_regression: 0}, log_loss: {max_regression: 0}"
    record(gates, TRUTH, y_score=softmax(LOGITS, axis=1))
    result = judge(gates, TRUTH, y_score=LOGITS, logits=True)
    assert [gate.value for gate in result.gates] == pytest.approx([0, 0])


def test_stored_logits_are_not_cut_as_probabilities(record, judge):
    truth, logits = ONE_HOT[:, 0], 30 * LOGITS[:, 0]
    gate = "recall: {max_regression: 1, cutoff: 0.5}"
    record(gate, truth, y_score=logits, logits=True)
    assert judge(gate, truth, y_score=logits, logits=True).passed
    assert not judge(gate, truth, y_score=expit(logits)).passed


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_a_masked_logit_has_probability_zero(dtype):
    logits = np.array([[2, -np.inf], [0, 3]], dtype)
    assert metrics.log_loss([0, 1], logits, logits=True) == pytest.approx(np.log1p(np.exp(-3)) / 2)
    assert np.isinf(logits[0, 1])


def test_minus_infinity_is_the_lowest_score(table, request):
    if "jsonl" in request.node.name:
        pytest.skip("pandas writes it as null")
    assert metrics.roc_auc("y", "s", data=table(y=[0, 1, 0, 1], s=[-np.inf, -np.inf, -1e300, 0])) == 0.625


def test_masked_logits_are_stored(record, judge):
    logits = np.where((LOGITS < -0.5) & (ONE_HOT == 0), -np.inf, LOGITS)
    gates = "auc: {max_regression: 0}, log_loss: {max_regression: 0}"
    record(gates, TRUTH, y_score=logits, logits=True)
    result = judge(gates, TRUTH, y_score=logits, logits=True)
    probabilities = softmax(logits, axis=1)
    assert result.passed
    assert result.metrics["log_loss"].value == pytest.approx(log_loss(TRUTH, probabilities))
    assert result.metrics["roc_auc"].value == pytest.approx(roc_auc_score(ONE_HOT, probabilities))


@pytest.mark.parametrize(
    ("row", "message"), [([-np.inf, -np.inf], "all minus infinity"), ([np.inf, 0], "infinite value")]
)
def test_logits_that_give_no_probabilities_are_refused(row, message):
    with pytest.raises(InputError, match=message):
        metrics.log_loss([0, 1], [row, [0, 3]], logits=True)


@pytest.mark.parametrize(
    "gate", ["auc: 0.1", "average_precision: 0.1", "recall: {min: 0.1, pos_label: 1, cutoff: 0.5}"]
)
def test_columns_that_are_no_probabilities_need_the_setting(gate, table, judge):
    data = table(y=TRUTH, s=LOGITS.tolist())
    with pytest.raises(InputError, match=NO_PROBABILITIES):
        judge(gate, "y", y_score="s", data=data)
    for setting in "true", "false":
        assert judge(gate, "y", y_score="s", data=data, model=f"logits: {setting}").passed


def test_a_helper_asks_whether_two_columns_are_logits():
    with pytest.raises(InputError, match=NO_PROBABILITIES):
        assert_auc_at_least(ONE_HOT[:, 1], LOGITS[:, :2], 0.1)


def test_score_columns_are_used_unchanged_when_logits_is_false():
    assert metrics.roc_auc(TRUTH, LOGITS, logits=False) == pytest.approx(roc_auc_score(ONE_HOT, LOGITS))


def test_a_baselines_columns_need_the_setting_too(judge):
    old = Predictions(TRUTH, y_score=LOGITS)
    (gate,) = judge("auc: {max_regression: 1}", TRUTH, y_score=softmax(LOGITS, axis=1), baseline=old).gates
    assert gate.outcome == "failed"
    assert NO_PROBABILITIES in gate.message


def test_metrics_that_need_no_probabilities_need_no_setting():
    found = evaluate(TRUTH, y_score=LOGITS, k=1).metrics
    assert found["top_k_accuracy"].value == pytest.approx(np.mean(LOGITS.argmax(axis=1) == TRUTH))
    assert found["roc_auc"].value is None
    assert NO_PROBABILITIES in found["roc_auc"].note
    assert metrics.roc_auc(ONE_HOT, LOGITS, task="multilabel") == pytest.approx(
        roc_auc_score(ONE_HOT, LOGITS)
    )


def test_only_a_decision_function_of_several_classes_needs_the_setting(configure, modelgate):
    configure("models: {m: {gates: {auc: 0.6}}, told: {logits: false, gates: {auc: 0.6}}}")
    assert modelgate.cross_validate("m", LinearSVC(), LOGITS, ONE_HOT[:, 0]).passed
    assert modelgate.cross_validate("told", LinearSVC(), LOGITS, TRUTH).passed
    with pytest.raises(InputError, match=NO_PROBABILITIES):
        modelgate.cross_validate("m", LinearSVC(), LOGITS, TRUTH)


def test_logits_may_start_between_zero_and_one(table):
    data = table(y=np.arange(60) % 2, s=[*np.linspace(0, 1, 58), -3, 3])
    assert evaluate("y", y_score="s", logits=True, data=data).rows == 60


def test_overwriting_the_input_loses_only_the_metrics_that_were_not_yet_computed(judge, monkeypatch):
    monkeypatch.setattr("pytest_modelgate._gates.table._RECORDED_SCORES", 100_000)  # as with no report
    truth = np.arange(100_001) % 2
    scores = 0.25 + truth / 2
    result = judge("recall: 0.5", truth, y_score=scores, cutoff=0.5)
    scores[:] = 0
    assert result.metrics["recall"].value == result.metrics["tpr"].value == 1
    assert "recall" in repr(result)
    with pytest.raises(InputError, match="auc was put off, and the arrays of this check were changed"):
        result.metrics["auc"]


def test_minus_infinity_in_a_csv_file_is_a_score_and_nothing_else(save):
    path = save("y,s\n0,-inf\n1,-5\n")
    assert metrics.roc_auc("y", "s", data=path) == 1
    with pytest.raises(InputError, match="infinite value"):
        metrics.mae("y", "s", data=path)


@pytest.mark.parametrize("masked", ["[2, -inf]", "{0: 2, 1: -inf}"])
def test_masked_logits_can_be_recorded(masked, project):
    other = "[0, 3]" if masked.startswith("[") else "{0: 0, 1: 3}"
    project.write(
        "modelgate.yaml", "models: {m: {logits: true, gates: {log_loss: {max: 0.03, min_rows: 2}}}}"
    )
    project.write(
        "test_m.py",
        f"""
        from math import inf

        def test_rows(modelgate):
            modelgate.record("m", 0, y_score={masked}, id=0)
            modelgate.record("m", 1, y_score={other}, id=1)
        """,
    )
    project.run(status=0)
    assert project.gates[0]["value"] == pytest.approx(np.log1p(np.exp(-3)) / 2)


def test_saturation_does_not_move_the_interval_at_a_found_cutoff(judge):
    gate, truth = "precision: {min: 0.1, cutoff: {recall: 0.8}}", ONE_HOT[:, 0]
    plain, shifted = (judge(gate, truth, y_score=by + LOGITS[:, 0], logits=True).gates[0] for by in (0, 50))
    assert (shifted.value, shifted.low, shifted.high) == pytest.approx((plain.value, plain.low, plain.high))


def test_cross_validation_refuses_a_top_k_that_holds_every_class(configure, modelgate):
    configure("models: {m: {gates: {top_k_accuracy: {min: 0.9, k: 3}}}}")
    with pytest.raises(InputError, match="k=3 holds all 3 classes"):
        modelgate.cross_validate("m", LinearSVC(), LOGITS, TRUTH)


def test_probabilities_are_not_taken_for_logits(judge, session):
    truth = np.arange(100) % 2
    logits, sure = 3 * truth - 1.5, np.where(truth, 0.99, 0.01)
    gate = "log_loss: {max_overfit: 0.1}"
    with pytest.raises(InputError, match="train: logits is set, but its scores look like probabilities"):
        judge(gate, truth, y_score=logits, logits=True, train=Predictions(truth, y_score=sure))
    train = Predictions(truth, y_score=sure, logits=False)
    result = judge(gate, truth, y_score=logits, logits=True, train=train)
    assert result.gates[0].value == pytest.approx(np.log1p(np.exp(-1.5)) + np.log(0.99))
    assert session.recorder.checks[-1]["warnings"] == []
    with pytest.raises(InputError, match="logits is set, but the scores look like probabilities"):
        judge("log_loss: 1", truth, y_score=sure, logits=True)


@pytest.mark.parametrize("size", [1, 4, 100])
def test_probabilities_in_small_batches_are_not_taken_for_logits(size, judge):
    truth = np.arange(100) % 3 == 0

    def batches(scores):
        buffer = np.empty(size)
        for at in range(0, 100, size):
            buffer[:] = scores[at : at + size]
            yield {"y": truth[at : at + size], "s": buffer, "step": np.array(at)}

    logits, sure = 3 * truth - 1.5, np.where(truth, 0.99, 0.01)
    gate, old = "log_loss: {max_regression: 0}", Predictions("y", y_score="s", data=batches(sure))
    with pytest.raises(InputError, match="the baseline's scores look like probabilities"):
        judge(gate, truth, y_score=logits, logits=True, baseline=old)
    result = judge("log_loss: 1", "y", y_score="s", logits=True, data=batches(logits))
    assert (result.rows, result.gates[0].value) == (100, pytest.approx(np.log1p(np.exp(-1.5))))
    with pytest.raises(InputError, match="logits is set, but the scores look like probabilities"):
        judge("log_loss: 1", "y", y_score="s", logits=True, data=batches(sure))


def test_scores_that_decide_nothing_may_be_probabilities(judge):
    truth, gate, model = np.arange(100) % 2, "accuracy: {max_regression: 0}", "logits: true, cutoff: 0.5"
    old = Predictions(truth, truth, y_score=0.9 * truth)
    assert judge(gate, truth, truth, baseline=old, model=model).gates[0].outcome == "passed"
    with pytest.raises(InputError, match="the baseline's scores look like probabilities"):
        judge(gate, truth, truth, baseline=Predictions(truth, y_score=0.9 * truth), model=model)


def test_logits_make_a_tuples_second_item_scores_for_a_metric_of_labels():
    truth = np.arange(30) % 3
    train, test = (truth, np.eye(3)[truth] * 5 - 2), (truth, np.eye(3)[truth // 2 * 2] * 5 - 2)
    (gate,) = assert_no_overfit(train, test, metric="accuracy", logits=True, tol=0.5).gates
    assert gate.value == pytest.approx(1 / 3)
