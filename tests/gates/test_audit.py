"""``--modelgate-audit`` says which broken models a model's gates miss."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from pytest_modelgate import (
    Predictions,
    assert_accuracy_at_least,
    assert_auc_at_least,
    assert_no_overfit,
    assert_precision_at_least,
    assert_recall_at_least,
    evaluate,
    register_metric,
)
from pytest_modelgate._data.predictions import as_predictions
from pytest_modelgate._gates.audit.damage import Damage
from pytest_modelgate._gates.check import evaluate_plan
from pytest_modelgate._gates.plan import make_plan
from pytest_modelgate._plugin.audit import conclude_audit
from pytest_modelgate._reports.report import Report
from tests.gates.kinds import KINDS, lengths, priced_error, table

ROWS = np.arange(1000)
RARE = (ROWS % 25 == 0).astype(int)  # 4% positives
NEARLY_RIGHT = RARE ^ (ROWS % 200 == 0) ^ (ROWS % 250 == 1)


@pytest.fixture
def audit(session):
    """Return a function that ends the audit of the checks so far. It gives the last one's, by fault."""
    session.is_auditing = True

    def conclude(check=-1):
        checks = [
            record | {"test": f"test_{number}", "test_outcome": "passed" if record["passed"] else "failed"}
            for number, record in enumerate(session.recorder.checks)
        ]
        report = Report(session.root, 0, checks, [], [], [], [])
        conclude_audit(report)
        conclude.problems = report.problems
        return {record["fault"]: record for record in checks[check]["audit"]}

    return conclude


def remedy(record):
    """Return the gate that a miss names, in YAML's flow style."""
    return record["message"].partition("This gate would catch it")[2].partition(": ")[2]


def test_a_constant_model_that_passes_fails_the_run_until_the_named_gate_is_added(project):
    project.write("modelgate.yaml", "models: {fraud: {gates: {accuracy: 0.95}}}")
    project.write(
        "test_it.py",
        """
        import numpy as np
        def test(modelgate):
            rows = np.arange(1000)
            modelgate.check("fraud", rows % 25 == 0, (rows % 25 == 0) ^ (rows % 200 == 0))
        """,
    )
    project.run(status=0)
    assert project.report["checks"][0]["audit"] == []
    result = project.run("--modelgate-audit", status=1)
    result.assert_outcomes(passed=1)
    assert "the gates of fraud pass a model that ignores its input" in result.text
    constant = project.report["checks"][0]["audit"][0]
    assert (constant["fault"], constant["caught"]) == ("constant", False)
    for text in (result.text, project.read("summary.md"), project.read("report.html")):
        assert "always predicts" in text
    project.write("modelgate.yaml", f"models: {{fraud: {{gates: {{accuracy: 0.95, {remedy(constant)}}}}}}}")
    project.run("--modelgate-audit", "-n", "1", status=0)
    assert project.report["checks"][0]["audit"][0]["caught"]
    assert not (project.path / "modelgate-baselines").exists()


def test_helpers_on_the_same_predictions_cover_each_other(audit):
    assert_recall_at_least(RARE == 1, NEARLY_RIGHT == 1, 0.8)
    assert "always predicts True passes" in audit()["constant"]["message"]
    assert_precision_at_least(RARE, RARE, 0.8)  # of another model
    assert not audit(0)["constant"]["caught"]
    assert_precision_at_least(RARE, NEARLY_RIGHT, 0.8)
    assert audit(0)["constant"]["caught"]
    assert audit(0) == audit(2)
    assert audit.problems == []


def test_labels_and_scores_are_of_one_model_if_they_have_its_name(audit):
    assert_accuracy_at_least(RARE, NEARLY_RIGHT, 0.95, model="fraud")
    assert_auc_at_least(RARE, NEARLY_RIGHT + ROWS / 9999, 0.9, model="spam")
    assert not audit(0)["constant"]["caught"]
    assert_auc_at_least(RARE, NEARLY_RIGHT + ROWS / 9999, 0.9, model="fraud")
    assert audit(0)["constant"]["caught"]


