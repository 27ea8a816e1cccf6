"""Metrics of predicted labels. Classes lie along the last axis, and resamples along any before it."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._data.coded import Array
from .._spec.model import Options
from .._spec.registry import Metric
from .._summaries.confusion import Margins


class Outcomes(NamedTuple):
    tp: Array
    fp: Array
    fn: Array
    tn: Array


# The metrics that are a share: what counts towards it, and what makes up the rest.
SHARES = {
    "precision": ("tp", "fp"),
    "recall": ("tp", "fn"),
    "specificity": ("tn", "fp"),
    "fpr": ("fp", "tn"),
    "fnr": ("fn", "tp"),
    "npv": ("tn", "fn"),
}
_NO_POSITIVE = "the truth has no positive row"
_NO_NEGATIVE = "the truth has no negative row"
UNDEFINED = {
    "precision": "no row was predicted positive",
    "npv": "no row was predicted negative",
    "recall": _NO_POSITIVE,
    "fnr": _NO_POSITIVE,
    "specificity": _NO_NEGATIVE,
    "fpr": _NO_NEGATIVE,
    **dict.fromkeys(["f1", "fbeta"], "neither the truth nor the predictions have a positive row"),
    "kappa": "the truth and the predictions are all one class",
    "mcc": "the truth or the predictions are all one class",
}


def of_each_class(name: str, counts: Margins | Outcomes, options: Options) -> Array:
    """NaN where a class's value is undefined."""
    if name in SHARES:
        hits, misses = (getattr(counts, cell) for cell in SHARES[name])
    else:
        recall_weight = (options.beta or 1.0) ** 2 if name == "fbeta" else 1.0
        hits, misses = (1 + recall_weight) * counts.tp, recall_weight * counts.fn + counts.fp
    values: Array = hits / (hits + misses)
    return values


def averaged(metric: Metric, margins: Margins, options: Options, average: str, present: Array) -> Any:
    """Over the classes that are ``present``, where an undefined value counts as the worst."""
    if average == "micro":
        # Every wrong prediction is a false positive of something, whether or not that class is present.
        tp, fn, tn = (cells[..., present].sum(axis=-1) for cells in (margins.tp, margins.fn, margins.tn))
        return of_each_class(metric.name, Outcomes(tp, fn, fn, tn), options)
    values = of_each_class(metric.name, margins, options)[..., present]
    values = np.where(np.isnan(values), 0.0 if metric.greater_is_better else 1.0, values)
    if average == "macro":
        return values.mean(axis=-1)
    support = (margins.tp + margins.fn)[..., present]
    return (values * support).sum(axis=-1) / support.sum(axis=-1)


def accuracy(margins: Margins, options: Options) -> Any:
    return margins.tp.sum(axis=-1) / margins.total[..., 0]


def _shares(margins: Margins) -> tuple[Array, Array]:
    true, predicted = margins.tp + margins.fn, margins.tp + margins.fp
    return true / true.sum(axis=-1, keepdims=True), predicted / predicted.sum(axis=-1, keepdims=True)


def _disagreement(first: Array, second: Array) -> Any:
    """The chance that classes drawn at random by these two sets of shares differ."""
    return (first * (1 - second)).sum(axis=-1)


def kappa(margins: Margins, options: Options) -> Any:
    true, predicted = _shares(margins)
    if options.weights == "linear":
        below_true, below_predicted = (np.cumsum(shares, axis=-1)[..., :-1] for shares in (true, predicted))
        observed = margins.distance(1)
        expected = _disagreement(below_true, below_predicted) + _disagreement(below_predicted, below_true)
    elif options.weights == "quadratic":
        positions = np.arange(true.shape[-1], dtype=float)
        offsets = positions - (true @ positions)[..., None]
        observed, expected = margins.distance(2), ((true + predicted) * offsets**2).sum(axis=-1)
    else:
        observed, expected = margins.fn.sum(axis=-1), _disagreement(true, predicted)
    return 1 - observed / margins.total[..., 0] / expected


def mcc(margins: Margins, options: Options) -> Any:
    true, predicted = _shares(margins)
    covariance = _disagreement(true, predicted) - margins.fn.sum(axis=-1) / margins.total[..., 0]
    scale = np.sqrt(_disagreement(true, true) * _disagreement(predicted, predicted))
    return covariance / np.where(scale > 0, scale, np.nan)


OF_WHOLE_TABLE = {"accuracy": accuracy, "kappa": kappa, "mcc": mcc}
