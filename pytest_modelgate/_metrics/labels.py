"""Metrics of predicted labels, as formulas of confusion counts."""

from __future__ import annotations

from functools import partial
from typing import Any

from .arrays import Array, np
from .base import LABEL_TASKS, SINGLE_LABEL_TASKS, ClassCounts, ConfusionMetric, Options, zero


def _share(hit: str, miss: str, counts: ClassCounts, options: Options) -> Any:
    """Return ``hit / (hit + miss)`` as [..., class], where both name a count such as "tp"."""
    hits = getattr(counts, hit)
    return hits / (hits + getattr(counts, miss))


def _f_score(counts: ClassCounts, beta: float) -> Any:
    hits = (1 + beta**2) * counts.tp
    return hits / (hits + beta**2 * counts.fn + counts.fp)


def _class_shares(counts: ClassCounts) -> tuple[Array, Array]:
    """Return each class's share of the truth and of the predictions, both as [..., class]."""
    true, predicted = counts.tp + counts.fn, counts.tp + counts.fp
    return true / true.sum(axis=-1, keepdims=True), predicted / predicted.sum(axis=-1, keepdims=True)


def _disagreement(first: Array, second: Array) -> Any:
    """Return the sum of ``first * (1 - second)`` over the last axis.

    For two sets of class shares, that is the chance that a class drawn from one differs from the other's.
    """
    return np.einsum("...i,...i", first, 1 - second)


def _wrong_rows(counts: ClassCounts) -> Any:
    """Return the weight of the rows that were predicted wrong. Each is a miss of exactly one class."""
    return counts.fn.sum(axis=-1)


def _kappa(counts: ClassCounts, options: Options) -> Any:
    """Return Cohen's kappa, or with ``options.weights`` the weighted kappa (Cohen 1968)."""
    true, predicted = _class_shares(counts)
    if options.weights == "linear":
        # The distance of two classes is the number of boundaries between them. So the distance by chance
        # is the sum, over boundaries, of the chance that truth and prediction lie on opposite sides.
        below_true, below_predicted = (np.cumsum(shares, axis=-1)[..., :-1] for shares in (true, predicted))
        observed = counts.distance(power=1)
        expected = _disagreement(below_true, below_predicted) + _disagreement(below_predicted, below_true)
    elif options.weights == "quadratic":
        positions = np.arange(true.shape[-1], dtype=float)
        # Measured from the truth's mean, the squared distance by chance has no cross term.
        offsets = positions - (true @ positions)[..., None]
        observed = counts.distance(power=2)
        expected = ((true + predicted) * offsets**2).sum(axis=-1)
    else:
        observed = _wrong_rows(counts)
        expected = _disagreement(true, predicted)
    observed_per_row = observed / counts.total[..., 0]  # `expected` is for one row already
    return 1 - observed_per_row / expected


def _mcc(counts: ClassCounts, options: Options) -> Any:
    """Return the Matthews correlation coefficient, in Gorodkin's (2004) form for any number of classes."""
    true, predicted = _class_shares(counts)
    error_rate = _wrong_rows(counts) / counts.total[..., 0]
    error_rate_by_chance = _disagreement(true, predicted)
    covariance = error_rate_by_chance - error_rate
    scale = np.sqrt(_disagreement(true, true) * _disagreement(predicted, predicted))
    return covariance / np.where(scale > 0, scale, np.nan)


_metric = partial(
    ConfusionMetric, greater_is_better=True, tasks=SINGLE_LABEL_TASKS, takes=("pos_label", "cutoff")
)
_per_class_metric = partial(_metric, tasks=LABEL_TASKS, by_class=True)
_f_metric = partial(
    _per_class_metric,
    support="positives",
    undefined="neither the truth nor the predictions have a positive row",
)


def _rate(name: str, meaning: str, hit: str, miss: str, undefined: str, **properties: Any) -> ConfusionMetric:
    """Return a metric that is ``hit / (hit + miss)`` for each class."""
    formula = partial(_share, hit, miss)
    return _per_class_metric(
        name, meaning, formula=formula, share=((hit,), (miss,)), undefined=undefined, **properties
    )


_NO_POSITIVE = "the truth has no positive row"
_NO_NEGATIVE = "the truth has no negative row"

METRICS = (
    _metric(
        "accuracy",
        "Share of rows predicted right",
        tasks=LABEL_TASKS,  # for a multilabel task, the definition in multilabel.py replaces this one
        formula=lambda counts, _: counts.tp.sum(axis=-1) / counts.total[..., 0],
        share=(("tp", "tn"), ("fp", "fn")),
        needs_only_correctness=True,
    ),
    _metric(
        "balanced_accuracy",
        "Mean recall, with every class counting the same",
        formula=partial(_share, "tp", "fn"),
        average="macro",
    ),
    _rate(
        "precision",
        "Share of predicted positives that are right",
        hit="tp",
        miss="fp",
        undefined="no row was predicted positive",
        support="positives",  # of the truth, so that no model can get a slice skipped by what it predicts
    ),
    _rate(
        "recall",
        "Share of positives found",
        hit="tp",
        miss="fn",
        undefined=_NO_POSITIVE,
        support="positives",
        aliases=("sensitivity", "tpr"),
    ),
    _rate(
        "specificity",
        "Share of negatives left alone",
        hit="tn",
        miss="fp",
        undefined=_NO_NEGATIVE,
        support="negatives",
        aliases=("tnr",),
    ),
    _rate(
        "fpr",
        "Share of negatives flagged by mistake",
        hit="fp",
        miss="tn",
        undefined=_NO_NEGATIVE,
        support="negatives",
        greater_is_better=False,
    ),
    _rate(
        "fnr",
        "Share of positives missed",
        hit="fn",
        miss="tp",
        undefined=_NO_POSITIVE,
        support="positives",
        greater_is_better=False,
    ),
    _rate(
        "npv",
        "Share of predicted negatives that are right",
        hit="tn",
        miss="fn",
        undefined="no row was predicted negative",
    ),
    _f_metric(
        "f1",
        "Harmonic mean of precision and recall",
        formula=lambda counts, _: _f_score(counts, beta=1.0),
        share=(("tp",), ("fp", "fn")),
        # F1 is no proportion, but it rises with the Jaccard index, which is one.
        from_share=lambda share: 2 * share / (1 + share),
    ),
    _f_metric(
        "fbeta",
        "Like F1, with recall counting beta times as much",
        formula=lambda counts, options: _f_score(counts, options.beta),
        needs=("beta",),
    ),
    _metric(
        "kappa",
        "Agreement beyond chance; 0 is guessing",
        low=-1.0,
        takes=("pos_label", "cutoff", "weights"),
        formula=_kappa,
        undefined="the truth and the predictions are all one class",
        ordered_by="weights",
        when_shuffled=zero,  # one metric is enough to reveal misaligned rows, so mcc sets none
    ),
    _metric(
        "mcc",
        "Correlation of prediction and truth; 0 is guessing",
        low=-1.0,
        formula=_mcc,
        undefined="the truth or the predictions are all one class",
    ),
)
