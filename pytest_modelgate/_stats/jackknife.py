"""The delete-one-cluster jackknife (Quenouille 1956, Tukey 1958), for rows that are not independent."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from .._data.coded import Array
from .clusters import FEWEST_UNITS, MAX_CLUSTERS, stretches_of_bins
from .intervals import around, constant_standard_error, log_interval, t_critical, union_interval, unseen_share

# These were tuned on the cases of `make simulate` that have 10 and 50 groups. An interval starts to skew once
# its half-width covers _SKEW_STARTS of the distance to a bound, and is wholly skewed _SKEW_SPAN further on.
_SKEW_STARTS, _SKEW_SPAN = 0.3, 0.2
_TAIL_WIDENING = 1.3  # see `tail_factor`


@dataclass(frozen=True)
class Jackknife:
    """Intervals from how a value moves as each cluster is left out.

    Such values, ``left_out``, are [cluster, segment]. An interval is [low or high, segment], and NaN where
    there is none. ``Estimates.interval`` silences NumPy's warnings, and cuts it to the metric's bounds.
    """

    weights: Array  # [cluster, segment], which is zero where a cluster has no row
    estimated_groups: Array  # [segment]: about how many groups it has, as a cluster may hold several
    # Whether a bounded metric's interval allows for rare kinds of cluster that the sample lacks. It is False
    # for `Noise.OBSERVED`. That is asked only of one side's value, so `change_interval` ignores it.
    allows_unseen: bool = True
    # Whether `tail_factor` also widens a bounded metric, as for bursts of mistakes.
    has_long_tail: ClassVar[bool] = False

    @cached_property
    def count(self) -> Array:
        """The number of clusters in each segment."""
        return np.asarray(np.count_nonzero(self.weights, axis=0))

    @cached_property
    def is_within_one(self) -> Array:
        """Whether each segment lies within one cluster, and so cannot show how clusters differ."""
        return np.asarray(self.count == 1)

    def note(self, segment: int) -> str:
        """Return why a segment has no interval, if that needs saying."""
        return ""

    @property
    def groups(self) -> Array:
        """An estimate of the number of groups in each segment. The more there are, the less can be unseen.

        It is the number of clusters, unless nearly all clusters are in use. Each is then likely to hold
        several groups, and the estimate is ``estimated_groups``.
        """
        uses_nearly_all = self.count > 0.8 * MAX_CLUSTERS  # about 400 hashed groups fill that many
        return np.where(uses_nearly_all, np.maximum(self.estimated_groups, self.count), self.count)

    @cached_property
    def units(self) -> Array:
        """How many equal clusters these amount to (Kish 1965): fewer, where a few hold most of the rows."""
        with np.errstate(all="ignore"):
            shares = self.weights / self.weights.sum(axis=0)
            return np.asarray(1 / np.square(shares).sum(axis=0))

    @property
    def dof(self) -> Array:
        """The degrees of freedom of the variance."""
        return np.asarray(self.units - 1)

    @property
    def tail_factor(self) -> Array:
        """How much further an interval reaches into a long tail, whose rare clusters samples lack."""
        return np.asarray(1 + _TAIL_WIDENING / np.sqrt(self.dof + 1))

    def deviations(self, left_out: Array) -> Array:
        """Return [cluster, segment], scaled so that their squares add up to the variance."""
        has_rows = self.weights > 0
        mean = np.where(has_rows, left_out, 0.0).sum(axis=0) / self.count
        scale = np.sqrt(np.where(self.count > 1, 1 - 1 / self.count, np.nan))
        return np.asarray(np.where(has_rows, left_out - mean, 0.0) * scale)

    def standard_error(self, left_out: Array, size: Array) -> Array:
        """Return the standard error, or 0 where it is only the rounding of numbers of this ``size``."""
        error = np.sqrt(np.square(self.deviations(left_out)).sum(axis=0))
        return np.where(error <= 1e-13 * np.abs(size), 0.0, error)

    def value_interval(
        self, value: Array, left_out: Array, bounds: tuple[float, float], confidence: float
    ) -> Array:
        """Return Student's t interval of a value, skewed away from a bound that it is near."""
        low, high = bounds
        is_bounded = math.isfinite(high - low)  # at both ends
        error = self.standard_error(left_out, size=value)
        half_width = t_critical(confidence, self.dof) * error
        if is_bounded:
            symmetric = around(value, half_width)
        else:
            symmetric = around(value, np.where(error == 0, self._half_width_if_constant(), half_width))
        if math.isinf(low) and math.isinf(high):
            return symmetric
        skewed = self._skewed(value, symmetric, half_width, bounds)
        has_log_scale = (error > 0) & (value != low) & (value != high)  # at a bound, it would take log(0)
        interval = np.where(has_log_scale, skewed, symmetric)
        if not (is_bounded and self.allows_unseen):
            return interval
        # No sample of groups rules out a few that are wholly wrong, or wholly right. So the lower end is at
        # most `high - unseen`, and the upper end at least `low + unseen`. Where all clusters agree, the
        # interval reaches that far on each side of the value instead.
        unseen = self._shift_by_unseen_groups(high - low, confidence)
        narrowest = np.where(error == 0, around(value, unseen), np.array([high - unseen, low + unseen]))
        return np.where(np.isnan(error), np.nan, union_interval(interval, narrowest))

    def _half_width_if_constant(self) -> Array:
        """Return the half-width of an unbounded metric on which all clusters agree exactly.

        It is 0, or NaN where the groups are too few to show that others would agree too.
        """
        return constant_standard_error(self.groups)

    def _shift_by_unseen_groups(self, span: float, confidence: float) -> Array:
        """Return how far a kind of group that the sample lacks could move a metric whose range is ``span``.

        Such a group is taken to differ from the others by the whole range, but by no more than 1. So
        for kappa and MCC, which reach down to -1, it falls only to chance.
        """
        shift: Array = unseen_share(self.groups, confidence) * min(span, 1.0)
        return shift

    def _skewed(
        self, value: Array, symmetric: Array, half_width: Array, bounds: tuple[float, float]
    ) -> Array:
        """Return the interval blended into one on the log scale, the more the nearer it is to a bound."""
        low, high = bounds
        nearest_bound = np.where(value - low < high - value, low, high)
        is_bounded = math.isfinite(high - low)
        nearness = 1.0  # with one bound only, a value is always near it
        if is_bounded:
            share_of_distance = half_width / np.abs(value - nearest_bound)
            nearness = np.clip((share_of_distance - _SKEW_STARTS) / _SKEW_SPAN, 0, 1)
        reaches_into_tail = not is_bounded or (self.has_long_tail and self.allows_unseen)
        far_width = half_width * self.tail_factor if reaches_into_tail else half_width
        on_log_scale = log_interval(value, nearest_bound, nearer=half_width, farther=far_width)
        return np.asarray(symmetric + nearness * (on_log_scale - symmetric))

    def change_interval(
        self, left_out: Array, values: Array, bounds: tuple[float, float], confidence: float
    ) -> Array:
        """Return Student's t interval of ``values[0] - values[1]``, where ``values`` is [side, segment].

        ``left_out`` is that difference with each cluster left out.
        """
        error = self.standard_error(left_out, size=np.abs(values).max(axis=0))
        span = bounds[1] - bounds[0]
        # Where every cluster shows the same change, one that was not seen may still differ.
        if math.isfinite(span):
            without_spread = self._shift_by_unseen_groups(span, confidence)
        else:
            without_spread = self._half_width_if_constant()
        half_width = np.where(error == 0, without_spread, t_critical(confidence, self.dof) * error)
        return around(values[0] - values[1], half_width)


