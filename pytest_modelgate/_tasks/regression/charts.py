"""The charts of a regression: predicted against actual, residuals, bias and the sums behind R²."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._common.text import brief
from ..._data.coded import Array
from ..._estimates.estimates import CANDIDATE, REFERENCE
from ..._estimates.evaluation import Evaluation
from ..._estimates.request import Request
from ..._estimates.setup import Setup
from ..._metrics.base import CENTRED, Term, TermInputs
from ..._metrics.catalogue import BUILT_IN
from ..._metrics.regression import squared_error
from ..._records import charts
from ..._spec.model import ALL_ROWS, OUTPUT, MetricQuery, Scope
from ..._stats.rows import RowView
from ..._stats.samples import Sample
from ..._stats.sums import Sums
from ..charts.values import LARGEST_DRAWN, bin_count, histogram_plot

_DRAWN_POINTS = 600  # of one scatter plot. More would show finer patterns, but make the page larger
_MOST_BINS = 30
_RESIDUAL = "Predicted minus actual"
_BY_OUTPUT = [MetricQuery(BUILT_IN[name], scope=Scope((OUTPUT,))) for name in ("mae", "rmse", "r2", "bias")]
_MOST_OUTPUTS = 50
_SQUARES = (Term(squared_error), *CENTRED)  # the terms whose sums give SSE and SST
_TRUTH_COLUMN = 1  # in the state of the sample that `_statistics` makes. The predictions follow it


def truth(rows: TermInputs) -> Any:
    return rows.truth


def predicted(rows: TermInputs) -> Any:
    return rows.predicted


def _statistics(setup: Setup) -> tuple[Sample, Sums]:
    """Return the statistics of a sample of the truth and predictions, and of the sums of squares."""
    sides = sum(schema.has_pred for schema in setup.source.schemas)
    # Its state is [row, column]: a random priority, the truth, and then each side's prediction.
    predictions = [(Term(predicted), side) for side in range(sides)]
    sample = Sample(ALL_ROWS, terms=((Term(truth), CANDIDATE), *predictions))
    # No chart reads the products. But the metrics' own sums have them, for their intervals, and two `Sums`
    # are collected as one only if they agree in `has_products`.
    return sample, Sums(ALL_ROWS, sides, RowView(), has_products=True, terms_by_metric=(_SQUARES,))


def _bias(setup: Setup) -> MetricQuery:
    """Return the query of the bias. It takes the model's options, for the confidence of its interval."""
    return MetricQuery(BUILT_IN["bias"]).with_defaults(setup.model.options)


def truth_summary(evaluation: Evaluation) -> list[float] | None:
    """Return the range of the sampled truth. Checks share a card of the report only if theirs are equal."""
    if not evaluation.source.schemas[CANDIDATE].has_pred or evaluation.setup.output_names:
        return None
    sample, _ = _statistics(evaluation.setup)
    actual = evaluation.state(sample)[:, _TRUTH_COLUMN]
    return [float(actual.min()), float(actual.max())]


def _scatter_plots(actual: Array, predictions: Array) -> tuple[charts.Chart, charts.Chart]:
    """Return the plots of the predictions against the truth, and of the residuals against the predictions."""
    # These are the rows of a `Sample`, in random order, so the first ones are a fair sample too. The two with
    # its lowest and its highest residual are always drawn: they are what a reader looks for.
    extremes = np.argsort(predictions - actual)[[0, -1]]
    drawn = np.union1d(np.arange(min(len(actual), _DRAWN_POINTS)), extremes)
    sample_note = f" A sample of {len(drawn):,} rows." if len(drawn) < len(actual) else ""
    points = np.column_stack([actual, predictions, predictions - actual])[drawn]
    ends = float(points[:, :2].min()), float(points[:, :2].max())
    against_truth = charts.plot(
        "Predicted against actual",
        f"The diagonal is perfect.{sample_note}",
        charts.axis("Actual", covers=ends),
        charts.axis("Predicted", covers=ends),
        [charts.guide(), charts.cloud(points[:, :2].tolist())],
    )
    residuals = charts.plot(
        "Residuals against the prediction",
        "A slope or a funnel is a pattern missed.",
        charts.axis("Predicted"),
        charts.axis(_RESIDUAL),
        [charts.guide(y=0), charts.cloud(points[:, 1:].tolist())],
    )
    return against_truth, residuals


def _residual_histogram(residuals: Array) -> charts.Chart:
    """Return the histogram of sampled residuals [side, row]. Outer bins take the tails, and 0 is an edge."""
    new = residuals[CANDIDATE]
    # The range leaves out 0.2% at each end, or one outlier would squeeze all other rows into one bar.
    # With "nearest" the ends are real residuals, so up to 250 rows lose nothing.
    ends = np.quantile(residuals, [0.002, 0.998], axis=1, method="nearest")
    low, high = min(float(ends.min()), 0.0), max(float(ends.max()), 0.0)

    # Bins are numbered from the one that starts at 0, so that none mixes too high with too low.
    width = (high - low) / bin_count(len(new), _MOST_BINS)
    if width == 0:  # all or nearly all residuals are 0, so any width will do
        width = 1.0
    first_bin, last_bin = np.floor(low / width), np.floor(high / width)
    bins = int(last_bin - first_bin) + 1
    bin_of_row = (np.floor(np.clip(residuals, low, high) / width) - first_bin).astype(int)
    counts = [np.bincount(side, minlength=bins) for side in bin_of_row]
    edges = (first_bin + np.arange(bins + 1)) * width

    caption = f"Too high in {np.mean(new > 0):.0%} of rows, and too low in {np.mean(new < 0):.0%}."
    if residuals.min() < low or residuals.max() > high:
        caption += " The outer bars take in the tails."
    x, zero = charts.axis(_RESIDUAL), charts.guide(x=0)
    return histogram_plot("Residuals", caption, x, edges.tolist(), counts, [zero])