def test_a_constant_model_does_not_overfit(audit):
    assert_no_overfit((RARE, RARE), (RARE, NEARLY_RIGHT), 0.02)
    assert not audit()["constant"]["caught"]


def test_the_classes_shares_are_a_constant_that_a_log_loss_may_pass(audit, judge):
    judge("log_loss: 0.17", RARE, y_score=0.01 + 0.9 * RARE)  # a constant 0.04 has 0.168
    assert "its share of the rows as its probability passes" in audit()["constant"]["message"]


@pytest.mark.parametrize(("limit", "smallest"), [(0.5, "1%"), (1.5, "2%"), (7, "10%"), (30, "50%")])
def test_the_smallest_share_of_failing_rows_that_is_caught(limit, smallest, audit, judge):
    judge(f"mae: {limit}", np.full(1000, 100.0), np.full(1000, 100.0))
    assert f"fails on {smallest} of the rows is caught" in audit()["rows"]["message"]


def test_the_largest_slice_group_and_stretch_of_time_that_pass(audit, judge):
    part = np.repeat(["a", "b", "c", "d"], [500, 300, 150, 50])
    truth = 100.0 + ROWS % 2
    judge("mae: 20", truth, truth + 1, slices={"region": part}, groups=part, time=ROWS)
    found = audit()
    assert "fails on region=c (150 rows) passes" in found["slice"]["message"]
    assert "fails on one of 4 groups, number 3 by size (150 rows) passes" in found["group"]["message"]
    assert "fails for the last eighth of the time passes" in found["time"]["message"]
    for fault, fails in [("slice", part == "c"), ("group", part == "c"), ("time", ROWS >= 875)]:
        arguments = {"slices": {"region": part}, "groups": part, "time": ROWS, "baseline": (truth, truth + 1)}
        assert judge(remedy(found[fault]), truth, truth + 1, **arguments).passed
        assert not judge(remedy(found[fault]), truth, np.where(fails, 0, truth + 1), **arguments).passed


def test_the_largest_class_that_passes_and_the_gate_that_catches_it(audit, judge, session):
    truth = np.repeat(["cat", "dog", "eel", "fox"], [600, 300, 70, 30])
    judge("accuracy: 0.9", truth, truth)
    missed = audit()["class"]
    assert "never predicts 'eel' (in 70 rows) passes" in missed["message"]
    session.recorder.checks.clear()
    judge(remedy(missed), truth, truth, baseline=(truth, truth))
    assert audit()["class"]["caught"]


def test_a_miss_that_no_gate_could_catch_says_that_the_test_set_is_too_small(audit, judge):
    judge("accuracy: 0.1", [0, 1, 2, 0, 1, 2], [0, 1, 2, 0, 2, 1])
    assert "too small" in audit()["class"]["message"]


@pytest.mark.parametrize(
    "gate", ["{min: 0.5, severity: warn}", "{min: 0.5, waive: [{until: 2999-01-01, reason: x}]}"]
)
def test_a_gate_that_fails_no_run_catches_nothing(gate, audit, judge):
    judge(f"recall: {gate}, accuracy: 0.9", RARE, NEARLY_RIGHT)
    assert not audit()["constant"]["caught"]


