"""The suggested ``min`` and ``max``: limits that a model clears beyond noise, but not by a large loss."""

from __future__ import annotations

import math
from collections.abc import Mapping
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from typing import Literal, NamedTuple

import numpy as np

from ..._data.coded import Array
from ..._estimates.estimates import CANDIDATE, Estimates, Noise
from ..._records.suggestions import SuggestedLimits
from ..._stats.intervals import t_critical
from ..excuses import large_loss

# How often all limits together may fail an equally good model. With the share that `regressions.py` takes,
# this must stay within the 5% that the manual promises.
_FALSE_ALARMS = 0.01
_MARGIN_WITHOUT_NOISE = 0.1  # as a share of the value, for a metric whose interval is missing or has no width


class _Margin(NamedTuple):
    """The distance from today's value to a limit, and what decided it."""

    size: float
    # "noise" is all of it: that of rows, groups, time and runs. "rows" is that of the rows alone.
    bound_by: Literal["noise", "large loss", "rows"] = "noise"


def suggested_limits(chosen: Mapping[str, Estimates]) -> dict[str, SuggestedLimits]:
    """Return the ``min`` or ``max`` of each metric, by its name.

    Each of the estimates must be of all rows, as only its segment 0 is read.
    """
    # Bonferroni's correction. A limit fails on one side only, and a value with no direction has two.
    limit_count = sum(1 if estimates.query.metric.has_direction else 2 for estimates in chosen.values())
    one_tail = _FALSE_ALARMS / max(limit_count, 1)
    confidence = 1 - 2 * one_tail
    return {name: _limits(estimates, confidence) for name, estimates in chosen.items()}


def _limits(estimates: Estimates, confidence: float) -> SuggestedLimits:
    """Return one metric's limits.

    A metric with a direction gets no limit that lies at the end of its range, as that could never be broken.
    """
    metric, (lowest, highest) = estimates.query.metric, estimates.bounds
    value = float(estimates.gated_values()[0])
    margins = _margins(estimates, confidence)
    if margins is None:
        below = above = _Margin(_MARGIN_WITHOUT_NOISE * abs(value))
    else:
        below, above = margins
    floor, ceiling = _limit(value, below, direction=-1), _limit(value, above, direction=1)
    if not metric.has_direction:  # neither way is known to be better, so it is held on both sides
        rules = {"min": max(floor, lowest), "max": min(ceiling, highest)}
    elif metric.greater_is_better:
        rules = {"min": floor} if floor > lowest else {}
    else:
        rules = {"max": ceiling} if ceiling < highest else {}
    return {
        "value": value,
        "rules": rules,
        "min_rows": _min_rows(estimates),
        "has_noise": margins is not None,
        "bound_by": (below if metric.greater_is_better else above).bound_by,
        "has_direction": metric.has_direction,
        "note": estimates.note(segment=0, side=CANDIDATE),
    }


def _margins(estimates: Estimates, confidence: float) -> list[_Margin] | None:
    """Return the margins below today's value and above it, or None if it has no noise to go by."""
    of_all = _strays_by(estimates, confidence, Noise.ALL)
    if estimates.run_values and len(runs := estimates.run_values[CANDIDATE]) > 1:
        # The next model may be trained only once, and one run strays further than a mean of runs. Its
        # distance from the mean of n runs has the variance s² (1 + 1/n). Of that, `of_all` holds 2 s²/n
        # already. The rest is s² (n - 1)/n, which is the square of np.std with its default ddof=0.
        of_all = np.hypot(of_all, t_critical(confidence, len(runs) - 1) * np.std(runs))
    of_rows = _strays_by(estimates, confidence, Noise.ROWS)
    if not (np.nansum(of_all) > 0 or np.nansum(of_rows) > 0):
        return None
    large = float(large_loss(estimates, estimates.gated_values())[0])
    # Too few groups or stretches of time give NaN for an interval. That counts as endless noise.
    of_all = np.nan_to_num(of_all, nan=np.inf)
    of_rows = np.nan_to_num(of_rows, nan=0.0)
    pairs = zip(of_all.tolist(), of_rows.tolist(), strict=True)
    return [_capped(with_all_noise, with_rows_noise, large) for with_all_noise, with_rows_noise in pairs]


def _strays_by(estimates: Estimates, confidence: float, noise: Noise) -> Array:
    """Return [2]: how far below and above today's value that of another sample may lie."""
    ends = estimates.gated_interval(confidence, noise=noise)[:, 0]
    half_widths = np.abs(ends - estimates.gated_values()[0])
    return np.asarray(math.sqrt(2) * half_widths)  # both samples have that noise


def _capped(with_all_noise: float, with_rows_noise: float, large: float) -> _Margin:
    """Return a margin that stops short of a large loss, unless the noise of the rows alone demands more.

    Groups, time and runs can widen an interval without end, and a limit beyond that would catch nothing.
    """
    if with_all_noise <= large:
        return _Margin(with_all_noise)
    if with_rows_noise <= large:
        return _Margin(large, "large loss")
    return _Margin(min(with_all_noise, with_rows_noise), "rows")


def _limit(value: float, margin: _Margin, direction: int) -> float:
    """Return the limit at this margin below the value, for a direction of -1, or above it for 1."""
    # Rounding widens a margin, so that it still clears the noise. But one that was capped at a large loss
    # is narrowed, so that it still catches that loss.
    away, towards = (ROUND_CEILING, ROUND_FLOOR) if direction > 0 else (ROUND_FLOOR, ROUND_CEILING)
    rounding = towards if margin.bound_by == "large loss" else away
    # The precision gives a short number, and moves the limit by less than a tenth of its margin.
    return _rounded(value + direction * margin.size, precision=margin.size / 10, rounding=rounding)


def _min_rows(estimates: Estimates) -> int:
    """Return a number of rows, or of positives, that a fresh test set of this size will reach."""
    support = float(estimates.support[0])
    fewest = 0.8 * support  # a test set may shrink by a fifth
    counts_positives = support < estimates.rows[0]
    if counts_positives:  # those of a fresh sample vary as a Poisson count does
        # Four standard deviations of the difference between two such counts.
        fewest = min(fewest, support - 4 * math.sqrt(2 * support))
    # A ninth keeps two significant digits, or one if the first is a 9: 876 becomes 870, and 976 becomes 900.
    return max(1, int(_rounded(fewest, precision=abs(fewest) / 9, rounding=ROUND_FLOOR)))


def _rounded(number: float, precision: float, rounding: str) -> float:
    """Return the number rounded to a multiple of the largest power of ten that is at most ``precision``.

    ``rounding`` is one of the modes of ``decimal``.
    """
    if not precision:
        return number
    step = Decimal(10) ** math.floor(math.log10(precision))
    return float((Decimal(number) / step).to_integral_value(rounding) * step) + 0.0  # -0 becomes 0
