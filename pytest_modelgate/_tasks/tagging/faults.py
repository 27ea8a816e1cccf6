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
        if not self.has_counts:
            return self.today
        counts = self.unpredicted(is_dropped=np.ones(len(self.classes), bool))
        return self.with_counts(self.row_of_entry, self.classes, counts)

    def without_class(self, label: Label) -> Output:
        counts = self.unpredicted(is_dropped=self.is_of_class(label))
        return self.with_counts(self.row_of_entry, self.classes, counts)


FAULTS = TaggerFaults  # `faults_of` looks for this name
