"""Classification: one class for each row, as a label, as scores or as both."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from ..._data.batch import Batch, Output, OutputSchema
from ..._data.coded import Array, Coded
from ..._data.column import Column
from ..._data.nested import Nested
from ..._data.reading import ReadOptions
from ..._data.row_array import RowArray
from ..._estimates.confusion_tables import as_classes
from ..._estimates.estimates import CANDIDATE
from ..._estimates.evaluation import Evaluation
from ..._estimates.request import Request
from ..._estimates.setup import Setup
from ..._metrics.base import Term, TermInputs
from ..._records.charts import Chart
from ..._spec.labels import Label
from ..._spec.model import MetricQuery
from ..._stats.changes import RowLoss
from ..._stats.decisions import is_right
from ..._stats.rows import RowView
from ..base import Task
from ..classes import candidate_decision, check_no_printed_lists, dump_scores, label_loss, loaded_output
from ..storage import in_label_order
from . import charts

# The metrics to suggest gates for, the best first.
_BINARY_METRICS = ("f1", "precision", "recall", "roc_auc", "accuracy", "average_precision", "brier")
_MULTICLASS_METRICS = ("accuracy", "f1", "top_k_accuracy", "roc_auc")


def true_score(rows: TermInputs) -> Any:
    """Return [row]: the score of the true class."""
    return rows.true_score


class Classification(Task):
    """The task of binary and multiclass classifiers."""

    name = "classification"
    has_classes = True

    def read(self, batch: Batch, schemas: Sequence[OutputSchema], reading: ReadOptions) -> Batch:
        if not reading.labels:  # naming them in `labels` says that texts like "[1, 2]" are meant as classes
            check_no_printed_lists(batch.truth)
        candidate = schemas[CANDIDATE]
        score_classes = candidate.score_names if candidate.names_are_classes else None
        # The class of each column, in case the truth or the predictions are one-hot.
        column_classes = reading.labels or batch.truth.names or score_classes
        as_labels = partial(_as_labels, classes=column_classes)
        return batch.converted(as_labels(batch.truth), as_labels).without_label(reading.ignore_label)

    def suggested_metrics(self, class_count: int | None) -> Sequence[str]:
        if class_count is None:  # not known yet, so both kinds may be needed
            return _MULTICLASS_METRICS + _BINARY_METRICS
        return _BINARY_METRICS if class_count == 2 else _MULTICLASS_METRICS

    def row_loss(self, setup: Setup, *, is_reported: bool) -> RowLoss | None:
        loss = label_loss(setup, meanings=("right before, wrong now", "wrong before, right now"))
        # Where the models give no labels, a report can still list the rows whose true class lost most score.
        # `Changes.is_counted` keeps them out of the broken rows, so only a report has use for this loss.
        if loss is None and is_reported and all(schema.score_width for schema in setup.source.schemas):
            meanings = ("the score moved away from the true class", "towards it")
            return RowLoss(
                RowView(setup.score_labels),
                Term(true_score),
                sign=-1,  # a higher score is better
                meanings=meanings,
                lists_predictions=True,
            )
        return loss

    def same_truth(self, ours: Column, theirs: Column) -> Array:
        # Labels match as a prediction matches the truth, so a file's "1" equals the number 1.
        # `Task` compares their hashes, which would tell those apart.
        return is_right(ours.labels, theirs.labels)

    def dump(self, batch: Batch, evaluation: Evaluation) -> Mapping[str, RowArray]:
        arrays = dump_scores(batch, evaluation)
        if decision := candidate_decision(evaluation):
            # Text that names no known label is stored as "(other)", since a model may write anything.
            predicted = as_classes(decision.labels_of(batch, CANDIDATE), evaluation.classes)
            labels, codes = in_label_order(predicted)
            arrays["y_pred"] = RowArray(codes, labels=tuple(labels))
        return arrays

    def load(self, arrays: Mapping[str, RowArray], batch: Batch, reading: ReadOptions) -> Output:
        labels, scores = arrays.get("y_pred"), arrays.get("y_score")
        y_pred = None
        if labels is not None:
            # `from_text` lets the labels mix numbers and text, such as "(other)".
            y_pred = Column(Coded(labels.numbers, labels.labels or ()), "y_pred", from_text=True)
        return loaded_output(y_pred, None if scores is None else scores.numbers, reading)

    def request_charts(self, request: Request, gated: Sequence[MetricQuery]) -> None:
        charts.request_statistics(request, gated)

    def make_charts(self, evaluation: Evaluation, gated: Sequence[MetricQuery]) -> list[Chart]:
        return charts.make_charts(evaluation, gated)

    def truth_summary(self, evaluation: Evaluation) -> list[float] | None:
        return charts.truth_summary(evaluation)


def _as_labels(column: Column, classes: Sequence[Label] | None) -> Column:
    """Return a one-hot column as labels, and any flat one as it is.

    ``classes`` names the one-hot columns, unless they have names of their own.
    """
    if not isinstance(column, Nested):
        return column
    if not column.is_binary:
        raise column.not_flat()
    return column.indicators(None if column.names else classes).as_labels()


TASK = Classification()
