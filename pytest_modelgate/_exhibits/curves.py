"""What scores show: ROC and precision-recall curves, metrics across cutoffs, and calibration."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._data.coded import Array
from .._measures.evaluation import ALL_ROWS, Evaluation
from .._measures.scored import ScoredRows
from .._metrics.curves import roc_auc
from .._metrics.probability import BINS, bin_of
from .._records import Detail
from .._stats.tally import ROWS, WEIGHT, add_mass
from .._text import class_name

_MOST_CURVES = 4
_POINTS = 50


def score_exhibits(evaluation: Evaluation) -> Detail:
    rows, classes = evaluation.scored_rows(ALL_ROWS)[0], evaluation.classes
    if len(rows.present) < 2:
        return {}
    position = classes.positive
    if position is None and (len(classes) == 2 or len(rows.columns[0]) == 1):
        position = max(rows.columns[0])
    has_old = len(rows.scores) > 1
    exhibits: Detail = {}
    if calibration := _calibration(rows, 0, position):
        exhibits["calibration"] = calibration | {"old": has_old and _calibration(rows, 1, position)}
    if position is None:
        return exhibits | {"curves": hardest_curves(rows)}
    if position not in rows.present:
        return exhibits
    curves = [_curve("This model", rows, 0, position)]
    curves += [_curve("Baseline", rows, 1, position)] if has_old and rows.has_scores(1, position) else []
    exhibits |= {"curves": curves, "curve_class": str(classes.labels[position])}
    if position in rows.columns[0] and (sweep := _sweep(rows, 0, position)):
        was = has_old and position in rows.columns[1] and _sweep(rows, 1, position)
        exhibits["sweep"] = {**sweep, "old": was or None}
    return exhibits


def hardest_curves(rows: ScoredRows) -> list[dict[str, Any]]:
    mixed = set(rows.present) - set(rows.everywhere)
    return [
        _curve(class_name(rows.classes.labels[at]), rows, 0, at)
        | {"old": len(rows.scores) > 1 and rows.has_scores(1, at) and _curve("Baseline", rows, 1, at)}
        for at in sorted(mixed, key=lambda at: (roc_auc(rows.steps(0, at)), at))[:_MOST_CURVES]
    ]


def _rounded(values: Array) -> list[float]:
    return list(np.round(values, 4).tolist())


def _curve(name: str, rows: ScoredRows, side: int, position: int) -> dict[str, Any]:
    """Points of the exact curves: at even steps through each class, and closely among the top negatives."""
    ranking = rows.ranking(side, position)
    positive, negative = ranking.positive, ranking.negative
    picked = [
        pile.scores[np.linspace(0, len(pile.scores) - 1, _POINTS).astype(int)]
        for pile in (positive, negative)
    ]
    top = negative.scores[-np.geomspace(1, len(negative.scores), _POINTS // 2).astype(int)]
    cutoffs = np.unique(np.concatenate([*picked, top, np.nextafter(top, np.inf)]))[::-1]
    tp, fp = positive.at_least(cutoffs), negative.at_least(cutoffs)
    tp, fp = tp[tp + fp > 0], fp[tp + fp > 0]
    return {
        "name": name,
        "auc": roc_auc(rows.steps(side, position)),
        "prevalence": positive.total() / (positive.total() + negative.total()),
        "fpr": _rounded(fp / negative.total()),
        "recall": _rounded(tp / positive.total()),
        "precision": _rounded(tp / (tp + fp)),
    }


def _sweep(rows: ScoredRows, side: int, position: int) -> dict[str, list[float]] | None:
    ranking = rows.ranking(side, position)
    positive, negative = ranking.positive, ranking.negative
    low, high = min(positive.scores[0], negative.scores[0]), max(positive.scores[-1], negative.scores[-1])
    if not 0 < high - low < 1e150:
        return None
    cutoffs = np.linspace(low, high, _POINTS + 1)
    tp, fp = positive.at_least(cutoffs), negative.at_least(cutoffs)
    return {
        "cutoffs": cutoffs.tolist(),
        "precision": _rounded(np.nan_to_num(tp / (tp + fp))),
        "recall": _rounded(tp / positive.total()),
        "f1": _rounded(2 * tp / (tp + fp + positive.total())),
    }


def _calibration(rows: ScoredRows, side: int, position: int | None) -> dict[str, Any] | None:
    """Of one class's probability, or else of the probability of whichever class is predicted."""
    table, columns = rows.scores[side], rows.columns[side]
    if not rows.are_probabilities(side) or (position is None and len(columns) < len(rows.classes)):
        return None
    if position is None:
        column_of = np.array([columns[at] for at in range(len(rows.classes))])
        claimed, is_right = table.max(axis=1), table.argmax(axis=1) == column_of[rows.strata]
    else:
        claimed = table[:, columns[position]] if position in columns else 1 - table[:, 0]
        is_right = rows.strata == position
    bins = bin_of(claimed.astype(np.float64))
    mass = add_mass(2 * bins + is_right, rows.mass, 2 * BINS).reshape(3, BINS, 2)
    sums = np.bincount(bins, claimed if rows.mass is None else claimed * rows.mass[WEIGHT], BINS)
    weight = mass[WEIGHT].sum(axis=1)
    filled = weight > 0
    return {
        "claimed": _rounded((sums / weight)[filled]),
        "observed": _rounded((mass[WEIGHT, :, 1] / weight)[filled]),
        "rows": mass[ROWS].sum(axis=1)[filled].astype(int).tolist(),
    }
