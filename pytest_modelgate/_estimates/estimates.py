"""The estimates that every rule reads: a metric's values and intervals.

Arrays have one number for each *segment*, which is a slice or, with ``per_class``, a class within a slice.
NaN stands for no number. An interval is an array [2, segment] of lower and upper ends.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .._data.coded import Array
from .._metrics.base import Metric
from .._spec.model import MetricQuery
from .._stats.intervals import absolute_interval, clip_interval
from .segments import SegmentIndex

if TYPE_CHECKING:
    from .estimator import Estimator

# A *side* is one of the first two: the model under test, or its baseline or training rows.
# A *contrast* is what an interval is of: either side's value, or the change between them.
CANDIDATE, REFERENCE, CHANGE = range(3)


class Noise(Enum):
    """Which kinds of noise an interval allows for."""

    ALL = auto()  # that of rows, groups, time and training runs
    # ALL widens a bounded metric's interval for a few wholly wrong groups that the sample may lack: see
    # `Jackknife._shift_by_unseen_groups`. OBSERVED is the same without that. It serves to find a model that
    # has collapsed, which such groups would excuse.
    OBSERVED = auto()
    # `_gates/excuses.py` uses the next two to limit how large a loss a wide interval may excuse.
    WELL_SAMPLED = auto()  # as ALL, but without the noise of groups or time where those are too few to go by
    ROWS = auto()  # that of the rows alone, as if they were independent


@dataclass(frozen=True)
class Estimate:
    """A metric's value and interval. All three are None where it is undefined, and ``note`` says why."""

    value: float | None
    low: float | None = None
    high: float | None = None
    note: str = ""


class NoValue(NamedTuple):
    """Why a segment has no value: the metric is undefined on its rows, or else some input is absent."""

    text: str
    is_undefined: bool = False

    def sentence(self, metric: Metric) -> str:
        """Return the reason in full. ``text`` is a clause if ``is_undefined``, and otherwise a sentence."""
        return f"{metric.name} is undefined: {self.text}." if self.is_undefined else self.text


def as_gated(query: MetricQuery, values: Array) -> Array:
    """Return what gates judge: the absolute value of a signed metric such as bias, and else the value."""
    return np.abs(values) if query.metric.gates_absolute_value else values


