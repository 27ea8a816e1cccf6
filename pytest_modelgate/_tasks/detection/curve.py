"""The precision-recall curves of one class, and what they become when a cluster of images is left out."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from ..._data.coded import Array
from .matches import IGNORED, TRUE_POSITIVE

_RECALLS = np.linspace(0, 1, 101)
_ENTRIES_AT_ONCE = 30_000  # a table of this size stays in the processor's cache


class Curves:
    """A curve for each threshold of IoU. Every result is a mean over those thresholds.

    ``outcomes`` is [threshold, detection], with the highest score first. ``weights`` and ``clusters`` are
    [detection], those of its image. Weights are above 0. They are float64, or integers, which add up
    several times as quickly.
    """

    def __init__(self, outcomes: Array, weights: Array, clusters: Array) -> None:
        self._is_hit, self._clusters = outcomes == TRUE_POSITIVE, clusters
        self._least_weight = weights.min() if len(weights) else 1
        # [2, threshold, detection]: its weight in precision's numerator (hits), and in its denominator.
        self._weights = weights * np.array([self._is_hit, outcomes != IGNORED])

    @cached_property
    def _steps(self) -> Array:
        """[threshold, detection]: the number of its *step*: a run of non-hits and the hits that follow it.

        Precision rises along a run of hits, so all hits of a step have the same interpolated precision.
        """
        starts_step = np.zeros(self._is_hit.shape, np.intp)
        starts_step[:, 1:] = self._is_hit[:, :-1] > self._is_hit[:, 1:]  # a non-hit just after a hit
        return np.cumsum(starts_step, axis=1, out=starts_step)

    @cached_property
    def _step_weights(self) -> Array:
        """[2, threshold, step]: the weight of the hits, and of all counted detections. Zeros pad the ends."""
        threshold_count, step_count = len(self._steps), self._steps.max(initial=0) + 1
        entries = (self._steps + step_count * np.arange(threshold_count)[:, None]).ravel()
        sums = np.zeros((2, threshold_count, step_count), self._weights.dtype)
        for of_steps, of_detections in zip(sums, self._weights, strict=True):
            np.add.at(of_steps.ravel(), entries, of_detections.ravel())  # ravel gives a view, not a copy
        return sums

    def recall(self, positives: float) -> float:
        """Return the share of the true boxes that are found. ``positives`` is their weight."""
        return float(self._weights[0].sum() / len(self._is_hit) / positives)

    def average_precision(self, positives: float) -> float:
        """Return COCO's AP: the mean over 101 recalls of the best precision at that recall or above."""
        hits, detected = np.cumsum(self._step_weights, axis=-1)
        recalls = np.round(hits / positives, 12)  # or sums of weights could just miss a recall of 1
        total = 0.0
        for recall, precision in zip(recalls, self._interpolated_precision(hits, detected), strict=True):
            reached = _RECALLS[: _RECALLS.searchsorted(recall[-1], "right")]  # the others count as 0
            total += precision[recall.searchsorted(reached)].sum()
        return total / len(recalls) / len(_RECALLS)

    def hits_without(self, cluster_count: int) -> Array:
        """Return [cluster]: the weight of the hits that remain when that cluster is left out."""
        by_cluster = np.bincount(self._clusters, self._weights[0].mean(axis=0), cluster_count)
        return np.asarray(by_cluster.sum() - by_cluster)

    def precisions_without(self, cluster_count: int) -> Array:
        """Return [cluster]: the weighted sum of the hits' interpolated precisions, without that cluster.

        Divided by the true boxes, that is the area under the curve that COCO samples at 101 recalls.
        The samples move in jumps as rows are left out, and a jackknife needs a smooth statistic.
        """
        # A *variant* is the curves without one cluster. Each cluster that has a detection gets its own.
        # Leaving out any other changes nothing, so those share the last variant.
        has_detections = np.bincount(self._clusters, minlength=cluster_count) > 0
        variant_count = int(np.count_nonzero(has_detections)) + 1
        variant_of_cluster = np.full(cluster_count, variant_count - 1)
        variant_of_cluster[has_detections] = np.arange(variant_count - 1)

        # In this order, the detections that a few variants leave out are consecutive.
        order = np.argsort(self._clusters, kind="stable")
        variants = variant_of_cluster[self._clusters[order]]
        starts = np.searchsorted(variants, np.arange(variant_count + 1)).tolist()

        sums = np.zeros(variant_count)
        for threshold in np.flatnonzero(self._is_hit.any(axis=1)).tolist():
            steps, weights = self._steps[threshold][order], self._weights[:, threshold].take(order, axis=1)
            step_count = int(self._steps[threshold, -1]) + 1
            at_once = _ENTRIES_AT_ONCE // step_count + 1
            for first in range(0, variant_count, at_once):
                last = min(first + at_once, variant_count)
                left_out = slice(starts[first], starts[last])

                # [2, variant, step]: the steps' weights, less those of the variant's own cluster.
                remaining = self._step_weights[:, threshold, None, :step_count].repeat(last - first, axis=1)
                entries = (variants[left_out] - first) * step_count + steps[left_out]
                np.subtract.at(remaining[0].ravel(), entries, weights[0, left_out])
                np.subtract.at(remaining[1].ravel(), entries, weights[1, left_out])

                precision = self._interpolated_precision(*remaining.cumsum(axis=-1))
                sums[first:last] += np.einsum("ij,ij->i", remaining[0], precision)
        return np.asarray(sums[variant_of_cluster] / len(self._is_hit))

    def _interpolated_precision(self, hits: Array, detected: Array) -> Array:
        """Return [..., step]: the highest precision at each step or after it, from running totals."""
        # A total below the least weight means that nothing is detected yet. The floor avoids 0 / 0 there.
        precision: Array = hits / np.maximum(detected, self._least_weight)
        # Positive floats have the order of their bits, and NumPy compares integers four times as quickly.
        backwards = precision.view(np.int64)[..., ::-1]
        np.maximum.accumulate(backwards, axis=-1, out=backwards)
        return precision
