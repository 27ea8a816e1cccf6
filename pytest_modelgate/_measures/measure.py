"""What every rule reads: a metric bound to the rows of one slice, for one model or for two."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._data.coded import Array
from .._errors import MissingInputError, UndefinedMetricError
from .._spec.labels import Label
from .._spec.model import Question
from .._spec.registry import Metric
from .intervals import Interval, of_absolute, of_difference, settled

CANDIDATE, REFERENCE = 0, 1


@dataclass(frozen=True)
class Estimate:
    """A metric's value and interval. All three are None where it is undefined, and ``note`` says why."""

    value: float | None
    low: float | None = None
    high: float | None = None
    note: str = ""


class Measure(ABC):
    """The reference is the baseline, or the training rows."""

    average: str | None = None
    unused_cutoff: float | None = None  # one that was set, where y_pred decided all the same

    def __init__(self, metric: Metric, support: int, sides: int) -> None:
        self.metric = metric
        self.support = support  # what `min_rows` counts
        self.sides = sides
        self._values: dict[int, float] = {}

    @abstractmethod
    def _value(self, side: int) -> float: ...

    @abstractmethod
    def _interval(self, confidence: float, side: int) -> Interval: ...

    def _change(self, confidence: float) -> Interval:
        """Unless the rows are paired, the two sides count as independent."""
        new, old = (self.gated(confidence, side) for side in (CANDIDATE, REFERENCE))
        return of_difference(*new, *old)

    def note(self, side: int = CANDIDATE) -> str:
        """What a reader must know to trust the value."""
        return ""

    def tally(self) -> str:
        """The counts behind the value, as in '152 of 183'."""
        return ""

    def value(self, side: int = CANDIDATE) -> float:
        if side not in self._values:
            if side >= self.sides:
                other = ", and no scores with a cutoff" if self.metric.family == "labels" else ""
                raise MissingInputError(f"there is no {self.metric.uses}{other}. Give it for both models.")
            with np.errstate(all="ignore"):
                value = float(self._value(side))
            if not np.isfinite(value):
                raise self.undefined("the numbers are too large for float64. Rescale them")
            self._values[side] = min(max(value, self.metric.low), self.metric.high)
        return self._values[side]

    def interval(self, confidence: float, side: int = CANDIDATE) -> Interval:
        value = self.value(side)
        with np.errstate(all="ignore"):
            return settled(self._interval(confidence, side), value, self.metric.low, self.metric.high)

    def gated_value(self, side: int = CANDIDATE) -> float:
        return abs(self.value(side)) if self.metric.signed else self.value(side)

    def gated(self, confidence: float, side: int = CANDIDATE) -> tuple[float, Interval]:
        interval = self.interval(confidence, side)
        return self.gated_value(side), of_absolute(interval) if self.metric.signed else interval

    def change(self, confidence: float) -> tuple[float, Interval]:
        """The candidate's gated value less the reference's."""
        change = self.gated_value() - self.gated_value(REFERENCE)
        span = self.metric.high - self.metric.low
        with np.errstate(all="ignore"):
            return change, settled(self._change(confidence), change, -span, span)

    def estimate(self, confidence: float) -> Estimate:
        low, high = self.interval(confidence) or (None, None)
        return Estimate(self.value(), low, high, self.note())

    def undefined(self, reason: str) -> UndefinedMetricError:
        return UndefinedMetricError(f"{self.metric.name} is undefined: {reason}.")

    def no_weight(self) -> UndefinedMetricError:
        return self.undefined("every row here has weight 0")


class Subject(NamedTuple):
    """One slice and class that a gate judges."""

    slice: dict[str, Label] | None
    label: Label | None
    measure: Measure


def support_of(question: Question, target: int | str | None, class_rows: Array) -> int:
    """What ``min_rows`` counts. It reads the truth alone, so that a model cannot exempt itself."""
    rows, counts = int(class_rows.sum()), question.metric.support
    if not isinstance(target, int):
        if counts != "rarer class":
            return rows
        present = class_rows[class_rows > 0]
        return int(present.min()) if len(present) > 1 else 0
    positives = int(class_rows[target])
    return {
        "positives": positives,
        "negatives": rows - positives,
        "rarer class": min(positives, rows - positives),
        "rows": positives if question.per_class else rows,
    }[counts]
