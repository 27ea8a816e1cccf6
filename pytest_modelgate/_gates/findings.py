"""The numbers behind a verdict. Every rule comes down to a quantity, its interval and a limit."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from .._data.coded import Array
from .._estimates.estimates import CHANGE, REFERENCE, Estimates, Noise
from .._spec.model import Gate, Rule

_EQUAL = 1e-12  # numbers this close, relative to their size, differ only by rounding


class Finding(NamedTuple):
    """One segment's quantity against its limit: a metric's value, a loss, a gain or a gap."""

    value: float
    interval: tuple[float, float] | None
    limit: float
    holds: bool
    is_unsure: bool  # the limit lies inside the interval
    compared: tuple[float, ...] = ()  # for a difference: the reference, and the value that is set against it
    remarks: tuple[str, ...] = ()  # why the interval is not the plain one, or what the value includes
    # The value is today's loss plus the baseline's carried loss: see earlier_losses.py.
    includes_earlier_losses: bool = False


@dataclass(frozen=True)
class Findings:
    """The findings of all segments, as arrays."""

    rule: Rule
    values: Array  # [segment]
    intervals: Array  # [2, segment]: the low ends and the high ends, or NaN where there is no interval
    limits: Array  # [segment]
    # For a difference, [2, segment]: the reference, and the value that is set against it. Else [0, segment].
    compared: Array
    remarks: Mapping[int, tuple[str, ...]] = field(default_factory=dict)  # by segment
    segments_with_earlier_losses: Collection[int] = ()

    def allows(self, values: Array) -> Any:
        """Return whether each value is within its limit.

        NaN fails every comparison, so it cannot pass. An estimator gives NaN for an infinite value too.
        """
        with np.errstate(all="ignore"):
            slack = _EQUAL * np.abs([self.values, self.limits, *self.compared]).max(axis=0)
            if self.rule.is_floor:
                return values >= self.limits - slack
            return values < self.limits - slack if self.rule.is_strict else values <= self.limits + slack

    @property
    def best_cases(self) -> Array:
        """[segment]: the end of each interval that lies towards passing."""
        return np.asarray(self.intervals[int(self.rule.is_floor)])

    @property
    def is_excused(self) -> Array:
        """[segment]: whether noise may explain a break, as the value fails and its best case does not."""
        return np.asarray(~self.allows(self.values) & self.allows(self.best_cases))

    def proves_break(self, best_cases: Array) -> Array:
        """Return [segment]: whether even this best case breaks the limit."""
        return np.asarray(~np.isnan(best_cases) & ~self.allows(best_cases))

    def with_best_cases(self, where: Array, best_cases: Array, remark: str = "") -> Findings:
        """Return the findings with other best cases in these segments, and a remark that says why."""
        intervals = self.intervals.copy()
        intervals[int(self.rule.is_floor)] = np.where(where, best_cases, self.best_cases)
        remarks = dict.fromkeys(np.flatnonzero(where).tolist(), remark) if remark else {}
        return replace(self, intervals=intervals).with_remarks(remarks)

    def with_remarks(self, remarks: Mapping[int, str]) -> Findings:
        """Return the findings with one more remark in each of these segments."""
        added = {segment: (*self.remarks.get(segment, ()), remark) for segment, remark in remarks.items()}
        return replace(self, remarks={**self.remarks, **added})

    def __iter__(self) -> Iterator[Finding]:
        holds = self.allows(self.values)
        allows_low, allows_high = self.allows(self.intervals)
        are_unsure = allows_low != allows_high
        columns = self.values, self.intervals.T, self.limits, holds, are_unsure, self.compared.T
        rows = zip(*(column.tolist() for column in columns), strict=True)
        for segment, (value, (low, high), limit, is_met, is_unsure, compared) in enumerate(rows):
            interval = None if math.isnan(low) else (low, high)
            remarks = self.remarks.get(segment, ())
            is_sum = segment in self.segments_with_earlier_losses
            yield Finding(value, interval, limit, is_met, is_unsure, tuple(compared), remarks, is_sum)

    def excess(self) -> Array:
        """Return [segment]: how far the value is beyond its limit, or 0 unless that is proven.

        A search ranks its bad slices by this. The unit is the distance from the value to its best case, so
        that segments of any size compare.
        """
        with np.errstate(all="ignore"):
            distances = np.abs((self.values - self.limits) / (self.values - self.best_cases))
        return np.where(self.proves_break(self.best_cases), np.nan_to_num(distances, nan=np.inf), 0.0)


def _no_intervals(estimates: Estimates) -> Array:
    return np.full((2, len(estimates.index)), np.nan)


def gated_intervals(estimates: Estimates, confidence: float | None, noise: Noise = Noise.ALL) -> Array:
    """Return the intervals [2, segment] of what gates judge, which are NaN without a confidence."""
    return (
        _no_intervals(estimates) if confidence is None else estimates.gated_interval(confidence, noise=noise)
    )


def plain_findings(
    gate: Gate, estimates: Estimates, confidence: float | None, noise: Noise = Noise.ALL
) -> Findings:
    """Return a gate's finding in each segment, with intervals of this kind of noise.

    With no confidence, the intervals are NaN. They are *plain* in that no rule of excuses.py has cut them.
    """
    values = estimates.gated_values()
    if gate.rule.is_fixed:  # it limits the value itself, as min and max do
        limits = np.full(len(values), gate.limit.amount)
        intervals = gated_intervals(estimates, confidence, noise)
        return Findings(gate.rule, values, intervals, limits, compared=np.empty((0, len(values))))
    compared = np.array([estimates.gated_values(REFERENCE), values])
    changes = estimates.changes()
    intervals = (
        _no_intervals(estimates) if confidence is None else estimates.interval(confidence, CHANGE, noise)
    )
    # A rule limits a loss or a gain, which is to be positive whether it is a rise or a fall of the metric.
    limits_a_fall = estimates.query.metric.greater_is_better != gate.rule.is_gain
    if limits_a_fall:
        changes, intervals = -changes, -intervals[::-1] + 0.0  # adding 0 turns -0 into 0
    # A change that is only rounding becomes 0, and its interval is stretched to hold that 0.
    is_rounding = np.abs(changes) <= _EQUAL * np.abs(compared).max(axis=0)
    around_zero = [np.minimum(intervals[0], 0.0), np.maximum(intervals[1], 0.0)]
    changes, intervals = np.where(is_rounding, 0.0, changes), np.where(is_rounding, around_zero, intervals)
    return Findings(gate.rule, changes, intervals, limits_of(gate, compared[0]), compared)


def findings_if_unchanged(gate: Gate, estimates: Estimates) -> Findings:
    """Return the findings of a candidate that predicts just as the stored baseline: no change or noise."""
    same = estimates.gated_values()
    no_change = np.where(np.isnan(same), np.nan, 0.0)
    return Findings(
        gate.rule, no_change, np.zeros((2, len(same))), limits_of(gate, same), np.array([same, same])
    )


def best_and_worst(estimates: Estimates, segments: list[int]) -> tuple[int, int]:
    """Return those of the segments that have the best value and the worst. None of them may be NaN."""
    values = estimates.gated_values()[segments]
    order = np.argsort(-values if estimates.query.metric.greater_is_better else values, kind="stable")
    return segments[order[0]], segments[order[-1]]


def gap_findings(
    gate: Gate, estimates: Estimates, segments: list[int], confidence: float | None, noise: Noise = Noise.ALL
) -> Findings:
    """Return one finding: the gap between the best and the worst of these segments."""
    # Each is an array of one value, as the findings have one segment.
    best, worst = (estimates.gated_values()[[segment]] for segment in best_and_worst(estimates, segments))
    lows, highs = gated_intervals(estimates, confidence, noise)[:, segments]
    # The gap is least if all values lie as close together as their intervals allow.
    least, most = np.maximum(0.0, lows.max() - highs.min()), highs.max() - lows.min()
    interval = np.array([[least], [most]])
    return Findings(gate.rule, np.abs(best - worst), interval, limits_of(gate, best), np.array([best, worst]))


def limits_of(gate: Gate, reference: Array) -> Array:
    """Return the limit in each segment. A limit in percent is a share of the reference's value."""
    return gate.limit.amount * (np.abs(reference) if gate.limit.is_share else np.ones(len(reference)))
