"""Quantiles of the user's own values, with intervals from order statistics."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._common.text import percent
from .._data.coded import Array
from .._spec.model import MetricQuery
from .._stats.counts import ROWS, WEIGHT, CountTable, ValueCounts
from .._stats.intervals import NO_INTERVAL, newcombe_interval, t_critical, z_critical
from .._stats.jackknife import Jackknife
from .estimates import CANDIDATE, CHANGE, REFERENCE
from .estimator import Estimator, Recipe
from .means import value_means_recipe
from .pass_at_k import pass_at_k_recipe
from .segments import SegmentIndex
from .setup import Setup

_FEWEST_ROWS = 3  # for an interval, counted as independent rows of equal weight


def values_recipe(query: MetricQuery, setup: Setup) -> Recipe:
    """Return the recipe of a value's quantile or pass@k if one is asked for, and else that of its mean."""
    metric = query.metric
    if query.options.pass_at or query.options.pass_all:
        return pass_at_k_recipe(query, setup)
    # One number that every row repeats is its own mean, and each of its quantiles.
    is_scalar = metric.name in setup.source.schemas[CANDIDATE].scalars
    if query.options.quantile is None or is_scalar:
        return value_means_recipe(query, setup)
    counts = ValueCounts(query.scope, metric.name, setup.sides_with(metric, query.options))
    return Recipe(
        (counts,),
        lambda evaluation: Quantiles(query, evaluation.index(query.scope), evaluation.state(counts)),
    )


