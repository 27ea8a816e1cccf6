"""A regression that is broken on purpose. In a row that the audit damages, it predicts zero."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ..._common.text import percent
from ..._data.batch import Output
from ..._data.coded import Array
from ..faults import Faults


class RegressionFaults(Faults):
    """The broken regressors of an audit. Their empty answer is 0."""

    @property
    def empty_words(self) -> str:
        return "predicts 0"

    def empty_predictions(self) -> Output:
        return self._always(0.0)

    def constant_predictions(self) -> Iterator[tuple[str, Output]]:
        batch = self.memory.batch
        truth = batch.truth.numbers.astype(np.float64)
        truth_varies = np.ptp(truth, axis=0).any()
        if truth_varies:  # else a constant is the right answer
            # No constant has a lower RMSE than the mean, or a lower MAE than the median.
            yield (
                "always predicts the truth's mean",
                self._always(np.average(truth, axis=0, weights=batch.weights)),
            )
            weights = np.ones(truth.shape)
            if batch.weights is not None:
                weights = (weights.T * batch.weights).T  # a row's weight, for each of its outputs
            yield "always predicts the truth's median", self._always(_quantile(truth, weights, 0.5))
            yield from self._best_for_gates(truth, weights)
        if truth.any():  # else 0 is the right answer
            yield "always predicts 0", self._always(0.0)

    def _best_for_gates(self, truth: Array, weights: Array) -> Iterator[tuple[str, Output]]:
        """Yield the constants with the lowest pinball loss and the lowest MAPE, where those are gated."""
        quantiles = {query.options.quantile for query in self.gated if query.metric.name == "pinball"}
        for quantile in sorted(filter(None, quantiles)):  # only settles the type: pinball needs a quantile
            best = _quantile(truth, weights, quantile)
            yield f"always predicts the truth's {percent(quantile)} quantile", self._always(best)
        is_mape_defined = truth.all()  # a zero in the truth leaves it undefined
        if any(query.metric.name == "mape" for query in self.gated) and is_mape_defined:
            # MAPE is an MAE in which each row weighs 1 / |truth|, so the median by that weight is best.
            best = _quantile(truth, weights / np.abs(truth), 0.5)
            yield "always predicts the number with the lowest MAPE", self._always(best)

    def _always(self, numbers: Any) -> Output:
        """Return the output with this number in every row, or with one for each of several outputs."""
        if (predicted := self.today.y_pred) is None:
            return self.today  # the model has only values, and no predictions to replace
        return self.with_labels(
            self.today, replace(predicted, data=np.full(predicted.numbers.shape, numbers))
        )


def _quantile(truth: Array, weights: Array, share: float) -> Array:
    """Return each output's smallest truth that has this share of the weight at or below it.

    ``truth`` and ``weights`` are both [row] or [row, output].
    """
    order = np.argsort(truth, axis=0)
    weight_so_far = np.cumsum(np.take_along_axis(weights, order, axis=0), axis=0)
    first = np.argmax(weight_so_far >= share * weight_so_far[-1], axis=0, keepdims=True)
    return np.asarray(np.take_along_axis(truth, np.take_along_axis(order, first, axis=0), axis=0)[0])


FAULTS = RegressionFaults
