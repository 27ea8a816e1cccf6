"""Detection: a row is an image, which is kept as its detections' classes, scores and matches."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from ..._common.errors import InputError
from ..._common.text import described_all
from ..._data.batch import Batch
from ..._data.coded import Array
from ..._data.column import Column
from ..._data.reading import ReadOptions
from ..._data.row_array import RowArray
from ..._estimates.classes import Classes
from ..._estimates.evaluation import Evaluation
from ..._estimates.request import RECIPE_MAKERS, Request
from ..._estimates.setup import Setup
from ..._metrics.base import Term
from ..._metrics.detection import BoxCountMetric, BoxMetric, matches_array
from ..._records.charts import Chart
from ..._spec.labels import Label, label_order
from ..._spec.model import MetricQuery
from ..._stats.changes import RowLoss
from ..._stats.rows import RowView
from ..class_counts import ClassCountTask
from ..storage import in_label_order, narrowest
from . import charts
from .boxes import Boxes, classes_of, read_boxes
from .counts import box_counts_recipe
from .digests import image_digests
from .estimator import boxes_recipe
from .matches import match_boxes
from .row_loss import image_precision


class Detection(ClassCountTask):
    """The task of object detectors, which are judged by COCO's rules."""

    name = "detection"
    row_noun = ("image", "images")
    unit = ("box", "boxes")
    main_metric = "map"
    has_unlabelled_items = True  # the background, where a detector may invent a box

    def count(self, truth: Column, predicted: Column, reading: ReadOptions) -> Mapping[str, RowArray]:
        if reading.ignore_label is not None or reading.labels:
            raise InputError(
                "labels and ignore_label have no effect on boxes, whose classes are those of the truth. "
                "Remove them. To leave a true box out, mark it with iscrowd."
            )
        true, detected = read_boxes(truth, is_truth=True), read_boxes(predicted, is_truth=False)
        true_classes, detected_classes = true.labels.values, detected.labels.values
        is_text = [isinstance(label, str) for label in (*true_classes, *detected_classes)]
        if any(is_text) and not all(is_text):
            true_words = described_all(true_classes, classes=true_classes, limit=3)
            detected_words = described_all(detected_classes, classes=true_classes, limit=3)
            raise InputError(
                f"the labels of {truth.name} are {true_words} and those of {predicted.name} are "
                f"{detected_words}: text never equals a number. Give all the same type."
            )
        # true_labels and is_counted have an entry for each true box, and the others one for each detection.
        # is_counted and the matches have a column for each range of area.
        arrays = {
            "true_labels": RowArray(true.labels.codes, true.lengths, tuple(true_classes)),
            "is_counted": RowArray(true.is_counted.astype(np.uint8), true.lengths),
            "labels": RowArray(detected.labels.codes, detected.lengths, tuple(detected_classes)),
            "scores": RowArray(narrowest(detected.scores), detected.lengths),
            "ranks": RowArray(_ranks(detected), detected.lengths),
            matches_array(): RowArray(match_boxes(true, detected, iou=None), detected.lengths),
        }
        for name, query in reading.arrays.items():  # the arrays that the metrics ask for
            if name.startswith("matches/"):  # `matches_array` of a threshold that is not among COCO's ten
                arrays[name] = RowArray(match_boxes(true, detected, query.options.iou), detected.lengths)
        return arrays

    def digest_rows(self, truth: Column, reading: ReadOptions) -> Array:
        return image_digests(read_boxes(truth, is_truth=True))

    def classes(self, truth: list[Label], predicted: list[Label], setup: Setup) -> Classes:
        return Classes(truth, labels=sorted(truth, key=label_order), are_exclusive=False)

    def default_target(self, classes: Classes) -> int | str:
        return "micro"

    def dump(self, batch: Batch, evaluation: Evaluation) -> Mapping[str, RowArray]:
        arrays = batch.outputs[0].arrays
        if "labels" not in arrays:  # the model has no y_pred, so there are no boxes
            return arrays
        # A detector may write any text, so only the truth's classes are stored by name.
        true_classes = classes_of(arrays["true_labels"]).without_unused().values
        classes = self.classes(list(true_classes), predicted=[], setup=evaluation.setup)
        storable = classes_of(arrays["labels"]).relabel(classes.of_prediction)
        labels, codes = in_label_order(storable)
        return {**arrays, "labels": RowArray(codes, arrays["labels"].lengths, tuple(labels))}

    def suggested_metrics(self, class_count: int | None) -> Sequence[str]:
        return ("map", "mar")

    def row_loss(self, setup: Setup, *, is_reported: bool) -> RowLoss | None:
        if all(matches_array() in schema.arrays for schema in setup.source.schemas):  # each model has boxes
            return RowLoss(RowView(), Term(image_precision), sign=-1, name="AP in the image")
        return None

    def request_charts(self, request: Request, gated: Sequence[MetricQuery]) -> None:
        request.ask(charts.AP, is_needed=False)  # its statistic serves every class and size

    def make_charts(self, evaluation: Evaluation, gated: Sequence[MetricQuery]) -> list[Chart]:
        return charts.make_charts(evaluation)


def _ranks(detected: Boxes) -> Array:
    """Return each detection's rank by score in its image and class, from 0.

    A metric's option ``k``, COCO's limit on detections, keeps the ranks below it.
    """
    keys = detected.image * len(detected.labels.values) + detected.labels.codes
    order = np.argsort(keys, kind="stable")  # `read_boxes` put each image's highest score first
    first_of_key = np.searchsorted(keys[order], keys[order])
    ranks = np.empty(len(keys), int)
    ranks[order] = np.arange(len(keys)) - first_of_key
    return ranks.astype(np.min_scalar_type(ranks.max(initial=0)))


# These metrics bring their own estimators. `_estimates` may not import a task, so they are added from here.
RECIPE_MAKERS[BoxMetric] = boxes_recipe
RECIPE_MAKERS[BoxCountMetric] = box_counts_recipe
TASK = Detection()
