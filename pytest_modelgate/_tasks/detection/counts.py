"""Precision, recall and F1 at a cutoff: each image's matches become its TP, FP and FN for each class."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..._common.errors import MissingInputError
from ..._data.coded import concatenate
from ..._data.row_array import RowArray
from ..._estimates.estimator import Recipe
from ..._estimates.setup import Setup
from ..._metrics.base import OperatingPoint
from ..._metrics.detection import DEFAULT_IOU
from ..._spec.model import MetricQuery
from ..._stats.counts import CountTable
from ..._stats.statistic import RowIndex
from ..class_counts import class_arrays, counts_recipe
from ..class_counts.totals import FN, FP, TP, SumClassCounts
from .boxes import classes_of
from .matches import FALSE_POSITIVE, TRUE_POSITIVE, outcomes_at


@dataclass(frozen=True)
class SumBoxCounts(SumClassCounts):
    """Sums the counts of the detections whose score is at least the cutoff."""

    cutoff: float
    iou: float  # the least overlap with a true box that makes a detection a hit

    def collect(self, index: RowIndex) -> CountTable:
        outputs = index.batch.outputs[: self.sides]
        counted = tuple(replace(output, arrays=self._counts(output.arrays)) for output in outputs)
        counted_batch = replace(index.batch, outputs=counted)
        return super().collect(replace(index, batch=counted_batch))

    def _counts(self, arrays: Mapping[str, RowArray]) -> dict[str, RowArray]:
        """Return the arrays of ``class_arrays``, from one model's matches."""
        # Boxes are matched from the highest score down, so those under the cutoff took no box from the rest.
        (outcomes,) = outcomes_at(arrays, self.iou, area=None)
        is_kept = arrays["scores"].numbers >= self.cutoff
        is_hit = is_kept & (outcomes == TRUE_POSITIVE)
        is_false = is_kept & (outcomes == FALSE_POSITIVE)
        # is_counted is [true box, range of area]. The first range is any area, so only crowds are left out.
        is_to_find = arrays["is_counted"].numbers[:, 0] > 0

        # Every true box is a miss, until a hit in its image and class takes that back.
        detected_labels, true_labels = arrays["labels"], arrays["true_labels"]
        additions = [
            (detected_labels, is_hit, TP, 1),
            (detected_labels, is_false, FP, 1),
            (true_labels, is_to_find, FN, 1),
            (detected_labels, is_hit, FN, -1),
        ]
        images, classes, kinds, counts = [], [], [], []
        for labels, is_chosen, kind, added_per_box in additions:
            image_of_box = labels.row_of_entry[is_chosen]
            images.append(image_of_box)
            classes.append(classes_of(labels)[is_chosen])
            kinds.append(np.full(len(image_of_box), kind))
            counts.append(np.full(len(image_of_box), added_per_box))
        return class_arrays(
            row_count=len(detected_labels),
            rows=np.concatenate(images),
            classes=concatenate(classes),
            kinds=np.concatenate(kinds),
            counts=np.concatenate(counts),
        )


def box_counts_recipe(query: MetricQuery, setup: Setup) -> Recipe:
    """Return the recipe for a metric at the gate's cutoff, or else at the model's."""
    options = query.options
    cutoff = setup.options.cutoff if options.cutoff is None else options.cutoff
    if cutoff is None:
        raise MissingInputError("it needs the score from which a box counts. Set cutoff on it or its model.")
    if isinstance(cutoff, OperatingPoint):
        raise MissingInputError("a cutoff that is found from the data does not serve boxes. Give a number.")
    sides = setup.sides_with(query.metric, options)
    iou = DEFAULT_IOU if options.iou is None else options.iou
    recipe = counts_recipe(query, SumBoxCounts(query.scope, sides, cutoff=float(cutoff), iou=iou))
    if options.cutoff is None:
        return recipe._replace(remarks=(f"at the model's cutoff {cutoff:g}",))
    return recipe
