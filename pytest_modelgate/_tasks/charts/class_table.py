"""The table of precision, recall and F1 for each class."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ..._common.text import change_words, counted
from ..._data.coded import Array
from ..._metrics.base import ConfusionMetric, Options
from ..._metrics.catalogue import BUILT_IN
from ..._records import charts
from ..._stats.confusion import ConfusionCounts

MOST_CLASSES = 20  # rows in the table, so that the page does not grow with the number of classes
_MOST_UNSORTED = 12  # with more classes, the worst come first
_LONG_NAME = 10  # characters. A longer name takes the room of the column of support
_TITLES = {"precision": "Precision", "recall": "Recall", "f1": "F1", "iou": "IoU"}


def per_class(metric_name: str, counts: ConfusionCounts) -> Array:
    """Return a metric of confusion counts for each class against the rest, as an array [class]."""
    metric = BUILT_IN[metric_name]
    assert isinstance(metric, ConfusionMetric)
    return np.asarray(metric.formula(counts, Options()))


def _score(value: float) -> str:
    return f"{value:.3f}" if math.isfinite(value) else "undefined"


def score_cell(new: float, old: float | None) -> charts.Cell:
    """Return a score, with its change from the baseline's if there is one."""
    if old is None:
        return charts.cell(_score(new))
    if not math.isfinite(new) and not math.isfinite(old):
        return charts.cell(_score(new))
    if not math.isfinite(new) or not math.isfinite(old):
        return charts.cell(_score(new), f"was {_score(old)}")
    change = change_words(new - old, _score, is_gain=True)
    if new == old:
        return charts.cell(_score(new), change)
    return charts.cell(_score(new), change, trend="worse" if new < old else "better")


def _caption(score: str, *, has_baseline: bool, is_sorted: bool, shown: int, class_count: int) -> str:
    if has_baseline:
        caption = (
            f"Each class's change from the baseline, with the largest fall in {score} first. "
            "Noise is not allowed for."
        )
    elif is_sorted:
        caption = f"The worst first, by {score}."
    else:
        caption = "Each class against the rest."
    is_cut_short = shown == MOST_CLASSES and class_count > MOST_CLASSES
    if is_cut_short:
        caption += f" {shown:,} of {class_count:,} classes."
    return caption


def class_table(
    counts: ConfusionCounts,
    old_counts: ConfusionCounts | None,
    support: Array,
    names: Sequence[str],
    class_count: int,
    *,
    is_multilabel: bool = False,
    remark: str = "",
    footnote: Sequence[str] = (),
    score: str = "f1",
    unit: tuple[str, str] = ("row", "rows"),
) -> list[charts.Chart]:
    """Return the table of the classes that have rows, or nothing if none has.

    With a baseline, multilabel or many classes, the worst come first: by the fall in ``score``, then by its
    value. ``class_count`` is the total that the caption gives if the table is cut short. It is passed apart
    from ``names``, which may also have predicted labels that are no class.
    ``score`` names the metric of the last column, "f1" or "iou". ``old_counts`` are the baseline's.
    ``support`` is how many of ``unit`` each class has in the truth, and ``unit`` is a singular and a plural.
    ``remark`` is added to the caption. ``footnote`` is a sentence with ``{}`` in it, and then its values.
    """
    metrics = ("precision", "recall", score)
    shown = np.flatnonzero(support)
    if not len(shown):
        return []
    new = {metric: per_class(metric, counts) for metric in metrics}
    old = {metric: per_class(metric, old_counts) for metric in metrics} if old_counts else {}
    is_sorted = bool(is_multilabel or old or len(shown) > _MOST_UNSORTED)
    if is_sorted:
        change = new[score] - old.get(score, 0)  # without a baseline, this is the value again
        keys = np.array([new[score], change])  # lexsort sorts by its last key first
        shown = shown[np.lexsort(keys[:, shown])[:MOST_CLASSES]]
    has_long_names = max(len(names[at]) for at in shown.tolist()) > _LONG_NAME
    is_tight = bool(old or has_long_names)  # no room for a column of support, so it stands under the name
    rows = []
    for at in shown.tolist():
        count = int(support[at])
        row = [charts.cell(names[at], counted(count, *unit) if is_tight else "", style="label")]
        if not is_tight:
            row.append(charts.cell(f"{count:,}"))
        rows.append(row + [score_cell(new[name][at], old[name][at] if old else None) for name in metrics])
    caption = _caption(
        _TITLES[score], has_baseline=bool(old), is_sorted=is_sorted, shown=len(shown), class_count=class_count
    )
    _singular, plural = unit
    support_heading = [] if is_tight else [plural.capitalize()]
    table = charts.table(
        "By class",
        f"{caption} {remark}".rstrip(),
        ["Class", *support_heading, *(_TITLES[metric] for metric in metrics)],
        rows,
        layout="stacked" if has_long_names and not is_multilabel else "compact",
        is_wide=is_multilabel,
        footnote=footnote,
    )
    return [table]
