"""Metrics of summed TP, FP and FN, with jackknife intervals that keep each row together."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..._data.coded import Array
from ..._estimates.confusion_tables import average_note, of_all_classes
from ..._estimates.estimates import CANDIDATE, CHANGE, NoValue
from ..._estimates.estimator import Estimator
from ..._estimates.segments import SegmentIndex
from ..._metrics.base import ConfusionMetric
from ..._spec.model import MetricQuery
from ..._stats.confusion import remainder
from ..._stats.jackknife import Jackknife
from .totals import FN, IN_TRUTH, TP, ClassTotals


class _Clusters(NamedTuple):
    """What a jackknife needs to know of each cluster of rows."""

    weights: Array  # [cluster, segment]: how much of the segment's truth it has
    has_counts: Array  # [side, cluster, segment]: whether it has any TP, FP or FN there
    left_out: Array  # [side, cluster, segment]: the metric without it


class ClassCountEstimator(Estimator):
    """Estimates a metric of summed TP, FP and FN.

    ``targets`` says what each of a slice's segments is about. It is one of three things: the positions of
    classes in ``totals.labels``, the name of one average, or one None for a metric with no value by class.
    """

    def __init__(
        self,
        query: MetricQuery,
        index: SegmentIndex,
        totals: ClassTotals,
        targets: Sequence[int | str | None],
    ) -> None:
        assert isinstance(query.metric, ConfusionMetric)
        rows_by_segment = totals.rows.repeat(len(targets))
        super().__init__(query, index, totals.sides, rows_by_segment)
        self._metric, self._totals = query.metric, totals
        # The classes that are estimated. It is empty where the one target is an average, or None.
        self._positions = [target for target in targets if isinstance(target, int)]
        self.average = targets[0] if isinstance(targets[0], str) else None
        if self._positions:  # `min_rows` then counts the rows whose truth has the class
            self.support = totals.unweighted[CANDIDATE, IN_TRUTH][:, self._positions].ravel()
            self.counts_positives = True

    def _formula(self, sums: Array) -> Array:
        """Return the metric as [slice, target], from counts [kind, slice, class].

        The counts may be by cluster in place of by slice.
        """
        counts = self._totals.counts(sums)
        if self._positions:
            return np.asarray(self._metric.formula(counts, self.query.options)[:, self._positions])
        is_in_truth = counts.tp + counts.fn > 0
        return np.asarray(of_all_classes(self.query, counts, self.average, is_in_truth)[:, None])

    def _of_targets(self, by_class: Array) -> Array:
        """Return counts [..., class] as [..., target]: those of the target classes, or the sum of all."""
        return by_class[..., self._positions] if self._positions else by_class.sum(axis=-1, keepdims=True)

    def compute(self, side: int) -> Array:
        return self._formula(self._totals.weighted[side]).ravel()

    def why_undefined(self, segment: int, side: int) -> NoValue:
        return NoValue(self._metric.undefined, is_undefined=True)

    def note(self, segment: int, side: int) -> str:
        if not self.average:
            return ""
        # With an average, each slice is one segment, so the segment's number is its slice's.
        counts = self._totals.counts(self._totals.weighted[side, :, segment])
        return average_note(self.query, counts, self.average, self._totals.labels)

    @cached_property
    def _clusters(self) -> _Clusters:
        by_slice = [self._clusters_of_slice(number) for number in range(len(self.index.keys))]
        return _Clusters(*(np.concatenate(parts, axis=-1) for parts in zip(*by_slice, strict=True)))

    def _clusters_of_slice(self, slice_number: int) -> _Clusters:
        sums, row_weights = self._totals.by_cluster(slice_number)  # sums is [side, kind, cluster, class]
        positives = sums[CANDIDATE, TP] + sums[CANDIDATE, FN]
        with np.errstate(all="ignore"):
            if self.average == "macro":  # take shares of each class, as a rare one counts like any other
                positives = np.nan_to_num(positives / positives.sum(axis=0))
            of_all_clusters = sums.sum(axis=2, keepdims=True)
            without_each = remainder(of_all_clusters, sums)
            left_out = np.array([self._formula(side_sums) for side_sums in without_each])
        # A jackknife ignores a cluster of weight 0. One with no positives may still have false positives, so
        # each cluster gets a tiny weight for its rows.
        weights = self._of_targets(positives) + 1e-9 * row_weights[:, None]
        of_all_kinds = sums.sum(axis=1)
        has_counts = self._of_targets(of_all_kinds) > 0
        return _Clusters(weights, has_counts, left_out)

    def cluster_weights(self) -> Array:
        return self._clusters.weights

    def leave_one_out(self, side: int) -> Array:
        return np.asarray(self._clusters.left_out[side])

    def row_interval(self, contrast: int, confidence: float) -> Array:
        # Independent rows are dealt into clusters too, so that one jackknife serves.
        # Clusters with no TP, FP or FN are no evidence. If they counted, five entities that were all found
        # among thousands of rows would get the narrow interval of a large sample.
        # For a change, it is enough that either model has a count there.
        has_counts = self._clusters.has_counts
        is_evidence = has_counts.any(axis=0) if contrast == CHANGE else has_counts[contrast]
        # Each row is a group of its own here, so there are at most as many groups as the support counts.
        jackknife = Jackknife(self._clusters.weights * is_evidence, estimated_groups=self.support)
        return self.cluster_interval(jackknife, contrast, confidence)
