"""Metrics of entities and of pixels. Each is a formula of counts that are summed over all rows, by class."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from . import labels
from .base import ConfusionMetric


@dataclass(frozen=True)
class ClassCountMetric(ConfusionMetric):
    """A confusion metric where each row has its own TP, FP and FN counts for every class.

    "iou" is a copy of "f1" with another formula, so its ``share`` and ``from_share`` are still those of F1.
    That does no harm, as the estimator in ``_tasks/class_counts`` reads neither.
    """


_LABEL_METRICS = {metric.name: metric for metric in labels.METRICS}


def _metric(task: str, like: str, meaning: str, undefined: str, **overrides: Any) -> ClassCountMetric:
    """Return a copy of the classification metric named ``like``, for this task.

    ``undefined`` says when it has no value. ``overrides`` replace any other fields.
    """
    copy = ClassCountMetric(**vars(_LABEL_METRICS[like]))
    # The array "classes" lists the classes that occur in each row, and "counts" has [TP, FP, FN] for each.
    # `pos_label` picks one type of entity or class of pixel. `average` and `per_class` come with `by_class`.
    fields = {"tasks": (task,), "inputs": ("classes", "counts"), "takes": ("pos_label",), **overrides}
    return replace(copy, meaning=meaning, undefined=undefined, **fields)


_NO_ENTITY = "neither the truth nor the predictions have such an entity"
_NO_PIXEL = "neither the truth nor the predictions have such a pixel"

METRICS = (
    _metric("tagging", "precision", "Share of predicted entities that are right", "none was predicted"),
    _metric("tagging", "recall", "Share of entities found whole", "the truth has no such entity"),
    _metric("tagging", "f1", "Harmonic mean of the precision and recall of entities", _NO_ENTITY),
    _metric("tagging", "fbeta", "Like F1, with recall counting beta times as much", _NO_ENTITY),
    _metric(
        "segmentation",
        "f1",
        "Overlap of a class's true and predicted pixels, as a share of their union",
        _NO_PIXEL,
        name="iou",
        formula=lambda counts, _: counts.tp / (counts.tp + counts.fp + counts.fn),
    ),
    _metric("segmentation", "f1", "F1 of a class's pixels", _NO_PIXEL, name="dice"),
    _metric("segmentation", "precision", "Share of predicted pixels that are right", "none was predicted"),
    _metric("segmentation", "recall", "Share of a class's pixels found", "the truth has no such pixel"),
    _metric(
        "segmentation",
        "accuracy",
        "Share of pixels predicted right",
        "ignore_label leaves no pixel",
        formula=lambda counts, _: counts.tp.sum(axis=-1) / (counts.tp + counts.fn).sum(axis=-1),
        takes=(),  # no pos_label, as it pools the pixels of all classes
    ),
)
