"""Regression: a number for each row, or one for each of several outputs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..._common.errors import InputError
from ..._data.batch import Batch, Output, OutputSchema
from ..._data.coded import Array
from ..._data.column import Column
from ..._data.nested import Nested
from ..._data.reading import ReadOptions
from ..._data.row_array import RowArray
from ..._estimates.evaluation import Evaluation
from ..._estimates.request import Request
from ..._estimates.setup import Setup
from ..._metrics.base import Term, TermInputs
from ..._records.charts import Chart
from ..._spec.model import MetricQuery
from ..._stats.changes import RowLoss
from ..._stats.rows import RowView
from ..base import Task
from ..storage import array_digest, as_levels, narrowest
from . import charts
from .outputs import OutputMatrix

# A change of a prediction counts as rounding only up to this share of the mean absolute error. A limit
# relative to the prediction alone would hide real changes where the truth has a large offset, as times do.
_SHARE_OF_ERROR = 0.01


def absolute_error(rows: TermInputs) -> Any:
    """Return [row]: the absolute error, as a mean over the outputs if there are several."""
    return rows.absolute_error if rows.absolute_error.ndim == 1 else rows.absolute_error.mean(axis=1)


class Regression(Task):
    """The task of models that predict numbers."""

    name = "regression"
    cell_type = "number"
    main_metric = "r2"

    def read(self, batch: Batch, schemas: Sequence[OutputSchema], reading: ReadOptions) -> Batch:
        has_one_output = not isinstance(batch.truth, Nested)
        if has_one_output:
            for output in batch.outputs:
                if isinstance(output.y_pred, Nested):
                    raise output.y_pred.not_flat()
            return batch.without_label(reading.ignore_label)
        if reading.ignore_label is not None:
            raise InputError("ignore_label leaves out rows of one output, and there are several. Remove it.")
        # A matrix whose outputs have no names takes those of the first matrix that has names, in that order.
        columns = (batch.truth, *(output.y_pred for output in batch.outputs))
        names = next((column.names for column in columns if column is not None and column.names), None)
        truth = OutputMatrix.read(batch.truth, names)
        return batch.converted(truth, lambda column: OutputMatrix.read(column, names).matching(truth))

    def suggested_metrics(self, class_count: int | None) -> Sequence[str]:
        return ("pinball", "mae", "rmse")  # pinball is suggested only for a model that sets a quantile

    def row_loss(self, setup: Setup, *, is_reported: bool) -> RowLoss | None:
        if not all(schema.has_pred for schema in setup.source.schemas):
            return None
        meanings = ("the error grew", "the error shrank")
        return RowLoss(RowView(), Term(absolute_error), sign=1, meanings=meanings, lists_predictions=True)

    def rounding_limit(self, batch: Batch) -> float:
        if (predicted := batch.outputs[0].y_pred) is None:
            return 0.0
        with np.errstate(all="ignore"):
            errors = np.abs(np.subtract(predicted.numbers, batch.truth.numbers, dtype=np.float64))
            return _SHARE_OF_ERROR * float(errors.mean())

    def same_truth(self, ours: Column, theirs: Column) -> Array:
        new, old = ours.numbers, theirs.numbers
        if np.float32 in (new.dtype, old.dtype):
            # float32 that was written as text and read back is the same truth.
            with np.errstate(over="ignore"):
                new, old = new.astype(np.float32), old.astype(np.float32)
        return np.asarray((new == old).reshape(len(new), -1).all(axis=1))

    def truth_digests(self, truth: Column, order: Array) -> Iterator[str]:
        numbers = truth.numbers[order]
        yield _numbers_digest(numbers)
        # The baseline may have had this truth in the other float type: a float32 that is written as text
        # is read back as a float64.
        with np.errstate(all="ignore"):
            if numbers.dtype == np.float32:
                in_other_type = numbers.astype(str).astype(float)
            else:
                in_other_type = numbers.astype(np.float32)
            digest = _numbers_digest(in_other_type)
        yield digest

    def dump(self, batch: Batch, evaluation: Evaluation) -> Mapping[str, RowArray]:
        if (predicted := batch.outputs[0].y_pred) is None:
            return {}
        return {"y_pred": RowArray(narrowest(predicted.numbers), columns=predicted.names)}

    def load(self, arrays: Mapping[str, RowArray], batch: Batch, reading: ReadOptions) -> Output:
        if (stored := arrays.get("y_pred")) is None:
            return Output(None, None)
        if stored.columns is None:  # one output
            return Output(Column(stored.numbers, "y_pred"), y_score=None)
        # "it" names the baseline in errors. `matching` refuses outputs other than those of today's truth.
        matrix = OutputMatrix(stored.numbers, name="it", names=stored.columns)
        return Output(matrix.matching(batch.truth), y_score=None)

    def request_charts(self, request: Request, gated: Sequence[MetricQuery]) -> None:
        charts.request_statistics(request, gated)

    def make_charts(self, evaluation: Evaluation, gated: Sequence[MetricQuery]) -> list[Chart]:
        return charts.make_charts(evaluation, gated)

    def truth_summary(self, evaluation: Evaluation) -> list[float] | None:
        return charts.truth_summary(evaluation)


def _numbers_digest(numbers: Array) -> str:
    """Return a digest of numbers that another machine's last digits do not change."""
    # The numbers are rounded in two ways and both results are hashed, since either alone hides some changes:
    # float32 blurs values with a large offset, and `as_levels` the ordinary values beside an outlier.
    truth = numbers.astype(np.float64)
    levels = as_levels(truth / 2 - truth.min() / 2)  # halved, so that the range cannot overflow
    with np.errstate(over="ignore", under="ignore"):
        rounded = (truth.astype(np.float32) + np.float32(0)).astype("<f4")  # adding 0 turns -0 into 0
        return array_digest(array_digest("", levels), rounded)


TASK = Regression()
