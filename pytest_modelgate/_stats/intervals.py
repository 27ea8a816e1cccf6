"""The arithmetic of confidence intervals.

An interval is an array [2, ...] of lower and upper ends, which are NaN where there is none. A *critical
value* is the number of standard errors in a half-width.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import lru_cache
from statistics import NormalDist
from typing import Any

import numpy as np

from .._data.coded import Array

_NORMAL = NormalDist()
NO_INTERVAL = np.full(2, np.nan)
# Equal rows that are needed for a standard error of 0. Fewer may well be alike by chance.
_FEWEST_TO_PROVE_CONSTANT = 30
_AMPLE_DOF = 100  # from this times z² degrees of freedom, `t_critical` uses a series and not SciPy
_MOST_FACTOR = 8.0  # how far an interval on the log scale may reach, as a multiple of the value
_MOST_LINEARISATIONS = 4  # rounds of the loop in `score_interval`
_MOST_NEWTON_STEPS = 8  # rounds of the loop in `_growth_of_counts`
_OUTWARDS = np.array([[-1.0], [1.0]])  # [end, 1]: down for an interval's lower end, and up for its upper


@lru_cache(maxsize=256)
def z_critical(confidence: float) -> float:
    """Return the normal distribution's two-sided critical value, which is 1.96 for 0.95."""
    tail = max((1 - confidence) / 2, 1e-16)  # `inv_cdf` refuses 0
    return -_NORMAL.inv_cdf(tail)


