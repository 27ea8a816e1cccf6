"""Metrics at a cutoff that was found from the same rows. Each bootstrap draw finds its own.

Such a cutoff is the one that meets an *operating point*, such as a false positive rate of 1%.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .._data.batch import Batch
from .._data.coded import Array, Coded, constant, cross_codes, rows_by_code
from .._stats.clusters import stretches_of_bins
from .._stats.counts import add_weight_sums, row_weight_sums
from .._stats.decisions import Decision, counting_rows, flagged_count, is_class
from .._stats.intervals import NO_INTERVAL, percentile_interval, t_critical, z_critical
from .._stats.jackknife import Jackknife
from .._stats.statistic import RowIndex, index_rows, selected
from .estimates import NoValue
from .estimator import Estimator

if TYPE_CHECKING:
    from .confusion import BinaryConfusion

_DRAWS = 1000
# To *flag* a row is to predict the class for it. A *level* is a band of scores that a draw flags whole.
_LEVELS_NEAR_CUTOFF = 128  # at most
_ALL_LEVELS = _LEVELS_NEAR_CUTOFF + 2  # with one for all scores far above it, and one for all far below
# How far those levels reach to each side of the cutoff, in standard deviations of its rank among independent
# rows. Drawing whole clusters moves it further. A wider span has coarser levels, and a narrower one holds
# back the draws whose cutoff would fall outside it.
_SPAN_BY_ROWS, _SPAN_BY_CLUSTERS = 6, 40
_COUNTS_AT_ONCE = 4_000_000  # the most numbers in an array [draw, bin], which bounds the memory


class _Bins(NamedTuple):
    """Rows that agree in slice, cluster, truth and each model's level of score. Arrays are [bin]."""

    weights: Array
    squares: Array  # the sum of the rows' squared weights
    slices: Array  # the last slice holds the rows that `where` leaves out
    clusters: Coded
    is_positive: Array
    levels: list[Array]  # for each side
    # For each side: the weight that its operating point counts, such as the positives for a recall.
    counted: list[Array | None]  # None for a side whose cutoff is fixed