class Quantiles(Estimator):
    """A quantile of one of the user's values.

    The noise is worked out for the quantile's rank. The interval runs from the value at the lowest likely
    rank to the value at the highest.

    Leaving a cluster out moves a quantile in jumps. So the jackknife is of the share of rows that are not
    above the quantile, and clusters count through the ranks too (Woodruff 1952).
    """

    def __init__(self, query: MetricQuery, index: SegmentIndex, counts: CountTable) -> None:
        # The quantile's level, such as 0.95. `values_recipe` comes here only if one is set, so the 0.5
        # only satisfies the type checker.
        self._share = query.options.quantile or 0.5
        # It is from ValueCounts, so its `scores` hold each side's values, as [entry, 1].
        self._counts = counts
        # [3, entry]: the rows, their weights and their squared weights. An entry may stand for several rows.
        self._weight_sums = np.ones((3, len(counts))) if counts.weight_sums is None else counts.weight_sums
        slices, self._clusters, _no_truth = counts.keys  # each has a code for each entry
        self._entries_of = index.rows_of_slices(slices)  # by segment, its entries of `counts`
        # By segment and side: the values in order, and their cumulative weights.
        self._sorted: dict[tuple[int, int], tuple[Array, Array]] = {}
        rows = np.array([self._weight_sums[ROWS, entries].sum() for entries in self._entries_of])
        super().__init__(query, index, sides=len(counts.scores), rows=rows)
        self.average = f"{percent(self._share)} quantile"  # messages show it where they would show "macro"

    def _entry_values(self, segment: int, side: int) -> Array:
        """Return [entry]: one model's values in a segment."""
        return np.asarray(self._counts.scores[side][self._entries_of[segment], 0])

    def _quantiles(self, segment: int, side: int, shares: Array | float) -> Array:
        """Return one model's weighted quantiles in a segment, by the inverted distribution function."""
        if (segment, side) not in self._sorted:
            unsorted = self._entry_values(segment, side).astype(np.float64)
            weights = self._weight_sums[WEIGHT, self._entries_of[segment]]
            order = np.argsort(unsorted)
            self._sorted[segment, side] = unsorted[order], np.cumsum(weights[order])
        values, cumulative = self._sorted[segment, side]
        total_weight = cumulative[-1]
        positions = np.searchsorted(cumulative, shares * total_weight)
        return np.asarray(values.take(positions, mode="clip"))  # `_rank_interval` may ask for a share above 1

    def compute(self, side: int) -> Array:
        segments = enumerate(self.rows)
        return np.array(
            [self._quantiles(segment, side, self._share) if rows else np.nan for segment, rows in segments]
        )

    def why_undefined(self, segment: int, side: int) -> None:
        return None  # any rows have a quantile

    def _is_under(self, segment: int, side: int) -> Array:
        """Return whether each of a segment's entries is at or below the quantile."""
        return np.asarray(self._entry_values(segment, side) <= self.values(side)[segment])

    def _by_cluster(self, segment: int, factors: Array | float = 1.0) -> Array:
        """Return [cluster]: the sum of the rows' weights, each times its factor."""
        entries = self._entries_of[segment]
        return np.bincount(
            self._clusters.codes[entries],
            weights=factors * self._weight_sums[WEIGHT, entries],
            minlength=len(self._clusters.values),
        )

    def cluster_weights(self) -> Array:
        return np.array([self._by_cluster(segment) for segment in range(len(self.index))]).T

    def leave_one_out(self, side: int) -> Array:
        """Return [cluster, segment]: not the quantile, but the share of the other rows at or below it."""

        def share_under(segment: int) -> Array:
            under = self._by_cluster(segment, factors=self._is_under(segment, side))
            weights = self._by_cluster(segment)
            return np.asarray((under.sum() - under) / (weights.sum() - weights))

        return self.for_each_segment(side, share_under, length=len(self._clusters.values))

    def _effective_rows(self, segment: int) -> float:
        """Return Kish's (1965) effective sample size."""
        _, weight, square = self._weight_sums[:, self._entries_of[segment]].sum(axis=1)
        return float(weight * weight / square)

    def row_interval(self, contrast: int, confidence: float) -> Array:
        def noise(segment: int, side: int) -> _RankNoise:
            _, weights, squares = self._weight_sums[:, self._entries_of[segment]]
            is_under = self._is_under(segment, side)
            share_under = is_under @ weights / weights.sum()
            # An entry's rows are independent, so their weights add up in squares.
            influence = (is_under - share_under) * np.sqrt(squares) / weights.sum()
            return _RankNoise(influence, self._effective_rows(segment), z_critical(confidence))

        return self.for_each_segment(contrast, lambda segment: self._interval(segment, contrast, noise))

    def cluster_interval(self, jackknife: Jackknife, contrast: int, confidence: float) -> Array:
        sides = (CANDIDATE, REFERENCE) if contrast == CHANGE else (contrast,)
        deviations = {side: jackknife.deviations(self.leave_one_out(side)) for side in sides}
        critical_values, tail_factors = t_critical(confidence, jackknife.dof), jackknife.tail_factor

        def noise(segment: int, side: int) -> _RankNoise:
            influence = deviations[side][:, segment]
            # A share of n independent rows has the variance p(1 - p) / n, which is solved here for n.
            variance = np.square(influence).sum()
            equivalent_rows = self._share * (1 - self._share) / variance
            # Clusters never count for more than independent rows would.
            rows = float(np.minimum(equivalent_rows, self._effective_rows(segment)))
            return _RankNoise(influence, rows, float(critical_values[segment]), float(tail_factors[segment]))

        return self.for_each_segment(contrast, lambda segment: self._interval(segment, contrast, noise))

    def _interval(self, segment: int, contrast: int, noise: Callable[[int, int], _RankNoise]) -> Array:
        """Return one segment's interval [2]. ``noise`` takes a segment and a side."""
        if contrast != CHANGE:
            return self._rank_interval(segment, contrast, noise(segment, contrast))
        new, old = noise(segment, CANDIDATE), noise(segment, REFERENCE)
        # Add the variance of one row that is under one model's quantile only. Without it, models that
        # have the same rows under their quantiles would be perfectly correlated. Both have the same rows,
        # so the candidate's count serves. With clusters it is smaller, and such a row counts for more.
        crossing = 1 / new.rows**2
        new_variance = new.influence @ new.influence + crossing
        old_variance = old.influence @ old.influence + crossing
        correlation = np.nan_to_num(new.influence @ old.influence / np.sqrt(new_variance * old_variance))
        return newcombe_interval(
            self.values(CANDIDATE)[segment],
            self._rank_interval(segment, CANDIDATE, new),
            self.values(REFERENCE)[segment],
            self._rank_interval(segment, REFERENCE, old),
            correlation,
        )

    def _rank_interval(self, segment: int, side: int, noise: _RankNoise) -> Array:
        """Return the values at the ranks that bound the quantile's own rank."""
        share, rows = self._share, noise.rows
        # How many rows lie below the true quantile is binomial. Its quantiles come from the Cornish-Fisher
        # expansion, and the added half turns such a count into a rank, which runs from 1 to `rows`.
        skew_correction = (1 - 2 * share) * (noise.critical_value**2 - 1) / 6
        centre = rows * share + 0.5 + skew_correction
        rank_error = math.sqrt(rows * share * (1 - share))
        offsets = np.array([-noise.critical_value, noise.critical_value]) * rank_error  # [end]
        # `tail_factor` stretches the end in the nearer tail: not at all for the median, and fully at 0 or 1.
        tail_end = int(share > 0.5)
        distance_from_median = abs(2 * share - 1)
        offsets[tail_end] *= 1 + (noise.tail_factor - 1) * distance_from_median
        ranks = centre + offsets
        # Further than two ranks beyond an end, the rows say too little of the tail to give an interval.
        can_extrapolate = ranks[0] > -1 and ranks[1] < rows + 2
        if not (can_extrapolate and rows >= _FEWEST_ROWS):
            return NO_INTERVAL
        # A rank between two rows gets the value on the straight line between them. The row of rank r
        # is found at the share (r - 0.5) / rows, the middle of its step in the distribution function.
        inside = np.clip(ranks, 1, rows)
        rank_below = np.floor(inside)
        below = self._quantiles(segment, side, (rank_below - 0.5) / rows)
        above = self._quantiles(segment, side, (rank_below + 0.5) / rows)
        interval = below + (above - below) * (inside % 1)
        # A rank beyond the first or last row is extrapolated. Gaps between rows widen towards a tail, so
        # one rank is taken to span that row's whole distance from `inner`. That is the quantile itself, but
        # at least the third row from the end, as the gap between two rows may be tiny by chance.
        inner = self._quantiles(segment, side, np.clip(share, 3 / rows, 1 - 2 / rows))
        return np.asarray(interval + np.abs(interval - inner) * (ranks - inside))


class _RankNoise(NamedTuple):
    """The noise of the share of rows that are not above a quantile."""

    influence: Array  # [entry] or [cluster]: its pull on the share. The squares add up to the variance
    rows: float  # as many independent rows as would have this noise
    critical_value: float  # standard errors in a half-width
    tail_factor: float = 1.0  # how much further the interval reaches into the nearer tail