def t_critical(confidence: float, dof: Any) -> Array:
    """Return Student's two-sided critical value for these degrees of freedom."""
    dof, z = np.clip(dof, 1.0, 1e9), z_critical(confidence)
    needs_scipy = np.any(dof < _AMPLE_DOF * max(z * z, 1.0))
    if not needs_scipy:
        # Importing SciPy takes longer than most checks. With so many degrees of freedom, the expansion of
        # Cornish and Fisher agrees with it to 11 digits (Abramowitz and Stegun, 26.7.5).
        first = (z**3 + z) / 4
        second = (5 * z**5 + 16 * z**3 + 3 * z) / 96
        third = (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384
        fourth = (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160
        return np.asarray(z + (first + (second + (third + fourth / dof) / dof) / dof) / dof)
    from scipy.special import stdtrit

    return np.asarray(-stdtrit(dof, (1 - confidence) / 2))


def around(value: Any, half_width: Any) -> Array:
    """Return the symmetric interval around a value."""
    return np.array([value - half_width, value + half_width])


def without_nan(numbers: Array) -> Array:
    """Return ``np.nan_to_num`` of the numbers. On a few finite ones, this is five times as quick."""
    return numbers if np.isfinite(numbers).all() else np.nan_to_num(numbers)


def union_interval(first: Array, second: Array) -> Array:
    """Return the smallest interval that holds both."""
    return np.array([np.fmin(first[0], second[0]), np.fmax(first[1], second[1])])


def unseen_share(rows: Any, confidence: float) -> Any:
    """Return how common a case may be although none of so many rows shows it: 3.7% for 100 rows at 0.95.

    That is the upper end of Wilson's interval for a share of 0. It gives a flawless sample some width.
    """
    return z_critical(confidence) ** 2 / (rows + z_critical(confidence) ** 2)


def constant_standard_error(rows: Any) -> Array:
    """Return the standard error where all rows have one value: 0, or NaN if too few rows show that."""
    # The 1e-9 allows for rounding, as `rows` need not be a whole number.
    return np.where(rows >= _FEWEST_TO_PROVE_CONSTANT - 1e-9, 0.0, np.nan)


def generalised_wilson(share: Any, variance: Any, inverse_rows: Any, critical_value: Any) -> Array:
    """Return Wilson's (1927) interval for a number from 0 to 1 whose variance is known.

    The variance at a true value v is taken as ``variance + inverse_rows * (v(1 - v) - share(1 - share))``.
    For a plain share of n rows, with ``inverse_rows`` 1/n, that is Wilson's own interval.
    """
    shrinkage = critical_value**2 * inverse_rows
    # The ends solve (v - share)² = critical_value² * (the variance at v). That is a quadratic in v, whose
    # roots lie around a centre that is shifted towards a half.
    shift = shrinkage * (0.5 - share) / (1 + shrinkage)
    half_width = np.sqrt(shift**2 + critical_value**2 * variance / (1 + shrinkage))
    return around(share + shift, half_width)


def wilson_interval(share: Array, rows: Array, confidence: float) -> Array:
    """Return the Wilson (1927) score interval [2, segment] of the shares [segment].

    Above 99%, as for many slices at once, its tails are too short. It is then widened to Jeffreys' interval.
    """
    variance = np.maximum(share * (1 - share), 0) / rows
    interval = generalised_wilson(share, variance, 1 / rows, z_critical(confidence))
    if confidence <= 0.99:
        return interval
    from scipy.special import betaincinv

    tails = np.array([[1 - confidence], [1 + confidence]]) / 2
    jeffreys = betaincinv(share * rows + 0.5, (1 - share) * rows + 0.5, tails)
    return union_interval(interval, jeffreys)


def logit_interval(share: float, error: float, confidence: float) -> Array:
    """Return the interval that is symmetric in the log odds of a share with this standard error."""
    # By the delta method, the standard error of the log odds is that of the share over p(1 - p).
    half_width = z_critical(confidence) * error / (share * (1 - share))
    odds_factor = math.exp(min(half_width, 100.0))  # capped, so that it cannot overflow
    low = share / (share + (1 - share) * odds_factor)
    high = share / (share + (1 - share) / odds_factor)
    return np.array([low, high])


def log_interval(value: Array, anchor: Any, nearer: Array, farther: Array) -> Array:
    """Return an interval on the log scale of the distance from ``anchor``, which it never crosses.

    The anchor is a bound of the metric, such as 0 for an RMSE. ``nearer`` and ``farther`` are the half-widths
    towards and away from it, before that transform. They differ so that a caller can allow for a long tail.
    The far end is at most ``_MOST_FACTOR`` times as far from the anchor as the value is. That cap never
    brings it closer than the end of the symmetric interval whose half-width is ``nearer``.
    """
    distance = np.abs(value - anchor)
    # One outlier makes the half-width as large as the value, and its exponential would be absurd.
    most_factor = np.maximum(_MOST_FACTOR, 1 + nearer / distance)
    steps = np.minimum(np.array([-nearer, farther]) / distance, np.log(most_factor))
    return np.sort(anchor + (value - anchor) * np.exp(steps), axis=0)


def score_interval(
    weights: Array, row_weight: Array, statistic: Callable[[Array], Array], confidence: float
) -> Array:
    """Return the score interval [2, segment] of any function of a small table, such as a confusion matrix.

    Its ends are the function's extremes over the tables that Pearson's chi-squared test does not reject. For
    a share that is Wilson's (1927) interval, and for the difference of two paired shares it is Tango's
    (1998). "Score" here is Rao's test. Each end is found in rounds: take the function as linear at the
    current table, and move to the table at which that linear function is most extreme.

    ``weights`` is [entry, segment]: each segment has a table with a few entries, such as TP and FP.
    ``row_weight`` has the same shape, and is the weight of a typical row in each entry. ``statistic`` maps
    tables of weights [entry, ...] to values [...].
    """
    # From here on, tables are [entry, end, segment] and count rows.
    counts = (weights / row_weight)[:, None]
    row_weight = row_weight[:, None]
    chi_squared_limit = z_critical(confidence) ** 2
    tables = np.concatenate([counts, counts], axis=1)  # both ends start at the observed table
    interval = values = statistic(tables * row_weight)
    least_step = 1e-10 * counts.sum(axis=0)
    one_entry = np.eye(len(counts))[:, :, None, None]  # [entry, raised entry, 1, 1]
    for _ in range(_MOST_LINEARISATIONS):
        # Finite differences, with one entry of each table raised at a time. A step is a tiny part of a
        # count's noise, which is about its square root. `least_step` keeps it above rounding in a huge table.
        steps = 1e-5 * np.sqrt(tables + 1) + least_step
        nudged = (tables[:, None] + one_entry * steps) * row_weight[:, None]
        slopes = without_nan(_OUTWARDS * (statistic(nudged) - values) / steps)
        tables = _extreme_tables(counts, slopes, chi_squared_limit)
        values = statistic(tables * row_weight)
        previous = interval
        interval = _OUTWARDS * np.fmax(_OUTWARDS * interval, _OUTWARDS * values)  # an end only moves outwards
        is_still_moving = np.abs(interval - previous) > 1e-3 * (interval[1] - interval[0])
        if not is_still_moving.any():
            break
    return interval


def _extreme_tables(counts: Array, slopes: Array, chi_squared_limit: float) -> Array:
    """Return [entry, end, segment]: the tables farthest along these slopes that pass Pearson's test."""
    steepest = slopes.max(axis=0)
    slopes = np.where(steepest > 0, slopes / steepest, 0.0)
    growth, chi_squared = _growth_of_counts(counts, slopes, chi_squared_limit)
    # Growth multiplies, so it cannot fill an empty entry. If the steepest entry is empty, the table may fall
    # short of the limit. Each row added to an empty entry adds 1 to chi-squared, so that entry gets the rest.
    is_steepest = np.arange(len(counts))[:, None, None] == slopes.argmax(axis=0)
    added_rows = is_steepest * (steepest > 0) * np.maximum(chi_squared_limit - chi_squared, 0)
    return np.asarray(counts * (1 + growth) + added_rows)


def _growth_of_counts(counts: Array, slopes: Array, chi_squared_limit: float) -> tuple[Array, Array]:
    """Return the share by which each count grows in the extreme table, and that table's chi-squared.

    The table is ``counts / (1 - multiplier * slopes)``, for a Lagrange multiplier and slopes of at most 1.
    Newton's method lowers the multiplier until Pearson's statistic is down to its limit.
    """
    slopes = np.where(counts > 0, slopes, 0.0)  # an empty entry cannot grow
    # The search starts at the lowest multiplier at which one entry alone reaches the limit, or at 1 if that
    # is lower. For one entry, that is the root of a quadratic in 1 / multiplier.
    inverse_limits = (slopes + np.abs(slopes) * np.sqrt(1 + 4 * counts / chi_squared_limit)) / 2
    multiplier = 1 / np.maximum(inverse_limits.max(axis=0), 1.0)
    for _ in range(_MOST_NEWTON_STEPS):
        scaled_slopes = multiplier * slopes
        growth = scaled_slopes / (1 - scaled_slopes)
        added_rows = counts * growth
        chi_squared = (added_rows * scaled_slopes).sum(axis=0)
        excess = chi_squared - chi_squared_limit
        if not (excess > 1e-7 * chi_squared_limit).any():
            break
        derivative = (added_rows * (2 + growth) * slopes).sum(axis=0)
        multiplier = multiplier - np.where(excess > 0, excess / derivative, 0.0)
    return growth, chi_squared


def percentile_interval(draws: Array, critical_value: float) -> Array:
    """Return the bootstrap percentile interval at this critical value (Efron 1979).

    Percentiles too far out for this many draws are extrapolated from nearer ones, on the normal scale.
    That takes at least 64 draws, so that ten of them lie beyond z = 1.
    """
    ordered = np.sort(draws[np.isfinite(draws)])
    if len(ordered) < 0.8 * len(draws):  # the metric is undefined in too many draws
        return NO_INTERVAL

    def percentile(z: float) -> float:
        """Return the draw that has as many below it as the normal distribution has below ``z``."""
        rank = _NORMAL.cdf(z) * (len(ordered) + 1) - 1
        return float(np.interp(rank, np.arange(len(ordered)), ordered))

    farthest = z_critical(1 - 20 / len(draws))  # leaves ten draws in each tail
    if critical_value <= farthest:
        return np.array([percentile(-critical_value), percentile(critical_value)])
    # Each end is extrapolated along the line through the percentiles at z = 1 and z = `farthest`.
    near, far = (np.array([percentile(-z), percentile(z)]) for z in (1, farthest))
    return np.asarray(far + (critical_value - farthest) / (farthest - 1) * (far - near))


def newcombe_interval(
    first: Array, first_ends: Array, second: Array, second_ends: Array, correlation: Any = 0.0
) -> Array:
    """Return Newcombe's (1998) interval of ``first - second``, from the interval of each."""
    # Both are [end, ...]. The difference is lowest where the second is highest, so its ends are swapped.
    first_widths = np.abs(first_ends - first)
    second_widths = np.abs(second_ends - second)[::-1]
    # Widths a and b add as standard errors do, to sqrt(a² + b² - 2 r a b), here as a sum of two squares.
    along_first = first_widths - correlation * second_widths
    across_first = second_widths * np.sqrt(1 - np.square(correlation))
    below, above = np.hypot(along_first, across_first)
    return np.array([first - second - below, first - second + above])


def absolute_interval(ends: Array) -> Array:
    """Return the interval of a number's absolute value."""
    low, high = ends
    return np.array([np.maximum(0.0, np.maximum(low, -high)), np.maximum(-low, high)])


def clip_interval(ends: Array, value: Array, low: float, high: float) -> Array:
    """Return the interval cut to the metric's range and widened to hold the value. NaN if not finite."""
    inside = np.array(
        [np.minimum(np.maximum(ends[0], low), value), np.maximum(np.minimum(ends[1], high), value)]
    )
    return np.where(np.isfinite(ends).all(axis=0), inside, np.nan)