def test_a_slow_answer_does_not_stand_in_for_a_wrong_one(audit, judge):
    judge(
        "accuracy: 0.9, seconds: 9",
        RARE,
        RARE,
        values={"seconds": ROWS / 99},
        model="values: {seconds: lower}",
    )
    assert not audit()["constant"]["caught"]


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize("runs", [1, 2])
def test_every_kind_of_model_is_audited_or_named_as_not(name, runs, audit, judge):
    register_metric("priced_error", priced_error, greater_is_better=False, columns=["price"])
    register_metric("length_ratio", lambda true, new: true / new, greater_is_better=True, per_row=lengths)
    kind, frame = KINDS[name], table(runs)
    metric, _, options = kind.metric.partition(",")
    slices = ["region", "price"] if name == "custom" else ["region"]
    keys = {"groups": "user", "time": "day", "ids": "id", "runs": "seed", "slices": slices}
    judge(
        f"{metric}: {{max_regression: 0, {options}}}",
        **kind.columns("new"),
        **keys,
        data=frame,
        model=kind.model,
    )
    found = audit()
    if name in ("bare number", "sums"):
        assert re.search(
            "not audited, as its (gates judge single numbers|task has no empty)", found["all"]["message"]
        )
        return
    if name in ("text", "tag scores"):  # these made-up models are no better than the empty answer
        assert "constant" in found
        return
    assert {"constant", "rows", "slice", "time"} <= found.keys()
    assert found["rows"]["caught"]
    assert found["constant"]["caught"] or name in ("calibration", "found cutoff")


MASKS = np.array([[[0, 0, 0, 1], [0, 0, 1, 1]], [[0, 0, 0, 0], [0, 1, 0, 0]]])
PAINTED = np.array([[[0, 0, 1, 1], [0, 0, 0, 1]], [[1, 0, 0, 0], [0, 1, 0, 0]]])
TAGS = [["B-PER", "O", "B-LOC"], ["B-LOC", "I-LOC", "O"]]
TAGGED = [["B-PER", "B-LOC", "B-LOC"], ["B-LOC", "I-LOC", "B-PER"]]


@pytest.mark.parametrize(
    ("task", "metric", "truth", "predicted", "label", "without_it", "first_fails"),
    [
        ("segmentation", "iou", MASKS, PAINTED, 1, 0 * MASKS, [0 * MASKS[0], PAINTED[1]]),
        (
            "tagging",
            "f1",
            TAGS,
            TAGGED,
            "LOC",
            [["B-PER", "O", "O"], ["O", "O", "B-PER"]],
            [["O"] * 3, TAGGED[1]],
        ),
        ("text", "wer", ["a b c", "d e"], ["a b", "d x"], None, None, ["", "d x"]),
        ("ranking", "mrr", [{1}, {2}], [[3, 1], [2, 3]], None, None, [[], [2, 3]]),
        ("regression", "mae", [1.5, 2.5], [1.0, 2.0], None, None, [0.0, 2.0]),
        ("classification", "f1", [2, 1, 1, 0], [2, 2, 1, 0], 2, [1, 1, 1, 0], [1, 2, 1, 0]),
        ("multilabel", "f1", np.eye(3), np.tri(3), 0, np.tri(3) * [0, 1, 1], np.tri(3) * [[0], [1], [1]]),
    ],
)
def test_damaged_predictions_measure_as_if_a_model_had_made_them(
    task, metric, truth, predicted, label, without_it, first_fails, configure
):
    model = configure(f"models: {{m: {{task: {task}, gates: {{{metric}: 0.1}}}}}}").models["m"]
    test = as_predictions((truth, predicted), "test", as_scores=False)
    damage = Damage(evaluate_plan(make_plan(model, model.gates, test)))
    cases = [(damage.answers.failing_on(np.arange(len(truth)) == 0), first_fails)]
    cases += [(damage.answers.without_class(label), without_it)] if label is not None else []
    for output, by_hand in cases:
        damaged = damage.evidence_with(output)
        damaged.candidate.ask([damaged.plan.query(model.gates[0])])
        expected = evaluate(truth, by_hand, task=task).metrics[metric].value
        assert damaged.estimates(model.gates[0]).values()[0] == pytest.approx(expected)


def test_input_that_cannot_be_damaged_is_named(audit, judge):
    dd = pytest.importorskip("dask.dataframe")
    frame = pd.DataFrame({"y": RARE, "p": NEARLY_RIGHT})
    judge("accuracy: 0.9", "y", "p", data=iter([frame]))
    judge("accuracy: 0.9", "y", "p", data=dd.from_pandas(frame, 2))
    assert_no_overfit(0.9, 0.9, 0.1)
    for check, why in enumerate(["read only once", "Dask frame", "no rows of predictions"]):
        (record,) = audit(check).values()
        assert (record["caught"], why in record["message"]) == (None, True)
    assert audit.problems == []


