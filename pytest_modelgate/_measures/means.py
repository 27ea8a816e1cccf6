"""Metrics that are functions of means, with intervals by the delta method."""

from __future__ import annotations

import math
from abc import abstractmethod
from itertools import product

import numpy as np

from .._data.coded import Array
from .._formulas import regression
from .._spec.model import Options
from .._spec.registry import Metric
from .._summaries.moments import Moments, term
from .._text import counted
from .intervals import Interval, around, t_score
from .measure import CANDIDATE, REFERENCE, Measure

_FEWEST_ROWS = 3
_FEWEST_ROWS_WITHOUT_SPREAD = 30
_LOPSIDED = 0.4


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
        # Losses are skewed, so the interval is made on a log scale. A sample tends to lack the rare large
        # ones, so the worse end has the degrees of freedom of a variance of gamma-distributed losses. The
        # better end does not, or one huge loss would hide what all the other rows prove.
        freedom = 1 / (1 / (rows - 1) + 3 * self._spread(side) ** 2)
        steps = -t_score(confidence, rows - 1), t_score(confidence, freedom)
        low, high = sorted(
            best + (value - best) * math.exp(min(step * error / abs(value - best), 100.0)) for step in steps
        )
        return low, high

    def _spread(self, side: int) -> float:
        """The standard error of the mean loss, as a share of it. Near 1, one row has nearly all the loss."""
        position, totals = self._positions(side)[0], self.moments().totals
        loss = np.zeros(len(totals))
        loss[position], loss[0] = 1 / totals[position], -1 / totals[0]
        found = self._error(loss)
        return found[0] if found else 0.0

    def _despite_outliers(self, paired: tuple[float, float], confidence: float) -> Interval:
        """A few huge losses widen an even interval both ways, but cannot make their model look better."""
        lopsided = [self._spread(side) > _LOPSIDED for side in (CANDIDATE, REFERENCE)]
        if not any(lopsided) or (apart := super()._change(confidence)) is None:
            return paired
        at_low, at_high = lopsided[::-1] if self.metric.greater_is_better else lopsided
        low = max(paired[0], apart[0]) if at_low else paired[0]
        high = min(paired[1], apart[1]) if at_high else paired[1]
        return low, high

    def _change(self, confidence: float) -> Interval:
        new, old = self.value(), self.value(REFERENCE)
        new_slopes, old_slopes = self._slopes(CANDIDATE), self._slopes(REFERENCE)
        difference = self._symmetric(new - old, new_slopes - old_slopes, confidence)
        if difference is None or not self.metric.signed:
            return difference and self._despite_outliers(difference, confidence)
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
