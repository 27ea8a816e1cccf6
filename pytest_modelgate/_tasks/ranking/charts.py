"""The charts of a ranking: each gated metric against k."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..._estimates.estimates import CANDIDATE, Estimates
from ..._estimates.evaluation import Evaluation
from ..._estimates.means import term_sums
from ..._estimates.request import Request
from ..._estimates.setup import Setup
from ..._metrics.base import Metric, Options, Term, TermInputs
from ..._metrics.ranking import METRICS
from ..._records import charts
from ..._spec.model import MetricQuery
from ..._stats.sums import Sums

_DEPTHS = (1, 2, 3, 5, 10, 20, 50, 100)  # the values of k that are drawn, besides those of the gates
_SHALLOWEST_END = 3  # a plot runs at least to this k
_MOST_METRICS = 3
_NDCG = next(metric for metric in METRICS if metric.name == "ndcg")


def deepest_hit(rows: TermInputs) -> Any:
    """Return the largest rank at which any query has a relevant item.

    Only this term's maximum is kept, so one number serves for all rows.
    """
    ranks = rows.array("hits").numbers[:, 0]  # each relevant item that was returned has a rank, from 1
    return ranks.max(initial=1)


_DEEPEST = Term(deepest_hit, is_max=True)


def _deepest(setup: Setup) -> Sums:
    """Return the statistic that finds ``deepest_hit`` over all rows."""
    # Any ranking metric would do in place of nDCG, if it needs no k. Only the added term is read.
    return term_sums(MetricQuery(_NDCG), setup, (_DEEPEST,))


def _gated_depths(gated: Sequence[MetricQuery]) -> dict[Metric, list[int]]:
    """Return the metrics to draw, which are the gated ones or else nDCG, each with the k of its gates."""
    metrics = list(dict.fromkeys(query.metric for query in gated if query.metric in METRICS))
    return {
        metric: sorted({gate.options.k for gate in gated if gate.metric == metric and gate.options.k})
        for metric in metrics[:_MOST_METRICS] or [_NDCG]
    }


def _depth_plot(
    name: str, by_depth: dict[int, Estimates], gated_depths: list[int], sides: int
) -> charts.Chart:
    """Return the plot of one metric against k, with a guide at each gate's k."""
    # `sides` is 2 with a baseline, and `old` then holds its one list of points. Segment 0 is all rows.
    new, *old = (
        [(k, float(estimates.values(side)[0])) for k, estimates in by_depth.items()] for side in range(sides)
    )
    series = [charts.guide(x=k) for k in gated_depths]
    series += [charts.line(points, charts.BASELINE) for points in old]
    series += [charts.line(new), charts.scatter(new, radius=2.5)]
    legend = [(charts.CANDIDATE, "this model"), (charts.BASELINE, "baseline")] if old else []
    if gated_depths:
        legend.append((charts.GUIDE, "a gate's k"))
    x = charts.axis("k", ticks=[(k, str(k)) for k in by_depth], is_log=True)
    caption = "Counting only the first k items of each ranking."
    return charts.plot(f"{name} against k", caption, x, charts.axis(name), series, legend)


def request_statistics(request: Request, gated: Sequence[MetricQuery]) -> None:
    """Ask for each drawn metric at every k, since only the pass shows where the plot will end."""
    if not request.source.schemas[CANDIDATE].has_pred:  # a check may have only the user's `values`
        return
    request.want([_deepest(request.setup)])
    for metric, gated_depths in _gated_depths(gated).items():
        for k in sorted({*_DEPTHS, *gated_depths}):
            request.ask(MetricQuery(metric, Options(k=k)), is_needed=False)


def make_charts(evaluation: Evaluation, gated: Sequence[MetricQuery]) -> list[charts.Chart]:
    """Return a plot of each drawn metric against k."""
    if not evaluation.source.schemas[CANDIDATE].has_pred:
        return []
    statistic = _deepest(evaluation.setup)
    totals = evaluation.sums(statistic)  # for a term with is_max, the "sum" is its maximum
    deepest = max(totals.sums[totals.at([_DEEPEST], side)].max() for side in range(statistic.sides))
    # The plot ends soon after the last relevant item that either model found, as no hit is added there.
    last = next((k for k in _DEPTHS if k >= max(deepest, _SHALLOWEST_END)), _DEPTHS[-1])
    drawn = []
    for metric, gated_depths in _gated_depths(gated).items():
        by_depth = {}
        for k in sorted({*_DEPTHS, *gated_depths}):
            estimates = evaluation.estimates(MetricQuery(metric, Options(k=k)))
            if k <= max([last, *gated_depths]) and not estimates.missing:
                by_depth[k] = estimates
        if by_depth:
            drawn.append(_depth_plot(metric.name, by_depth, gated_depths, statistic.sides))
    return drawn