class Estimates(ABC):
    """A metric's values in all of a query's segments, for one model or two.

    Each subclass knows one way to get their intervals: from a sample, or as a mean over runs or folds.
    """

    def __init__(self, query: MetricQuery, index: SegmentIndex, by_side: Array, rows: Array) -> None:
        self.query, self.index = query, index
        self.by_side = by_side  # [side, segment], with one row where there is no reference
        self.rows = rows  # [segment]: how many rows it has
        # What follows are defaults, which `adopt_facts` and the subclasses overwrite.
        self.support = rows  # [segment]: what min_rows counts
        self.bounds = query.metric.low, query.metric.high
        self.missing = ""  # why the input gives this metric in no segment at all
        self.average: str | None = None  # as a message names it, such as "macro" or "95% quantile"
        self.remarks: tuple[str, ...] = ()  # what a message must say of how it was measured
        self.counts_positives = False  # whether `support` counts a class's positives, and not all rows
        self.is_scalar = False  # the user gave one number, such as a model's size, so rows add no noise
        self.is_paired = True  # the reference is of the same rows. False where it is the training rows
        self.has_runs = False  # the intervals include the noise of retraining
        self.by_run: Estimates | None = None  # with a segment for each run, where these are means over runs
        self.run_values: tuple[Array, ...] = ()  # each side's [run, segment]
        # For "groups" and "time": the effective number of clusters (Kish), as [segment]. It is NaN for a
        # slice that lies within one group or time, whose interval does not count that kind of noise.
        self.units: dict[str, Array] = {}
        self._intervals: dict[tuple[int, float, Noise], Array] = {}

    def adopt_facts(self, origin: Estimator | Estimates) -> None:
        """Take over what describes the metric from the estimator or the estimates that these come from."""
        self.support, self.bounds, self.average = origin.support, origin.bounds, origin.average
        self.counts_positives, self.is_scalar = origin.counts_positives, origin.is_scalar

    @abstractmethod
    def raw_interval(self, contrast: int, confidence: float, noise: Noise) -> Array:
        """Return a contrast's interval, before it is clipped to the metric's bounds."""

    @abstractmethod
    def why_undefined(self, segment: int, side: int) -> NoValue:
        """Return why one of the models has no value in a segment."""

    def note(self, segment: int, side: int) -> str:
        """Return what a reader must know to trust the value."""
        return ""

    def counts_text(self, segment: int) -> str:
        """Return the counts behind the value, as in '152 of 183'."""
        return ""

    def is_slow(self) -> bool:
        """Return whether an interval is worth its time only where a verdict rests on it."""
        return False

    @property
    def sides(self) -> int:
        return len(self.by_side)

    def values(self, side: int = CANDIDATE) -> Array:
        """Return one model's value in each segment, or NaN if there is no such model."""
        values: Array = self.by_side[side] if side < self.sides else np.full(len(self.index), np.nan)
        return values

    def gated_values(self, side: int = CANDIDATE) -> Array:
        """Return what gates judge, which for a signed metric is its absolute value."""
        return as_gated(self.query, self.values(side))

    def changes(self) -> Array:
        """Return the candidate's gated values less the reference's."""
        with np.errstate(all="ignore"):
            return np.asarray(self.gated_values() - self.gated_values(REFERENCE))

    def of_contrast(self, contrast: int) -> Array:
        """Return the numbers that a contrast's interval lies around."""
        return self.changes() if contrast == CHANGE else self.values(contrast)

    def reason(self, segment: int, side: int = CANDIDATE) -> NoValue:
        """Return why a segment has no value, also where the baseline lacks the metric's input."""
        if side < self.sides or self.missing:
            return self.why_undefined(segment, side)
        # The metric has values for the candidate alone, so the baseline lacks what it reads.
        metric = self.query.metric
        if metric.arrays(self.query.options):  # per-row counts, which a task makes when it reads the rows
            # A baseline stores only the counts of the gates that it had when it was recorded.
            return NoValue(f"there are no counts for {metric.name}, as it was not gated in this way.")
        what = f"value {metric.name}" if metric.uses == "values" else metric.uses
        or_scores = ", and no scores with a cutoff" if "cutoff" in metric.takes else ""
        return NoValue(f"there is no {what}{or_scores}. Give it for both models.")

    def interval(self, confidence: float, contrast: int = CANDIDATE, noise: Noise = Noise.ALL) -> Array:
        """Return a contrast's interval, cut to the metric's bounds and stretched to hold the value."""
        has_only_row_noise = not self.units and not self.has_runs
        if has_only_row_noise:
            noise = Noise.ALL  # every kind then gives the same interval, which is cached once
        key = contrast, confidence, noise
        if key not in self._intervals:
            self._intervals[key] = self._clipped_interval(contrast, confidence, noise)
        return self._intervals[key]

    def _clipped_interval(self, contrast: int, confidence: float, noise: Noise) -> Array:
        values = self.of_contrast(contrast)
        if not self.query.metric.has_interval or np.isnan(values).all():
            return np.full((2, len(values)), np.nan)
        lowest, highest = self.bounds
        span = highest - lowest
        bounds = (-span, span) if contrast == CHANGE else self.bounds
        with np.errstate(all="ignore"):
            return clip_interval(self.raw_interval(contrast, confidence, noise), values, *bounds)

    def gated_interval(self, confidence: float, side: int = CANDIDATE, noise: Noise = Noise.ALL) -> Array:
        """Return the interval of ``gated_values``."""
        interval = self.interval(confidence, side, noise)
        return absolute_interval(interval) if self.query.metric.gates_absolute_value else interval


class GivenNumbers(Estimates):
    """A bare number for each side, such as two accuracies that a user compares. They have no interval."""

    def __init__(self, query: MetricQuery, numbers: Sequence[float], note: str = "") -> None:
        one_segment = SegmentIndex(keys=[()])
        super().__init__(query, one_segment, by_side=np.array(numbers, float)[:, None], rows=np.zeros(1))
        self._note = note

    def raw_interval(self, contrast: int, confidence: float, noise: Noise) -> Array:
        return np.full((2, 1), np.nan)

    def why_undefined(self, segment: int, side: int) -> NoValue:
        # The numbers were checked to be finite, so only their difference can have overflowed.
        return NoValue("the numbers are too large for float64. Rescale them", is_undefined=True)

    def note(self, segment: int, side: int) -> str:
        return self._note


class Unavailable(GivenNumbers):
    """The estimates of a metric that the input does not give.

    ``why`` is the sentence that becomes ``missing``, and by default also what ``why_undefined`` says. A
    ``reason`` replaces the latter, so that the table of metrics can list one as undefined, as where it lacks
    ``pos_label``.
    """

    def __init__(self, query: MetricQuery, why: str, reason: NoValue | None = None) -> None:
        super().__init__(query, [math.nan])
        self.missing = why
        self._reason = reason or NoValue(why)

    def why_undefined(self, segment: int, side: int) -> NoValue:
        return self._reason
