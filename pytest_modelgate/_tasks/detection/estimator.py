"""mAP and mAR from each image's matches, with intervals from a jackknife that keeps an image together."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from ..._data.coded import Array, rows_by_code
from ..._data.row_array import RowArray
from ..._estimates.estimates import CANDIDATE, CHANGE, REFERENCE, NoValue
from ..._estimates.estimator import Estimator, Recipe
from ..._estimates.evaluation import Evaluation
from ..._estimates.segments import SegmentIndex
from ..._estimates.setup import Setup
from ..._metrics.detection import AREAS, DEFAULT_DETECTIONS, BoxMetric
from ..._spec.labels import label_order
from ..._spec.model import MetricQuery
from ..._stats.intervals import union_interval, unseen_share
from ..._stats.jackknife import Jackknife
from .boxes import classes_of
from .curve import Curves
from .images import ImageMatches, Images
from .matches import outcomes_at


def boxes_recipe(query: MetricQuery, setup: Setup) -> Recipe:
    """Return the recipe for mAP or mAR, which keeps every image's matches."""
    statistic, sides = ImageMatches(query.scope), setup.sides_with(query.metric, query.options)

    def build(evaluation: Evaluation) -> BoxEstimator:
        return BoxEstimator(query, evaluation.index(query.scope), sides, evaluation.state(statistic))

    return Recipe((statistic,), build, clusters_rows=True)


