"""Estimates from one sample of rows, with the noise of its groups and its stretches of time."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._data.coded import Array
from .._stats.clusters import are_too_few
from .._stats.intervals import union_interval
from .._stats.jackknife import Jackknife
from .estimates import Estimates, Noise, NoValue
from .estimator import Estimator


class Clustering(NamedTuple):
    """An estimator whose statistic was kept by cluster, and the jackknife over those clusters."""

    kind: str  # "groups" or "time"
    estimator: Estimator
    jackknife: Jackknife


class SampleEstimates(Estimates):
    """Estimates whose intervals add up the noise of all clusterings, or else take the rows as independent.

    ``estimator`` gives the values, and the intervals of independent rows.
    """

    def __init__(
        self, estimator: Estimator, clusterings: Sequence[Clustering], remarks: tuple[str, ...] = ()
    ) -> None:
        by_side = np.array([estimator.values(side) for side in range(estimator.sides)])
        super().__init__(estimator.query, estimator.index, by_side, estimator.rows)
        self.adopt_facts(estimator)
        self.remarks = remarks
        self._estimator, self._clusterings = estimator, clusterings
        is_sliced = bool(self.query.scope.columns)
        for kind, _, jackknife in clusterings:
            # A slice that lies within one cluster, as a group does with `by: series`, cannot show how
            # clusters differ. NaN leaves this kind of noise out of that slice's interval. Rows that are not
            # sliced keep their one unit, so that they count as having too few.
            is_left_out = is_sliced & jackknife.is_within_one
            self.units[kind] = np.where(is_left_out, np.nan, jackknife.units)

    def raw_interval(self, contrast: int, confidence: float, noise: Noise) -> Array:
        if noise is Noise.ROWS or not self._clusterings:
            return self._estimator.row_interval(contrast, confidence)
        if noise is Noise.OBSERVED:
            return self._observed_interval(contrast, confidence)
        return self._clustered_interval(self._clusterings, contrast, confidence, noise)

    def _observed_interval(self, side: int, confidence: float) -> Array:
        """Return one model's interval from the groups that were seen.

        The usual interval of a bounded metric also allows for a few wholly wrong groups that were not.
        This takes a side and no contrast, as the interval of a change ignores ``allows_unseen``.
        """
        if math.isinf(self.bounds[1] - self.bounds[0]):  # an unbounded metric has no such allowance to drop
            return self.interval(confidence, side)
        observed = [
            clustering._replace(jackknife=replace(clustering.jackknife, allows_unseen=False))
            for clustering in self._clusterings
        ]
        by_clusters = self._clustered_interval(observed, side, confidence, Noise.ALL)
        # Groups that agree by luck must not make it narrower than the rows alone would.
        widest = union_interval(by_clusters, self._estimator.row_interval(side, confidence))
        return np.where(np.isnan(by_clusters), np.nan, widest)

    def _clustered_interval(
        self, clusterings: Sequence[Clustering], contrast: int, confidence: float, noise: Noise
    ) -> Array:
        """Return the interval from the clusterings' variances, added up.

        A segment to which no clustering applies takes its rows as independent.
        """
        values = self._estimator.values(contrast)
        half_widths = np.zeros((2, len(values)))  # below each value, and above it
        is_clustered = np.zeros(len(values), bool)
        for kind, estimator, jackknife in clusterings:
            applies = ~np.isnan(self.units[kind])  # [segment]: whether this clustering's noise is added
            if noise is Noise.WELL_SAMPLED:
                applies &= ~are_too_few(self.units[kind])
            if not applies.any():
                continue
            low, high = estimator.cluster_interval(jackknife, contrast, confidence)
            own_widths = np.maximum([values - low, high - values], 0)
            # Variances add up, and so do the squares of half-widths.
            half_widths = np.hypot(half_widths, np.where(applies, own_widths, 0))
            is_clustered |= applies
        interval = np.array([values - half_widths[0], values + half_widths[1]])
        if is_clustered.all():
            return interval
        return np.where(is_clustered, interval, self._estimator.row_interval(contrast, confidence))

    def why_undefined(self, segment: int, side: int) -> NoValue:
        if not self.rows[segment]:
            return NoValue("every row here has weight 0", is_undefined=True)
        with np.errstate(all="ignore"):
            reason = self._estimator.why_undefined(segment, side)
        if reason is not None:
            return reason
        # Where the metric knows of no reason, the value is taken to have overflowed.
        return NoValue("the numbers are too large for float64. Rescale them", is_undefined=True)

    def note(self, segment: int, side: int) -> str:
        notes = [self._estimator.note(segment, side)]
        for kind, _, jackknife in self._clusterings:
            if not np.isnan(self.units[kind][segment]):
                notes.append(jackknife.note(segment))
        return "; ".join(filter(None, notes))

    def counts_text(self, segment: int) -> str:
        return self._estimator.counts_text(segment)

    def is_slow(self) -> bool:
        return self._estimator.is_slow()
