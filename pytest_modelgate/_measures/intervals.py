"""The arithmetic of confidence intervals. None stands for an interval that cannot be had."""

from __future__ import annotations

import math
from functools import lru_cache
from statistics import NormalDist
from typing import TypeAlias

import numpy as np

from .._data.coded import Array

Interval: TypeAlias = tuple[float, float] | None
_NORMAL = NormalDist()


@lru_cache(maxsize=256)
def z_score(confidence: float) -> float:
    return -_NORMAL.inv_cdf(max((1 - confidence) / 2, 1e-16))


def t_score(confidence: float, freedom: float) -> float:
    from scipy.special import stdtrit

    return -float(stdtrit(max(freedom, 1.0), (1 - confidence) / 2))


def around(value: float, reach: float) -> Interval:
    return value - reach, value + reach


def wilson(share: float, rows: float, confidence: float) -> Interval:
    pull = z_score(confidence) ** 2 / rows
    centre = (share + pull / 2) / (1 + pull)
    return around(centre, math.sqrt(max(pull * share * (1 - share), 0.0) + pull**2 / 4) / (1 + pull))


def of_share(share: float, rows: float, confidence: float) -> Interval:
    """Wilson's.

    Far out, as for many slices at once, its tails are too short, and Jeffreys' make up for that.
    """
    interval = wilson(share, rows, confidence)
    if interval is None or confidence <= 0.99:
        return interval
    from scipy.special import betaincinv

    tail = (1 - confidence) / 2
    low, high = betaincinv(share * rows + 0.5, (1 - share) * rows + 0.5, [tail, 1 - tail]).tolist()
    return min(interval[0], low), max(interval[1], high)


def on_logit_scale(share: float, error: float, confidence: float) -> Interval:
    reach = math.exp(min(z_score(confidence) * error / (share * (1 - share)), 100.0))
    return share / (share + (1 - share) * reach), share / (share + (1 - share) / reach)


def from_draws(draws: Array, confidence: float) -> Interval:
    """Percentiles.

    Those too far out for this many draws are extended from nearer ones, on the normal scale.
    """
    ordered = np.sort(draws[np.isfinite(draws)])
    if len(ordered) < 0.8 * len(draws):
        return None

    def at(z: float) -> float:
        return float(np.interp(_NORMAL.cdf(z) * (len(ordered) + 1) - 1, np.arange(len(ordered)), ordered))

    z, farthest = z_score(confidence), z_score(1 - 20 / len(draws))
    if z <= farthest:
        return at(-z), at(z)
    beyond = (z - farthest) / (farthest - 1)
    low, high = (at(side * farthest) + beyond * (at(side * farthest) - at(side)) for side in (-1, 1))
    return low, high


def of_difference(
    first: float, first_interval: Interval, second: float, second_interval: Interval
) -> Interval:
    """For ``first - second`` on independent rows, from their own intervals (Newcombe's method)."""
    if first_interval is None or second_interval is None:
        return None
    return (
        first - second - math.hypot(first - first_interval[0], second_interval[1] - second),
        first - second + math.hypot(first_interval[1] - first, second - second_interval[0]),
    )


def of_absolute(interval: Interval) -> Interval:
    if interval is None:
        return None
    low, high = interval
    return max(0.0, low, -high), max(-low, high)


def settled(interval: Interval, value: float, low: float = -math.inf, high: float = math.inf) -> Interval:
    """Finite, within the metric's range, and containing the value."""
    if interval is None or not all(map(math.isfinite, interval)):
        return None
    return min(max(float(interval[0]), low), value), max(min(float(interval[1]), high), value)
