"""Digests that tell whether a test set is the one a baseline was recorded on.

The recipes can never change.
"""

from __future__ import annotations

import hashlib
import json

import numpy as np

from .._data.batch import Batch
from .._data.coded import Array, Coded
from .._spec.labels import Label, label_order
from .._spec.registry import Task

_LEVELS = 2**24


def fingerprint(batch: Batch, task: Task, order: Array) -> dict[str, str | None]:
    """Of the rows in this order."""
    if task == "regression":
        # float32 alone would blur values with a large offset, and levels alone those beside an outlier.
        truth = batch.truth.numbers.astype(np.float64)[order]
        levels = _levels(truth / 2 - truth.min() / 2)  # halved, so that the range cannot overflow
        with np.errstate(over="ignore", under="ignore"):
            of_truth = _digest(_digest("", levels), (truth.astype(np.float32) + np.float32(0)).astype("<f4"))
    else:
        labels, codes = in_label_order(batch.truth.labels)
        of_truth = _digest(json.dumps(labels), codes[order].astype("<u4"))
    weights = None if batch.weights is None else _levels(batch.weights[order])
    return {
        "truth": of_truth,
        "weights": None if weights is None or (weights == _LEVELS).all() else _digest("", weights),
        "ids": None if batch.ids is None else _digest("", batch.ids.digests[order]),
    }


def in_label_order(coded: Coded) -> tuple[list[Label], Array]:
    """The labels that occur, sorted and with True as 1, and each row's position among them."""
    used = coded.used()
    labels = sorted(
        (int(label) if isinstance(label, bool) else label for label in used.values), key=label_order
    )
    positions = {label: position for position, label in enumerate(labels)}
    return labels, used.lookup(positions.__getitem__, np.min_scalar_type(len(labels)))


def _levels(values: Array) -> Array:
    """As shares of the largest, coarse enough that another machine's last digit makes no difference."""
    levels: Array = np.rint(values / (values.max() or 1.0) * _LEVELS).astype("<u4")
    return levels


def _digest(text: str, values: Array) -> str:
    return hashlib.sha256(text.encode() + values.tobytes()).hexdigest()
