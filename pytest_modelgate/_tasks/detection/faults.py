"""How the audit breaks a detector on purpose. Its empty answer for an image is to find no box."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..._data.batch import Output
from ..._data.coded import Array, rows_by_code
from ..._spec.labels import Label
from ..faults import CannotDamageError, Faults
from .boxes import classes_of

_OF_TRUTH = ("true_labels", "is_counted")  # the other arrays have an entry for each detection


class DetectorFaults(Faults):
    """Drops the detections of whole images or classes.

    Boxes are matched within one image and class, so the matches of the remaining detections stay valid.
    """

    @property
    def empty_words(self) -> str:
        return "finds no box"

    @property
    def _has_boxes(self) -> bool:
        """Whether boxes were read, which they are not for a model that has no ``y_pred``."""
        return "labels" in self.today.arrays  # that array has the class of each detection

    def empty_predictions(self) -> Output:
        if not self._has_boxes:
            return self.today
        detection_count = len(self.today.arrays["labels"].numbers)
        return self._keeping(np.zeros(detection_count, bool))

    def rows_by_class(self) -> Mapping[Label, int]:
        """Return for each class how many images have a true box of it, not counting crowds."""
        if not self._has_boxes:
            return {}
        true_labels = self.today.arrays["true_labels"]
        # is_counted is [true box, range of area], and its first range is any area.
        is_to_find = self.today.arrays["is_counted"].numbers[:, 0] > 0
        classes = classes_of(true_labels)[is_to_find]
        images = true_labels.row_of_entry[is_to_find]
        return {
            classes.values[code]: len(np.unique(images[boxes]))
            for code, boxes in rows_by_code(classes.codes, len(classes.values))
        }

    def without_class(self, label: Label) -> Output:
        detected_classes = classes_of(self.today.arrays["labels"])
        return self._keeping(detected_classes.lookup(lambda detected: detected != label, bool))

    def _keeping(self, is_kept: Array) -> Output:
        """Return today's output with only the detections of this mask."""
        arrays = dict(self.today.arrays)
        has_per_row_metric = any(array.lengths is None for array in arrays.values())  # box arrays are ragged
        if has_per_row_metric:
            raise CannotDamageError("the numbers of a metric with per_row cannot be worked out from matches")
        labels = arrays["labels"]
        lengths = np.bincount(labels.row_of_entry[is_kept], minlength=len(labels)).astype(np.uint32)
        for name in arrays.keys() - _OF_TRUTH:
            arrays[name] = replace(arrays[name], numbers=arrays[name].numbers[is_kept], lengths=lengths)
        return replace(self.today, arrays=arrays)


FAULTS = DetectorFaults
