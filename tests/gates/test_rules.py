"""The verdict and the message of each rule, on all rows and on slices."""

import numpy as np
import pandas as pd
import pytest

from pytest_modelgate import (
    GateFailure,
    InputError,
    Predictions,
)
from tests.support import outcomes, right_in


def test_the_failure_reads_as_documented(sms, configure, modelgate):
    configure("models:\n  spam:\n    pos_label: spam\n    gates:\n      recall: 0.85\n      f1: 0.8\n")
    with pytest.raises(GateFailure) as failure:
        modelgate.check("spam", sms.actual_type, sms.predict_type)
    assert str(failure.value) == (
        "spam: 1 of 2 gates failed (1,390 rows)\n  modelgate.yaml:5: recall 0.831 is below the minimum 0.850 "
        "(152 of 183; unsure: 95% interval 0.770 to 0.878)"
    )


@pytest.mark.parametrize(
    ("gate", "value", "limit", "outcome"),
    [
        ("min: 0.88", 0.88, 0.88, "passed"),
        ("min: 89%", 0.88, 0.89, "failed"),
        ("min: 0.89, severity: warn", 0.88, 0.89, "warned"),
        ("max_regression: 0.02", 0.02, 0.02, "passed"),
        ("max_regression: 2%", 0.02, 0.018, "failed"),
        ("min_improvement: 0", -0.02, 0, "failed"),
        ("max_overfit: 0.12", 0.12, 0.12, "passed"),
        ("max_overfit: 10%", 0.12, 0.1, "failed"),
        ("max_disparity: 0.24, by: half", 0.24, 0.24, "passed"),
        ("max_disparity: 20%, by: half", 0.24, 0.2, "failed"),
        ("min: 0.8, where: {half: 1}", 0.76, 0.8, "failed"),
    ],
)
def test_each_rule_gives_its_expected_value_limit_and_outcome(gate, value, limit, outcome, judge):
    others = {
        "baseline": right_in(90, 100),
        "train": right_in(20, 20),
        "slices": {"half": np.arange(100) // 50},
    }
    result = judge(f"accuracy: {{{gate}}}", *right_in(88, 100), **others)
    (found,) = result.gates
    assert (found.value, found.limit) == pytest.approx((value, limit))
    assert found.low <= found.value <= found.high
    assert (found.outcome, result.passed) == (outcome, outcome != "failed")


def test_comparisons_are_reversed_for_a_metric_where_lower_is_better(judge):
    truth = np.arange(10.0)
    gates = "mae: {max_regression: 0, min_improvement: 50%, max_overfit: 0.5}"
    result = judge(gates, truth, truth + 1, baseline=(truth, truth - 3), train=(truth, truth))
    assert [(gate.value, gate.outcome) for gate in result.gates] == [
        (-2, "passed"),
        (2, "passed"),
        (1, "failed"),
    ]


@pytest.mark.parametrize(
    ("limit", "mode", "unsure", "outcome"),
    [
        (0.85, "estimate", True, "passed"),
        (0.85, "pass", True, "passed"),
        (0.85, "fail", True, "failed"),
        (0.92, "estimate", True, "failed"),
        (0.92, "pass", True, "warned"),
        (0.99, "pass", False, "failed"),
        (0.70, "fail", False, "passed"),
    ],
)
def test_if_unsure_decides_a_gate_whose_limit_is_inside_its_interval(limit, mode, unsure, outcome, judge):
    (gate,) = judge(f"accuracy: {limit}", *right_in(90, 100), model=f"if_unsure: {mode}").gates
    assert (gate.unsure, gate.outcome, "unsure:" in gate.message) == (unsure, outcome, unsure)


def test_min_improvement_passes_only_a_proven_gain(judge):
    result = judge(
        "accuracy: {min_improvement: 0.02, if_unsure: pass}", *right_in(90, 100), baseline=right_in(89, 100)
    )
    assert (result.gates[0].unsure, result.passed) == (True, False)


def test_with_no_interval_if_unsure_pass_uses_the_value_and_if_unsure_fail_fails(judge):
    gates = "max_error: [{max: 1, if_unsure: pass}, {max: 3, if_unsure: pass}, {max: 3, if_unsure: fail}]"
    assert outcomes(judge(gates, [1, 2, 3], [1, 2, 5])) == ["failed", "passed", "failed"]


def test_every_slice_must_hold(judge):
    predicted = np.concatenate([np.arange(100) < found for found in (75, 87, 98)])
    result = judge(
        "recall: {min: 0.9, by: s}", np.ones(300), predicted, slices={"s": np.repeat(list("abc"), 100)}
    )
    assert [(gate.slice, gate.value) for gate in result.gates] == [
        ({"s": "a"}, 0.75),
        ({"s": "b"}, 0.87),
        ({"s": "c"}, 0.98),
    ]
    assert outcomes(result) == ["failed", "failed", "passed"]


def test_crossed_columns_give_a_slice_for_each_combination_including_missing_values(judge):
    slices = pd.DataFrame({"a": ["x", "x", None, None], "b": [1, 2, 1, 1]})
    result = judge("mae: {max: 9, by: [a, b]}", [0, 0, 0, 0], [1, 2, 3, 5], slices=slices)
    assert [(*gate.slice.values(), gate.value) for gate in result.gates] == [
        ("x", 1, 1),
        ("x", 2, 2),
        (None, 1, 4),
    ]


def test_slice_intervals_are_simultaneous_only_with_if_unsure_pass(judge):
    columns = {"slices": {"s": np.arange(400) % 5}}
    alone, together = (
        judge(f"accuracy: {{min: 0.5, by: s, if_unsure: {mode}}}", *right_in(320, 400), **columns).gates[0]
        for mode in ("estimate", "pass")
    )
    at_99 = judge("accuracy: {min: 0.5, by: s, confidence: 0.99}", *right_in(320, 400), **columns).gates[0]
    assert together.low == pytest.approx(at_99.low)
    assert together.low < alone.low


def test_a_class_that_is_never_predicted_cannot_skip_itself(judge):
    truth = np.repeat(list("abc"), [100, 100, 5])
    result = judge("precision: {min: 0.1, per_class: true, min_rows: 30}", truth, ["a"] * 205)
    assert [(gate.label, gate.outcome) for gate in result.gates] == [
        ("a", "passed"),
        ("b", "failed"),
        ("c", "skipped"),
    ]


def test_error_rates_by_race_match_the_published_compas_figures(real_data, judge):
    table = pd.read_csv(real_data / "compas_two_years.csv")
    gates = "fpr: {max: 0.4, by: race, min_rows: 30}, fnr: {max: 0.4, by: race}"
    result = judge(gates, table.two_year_recid, table.score_text != "Low", slices=table)
    found = {(gate.name, gate.slice["race"]): gate for gate in result.gates}
    published = {"African-American": (0.4485, 0.2799), "Caucasian": (0.2345, 0.4772)}
    for race, rates in published.items():
        assert (found["fpr", race].value, found["fnr", race].value) == pytest.approx(rates, abs=5e-5)
    assert [race for (_, race), gate in found.items() if gate.outcome == "skipped"] == [
        "Asian",
        "Native American",
    ]
    assert "23 negatives" in found["fpr", "Asian"].message


@pytest.mark.parametrize(
    ("gates", "message"),
    [
        ("auc: 0.5", "no y_score"),
        ("recall: {min: 0, cutoff: 0.5}", "needs scores"),
        ("f1: {max_overfit: 1}", "Pass train="),
        ("f1: {max_regression: 1}", "pytest --modelgate-update"),
        ("f1: {min: 0, by: regoin}", "Did you mean 'region'"),
        ("f1: {min: 0, where: {region: west}}", "no row has region=west"),
        ("f1: {max_disparity: 1, by: region}", "only 1 slice"),
        ("f1: {min: 0, by: region, min_rows: 99}", "no slice reaches min_rows"),
        ("f1: {min: 0, min_rows: 99}", "5 positives, fewer than min_rows 99"),
    ],
)
def test_a_gate_that_cannot_be_judged_fails_and_the_others_run(gates, message, judge):
    result = judge(f"{gates}, accuracy: 1", *right_in(10, 10), slices={"region": ["north"] * 10})
    assert (result.gates[0].outcome, result.gates[-1].outcome) == ("failed", "passed")
    assert message in result.gates[0].message


def test_a_gate_with_its_own_name_keeps_its_own_cutoff_and_pos_label(judge):
    gates = "strict: {metric: precision, cutoff: 0.9, min: 1}, other: {metric: auc, pos_label: a, min: 0.5}"
    result = judge(gates, list("aabb"), list("abbb"), y_score=[0.1, 0.8, 0.7, 0.9], model="pos_label: b")
    assert [result.metrics[name].value for name in ("strict", "precision", "other")] == [1, 2 / 3, 0.75]


@pytest.mark.parametrize(
    ("typed", "label"), [("no", "no"), ("007", "007"), ("1", "1"), ("1", 1), ("true", True)]
)
def test_labels_keep_the_text_that_was_typed(typed, label, judge):
    other = "yes" if isinstance(label, str) else type(label)(0)
    result = judge("recall: 0", [label, label, other], [label, other, other], model=f"pos_label: {typed}")
    assert result.gates[0].value == 0.5


def test_a_baseline_pairs_by_id(judge):
    baseline = Predictions([0, 1, 1], [1, 1, 1], ids=list("cba"))
    result = judge("accuracy: {max_regression: 0}", [1, 1, 0], [0, 1, 0], ids=list("abc"), baseline=baseline)
    assert (result.broken.ids, result.fixed.ids, result.passed) == (["a"], ["c"], True)


def test_an_unknown_model_is_an_error(configure, modelgate):
    configure("models: {spam: {gates: {f1: 0.5}}}")
    with pytest.raises(InputError, match="Did you mean 'spam'"):
        modelgate.check("span", [0, 1], [0, 1])


@pytest.mark.parametrize(("by", "rows"), [("a", 10_001), ("[b, c]", 11_000)])
def test_too_many_slices_are_refused(by, rows, judge):
    index = np.arange(rows)
    with pytest.raises(InputError, match="more than 10,000 slices"):
        judge(
            f"mae: {{max: 1, by: {by}}}",
            index,
            index,
            slices={"a": index, "b": index % 110, "c": index // 110},
        )


def test_the_largest_allowed_number_of_classes_needs_no_dense_confusion_matrix(judge):
    truth = np.arange(30_000) % 10_000
    result = judge("f1: {max_regression: 0}", truth, truth, baseline=(truth, np.where(truth < 100, 0, truth)))
    assert result.fixed.count == 297
    assert result.gates[0].high < 0


def test_a_message_says_when_y_pred_is_used_in_place_of_the_cutoff(judge):
    columns = {"y_true": [0, 1, 1], "y_pred": [0, 1, 1], "y_score": [0.1, 0.6, 0.95]}
    for where in ({"model": "cutoff: 0.9"}, {"cutoff": 0.9}):
        given, own = judge("recall: [0.9, {min: 0.9, cutoff: 0.9}]", **columns, **where).gates
        assert (given.value, own.value) == (1, 0.5)
        assert ["not by the cutoff 0.9" in gate.message for gate in (given, own)] == [True, False]


def test_a_cutoff_on_one_of_many_classes_gives_no_accuracy(judge):
    scores = np.eye(3)[[0, 2, 1]]
    result = judge(
        "accuracy: 0.9, recall: 0.9", list("abc"), y_score=scores, model="pos_label: a, cutoff: 0.5"
    )
    assert outcomes(result) == ["failed", "passed"]
    assert "only tells class 'a' from the rest" in result.gates[0].message


def test_a_baseline_of_labels_is_not_taken_for_scores(judge):
    truth, gate = [0, 0, 1, 1], "auc: {max_regression: 0}"
    result = judge(gate, truth, y_score=[0.1, 0.6, 0.5, 0.9], baseline=(truth, [0, 0, 0, 1]))
    assert outcomes(result) == ["failed"]
    assert "there is no y_score" in result.gates[0].message


def test_one_right_row_proves_no_macro_precision(judge):
    gate = "precision: {min: 0.99, by: g, if_unsure: fail}"
    assert outcomes(judge(gate, list("abc"), list("abc"), slices={"g": [1, 2, 3]})) == ["failed"] * 3


def test_many_missing_values_are_one_slice(judge):
    ones = np.ones(15_000)
    result = judge(
        "mae: {max: 1, by: g}", ones, ones, slices={"g": np.r_[np.full(12_000, np.nan), ones[:3000]]}
    )
    assert [gate.slice for gate in result.gates] == [{"g": 1}, {"g": None}]


def test_a_gate_that_cannot_be_checked_still_names_its_quantile(judge):
    gates = "ms: {quantile: 0.9, max: 3}, slow: {metric: ms, quantile: 0.5, max: 3}"
    result = judge(gates, values={"cost": [1, 2]}, model="values: {ms: lower, cost: lower}")
    titles = [gate.message.partition(" cannot be checked")[0] for gate in result.gates]
    assert titles == ["90% quantile ms", "slow (50% quantile ms)"]


@pytest.mark.parametrize(("role", "rule"), [("baseline", "max_regression"), ("train", "max_overfit")])
def test_a_tuple_of_scores_stays_scores_when_labels_are_gated_too(role, rule, judge):
    truth, scores = [0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9]

    def losses(gates, other):
        result = judge(gates, truth, y_score=scores, model="cutoff: 0.5", **{role: (truth, other)})
        return [gate.value for gate in result.gates]

    both = f"auc: {{{rule}: 0.1}}, f1: {{{rule}: 0.1}}"
    assert losses(both, [0.1, 0.2, 0.8, 0.9]) == pytest.approx([0.25, 0.5])
    assert losses(both, [0.0, 0.0, 1.0, 1.0]) == [None, 0.5]


def test_the_rows_of_a_ranking_are_counted_as_queries(judge):
    result = judge("mrr: 0.9", [{"a"}, {"b"}], [["a"], ["a", "b"]], model="task: ranking")
    assert str(result).startswith("2 queries")


def test_a_limit_that_nothing_can_break_warns(judge, session):
    assert judge("recall: {min: 0}", [1, 0, 1], [1, 1, 0]).passed
    (warning,) = session.recorder.checks[-1]["warnings"]
    assert "no model can break min 0" in warning


@pytest.mark.parametrize("rule", ["max", "max_regression"])
def test_a_wer_of_1_can_be_broken_and_so_does_not_warn(rule, judge, session):
    assert not judge(f"wer: {{{rule}: 1}}", ["yes"], ["no no no"], baseline=(["yes"], ["yes"])).passed
    assert session.recorder.checks[-1]["warnings"] == []


def test_a_message_says_when_the_calls_cutoff_replaces_the_models(judge):
    def message(cutoff):
        return (
            judge("recall: 0.5", [0, 1], y_score=[0.2, 0.6], cutoff=cutoff, model="cutoff: 0.9")
            .gates[0]
            .message
        )

    assert "by the cutoff 0.5, not by the model's 0.9" in message(0.5)
    assert "cutoff" not in message(0.9) + message(None)