def _bias_figure(evaluation: Evaluation) -> list[charts.Chart]:
    """Return the figure that says whether the model runs high or low, if its bias is defined."""
    query = _bias(evaluation.setup)
    estimates = evaluation.estimates(query)
    if not np.isfinite(bias := float(estimates.values()[0])):
        return []
    low, high = estimates.interval(query.options.level)[:, 0]
    text = "The model runs neither high nor low."
    if bias:
        noise = ", by no more than noise could explain" if low <= 0 <= high else ""
        text = f"The model runs {'high' if bias > 0 else 'low'}{noise}."
    figure = charts.figure(("+" if bias > 0 else "") + brief(bias), "on average", text=text)
    return [charts.figures("High or low", "The mean of predicted minus actual.", [figure])]


def _sums_of_squares(evaluation: Evaluation, sums: Sums) -> list[charts.Chart]:
    """Return the bars of SSE and SST, each a mean over the runs, if R² is defined."""
    totals = evaluation.sums(sums)
    positions = [0, *totals.at(_SQUARES, side=CANDIDATE)]  # position 0 has the weights
    # Summed over the clusters, each is [run], as ALL_ROWS has one slice for each run.
    # `centred` is the truth less a typical value of its own, so that its squares keep their digits.
    weight, squared_errors, centred, centred_squares = totals.sums[positions].sum(axis=2)
    rows_of_a_run = totals.rows[0]
    # With weights scaled to a mean of one, the sums stay as they are when all weights are scaled.
    sse = float(np.mean(squared_errors * rows_of_a_run / weight))
    squares_around_mean = centred_squares - centred * (centred / weight)
    sst = float(np.mean(squares_around_mean * rows_of_a_run / weight))
    if not (np.isfinite(sse + sst) and sst > 0 and np.isfinite(sse / sst)):
        return []
    sizes = {"SSE, the model's squared errors": sse, "SST, those of guessing the mean": sst}
    return [charts.bars("Behind R²", f"R² = 1 \N{MINUS SIGN} SSE / SST = {brief(1 - sse / sst)}", sizes)]


def _output_cell(new: float, old: float) -> charts.Cell:
    was = "" if math.isnan(old) else f"was {brief(old)}"
    return charts.cell("undefined" if math.isnan(new) else brief(new), was)


def _output_table(evaluation: Evaluation) -> charts.Chart:
    """Return the errors of each output, or target, of a model that has several, beside the baseline's."""
    outputs, columns = evaluation.setup.output_names[:_MOST_OUTPUTS], []
    for estimates in map(evaluation.estimates, _BY_OUTPUT):
        pairs = zip(estimates.values().tolist(), estimates.values(REFERENCE).tolist(), strict=True)
        columns.append([_output_cell(new, old) for new, old in pairs])
    rows = [
        [charts.cell(str(name), style="label"), *cells]
        for name, *cells in zip(outputs, *columns, strict=False)  # the columns go on past _MOST_OUTPUTS
    ]
    header = ["Output", *(query.metric.name for query in _BY_OUTPUT)]
    return charts.table(
        "By output", "A gate judges the mean over outputs, unless it names them.", header, rows, is_wide=True
    )


def request_statistics(request: Request, gated: Sequence[MetricQuery]) -> None:
    """Ask for what ``make_charts`` reads. Both take ``gated`` only to match the methods of ``Task``."""
    if request.setup.output_names:
        for query in _BY_OUTPUT:
            request.ask(query, is_needed=False)
    elif request.source.schemas[CANDIDATE].has_pred:
        request.want(_statistics(request.setup))
        request.ask(_bias(request.setup), is_needed=False)


def make_charts(evaluation: Evaluation, gated: Sequence[MetricQuery]) -> list[charts.Chart]:
    """Return the two scatter plots, the histogram of residuals, the bias and the sums of squares."""
    if not evaluation.source.schemas[CANDIDATE].has_pred:
        return []
    if evaluation.setup.output_names:
        return [_output_table(evaluation)]
    sample, sums = _statistics(evaluation.setup)
    columns = evaluation.state(sample).T
    actual, predictions = columns[_TRUTH_COLUMN], columns[_TRUTH_COLUMN + 1 :]
    if np.abs(columns[_TRUTH_COLUMN:]).max() > LARGEST_DRAWN:
        return []
    against_truth, residuals = _scatter_plots(actual, predictions[CANDIDATE])
    histogram = _residual_histogram(predictions - actual)
    return [
        against_truth,
        histogram,
        residuals,
        *_bias_figure(evaluation),
        *_sums_of_squares(evaluation, sums),
    ]
