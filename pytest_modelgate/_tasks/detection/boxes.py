"""Reads each image's mapping of boxes, labels and scores, and refuses what cannot be meant."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..._common.errors import InputError
from ..._data.coded import Array, Coded, encode
from ..._data.column import Column
from ..._data.containers import to_array
from ..._data.nested import cells_of
from ..._data.row_array import RowArray
from ..._metrics.detection import AREAS, EXACT_SIZES
from ..._spec.labels import plain_label
from ..storage import in_label_order

_Refuse: TypeAlias = Callable[[Any, str, str], None]  # takes a mask of bad boxes, their noun and a remedy


@dataclass(frozen=True)
class Boxes:
    """The boxes of some images, one image after another. Arrays are [box] unless stated."""

    lengths: Array  # [image]: its number of boxes
    image: Array  # the position of its image
    xywh: Array  # [4, box]: the top left corner, the width and the height
    labels: Coded
    scores: Array  # 0 in the truth
    area: Array  # width times height, unless the truth gives its own
    is_crowd: Array  # COCO's iscrowd: a region of many objects, which a model need not find

    @cached_property
    def is_counted(self) -> Array:
        """[box, range in ``AREAS``]: whether the box's area is in that range, and it is no crowd.

        A true box that is not counted need not be found. Such a detection is no false positive if unmatched.
        """
        in_range = [(low <= self.area) & (self.area <= high) for low, high in AREAS.values()]
        return np.asarray(np.column_stack(in_range) & ~self.is_crowd[:, None])

    @cached_property
    def centres(self) -> Array:
        """[2, box]: the x and the y of its centre."""
        return np.asarray(self.xywh[:2] + self.xywh[2:] / 2)


class _Image(NamedTuple):
    """One image's input. Its arrays have an entry for each box, and are None if they were not given."""

    corners: Array  # [box, 4]
    labels: list[Any]
    sizes: Array | None  # [box, 2]: the exact width and height, which a COCO file gives
    scores: Array | None
    area: Array | None
    is_crowd: Array | None


def read_boxes(column: Column, *, is_truth: bool) -> Boxes:
    """Return a column's boxes. An image's detections come with the highest score first."""
    images = []
    for row, cell in enumerate(cells_of(column)):
        try:
            images.append(_read_image(cell, is_truth=is_truth))
        except InputError as error:
            raise InputError(f"{column.name} at {column.locator.describe(row)}: {error}") from None
    lengths = np.array([len(image.labels) for image in images], np.uint32)
    image_of_box = np.repeat(np.arange(len(images)), lengths)

    def joined(arrays: list[Array | None], default: Array) -> Array:
        """Write each image's array over its boxes' part of ``default``, and return that. None is skipped."""
        given = [array for array in arrays if array is not None]
        if given:
            is_given = np.array([array is not None for array in arrays])
            default[is_given[image_of_box]] = np.concatenate(given)
        return default

    no_corners = np.empty((0, 4))  # np.concatenate needs an array even if there is no image
    x1, y1, x2, y2 = np.concatenate([no_corners, *(image.corners for image in images)]).T
    with np.errstate(all="ignore"):  # NaN and infinity are refused below
        width, height = joined([image.sizes for image in images], np.column_stack([x2 - x1, y2 - y1])).T
        area = joined([image.area for image in images], width * height)
    xywh = np.array([x1, y1, width, height])
    scores = joined([image.scores for image in images], np.zeros(len(area)))
    is_crowd = joined([image.is_crowd for image in images], np.zeros(len(area)))

    refuse = partial(_refuse_images, column, image_of_box)
    _check_numbers(xywh, scores, area, is_crowd, refuse)
    labels = _coded_labels(list(chain.from_iterable(image.labels for image in images)), refuse)

    # Boxes move only within their image, so `image_of_box` needs no reordering.
    order = np.argsort(sort_keys(image_of_box, -scores), kind="stable")  # equal scores keep their order
    return Boxes(
        lengths=lengths,
        image=image_of_box,
        xywh=xywh[:, order],
        labels=labels[order],
        scores=scores[order],
        area=area[order],
        is_crowd=is_crowd[order] > 0,
    )


