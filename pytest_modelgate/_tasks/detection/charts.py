"""The charts of detection: average precision by class and by size, and the boxes that it ignores."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..._common.text import counted
from ..._data.row_array import RowArray
from ..._estimates.estimates import REFERENCE, Estimates
from ..._estimates.evaluation import Evaluation
from ..._metrics.detection import AREAS, METRICS
from ..._records import charts
from ..._spec.model import ALL_ROWS, MetricQuery
from ..charts.class_table import MOST_CLASSES, score_cell
from .boxes import classes_of
from .images import ImageMatches

_METRIC_NAMED = {metric.name: metric for metric in METRICS}
AP, AR = MetricQuery(_METRIC_NAMED["map"]), MetricQuery(_METRIC_NAMED["mar"])


def make_charts(evaluation: Evaluation) -> list[charts.Chart]:
    """Return the charts of a detector's card, under the model's own options."""
    queries = [query.with_defaults(evaluation.setup.model.options) for query in (AP, AR)]
    ap, ar = (evaluation.estimates(replace(query, per_class=True)) for query in queries)
    if ap.missing:  # the input gives no AP at all, as without y_pred
        return []
    has_true_boxes = not np.isnan(ap.values()).all()
    tables = [_class_table(ap, ar), _size_table(evaluation, queries)] if has_true_boxes else []
    return [*tables, *_invented_boxes(evaluation)]


def _class_table(ap: Estimates, ar: Estimates) -> charts.Chart:
    """Return the table of the worst classes, from estimates that have one segment for each class."""
    # By the change, and then by the value. Without a baseline every change is NaN, so the value decides.
    order = np.lexsort([ap.values(), np.nan_to_num(ap.changes())])
    has_baseline = ap.sides > 1
    caption = (
        "The largest fall in AP first. Noise is not allowed for." if has_baseline else "The lowest AP first."
    )
    if len(order) > MOST_CLASSES:
        caption += f" {MOST_CLASSES} of {len(order):,} classes."
    # A class's support is the number of images that have a true box of it.
    rows = [
        _row(str(ap.index.labels[segment]), counted(int(ap.support[segment]), "image"), [ap, ar], segment)
        for segment in order[:MOST_CLASSES].tolist()
    ]
    return charts.table("By class", caption, ["Class", "AP", "AR"], rows, layout="compact")


def _size_table(evaluation: Evaluation, queries: list[MetricQuery]) -> charts.Chart:
    """Return the table of the sizes that some true box has. ``queries`` are those of AP and of AR."""
    rows = []
    for area in filter(None, AREAS):  # the key None stands for any size
        of_size = [replace(query, options=replace(query.options, area=area)) for query in queries]
        ap, ar = map(evaluation.estimates, of_size)
        if not np.isnan(ap.values()[0]):
            rows.append(_row(area.capitalize(), note="", metrics=[ap, ar], segment=0))
    caption = "A small box has up to 32² pixels, and a large one 96² or more."
    return charts.table("By size", caption, ["Size", "AP", "AR"], rows, layout="compact")


def _row(name: str, note: str, metrics: list[Estimates], segment: int) -> list[charts.Cell]:
    """Return a table's row: its label, and then each metric's value in this segment, with the baseline's."""
    row = [charts.cell(name, note, style="label")]
    for estimates in metrics:
        old = float(estimates.values(REFERENCE)[segment]) if estimates.sides > 1 else None
        row.append(score_cell(float(estimates.values()[segment]), old))
    return row


def _invented_boxes(evaluation: Evaluation) -> list[charts.Chart]:
    """Return the count of the detections whose class the truth lacks, or nothing if no model has any.

    With several training runs, it is the mean over the runs.
    """
    images = evaluation.state(ImageMatches(ALL_ROWS))
    # A model without y_pred has no arrays. That can only be the baseline, or AP would have been missing.
    sides = [arrays for arrays in images.sides if arrays]
    run_count = len(evaluation.runs)  # each side's arrays hold the images of this many runs, end to end
    new, *old = (_count_invented(arrays) / run_count for arrays in sides)
    if not any([new, *old]):
        return []
    total = len(sides[0]["scores"].numbers) / run_count
    label = f"of {counted(round(total), 'detection')}" + (" a run" if run_count > 1 else "")
    figure = charts.figure(f"{new:,.0f}", label, note=f"was {old[0]:,.0f}" if old else "")
    caption = "As in COCO, map and mar ignore them. To precision and f1 they are false positives."
    return [charts.figures("Boxes of a class that the truth lacks", caption, [figure])]


def _count_invented(arrays: Mapping[str, RowArray]) -> int:
    """Return how many of one model's detections have a class that no image's truth has."""
    true_classes = set(classes_of(arrays["true_labels"]).without_unused().values)
    return int(classes_of(arrays["labels"]).lookup(lambda label: label not in true_classes, bool).sum())
