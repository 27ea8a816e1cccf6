"""A segmenter that is broken on purpose. An image that fails is painted with the commonest class."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np

from ..._common.text import quoted
from ..._data.batch import Output
from ..._data.coded import Array, concatenate, constant
from ..._spec.labels import Label
from ..class_counts.faults import ClassCountFaults
from ..class_counts.totals import FN, FP, TP

_MOST_CONSTANTS = 2  # how many of the largest classes get a model that paints nothing else


class SegmenterFaults(ClassCountFaults):
    """Pixels that are painted with one class."""

    @cached_property
    def _by_area(self) -> list[Label]:
        """The classes of the truth, from the one with the most pixels down."""
        true_pixels_of_entry = self.counts[:, [TP, FN]].sum(axis=1)
        pixels = np.bincount(self.classes.codes, weights=true_pixels_of_entry)
        return [self.classes.values[code] for code in np.argsort(-pixels, kind="stable") if pixels[code]]

    @property
    def empty_words(self) -> str:
        return f"paints every pixel {quoted(self._by_area[0])}" if self.has_counts else super().empty_words

    def empty_predictions(self) -> Output:
        # A check that has only values has no mask to paint over.
        return self._all_painted(self._by_area[0]) if self.has_counts else self.today

    def constant_predictions(self) -> Iterator[tuple[str, Output]]:
        if not self.has_counts:  # the check has only values
            yield from super().constant_predictions()
            return
        for label in self._by_area[:_MOST_CONSTANTS]:
            yield f"paints every pixel {quoted(label)}", self._all_painted(label)

    def rows_by_class(self) -> Mapping[Label, int]:
        # `without_class` paints over a class with the largest one, so the largest cannot be dropped.
        return {label: rows for label, rows in super().rows_by_class().items() if label != self._by_area[0]}

    def without_class(self, label: Label) -> Output:
        return self._painted(self._by_area[0], is_dropped=self.is_of_class(label))

    def _all_painted(self, paint: Label) -> Output:
        return self._painted(paint, is_dropped=~self.is_of_class(paint))

    def _painted(self, paint: Label, is_dropped: Array) -> Output:
        """Return the output in which the pixels predicted as a dropped class get the class ``paint``.

        ``is_dropped`` is a mask [entry], where an entry is one class in one image.
        """
        is_paint = self.is_of_class(paint)
        row_count = len(self.memory.batch)

        def by_row(is_counted: Array, kind: int) -> Array:
            """Return [row]: the sum of one kind of count (TP, FP or FN) over the entries of this mask."""
            counted = self.counts[:, kind] * is_counted
            return np.bincount(self.row_of_entry, weights=counted, minlength=row_count).astype(np.int64)

        # Counts do not say the true class of a dropped class's false positives. As many as possible are taken
        # to be missed pixels of `paint`, which painting makes right. That is exact if all pixels are painted,
        # or if there are two classes.
        mended = np.minimum(by_row(is_dropped, FP), by_row(is_paint, FN))
        # [row, kind]: one more entry for each row, with what the class of the paint gains or loses.
        added = np.zeros((row_count, 3), np.int64)
        added[:, TP], added[:, FN] = mended, -mended
        repainted = by_row(is_dropped, TP) + by_row(is_dropped, FP)
        added[:, FP] = repainted - mended
        rows = np.append(self.row_of_entry, np.arange(row_count))
        classes = concatenate([self.classes, constant(paint, row_count)])
        return self.with_counts(rows, classes, np.vstack([self.unpredicted(is_dropped), added]))


FAULTS = SegmenterFaults
