"""Metrics that are functions of means, with intervals by the delta method."""

from __future__ import annotations

import math
from abc import abstractmethod
from itertools import product

import numpy as np

from .._formulas import regression
from .._inputs.coded import Array
from .._spec.model import Options
from .._spec.registry import Metric
from .._summaries.moments import Moments, term
from .._text import counted
from .intervals import Interval, around, t_score
from .measure import CANDIDATE, REFERENCE, Measure

_FEWEST_ROWS = 3
_FEWEST_ROWS_WITHOUT_SPREAD = 30


class MeanMeasure(Measure):
    @abstractmethod
    def moments(self) -> Moments: ...

    @abstractmethod
    def formula(self) -> regression.Formula: ...

    def _positions(self, side: int) -> list[int]:
        return [self.moments().terms.index(term(name, side)) for name in self.formula().terms]

    def _value(self, side: int) -> float:
        totals = self.moments().totals
        return float(self.formula().function(*totals[self._positions(side)] / totals[0]))

    def _slopes(self, side: int) -> Array:
        """A row moves the value by its weight times its terms times these."""
        totals, positions = self.moments().totals, self._positions(side)
        means = totals[positions] / totals[0]
        # A tiny imaginary step gives each derivative exactly, with no subtraction.
        steps = 1e-20 * np.where(means == 0, 1e-30, np.abs(means))
        gradient = np.imag(self.formula().function(*means[:, None] + 1j * np.diag(steps))) / steps
        slopes = np.zeros(len(totals))
        slopes[positions], slopes[0] = gradient, -gradient @ means
        return slopes / float(totals[0])

    def _error(self, slopes: Array) -> tuple[float, float] | None:
        """The standard error and the effective number of rows."""
        moments, used = self.moments(), np.flatnonzero(slopes)
        assert moments.products is not None
        rows = float(moments.totals[0] ** 2 / moments.products[0, 0])
        products = moments.products[np.ix_(used, used)]
        variance = float(slopes[used] @ products @ slopes[used])
        if (
            variance
            <= 1e-14 * float(np.abs(slopes[used]) @ np.abs(products) @ np.abs(slopes[used]))
            < math.inf
        ):
            # A few equal errors do not show that all errors are equal.
            return (0.0, rows) if rows >= _FEWEST_ROWS_WITHOUT_SPREAD - 1e-9 else None
        if not (rows >= _FEWEST_ROWS - 1e-9 and math.isfinite(variance)):
            return None
        return math.sqrt(variance * rows / (rows - 1)), rows

    def _symmetric(self, value: float, slopes: Array, confidence: float) -> Interval:
        found = self._error(slopes)
        return found and around(value, t_score(confidence, found[1] - 1) * found[0])

    def _interval(self, confidence: float, side: int) -> Interval:
        value, slopes = self.value(side), self._slopes(side)
        best = self.metric.high if self.metric.greater_is_better else 0.0
        if self.metric.signed or value == best:
            return self._symmetric(value, slopes, confidence)
        if (found := self._error(slopes)) is None:
            return None
        error, rows = found
        # Losses are skewed, so the interval is even on a log scale. Their spread is itself uncertain: the
        # degrees of freedom are those of a variance of gamma-distributed losses with this much spread.
        loss = np.zeros(len(slopes))
        position, totals = self._positions(side)[0], self.moments().totals
        loss[position], loss[0] = 1 / totals[position], -1 / totals[0]
        spread = (self._error(loss) or found)[0]
        freedom = 1 / (1 / (rows - 1) + 3 * spread**2)
        factor = math.exp(min(t_score(confidence, freedom) * error / abs(value - best), 100.0))
        low, high = sorted([best + (value - best) / factor, best + (value - best) * factor])
        return low, high

    def _change(self, confidence: float) -> Interval:
        new, old = self.value(), self.value(REFERENCE)
        new_slopes, old_slopes = self._slopes(CANDIDATE), self._slopes(REFERENCE)
        difference = self._symmetric(new - old, new_slopes - old_slopes, confidence)
        if not self.metric.signed or difference is None:
            return difference
        if (total := self._symmetric(new + old, new_slopes + old_slopes, confidence)) is None:
            return None
        # |new| - |old| has kinks, but its extremes lie at the corners of (new - old, new + old).
        corners = [(abs(plus + minus) - abs(plus - minus)) / 2 for minus, plus in product(difference, total)]
        return min(corners), max(corners)


class RegressionMeasure(MeanMeasure):
    def __init__(self, metric: Metric, options: Options, moments: Moments) -> None:
        super().__init__(metric, moments.rows, len(moments.largest_errors))
        self._moments, self._n_features = moments, options.n_features or 0

    def moments(self) -> Moments:
        return self._moments

    def formula(self) -> regression.Formula:
        if self.metric.name == "adjusted_r2":
            return regression.adjusted_r2(self._moments.counted_rows, self._n_features)
        return regression.FORMULAS[self.metric.name]

    def _value(self, side: int) -> float:
        moments, name = self._moments, self.metric.name
        if not moments.counted_rows:
            raise self.no_weight()
        if name == "max_error":
            return moments.largest_errors[side]
        if name in ("r2", "adjusted_r2") and moments.truth_range[0] == moments.truth_range[1]:
            raise self.undefined("the truth is constant, so there is no variance to explain. Use rmse or mae")
        if name == "adjusted_r2" and moments.counted_rows <= self._n_features + 1:
            rows, features = counted(moments.counted_rows, "row"), counted(self._n_features, "feature")
            raise self.undefined(f"{rows} are too few for {features}. Use r2")
        value = super()._value(side)
        if not math.isfinite(value) and name in regression.UNDEFINED:
            raise self.undefined(regression.UNDEFINED[name])
        return value if np.isfinite(moments.totals[self._positions(side)]).all() else math.nan

    def _interval(self, confidence: float, side: int) -> Interval:
        return None if self.metric.name == "max_error" else super()._interval(confidence, side)

    def _change(self, confidence: float) -> Interval:
        return None if self.metric.name == "max_error" else super()._change(confidence)

    def tally(self) -> str:
        if self.metric.signed and self.value():
            return f"predictions run {'high' if self.value() > 0 else 'low'}"
        return ""