def _refuse_images(column: Column, image_of_box: Array, is_bad: Array, noun: str, remedy: str) -> None:
    """Refuse the images that have a box of the mask ``is_bad``, if there are any."""
    if is_bad.any():
        column.refuse(np.isin(np.arange(len(column)), image_of_box[is_bad]), noun, remedy)


def _check_numbers(xywh: Array, scores: Array, area: Array, is_crowd: Array, refuse: _Refuse) -> None:
    is_finite = np.isfinite(xywh).all(axis=0) & np.isfinite([area, scores, is_crowd]).all(axis=0)
    refuse(~is_finite, "image with NaN or infinity", "Correct or remove such boxes.")
    refuse(
        (xywh[2:] < 0).any(axis=0),
        "image with a box whose corners are swapped",
        "A box is x1, y1, x2, y2, with x1 <= x2 and y1 <= y2. Convert boxes of x, y, width and height.",
    )
    refuse(area < 0, "image with a negative area", "Give each area in square pixels.")
    refuse((is_crowd != 0) & (is_crowd != 1), "image with an unusable iscrowd", "Give 0 or 1 for each box.")


def _coded_labels(labels: list[Any], refuse: _Refuse) -> Coded:
    """Return the boxes' labels as codes of their sorted classes."""
    if not set(map(type, labels)) <= {int, str}:
        labels = list(map(plain_label, labels))  # so that 1.0, or a NumPy scalar, is a whole number
        is_bad = np.array([not isinstance(label, (int, str)) for label in labels])
        refuse(is_bad, "image with an unusable label", "Labels are text or whole numbers.")
    classes, codes = in_label_order(encode(np.fromiter(labels, object, len(labels))))
    return Coded(codes, classes)


def classes_of(labels: RowArray) -> Coded:
    """Return [box]: each box's class, from the task's array "true_labels" or, for detections, "labels"."""
    return Coded(labels.numbers, labels.labels or ())


def sort_keys(first: Array, second: Array) -> Array:
    """Return keys that sort, and can be searched, by the first number and then by the second.

    They are complex numbers, which NumPy orders in that way. One of the two arrays must be float64, as
    each pair's bytes are read as one such number.
    """
    return np.column_stack([first, second]).view(complex)[:, 0]


def _read_image(cell: Any, *, is_truth: bool) -> _Image:
    needed = ("boxes", "labels") if is_truth else ("boxes", "labels", "scores")
    for key in needed:
        if not isinstance(cell, (dict, Mapping)) or cell.get(key) is None:  # dict is quicker to test for
            raise InputError(
                f"an image must be a mapping with the keys {', '.join(needed)}. They hold empty lists if it "
                "has no box. Check that the truth comes first."
            )
    corners = _numbers(cell, "boxes")
    if len(corners) and corners.shape[1:] != (4,):
        raise InputError(f"boxes has shape {corners.shape}. Give a row of x1, y1, x2, y2 for each box.")
    box_count = len(corners)
    labels = to_array(cell["labels"], "labels")
    _check_length("labels", labels, box_count)
    sizes = _numbers(cell, EXACT_SIZES).reshape(-1, 2) if EXACT_SIZES in cell else None
    scores = area = is_crowd = None
    if is_truth:
        area = _one_number_a_box(cell, "area", box_count)
        is_crowd = _one_number_a_box(cell, "iscrowd", box_count)
    else:
        scores = _one_number_a_box(cell, "scores", box_count)
    return _Image(corners.reshape(-1, 4), labels.tolist(), sizes, scores, area, is_crowd)


def _one_number_a_box(cell: Mapping[str, Any], key: str, box_count: int) -> Array | None:
    if cell.get(key) is None:
        return None
    values = _numbers(cell, key)
    _check_length(key, values, box_count)
    return values


def _numbers(cell: Mapping[str, Any], key: str) -> Array:
    try:
        values = to_array(cell[key], key)
        # pandas holds Parquet's lists of lists as arrays of arrays.
        return np.asarray(values.tolist() if values.dtype == object else values, np.float64)
    except (TypeError, ValueError, OverflowError, InputError):
        expected = "four numbers" if key == "boxes" else "one number"
        raise InputError(f"{key} cannot be read. Give a list with {expected} for each box.") from None


def _check_length(key: str, values: Array, box_count: int) -> None:
    if values.shape != (box_count,):
        raise InputError(
            f"{key} has shape {values.shape}, but boxes has {box_count:,}. Give one for each box."
        )
