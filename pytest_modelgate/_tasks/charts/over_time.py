"""The chart of the error over time. It reads sums by bin of time, so memory does not grow with the rows.

Times are often uneven, with most rows in a few recent years. So bins are pooled into periods that each have
enough rows, and the axis is spaced by rows. A gap between the lines is then as wide as the rows behind it.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._common.errors import InputError
from ..._common.text import counted
from ..._data.coded import Array
from ..._estimates.evaluation import Evaluation
from ..._estimates.means import Distribution, Means, term_sums, with_row_terms
from ..._estimates.request import Request
from ..._estimates.segments import SegmentIndex
from ..._estimates.setup import Setup
from ..._metrics.base import CENTRED, MeanMetric
from ..._metrics.catalogue import check_applies, for_task
from ..._metrics.custom import PerRowMetric
from ..._records import charts
from ..._spec.model import ALL_ROWS, MetricQuery, Scope
from ..._stats.sums import Sums, TermSums
from ..base import Task
from .values import LARGEST_DRAWN

_MOST_CHARTS = 3
_MOST_PERIODS = 40  # more would show shorter spells, but each point would rest on fewer rows
# A TimeBin of this power or less is far too narrow for two distinct times. Any power that is tiny, but not
# below `_FINEST_POWER` of `_stats/clusters.py`, would do.
_NARROW_POWER = -900
_TICK_SHARES = (0.1, 0.3, 0.5, 0.7, 0.9)  # of the rows
_MICROSECONDS_IN_DAY = 24 * 60 * 60 * 10**6
_DATE_UNITS = ("Y", "M", "D", "m", "s", "us")  # NumPy's, from the coarsest


class _Measure(NamedTuple):
    """A function of means, and the statistic that keeps their sums by bin of time."""

    query: MetricQuery
    sums: Sums


class _Periods(NamedTuple):
    """Consecutive bins of time, pooled. Each array is [period]."""

    first_times: Array
    middle_times: Array  # that of the middle row
    last_times: Array
    sizes: Array  # one run's rows, or their weight
    values: Array  # [side, period], averaged over the runs. The candidate comes first

    @property
    def positions(self) -> Array:
        """Return the share of the rows that come before each period's middle."""
        return np.asarray((np.cumsum(self.sizes) - self.sizes / 2) / self.sizes.sum())


def request_statistics(request: Request, gated: Sequence[MetricQuery], task: Task) -> None:
    """Ask for the sums by bin of time of each measure that is drawn."""
    request.want(measure.sums for measure in _measures(request.setup, gated, task).values())


def make_charts(evaluation: Evaluation, gated: Sequence[MetricQuery], task: Task) -> list[charts.Chart]:
    """Return a plot of each measure that has a value in at least two periods."""
    drawn = []
    for name, measure in _measures(evaluation.setup, gated, task).items():
        periods = _periods(measure, evaluation.sums(measure.sums))
        if np.isfinite(periods.values[0]).sum() > 1:
            drawn.append(_plot(name, measure, periods, evaluation.setup))
    return drawn


def _measures(setup: Setup, gated: Sequence[MetricQuery], task: Task) -> dict[str, _Measure]:
    """Return the measures to draw, by name.

    These are the gated metrics that suit a short period. If there are none, or only the user's own values,
    the mean of the task's loss for each row is drawn first.
    """
    if "time" not in setup.source.clusterings:
        return {}
    # A scope's clusters are the groups if there are any, and else the bins of time. So the bins must be
    # asked for only beside groups. `variants_of` does the same, and a gated metric's sums serve both.
    has_groups_too = len(setup.source.clusterings) > 1
    scope = Scope(clusters="time") if has_groups_too else ALL_ROWS
    measures: dict[str, _Measure] = {}
    for query in gated:
        with suppress(InputError):  # its gate says what is wrong
            if measure := _metric_measure(replace(query, scope=scope), setup):
                name = query.metric.name
                measures.setdefault(f"mean {name}" if query.metric.uses == "values" else name, measure)
    # A metric that uses "values" is of a number that the user gives for each row, such as a latency.
    are_values_or_none = all(measure.query.metric.uses == "values" for measure in measures.values())
    if are_values_or_none and (loss := task.row_loss(setup, is_reported=True)):
        name = f"mean {loss.name or loss.term.function.__name__.replace('_', ' ')}"
        metric = MeanMetric(
            name,
            meaning=name,
            greater_is_better=loss.sign < 0,
            low=-math.inf,
            high=math.inf,
            terms=(loss.term,),
        )
        sums = Sums(
            scope, len(setup.source.schemas), loss.view, has_products=False, terms_by_metric=(metric.terms,)
        )
        measures = {name: _Measure(MetricQuery(metric), sums), **measures}
    return dict(list(measures.items())[:_MOST_CHARTS])


