"""The audit's broken taggers. A tagger's empty answer is a sentence in which it finds no entity."""

from __future__ import annotations

import numpy as np

from ..._data.batch import Output
from ..._spec.labels import Label
from ..class_counts.faults import ClassCountFaults


class TaggerFaults(ClassCountFaults):
    """Taggers that miss every entity, or every entity of one class."""

    @property
    def empty_words(self) -> str:
        return "finds no entity"

    def empty_predictions(self) -> Output:
        if not self.has_counts:  # the check has only values, which `Faults` damages by itself
            return self.today
        all_entries = np.ones(len(self.classes), bool)  # `classes` has an item for each class of each row
        counts = self.unpredicted(is_dropped=all_entries)
        return self.with_counts(self.row_of_entry, self.classes, counts)

    def without_class(self, label: Label) -> Output:
        # There are counts here, as `rows_by_class` offers no class without them.
        counts = self.unpredicted(is_dropped=self.is_of_class(label))
        return self.with_counts(self.row_of_entry, self.classes, counts)


FAULTS = TaggerFaults  # `faults_of` looks for this name
