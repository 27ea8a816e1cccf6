"""Regression metrics. The functions of ``rows`` are terms, which give one number for each row.

``rows.error`` is the prediction less the truth. Terms and formulas may divide by zero: their callers silence
NumPy's warnings, and take a value that is not finite for undefined.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from functools import partial
from typing import Any

from .._common.text import counted
from .arrays import np
from .base import CENTRED, MeanMetric, Options, Term, TermInputs


def error(rows: TermInputs) -> Any:
    return rows.error


def absolute_error(rows: TermInputs) -> Any:
    return rows.absolute_error


def absolute_truth(rows: TermInputs) -> Any:
    return rows.absolute_truth


def squared_error(rows: TermInputs) -> Any:
    return np.square(rows.error)


def relative_error(rows: TermInputs) -> Any:
    return rows.absolute_error / rows.absolute_truth


def symmetric_error(rows: TermInputs) -> Any:
    """Return ``abs(error) / (abs(truth) + abs(predicted))``, the term of SMAPE."""
    scale = np.abs(rows.predicted)
    scale += rows.absolute_truth
    if scale.min() == 0:
        scale[scale == 0] = 1  # 0 predicted for 0 is no error
    return np.divide(rows.absolute_error, scale, out=scale)


def squared_log_error(rows: TermInputs) -> Any:
    """Return ``(log(1 + predicted) - log(1 + truth)) ** 2``, or NaN where either is -1 or less."""
    # The difference of the logs has the size log1p(abs(error) / (1 + the smaller of the two)).
    # That takes one logarithm, and keeps the digits of a small error.
    divisor = np.minimum(rows.truth, rows.predicted)
    divisor += 1
    if divisor.min() <= 0:
        divisor[divisor <= 0] = np.nan
    ratio = np.divide(rows.absolute_error, divisor, out=divisor)
    log_error = np.log1p(ratio, out=ratio)
    return np.square(log_error, out=log_error)


def pinball(rows: TermInputs, quantile: float) -> Any:
    return np.maximum(-quantile * rows.error, (1 - quantile) * rows.error)


def _r2(mse: Any, mean: Any, mean_square: Any) -> Any:
    """Return R² from the mean squared error, and the mean and mean square of the centred truth."""
    return 1 - mse / (mean_square - mean * mean)


def _adjusted_r2(r2: Any, row_count: Any, options: Options) -> Any:
    dof = row_count - (options.n_features or 0) - 1
    return 1 - (1 - r2) * (row_count - 1) / np.where(dof > 0, dof, np.nan)


def _why_no_r2(means: Sequence[float], row_count: int, options: Options) -> str:
    """Return why R² is undefined, given the means that ``_r2`` takes."""
    if not all(map(math.isfinite, means)):
        return ""  # with no reason from the metric, the estimator reports an overflow
    _, mean, mean_square = means
    if mean_square <= mean * mean:
        return "the truth is constant, so there is no variance to explain. Use rmse or mae"
    # Otherwise R² itself is defined, so it is adjusted_r2 that has no degrees of freedom left.
    features = counted(options.n_features or 0, "feature")
    return f"{counted(row_count, 'row')} are too few for {features}. Use r2"


def _root(mean: Any) -> Any:
    """Return the square root. Naming ``np.sqrt`` in the table below would import NumPy at once."""
    return np.sqrt(mean)


_error_metric = partial(MeanMetric, greater_is_better=False, high=math.inf, tasks=("regression",))
_error_in_unit = partial(_error_metric, in_unit_of_truth=True)
_r2_metric = partial(
    MeanMetric,
    greater_is_better=True,
    low=-math.inf,
    tasks=("regression",),
    terms=(Term(squared_error), *CENTRED),
    formula=_r2,
    undefined=_why_no_r2,
    noise="squared loss",
)

METRICS = (
    _error_in_unit(
        "mse", "Mean squared error, in squared units", terms=(Term(squared_error),), noise="squared loss"
    ),
    _error_in_unit(
        "rmse",
        "Typical error, with large errors counting more",
        terms=(Term(squared_error),),
        formula=_root,
        noise="squared loss",
    ),
    _error_metric(
        "rmsle",
        "Typical error on a log scale, so ratios count",
        terms=(Term(squared_log_error),),
        formula=_root,
        undefined="the truth or the predictions hold a negative value of -1 or less. Clip them, or use rmse",
        noise="squared loss",
    ),
    _error_in_unit("mae", "Mean size of an error", terms=(Term(absolute_error),)),
    _error_metric(
        "mape",
        "Mean error as a share of each true value",
        unit="%",
        terms=(Term(relative_error),),
        formula=lambda relative_error: 100 * relative_error,
        undefined="the truth holds a zero. Use wape, smape or mae",
    ),
    _error_metric(
        "smape",
        "Mean error as a share of truth and prediction alike",
        unit="%",
        high=200.0,
        terms=(Term(symmetric_error),),
        formula=lambda symmetric_error: 200 * symmetric_error,  # in percent of the mean of the two sizes
    ),
    _error_metric(
        "wape",
        "Total error as a share of the total truth",
        unit="%",
        terms=(Term(absolute_error), Term(absolute_truth, of_truth=True)),
        formula=lambda absolute_error, absolute_truth: 100 * absolute_error / absolute_truth,
        undefined="the truth is zero in every row. Use mae",
    ),
    # Shuffled predictions are independent of the truth, so the MSE becomes the sum of the two variances.
    # Those of a least-squares fit have R² times the truth's variance, so R² turns into -R².
    _r2_metric("r2", "Share of the truth's variance that the model explains", when_shuffled=operator.neg),
    _r2_metric(
        "adjusted_r2", "R² less a penalty for each feature", needs=("n_features",), adjusted=_adjusted_r2
    ),
    _error_in_unit(
        "bias",
        "Mean of prediction minus truth; above 0 runs high",
        low=-math.inf,
        gates_absolute_value=True,
        terms=(Term(error),),
        noise="even",
    ),
    _error_in_unit(
        "max_error",
        "The largest single error",
        terms=(Term(absolute_error, is_max=True),),
        has_interval=False,
    ),
    _error_in_unit(
        "pinball",
        "Loss of a forecast of one quantile",
        needs=("quantile",),
        terms=(Term(pinball, option="quantile"),),
    ),
)
