"""The charts of a classifier's scores: ROC and precision-recall curves, cutoffs and calibration.

A ``position`` is the index of a class, and a ``side`` is ``CANDIDATE`` or ``REFERENCE``.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..._common.text import class_name
from ..._data.coded import Array
from ..._estimates.estimates import CANDIDATE, REFERENCE
from ..._estimates.scored_rows import ScoredRows
from ..._metrics.curves import roc_auc
from ..._metrics.probability import BINS, bin_of
from ..._records import charts
from ..._stats.counts import ROWS, WEIGHT, add_weight_sums
from .values import LARGEST_DRAWN

_POINTS = 50  # how many steps a sweep of cutoffs takes
_FAINT_LEGEND = (charts.faint(charts.CANDIDATE), "faint: the baseline")


class CurvePoint(NamedTuple):
    """Where one cutoff lies on the curves. A rate that is undefined is NaN."""

    fpr: float
    recall: float
    precision: float


class _ScoreCurves(NamedTuple):
    """One model's curves for one class."""

    auc: float
    prevalence: float
    roc: list[list[float]]
    precision_recall: list[list[float]]


class _DrawnCurves(NamedTuple):
    """One entry of a plot's legend, with its curves."""

    name: str
    style: str
    curves: _ScoreCurves
    faint: _ScoreCurves | None = None  # the baseline's, in the same colour


def _unit_axis(label: str) -> charts.ChartAxis:
    return charts.axis(label, covers=(0, 1))


def _points(x: Array, y: Array) -> list[list[float]]:
    return list(np.round(np.column_stack([x, y]), 4).tolist())


