"""Search, hints and waivers."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

from tests.support import outcomes

ROWS = np.arange(3000)
SLICES = {"region": np.take(["north", "south", "west"], ROWS % 3), "device": ROWS // 3 % 2, "age": ROWS // 30}
SEARCH = "search: [region, device, age]"
WEST_1 = (SLICES["region"] == "west") & (SLICES["device"] == 1)


@pytest.fixture
def check(judge):
    """Return a function that judges a model whose error rate rose from 10% to 50% in the rows ``hurt``."""

    def with_loss(rule, hurt):
        random = np.random.default_rng(0)
        old, new = (random.random(len(ROWS)) > share for share in (0.1, 0.1 + 0.4 * hurt))
        truth = np.ones(len(ROWS), bool)
        return judge(f"accuracy: {{{rule}}}", truth, new, slices=SLICES, baseline=(truth, old))

    return with_loss


def waive(where="", until="2099-01-01"):
    """Return a waiver as YAML."""
    return f"waive: [{{{where and f'where: {{{where}}}, '}until: {until}, reason: Known.}}]"


@pytest.mark.parametrize("first", [1, 101, 2015, -300, 10**6])
@pytest.mark.parametrize(("count", "step"), [(10, 1), (20, 7), (1, 1)])
def test_a_few_whole_numbers_are_each_a_slice_however_large_they_are(first, count, step, judge):
    shops, truth = first + ROWS % count * step, np.ones(len(ROWS), bool)
    is_right = (shops != first) | (ROWS < 1000)
    (gate,) = judge("accuracy: {min: 0.9, search: shop}", truth, is_right, slices={"shop": shops}).gates
    assert (gate.outcome, gate.slice) == ("failed", {"shop": first})


@pytest.mark.parametrize("rule", ["min: 0.85", "max_regression: 0"])
@pytest.mark.parametrize(
    ("hurt", "found"),
    [(WEST_1, {"region": "west", "device": 1}), (SLICES["age"] >= 80, {"age": "80 or more"})],
)
def test_search_names_the_hurt_slice_and_none_that_only_holds_its_rows(rule, hurt, found, check):
    assert [(gate.outcome, gate.slice) for gate in check(f"{rule}, {SEARCH}", hurt).gates] == [
        ("failed", found)
    ]


def test_a_search_that_finds_nothing_counts_its_slices(check):
    (gate,) = check(f"max_regression: 0, {SEARCH}", 0).gates
    assert gate.outcome == "passed"
    assert f"{3 + 2 + 5 + 3 * 2 + 3 * 5 + 2 * 5} slices" in gate.message


def test_a_broken_gate_hints_at_where_the_loss_is(check):
    assert (
        "It is worst in region=west ("
        in check("max_regression: 0", SLICES["region"] == "west").gates[0].message
    )
    assert "worst" not in check("max_regression: 0", 0.2).gates[0].message


def test_search_finds_the_known_false_positive_disparity_in_compas(real_data, judge):
    rows = pd.read_csv(real_data / "compas_two_years.csv").eval("flagged = score_text != 'Low'")
    gates = "fpr: {max: 0.35, search: [race, sex]}"
    (gate,) = judge(gates, "two_year_recid", "flagged", data=rows).gates
    assert (gate.slice["race"], gate.outcome) == ("African-American", "failed")
    (gate,) = judge(gates.replace(", sex", ""), "two_year_recid", "flagged", data=rows).gates
    assert round(gate.value, 4) == 0.4485  # as ProPublica published


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("", ["passed", "waived", "waived"]),
        ("region: west", ["passed", "failed", "waived"]),
        ("region: [south, west]", ["passed", "waived", "waived"]),
    ],
)
def test_a_waiver_covers_only_its_slices(where, expected, check, session):
    result = check(f"min: 0.8, by: region, {waive(where)}", SLICES["region"] != "north")
    assert (outcomes(result), result.passed) == (expected, "failed" not in expected)
    assert session.recorder.checks[-1]["warnings"] == []


@pytest.mark.parametrize(
    ("day", "outcome", "words"), [(1, "waived", "Waived until"), (2, "failed", "ran out")]
)
def test_a_waiver_lasts_through_its_last_day(day, outcome, words, check, monkeypatch):
    monkeypatch.setattr("pytest_modelgate._gates.waivers.today", lambda: date(2027, 3, day))
    (gate,) = check(f"min: 0.99, {waive(until='2027-03-01')}", 0).gates
    assert (gate.outcome, words in gate.message) == (outcome, True)


@pytest.mark.parametrize(
    ("slicing", "region", "words"),
    [
        ("by: region", "north", "is no longer needed"),
        (SEARCH, "north", "is no longer needed"),
        ("by: region", "West", "matches no slice"),
    ],
)
def test_a_needless_waiver_is_reported(slicing, region, words, check, session):
    check(f"min: 0.8, {slicing}, {waive(f'region: {region}')}", SLICES["region"] == "west")
    assert f"region={region} {words}" in session.recorder.checks[-1]["warnings"][0]


def test_a_waiver_does_not_hide_another_finding(check):
    gates = f"min: 0.85, {SEARCH}, {waive('region: west')}"
    assert outcomes(check(gates, WEST_1)) == ["waived"]
    result = check(gates, WEST_1 | (SLICES["region"] == "south"))
    assert [gate.slice for gate in result.gates if gate.outcome == "failed"] == [{"region": "south"}]


@pytest.mark.parametrize("rule", ["min: 0.5", "max_regression: 0", "min: 0.5, by: absent"])
def test_a_waiver_covers_no_fault_of_the_input(rule, judge):
    assert outcomes(judge(f"precision: {{{rule}, {waive()}}}", [1, 0], [0, 0])) == ["failed"]


def test_a_waived_loss_does_not_become_the_baseline(record, judge, session):
    gates = f"accuracy: {{max_regression: 0, {waive()}}}"
    record(gates, [1, 0], [1, 0])
    session.update = True
    assert outcomes(judge(gates, [1, 0], [1, 1])) == ["waived"]
    assert session.recorder.checks[-1]["recording"]["action"] == "keep"


@pytest.mark.parametrize("gap", ["", "NA", "NULL"])
def test_search_treats_a_files_column_of_numbers_with_a_gap_as_numeric(gap, judge, tmp_path):
    frame = pd.DataFrame({"y": 1, "p": (ROWS < 2400) * 1, "amount": np.where(ROWS, ROWS + 0.5, np.nan)})
    frame.to_csv(tmp_path / "p.csv", index=False, na_rep=gap)
    (gate,) = judge("accuracy: {min: 0.7, search: [amount]}", "y", "p", data=tmp_path / "p.csv").gates
    assert (gate.outcome, gate.slice) == ("failed", {"amount": "2,400 or more"})


def test_a_column_with_a_value_for_each_row_cannot_pass_a_search(judge):
    slices = SLICES | {"time": pd.date_range("2024", periods=len(ROWS), freq="min")}
    (gate,) = judge(
        "accuracy: {min: 0.5, search: [region, time]}", ROWS >= 0, ROWS < 2400, slices=slices
    ).gates
    assert gate.outcome == "failed"
    assert "most rows have a value of 'time' to themselves" in gate.message


def test_min_rows_leaves_out_a_long_tail_but_not_a_whole_column(judge):
    slices = {"shop": np.where(ROWS < 400, "big", ROWS.astype(str)), "id": ROWS.astype(str)}
    gates = "accuracy: {{min: 0.5, search: [{}], min_rows: 50}}".format
    (gate,) = judge(gates("shop"), ROWS >= 0, ROWS >= 400, slices=slices).gates
    assert (gate.outcome, gate.slice) == ("failed", {"shop": "big"})
    assert judge(gates("shop"), ROWS % 2, ROWS % 2, slices=slices).gates[0].outcome == "passed"
    assert (
        "of 'id' to themselves"
        in judge(gates("shop, id"), ROWS % 2, ROWS % 2, slices=slices).gates[0].message
    )
