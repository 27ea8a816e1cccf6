"""A histogram of each of the user's own values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._common.text import brief
from ..._data.coded import Array
from ..._estimates.evaluation import Evaluation
from ..._estimates.request import Request
from ..._estimates.setup import Setup
from ..._metrics.base import Term
from ..._metrics.values import value
from ..._records import charts
from ..._spec.model import ALL_ROWS, MetricQuery
from ..._stats.samples import Sample

LARGEST_DRAWN = 1e150  # beyond this, the arithmetic of an axis could overflow
_MOST_VALUES = 6  # that get a chart
_MOST_BINS = 24
# Values count as skewed if their upper tail reaches over this many times as far from the median as the lower.
_SKEWED = 4


class _Histogram(NamedTuple):
    """A histogram of each model's values, on shared edges."""

    edges: list[float]
    counts: list[Array]  # [model][bin]
    is_log: bool
    is_grade: bool  # a few whole numbers, each with a bin of its own
    is_clipped: bool  # the outer bins also hold values beyond the edges


def bin_count(rows: int, most: int) -> int:
    """Return how many bins a histogram of so many rows gets: the square-root rule, with a factor of 1.5."""
    return min(most, max(5, round(1.5 * rows**0.5)))


def histogram_plot(
    title: str,
    caption: str,
    x: charts.ChartAxis,
    edges: Sequence[float],
    counts: Sequence[Array],
    guides: Sequence[charts.Series] = (),
) -> charts.Chart:
    """Return the model's histogram under the outline of the baseline's. ``counts`` is [model][bin]."""
    percents = [np.round(100 * side / side.sum(), 3).tolist() for side in counts]
    series = [charts.histogram(edges, percents[0])]
    series += [charts.histogram(edges, baseline, charts.BASELINE) for baseline in percents[1:]]
    has_baseline = len(counts) > 1
    legend = [(charts.BASELINE, "baseline")] if has_baseline else []
    return charts.plot(title, caption, x, charts.axis("% of rows"), [*series, *guides], legend)


def _binned(sides: Array) -> _Histogram:
    """Bin values [model, row]. The outer bins take the tails, so that an outlier cannot flatten the rest."""
    low, median, high = np.quantile(sides, [0.005, 0.5, 0.995], method="nearest").tolist()
    if low == high:  # nearly all values are equal, so clipping would hide the few that differ
        low, high = float(sides.min()), float(sides.max())
    is_clipped = bool(sides.min() < low or high < sides.max())
    values = np.clip(sides, low, high)

    # Grades get a bin each. Values with a long upper tail, as latencies have, get a log scale.
    are_whole = bool((sides == np.round(sides)).all())
    is_grade = are_whole and high - low <= _MOST_BINS
    is_skewed = high - median > _SKEWED * (median - low)
    spans_a_decade = low > 0 and high > 10 * low
    is_log = not is_grade and is_skewed and spans_a_decade
    if is_log:  # bins of equal width are cut on the logarithms, and their edges turned back at the end
        values, low, high = np.log10(values), float(np.log10(low)), float(np.log10(high))
    if is_grade:
        bins = round(high - low) + 1
        low, high = low - 0.5, high + 0.5
    else:
        bins = bin_count(sides.shape[1], _MOST_BINS)

    width = (high - low) / bins or 1.0  # a range too narrow for floats must not cause a division by zero
    bin_of_row = np.clip((values - low) / width, 0, bins - 1).astype(int)
    counts = [np.bincount(side, minlength=bins) for side in bin_of_row]
    edges = low + width * np.arange(bins + 1)
    if is_log:
        edges = 10**edges
    return _Histogram(edges.tolist(), counts, is_log, is_grade, is_clipped)


def _distribution(name: str, sides: Array, all_rows: int) -> charts.Chart:
    """Return the chart of a sample of one value, given as [model, row]."""
    histogram = _binned(sides)
    grades = [edge + 0.5 for edge in histogram.edges[:-1]] if histogram.is_grade else []  # the bins' centres
    ticks = [(grade, f"{grade:.0f}") for grade in grades]
    show = "{:,.0f}".format if histogram.is_grade else brief
    # [quantile][model]. This method gives a value that some row has, so a grade stays whole.
    quantiles = np.quantile(sides, [0.5, 0.95], axis=1, method="inverted_cdf").tolist()
    # Each reads "120", or "120, was 95" with a baseline.
    median_words, high_words = (", was ".join(map(show, by_model)) for by_model in quantiles)
    caption = f"Median {median_words}. 95% quantile {high_words}."
    sampled_rows = sides.shape[1]
    if sampled_rows < all_rows:
        caption += f" A sample of {sampled_rows:,} rows."
    if histogram.is_clipped:
        caption += " The outer bars take in the tails."
    x = charts.axis(name, ticks=ticks, is_log=histogram.is_log)
    return histogram_plot(f"Distribution of {name}", caption, x, histogram.edges, histogram.counts)


def _samples(setup: Setup, gated: Sequence[MetricQuery]) -> dict[str, Sample]:
    """Return the statistic that samples each value, the gated ones first, as only a few are drawn.

    A scalar, which is one number for all rows, has none.
    """
    names_by_side = [
        [name for name in schema.values if name not in schema.scalars] for schema in setup.source.schemas
    ]
    candidate_names = names_by_side[0]
    gated_names = [query.metric.name for query in gated if query.metric.name in candidate_names]
    samples: dict[str, Sample] = {}
    for name in dict.fromkeys([*gated_names, *candidate_names]):
        term = Term(value, (name, 1))  # with a sign of 1, the value as it is
        sides = [side for side, names in enumerate(names_by_side) if name in names]
        samples[name] = Sample(ALL_ROWS, tuple((term, side) for side in sides))
    return samples


def request_statistics(request: Request, gated: Sequence[MetricQuery]) -> None:
    """Ask for a sample of each value. Which few are worth drawing is known only after the pass."""
    request.want(_samples(request.setup, gated).values())


def make_charts(evaluation: Evaluation, gated: Sequence[MetricQuery]) -> list[charts.Chart]:
    """Return a histogram of each value, except one that is constant or 0/1, whose mean says it all."""
    drawn: list[charts.Chart] = []
    for name, sample in _samples(evaluation.setup, gated).items():
        sides = evaluation.state(sample).T[1:]  # [model, row], without the sample's priorities
        is_trivial = np.isin(sides, (0, 1)).all() or sides.min() == sides.max()
        if not is_trivial and np.abs(sides).max() < LARGEST_DRAWN and len(drawn) < _MOST_VALUES:
            drawn.append(_distribution(name, sides, evaluation.rows))
    return drawn