def test_a_file_of_text_is_audited(audit, judge, tmp_path):
    pd.DataFrame({"y": ["a b c d"] * 100, "p": "a b c x"}).to_csv(path := tmp_path / "rows.csv")
    judge("wer: 0.3", "y", "p", data=path, model="task: text")
    assert "fails on 10% of the rows is caught" in audit()["rows"]["message"]


def test_a_cross_validation_is_audited(audit, configure, modelgate):
    configure("models: {m: {gates: {accuracy: 0.9}}}")
    modelgate.cross_validate("m", LogisticRegression(), 9.0 * NEARLY_RIGHT[:, None], RARE)
    assert "always predicts 0 passes" in audit()["constant"]["message"]


def test_a_model_that_ignores_its_input_gets_the_worst_of_each_value(audit, judge):
    judge("right: 0.8", Predictions(values={"right": ROWS >= 0}), model="values: {right: higher}")
    found = audit()
    assert found["constant"]["caught"]
    assert (
        "fails on 50% of the rows is caught. One that fails on 20% of the rows passes"
        in found["rows"]["message"]
    )


@pytest.mark.parametrize("arguments", [{"y_true": RARE, "y_pred": NEARLY_RIGHT}, {}])
def test_a_gate_on_the_cost_alone_catches_no_constant_model(arguments, audit, judge):
    values = {"cost": ROWS / 9999} | ({} if arguments else {"right": RARE == NEARLY_RIGHT})
    judge("cost: 0.06", **arguments, values=values, model="values: {cost: lower, right: higher}")
    constant = audit()["constant"]
    assert not constant["caught"]
    assert not remedy(constant).startswith("cost")


def test_a_latency_has_no_worst_and_stars_have_one(audit, judge):
    judge("seconds: 200", values={"seconds": 90.0 + ROWS % 20}, model="values: {seconds: lower}")
    assert "constant" not in audit()
    judge("stars: 4", values={"stars": 4.0 + ROWS % 2}, model="values: {stars: higher}", case="stars")
    assert audit()["constant"]["caught"]
    assert audit.problems == []


def test_a_column_of_addresses_is_neither_named_nor_advised(audit, judge, session):
    addresses = np.where(ROWS < 6, "ada@secret.org", ROWS.astype(str))
    judge("f1: 0.6", RARE, NEARLY_RIGHT, slices={"email": addresses})
    assert "slice" not in audit()
    assert "secret" not in str(session.recorder.checks)


