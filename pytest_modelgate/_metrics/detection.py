"""Metrics of boxes: COCO's (Lin et al. 2014) as pycocotools defines them, and those at one cutoff.

A row is an image.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from . import labels
from .base import ConfusionMetric, Metric, Options

COCO_IOUS = (0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95)
DEFAULT_IOU = 0.5  # of the metrics at a cutoff
DEFAULT_DETECTIONS = 100  # the default of k: the most boxes of one class that count in an image
# COCO's ranges of object size, in square pixels, with both ends included. None is any size.
AREAS = {None: (0, 1e10), "small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, 1e10)}
# Under this key, an image of a COCO file has its boxes' widths and heights. Computing them from the corners
# would round them, and that could tip an overlap that is just at an IoU threshold.
EXACT_SIZES = "coco_sizes"


def matches_array(iou: float | None = None) -> str:
    """Return the name of the array of matched boxes at an IoU threshold. COCO's ten share one."""
    return "matches" if iou is None or iou in COCO_IOUS else f"matches/{iou}"


@dataclass(frozen=True)
class BoxMetric(Metric):
    """Average precision or recall, as a mean over IoU thresholds and over the truth's classes."""

    tasks: tuple[str, ...] = ("detection",)
    takes: tuple[str, ...] = ("iou", "area", "k")
    without_options: str = "at iou=0.5 to 0.95"
    by_class: bool = True
    is_recall: bool = False

    def arrays(self, options: Options) -> tuple[str, ...]:
        return (matches_array(options.iou),)

    def effective_options(self, given: Options) -> set[str]:
        return super().effective_options(given) - {"average"}  # it is always the plain mean over classes


@dataclass(frozen=True)
class BoxCountMetric(ConfusionMetric):
    """A metric of the TP, FP and FN among the detections whose score reaches a cutoff."""

    def arrays(self, options: Options) -> tuple[str, ...]:
        return (matches_array(options.iou),)

    def reads_scores(self, cutoff: object) -> bool:
        return False  # the scores are part of each image's detections


def _at_cutoff(name: str, meaning: str, undefined: str) -> BoxCountMetric:
    """Return the classification metric of this name, for boxes. Its interval is a jackknife over images."""
    of_labels = next(metric for metric in labels.METRICS if metric.name == name)
    return replace(
        BoxCountMetric(**vars(of_labels)),
        meaning=meaning,
        undefined=undefined,
        tasks=("detection",),
        takes=("iou", "pos_label"),
        needs=("cutoff",),
        without_options=f"at iou={DEFAULT_IOU}",
    )


METRICS = (
    BoxMetric("map", "Average precision of the boxes, as a mean over classes", greater_is_better=True),
    BoxMetric(
        "mar",
        "Share of the true boxes found, as a mean over classes",
        greater_is_better=True,
        is_recall=True,
    ),
    _at_cutoff("precision", "Share of detections that match a true box", "no detection reaches the cutoff"),
    _at_cutoff("recall", "Share of the true boxes found", "the truth has no such box"),
    _at_cutoff(
        "f1",
        "Harmonic mean of the precision and recall of boxes",
        "neither the truth nor the detections have such a box",
    ),
)
