"""Updates on a rolling window record without proof, so their losses add up."""

import base64
import json
import shutil

import numpy as np
import pytest

from pytest_modelgate._baselines.folder import write_baseline

NO_LOSS = "mae: {max_regression: 0, if_unsure: pass}"
WINDOW, STEP = 400, 120


def retrain(week, error):
    """Return the arguments of a check on this week's window, of a model with this mean error."""
    noise = np.random.default_rng(week).uniform(-1, 1, WINDOW // 2)
    ids = np.arange(WINDOW) + STEP * week
    errors = error + np.column_stack([noise, -noise]).ravel()  # each pair of rows has just that mean
    return {
        "y_true": 0.0 * ids,
        "y_pred": errors,
        "ids": ids,
        "slices": {"customer": np.where(ids // 2 % 2, "Ada", "Bo")},
    }


@pytest.fixture
def update(judge, session):
    """Return a function that does what ``--modelgate-update`` does, and gives the check's result."""

    def run(gates, week, error, **columns):
        session.update = True
        result = judge(gates, **retrain(week, error) | columns, model="min_shared: 0.5, task: regression")
        session.update, proposal = False, session.recorder.checks[-1]["recording"]
        if proposal["action"] == "write":
            write_baseline(
                session.baselines, "m", proposal["summary"], base64.b64decode(proposal["predictions"])
            )
        return result

    return run


def carried(session):
    return json.loads((session.baselines / "m.json").read_text()).get("carried")


def test_slightly_worse_retrains_turn_red_once_their_sum_is_proven(update, session):
    results = [update(NO_LOSS, week, 5 + 0.05 * week) for week in range(3)]
    assert all(result.passed for result in results)
    loss, error = carried(session)["losses"]["mae"]
    # Each loss is the mean difference of two uniform errors on 280 shared rows.
    assert (loss, error) == (pytest.approx(0.1), pytest.approx((2 * 2 / 3 / 280) ** 0.5, rel=0.1))
    for week in range(3, 12):
        if not (result := update(NO_LOSS, week, 5 + 0.05 * week)).passed:
            break
    (gate,) = result.gates
    assert gate.outcome == "failed"
    assert gate.value == pytest.approx(0.05 * week)
    assert f"from {week - 1} earlier updates without proof" in gate.message


def test_a_firm_limit_counts_the_sum_too(update):
    gates = "mae: [{max_regression: 0, if_unsure: pass}, {max_regression: 0.125}]"
    results = [update(gates, week, 5 + 0.05 * week) for week in range(4)]
    assert [result.gates[1].outcome for result in results[1:]] == ["passed", "passed", "failed"]


def test_the_stored_predictions_still_pass_and_say_what_is_carried(update):
    for week in (0, 1, 1):
        (gate,) = update(NO_LOSS, week, 5 + 0.05 * week).gates
    assert gate.outcome == "passed"
    assert "is unchanged" in gate.message
    assert "carries a loss of" in gate.message


def test_earlier_gains_excuse_no_later_loss(update):
    for week in range(6):
        update(NO_LOSS, week, 5 - 0.05 * week)
    assert not update(NO_LOSS, 6, 4.75 + 0.2).passed


def test_a_proven_gain_and_an_accepted_model_start_anew(update, record, session):
    update(NO_LOSS, 0, 5), update(NO_LOSS, 1, 5.05)
    assert carried(session)["updates"] == 1
    update(NO_LOSS, 2, 4)
    assert carried(session) is None
    update(NO_LOSS, 3, 4.05)
    record(NO_LOSS, **retrain(4, 4.1), model="min_shared: 0.5, task: regression")
    assert carried(session) is None


def test_each_slice_has_its_own_sum_under_a_name_that_hides_its_value(update, session):
    gates = "mae: {max_regression: 0, if_unsure: pass, by: customer}"
    update(gates, 0, 5), update(gates, 1, 5.05)
    assert len(carried(session)["losses"]) == 2
    assert "Ada" not in (session.baselines / "m.json").read_text()


@pytest.mark.parametrize(
    "damage", ["5", '{"updates": 1, "losses": {"mae": ["x"]}}', '{"updates": 1, "losses": {"mae": [NaN, 0]}}']
)
def test_a_sum_that_cannot_be_read_fails_the_gate(damage, update, session):
    update(NO_LOSS, 0, 5)
    path = session.baselines / "m.json"
    path.write_text(path.read_text().replace("{", f'{{"carried": {damage},', 1))
    (gate,) = update(NO_LOSS, 1, 5).gates
    assert (gate.outcome, "is damaged" in gate.message) == ("failed", True)


@pytest.mark.parametrize("drops_it", [False, True])
def test_a_request_that_drops_the_sum_makes_the_gates_easier(drops_it, update, judge, session, tmp_path):
    update(NO_LOSS, 0, 5), update(NO_LOSS, 1, 5.04)
    reference = shutil.copytree(session.baselines, tmp_path / "main")
    update(NO_LOSS, 2, 5.08)
    if drops_it:
        path = session.baselines / "m.json"
        path.write_text(
            json.dumps({key: part for key, part in json.loads(path.read_text()).items() if key != "carried"})
        )
    session.baselines_to_meet = reference
    judge(NO_LOSS, **retrain(2, 5.08), model="min_shared: 0.5, task: regression")
    assert session.recorder.checks[-1]["replacement"]["easier"] == drops_it


def test_under_a_firm_gate_alone_an_update_keeps_up_and_the_sum_is_limited(update):
    results = [update("mae: {max_regression: 0.125}", week, 5 + 0.05 * week) for week in range(4)]
    assert [result.passed for result in results] == [True, True, True, False]
    message = results[-1].gates[0].message
    assert "is 0.150 worse than the baseline, counting earlier updates" in message
    assert "today 5.150 against 5.000 before those updates" in message


def test_a_limit_in_percent_does_not_grow_as_the_baseline_decays(update):
    results = [update("mae: {max_regression: 50%}", week, 5 + 0.6 * week) for week in range(6)]
    assert [result.passed for result in results] == [True] * 5 + [False]  # 8.0 is over 1.5 times 5


def test_a_gain_on_one_metric_does_not_clear_the_sum_of_another(update, session):
    gates = (
        "mae: [{max_regression: 0.125, where: {customer: Ada}}, {max_regression: 0, where: {customer: Bo}}]"
    )
    results = []
    for week in range(4):
        columns = retrain(week, 5)
        drift = np.where(columns["slices"]["customer"] == "Ada", 0.05, -1) * week
        results.append(update(gates, week, 5, y_pred=columns["y_pred"] + drift))
    assert [result.passed for result in results] == [True, True, True, False]
    assert len(carried(session)["losses"]) == 1


def test_a_search_adds_up_the_losses_of_its_slices(update):
    for week in range(12):
        columns = retrain(week, 5)
        drift = np.where(columns["slices"]["customer"] == "Ada", 0.1, -0.1) * week  # none on all rows
        result = update(
            "mae: {max_regression: 0.2, search: customer}", week, 5, y_pred=columns["y_pred"] + drift
        )
        if not result.passed:
            break
    (gate,) = result.gates
    assert (gate.outcome, gate.slice, gate.value) == (
        "failed",
        {"customer": "Ada"},
        pytest.approx(0.1 * week),
    )


def test_groups_do_not_excuse_a_large_sum_that_the_rows_prove(update):
    results = []
    for week in range(6):
        columns = retrain(week, 5)
        groups = columns["ids"] // 2 % 8
        # The groups differ so much that no single step counts as a collapse.
        errors = columns["y_pred"] + 6 * (groups % 2) + 6.8 * week * (groups == 0)
        results.append(update(NO_LOSS, week, 5, y_pred=errors, groups=groups))
    # MAE starts at 8 and rises by 0.85 a week, so in the fifth it is half as large again.
    assert [result.passed for result in results] == [True] * 5 + [False]
    assert "the loss is large and the rows alone prove it" in results[-1].gates[0].message


def test_a_waived_slice_does_not_hide_another_that_is_bad_by_its_sum(update):
    waiver = "waive: [{where: {customer: Bo}, until: 2999-01-01, reason: known}]"
    gates = f"mae: {{max_regression: 0.2, search: customer, {waiver}}}"
    for week in range(12):
        columns = retrain(week, 5)
        is_bo = columns["slices"]["customer"] == "Bo"
        errors = columns["y_pred"] + np.where(is_bo, 0, 0.1 * week)
        if not update(gates, week, 5, y_pred=errors).passed:
            break
    result = update(gates, week, 5, y_pred=errors + 3 * is_bo)
    assert {gate.slice["customer"]: gate.outcome for gate in result.gates} == {
        "Ada": "failed",
        "Bo": "waived",
    }
