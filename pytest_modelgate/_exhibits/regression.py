"""A regression's points, residuals and sums of squares."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._data.batch import Memory
from .._data.coded import Array
from .._measures.study import Study
from .._records import Detail
from .._spec.model import Scope
from .._summaries.glimpses import Points
from .._summaries.moments import Moments

_DRAWN_POINTS = 600
_BINS = 30
_DRAWABLE = 1e150


def regression_exhibits(study: Study, paired: Study | None) -> Detail:
    moments: Moments = study.whole[()]
    exhibits: Detail = {"truth": [float(end) for end in moments.truth_range if np.isfinite(end)]}
    if not study.source.sides[0].has_pred:
        return exhibits
    _, truth, predicted = study.summary(Points(Scope())).T
    if max(np.abs(truth).max(), np.abs(predicted).max()) > _DRAWABLE:
        return exhibits
    residuals = predicted - truth
    # The sample's extremes are always drawn: they are what a reader looks for.
    extremes = np.argsort(residuals)[[0, -1]]
    drawn = np.union1d(np.arange(min(len(truth), _DRAWN_POINTS)), extremes)
    return exhibits | {
        "points": np.stack([truth[drawn], predicted[drawn]], axis=1).tolist(),
        "residuals": _histogram(residuals, _old_residuals(paired)),
        "squares": _squares(moments),
    }


def _old_residuals(paired: Study | None) -> Array | None:
    if not (paired and isinstance(paired.source, Memory)):
        return None
    batch = paired.source.batch
    if (old := batch.outputs[-1].y_pred) is None or len(batch.outputs) < 2:
        return None
    with np.errstate(over="ignore"):
        residuals: Array = old.numbers.astype(np.float64) - batch.truth.numbers
    return residuals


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


def _squares(moments: Moments) -> dict[str, float] | None:
    sums = dict(zip(moments.terms, moments.totals.tolist(), strict=True))
    if ("centred", 0) not in sums or not np.isfinite(sums["square", 0] + sums["centred_square", 0]):
        return None
    # With weights scaled to a mean of one, the sums stay as they are when all weights are scaled.
    scale = moments.counted_rows / sums["one", 0]
    total = sums["centred_square", 0] - sums["centred", 0] * (sums["centred", 0] / sums["one", 0])
    return {"residual": sums["square", 0] * scale, "total": max(total, 0.0) * scale}
