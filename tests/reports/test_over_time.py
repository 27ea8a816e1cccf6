"""The card's chart of the error over time."""

import jiwer
import numpy as np
import pandas as pd
import pytest

from pytest_modelgate import Predictions, register_metric

RANDOM = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {"day": RANDOM.permutation(400) % 20, "shop": np.arange(400) % 7, "y": RANDOM.normal(50, 9, 400)}
)
ROWS = ROWS.assign(new=ROWS.y + RANDOM.normal(0, 1 + ROWS.day), old=ROWS.y + RANDOM.normal(0, 2, 400))


@pytest.fixture
def charts_over_time(judge, session):
    """Return a function that runs a check, and gives its charts over time by title."""

    def check(*arguments, **keywords):
        judge(*arguments, **keywords)
        charts = session.recorder.checks[-1]["detail"]["charts"]
        return {chart["title"]: chart for chart in charts if chart["title"].endswith("over time")}

    return check


def approx_heights(chart, series=-1):
    """Return the y values of a chart's series, as a ``pytest.approx`` to compare with."""
    return pytest.approx([y for _, y in chart["series"][series]["points"]], rel=1e-5)


def by_day(numbers):
    """Return the mean of the numbers on each day."""
    return pd.Series(numbers).groupby(ROWS.day).mean().tolist()


@pytest.mark.parametrize("groups", [None, "shop"])
@pytest.mark.parametrize("is_batched", [False, True])
def test_a_gated_metric_is_drawn_for_each_period_beside_the_baselines(groups, is_batched, charts_over_time):
    data = (ROWS[start : start + 70] for start in range(0, 400, 70)) if is_batched else ROWS
    charts = charts_over_time(
        "rmse: 99, max_error: 99", "y", "new", data=data, time="day", groups=groups, baseline=("y", "old")
    )
    for series, model in enumerate(["old", "new"]):
        assert np.sqrt(by_day((ROWS[model] - ROWS.y) ** 2)).tolist() == approx_heights(
            charts["rmse over time"], series
        )
    assert (ROWS.new - ROWS.y).abs().groupby(ROWS.day).max().tolist() == approx_heights(
        charts["max_error over time"]
    )
    assert charts["rmse over time"]["series"][-1]["names"] == [f"{day} (20 rows)" for day in range(20)]


def test_a_stored_baseline_is_drawn_at_todays_times(charts_over_time, record):
    record("mae: {max_regression: 0}", ROWS.y, ROWS.old)
    (chart,) = charts_over_time("mae: {max_regression: 0}", ROWS.y, ROWS.new, time=ROWS.day).values()
    assert by_day((ROWS.old - ROWS.y).abs()) == approx_heights(chart, 0)


def test_a_periods_error_rate_is_that_of_its_corpus(charts_over_time):
    said, heard = ["a b c d e f", "g", "h i", "j"], ["a b c d e f", "x", "h", "j"]
    (chart,) = charts_over_time("wer: 0.9", said, heard, time=[1, 1, 2, 2]).values()
    assert [jiwer.wer(said[:2], heard[:2]), jiwer.wer(said[2:], heard[2:])] == approx_heights(chart)


def test_a_custom_function_gets_each_periods_sums(charts_over_time):
    register_metric(
        "size", lambda total: total, per_row=lambda true, predicted: len(predicted), greater_is_better=False
    )
    (chart,) = charts_over_time("size: 99", ["a"] * 3, ["ab", "abc", "a"], time=[1, 1, 2]).values()
    assert approx_heights(chart) == [5, 1]


@pytest.mark.parametrize(
    ("gate", "truth", "predicted", "title", "losses"),
    [
        ("f1: 0.1", ROWS.y > 50, ROWS.new > 50, "Mean wrong labels", (ROWS.y > 50) != (ROWS.new > 50)),
        ("r2: 0.1", ROWS.y, ROWS.new, "Mean absolute error", (ROWS.new - ROWS.y).abs()),
        (
            "rmse: 99",
            ROWS[["y", "old"]].to_numpy(),
            ROWS[["new", "old"]].to_numpy(),
            "Mean absolute error",
            (ROWS.new - ROWS.y).abs() / 2,
        ),
    ],
)
def test_the_mean_row_loss_is_drawn_in_place_of_other_metrics(
    gate, truth, predicted, title, losses, charts_over_time
):
    assert by_day(losses) == approx_heights(
        charts_over_time(gate, truth, predicted, time=ROWS.day)[f"{title} over time"]
    )


