"""How each of the user's own numbers is distributed."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .._data.coded import Array
from .._measures.evaluation import ALL_ROWS, Evaluation
from .._metrics.kinds import Term
from .._metrics.values import value
from .._records import Detail
from .._spec.model import Question
from .._stats.glimpses import Sample

_MOST_VALUES = 6
_BINS = 24
_DRAWABLE = 1e150
_SKEWED = 4  # times as far from the median to the top as to the bottom


def _samples(evaluation: Evaluation, gated: Sequence[Question]) -> dict[str, Sample]:
    """The gated ones first."""
    sides = [[name for name in side.values if name not in side.bare] for side in evaluation.source.sides]
    names = dict.fromkeys([*(each.metric.name for each in gated if each.metric.name in sides[0]), *sides[0]])
    return {
        name: Sample(
            ALL_ROWS, tuple((Term(value, (name, 1)), side) for side, own in enumerate(sides) if name in own)
        )
        for name in names
    }


def want(evaluation: Evaluation, gated: Sequence[Question]) -> None:
    evaluation.want(_samples(evaluation, gated).values())


def draw(evaluation: Evaluation, gated: Sequence[Question]) -> Detail:
    drawn: Detail = {}
    for name, sample in _samples(evaluation, gated).items():
        sides = evaluation.summary(sample).T[1:]
        is_plain = np.isin(sides, (0, 1)).all() or sides.min() == sides.max()  # its mean says it all
        if not is_plain and np.abs(sides).max() < _DRAWABLE and len(drawn) < _MOST_VALUES:
            drawn[name] = _histogram(sides) | {
                "quantiles": np.quantile(sides, [0.5, 0.95], axis=1, method="inverted_cdf").T.tolist(),
                "sample": sides.shape[1] if sides.shape[1] < evaluation.rows else None,
            }
    return {"distributions": drawn} if drawn else {}


def _histogram(sides: Array) -> Detail:
    """The outer bins take in the tails, so that one wild number does not flatten the rest."""
    low, median, high = np.quantile(sides, [0.005, 0.5, 0.995], method="nearest").tolist()
    if low == high:
        low, high = float(sides.min()), float(sides.max())
    is_grade = high - low <= _BINS and bool((sides == np.round(sides)).all())
    is_log = not is_grade and low > 0 and high > 10 * low and high - median > _SKEWED * (median - low)
    is_clipped, places = bool(sides.min() < low or high < sides.max()), np.clip(sides, low, high)
    if is_log:
        places, low, high = np.log10(places), float(np.log10(low)), float(np.log10(high))
    if is_grade:
        bins, low, high = round(high - low) + 1, low - 0.5, high + 0.5
    else:
        bins = min(_BINS, max(5, round(1.5 * sides.shape[1] ** 0.5)))
    if not (width := (high - low) / bins):
        width = 1.0
    each = np.clip((places - low) / width, 0, bins - 1).astype(int)
    return {
        "start": low,
        "width": width,
        "is_log": is_log,
        "is_grade": is_grade,
        "is_clipped": is_clipped,
        "shares": [np.round(np.bincount(own, minlength=bins) / len(own), 5).tolist() for own in each],
    }
