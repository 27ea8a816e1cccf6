"""Multilabel classification: any number of classes for each row, as a matrix of 0 and 1."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..._common.errors import InputError
from ..._common.text import counted
from ..._data.batch import Batch, Output, OutputSchema
from ..._data.coded import Array
from ..._data.column import Column
from ..._data.nested import IndicatorMatrix, Nested, label_from_header, reorder_columns
from ..._data.reading import ReadOptions
from ..._data.row_array import RowArray
from ..._estimates.estimates import CANDIDATE
from ..._estimates.evaluation import Evaluation
from ..._estimates.request import Request
from ..._estimates.setup import Setup
from ..._records.charts import Chart
from ..._spec.labels import Label
from ..._spec.model import MetricQuery
from ..._stats.changes import RowLoss
from ..base import Task
from ..classes import candidate_decision, check_no_printed_lists, dump_scores, label_loss, loaded_output
from ..storage import array_digest
from . import charts


class Multilabel(Task):
    """The task of classifiers that may give a row several labels, or none."""

    name = "multilabel"
    has_classes = True
    is_multilabel = True

    def read(self, batch: Batch, schemas: Sequence[OutputSchema], reading: ReadOptions) -> Batch:
        # The names for the columns of any matrix that has none of its own.
        predicted_names = [output.y_pred.names for output in batch.outputs if output.y_pred is not None]
        default_names = batch.truth.names or reading.labels or next(filter(None, predicted_names), None)
        truth = _indicators(
            batch.truth, default_names, classes=reading.labels, ignore_label=reading.ignore_label
        )
        assert truth.names is not None
        # With a truth frame of columns [b, a], `classes` is [a, b], and an unnamed y_pred is read as [b, a].
        classes = truth.names
        column_order = default_names or classes
        outputs = (
            _with_ordered_scores(schema, output, column_order, classes)
            for schema, output in zip(schemas, batch.outputs, strict=True)
        )
        batch = replace(batch, outputs=tuple(outputs))
        batch = batch.converted(truth, lambda column: _indicators(column, column_order, classes))
        # A row is left out only if ignore_label stands in all of its columns.
        return batch if truth.ignored is None else batch.keep_rows(np.flatnonzero(truth.known_per_row))

    def suggested_metrics(self, class_count: int | None) -> Sequence[str]:
        return ("f1", "hamming_loss", "roc_auc", "average_precision")

    def row_loss(self, setup: Setup, *, is_reported: bool) -> RowLoss | None:
        return label_loss(setup, meanings=("more wrong labels than before", "fewer wrong labels"))

    def truth_digests(self, truth: Column, order: Array) -> Iterator[str]:
        assert isinstance(truth, IndicatorMatrix)
        classes = truth.names or ()
        digest = _matrix_digest(truth.data[order], classes)
        # Ignoring the cells that a new model gets wrong must count as a change of the test set.
        if truth.ignored is not None and truth.ignored.any():
            digest = array_digest(digest + _matrix_digest(truth.ignored[order], classes), np.empty(0))
        yield digest

    def dump(self, batch: Batch, evaluation: Evaluation) -> Mapping[str, RowArray]:
        arrays = dump_scores(batch, evaluation)
        if decision := candidate_decision(evaluation):
            indicators = decision.indicators_of(batch, side=CANDIDATE)
            arrays["y_pred"] = _class_lists(indicators, evaluation.setup.label_columns)
        return arrays

    def load(self, arrays: Mapping[str, RowArray], batch: Batch, reading: ReadOptions) -> Output:
        from scipy.sparse import csr_matrix

        # The stored columns are put in the order of today's classes. "it" names the baseline in errors.
        classes = batch.truth.names or ()
        y_pred, scores = None, None
        if (class_lists := arrays.get("y_pred")) is not None:
            names = list(map(label_from_header, class_lists.labels or ()))
            rows, columns = class_lists.row_of_entry, class_lists.numbers
            ones = np.ones(len(columns), bool)
            as_stored = csr_matrix((ones, (rows, columns)), shape=(len(class_lists), len(names)))
            matrix = reorder_columns(as_stored, names, classes, title="it")
            y_pred = IndicatorMatrix(matrix, "y_pred", names=classes)
        if (stored := arrays.get("y_score")) is not None:
            names = list(map(label_from_header, stored.columns or ()))
            scores = reorder_columns(stored.numbers, names, classes, title="it")
        return loaded_output(y_pred, scores, reading)

    def request_charts(self, request: Request, gated: Sequence[MetricQuery]) -> None:
        charts.request_statistics(request, gated)

    def make_charts(self, evaluation: Evaluation, gated: Sequence[MetricQuery]) -> list[Chart]:
        return charts.make_charts(evaluation, gated)


def _indicators(
    column: Column,
    default_names: Sequence[Label] | None,
    classes: Sequence[Label] | None,
    ignore_label: Label | None = None,
) -> IndicatorMatrix:
    """Return the matrix in the order of ``classes``, if given. Unnamed columns take ``default_names``."""
    if not isinstance(column, Nested):
        check_no_printed_lists(column)
        raise InputError(f"{column.name} is one column, but the task is multilabel. Give one for each class.")
    names = column.names or (tuple(default_names) if default_names else None)
    return replace(column, names=names).indicators(classes, ignore_label)


def _with_ordered_scores(
    schema: OutputSchema, output: Output, default_names: Sequence[Label], classes: Sequence[Label]
) -> Output:
    """Return the output with its columns of scores in the order of ``classes``."""
    if (scores := output.y_score) is None:
        return output
    if scores.shape[1] != len(classes):
        raise InputError(
            f"y_score has {counted(scores.shape[1], 'column')}, but y_true has {len(classes):,}. "
            "Give a column of scores for each class."
        )
    # The scores' headers name classes if that is known, or if any of them spells one. Else they are ignored.
    # A header in the wrong letter case counts too, so that it is refused and not matched by position.
    class_texts = {str(label).casefold() for label in classes}
    headers = schema.score_names or ()
    are_classes = schema.names_are_classes or any(str(header).casefold() in class_texts for header in headers)
    names = headers if headers and are_classes else default_names
    return replace(output, y_score=reorder_columns(scores, names, classes, "y_score"))


def _matrix_digest(indicators: Any, classes: Sequence[Label]) -> str:
    """Return the digest of a matrix [row, class], whatever the order of its columns."""
    class_lists = _class_lists(indicators, classes)
    assert class_lists.lengths is not None
    # array_digest takes one text and one array, so the first digest is the text of the second.
    of_classes_and_lengths = array_digest(json.dumps(class_lists.labels), class_lists.lengths)
    return array_digest(of_classes_and_lengths, class_lists.numbers)


def _class_lists(indicators: Any, classes: Sequence[Label]) -> RowArray:
    """Return each row's classes, as positions among the sorted text of all classes.

    ``indicators`` is a dense or sparse matrix [row, class], with its columns in the order of ``classes``.
    Baselines store and digest the result. It is the same for any order of the columns, and on any machine.
    """
    class_texts = np.array(list(map(str, classes)), object)
    sorted_texts, code_of_column = np.unique(class_texts, return_inverse=True)
    rows, columns = indicators.nonzero()
    codes = code_of_column[columns]
    by_row_then_code = np.lexsort([codes, rows])
    lengths = np.bincount(rows, minlength=indicators.shape[0])
    return RowArray(
        codes[by_row_then_code].astype("<u4"),
        lengths=lengths.astype("<u4"),
        labels=tuple(sorted_texts.tolist()),
    )


TASK = Multilabel()