@dataclass(frozen=True, kw_only=True)
class StretchJackknife(Jackknife):
    """Leaves out stretches of time (Carlstein 1986). Each segment pools its own bins of time into a few."""

    bin_weights: Array  # [bin, segment]
    stretch_of_bin: Array  # [bin, segment]
    has_long_tail = True  # without it, accuracy's lowest coverage in `make simulate` is 88%

    @classmethod
    def of_bins(cls, bin_weights: Array, rows: Array) -> StretchJackknife:
        """Return the jackknife for bins of time, from their weights [bin, segment] and the rows [segment]."""
        stretch_of_bin = stretches_of_bins(bin_weights)
        weights = _by_stretch(bin_weights, stretch_of_bin)
        return cls(weights, estimated_groups=rows, bin_weights=bin_weights, stretch_of_bin=stretch_of_bin)

    def note(self, segment: int) -> str:
        if (times := self.count[segment]) >= FEWEST_UNITS:
            return ""
        return f"too few distinct times for an interval over time: {times:,}, and it takes {FEWEST_UNITS}"

    @property
    def groups(self) -> Array:
        """The number of rows. Stretches are arbitrary cuts, so what may be unseen is a kind of row."""
        return self.estimated_groups

    @property
    def dof(self) -> Array:
        return np.where(self.count >= FEWEST_UNITS, super().dof, np.nan)

    def deviations(self, left_out: Array) -> Array:
        """Return [stretch, segment], from values with each bin left out. For a mean, this is exact."""
        has_rows = self.bin_weights > 0
        total = self.bin_weights.sum(axis=0)
        other_bins_weight = np.where(has_rows, total - self.bin_weights, 0.0)
        left_out = np.where(has_rows, left_out, 0.0)
        # For a mean, this weighted average of the left-out values is the value on all rows.
        value = (other_bins_weight * left_out).sum(axis=0) / other_bins_weight.sum(axis=0)
        # Shifts of a mean do not add up over bins, but shifts times the remaining weight do. Their sum,
        # over the weight outside the stretch, is the shift from leaving the whole stretch out.
        weighted_shifts = _by_stretch(other_bins_weight * (left_out - value), self.stretch_of_bin)
        other_stretches_weight = total - self.weights
        deviations = super().deviations(weighted_shifts / other_stretches_weight)
        return np.where(self.count >= FEWEST_UNITS, deviations, np.nan)


def _by_stretch(numbers: Array, stretch_of_bin: Array) -> Array:
    """Return the sums of numbers [bin, segment] as [stretch, segment]."""
    stretches = range(stretch_of_bin.max() + 1)
    return np.array([np.where(stretch_of_bin == stretch, numbers, 0.0).sum(axis=0) for stretch in stretches])
