"""What the broken taggers and segmenters share. Their counts are worked out from today's counts."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..._data.batch import Output
from ..._data.coded import Array, Coded
from ..._spec.labels import Label
from ..faults import CannotDamageError, Faults
from . import class_arrays
from .totals import FN, FP, TP


class ClassCountFaults(Faults):
    """The base of the audit's faults for tasks whose output is counts by class.

    An *entry* is one class in one row, with its TP, FP and FN. Those are the three *kinds* of count.
    """

    @property
    def has_counts(self) -> bool:
        """Whether the check has predictions. One with only values has none to damage."""
        return "counts" in self.today.arrays

    @property
    def classes(self) -> Coded:
        """Each entry's class."""
        classes = self.today.arrays["classes"]
        return Coded(classes.numbers, classes.labels or ())

    @property
    def counts(self) -> Array:
        """[entry, kind]: today's TP, FP and FN, as a new copy that the caller may change."""
        return self.today.arrays["counts"].numbers.astype(np.int64)

    @property
    def row_of_entry(self) -> Array:
        """[entry]: the position of its row."""
        return self.today.arrays["counts"].row_of_entry

    def is_of_class(self, label: Label) -> Array:
        """Return the mask [entry] of one class."""
        return self.classes.lookup(lambda other: other == label, bool)

    def rows_by_class(self) -> Mapping[Label, int]:
        if not self.has_counts:
            return {}
        is_in_truth = self.counts[:, [TP, FN]].any(axis=1)
        # A class has at most one entry in a row, so to count its entries is to count its rows.
        rows = np.bincount(self.classes.codes[is_in_truth], minlength=len(self.classes.values)).tolist()
        return {label: count for label, count in zip(self.classes.values, rows, strict=True) if count}

    def unpredicted(self, is_dropped: Array) -> Array:
        """Return the counts [entry, kind] of a model that predicts nothing for the entries of this mask."""
        counts = self.counts
        counts[is_dropped, FN] += counts[is_dropped, TP]
        counts[is_dropped, TP] = counts[is_dropped, FP] = 0
        return counts

    def with_counts(self, rows: Array, classes: Coded, counts: Array) -> Output:
        """Return the output that has these entries. Those of the same row and class are added up.

        ``rows`` and ``classes`` are [entry], and ``counts`` is [entry, kind].
        """
        per_row_arrays = self.today.arrays.keys() - {"classes", "counts"}
        if per_row_arrays:  # the user's function reads predictions, and a damaged model has only counts
            raise CannotDamageError("the numbers of a metric with per_row cannot be worked out from counts")
        entries, kinds = np.nonzero(counts)
        arrays = class_arrays(
            len(self.memory.batch), rows[entries], classes[entries], kinds, counts[entries, kinds]
        )
        return replace(self.today, arrays=arrays)
