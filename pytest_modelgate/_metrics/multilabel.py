"""Metrics of a row's whole set of labels. Those of single classes are in ``labels.py`` and ``curves.py``."""

from __future__ import annotations

from functools import partial
from typing import Any

from .base import MeanMetric, Term, TermInputs


def all_labels_right(rows: TermInputs) -> Any:
    return rows.wrong_labels == 0


def share_wrong(rows: TermInputs) -> Any:
    """Return each row's wrong labels as a share of all classes. ``share_known`` corrects for ignored ones."""
    return rows.wrong_labels / rows.class_count


def share_known(rows: TermInputs) -> Any:
    """Return the share of each row's labels that ``ignore_label`` has not left out."""
    return rows.known_labels / rows.class_count


_metric = partial(MeanMetric, tasks=("multilabel",), takes=("cutoff",))

METRICS = (
    _metric(
        "accuracy",
        "Share of rows with every label right",
        greater_is_better=True,
        terms=(Term(all_labels_right),),
        noise="share",
    ),
    _metric(
        "hamming_loss",
        "Share of all labels that are wrong",
        greater_is_better=False,
        terms=(Term(share_wrong), Term(share_known, of_truth=True)),
        formula=lambda wrong, known: wrong / known,
        mistake_cost=lambda classes: 1 / classes,  # one wrong label of a row
    ),
)
