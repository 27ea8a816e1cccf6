"""What a task is, and how one is found by its name."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from importlib import import_module

import numpy as np

from .._data.batch import Batch, Output, OutputSchema
from .._data.coded import Array
from .._data.column import Column
from .._data.reading import ReadOptions
from .._data.row_array import RowArray
from .._estimates.evaluation import Evaluation
from .._estimates.request import Request
from .._estimates.setup import Setup
from .._records.charts import Chart
from .._spec.model import MetricQuery
from .._spec.roles import CellType
from .._stats.changes import RowLoss
from .charts.listed_rows import Explanation, ListedRows
from .storage import array_digest, in_label_order


class Task:
    """A kind of model. This base class is the task of a check that has only values, and no truth."""

    name: str | None = None
    row_noun = ("row", "rows")  # what messages call one row, and several
    cell_type: CellType = "label"  # how a file's truth and predictions are read
    has_classes = False  # each row has a class, or several, which scores and cutoffs can decide
    is_multilabel = False
    has_lists = False  # a row's truth or prediction may be a list of any length
    keys_in_words = "ids"  # what messages call the things that `row_keys` are made of
    main_metric = "accuracy"  # what assert_no_overfit judges unless it is told. Most tasks set another

    def read(self, batch: Batch, schemas: Sequence[OutputSchema], reading: ReadOptions) -> Batch:
        """Return the batch in the form that the task's metrics read, without the rows of ``ignore_label``.

        ``schemas`` has one entry for each of the batch's outputs. Rows that do not suit the task are refused.
        """
        return batch

    def row_arrays(self, truth: Column, predicted: Column) -> Mapping[str, RowArray]:
        """Return the named arrays that the task's metrics read, from columns that ``read`` has left.

        It is for a task that keeps ``y_pred``. One that keeps only counts overrides ``CountedTask.count``.
        """
        return {}

    def suggested_metrics(self, class_count: int | None) -> Sequence[str]:
        """Return the metrics to suggest gates for, the best first.

        ``class_count`` is None until the number of classes is known.
        """
        return ()

    # Comparing with a baseline

    def row_loss(self, setup: Setup, *, is_reported: bool) -> RowLoss | None:
        """Return the loss by which a row counts as worse, or None if a model lacks the input for it.

        ``is_reported`` says that a report will show the rows. A task may then fall back on a loss that is
        good for listing rows, such as a fall in the true class's score. It would not do for counting the
        *broken* rows, which the baseline got right and the candidate gets wrong.
        """
        return None

    def rounding_limit(self, batch: Batch) -> float:
        """Return how far ``y_pred`` may lie from the baseline's and still count as the same, or 0 for labels.

        Another machine often changes a prediction's last digits.
        """
        return 0.0

    def row_keys(self, batch: Batch) -> Array | None:
        """Return [row]: a 64-bit digest by which to find it in a baseline. None pairs rows by position."""
        return None if batch.ids is None else batch.ids.digests

    def same_truth(self, ours: Column, theirs: Column) -> Array:
        """Return [row]: whether the candidate's truth, ``ours``, equals the baseline's. Rows are paired."""
        return np.asarray(ours.hashes() == theirs.hashes())

    # Storing a baseline

    def truth_digests(self, truth: Column, order: Array) -> Iterator[str]:
        """Yield the digest of ``truth[order]``, then any other digests that are accepted for the same truth.

        ``order`` is the rows' positions in the order in which a baseline stores them.
        Regression, for one, also accepts the truth in another float type. Baselines store the first digest,
        so the way in which a task computes it must never change.
        """
        labels, codes = in_label_order(truth.labels)
        yield array_digest(json.dumps(labels), codes[order].astype("<u4"))

    def dump(self, batch: Batch, evaluation: Evaluation) -> Mapping[str, RowArray]:
        """Return the named arrays that a baseline stores of one run's predictions."""
        return {}

    def load(self, arrays: Mapping[str, RowArray], batch: Batch, reading: ReadOptions) -> Output:
        """Return the stored predictions for the rows of this batch, as ``read`` would have left them."""
        return Output(None, None)

    # The report

    def request_charts(self, request: Request, gated: Sequence[MetricQuery]) -> None:
        """Ask for what ``make_charts`` reads, before the pass over the rows."""

    def make_charts(self, evaluation: Evaluation, gated: Sequence[MetricQuery]) -> list[Chart]:
        """Return the charts of a model's card. ``gated`` are the queries of its gates."""
        return []

    def explain_rows(self, rows: ListedRows, evaluation: Evaluation) -> Explanation:
        """Return what a card says of its listed rows, besides their loss and their cells of ``show``."""
        return Explanation()

    def truth_summary(self, evaluation: Evaluation) -> list[float] | None:
        """Return a few numbers about the truth. Checks share a card of the report only if these are equal."""
        return None


# The tasks that `find_task` has loaded so far, by name.
TASKS: dict[str | None, Task] = {None: Task()}


def find_task(name: str | None) -> Task:
    """Return the task of this name. Its folder is imported when it is first used."""
    if name not in TASKS:
        TASKS[name] = import_module(f"{__package__}.{name}").TASK
    return TASKS[name]
