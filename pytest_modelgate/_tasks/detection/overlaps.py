"""Finds the detections and true boxes that overlap enough to match, without comparing all with all."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..._data.coded import Array, concatenate
from .boxes import Boxes, sort_keys

_CANDIDATES_AT_ONCE = 30_000  # keeps memory flat, however crowded an image is
_SLACK = 1.001  # widens the search, so that rounding cannot hide an overlap that is just at the threshold


class Overlaps(NamedTuple):
    """Detections, each with a true box of its image and class. All three arrays are [overlap]."""

    detection: Array  # its position among the detections
    true_box: Array  # its position among the true boxes
    iou: Array


def find_overlaps(truth: Boxes, detected: Boxes, least_iou: float) -> Overlaps:
    """Return every overlap of at least this IoU, which must be above 0, within each image and class."""
    # An empty first part gives the result its types where there is no candidate.
    parts = [Overlaps(np.empty(0, int), np.empty(0, int), np.empty(0))]
    for detection, true_box in _candidates(truth, detected, least_iou):
        iou = _iou(detected.xywh[:, detection], truth.xywh[:, true_box], truth.is_crowd[true_box])
        is_enough = iou >= least_iou
        parts.append(Overlaps(detection[is_enough], true_box[is_enough], iou[is_enough]))
    return Overlaps(*map(np.concatenate, zip(*parts, strict=True)))


def _candidates(truth: Boxes, detected: Boxes, least_iou: float) -> Iterator[tuple[Array, Array]]:
    """Yield, in chunks, the positions of detections and of true boxes that are near enough to match."""
    # Boxes meet only within one image and class, so each of those gets a key.
    labels = concatenate([truth.labels, detected.labels])
    keys = np.append(truth.image, detected.image) * len(labels.values) + labels.codes
    true_keys, detected_keys = np.split(keys, [len(truth.image)])
    detections = np.flatnonzero(np.isin(detected_keys, true_keys))  # no other can meet a true box
    detected_keys = detected_keys[detections]

    # At an IoU of t or more, the centres are at most (1 / t - 1) / 2 of either box's width apart,
    # and likewise of its height. That bound fails for a crowd (COCO's one box around many objects), whose
    # IoU is a share of the detection alone. So a crowd is paired with every detection of its key.
    x, y = detected.centres[:, detections]
    share_of_size = _SLACK * (1 / least_iou - 1) / 2
    sizes = truth.xywh[2:]  # [2, true box]: widths and heights
    reach_x, reach_y = sizes * share_of_size + 1e-12 * np.abs(truth.centres)  # centres are rounded too
    reach_x[truth.is_crowd] = reach_y[truth.is_crowd] = np.inf
    true_x, true_y = truth.centres

    # Sorted by key and then by x, the detections within a true box's reach in x are consecutive.
    by_key_and_x = sort_keys(detected_keys, x)
    order = np.argsort(by_key_and_x, kind="stable")
    detections, y, by_key_and_x = detections[order], y[order], by_key_and_x[order]
    starts = np.searchsorted(by_key_and_x, sort_keys(true_keys, true_x - reach_x), "left")
    stops = np.searchsorted(by_key_and_x, sort_keys(true_keys, true_x + reach_x), "right")

    # Both are [pair]. `position` is that of a detection in the sorted order.
    for true_box, position in _expand_ranges(starts, stops):
        near_in_y = np.flatnonzero(np.abs(y[position] - true_y[true_box]) <= reach_y[true_box])
        yield detections[position[near_in_y]], true_box[near_in_y]


def _expand_ranges(starts: Array, stops: Array) -> Iterator[tuple[Array, Array]]:
    """Yield, in chunks, two arrays: the position of each range, repeated, and the integers in that range.

    The starts [3, 7] and the stops [5, 8] give [0, 0, 1] and [3, 4, 7]. No range is split between chunks.
    """
    lengths = stops - starts
    before = np.cumsum(lengths) - lengths  # how many integers the earlier ranges hold
    _, chunk_starts = np.unique(before // _CANDIDATES_AT_ONCE, return_index=True)
    for first, last in pairwise([*chunk_starts.tolist(), len(starts)]):
        ranges = np.repeat(np.arange(first, last), lengths[first:last])
        within_range = before[first] + np.arange(len(ranges)) - before[ranges]
        yield ranges, starts[ranges] + within_range


def _iou(detected: Array, true: Array, is_crowd: Array) -> Array:
    """Return the intersection over union of boxes that are [x y width height, box].

    The steps are those of pycocotools, so that an overlap just at a threshold rounds the same way. For a
    crowd, the detection's own area stands for the union.
    """
    top_left = np.maximum(detected[:2], true[:2])
    bottom_right = np.minimum(detected[:2] + detected[2:], true[:2] + true[2:])
    width, height = np.maximum(bottom_right - top_left, 0)
    intersection = width * height
    detected_area, true_area = detected[2] * detected[3], true[2] * true[3]
    union = np.where(is_crowd, detected_area, detected_area + true_area - intersection)
    return np.asarray(intersection / np.where(intersection > 0, union, 1))
