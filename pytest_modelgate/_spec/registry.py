"""Every metric's facts. Validation, reports, the schema and the invariance tests all read them here."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from .._errors import InputError
from .._text import quoted, suggestion

Family = Literal["regression", "labels", "scores", "custom"]
Task = Literal["classification", "regression"]


@dataclass(frozen=True)
class Metric:
    name: str
    meaning: str
    family: Family
    greater_is_better: bool
    low: float = 0.0
    high: float = 1.0
    unit: str = ""
    aliases: tuple[str, ...] = ()
    by_class: bool = False  # has a value for each class, so it takes `average` and `per_class`
    support: Literal["rows", "positives", "negatives", "rarer class"] = "rows"  # what `min_rows` counts
    option: str | None = None  # the one option that only this metric takes
    needs_option: bool = False
    signed: bool = False  # gates judge its distance from zero
    uses: Literal["y_pred", "y_score"] = "y_pred"
    function: Callable[..., Any] | None = None

    @property
    def task(self) -> Task | None:
        if self.family == "custom":
            return "classification" if self.uses == "y_score" else None
        return "regression" if self.family == "regression" else "classification"

    @property
    def gated_range(self) -> tuple[float, float]:
        return (0.0 if self.signed else self.low), self.high


_error = partial(Metric, family="regression", greater_is_better=False, high=math.inf)
_fit = partial(Metric, family="regression", greater_is_better=True, low=-math.inf)
_agreement = partial(Metric, family="labels", greater_is_better=True)
_rate = partial(Metric, family="labels", greater_is_better=True, by_class=True)
_rank = partial(Metric, family="scores", uses="y_score", greater_is_better=True, by_class=True)
_loss = partial(Metric, family="scores", uses="y_score", greater_is_better=False)

BUILT_IN = {
    metric.name: metric
    for metric in (
        _error("mse", "Mean squared error, in squared units"),
        _error("rmse", "Typical error, with large errors counting more"),
        _error("rmsle", "Typical error on a log scale, so ratios count"),
        _error("mae", "Mean size of an error"),
        _error("mape", "Mean error as a share of each true value", unit="%"),
        _error("smape", "Mean error as a share of truth and prediction alike", unit="%", high=200.0),
        _error("wape", "Total error as a share of the total truth", unit="%"),
        _fit("r2", "Share of the truth's variance that the model explains"),
        _fit("adjusted_r2", "R² less a penalty for each feature", option="n_features", needs_option=True),
        _error("bias", "Mean of prediction minus truth; above 0 runs high", low=-math.inf, signed=True),
        _error("max_error", "The largest single error"),
        _agreement("accuracy", "Share of rows predicted right"),
        _agreement("balanced_accuracy", "Mean recall, with every class counting the same"),
        _rate("precision", "Share of predicted positives that are right", support="positives"),
        _rate("recall", "Share of positives found", support="positives", aliases=("sensitivity", "tpr")),
        _rate("specificity", "Share of negatives left alone", support="negatives", aliases=("tnr",)),
        _rate("fpr", "Share of negatives flagged by mistake", support="negatives", greater_is_better=False),
        _rate("fnr", "Share of positives missed", greater_is_better=False),
        _rate("npv", "Share of predicted negatives that are right"),
        _rate("f1", "Harmonic mean of precision and recall", support="positives"),
        _rate(
            "fbeta",
            "Like F1, with recall counting beta times as much",
            support="positives",
            option="beta",
            needs_option=True,
        ),
        _agreement("kappa", "Agreement beyond chance; 0 is guessing", low=-1.0, option="weights"),
        _agreement("mcc", "Correlation of prediction and truth; 0 is guessing", low=-1.0),
        _rank(
            "roc_auc", "Chance that a positive outscores a negative", support="rarer class", aliases=("auc",)
        ),
        _rank("average_precision", "Precision averaged over every cutoff"),
        _loss("log_loss", "Penalty for confident wrong probabilities", high=math.inf),
        _loss("brier", "Mean squared error of the probabilities", high=2.0),
    )
}
ALIASES = {alias: metric.name for metric in BUILT_IN.values() for alias in metric.aliases}
CUSTOM: dict[str, Metric] = {}
# For two numbers of no named metric, where only the size of their difference can be judged.
BARE_SCORE = Metric("score", "A score of your own", "custom", True, -math.inf, math.inf)


def metric_names() -> list[str]:
    return list(dict.fromkeys([*BUILT_IN, *ALIASES, *CUSTOM]))


def known_metric(name: str) -> Metric | None:
    return CUSTOM.get(name) or BUILT_IN.get(ALIASES.get(name, name))


def find_metric(name: object) -> Metric:
    metric = known_metric(name) if isinstance(name, str) else None
    if metric is None:
        raise InputError(f"unknown metric {quoted(name)}. {suggestion(name, metric_names())}")
    return metric


def register_metric(
    name: str,
    function: Callable[..., Any],
    *,
    greater_is_better: bool,
    uses: Literal["y_pred", "y_score"] = "y_pred",
) -> None:
    """Add a metric of your own. Call this in the root ``conftest.py`` or in a plugin.

    ``function(y_true, y_pred)`` gets arrays of the original values (the scores, with ``uses="y_score"``),
    and ``sample_weight=`` when there are weights. The first line of its docstring explains it in the report.
    """
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w.@-]*", name):
        raise InputError(f"name must be a word such as 'fraud_cost', not {quoted(name)}.")
    if not callable(function):
        raise InputError(f"function must be callable as function(y_true, y_pred), not {quoted(function)}.")
    if not isinstance(greater_is_better, bool):
        raise InputError(f"greater_is_better must be True or False, not {quoted(greater_is_better)}.")
    if uses not in ("y_pred", "y_score"):
        raise InputError(f"uses must be 'y_pred' or 'y_score', not {quoted(uses)}.")
    documented = function.__doc__ if hasattr(function, "__name__") else None
    meaning = (documented or "").strip().partition("\n")[0].rstrip(".") or "Your own metric"
    CUSTOM[name] = Metric(
        name, meaning, "custom", greater_is_better, -math.inf, math.inf, uses=uses, function=function
    )
