"""What each kind of metric must work out from a statistic. Its arrays are as in ``estimates.py``."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._data.coded import Array
from .._spec.model import MetricQuery
from .._stats.jackknife import Jackknife
from .._stats.statistic import Statistic
from .estimates import CANDIDATE, CHANGE, REFERENCE, NoValue, as_gated
from .segments import SegmentIndex


class Estimator(ABC):
    """One kind of metric on one statistic. It knows the noise of independent rows, and nothing of runs."""

    def __init__(self, query: MetricQuery, index: SegmentIndex, sides: int, rows: Array) -> None:
        self.query, self.index = query, index
        self.sides = sides  # how many models there are: 1 or 2
        self.rows = rows  # [segment]
        self.support = rows  # [segment]: what min_rows counts. A subclass may count only a class's rows
        self.bounds = query.metric.low, query.metric.high
        self.counts_positives = False  # whether `support` counts a class's positives, and not all rows
        self.is_scalar = False  # the user gave one number, such as a model's size, so rows add no noise
        self.average: str | None = None  # as a message names it, such as "macro"
        self._values: dict[int, Array] = {}  # a cache, by side

    @abstractmethod
    def compute(self, side: int) -> Array:
        """Return one model's value in each segment."""

    @abstractmethod
    def why_undefined(self, segment: int, side: int) -> NoValue | None:
        """Return why a segment that has rows has no value. None means that only overflow can explain it."""

    @abstractmethod
    def row_interval(self, contrast: int, confidence: float) -> Array:
        """Return the interval of a value or a change, where rows are independent."""

    @abstractmethod
    def cluster_weights(self) -> Array:
        """Return [cluster, segment]: each cluster's weight in the value, such as its number of rows."""

    @abstractmethod
    def leave_one_out(self, side: int) -> Array:
        """Return [cluster, segment]: one model's value without that cluster."""

    def cluster_interval(self, jackknife: Jackknife, contrast: int, confidence: float) -> Array:
        """Return the interval of a value or a change, where clusters of rows are independent."""
        if contrast != CHANGE:
            left_out = self.leave_one_out(contrast)
            return jackknife.value_interval(self.values(contrast), left_out, self.bounds, confidence)
        by_side = as_gated(self.query, np.array([self.values(CANDIDATE), self.values(REFERENCE)]))
        new_left_out = as_gated(self.query, self.leave_one_out(CANDIDATE))
        old_left_out = as_gated(self.query, self.leave_one_out(REFERENCE))
        return jackknife.change_interval(new_left_out - old_left_out, by_side, self.bounds, confidence)

    def note(self, segment: int, side: int) -> str:
        """Return what a reader must know to trust the value."""
        return ""

    def counts_text(self, segment: int) -> str:
        """Return the counts behind the value, as in '152 of 183'."""
        return ""

    def is_slow(self) -> bool:
        """Return whether intervals take long to compute, as a custom function's bootstrap can.

        They are then computed only where a verdict rests on them.
        """
        return False

    def values(self, contrast: int = CANDIDATE) -> Array:
        """Return [segment]: a model's values within the metric's bounds, or the change in what gates judge.

        A value that is not finite becomes NaN. So do all of the reference's, if there is no reference.
        """
        if contrast == CHANGE:
            new, old = (as_gated(self.query, self.values(side)) for side in (CANDIDATE, REFERENCE))
            return np.asarray(new - old)
        if contrast not in self._values:
            with np.errstate(all="ignore"):
                values = self.compute(contrast) if contrast < self.sides else np.full(len(self.index), np.nan)
            self._values[contrast] = np.where(np.isfinite(values), np.clip(values, *self.bounds), np.nan)
        return self._values[contrast]

    def for_each_segment(self, contrast: int, compute: Callable[[int], Any], length: int = 2) -> Array:
        """Return [length, segment]: ``compute(segment)`` for each segment that has a value, and else NaN.

        ``compute`` returns ``length`` numbers, which by default are the two ends of an interval.
        """
        numbers = np.full((length, len(self.index)), np.nan)
        for segment in np.flatnonzero(~np.isnan(self.values(contrast))).tolist():
            numbers[:, segment] = compute(segment)
        return numbers


def counted_support(query: MetricQuery, rows: Array, positives: Array) -> Array:
    """Return what ``min_rows`` counts for one class. ``positives`` counts the rows whose truth is that class.

    No prediction enters the count, so a model cannot make a gate skip a slice.
    """
    support: Array = {
        "positives": positives,
        "negatives": rows - positives,
        "rarer class": np.minimum(positives, rows - positives),
        "rows": positives if query.per_class else rows,  # the rows of a class are its positives
    }[query.metric.support]
    return support


class Recipe(NamedTuple):
    """What a pass must collect for a query, and how that then becomes its estimator."""

    statistics: tuple[Statistic[Any], ...]
    build: Callable[[Any], Estimator]  # takes the Evaluation
    remarks: tuple[str, ...] = ()  # what a message must say of how it was measured
    # Even independent rows are dealt into clusters, as the metric's `row_interval` is a jackknife. mAP's is.
    clusters_rows: bool = False
