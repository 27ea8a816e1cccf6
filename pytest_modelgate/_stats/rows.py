"""The per-row quantities that metrics of means read, such as the error, worked out a chunk at a time.

``RowChunk`` implements the protocol ``TermInputs`` of ``_metrics/base.py``.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._data.batch import Batch
from .._data.coded import Array
from .._data.column import Column
from .._data.nested import IndicatorMatrix, is_sparse
from .._data.row_array import RowArray
from .._spec.labels import Label, LabelIndex
from .decisions import Decision, is_class, is_right

# A chunk is kept small enough for the processor's cache. Wide rows reach the second limit first.
_CHUNK_ROWS = 65_536
_CHUNK_NUMBERS = 524_288  # rows times columns


@dataclass(frozen=True)
class RowView:
    """How to read the models' outputs: the class of each column of scores, and how labels are decided."""

    score_labels: tuple[tuple[Label, ...], ...] = ()  # [side][column]
    positive: Label = None  # of two classes, the one whose probability calibration judges
    decisions: tuple[Decision, ...] = ()  # [side]
    output: int | None = None  # the column to read, of a regression with several outputs

    def of_output(self, column: Column) -> Column:
        """Return the truth or the predictions of the output that is read."""
        return column if self.output is None else Column(column.numbers[:, self.output], column.name)

    def chunks(
        self, batch: Batch, sides: int, centre: Any = 0.0, min_rows: int = 0
    ) -> Iterator[list[RowChunk]]:
        """Yield each chunk of rows, as one ``RowChunk`` for each model.

        ``sides`` is the number of models: 1 for the candidate alone, and 2 with what it is compared with.
        ``centre`` is subtracted from the truth in ``centred``, so that sums of squares keep their digits when
        the truth is far from 0. It is one number, or one for each row.
        ``min_rows`` enlarges the chunks, for a caller that has a large fixed cost for each.
        """
        numbers_per_row = max(len(batch.truth.names or ()), *map(len, self.score_labels), 1)
        rows_in_cache = min(_CHUNK_ROWS, _CHUNK_NUMBERS // numbers_per_row + 1)
        step = max(rows_in_cache, min_rows)
        models = [_ModelOnBatch(self, batch, side) for side in range(sides)]
        for start in range(0, len(batch), step):
            rows = slice(start, min(start + step, len(batch)))
            yield [RowChunk(model, rows, centre[rows] if np.ndim(centre) else centre) for model in models]


class _ModelOnBatch:
    """What all chunks of one model share, worked out once for the whole batch."""

    def __init__(self, view: RowView, batch: Batch, side: int) -> None:
        self.view, self.batch, self.side, self.output = view, batch, side, batch.outputs[side]

    @cached_property
    def true_columns(self) -> Array:
        """[row]: the number of the column of scores that belongs to the row's true class.

        With a single column, it is 0 (False) for the class that is scored, and 1 (True) for the other.
        """
        labels, truth = self.view.score_labels[self.side], self.batch.truth.labels
        if len(labels) == 1:
            scored_class = 1 if labels[0] is None else labels[0]  # without pos_label, the scores are of 1
            return ~is_class(truth, scored_class)
        index = LabelIndex(labels)
        # A class with no column gets 0 for now. `Setup.score_columns` refuses such scores after the pass.
        return truth.lookup(lambda label: index.find(label) or 0, np.intp)

    @cached_property
    def positive_column(self) -> int:
        """The column of scores of the positive class, or the last if none is named after that class."""
        labels = self.view.score_labels[self.side]
        column = LabelIndex(labels).find(self.view.positive)
        return len(labels) - 1 if column is None else column

    @cached_property
    def is_wrong(self) -> Array:
        decided = self.view.decisions[self.side].labels_of(self.batch, self.side)
        return ~is_right(self.batch.truth.labels, decided)


class RowChunk:
    """One model on some consecutive rows. Each quantity is an array [row], computed on first use."""

    def __init__(self, model: _ModelOnBatch, rows: slice, centre: Any) -> None:
        self._model, self._output = model, model.output
        self._truth = model.view.of_output(model.batch.truth)
        self.rows, self._centre = rows, centre
        self._arrays: dict[str, RowArray] = {}

    def array(self, name: str) -> RowArray:
        """Return one of the named arrays that the task has made of the rows, such as "counts"."""
        if name not in self._arrays:
            self._arrays[name] = self._output.arrays[name][self.rows]
        return self._arrays[name]

    def values(self, name: str) -> Array:
        """Return the numbers that the user gave for each row under this name, such as a latency."""
        return self._output.values[name][self.rows].astype(np.float64, copy=False)

    @cached_property
    def truth(self) -> Array:
        return self._truth.numbers[self.rows].astype(np.float64, copy=False)

    @cached_property
    def predicted(self) -> Array:
        assert self._output.y_pred is not None
        column = self._model.view.of_output(self._output.y_pred)
        return column.numbers[self.rows].astype(np.float64, copy=False)

    @cached_property
    def error(self) -> Array:
        return np.asarray(self.predicted - self.truth)

    @cached_property
    def absolute_error(self) -> Array:
        return np.abs(self.error)

    @cached_property
    def absolute_truth(self) -> Array:
        return np.abs(self.truth)

    @cached_property
    def centred(self) -> Array:
        return np.asarray(self.truth - self._centre)

    @cached_property
    def scores(self) -> Array:
        """The scores [row, class], in their own precision, as converting a wide table is slow."""
        assert self._output.y_score is not None
        scores = self._output.y_score[self.rows]
        return scores if scores.dtype.kind == "f" else scores.astype(np.float64)

    @cached_property
    def true_class_rank(self) -> Array:
        """How many classes score at least as high as the true one, itself included. So ties rank worse."""
        assert self._output.order_scores is not None
        scores, columns = self._output.order_scores[self.rows], self._model.true_columns[self.rows]
        of_true_class = scores[np.arange(len(columns)), columns]
        is_as_high = scores >= of_true_class[:, None]
        return np.asarray(is_as_high.view(np.uint8).sum(axis=1, dtype=np.uint32))

    @cached_property
    def score_sums(self) -> Any:
        """The sum of each row's scores. One column implies the other class's, so the sum is 1."""
        if self.scores.shape[1] == 1:
            return 1.0
        at_least_float32 = np.result_type(self.scores, np.float32)
        return np.einsum("ij->i", self.scores, dtype=at_least_float32)  # quicker than sum(axis=1)

    @cached_property
    def true_score(self) -> Array:
        """The score of each row's true class. With one column, the other class has 1 minus it."""
        columns = self._model.true_columns[self.rows]
        if self.scores.shape[1] == 1:
            # `columns` is 0 for the scored class and 1 for the other, so this is the score or 1 minus it.
            return np.asarray(np.abs(np.subtract(columns, self.scores[:, 0], dtype=np.float64)))
        return self.scores[np.arange(len(columns)), columns].astype(np.float64, copy=False)

    @cached_property
    def _calibrated_column(self) -> Any:
        """The column that calibration judges: of two classes the positive one, else each row's highest."""
        return self._model.positive_column if self.scores.shape[1] <= 2 else self.scores.argmax(axis=1)

    @cached_property
    def probability(self) -> Array:
        """The probability that calibration judges."""
        is_same_for_all_rows = np.ndim(self._calibrated_column) == 0
        rows = slice(None) if is_same_for_all_rows else np.arange(len(self.scores))
        return self.scores[rows, self._calibrated_column].astype(np.float64, copy=False)

    @cached_property
    def came_true(self) -> Array:
        """Whether each row has the class that ``probability`` is of."""
        return np.asarray(self._model.true_columns[self.rows] == self._calibrated_column)

    @cached_property
    def class_count(self) -> int:
        """The number of labels that a row can have: the classes of a multilabel truth, and otherwise 1."""
        return len(self._truth.names) if self._truth.names else 1

    @cached_property
    def known_labels(self) -> Array:
        """How many of each row's labels ``ignore_label`` leaves in."""
        truth = self._truth
        if isinstance(truth, IndicatorMatrix) and truth.ignored is not None:
            return truth.known_per_row[self.rows]
        return np.full(self.rows.stop - self.rows.start, self.class_count)

    @cached_property
    def wrong_labels(self) -> Array:
        """How many of each row's labels are wrong."""
        model = self._model
        if self._truth.names is None:  # one label a row
            return model.is_wrong[self.rows]
        # Both are [row, class], and either may be sparse.
        true: Any = self._truth.data[self.rows]
        decided: Any = model.view.decisions[model.side].indicators_of(model.batch, model.side, self.rows)
        if is_sparse(true) and is_sparse(decided):
            return np.asarray((true != decided).sum(axis=1)).ravel()
        dense_true, dense_decided = (
            table.toarray() if is_sparse(table) else table for table in (true, decided)
        )
        # On short rows, a product with ones is several times quicker than sum(axis=1).
        row_sums = (dense_true != dense_decided) @ np.ones(self.class_count, np.float32)
        return np.asarray(row_sums, np.float64)