def _metric_measure(query: MetricQuery, setup: Setup) -> _Measure | None:
    """Return a gated metric as a measure, or None if it cannot be drawn by period."""
    metric = for_task(query.metric, setup.task.name)
    check_applies(metric, setup.task.name)
    query = replace(query, metric=metric, options=setup.typed_options(query.options))
    if isinstance(metric, PerRowMetric):
        query = with_row_terms(query, setup)
    elif not isinstance(metric, MeanMetric) or metric.name in setup.source.schemas[0].scalars:
        # Only sums can be pooled into periods, and a scalar is the same in every one.
        return None
    elif CENTRED[0] in metric.terms or metric.noise_bias or (setup.output_names and metric.uses != "values"):
        # R² (which has centred terms) and calibration error (which has a noise bias) change with a period's
        # length. A regression with several outputs would need the mean over its outputs.
        return None
    return _Measure(query, term_sums(query, setup))


def _period_of_each_bin(bin_sizes: Array) -> Array:
    """Return [bin]: its period. A period ends once it has its share of the rows, so none rests on a few."""
    enough = bin_sizes.sum() / _MOST_PERIODS
    periods, period, size = [], 0, 0.0
    for bin_size in bin_sizes.tolist():
        periods.append(period)
        size += bin_size
        if size >= enough:
            period, size = period + 1, 0.0
    # The bins that are left over join the last full period.
    return np.minimum(periods, max(period - 1, 0))


def _periods(measure: _Measure, totals: TermSums) -> _Periods:
    """Pool the bins of time into periods. In ``totals``, each slice is a run and each cluster a bin."""
    run_count = len(totals.slices)
    weights = totals.sums[0]  # [run, bin]: term 0 is the constant 1
    bin_sizes = weights.sum(axis=0) / run_count
    period_of_bin = _period_of_each_bin(bin_sizes)
    sizes = np.bincount(period_of_bin, bin_sizes)

    starts, powers = np.array(totals.clusters).T  # TimeBins in order of time, each 2**power long
    # A bin stands for its middle, unless it is so narrow that it holds one time.
    times = np.where(powers > _NARROW_POWER, starts + 2 ** (powers - 1), starts)
    last_bins = np.cumsum(np.bincount(period_of_bin)) - 1
    first_bins = np.append(0, last_bins[:-1] + 1)
    middle_bins = np.searchsorted(np.cumsum(bin_sizes), np.cumsum(sizes) - sizes / 2)

    values = _values_by_period(measure, totals, period_of_bin)
    values[np.abs(values) > LARGEST_DRAWN] = np.nan  # the axis could overflow
    return _Periods(times[first_bins], times[middle_bins], times[last_bins], sizes, values)


def _values_by_period(measure: _Measure, totals: TermSums, period_of_bin: Array) -> Array:
    """Return the measure as [side, period], averaged over the runs."""
    run_count, period_count = len(totals.slices), int(period_of_bin[-1]) + 1
    pooled = totals.like(totals.slices, range(period_count))
    pooled.absorb(totals, period_of_bin.tolist())

    # `Means` gives a value for each slice. So each run's period becomes a slice, of one cluster.
    # The counts of rows and the noise are placeholders. Only intervals and adjusted R² read them, and
    # neither is drawn.
    index = SegmentIndex([(number,) for number in range(run_count * period_count)])
    sliced = replace(pooled, sums=pooled.sums.reshape(-1, len(index), 1), rows=np.ones(len(index)))
    unbounded = Distribution(noise="even", bounds=(-math.inf, math.inf))
    means = Means(measure.query, index, sliced, measure.sums.sides, unbounded)
    by_run = [means.values(side).reshape(run_count, period_count) for side in range(means.sides)]
    return np.asarray(np.mean(by_run, axis=1))


