"""Confusion matrices by class, from counts of the labels as they came, and averages over their classes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._common.text import listed
from .._data.coded import Array, Coded
from .._metrics.base import ConfusionMetric
from .._spec.labels import Label, NotClass, label_order
from .._spec.model import MetricQuery, Scope
from .._stats.confusion import ConfusionCounts, MulticlassMatrices, MultilabelMatrices, SparseConfusion
from .._stats.counts import CountTable
from .._stats.decisions import Decision
from .classes import Classes
from .estimates import NoValue
from .segments import SegmentIndex

if TYPE_CHECKING:
    from .evaluation import Evaluation


class ConfusionTables(NamedTuple):
    """The confusion matrices of a scope's slices, with the classes by their positions."""

    matrices: SparseConfusion
    unknown_labels: Sequence[Label] = ()  # the predicted labels that are no class
    # Where a cutoff set one of three or more classes against the rest, that class's position. The matrices
    # then serve only that class's metrics, as they do not say which of the others was predicted.
    cut_class: int | None = None


def as_classes(decided: Coded, classes: Classes) -> Coded:
    """Return predicted labels as they are counted, stored and reported."""
    return decided.relabel(classes.of_prediction)


def with_other_as_wrong_class(tables: ConfusionTables, classes: Classes) -> ConfusionTables:
    """Where there are two classes, count each prediction of "(other)" as the class that is not the truth.

    "(other)" stands for any text that names no known label.
    If it merely counted as "not positive", free text would be right on every negative row.
    """
    if len(classes) != 2 or classes.other not in tables.unknown_labels:
        return tables
    matrices = tables.matrices
    # Unknown labels have the positions after those of the classes.
    other = len(classes) + list(tables.unknown_labels).index(classes.other)
    wrong_class = 1 - matrices.truth
    decided = tuple(np.where(labels == other, wrong_class, labels) for labels in matrices.decided)
    return tables._replace(matrices=replace(matrices, decided=decided))


def _tables_of_labels(
    counts: CountTable, index: SegmentIndex, classes: Classes, decisions: Sequence[Decision]
) -> ConfusionTables:
    """Return the matrices of one label a row, from the state of ``LabelCounts``."""
    slices, clusters, truth, *decided = counts.keys
    sides = [as_classes(key, classes) for key in decided]
    predicted = {label for side in sides for label in side.values}
    unknown_labels = sorted(
        (label for label in predicted if classes.index.find(label) is None), key=label_order
    )
    # A predicted label that is no class gets a position after those of the classes.
    unknown_positions = {label: position for position, label in enumerate(unknown_labels, len(classes))}
    truth_positions, *decided_positions = [
        key.lookup(lambda label: unknown_positions.get(label, classes.index.find(label)), np.intp)
        for key in (truth, *sides)
    ]
    # The labels that a cutoff set against the rest, in a decision or in a prediction of NotClass.
    cuts = [decision.label for decision in decisions if decision.cutoffs]
    cuts += [label.label for label in unknown_labels if isinstance(label, NotClass)]
    cut_class = classes.position(cuts[0]) if cuts and len(classes) > 2 else None
    assert counts.weight_sums is not None
    slice_position = index.slice_of_rows(slices)
    matrices = MulticlassMatrices(
        slice_position=slice_position,
        cluster=clusters.codes.astype(np.intp),
        truth=truth_positions,
        decided=tuple(decided_positions),
        weight_sums=counts.weight_sums,
        size=max(2, len(classes) + len(unknown_labels)),  # even a lone class gets a 2 by 2 matrix
        slices=len(index.keys),
        clusters=len(clusters.values),
    )
    # Sorted by slice, as `by_slice` needs, and then by labels, so that resampling gives the same interval
    # whatever the order of rows and batches.
    sort_keys = [slice_position, truth_positions, *decided_positions]
    order = np.lexsort(sort_keys[::-1])  # lexsort sorts by its last key first
    return ConfusionTables(matrices.take(order), unknown_labels, cut_class)


def _tables_of_label_sets(
    counts: CountTable, index: SegmentIndex, classes: Classes, decisions: Sequence[Decision]
) -> ConfusionTables:
    """Return the matrices of several labels a row, from the state of ``IndicatorCounts``."""
    slices, clusters, names, patterns = counts.keys
    # An entry without a name counts all rows, which MultilabelMatrices marks with the label -1.
    label = names.lookup(lambda name: -1 if name is None else classes.index.find(name), np.intp)
    bits = patterns.lookup(int, np.intp)
    # A pattern's highest bit is the truth's, and each side's follows.
    shifts = reversed(range(1 + len(decisions)))
    truth, *decided = ((bits >> shift) % 2 == 1 for shift in shifts)
    assert counts.weight_sums is not None
    slice_position = index.slice_of_rows(slices)
    matrices = MultilabelMatrices(
        slice_position=slice_position,
        cluster=clusters.codes.astype(np.intp),
        truth=truth,
        decided=tuple(decided),
        weight_sums=counts.weight_sums,
        size=len(classes),
        slices=len(index.keys),
        clusters=len(clusters.values),
        label=label,
    )
    # `by_slice` needs the entries sorted by slice. These are not resampled, so no finer order is needed.
    return ConfusionTables(matrices.take(np.argsort(slice_position, kind="stable")))


