"""What is drawn for each kind of model, against numbers worked out here."""

import math
import re
import tracemalloc

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import calibration, metrics

from pytest_modelgate import Predictions
from pytest_modelgate._reports.cards import cards_of
from pytest_modelgate._reports.writing import write_reports
from tests.reports.records import report_of_session


@pytest.fixture
def charts_of(judge, session):
    """Return a function that runs a check, writes its page, and gives its charts by title.

    The function keeps the last ``page``, ``report`` and ``detail`` as attributes.
    """

    def check(*arguments, **keywords):
        session.recorder.checks.clear()
        judge(*arguments, **keywords)
        write_reports(report := report_of_session(session), session.root / "report")
        check.page = (session.root / "report" / "report.html").read_text(encoding="utf-8")
        check.report, check.detail = report, report.checks[0]["detail"]
        return {chart["title"]: chart for chart in check.detail["charts"]}

    return check


@pytest.fixture(params=["memory", "file", "batches", "dask"])
def source(request, tmp_path):
    """Hands a frame over in each way that a check can take it."""

    def as_source(frame):
        if request.param == "file":
            frame.to_parquet(path := tmp_path / "rows.parquet", row_group_size=len(frame) // 3)
            return path
        if request.param == "batches":
            return (frame[start : start + 7] for start in range(0, len(frame), 7))
        return frame if request.param == "memory" else dd.from_pandas(frame, 3)

    with dask.config.set({"dataframe.convert-string": False}):
        yield as_source


def series(chart, kind):
    """Return a chart's series of one kind."""
    return [part for part in chart["series"] if part["kind"] == kind]


def texts(table):
    """Return the text of a table's cells, row by row."""
    return [[cell["text"] for cell in row] for row in table["rows"]]


def outcomes(listing):
    """Return each listed row as its name, followed by the values of its outcome."""
    return [[row["name"], *(value for _, value in row["outcome"])] for row in listing["rows"]]


def test_values_are_drawn_from_any_source(charts_of, source):
    frame = pd.DataFrame({"grade": [1, 2, 2, 5] * 10, "was": [2, 2, 5, 1] * 10, "ok": [0, 1] * 20})
    data = source(frame.assign(name=[f"q{row}" for row in range(40)]))
    old = Predictions(values={"grade": "was", "ok": "ok"}, ids="name", data=data)
    new = Predictions(values={"grade": "grade", "ok": "ok"}, ids="name", data=data)
    charts = charts_of(
        "grade: {max_regression: 1}", new, baseline=old, model="values: {ok: higher, grade: higher}"
    )
    assert "Distribution of ok" not in charts
    assert [part["heights"] for part in charts["Distribution of grade"]["series"]] == [[25, 50, 0, 0, 25]] * 2
    worse = charts["Where grade got worse"]
    assert worse["caption"] == "20 rows got worse, and 10 better. Worst first. Positions count from 0."
    assert outcomes(worse)[:3] == [[f"row {row}", "5", "2"] for row in (2, 6, 10)]


def test_a_skewed_value_beside_a_task_has_a_log_scale(charts_of):
    times, truth = np.random.default_rng(0).lognormal(6, 1, 9000), np.arange(9000) % 2
    charts = charts_of("accuracy: 0.5", truth, truth, values={"ms": times, "mb": 4.5})
    assert "Distribution of mb" not in charts
    median = re.match(r"Median ([\d.]+)\. ", charts["Distribution of ms"]["caption"])[1]
    assert float(median) == pytest.approx(math.exp(6), rel=0.1)
    assert all(words in charts_of.page for words in ["ms, log scale", ">1k<", "A sample of 4,000 rows"])


@pytest.mark.parametrize(
    "numbers",
    [
        [0] * 999 + [7.5],
        [1e-320, 2e-320],
        [-1e300, 1e300],
        [1e17, 1e17 + 16],
        [1e-30, 1, 2, 1e30],
        [-3, -1],
        [2.5],
    ],
)
def test_extreme_values_can_be_drawn(numbers, charts_of):
    new, old = Predictions(values={"v": numbers}), Predictions(values={"v": numbers[::-1]})
    charts_of("v: {max_regression: 1}", new, baseline=old, model="values: {v: lower}")
    assert not re.search(r"\b(nan|inf)\b", charts_of.page)


def test_rankings_are_drawn_from_any_source(charts_of, source):
    ranked = {"new": [[1, 2, 3, 0], [0, 1, 2, 3]] * 10, "old": [[0, 1, 2, 3], [1, 0, 2, 3]] * 10}
    data = source(pd.DataFrame({"truth": [0] * 20, **ranked}))
    new, old = (Predictions("truth", name, data=data) for name in ranked)
    charts = charts_of("mrr: {k: 4, max_regression: 1}", new, baseline=old, model="task: ranking")
    plot = charts["mrr against k"]
    assert [dict(part["points"]) for part in series(plot, "line")] == [
        {1: 0.5, 2: 0.75, 3: 0.75, 4: 0.75, 5: 0.75},
        {1: 0.5, 2: 0.5, 3: 0.5, 4: 0.625, 5: 0.625},
    ]
    assert [part["x"] for part in series(plot, "guide")] == [4]
    assert outcomes(charts["Where ndcg got worse"])[1] == ["query 2", "1.000", f"{1 / math.log2(5):.3f}"]
    assert "10 queries got worse, and 10 better" in charts_of.page
    rows = [(row.name, row.scope, row.is_gated) for row in cards_of(charts_of.report)[0].metric_rows]
    assert rows[0] == ("mrr", "at k=4", True)
    assert ("mrr", "whole ranking", False) in rows


def test_multilabel_classes_are_drawn_from_any_source(charts_of, source):
    random = np.random.default_rng(0)
    truth = random.integers(2, size=(60, 3))
    new, old = (truth ^ (random.random((60, 3)) < rates) for rates in ([0, 0.5, 0.2], 0.1))
    data = source(pd.DataFrame(np.hstack([truth, new, old]), columns=[a + b for a in "tno" for b in "abc"]))
    named = {side: {name: side + name for name in "abc"} for side in "tno"}
    pair = [Predictions(named["t"], named[side], data=data) for side in "no"]
    charts = charts_of("f1: {max_regression: 1}", pair[0], baseline=pair[1], model="task: multilabel")
    now, was = (metrics.f1_score(truth, labels, average=None) for labels in (new, old))
    for at, (name, _, _, f1) in zip(np.argsort(now - was), charts["By class"]["rows"], strict=True):
        trend = "worse" if now[at] < was[at] else "better"
        assert (name["text"], name["note"]) == ("abc"[at], f"{truth[:, at].sum()} rows")
        assert (f1["text"], f1["note"]) == (f"{now[at]:.3f}", f"{abs(now[at] - was[at]):.3f} {trend}")
    assert "more wrong labels than before" in charts_of.page


def test_a_sparse_truth_is_never_made_dense(charts_of):
    rows, labels = 20_000, 10_000
    truth = sparse.csr_matrix((np.ones(rows, bool), (np.arange(rows), np.arange(rows) % labels)))
    new = sparse.csr_matrix(truth.multiply(np.arange(rows)[:, None] < 15_000))
    tracemalloc.start()
    charts = charts_of("hamming_loss: 0.1", truth, new, baseline=(truth, truth), model="task: multilabel")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows * labels
    assert charts_of.detail["worse_rows"]["rows"] == 5000
    assert texts(charts["By class"])[0][0] == "5000"
    assert "20 of 10,000 classes" in charts_of.page


def test_each_cutoff_has_its_point_and_calibration_has_the_metrics_bins(charts_of):
    random = np.random.default_rng(0)
    scores = np.append(random.random(997), [0.2, 0.4, 0.8])
    truth = random.random(1000) < scores
    gates = "recall: {min: 0.1, cutoff: 0.3, where: {half: 0}}, precision: {min: 0.1, cutoff: {top: 100}}"
    slices = {"half": np.arange(1000) % 2}
    charts = charts_of(gates, truth, y_score=scores, slices=slices, model="cutoff: 0.5")
    top = np.sort(scores)[-100]
    cuts = {"cutoff 0.5": 0.5, "cutoff 0.3": 0.3, f"top 100, at {top:.3f}": top}
    assert charts["ROC curve"]["markers"] == {
        name: pytest.approx((np.mean(scores[~truth] >= cut), np.mean(scores[truth] >= cut)))
        for name, cut in cuts.items()
    }
    observed, claimed = calibration.calibration_curve(truth, scores, n_bins=15)
    (curve,) = series(charts["Calibration"], "line")
    assert np.array(curve["points"]) == pytest.approx(np.column_stack([claimed, observed]), abs=1e-4)


def test_one_new_run_is_drawn_beside_five_baseline_runs(charts_of):
    truth = np.arange(100) % 2
    new, *old = (Predictions(truth, truth ^ (np.arange(100) < wrong)) for wrong in (9, 1, 2, 3, 4, 5))
    charts = charts_of("accuracy: {max_regression: 1}", new, baseline=old)
    values = [[y for _, y in part["points"]] for part in series(charts["accuracy by run"], "scatter")]
    assert values == [pytest.approx([0.99, 0.98, 0.97, 0.96, 0.95]), [0.91]]
    assert all(words in charts_of.page for words in ["1 run against 5", "accuracy by run", "has one run"])


def test_one_old_column_beside_every_run_is_one_run(charts_of, tmp_path):
    data = pd.DataFrame({"seed": [1, 1, 2, 2], "y": [0, 1] * 2, "new": [0, 1, 1, 1], "old": [0, 0] * 2})
    data.to_csv(path := tmp_path / "runs.csv")
    new, old = (Predictions("y", name, runs="seed", data=path) for name in ("new", "old"))
    charts_of("accuracy: {max_regression: 1}", new, baseline=old)
    assert (charts_of.detail["runs"], charts_of.detail["old_runs"]) == (2, 1)


@pytest.mark.parametrize(
    ("end", "more"), [(100, ""), (110, ". It has 10 new rows, which no baseline gate could judge")]
)
def test_a_test_set_that_moves_is_counted_and_drawn_on_the_shared_rows(end, more, charts_of):
    new, old = (Predictions(ids % 2, ids % 2, ids=ids) for ids in (np.arange(30, end), np.arange(100)))
    charts = charts_of("accuracy: {max_regression: 0}", new, baseline=old, model="min_shared: 50%")
    assert charts_of.report.baseline_notes == [
        f"m shares 70 rows with its baseline and lacks the other 30{more}"
    ]
    cells = charts["Confusion matrix"]["cells"]
    assert [[cell["text"] for cell in row] for row in cells] == [["35", "0"], ["0", "35"]]
    assert cells[0][0]["notes"] == ["100.0%", "true negatives"]  # and no other count of the baseline


def test_a_card_marks_the_cutoffs_of_all_its_checks(session, modelgate):
    truth, scores = [0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9]
    for cutoff in (0.3, 0.7):
        gate = {"min": 0.1, "cutoff": cutoff}
        modelgate.assert_metric("recall", Predictions(truth, [0, 1, 0, 1], y_score=scores), **gate)
    (card,) = cards_of(report_of_session(session))
    markers = card.charts["ROC curve"]["markers"]
    assert (markers["cutoff 0.3"], markers["cutoff 0.7"]) == ([0.5, 1], [0, 0.5])


@pytest.mark.parametrize(
    "columns",
    [
        "[5.0], [5.0]",
        "[0.0, 0.0, 0.0], [0.0, 0.0, 0.0]",
        "[1e-320, 2e-320, 5e-320], [0, 0, 1e-320]",
        "[1e149, -1e149, 3], [1e149, -1e149, 4]",
        "[1e308, -1e308, 3], [1e308, -1e308, 4]",
        "[1e15, 1e15 + 1, 1e15 + 2], [1e15, 1e15, 1e15 + 3]",
        "[1, 2, 3], [1, 2, 4], sample_weight=[0, 0, 1]",
    ],
)
def test_a_regression_of_extreme_numbers_can_be_drawn(columns, project):
    project.write(
        "test_it.py", f"def test(modelgate): modelgate.assert_mae_below({columns}, threshold=1.7e308)"
    )
    project.run("-W", "error", status=0)
    assert not re.search(r"\b(nan|inf)\b", project.read("report.html"))


def test_two_gates_that_differ_in_one_option_have_a_row_each(charts_of):
    gates = "fbeta: [{beta: 2, min: 0.1}, {beta: 0.5, min: 0.1}, {beta: 3, min: 0.1}]"
    charts_of(gates, [0, 1, 1, 1] * 10, [0, 1, 0, 0] * 10)
    rows = [row for row in cards_of(charts_of.report)[0].metric_rows if row.name.startswith("fbeta")]
    assert sorted(row.scope for row in rows) == ["at beta=0.5", "at beta=2", "at beta=3"]
