"""A ranking's metrics at each depth."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .._measures.evaluation import Evaluation
from .._measures.means import sums_for
from .._measures.measure import Measure
from .._metrics.kinds import Rows, Term
from .._metrics.options import Options
from .._metrics.ranking import METRICS
from .._records import Detail
from .._spec.model import Question
from .._stats.sums import Sums

_DEPTHS = (1, 2, 3, 5, 10, 20, 50, 100)
_MOST_METRICS = 3
_NDCG = METRICS[0]


def deepest_hit(rows: Rows) -> Any:
    return rows.hits.rank.max(initial=1)


_DEEPEST = Term(deepest_hit, is_peak=True)


def _deepest(evaluation: Evaluation) -> Sums:
    """It joins the metrics' own sums, so that the hits are found once."""
    return sums_for(_NDCG, Question(_NDCG), evaluation.setup, (_DEEPEST,))


def _curves(gated: Sequence[Question]) -> list[tuple[list[int], list[Question]]]:
    """For each gated metric, or else nDCG: the depths that gates hold, and a question for each depth."""
    metrics = list(dict.fromkeys(each.metric for each in gated if each.metric in METRICS)) or [_NDCG]
    curves = []
    for metric in metrics[:_MOST_METRICS]:
        held = sorted({each.options.k for each in gated if each.metric == metric and each.options.k})
        curves.append((held, [Question(metric, Options(k=k)) for k in sorted({*_DEPTHS, *held})]))
    return curves


def want(evaluation: Evaluation, gated: Sequence[Question]) -> None:
    if evaluation.source.sides[0].has_pred:
        evaluation.want([_deepest(evaluation)])
        for question in (question for _, questions in _curves(gated) for question in questions):
            evaluation.ask(question)


def draw(evaluation: Evaluation, gated: Sequence[Question]) -> Detail:
    if not evaluation.source.sides[0].has_pred:
        return {}
    totals = evaluation.totals(sums := _deepest(evaluation))
    deepest = max(totals.sums[totals.at([_DEEPEST], side)].max() for side in range(sums.sides))
    # Beyond the last relevant item that either model found, there is nothing to see.
    last = next((k for k in _DEPTHS[2:] if k >= deepest), _DEPTHS[-1])
    drawn = {}
    for held, questions in _curves(gated):
        found = {each.options.k: evaluation.measure(each) for each in questions}
        kept = {
            k: each for k, each in found.items() if k and k <= max([last, *held]) if isinstance(each, Measure)
        }
        drawn[questions[0].metric.name] = {
            "k": list(kept),
            "gated": held,
            "values": [[float(each.values(side)[0]) for each in kept.values()] for side in range(sums.sides)],
        }
    return {"depths": drawn}
