"""Users' own metrics, which are called on rows and get their intervals from a bootstrap."""

from __future__ import annotations

import inspect
import math
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from .._data.coded import Array
from .._errors import InputError
from .._spec.registry import Metric
from .._text import quoted
from .intervals import Interval, from_draws
from .measure import REFERENCE, Measure

_RESAMPLES = 500
_MOST_RESAMPLED_ROWS = 20_000
_FEWEST_ROWS = 10


class CustomMeasure(Measure):
    def __init__(self, metric: Metric, truth: Array, outputs: Sequence[Array], weights: Array | None) -> None:
        super().__init__(metric, len(truth), len(outputs))
        self._truth, self._outputs, self._weights = truth, outputs, weights
        self._draws: dict[int, Array] = {}

    def _call(self, side: int, rows: Array) -> Any:
        """Indexing copies, so the function cannot change the user's input."""
        assert self.metric.function is not None
        weights = {} if self._weights is None else {"sample_weight": self._weights[rows]}
        return self.metric.function(self._truth[rows], self._outputs[side][rows], **weights)

    def _check_signature(self) -> None:
        assert self.metric.function is not None
        weights = {} if self._weights is None else {"sample_weight": None}
        try:
            with suppress(ValueError):  # a compiled function may not tell its signature
                inspect.signature(self.metric.function).bind(None, None, **weights)
        except TypeError as error:
            call = f"(y_true, {self.metric.uses}{', sample_weight=' if weights else ''})"
            raise InputError(
                f"the function of metric {quoted(self.metric.name)} must take {call}: {error}. "
                "Change its parameters."
            ) from None

    def _value(self, side: int) -> float:
        if self._weights is not None and not self._weights.any():
            raise self.no_weight()
        self._check_signature()
        returned = self._call(side, np.arange(len(self._truth)))
        if not math.isfinite(value := _as_float(returned)):
            raise self.undefined(
                f"its function returned {quoted(returned)}, and must return one finite number"
            )
        return value

    def _resampled(self, side: int) -> Array:
        """Both sides draw the same rows.

        Beyond a size, samples are smaller and their spread is scaled down.
        """
        if side not in self._draws:
            random, rows = np.random.default_rng(0), len(self._truth)
            drawn = min(rows, _MOST_RESAMPLED_ROWS)
            draws = np.full(_RESAMPLES, np.nan)
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                for index in range(_RESAMPLES if rows >= _FEWEST_ROWS else 0):
                    try:
                        draws[index] = _as_float(self._call(side, random.integers(rows, size=drawn)))
                    except Exception:  # a resample may lack a class that the function needs
                        continue
            if drawn < rows and np.isfinite(draws).any():
                draws = self._rescaled(side, draws, drawn / rows)
            self._draws[side] = draws
        return self._draws[side]

    def _rescaled(self, side: int, draws: Array, share: float) -> Array:
        value, centre = self.value(side), float(np.nanmedian(draws))
        spread = float(np.nanstd(draws))
        # A total, unlike a mean, shrinks with the sample, and its spread must grow back with it.
        is_total = abs(centre - value) > spread and abs(centre / share - value) <= spread / share
        return value + (draws - centre) * math.sqrt(1 / share if is_total else share)

    def _interval(self, confidence: float, side: int) -> Interval:
        interval = from_draws(self._resampled(side), confidence)
        # Resamples of a perfect sample are all perfect, which proves nothing.
        return interval if interval and interval[0] < interval[1] else None

    def _change(self, confidence: float) -> Interval:
        interval = from_draws(self._resampled(0) - self._resampled(REFERENCE), confidence)
        return interval if interval and (interval[0] < interval[1] or self.interval(confidence)) else None


def _as_float(value: Any) -> float:
    try:
        return math.nan if isinstance(value, str) or np.ndim(value) else float(value)
    except (TypeError, ValueError):
        return math.nan
