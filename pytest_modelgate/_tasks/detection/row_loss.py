"""What makes one image worse than another, for the list of images that a model lost."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._data.coded import Array
from ..._metrics.base import TermInputs
from .matches import IGNORED, TRUE_POSITIVE, outcomes_at


def image_precision(rows: TermInputs) -> Any:
    """Return each image's own AP, with its classes pooled and no interpolation. With no true box, it is 0."""
    matches, is_counted = rows.array("matches"), rows.array("is_counted")
    # [COCO's ten thresholds, detection], by image and then by falling score.
    outcomes = outcomes_at({"matches": matches}, iou=None, area=None)

    # AP adds up the precision at each hit, which counts the detections from the image's first to that one.
    precision_sums = np.zeros(len(matches))
    for at_threshold in outcomes:
        hits = np.flatnonzero(at_threshold == TRUE_POSITIVE)  # positions among all images' detections
        image = matches.row_of_entry[hits]
        first = matches.starts[image]
        hits_so_far = _count_between(hits, first, hits)
        # COCO ignores a detection that matches a crowd: it is neither a hit nor a false positive.
        ignored_so_far = _count_between(np.flatnonzero(at_threshold == IGNORED), first, hits)
        detections_so_far = hits - first + 1
        precisions = hits_so_far / (detections_so_far - ignored_so_far)
        precision_sums += np.bincount(image, weights=precisions, minlength=len(matches))

    # is_counted is [true box, range of area]. The first range is any area, so only crowds are left out.
    at_any_area = is_counted.numbers[:, 0]
    true_boxes = np.bincount(is_counted.row_of_entry, weights=at_any_area, minlength=len(is_counted))
    return precision_sums / len(outcomes) / np.maximum(true_boxes, 1)


def _count_between(positions: Array, first: Array, last: Array) -> Array:
    """Return how many of the sorted positions lie from each ``first`` to its ``last``, both included."""
    return np.asarray(np.searchsorted(positions, last, "right") - np.searchsorted(positions, first))
