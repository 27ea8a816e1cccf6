"""A regression's points, residuals and sums of squares."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._data.coded import Array
from .._measures.evaluation import ALL_ROWS, Evaluation
from .._metrics.kinds import CENTRED, Rows, Term
from .._metrics.regression import square
from .._records import Detail
from .._spec.model import Question
from .._stats.glimpses import Sample
from .._stats.piece import View
from .._stats.sums import Sums

_DRAWN_POINTS = 600
_BINS = 30
_DRAWABLE = 1e150


def truth(rows: Rows) -> Any:
    return rows.truth


def predicted(rows: Rows) -> Any:
    return rows.predicted


def _statistics(evaluation: Evaluation) -> tuple[Sample, Sums]:
    sides = sum(side.has_pred for side in evaluation.source.sides)
    sample = Sample(ALL_ROWS, ((Term(truth), 0), *((Term(predicted), side) for side in range(sides))))
    return sample, Sums(ALL_ROWS, sides, View(), True, ((Term(square), *CENTRED),))


def want(evaluation: Evaluation, gated: Sequence[Question]) -> None:
    if evaluation.source.sides[0].has_pred:
        evaluation.want(_statistics(evaluation))


def draw(evaluation: Evaluation, gated: Sequence[Question]) -> Detail:
    if not evaluation.source.sides[0].has_pred:
        return {}
    sample, sums = _statistics(evaluation)
    _, actual, new, *before = evaluation.summary(sample).T
    exhibits: Detail = {"truth": [float(actual.min()), float(actual.max())]}
    if max(np.abs(actual).max(), np.abs(new).max()) > _DRAWABLE:
        return exhibits
    residuals, old = new - actual, before[0] - actual if before else None
    # The sample's extremes are always drawn: they are what a reader looks for.
    drawn = np.union1d(np.arange(min(len(actual), _DRAWN_POINTS)), np.argsort(residuals)[[0, -1]])
    totals = evaluation.totals(sums)
    return exhibits | {
        "points": np.stack([actual[drawn], new[drawn]], axis=1).tolist(),
        "residuals": _histogram(residuals, old),
        "squares": _squares(totals.sums[[0, *totals.at(sums.families[0], 0)]].sum(axis=2), totals.rows[0]),
    }


def _histogram(residuals: Array, old: Array | None) -> dict[str, Any]:
    """The outer bins take in the tails, so that one wild error does not flatten the rest."""
    low, high = np.quantile(residuals, [0.002, 0.998], method="nearest").tolist()
    low, high = min(low, 0.0), max(high, 0.0)
    width = (high - low) / min(_BINS, max(5, round(1.5 * len(residuals) ** 0.5))) or 1.0
    first = np.floor(low / width)

    def shares(errors: Array) -> list[float]:
        bins = (np.floor(np.clip(errors, low, high) / width) - first).astype(int)
        return list(
            (np.bincount(bins, minlength=int(np.floor(high / width) - first) + 1) / len(errors)).tolist()
        )

    return {
        "start": first * width,
        "width": width,
        "shares": shares(residuals),
        "old_shares": None if old is None else shares(old),
        "rows": len(residuals),
        "high": float(np.mean(residuals > 0)),
        "low": float(np.mean(residuals < 0)),
    }


def _squares(sums: Array, rows: float) -> dict[str, float] | None:
    """The mean over the runs, which lie along the last axis."""
    weight, squares, centred, centred_squares = sums
    # With weights scaled to a mean of one, the sums stay as they are when all weights are scaled.
    residual, total = (
        float(np.mean(each * rows / weight))
        for each in (squares, centred_squares - centred * (centred / weight))
    )
    return {"residual": residual, "total": max(total, 0.0)} if np.isfinite(residual + total) else None
