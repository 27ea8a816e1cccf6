"""Measures made of other measures, or of numbers that the user worked out."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from statistics import fmean, stdev

from .._errors import UndefinedMetricError
from .._spec.registry import Metric
from .intervals import Interval, around, t_score
from .measure import CANDIDATE, REFERENCE, Measure


class Given(Measure):
    """Bare numbers, which say nothing of their noise."""

    def __init__(self, metric: Metric, candidate: float, reference: float, folds: int) -> None:
        super().__init__(metric, 0, 2)
        self._numbers, self._folds = (candidate, reference), folds

    def note(self, side: int = CANDIDATE) -> str:
        return f"the mean of {self._folds} fold scores" if self._folds > 1 else ""

    def _value(self, side: int) -> float:
        return self._numbers[side]

    def _interval(self, confidence: float, side: int) -> Interval:
        return None


class Unpaired(Measure):
    """Measures of two independent sets of rows. ``reference`` may be the reason why there is no second."""

    def __init__(self, candidate: Measure, reference: Measure | Exception) -> None:
        super().__init__(candidate.metric, candidate.support, 2)
        self._candidate, self._reference, self.average = candidate, reference, candidate.average
        self.unused_cutoff = candidate.unused_cutoff

    def _of(self, side: int) -> Measure:
        if side == CANDIDATE:
            return self._candidate
        if isinstance(self._reference, Exception):
            raise self._reference
        return self._reference

    def _value(self, side: int) -> float:
        return self._of(side).value()

    def _interval(self, confidence: float, side: int) -> Interval:
        return self._of(side).interval(confidence)

    def note(self, side: int = CANDIDATE) -> str:
        return self._of(side).note()


class FoldMean(Measure):
    """The mean over folds. ``splits`` is the k of k-fold, or None where the folds' overlap is unknown."""

    def __init__(self, folds: Sequence[Measure], splits: int | None, support: int) -> None:
        super().__init__(folds[0].metric, support, folds[0].sides)
        self._folds, self._splits, self.average = folds, splits, folds[0].average
        self.unused_cutoff = folds[0].unused_cutoff

    def _each(self, side: int) -> list[float]:
        values = []
        for number, fold in enumerate(self._folds, 1):
            try:
                values.append(fold.value(side))
            except UndefinedMetricError as error:
                raise UndefinedMetricError(f"in fold {number}, {error}") from None
        return values

    def _value(self, side: int) -> float:
        return fmean(self._each(side))

    def _corrected(self, values: list[float], own: Iterable[Interval], confidence: float) -> Interval:
        """Nadeau and Bengio's interval, which is wider because the folds share training rows."""
        assert self._splits is not None
        mean, spread = fmean(values), stdev(values)
        if spread > 1e-12 * abs(mean):
            error = spread * math.sqrt(1 / len(values) + 1 / (self._splits - 1))
            return around(mean, t_score(confidence, len(values) - 1) * error)
        # Folds that agree exactly are still a sample: shrink their own intervals to the size of all rows.
        known = [interval for interval in own if interval is not None]
        if len(known) < len(values):
            return None
        low, high = (
            mean + (fmean(ends) - mean) / math.sqrt(self._splits) for ends in zip(*known, strict=True)
        )
        return low, high

    def _interval(self, confidence: float, side: int) -> Interval:
        if self._splits is None or self.metric.name == "max_error":
            return None
        own = (fold.interval(confidence, side) for fold in self._folds)
        return self._corrected(self._each(side), own, confidence)

    def _change(self, confidence: float) -> Interval:
        if self._splits is None or self.metric.name == "max_error":
            return None
        if self.metric.signed:
            return super()._change(confidence)
        changes = [
            test - train for test, train in zip(self._each(CANDIDATE), self._each(REFERENCE), strict=True)
        ]
        return self._corrected(changes, (fold.change(confidence)[1] for fold in self._folds), confidence)

    def note(self, side: int = CANDIDATE) -> str:
        notes = (
            f"in fold {number}, {note}"
            for number, fold in enumerate(self._folds, 1)
            if (note := fold.note(side))
        )
        return next(notes, "")

    def tally(self) -> str:
        return f"mean of {len(self._folds)} folds"
