"""Segmentation: a row is an image or a volume, with a class for each pixel. Only its counts are kept."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from ..._common.errors import InputError, MissingSettingError
from ..._common.text import counted, quoted
from ..._data.coded import Array, Coded, as_integers, encode
from ..._data.column import MAX_CLASSES, Column, too_many_classes
from ..._data.containers import to_array
from ..._data.reading import ReadOptions
from ..._data.row_array import RowArray
from ..._estimates.classes import Classes, check_classes_left, check_truth
from ..._estimates.setup import Setup
from ..._spec.labels import Label, UntypedText, label_from_text
from ..._stats.counts import ROWS, CountTable
from ..class_counts import ClassCountTask, class_arrays
from ..class_counts.totals import FN, FP, TP

_DARKEST_COLOUR = 64  # the palettes of PASCAL VOC and Cityscapes have channels from about here
_NO_CLASS = -(2**62)  # stands for no ignore_label, as no mask is expected to hold it


class Segmentation(ClassCountTask):
    """The task of semantic segmentation, which is judged by each class's TP, FP and FN pixels."""

    name = "segmentation"
    main_metric = "iou"
    row_noun = ("image", "images")
    unit = ("pixel", "pixels")
    row_form = "a mask for each image, as in an array [image, height, width]"
    error_name = "pixel errors"
    error_kinds = (FN,)  # a wrong pixel is both an FN and an FP, and must count once

    def _masks(self, column: Column) -> Iterator[Array]:
        """Yield each row's mask as whole numbers, without its axes of length 1."""
        for row, cell in enumerate(self.rows_of(column)):
            name = f"{column.name} at {column.locator.describe(row)}"
            mask = to_array(cell, name)
            while mask.dtype == object and mask.size and isinstance(mask.flat[0], (np.ndarray, list)):
                mask = to_array(mask.tolist(), name)  # pandas reads Parquet's lists as arrays of arrays
            whole = as_integers(mask) if mask.dtype.kind == "f" else mask
            if whole is None or whole.dtype.kind not in "biu" or not whole.size:
                raise InputError(
                    f"{name} is no mask of whole numbers. Give each pixel its class, with no NaN: "
                    "take the argmax of scores, or compare them with a cutoff."
                )
            # `digest_rows` hashes the bytes, so type and layout must depend on the values alone.
            fits_byte = whole.dtype == np.uint8 or 0 <= whole.min() <= whole.max() < 256
            yield whole.squeeze().astype(np.uint8 if fits_byte else "<i8", order="C", copy=False)

    def count(self, truth: Column, predicted: Column, reading: ReadOptions) -> Mapping[str, RowArray]:
        if all(map(_is_one_hot, self._masks(truth))):
            raise InputError(
                f"{truth.name} is one-hot, so its channels would count as pixels. Take the argmax over the "
                "classes on both sides. If that axis is one of space, flatten each mask."
            )
        # A thin volume can look like colours. Giving `labels` is how a user says that it is not.
        if not reading.labels and _may_be_colours(self._masks(truth), _ignored(reading)):
            raise InputError(
                f"{truth.name} has an axis of 3 or 4 that could be colours, and each channel would count as "
                "a pixel. Map each colour to its class's number. If that axis is one of space, list the "
                "classes in labels."
            )
        entries = self._pixel_counts(truth, predicted)
        _, class_of_entry, _, _ = entries
        is_kept = class_of_entry != _ignored(reading)
        rows, true_class, predicted_class, pixels = entries[:, is_kept]

        # A wrong pixel is a miss of its true class. It gets a second entry, as a false positive.
        is_wrong = true_class != predicted_class
        rows = np.append(rows, rows[is_wrong])
        pixels = np.append(pixels, pixels[is_wrong])
        kinds = np.append(np.where(is_wrong, FN, TP), np.full(is_wrong.sum(), FP))
        # Given integers, `encode` would list every number in their range. Given objects, it lists only the
        # classes that occur.
        classes = encode(np.append(true_class, predicted_class[is_wrong]).astype(object))
        if len(classes.values) > MAX_CLASSES:
            raise too_many_classes("a mask")
        return class_arrays(len(truth), rows, _named(classes, rows, truth, reading), kinds, pixels)

    def _pixel_counts(self, truth: Column, predicted: Column) -> Array:
        """Return [4, entry]: a row, a true class, a predicted class, and how many pixels have those."""
        images = []
        masks = zip(self._masks(truth), self._masks(predicted), strict=True)
        for row, (true_mask, predicted_mask) in enumerate(masks):
            if true_mask.shape != predicted_mask.shape:
                raise InputError(
                    f"{truth.name} has shape {true_mask.shape} but {predicted.name} has "
                    f"{predicted_mask.shape} at {truth.locator.describe(row)}. "
                    "Resize the prediction, or take the argmax over its classes."
                )
            images.append(_confusions(true_mask, predicted_mask))
        rows = np.repeat(np.arange(len(images)), [image.shape[1] for image in images])
        return np.vstack([rows, np.hstack(images)])

    def digest_rows(self, truth: Column, reading: ReadOptions) -> Array:
        # Stored counts hold only for the same ignore_label and names of classes, so the digest covers both.
        # It leaves out an ignore_label that the mask lacks, and the names beyond the mask's highest class.
        ignored = _ignored(reading)
        names = list(_names(reading.labels).values())
        digests = []
        for mask in self._masks(truth):
            ignored_here = ignored if np.any(mask == ignored) else None
            context = [mask.shape, ignored_here, names[: int(mask.max()) + 1]]
            digests.append(hashlib.sha256(repr(context).encode() + mask.tobytes()).digest()[:8])
        return np.frombuffer(b"".join(digests), "<u8")

    def classes(self, truth: list[Label], predicted: list[Label], setup: Setup) -> Classes:
        if not setup.labels:
            check_truth(truth, predicted)
        check_classes_left(truth, setup.model.ignore_label)
        return Classes(truth, labels=setup.labels)

    def default_target(self, classes: Classes) -> int | str:
        if classes.default_positive is not None:  # the classes are 0 and 1, or -1 and 1
            return classes.default_positive
        if classes.labels == [0, 255]:  # a mean with the background would hide a poor foreground
            raise MissingSettingError("the masks hold 0 and 255, so set pos_label to the object's value.")
        has_two_named_classes = len(_names(classes.labels)) == 2
        return 1 if has_two_named_classes else "macro"  # 1 is a position: the first class is the background

    def suggested_metrics(self, class_count: int | None) -> Sequence[str]:
        return ("iou", "precision", "recall")