class FoundCutoff(Estimator):
    """Has the values of the estimator ``fixed``, which takes the cutoff as given, and wider intervals.

    The draws reweight rows or clusters, as in the Bayesian bootstrap (Rubin 1981).
    """

    def __init__(
        self, fixed: BinaryConfusion, batch: Batch, decisions: Sequence[Decision], positions: Sequence[int]
    ) -> None:
        super().__init__(fixed.query, fixed.index, fixed.sides, fixed.rows)
        self.support, self.counts_positives = fixed.support, fixed.counts_positives
        self.average = fixed.average
        # `batch` has all rows, in scope or not. `decisions` has one for each side. `positions` has, for each
        # segment within a slice, where its class stands in `fixed.classes`.
        self._fixed, self._batch, self._decisions, self._positions = fixed, batch, decisions, positions
        self._drawn: dict[bool, Array] = {}  # a cache of `_draw_patterns`, by its argument

    def compute(self, side: int) -> Array:
        return self._fixed.compute(side)

    def why_undefined(self, segment: int, side: int) -> NoValue:
        return self._fixed.why_undefined(segment, side)

    def note(self, segment: int, side: int) -> str:
        return self._fixed.note(segment, side)

    def counts_text(self, segment: int) -> str:
        return self._fixed.counts_text(segment)

    def cluster_weights(self) -> Array:
        return self._fixed.cluster_weights()

    def leave_one_out(self, side: int) -> Array:
        return self._fixed.leave_one_out(side)

    def row_interval(self, contrast: int, confidence: float) -> Array:
        critical_values = np.full(len(self.index), z_critical(confidence))
        return self._interval(contrast, critical_values, by_clusters=False)

    def cluster_interval(self, jackknife: Jackknife, contrast: int, confidence: float) -> Array:
        clusters = jackknife.dof + 1  # [segment]: how many equal clusters they amount to
        # Reweighting n clusters gives only (n - 1) / (n + 1) of the variance of sampling them anew.
        critical_values = t_critical(confidence, clusters - 1) * np.sqrt((clusters + 1) / (clusters - 1))
        return self._interval(contrast, critical_values, by_clusters=True)

    def _interval(self, contrast: int, critical_values: Array, *, by_clusters: bool) -> Array:
        """Return the percentile interval [2, segment] of the draws, at each segment's critical value."""
        if by_clusters not in self._drawn:
            self._drawn[by_clusters] = self._draw_patterns(by_clusters)
        draws = self._fixed.formula(self._drawn[by_clusters], contrast)  # [draw, segment]
        intervals = [
            percentile_interval(of_segment, critical_value) if math.isfinite(critical_value) else NO_INTERVAL
            for of_segment, critical_value in zip(draws.T, critical_values.tolist(), strict=True)
        ]
        return np.array(intervals).T

    def _draw_patterns(self, by_clusters: bool) -> Array:
        """Return the drawn confusion matrices as weights [pattern, draw, segment].

        A *pattern* is a combination of the truth and each model's decision: see ``_stats/confusion.py``.
        """
        batch, scope = self._batch, self.query.scope
        if batch.weights is not None:
            batch = batch[np.flatnonzero(batch.weights)]  # as `index_rows` does, so that their rows align
        in_scope = index_rows(batch, scope)
        assert in_scope is not None
        # The rows that `where` leaves out help to find the cutoff too, so they get a slice of their own.
        slice_of_row = np.full(len(batch), len(self.index.keys))
        slice_of_row[selected(batch, scope)] = self.index.slice_of_rows(in_scope.slices)

        # Each run finds its own cutoff, so it is drawn by itself. It has slices of its own and no weight in
        # the others, so the sum only puts the runs side by side.
        runs = batch.runs or constant(None, len(batch))
        rows_of_runs = [rows for _, rows in rows_by_code(runs.codes, len(runs.values))]
        by_run = (self._draw_run(batch[rows], slice_of_row[rows], by_clusters) for rows in rows_of_runs)
        drawn = np.asarray(sum(by_run))  # [pattern, draw, slice]
        pattern_count = len(drawn)

        # The draws are of the class whose scores are cut. For the other class, positives and negatives swap,
        # which reverses the order of the patterns.
        cut_class = self._fixed.classes.position(self._decisions[0].label)
        by_class = [drawn if position == cut_class else drawn[::-1] for position in self._positions]
        patterns = np.stack(by_class, axis=-1).reshape(pattern_count, _DRAWS, -1)

        # A pseudo-count of a half in each pattern lets a perfect sample vary. With two sides, two patterns
        # make up each count of one model's matrix, so each gets half as much.
        # The seeds are arbitrary. This one differs from that of `_draw_run`, so the two are independent.
        pseudo_counts = np.random.default_rng(1).standard_gamma(0.5, drawn.shape)
        pseudo_counts = pseudo_counts.repeat(len(self._positions), axis=-1)
        # [pattern, 1, segment]: each pattern takes the typical weight of the rows with its truth.
        weight_of_a_row = self._fixed.typical_weights.repeat(pattern_count // 2, axis=0)[:, None]
        return np.asarray(patterns + pseudo_counts * weight_of_a_row / self.sides)

    def _draw_run(self, batch: Batch, slice_of_row: Array, by_clusters: bool) -> Array:
        """Return one run's drawn weights [pattern, draw, slice]."""
        bins = self._bins(batch, slice_of_row, by_clusters)
        random = np.random.default_rng(0)
        at_once = max(1, _COUNTS_AT_ONCE // len(bins.weights))
        chunks = []
        for start in range(0, _DRAWS, at_once):
            factors = _random_factors(bins, min(at_once, _DRAWS - start), by_clusters, random)
            chunks.append(self._weights_by_pattern(bins, factors))
        return np.concatenate(chunks, axis=1)

    def _bins(self, batch: Batch, slice_of_row: Array, by_clusters: bool) -> _Bins:
        """Return one run's rows, pooled into bins of those that no draw can tell apart."""
        clusters = self._clusters(batch) if by_clusters else constant(0, len(batch))
        is_positive = is_class(batch.truth.labels, self._decisions[0].label)
        levels = [self._levels(batch, side, is_positive, by_clusters) for side in range(self.sides)]
        keys = [
            Coded(slice_of_row, range(len(self.index.keys) + 1)),
            clusters,
            Coded(is_positive.view(np.uint8), range(2)),
            *(Coded(of_side, range(_ALL_LEVELS)) for of_side in levels),
        ]
        bin_of_row, example_rows = cross_codes(keys)
        _, weights, squares = add_weight_sums(bin_of_row, row_weight_sums(batch.weights), len(example_rows))
        counted = [
            None
            if decision.target is None
            else np.bincount(bin_of_row, counting_rows(decision.target, is_positive, batch.weights))
            for decision in self._decisions
        ]
        return _Bins(
            weights=weights,
            squares=squares,
            slices=slice_of_row[example_rows],
            clusters=clusters[example_rows],
            is_positive=is_positive[example_rows],
            levels=[of_side[example_rows] for of_side in levels],
            counted=counted,
        )

    def _clusters(self, batch: Batch) -> Coded:
        """Return each row's group or stretch of time, which a draw reweights as a whole."""
        scope = self.query.scope
        index = RowIndex(batch, constant(0, len(batch)), scope.clusters, scope.time_edges)
        if not index.is_by_time:
            return index.clusters
        time_bin_of_row = index.clusters.codes  # these bins of time are not `_Bins`
        stretch_of_time_bin = stretches_of_bins(np.bincount(time_bin_of_row, batch.weights))
        stretch_count = stretch_of_time_bin[-1] + 1
        return Coded(stretch_of_time_bin[time_bin_of_row], range(stretch_count))

    def _weights_by_pattern(self, bins: _Bins, factors: Array) -> Array:
        """Return the weights [pattern, draw, slice] where each bin counts ``factors`` [draw, bin] times."""
        # A pattern's number has a bit for the truth, and then one for each model's decision.
        pattern = np.broadcast_to(bins.is_positive.astype(np.intp), factors.shape)
        for decision, levels, counted in zip(self._decisions, bins.levels, bins.counted, strict=True):
            flagged_levels = _flagged_levels(decision, levels, counted, factors)
            pattern = 2 * pattern + (levels < flagged_levels[:, None])
        pattern_count = 2 ** (1 + self.sides)
        draw_count = len(factors)
        slice_count = len(self.index.keys) + 1
        shape = pattern_count, draw_count, slice_count
        draw = np.arange(draw_count)[:, None]
        flat_index = (pattern * draw_count + draw) * slice_count + bins.slices
        totals = np.bincount(flat_index.ravel(), (factors * bins.weights).ravel(), math.prod(shape))
        return totals.reshape(shape)[..., :-1]  # without the rows that `where` leaves out

    def _levels(self, batch: Batch, side: int, is_positive: Array, by_clusters: bool) -> Array:
        """Return each row's level of score, from 0 for the highest. Rows far from the cutoff share one."""
        decision = self._decisions[side]
        scores_by_class = batch.outputs[side].order_scores  # [row, column of scores]
        positive_class = self._decisions[0].label  # a baseline that gives only labels has cut no class
        is_flagged = is_class(decision.labels_of(batch, side), positive_class)
        if decision.target is None or scores_by_class is None:  # this model's cutoff is fixed
            # Level 0 is flagged, and level 1 is not.
            return (~is_flagged).astype(np.intp)
        scores = scores_by_class[:, decision.column]
        # The levels are spaced by rank, so weights play no part here. `_bins` applies them.
        is_counted = counting_rows(decision.target, is_positive, weights=None) > 0
        ordered = np.sort(scores[is_counted])
        flagged = np.count_nonzero(is_flagged & is_counted)
        # The cutoff's rank varies as a binomial count does. The added 1 leaves a span even at either end.
        deviation = math.sqrt(flagged * (1 - flagged / len(ordered))) + 1
        span = (_SPAN_BY_CLUSTERS if by_clusters else _SPAN_BY_ROWS) * deviation
        rank = len(ordered) - flagged  # of the cutoff, from the lowest score
        first, last = np.clip([rank - span, rank + span], 0, len(ordered) - 1)
        near_cutoff = ordered[np.linspace(first, last, _LEVELS_NEAR_CUTOFF // 2).round().astype(int)]
        # Each such score is a level, and so is what lies between two of them: hence half as many scores.
        edges = np.unique([near_cutoff, np.nextafter(near_cutoff, np.inf)])
        return len(edges) - np.searchsorted(edges, scores, "right")


def _random_factors(bins: _Bins, draws: int, by_clusters: bool, random: np.random.Generator) -> Array:
    """Return [draw, bin]: how many times each bin counts in each draw, which is once on average."""
    if by_clusters:
        of_clusters = random.standard_exponential((draws, len(bins.clusters.values)))
        return np.asarray(of_clusters[:, bins.clusters.codes])
    # Each row gets an exponential factor, and the sum of those in a bin has a gamma distribution.
    effective_rows = (bins.weights**2 / bins.squares).astype(np.float32)
    return np.asarray(random.standard_gamma(effective_rows, (draws, len(effective_rows))) / effective_rows)


def _flagged_levels(decision: Decision, levels: Array, counted: Array | None, factors: Array) -> Array:
    """Return [draw]: how many of the highest levels a model must flag to meet its operating point.

    ``levels`` and ``counted`` are [bin], for one side of ``_Bins``. ``factors`` is [draw, bin].
    """
    from scipy.sparse import csr_matrix

    if decision.target is None or counted is None:
        return np.ones(len(factors))  # a fixed cutoff flags level 0 alone
    bin_count = len(levels)
    # [level, bin]: each bin's counted weight, in the row of its level.
    by_level = csr_matrix((counted, (levels, np.arange(bin_count))), shape=(_ALL_LEVELS, bin_count))
    at_or_above = np.cumsum((by_level @ factors.T).T, axis=1)  # [draw, level]
    # Every draw is scaled to the same total, so that "the top 100" means the same in each.
    at_or_above *= counted.sum() / at_or_above[:, -1:]
    return flagged_count(decision.target, at_or_above, counted.sum())
