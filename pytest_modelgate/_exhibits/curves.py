"""What scores show: ROC and precision-recall curves, metrics across cutoffs, and calibration."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np

from .._data.coded import Array
from .._errors import InputError
from .._formulas.scores import roc_auc
from .._measures.scores import ScoredRows
from .._measures.study import Study
from .._records import Detail
from .._spec.model import Scope
from .._summaries.ranking import Ranking
from .._summaries.tally import ROWS, WEIGHT, add_mass
from .._text import class_name

_MOST_CURVES = 4
_POINTS = 50
_BINS = 10


def score_exhibits(study: Study, paired: Study | None) -> Detail:
    rows, classes = study.scored_rows(Scope())[()], study.classes
    if len(rows.present) < 2:
        return {}
    position = classes.positive
    if position is None and (len(classes) == 2 or len(rows.columns[0]) == 1):
        position = max(rows.columns[0])
    exhibits: Detail = {}
    both = None
    with suppress(InputError):
        if paired and paired.classes.labels == classes.labels:
            both = paired.scored_rows(Scope())[()]
            both = both if len(both.scores) > 1 and both.present == rows.present else None
    with suppress(InputError):
        exhibits["calibration"] = _calibration(rows, position)
        exhibits["calibration"]["old"] = both and _calibration(both, position, side=1)
    if position is None:
        worst = sorted(rows.present, key=lambda at: roc_auc(rows.ranking(0, at).steps()))[:_MOST_CURVES]
        curves = [_curve(class_name(classes.labels[at]), rows.ranking(0, at)) for at in worst]
        for at, curve in zip(worst, curves, strict=True):
            curve["old"] = both and at in both.columns[1] and _curve("Baseline", both.ranking(1, at))
        return exhibits | {"curves": curves}
    if position not in rows.present:
        return exhibits
    ranking = rows.ranking(0, position)
    curves = [_curve("This model", ranking)]
    with suppress(InputError):
        if paired and len((pair := paired.scored_rows(Scope())[()]).scores) > 1:
            old = pair.ranking(1, paired.classes.position(classes.labels[position]))
            curves += [_curve("Baseline", old)] if old.positive.total() and old.negative.total() else []
    exhibits |= {"curves": curves, "curve_class": str(classes.labels[position])}
    if position in rows.columns[0] and (sweep := _sweep(ranking)):
        was = both and position in both.columns[1] and _sweep(both.ranking(1, position))
        exhibits["sweep"] = {**sweep, "old": was or None}
    return exhibits


def _rounded(values: Array) -> list[float]:
    return list(np.round(values, 4).tolist())


def _curve(name: str, ranking: Ranking) -> dict[str, Any]:
    """Points of the exact curves: at even steps through each class, and closely among the top negatives."""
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
        "auc": roc_auc(ranking.steps()),
        "prevalence": positive.total() / (positive.total() + negative.total()),
        "fpr": _rounded(fp / negative.total()),
        "recall": _rounded(tp / positive.total()),
        "precision": _rounded(tp / (tp + fp)),
    }


def _sweep(ranking: Ranking) -> dict[str, list[float]] | None:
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


def _calibration(rows: ScoredRows, position: int | None, side: int = 0) -> dict[str, Any]:
    """Of one class's probability, or else of the probability of whichever class is predicted."""
    table, columns = rows.probabilities(side, "calibration"), rows.columns[side]
    if position is None:
        column_of = np.array([columns[at] for at in range(len(rows.classes))])
        claimed, is_right = table.max(axis=1), table.argmax(axis=1) == column_of[rows.truth]
    else:
        claimed = table[:, columns[position]] if position in columns else 1 - table[:, 0]
        is_right = rows.truth == position
    bins = np.minimum((claimed * _BINS).astype(np.intp), _BINS - 1)
    mass = add_mass(2 * bins + is_right, rows.mass, 2 * _BINS).reshape(3, _BINS, 2)
    sums = np.bincount(bins, claimed if rows.mass is None else claimed * rows.mass[WEIGHT], _BINS)
    weight = mass[WEIGHT].sum(axis=1)
    filled = weight > 0
    return {
        "claimed": _rounded((sums / weight)[filled]),
        "observed": _rounded((mass[WEIGHT, :, 1] / weight)[filled]),
        "rows": mass[ROWS].sum(axis=1)[filled].astype(int).tolist(),
    }