def _time_names(times: Array, are_dates: bool) -> list[str]:
    """Return the times in words. Dates get the coarsest unit that tells the distinct ones apart."""
    if not are_dates:
        return [f"{time:.10g}" for time in times.tolist()]
    instants = times.astype(np.int64).view("datetime64[us]")  # as numbers, dates are microseconds since 1970
    for unit in _DATE_UNITS:
        names = np.datetime_as_string(instants.astype(f"datetime64[{unit}]")).tolist()
        if len(set(names)) == len(np.unique(instants)):
            break
    return [name.replace("T", " ") for name in names]


def _period_names(periods: _Periods, are_dates: bool) -> list[str]:
    """Return each period as "1989", or as "1820 to 1974"."""
    count = len(periods.sizes)
    names = _time_names(np.append(periods.first_times, periods.last_times), are_dates)
    ends = zip(names[:count], names[count:], strict=True)
    return [first if first == last else f"{first} to {last}" for first, last in ends]


def _time_axis(periods: _Periods, are_dates: bool) -> charts.ChartAxis:
    """Return an axis over the rows in their order of time, with ticks that name a few periods."""
    positions = periods.positions
    ticked = np.unique([np.abs(positions - share).argmin() for share in _TICK_SHARES])
    names = _time_names(periods.middle_times[ticked], are_dates)
    label = f"{'date' if are_dates else 'time'}, spaced by rows"
    has_time_of_day = " " in names[0]
    ticks = list(zip(positions[ticked].tolist(), names, strict=True))
    if has_time_of_day:  # a tick has no room for both the date and the time
        if np.ptp(periods.middle_times[ticked]) < _MICROSECONDS_IN_DAY:
            label = f"UTC, from {names[0].partition(' ')[0]}"
            ticks = [(position, name.partition(" ")[2]) for position, name in ticks]
        else:  # of several ticks on one date, the last stays
            position_of_date = {name.partition(" ")[0]: position for position, name in ticks}
            ticks = [(position, date) for date, position in position_of_date.items()]
    return charts.axis(label, covers=(0, 1), ticks=ticks)


def _size_words(size: float, periods: _Periods, setup: Setup) -> str:
    """Return a period's size, as "96 rows" or as "2.5% of the weight"."""
    if setup.head.weights is None:
        return counted(round(size), "row")
    return f"{size / periods.sizes.sum():.1%} of the weight"


def _period_of_most_loss(measure: _Measure, periods: _Periods) -> int | None:
    """Return the period whose rows lost most in all, or None if none is worse than in a baseline."""
    metric = measure.query.metric
    if len(periods.values) < 2 or not metric.has_direction:
        return None
    new, old = np.abs(periods.values) if metric.gates_absolute_value else periods.values
    loss_per_row = old - new if metric.greater_is_better else new - old
    losses = np.nan_to_num(loss_per_row * periods.sizes)
    return int(losses.argmax()) if losses.max() > 0 else None


def _points(positions: Array, values: Array) -> list[charts.Point]:
    """Return one model's points, with few digits, since they travel as JSON."""
    return [
        (round(position, 4), float(f"{value:.6g}") if math.isfinite(value) else None)
        for position, value in zip(positions.tolist(), values.tolist(), strict=True)
    ]


def _plot(name: str, measure: _Measure, periods: _Periods, setup: Setup) -> charts.Chart:
    """Return each model's line over the periods. The candidate's points name their period and its rows."""
    assert setup.head.time is not None
    are_dates = setup.head.time.dtype.kind == "M"
    sizes = [_size_words(size, periods, setup) for size in periods.sizes.tolist()]
    names = [f"{when} ({size})" for when, size in zip(_period_names(periods, are_dates), sizes, strict=True)]

    smallest = sizes[int(periods.sizes.argmin())]
    caption = f"All rows, in {len(names)} periods of at least {smallest}, spaced by their size."
    if (worst := _period_of_most_loss(measure, periods)) is not None:
        caption += f" It lost most in {names[worst]}."

    new, *old = (_points(periods.positions, values) for values in periods.values)
    series = [charts.line(points, charts.BASELINE) for points in old]
    series += [charts.line(new), charts.scatter(new, radius=2, names=names)]
    legend = [(charts.CANDIDATE, "this model"), (charts.BASELINE, "baseline")] if old else []
    title = f"{name.replace('mean ', 'Mean ', 1)} over time"
    return charts.plot(title, caption, _time_axis(periods, are_dates), charts.axis(name), series, legend)