def confusion_tables(evaluation: Evaluation, scope: Scope, decisions: Sequence[Decision]) -> ConfusionTables:
    """Return the confusion matrices of a scope's slices, where each side decides in its own way."""
    evaluation.check_decisions(decisions)
    index, statistic = evaluation.index(scope), evaluation.setup.counts(scope, tuple(decisions))
    build = _tables_of_label_sets if evaluation.setup.is_multilabel else _tables_of_labels
    return evaluation.cached(
        statistic, lambda: build(evaluation.state(statistic), index, evaluation.classes, decisions)
    )


def _averaged_classes(class_counts: ConfusionCounts, in_truth: Array) -> Array:
    """Return which classes an average takes: those in the truth and, for multilabel, those predicted.

    With one label a row, a class that is only predicted already costs the true class a miss.
    """
    is_multilabel = class_counts.rows is not None  # only a multilabel task's counts need a separate total
    return in_truth | (class_counts.fp > 0) if is_multilabel else in_truth


def of_all_classes(
    query: MetricQuery, class_counts: ConfusionCounts, average: str | None, in_truth: Array
) -> Any:
    """Return a metric of the whole matrix, or its average over the classes.

    ``in_truth`` marks the classes that the truth has. It is not worked out from the counts, since those may
    be of a resample that lacks a class. An ``average`` of None leaves it to the metric, which has none if it
    is of the whole matrix. In an average, an undefined class counts as the worst value.

    The caller silences NumPy's warnings about 0 / 0.
    """
    metric, options = query.metric, query.options
    assert isinstance(metric, ConfusionMetric)
    if (average := average or metric.average) is None:
        return metric.formula(class_counts, options)
    if average == "micro":
        return metric.formula(class_counts.pooled(in_truth), options)[..., 0]  # pooling leaves one class
    values = metric.formula(class_counts, options)
    worst = 0.0 if metric.greater_is_better else 1.0
    values = np.where(np.isnan(values), worst, values)
    weights = _averaged_classes(class_counts, in_truth)
    if average == "weighted":
        weights = weights * (class_counts.tp + class_counts.fn)
    return (values * weights).sum(axis=-1) / weights.sum(axis=-1)


def average_note(
    query: MetricQuery, class_counts: ConfusionCounts, average: str | None, labels: Sequence[Label]
) -> str:
    """Return what a reader must know of an average: which classes were undefined or absent."""
    metric = query.metric
    assert isinstance(metric, ConfusionMetric)
    if (average := average or metric.average) not in ("macro", "weighted"):
        return ""
    with np.errstate(invalid="ignore"):
        values = metric.formula(class_counts, query.options)
    in_truth = class_counts.tp + class_counts.fn > 0
    # A weighted average gives no weight to a class that is only predicted.
    averaged = _averaged_classes(class_counts, in_truth) if average == "macro" else in_truth
    notes = []
    if undefined := [labels[at] for at in np.flatnonzero(averaged & np.isnan(values)).tolist()]:
        notes.append(
            f"undefined for {listed(dict.fromkeys(undefined))}, "
            f"which counts as {0 if metric.greater_is_better else 1}"
        )
    if query.scope.where and averaged.sum() < len(labels):
        notes.append(f"averaged over the classes of these rows, {averaged.sum():,} of {len(labels):,}")
    return "; ".join(notes)


def predicted_unknown_labels(
    tables: ConfusionTables, slice_position: int, side: int, classes: Classes
) -> list[Label]:
    """Return the labels that one model predicts in a slice and that are no class."""
    if not tables.unknown_labels:
        return []
    decided = tables.matrices.by_slice[slice_position].decided[side]
    return [
        tables.unknown_labels[at - len(classes)] for at in np.unique(decided).tolist() if at >= len(classes)
    ]


def why_labels_are_unknown(unknown_labels: list[Label], classes: Classes) -> NoValue:
    return NoValue(
        f"y_pred holds {listed(unknown_labels)}, and the classes are {listed(classes.labels)}. "
        "Mend the predictions, or name every class in labels",
        is_undefined=True,
    )
