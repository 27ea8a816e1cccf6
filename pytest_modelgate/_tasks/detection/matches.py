"""Matches detections to true boxes by COCO's rules, as pycocotools does.

A detection has an outcome in each *setting*, which is a range of area and a threshold of IoU. Its outcomes
at up to ten thresholds are stored as the digits of one number in base 3. That fits 16 bits, which keeps a
baseline small.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ..._data.coded import Array
from ..._data.row_array import RowArray
from ..._metrics.detection import AREAS, COCO_IOUS, matches_array
from .boxes import Boxes
from .overlaps import Overlaps, find_overlaps

# A *crowd* is a true box around many objects, which any number of detections may match.
# A detection is ignored if it matches a crowd or a true box outside the range of area, or if it matches
# nothing and is itself outside the range.
FALSE_POSITIVE, TRUE_POSITIVE, IGNORED = range(3)

# While boxes are matched, a set of settings is one integer: a bit for each threshold, for each area in turn.
_BITS = len(COCO_IOUS)
_AREA_SHIFTS = _BITS * np.arange(len(AREAS), dtype=np.int64)
_EVERY_THRESHOLD = 2**_BITS - 1
# For each number of ten bits, the number in base 3 that has the same digits: 0b101 gives 9 + 1.
_IN_BASE_3 = np.array([int(f"{bits:b}", 3) for bits in range(2**_BITS)], np.uint16)


def match_boxes(truth: Boxes, detected: Boxes, iou: float | None) -> Array:
    """Return [detection, range of area]: the outcomes at this threshold, or else at COCO's ten, in base 3.

    Each image's detections must be in the order of falling score. All are matched: the estimator applies
    COCO's cap of 100, which is sound, as a later detection cannot take an earlier one's box.
    """
    # Both forms follow pycocotools. Its ten thresholds are COCO_IOUS but for rounding, which puts the ninth
    # just under 0.9. And it keeps every threshold under 1.
    thresholds = np.linspace(0.5, 0.95, 10) if iou is None else np.array([min(iou, 1 - 1e-10)])
    overlaps = find_overlaps(truth, detected, least_iou=thresholds[0])
    on_counted, on_ignored = _match_greedily(truth, len(detected.image), overlaps, thresholds)

    # [detection, range of area], with a bit for each threshold.
    hits = (on_counted[:, None] >> _AREA_SHIFTS) & _EVERY_THRESHOLD
    ignored = (on_ignored[:, None] >> _AREA_SHIFTS) & _EVERY_THRESHOLD
    # A detection outside the range of area is no false positive: wherever it is no hit, it is ignored.
    not_hits = hits ^ (2 ** len(thresholds) - 1)
    ignored = np.where(detected.is_counted, ignored, not_hits)
    # No setting is both a hit and ignored, so no digit carries. The rest stay 0: FALSE_POSITIVE.
    return np.asarray(TRUE_POSITIVE * _IN_BASE_3[hits] + IGNORED * _IN_BASE_3[ignored])


def _match_greedily(truth: Boxes, detection_count: int, overlaps: Overlaps, thresholds: Array) -> Array:
    """Return [2, detection]: the settings in which it matches a true box that counts, and one that does not.

    From the highest score down, each detection takes the free true box that it overlaps most. It takes one
    that does not count only where no other is left. A crowd stays free.
    """
    # [overlap]: a bit for each threshold that it reaches.
    thresholds_met = 2 ** np.searchsorted(thresholds, overlaps.iou, "right") - 1
    is_counted = truth.is_counted[overlaps.true_box]  # [overlap, range of area]
    # An offer is a set of settings in which a detection could match a true box. An overlap makes two: in the
    # ranges of area where its true box counts, and in the others.
    # The product copies the bits of the thresholds to the place of each such range.
    settings = np.concatenate(
        [thresholds_met * (areas @ (1 << _AREA_SHIFTS)) for areas in (is_counted, ~is_counted)]
    )
    is_ignored = np.repeat([0, 1], len(overlaps.iou))
    detection, true_box, iou = (np.tile(column, 2) for column in overlaps)
    # Offers go by detection, which within an image is by score. Then true boxes that count come first, and
    # then the highest IoU. Of equal overlaps, pycocotools takes the last true box.
    order = np.lexsort([-true_box, -iou, 2 * detection + is_ignored])  # the last key sorts first

    # The settings in which each box is still free. -1 has every bit set.
    free_true_boxes, free_detections = [-1] * len(truth.image), [-1] * detection_count
    is_crowd = truth.is_crowd.tolist()
    accepted = []
    for offered, detection_at, true_at in zip(
        settings[order].tolist(), detection[order].tolist(), true_box[order].tolist(), strict=True
    ):
        taken = offered & free_detections[detection_at] & free_true_boxes[true_at]
        accepted.append(taken)
        free_detections[detection_at] ^= taken
        if not is_crowd[true_at]:
            free_true_boxes[true_at] ^= taken

    # A detection accepts each setting at most once, so adding its offers' bits is the same as OR.
    matched = np.zeros((2, detection_count), np.int64)
    np.add.at(matched, (is_ignored[order], detection[order]), np.array(accepted, np.int64))
    return matched


def outcomes_at(arrays: Mapping[str, RowArray], iou: float | None, area: str | None) -> Array:
    """Return [threshold, detection]: each outcome at this threshold, or else at COCO's ten.

    ``area`` names a range in ``AREAS``, where None is any area.
    """
    digit_values = 3 ** np.arange(len(COCO_IOUS), dtype=np.uint16)
    if iou is not None:
        # A threshold that is not among COCO's has an array of its own, with a single digit.
        digit = COCO_IOUS.index(iou) if iou in COCO_IOUS else 0
        digit_values = digit_values[[digit]]
    packed = arrays[matches_array(iou)].numbers[:, list(AREAS).index(area)]
    shifted = np.ascontiguousarray(packed) // digit_values[:, None]
    return np.asarray(shifted - shifted // 3 * 3, np.uint8)  # NumPy's % is ten times slower than its //