def _named(classes: Coded, rows: Array, truth: Column, reading: ReadOptions) -> Coded:
    """Return the classes under their names, if ``labels`` gives any. ``rows`` is each entry's row."""
    if not (names := _names(reading.labels)):
        return classes
    names.setdefault(_ignored(reading), str(_ignored(reading)))  # a model may predict the ignored class
    for code, number in enumerate(classes.values):
        if number not in names:
            row = int(rows[classes.codes == code][0])
            raise InputError(
                f"a mask has {number} at {truth.locator.describe(row)}, but labels names "
                f"{counted(len(reading.labels or ()), 'class', 'classes')}. Name it, or set ignore_label."
            )
    return classes.relabel(names.get)


def _is_one_hot(mask: Array) -> bool:
    """Return whether an image's first or last axis has a single 1 for each pixel, and else only 0."""
    is_binary = mask.ndim > 2 and mask.dtype == np.uint8 and mask.max() == 1  # uint8 rules out negatives
    return bool(is_binary and any((mask.sum(axis=axis) == 1).all() for axis in (0, -1)))


def _may_be_colours(masks: Iterable[Array], ignored: int) -> bool:
    """Return whether every mask has the shape of an RGB or RGBA image.

    A last axis of 3 is enough. The other layouts are common for thin volumes too, so they count only where
    some value is as high as a colour's.
    """
    are_all_rgb, has_high_value = True, False
    for mask in masks:
        if mask.ndim != 3 or not {mask.shape[0], mask.shape[-1]} & {3, 4}:
            return False
        are_all_rgb &= mask.shape[-1] == 3
        has_high_value |= bool(np.any((mask >= _DARKEST_COLOUR) & (mask <= 255) & (mask != ignored)))
    return are_all_rgb or has_high_value


def _confusions(true_mask: Array, predicted_mask: Array) -> Array:
    """Return [3, pair]: each true and predicted class that meet in an image, and in how many pixels."""
    keys = encode(true_mask.ravel()), encode(predicted_mask.ravel())
    table = CountTable(keys, scores=(), weight_sums=None).compact()
    assert table.weight_sums is not None
    true_class, predicted_class = (key.lookup(int, np.int64) for key in table.keys)
    pixels = table.weight_sums[ROWS]  # each "row" of this table is a pixel
    return np.array([true_class, predicted_class, pixels], np.int64)


def _typed_label(label: Label) -> Label:
    """Return a label from YAML as the number or boolean that it spells, and any other as it is."""
    return label_from_text(label) if isinstance(label, UntypedText) else label


def _ignored(reading: ReadOptions) -> int:
    """Return the class whose pixels are left out, or ``_NO_CLASS`` without ``ignore_label``."""
    number = _NO_CLASS if reading.ignore_label is None else _typed_label(reading.ignore_label)
    if isinstance(number, str):
        raise InputError(
            f"ignore_label is {quoted(number)}, but masks hold whole numbers. Give one, such as 255."
        )
    return int(number)


def _names(labels: Sequence[Label] | None) -> dict[int, str]:
    """Return the name of each pixel value, or nothing if ``labels`` holds only numbers.

    ``labels`` either names the classes 0, 1, 2 and so on, or lists the numbers that the masks hold.
    """
    are_names = any(isinstance(_typed_label(label), str) for label in labels or ())
    return dict(enumerate(map(str, labels or ()))) if are_names else {}


TASK = Segmentation()
