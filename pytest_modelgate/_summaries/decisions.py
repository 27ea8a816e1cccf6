"""How a model's output becomes one predicted label a row."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._data.batch import Output
from .._data.coded import Array, Coded
from .._spec.labels import Label, LabelIndex, Not


@dataclass(frozen=True)
class Decision:
    """By default ``y_pred``. With labels, the highest score; with a cutoff too, that column against it."""

    labels: tuple[Label, ...] = ()
    column: int = 0
    cutoff: float | None = None

    def apply(self, output: Output) -> Coded:
        if not self.labels:
            assert output.y_pred is not None
            return output.y_pred.labels
        assert output.y_score is not None
        if self.cutoff is None:
            return Coded(output.y_score.argmax(axis=1), self.labels)
        scores, label = output.y_score[:, self.column], self.labels[self.column]
        with np.errstate(over="ignore"):
            # float32(0.7) is below float64's 0.7, yet its owner wrote it as 0.7.
            cutoff = scores.dtype.type(self.cutoff) if scores.dtype.kind == "f" else self.cutoff
        return Coded((scores >= cutoff).view(np.uint8), [Not(label), label])


def is_right(truth: Coded, decided: Coded) -> Array:
    index = LabelIndex(truth.values)

    def position(value: Label) -> int:
        found = index.find(value.label if isinstance(value, Not) else value)
        return -1 if found is None else found

    right: Array = decided.lookup(position, np.int32) == truth.codes
    if any(isinstance(value, Not) for value in decided.values):
        right ^= decided.lookup(lambda value: isinstance(value, Not), bool)
    return right