class BoxEstimator(Estimator):
    """Estimates mAP or mAR from the curves of each *pair* of a slice and a class.

    A row is an image. Pairs are numbered slice by slice, as ``slice * len(classes) + class``.
    With ``per_class`` a segment is one pair. Without it, a segment is the mean over a slice's pairs.
    """

    def __init__(self, query: MetricQuery, index: SegmentIndex, sides: int, images: Images) -> None:
        assert isinstance(query.metric, BoxMetric)
        self._is_recall, self._images = query.metric.is_recall, images
        self._slices, self._clusters = index.slice_of_rows(images.slices), images.clusters.codes  # [image]
        self._cluster_count = len(images.clusters.values)
        self._ranked = cache(self._rank_detections)
        self._jackknifed = cache(self._jackknife_values)

        # The classes are those with a true box that counts: one of the query's size, and no crowd.
        true_labels = images.sides[CANDIDATE]["true_labels"]
        area_column = list(AREAS).index(query.options.area)  # "is_counted" is [true box, range of area]
        is_counted = images.sides[CANDIDATE]["is_counted"].numbers[:, area_column] > 0
        counted_labels = classes_of(true_labels)[is_counted]
        # If no box counts, the class None stands in, so that each slice still has a segment, with no value.
        self._classes = sorted(counted_labels.without_unused().values, key=label_order) or [None]
        self._pair_count = len(index) * len(self._classes)
        self._pairs_in_segment = 1 if query.per_class else len(self._classes)

        # These four are [true box that counts].
        image, pairs = true_labels.row_of_entry[is_counted], self._pairs(true_labels)[is_counted]
        clusters, weights = self._clusters[image], images.weights[image]
        # For each pair that has a true box: the weight of those boxes, as [cluster].
        self._positives = {
            pair: np.bincount(clusters[boxes], weights[boxes], self._cluster_count)
            for pair, boxes in rows_by_code(pairs, self._pair_count)
        }

        if query.per_class:  # the given index has only the slices
            index = replace(index, labels=self._classes)
        images_in_slice = np.bincount(self._slices, minlength=len(index.keys))
        rows = np.repeat(images_in_slice, len(index.labels))  # [segment]
        super().__init__(query, index, sides, rows)

        # An image counts once in a segment, however many of its boxes it has.
        image_count, segments = len(true_labels), pairs // self._pairs_in_segment
        segment_and_image = np.unique(segments * image_count + image)  # both in one number
        self._images_with_boxes = np.bincount(segment_and_image // image_count, minlength=len(index))
        # What min_rows counts: a class's images with a true box of it, or else all of a slice's images.
        self.support = self._images_with_boxes if query.per_class else rows

    def _pairs(self, labels: RowArray) -> Array:
        """Return each box's pair, or -1 for a class that has no true box."""
        positions = {label: position for position, label in enumerate(self._classes)}
        classes = classes_of(labels).lookup(lambda label: positions.get(label, -1), int)
        return np.where(classes < 0, -1, self._slices[labels.row_of_entry] * len(self._classes) + classes)

    def _rank_detections(self, side: int) -> dict[int, Array]:
        """Return, for each pair, the positions of the detections that count, with the highest score first."""
        arrays, by_score = self._images.sides[side], self._images.by_score[side]
        pairs = self._pairs(arrays["labels"])
        most_detections = self.query.options.k or DEFAULT_DETECTIONS
        # A rank is by score within one image and class, from 0, so the limit holds for each of those.
        is_kept = (pairs >= 0) & (arrays["ranks"].numbers < most_detections)
        kept = by_score[is_kept[by_score]]
        return {pair: kept[positions] for pair, positions in rows_by_code(pairs[kept], self._pair_count)}

    def _curves(self, side: int) -> Iterator[tuple[int, Array, Curves]]:
        """Yield each pair's segment, the weight of its true boxes as [cluster], and its curves."""
        arrays, options = self._images.sides[side], self.query.options
        outcomes = outcomes_at(arrays, options.iou, options.area)  # [threshold of IoU, detection]
        for pair, positives in self._positives.items():
            detections = self._ranked(side).get(pair, np.empty(0, int))
            image = arrays["labels"].row_of_entry[detections]
            curves = Curves(
                outcomes.take(detections, axis=1), self._images.weights[image], self._clusters[image]
            )
            yield pair // self._pairs_in_segment, positives, curves

    def compute(self, side: int) -> Array:
        value_of = Curves.recall if self._is_recall else Curves.average_precision
        sums, class_counts = np.zeros((2, len(self.index)))
        for segment, positives, curves in self._curves(side):
            sums[segment] += value_of(curves, positives.sum())
            class_counts[segment] += 1
        # A segment with no true box is 0 / 0, and so NaN. `Estimator.values` silences NumPy's warning.
        return np.asarray(sums / class_counts)

    def why_undefined(self, segment: int, side: int) -> NoValue | None:
        area = self.query.options.area
        return NoValue(f"the truth has no {area + ' ' if area else ''}box to find", is_undefined=True)

    def cluster_weights(self) -> Array:
        """Return [cluster, segment]: a cluster's share of each class's true boxes, summed over classes."""
        weights = np.zeros((self._cluster_count, len(self.index.keys)))
        # The jackknife skips a cluster of weight 0, but images with no true box can have false positives.
        weights[self._clusters, self._slices] = 1e-9
        weights = np.repeat(weights, len(self.index.labels), axis=1)
        for pair, positives in self._positives.items():
            weights[:, pair // self._pairs_in_segment] += positives / positives.sum()
        return weights

    def _jackknife_values(self, side: int) -> Array:
        """Return [cluster, segment]: the value without each cluster and, at the end, with all clusters.

        AP at 101 recalls moves in jumps, which a jackknife misjudges. So the area under the curve stands in.
        """
        cluster_count = self._cluster_count + 1  # one more, with no image, so leaving it out keeps all
        sum_without = Curves.hits_without if self._is_recall else Curves.precisions_without
        sums, class_counts = np.zeros((2, cluster_count, len(self.index)))
        for segment, positives, curves in self._curves(side):
            positives_left = positives.sum() - np.append(positives, 0.0)
            has_class = positives_left > 0
            sums[:, segment] += np.where(has_class, sum_without(curves, cluster_count) / positives_left, 0.0)
            class_counts[:, segment] += has_class
        return np.asarray(sums / class_counts)

    def leave_one_out(self, side: int) -> Array:
        return self._jackknifed(side)[:-1]

    def row_interval(self, contrast: int, confidence: float) -> Array:
        """Return a jackknife's interval here too, as even independent images are dealt into clusters."""
        jackknife = Jackknife(self.cluster_weights(), estimated_groups=self.rows)
        return self.cluster_interval(jackknife, contrast, confidence)

    def cluster_interval(self, jackknife: Jackknife, contrast: int, confidence: float) -> Array:
        interval = super().cluster_interval(jackknife, contrast, confidence)
        if contrast == CHANGE:
            # One box can add or drop one of the 101 recalls. Such a jump alone proves no change, so the
            # interval also covers the change in the area under the curve.
            change_in_area = self._jackknifed(CANDIDATE)[-1] - self._jackknifed(REFERENCE)[-1]
            return union_interval(interval, interval + change_in_area - self.values(CHANGE))
        # From here on, the contrast is a side.
        # Interpolation flatters a class with few boxes. This is Quenouille's (1956) estimate of that bias.
        # It is taken for recall too, which has no interpolation and so little bias.
        left_out, with_all = self.leave_one_out(contrast), self._jackknifed(contrast)[-1]
        bias = (1 - 1 / jackknife.count) * (left_out - with_all).sum(axis=0)
        # Even at a value of 1 or 0, the interval allows for a kind of image that the sample lacks (Wilson's
        # bound). Only images with a true box count, as the others say nothing of what a model could miss.
        unseen = unseen_share(self._images_with_boxes, confidence)
        low, high = interval - bias
        widened = np.array([np.fmin(low, 1 - unseen), np.fmax(high, unseen)])
        return np.where(np.isnan(interval), np.nan, widened)