def _curves(rows: ScoredRows, side: int, position: int) -> _ScoreCurves:
    """Return one model's curves for one class, which must have both positive and negative rows.

    Only some cutoffs are drawn, but each point lies on the true curve. Cutoffs step evenly through the
    positives and through the negatives, and more closely through the highest negatives, where curves bend.
    """
    score_order = rows.score_order(side, position)
    positive, negative = score_order.positive, score_order.negative

    # The scores are sorted, so even steps through them are quantiles.
    evenly = [
        scores[np.linspace(0, len(scores) - 1, _POINTS).astype(int)]
        for scores in (positive.scores, negative.scores)
    ]
    ranks_from_top = np.geomspace(1, len(negative.scores), _POINTS // 2).astype(int)
    top_negatives = negative.scores[-ranks_from_top]
    just_above = np.nextafter(top_negatives, np.inf)  # the corner just before each is flagged
    cutoffs = np.unique(np.concatenate([*evenly, top_negatives, just_above]))[::-1]

    tp, fp = positive.at_least(cutoffs), negative.at_least(cutoffs)
    flags_some = tp + fp > 0  # precision is undefined where no row is flagged
    tp, fp = tp[flags_some], fp[flags_some]
    recall = tp / positive.total()
    roc = _points(fp / negative.total(), recall)
    precision_recall = _points(recall, tp / (tp + fp))

    # Both curves start at a recall of 0.
    first_precision = precision_recall[0][1]
    return _ScoreCurves(
        auc=float(roc_auc(rows.steps(side, position))),
        prevalence=float(positive.total() / (positive.total() + negative.total())),
        roc=[[0, 0], *roc],
        precision_recall=[[0, first_precision], *precision_recall],
    )


def _baseline_curves(rows: ScoredRows, position: int) -> _ScoreCurves | None:
    has_baseline = len(rows.scores) > 1
    if has_baseline and rows.has_scores(REFERENCE, position):
        return _curves(rows, REFERENCE, position)
    return None


def _curve_plots(
    drawn: Sequence[_DrawnCurves], caption: str, chance: float | None, points: Mapping[str, CurvePoint]
) -> list[charts.Chart]:
    """Return the ROC and precision-recall plots.

    ``chance`` is the precision of guessing, if it is drawn. ``points`` are marked on both, with their names.
    """
    solid = [(entry.style, entry.curves) for entry in drawn]
    faint = [(charts.faint(entry.style), entry.faint) for entry in drawn if entry.faint]
    lines = [*solid, *faint][::-1]  # the first entry is drawn last, so that it lies on top
    faint_legend = [_FAINT_LEGEND] if faint else []
    roc = charts.plot(
        "ROC curve",
        f"{caption} Diagonal: chance.",
        _unit_axis("False positive rate"),
        _unit_axis("Recall"),
        [charts.guide(), *(charts.line(curves.roc, style) for style, curves in lines)],
        [(entry.style, _auc_words(entry)) for entry in drawn] + faint_legend,
        markers={name: (point.fpr, point.recall) for name, point in points.items()},
        priority=len(drawn),  # of several checks' plots, a card prefers the one with the most curves
    )
    guides = [] if chance is None else [charts.guide(y=chance)]
    precision_recall = charts.plot(
        "Precision and recall",
        f"{caption} Flat line: chance." if guides else caption,
        _unit_axis("Recall"),
        _unit_axis("Precision"),
        guides + [charts.line(curves.precision_recall, style) for style, curves in lines],
        [(entry.style, entry.name) for entry in drawn] + faint_legend,
        markers={name: (point.recall, point.precision) for name, point in points.items()},
        priority=len(drawn),
    )
    return [roc, precision_recall]


def _auc_words(entry: _DrawnCurves) -> str:
    """Return a legend's text, as in 'cat, AUC 0.912, was 0.930'."""
    was = f", was {entry.faint.auc:.3f}" if entry.faint else ""
    return f"{entry.name}, AUC {entry.curves.auc:.3f}{was}"


def class_curves(rows: ScoredRows, position: int, points: Mapping[str, CurvePoint]) -> list[charts.Chart]:
    """Return the ROC and precision-recall plots of one class, with the named points marked.

    The class must have both positive and negative rows.
    """
    curves = _curves(rows, CANDIDATE, position)
    drawn = [_DrawnCurves("This model", charts.CANDIDATE, curves)]
    if old := _baseline_curves(rows, position):
        drawn.append(_DrawnCurves("Baseline", charts.BASELINE, old))
    return _curve_plots(drawn, f"For class {rows.classes.labels[position]}.", curves.prevalence, points)


def hardest_class_curves(rows: ScoredRows) -> list[charts.Chart]:
    """Return the ROC and precision-recall plots of the classes of lowest AUC, if any class has an AUC."""
    with_auc = set(rows.present) - set(rows.without_negatives)
    hardest = sorted(with_auc, key=lambda position: (roc_auc(rows.steps(CANDIDATE, position)), position))
    # Only as many classes are drawn as there are colours.
    drawn = [
        _DrawnCurves(
            name=class_name(rows.classes.labels[position]),
            style=style,
            curves=_curves(rows, CANDIDATE, position),
            faint=_baseline_curves(rows, position),
        )
        for position, style in zip(hardest, charts.COLOURS, strict=False)
    ]
    which = "The hardest classes, each" if len(drawn) < len(rows.classes) else "Each class"
    return _curve_plots(drawn, f"{which} against the rest.", chance=None, points={}) if drawn else []


def _sweep(rows: ScoredRows, side: int, position: int) -> dict[str, list[tuple[float, float]]]:
    """Return precision, recall and F1 as points over evenly spaced cutoffs.

    The class must have both positive and negative rows. There are no points if this model is absent, has no
    column of scores for the class, gives one score only, or gives scores too far apart to draw.
    """
    if side >= len(rows.scores) or position not in rows.columns[side]:
        return {}
    score_order = rows.score_order(side, position)
    positive, negative = score_order.positive, score_order.negative
    low, high = min(positive.scores[0], negative.scores[0]), max(positive.scores[-1], negative.scores[-1])
    if rows.has_logits[side]:
        # To keep their order, probabilities that round to 0 or 1 are held as log odds, outside that range.
        low, high = np.clip([low, high], 0, 1)
    if not 0 < high - low < LARGEST_DRAWN:
        return {}
    cutoffs = np.linspace(low, high, _POINTS + 1)
    tp, fp = positive.at_least(cutoffs), negative.at_least(cutoffs)
    metrics = {
        "precision": np.nan_to_num(tp / (tp + fp)),  # 0 / 0 where no row is flagged, which is drawn as 0
        "recall": tp / positive.total(),
        "f1": 2 * tp / (tp + fp + positive.total()),
    }
    return {
        name: list(zip(cutoffs.tolist(), np.round(values, 4).tolist(), strict=True))
        for name, values in metrics.items()
    }


def across_cutoffs(rows: ScoredRows, position: int, cutoff: float | None) -> list[charts.Chart]:
    """Return the plot of precision, recall and F1 against the cutoff, with the one in use marked."""
    new = _sweep(rows, CANDIDATE, position)
    if not new:
        return []
    old = _sweep(rows, REFERENCE, position)
    series = []
    legend = list(zip(charts.COLOURS, new.keys(), strict=False))  # a colour for each metric's name
    for style, name in legend:
        if old:
            series.append(charts.line(old[name], charts.faint(style)))
        series.append(charts.line(new[name], style))
    if old:
        legend.append(_FAINT_LEGEND)
    if cutoff is not None and math.isfinite(cutoff):
        series.append(charts.guide(x=float(cutoff)))
        legend.append((charts.GUIDE, f"cutoff in use, {cutoff:g}"))
    caption, axes = "What another cutoff would gain and lose.", (charts.axis("Cutoff"), _unit_axis("Value"))
    priority = int(cutoff is not None)  # of several checks' plots, a card prefers one that marks a cutoff
    return [charts.plot("Across cutoffs", caption, *axes, series, legend, priority=priority)]


def _reliability(rows: ScoredRows, side: int, position: int | None) -> tuple[list[list[float]], list[float]]:
    """Return a point [mean probability, observed share] for each bin that has rows, and the bins' sizes.

    Each row has one true class, so this is not for multilabel. The probability is that of the class at
    ``position`` or, if that is None, each row's highest. Where the scores are not probabilities, there are no
    bins.
    """
    if side >= len(rows.scores) or not rows.are_probabilities(side):
        return [], []
    table, columns = rows.scores[side], rows.columns[side]
    if position is not None:
        # With two classes, the only column may be that of the other class.
        probability = table[:, columns[position]] if position in columns else 1 - table[:, 0]
        is_right = rows.strata == position  # `strata` is the position of each row's true class
    elif len(columns) >= len(rows.classes):  # every class has a column
        column_of = np.array([columns[at] for at in range(len(rows.classes))])
        probability, is_right = table.max(axis=1), table.argmax(axis=1) == column_of[rows.strata]
    else:  # without a score for each class, the highest is unknown
        return [], []
    bins = bin_of(probability.astype(np.float64))

    # [kind of sum, bin, whether the row is right]
    weight_sums = add_weight_sums(2 * bins + is_right, rows.weight_sums, 2 * BINS).reshape(3, BINS, 2)
    bin_weights = weight_sums[WEIGHT].sum(axis=1)
    weighted = probability if rows.weight_sums is None else probability * rows.weight_sums[WEIGHT]
    mean_probability = np.bincount(bins, weighted, BINS) / bin_weights
    observed_share = weight_sums[WEIGHT, :, 1] / bin_weights

    is_filled = bin_weights > 0  # the others are 0 / 0. Charts are made with NumPy's warnings off
    bin_rows = weight_sums[ROWS].sum(axis=1)
    return _points(mean_probability[is_filled], observed_share[is_filled]), bin_rows[is_filled].tolist()


def calibration(rows: ScoredRows, position: int | None) -> list[charts.Chart]:
    """Return the reliability diagram, in the bins of ``calibration_error``, if scores are probabilities."""
    points, sizes = _reliability(rows, CANDIDATE, position)
    if not points:
        return []
    series, legend = [charts.guide()], [(charts.DOT, "larger dots hold more rows")]
    old_points, _ = _reliability(rows, REFERENCE, position)
    if old_points:
        series.append(charts.line(old_points, charts.BASELINE))
        legend.append((charts.BASELINE, "baseline"))
    series.append(charts.line(points, charts.thin(charts.CANDIDATE)))
    for point, size in zip(points, sizes, strict=True):
        # In pixels. It grows with the square root of the rows, as the eye compares areas.
        radius = 2.5 + 4.5 * (size / max(sizes)) ** 0.5
        series.append(charts.scatter([point], radius=radius))
    which = "the predicted class" if position is None else f"class {rows.classes.labels[position]}"
    caption = f"For {which}. In {BINS} bins. The diagonal is ideal."
    axes = _unit_axis("Predicted probability"), _unit_axis("Observed share")
    return [charts.plot("Calibration", caption, *axes, series, legend)]