@pytest.mark.parametrize("last", [24, np.nan])
def test_each_of_many_numbered_speakers_is_a_slice(last, audit, judge):
    speakers = np.append(ROWS[:-1] // 40, last)
    judge("mae: 30", 100.0 + ROWS % 2, np.full(1000, 100.0), slices={"speaker": speakers})
    assert "fails on speaker=0 (40 rows) passes" in audit()["slice"]["message"]


@pytest.mark.parametrize(
    ("gates", "truth", "why"),
    [
        ("accuracy: 0.9999", RARE, "fails even a model as good as today's"),
        ("accuracy: 0.9", 0 * RARE, "one class"),
    ],
)
def test_gates_that_would_seem_to_catch_all_or_nothing_are_not_audited(gates, truth, why, audit, judge):
    judge(gates, truth, NEARLY_RIGHT)
    assert why in audit()["all"]["message"]


def test_a_users_function_that_raises_on_a_broken_model_fails_no_test(audit, judge):
    register_metric("mine", lambda y, p: int((y * p).sum()) / int(p.sum()), greater_is_better=True)
    register_metric("ratio", float, per_row=lambda y, p: len(y) / len(p), greater_is_better=False)
    assert judge("mine: 0.5", RARE, NEARLY_RIGHT).passed
    assert audit()["constant"]["caught"]
    assert judge("ratio: 9", ["a b"], ["a"], model="task: text").passed
    assert "raised ZeroDivisionError" in audit()["all"]["message"]


def test_the_best_constant_goes_by_the_weights_and_by_the_metric(audit, judge):
    judge("log_loss: 0.75", RARE, y_score=0.1 + 0.8 * RARE, sample_weight=1 + 23 * RARE)
    assert "as its probability passes" in audit()["constant"]["message"]
    skewed = 1.5 + 100.0 * RARE  # the mean is 7.68 off on average, and the median 4
    judge("mae: 5", skewed, skewed + 1, case="skewed")
    assert "median passes" in audit()["constant"]["message"]


def test_a_remedy_is_not_a_gate_that_is_there_at_a_lower_confidence(audit, judge):
    truth = ROWS % 2
    judge(
        "accuracy: {max_regression: 0, if_unsure: pass, confidence: 0.9999}",
        truth,
        truth,
        baseline=(truth, truth),
    )
    assert "if_unsure: pass}" not in audit()["rows"]["message"]


def test_the_audit_of_values_claims_nothing_about_a_constant_answer(audit, judge):
    judge("correct: 0.8", values={"correct": ROWS % 10 > 0}, model="values: {correct: higher}")
    assert audit()["constant"]["message"] == "A model that gets the worst of each value is caught."


def test_no_remedy_is_a_firm_limit_within_the_noise(audit, judge):
    rows = np.arange(2000)
    predictions = np.where(rows // 5 % 10 == 3, 0, rows % 2)
    judge(
        "accuracy: {max_regression: 0, if_unsure: pass}",
        rows % 2,
        predictions,
        groups=rows // 20,
        baseline=(rows % 2, predictions),
    )
    assert "too small" in audit()["group"]["message"]


def test_the_audit_tries_the_best_constant_for_a_weighted_error(audit, judge):
    # The weighted median, 10, has an MAE of 1.8. The plain one has 7.7, and the weighted mean has 2.9.
    truth, weights = np.repeat([0.5, 10.0], [70, 30]), np.repeat([1, 10], [70, 30])
    judge("mae: 2", truth, truth + 0.1, sample_weight=weights)
    assert "median passes" in audit()["constant"]["message"]


SKEWED = np.exp(np.linspace(1, 5, 1000))
FOUR_CLASSES = np.repeat(list("abcd"), [400, 300, 200, 100])


@pytest.mark.parametrize(
    ("gates", "truth", "weights", "words"),
    [
        ("accuracy: 0.9", FOUR_CLASSES, np.where(FOUR_CLASSES == "d", 1000, 1), "always predicts 'd'"),
        ("recall: {min: 0.9, pos_label: d}", FOUR_CLASSES, None, "always predicts 'd'"),
        ("pinball: {max: 6, quantile: 0.95}", SKEWED, None, "the truth's 95% quantile"),
        ("mape: {max: 75}", SKEWED, None, "the lowest MAPE"),
    ],
)
def test_the_constant_that_does_best_on_the_gates_is_tried(gates, truth, weights, words, judge, audit):
    judge(gates, truth, truth, sample_weight=weights)
    assert f"{words} passes" in audit()["constant"]["message"]


@pytest.mark.parametrize("if_unsure", ["estimate", "pass"])
def test_an_unproven_fault_is_a_miss_whatever_the_model_excuses(if_unsure, audit, judge):
    judge("accuracy: 0.1", [0, 1] * 4, [0, 1] * 3 + [1, 0], model=f"if_unsure: {if_unsure}")
    assert audit()["rows"]["caught"] is False


def test_a_helper_does_not_let_one_models_gates_vouch_for_anothers(audit, configure, modelgate):
    configure("models: {strict: {gates: {recall: 0.5, precision: 0.5}}, loose: {gates: {accuracy: 0.5}}}")
    modelgate.check("strict", RARE, NEARLY_RIGHT)
    modelgate.check("loose", RARE, NEARLY_RIGHT)
    assert_accuracy_at_least(RARE, NEARLY_RIGHT, 0.5)
    assert audit(1)["constant"]["caught"] is False
