"""The digest of an image's true boxes. Baselines know their rows by it, so its recipe can never change."""

from __future__ import annotations

import json
from itertools import pairwise

import numpy as np

from ..._data.coded import Array
from ..._data.hashing import stable_digests
from ..storage import array_digest
from .boxes import Boxes

# Writing numbers as text is slow, and a baseline mostly brings the same truth again. So the digests of the
# latest truth are kept, under a hash of all that they were made from.
_LATEST: dict[str, Array] = {}


def image_digests(truth: Boxes) -> Array:
    """Return [image]: the digest of the sorted list of its boxes, each as a text of JSON.

    A box is its label, its four corners, and 1.0 or 0.0 for each range of area, by whether it counts there.
    Those four flags stand in for its own area and ``iscrowd``. Sorting makes the boxes' order irrelevant.
    """
    top_left, size = truth.xywh[:2], truth.xywh[2:]
    # In float32, a box is the same whether it comes as a tensor or from JSON. Adding 0 turns -0 into 0.
    corners = np.vstack([top_left, top_left + size]).astype(np.float32) + 0.0
    numbers = np.column_stack([corners.T, truth.is_counted])
    labels = truth.labels.lookup(json.dumps, object).tolist()

    key = array_digest(json.dumps([labels, truth.lengths.tolist()]), numbers)
    if (digests := _LATEST.get(key)) is None:
        digests = _digests(labels, numbers, truth.lengths)
        _LATEST.clear()
        _LATEST[key] = digests
    return digests


def _digests(labels: list[str], numbers: Array, lengths: Array) -> Array:
    """Return [image], from each box's label as JSON, its numbers [box, 8] and each image's count of boxes."""
    # One call writes all boxes, as "[[1.0, ...], [2.0, ...]]", which is then cut apart.
    all_boxes = json.dumps(numbers.tolist())
    written = all_boxes.removeprefix("[[").removesuffix("]]").split("], [") if labels else []
    boxes = [f"[{label}, {box}]" for label, box in zip(labels, written, strict=True)]
    ends = np.cumsum(lengths).tolist()
    boxes_by_image = [boxes[start:end] for start, end in pairwise([0, *ends])]
    return stable_digests(boxes_by_image, key=sorted)