def test_a_value_is_drawn_as_its_mean_over_the_runs_and_a_bare_number_is_not(charts_over_time):
    runs = [Predictions(values={"cost": ROWS[name], "mb": 3}, time=ROWS.day) for name in ("new", "old")]
    charts = charts_over_time("cost: 99, mb: 9", runs, model="values: {cost: lower, mb: lower}")
    assert list(charts) == ["Mean cost over time"]
    assert by_day((ROWS.new + ROWS.old) / 2) == approx_heights(charts["Mean cost over time"])


@pytest.mark.parametrize(
    ("step", "tick"), [("7D", "2025"), ("4h", "2024-01"), ("15min", "2024-01-02"), ("1s", "00:01")]
)
def test_many_timestamps_make_few_periods_with_round_ticks(step, tick, charts_over_time):
    times = pd.date_range("2024-01-01 00:00:30", periods=1000, freq=step)
    (chart,) = charts_over_time("mae: 9", np.zeros(1000), np.full(1000, 0.5), time=times).values()
    assert 20 <= len(chart["series"][0]["points"]) <= 40
    assert chart["x"]["ticks"][0][1] == tick


@pytest.mark.parametrize("time", [None, [7] * 400])
def test_nothing_is_drawn_without_two_times(time, charts_over_time):
    assert charts_over_time("mae: 9", ROWS.y, ROWS.new, time=time) == {}


def test_sparse_years_are_pooled_and_the_loss_is_drawn_as_wide_as_its_rows(judge, seen):
    # A few old rows are far off, but most of the loss lies in the second of four full years.
    years = np.concatenate([1820 + 6 * np.arange(24), np.repeat([1988, 1989, 1990, 1991], 600)])
    errors = np.select([years < 1988, years == 1989], [50.0, 9.0], 1.0)
    truth, times = np.zeros(len(years)), pd.to_datetime(years.astype(str))
    judge("mae: {max_regression: 0}", truth, errors, baseline=(truth, truth + 1), time=times)
    figure = seen().locator("figure:has(h4:text-is('mae over time'))")
    assert "4 periods of at least 600 rows" in figure.inner_text()
    assert "It lost most in 1989 (600 rows)." in figure.inner_text()
    names = figure.locator("g > title").all_text_contents()
    assert names == ["1820 to 1988 (624 rows)", "1989 (600 rows)", "1990 (600 rows)", "1991 (600 rows)"]
    dots = [dot.bounding_box() for dot in figure.locator("g > .dot").all()]
    assert np.diff([dot["x"] for dot in dots]).min() > 40
    assert np.argmin([dot["y"] for dot in dots]) == 1


def test_a_stray_date_and_weights_leave_the_periods_readable(charts_over_time):
    times = np.append(np.datetime64("2025-01-01") + np.arange(99) // 10, np.datetime64("9999-12-31"))
    (chart,) = charts_over_time(
        "mae: 9", np.zeros(100), np.full(100, 0.5), time=times, sample_weight=[2] * 100
    ).values()
    names = chart["series"][-1]["names"]
    assert (names[0], names[-1]) == (
        "2025-01-01 (10.0% of the weight)",
        "2025-01-10 to 9999-12-31 (10.0% of the weight)",
    )


def test_the_report_is_told_how_many_stretches_of_time_the_intervals_use(judge, session):
    judge("mae: 9", ROWS.y, ROWS.new, time=ROWS.day)
    assert session.recorder.checks[-1]["detail"]["stretches"] == 5


def test_ticks_that_span_days_keep_their_dates_though_some_share_one(charts_over_time):
    hours = np.r_[np.arange(200) * 12, 2400 + np.arange(200) / 20]  # half of the rows are of the last day
    times = pd.Timestamp("2026-01-01") + pd.to_timedelta(hours, "h")
    (chart,) = charts_over_time("mae: 99", ROWS.y, ROWS.new, time=times).values()
    dates = [name for _, name in chart["x"]["ticks"]]
    assert (dates[0][:7], dates[-1]) == ("2026-01", "2026-04-11")
    assert dates == sorted(set(dates))
