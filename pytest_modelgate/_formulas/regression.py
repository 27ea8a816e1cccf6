"""Metrics that are functions of weighted means of per-row terms."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class Formula(NamedTuple):
    """``function`` takes the terms' means. It must work on complex arrays, which give its gradient."""

    terms: tuple[str, ...]
    function: Callable[..., Any]


def mean(value: Any) -> Any:
    return value


def r2(square: Any, centred: Any, centred_square: Any) -> Any:
    return 1 - square / (centred_square - centred * centred)


_R2 = Formula(("square", "centred", "centred_square"), r2)
FORMULAS = {
    "mse": Formula(("square",), mean),
    "rmse": Formula(("square",), np.sqrt),
    "rmsle": Formula(("log_square",), np.sqrt),
    "mae": Formula(("absolute",), mean),
    "mape": Formula(("relative",), lambda relative: 100 * relative),
    "smape": Formula(("symmetric",), lambda symmetric: 200 * symmetric),
    "wape": Formula(("absolute", "size"), lambda absolute, size: 100 * absolute / size),
    "r2": _R2,
    "adjusted_r2": _R2,
    "bias": Formula(("error",), mean),
    "max_error": Formula(("largest",), mean),
}


def adjusted_r2(rows: int, n_features: int) -> Formula:
    penalty = (rows - 1) / (rows - n_features - 1)
    return Formula(_R2.terms, lambda *means: 1 - penalty * (1 - r2(*means)))


UNDEFINED = {
    "rmsle": "the truth or the predictions hold a negative value. Clip them at 0, or use rmse",
    "mape": "the truth holds a zero. Use wape, smape or mae",
    "wape": "the truth is zero in every row. Use mae",
}
