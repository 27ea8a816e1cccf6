"""Users' own metrics, which are called on rows and get their intervals from a bootstrap."""

from __future__ import annotations

import inspect
import math
import time
import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from .._common.errors import InputError, MissingInputError
from .._common.text import described, quoted
from .._data.batch import Batch
from .._data.coded import Array
from .._data.column import Column
from .._metrics.custom import CustomMetric, baseline_column
from .._spec.labels import label_order
from .._spec.model import MetricQuery
from .._stats.decisions import Decision
from .._stats.intervals import NO_INTERVAL, percentile_interval, z_critical
from .._stats.statistic import RowIndex, index_rows
from .confusion_tables import as_classes
from .estimates import CANDIDATE, CHANGE, REFERENCE, NoValue
from .estimator import Estimator, Recipe
from .segments import SegmentIndex
from .setup import Setup

if TYPE_CHECKING:
    from .evaluation import Evaluation

_RESAMPLES = 500
_MOST_RESAMPLED_ROWS = 20_000  # in one resample, if the metric is registered as a mean or a sum
_FEWEST_ROWS = 10  # a segment with fewer gets no bootstrap interval
_PATIENCE_SECONDS = 10  # a bootstrap that is expected to take longer counts as slow
_TIMED_ROWS = 1000  # only calls on more rows are timed, as the time of the others is mostly overhead


def custom_recipe(query: MetricQuery, setup: Setup) -> Recipe:
    """Return the recipe for a user's function. It needs no statistic, as it loads all rows into memory."""

    def build(evaluation: Evaluation) -> Estimator:
        index = evaluation.index(query.scope)
        memory = evaluation.source.load(f"the custom metric {query.metric.name}")
        for column in query.metric.columns:
            if why := memory.why_no_slice(column):
                raise MissingInputError(why)
        rows = index_rows(memory.batch, query.scope)
        assert rows is not None  # `evaluation.index` has refused a scope with no rows
        return Bootstrap(query, index, rows, _second_arguments(evaluation, query, rows.batch))

    if not setup.source.has_truth:
        raise MissingInputError("there is no y_true. Pass it, or name its column under data.")
    return Recipe((), build)


def _second_arguments(evaluation: Evaluation, query: MetricQuery, batch: Batch) -> list[Any]:
    """Return what the function gets after the truth, for each model that has it."""
    setup, options, schemas = evaluation.setup, query.options, evaluation.source.schemas
    predicted = [output.y_pred for output in batch.outputs]
    has_cutoff = options.cutoff is not None
    by_side: list[Any]
    if query.metric.uses == "y_score":
        sides = setup.sides_with(query.metric, options)
        by_side = [_scores(evaluation, batch, side) for side in range(sides)]
    elif setup.has_classes and (has_cutoff or None in predicted):
        # Some labels must be decided from scores: by a cutoff, or for a model that gave no y_pred.
        decisions = enumerate(setup.decisions(options))
        by_side = [_decided(evaluation, batch, side, decision) for side, decision in decisions]
    elif not has_cutoff and predicted[CANDIDATE] is not None:
        by_side = [column.original for column in predicted if column is not None]
    elif not has_cutoff and schemas[CANDIDATE].has_pred:  # y_pred was given, but the task dropped it
        raise MissingInputError(
            f"the task {setup.task.name} keeps no rows. Register the metric with per_row."
        )
    else:
        raise MissingInputError(
            f"there are no classes, as the task is {setup.task.name}. Pass y_pred, and no cutoff."
        )
    has_baseline = len(by_side) > 1
    if has_baseline and schemas[REFERENCE].is_stored:
        by_side[REFERENCE] = _typed_like(by_side[CANDIDATE], by_side[REFERENCE])
    return by_side


def _scores(evaluation: Evaluation, batch: Batch, side: int) -> Array:
    """Return one model's scores as scikit-learn's metrics take them: one column, or one for each class."""
    table, classes = batch.outputs[side].y_score, evaluation.classes
    assert table is not None
    if table.shape[1] == 1:
        return table[:, 0]
    columns = evaluation.setup.score_columns(side, classes)  # by the class's position
    # Of the two columns from a fitted model, the function gets the positive class's: by default the second.
    if table.shape[1] == 2 and len(columns) == 2 and evaluation.source.schemas[side].is_fitted:
        positive = 1 if classes.positive is None else classes.positive
        return table[:, columns[positive]]
    if len(columns) == table.shape[1]:
        order = [columns[position] for position in sorted(columns)]
    else:  # the truth lacks some scored classes. Their columns stay, as a row's top score may be in one
        labels = evaluation.setup.score_labels[side]
        order = sorted(range(len(labels)), key=lambda column: label_order(labels[column]))
    is_in_order = order == list(range(table.shape[1]))
    return table if is_in_order else table[:, order]


def _decided(evaluation: Evaluation, batch: Batch, side: int, decision: Decision) -> Any:
    """Return one model's predicted labels, in the type of the user's own."""
    y_pred = batch.outputs[side].y_pred
    if decision.target:
        raise MissingInputError(
            "a custom metric takes no cutoff that is found from the data. Give it the scores."
        )
    is_by_scores = bool(decision.labels or decision.cutoffs)
    if y_pred is not None and not is_by_scores:
        return y_pred.original
    if batch.truth.names:  # multilabel, with a column for each label
        return decision.indicators_of(batch, side).astype(np.int8)
    evaluation.setup.score_columns(side, evaluation.classes)  # refuses columns that do not fit the classes
    return Column(as_classes(decision.labels_of(batch, side), evaluation.classes), "y_pred").original


def _typed_like(given: Any, stored: Any) -> Any:
    """Return stored predictions in the type of the given ones, as a function may tell True from 1.

    Numbers that would not survive that, such as 0.5 as an integer, become float64.
    """
    if hasattr(stored, "toarray"):  # a sparse matrix
        return stored.toarray() if isinstance(given, np.ndarray) else stored
    are_numbers = {given.dtype.kind, stored.dtype.kind} <= set("biuf")
    if not are_numbers:
        return stored
    with np.errstate(all="ignore"):
        typed = stored.astype(given.dtype)
    is_lossless = np.array_equal(typed, stored)
    return typed if is_lossless else stored.astype(np.float64)


class Bootstrap(Estimator):
    """Calls the user's function on the rows, and on resamples of them (Efron 1979).

    ``outputs`` has, for each side, what the function gets after the truth.
    """

    def __init__(
        self, query: MetricQuery, index: SegmentIndex, rows: RowIndex, outputs: Sequence[Any]
    ) -> None:
        assert isinstance(query.metric, CustomMetric)
        batch, positions = rows.batch, np.arange(len(rows.batch))
        # For each segment, the positions of its rows.
        if len(batch):
            self._rows_of = [positions[in_slice] for in_slice in index.rows_of_slices(rows.slices)]
        else:  # all rows of the scope have weight 0, so every segment is empty
            self._rows_of = [positions] * len(index)
        super().__init__(query, index, sides=len(outputs), rows=np.array(list(map(len, self._rows_of))))
        self._metric, self._row_index = query.metric, rows
        self._truth, self._outputs = batch.truth.original, outputs
        columns = {name: _cells(batch.slices[name]) for name in query.metric.columns}
        # Only a baseline that is passed in or read from a file can have columns of its own. None are stored.
        baseline_columns = {
            name: _cells(batch.slices[baseline_column(name)])
            for name in columns
            if baseline_column(name) in batch.slices
        }
        weights = {} if batch.weights is None else {"sample_weight": batch.weights}
        # The function's keyword arguments for each side. A baseline's own columns replace the candidate's.
        self._keywords = [weights | columns, weights | columns | baseline_columns]
        # What the function gave, by (segment, side): on the rows themselves, and on each resample.
        self._returned: dict[tuple[int, int], Any] = {}
        self._draws: dict[tuple[int, int], Array] = {}
        self._left_out: dict[int, Array] = {}  # by side
        self._seconds = 0.0  # what the candidate's value took to compute. Each resample takes about as long

    def _call(self, side: int, rows: Array) -> Any:
        # Indexing copies, so the function cannot change the user's input.
        keywords = {name: column[rows] for name, column in self._keywords[side].items()}
        return self._metric.function(self._truth[rows], self._outputs[side][rows], **keywords)

    def _check_signature(self) -> None:
        try:
            with suppress(ValueError):  # a compiled function may not tell its signature
                inspect.signature(self._metric.function).bind(None, None, **self._keywords[CANDIDATE])
        except TypeError as error:
            call = ", ".join(
                ["y_true", self._metric.uses, *(f"{name}=" for name in self._keywords[CANDIDATE])]
            )
            raise InputError(
                f"the function of metric {quoted(self._metric.name)} must take ({call}): {error}. "
                "Change its parameters."
            ) from None

    def compute(self, side: int) -> Array:
        self._check_signature()
        for segment, rows in enumerate(self._rows_of):
            start = time.perf_counter()
            self._returned[segment, side] = self._call(side, rows) if len(rows) else math.nan
            if side == CANDIDATE and len(rows) > _TIMED_ROWS:
                self._seconds += time.perf_counter() - start
        return np.array([_as_float(self._returned[segment, side]) for segment in range(len(self.index))])

    def why_undefined(self, segment: int, side: int) -> NoValue:
        returned = described(self._returned[segment, side])
        return NoValue(
            f"its function returned {returned}, and must return one finite number", is_undefined=True
        )

    def is_slow(self) -> bool:
        if self._draws or self._left_out:  # the work is done
            return False
        share_resampled = 1.0
        if self._metric.aggregate:
            share_resampled = min(1, _MOST_RESAMPLED_ROWS / max(self.rows.max(), 1))
        return bool(self._seconds * share_resampled * _RESAMPLES > _PATIENCE_SECONDS)

    def _values_on(self, side: int, samples: Iterable[Array]) -> Array:
        """Return the function's value on each sample of rows, or NaN where it fails."""
        values = []
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            for rows in samples:
                try:
                    values.append(_as_float(self._call(side, rows)) if len(rows) else math.nan)
                except Exception:  # a resample may lack a class that the function needs
                    values.append(math.nan)
        return np.array(values)

    def _resampled(self, segment: int, side: int) -> Array:
        """Return the values of the resamples, which are of the same rows for both sides."""
        if (segment, side) not in self._draws:
            random = np.random.default_rng(0)  # any fixed seed, so that both sides draw the same rows
            rows, aggregate = self._rows_of[segment], self._metric.aggregate
            # For a mean or a sum, smaller resamples will do (the m-out-of-n bootstrap).
            size = min(len(rows), _MOST_RESAMPLED_ROWS) if aggregate else len(rows)
            if len(rows) < _FEWEST_ROWS:
                size = 0  # every resample is then NaN
            samples = (rows[random.integers(len(rows), size=size)] for _ in range(_RESAMPLES))
            draws = self._values_on(side, samples)
            if size < len(rows) and np.isfinite(draws).any():
                # The spread of a sum grows with the square root of the rows, and that of a mean shrinks.
                scale = math.sqrt(len(rows) / size if aggregate == "sum" else size / len(rows))
                # Centre the draws on the value of all rows, as a sum over fewer rows falls short of it.
                draws = self.values(side)[segment] + (draws - np.nanmedian(draws)) * scale
            self._draws[segment, side] = draws
        return self._draws[segment, side]

    def row_interval(self, contrast: int, confidence: float) -> Array:
        return self.for_each_segment(
            contrast, lambda segment: self._interval(segment, contrast, z_critical(confidence))
        )

    def _interval(self, segment: int, contrast: int, critical_value: float) -> Array:
        """Return one segment's percentile interval [2], which is NaN if the resamples never vary."""
        if contrast != CHANGE:
            interval = percentile_interval(self._resampled(segment, contrast), critical_value)
            # The resamples of a perfect sample are all perfect, which proves nothing.
            return interval if interval[0] < interval[1] else NO_INTERVAL
        interval = percentile_interval(
            self._resampled(segment, CANDIDATE) - self._resampled(segment, REFERENCE), critical_value
        )
        # A change that never varies is believed only if the candidate's own value does vary.
        has_spread = (
            interval[0] < interval[1] or np.isfinite(self._interval(segment, CANDIDATE, critical_value)).all()
        )
        return interval if has_spread else NO_INTERVAL

    def cluster_weights(self) -> Array:
        clusters, weights = self._row_index.clusters, self._row_index.batch.weights
        by_segment = [
            np.bincount(
                clusters.codes[rows],
                None if weights is None else weights[rows],
                minlength=len(clusters.values),
            )
            for rows in self._rows_of
        ]
        return np.array(by_segment, float).T

    def leave_one_out(self, side: int) -> Array:
        clusters = self._row_index.clusters

        def without_each(segment: int) -> Array:
            rows = self._rows_of[segment]
            codes = clusters.codes[rows]
            sizes = np.bincount(codes, minlength=len(clusters.values))
            # A cluster with no row in this segment gets an empty sample, which is NaN without a call.
            samples = (rows[codes != code] if size else rows[:0] for code, size in enumerate(sizes))
            return self._values_on(side, samples)

        if side not in self._left_out:
            self._left_out[side] = self.for_each_segment(side, without_each, length=len(clusters.values))
        return self._left_out[side]


def _cells(column: Column) -> Array:
    """Return a column as the function gets it. A file's column is made numbers if it can be.

    The reader may have kept it as text, so that a cell such as "1.10" keeps its spelling.
    """
    with suppress(TypeError, ValueError):
        if column.from_text and not column.is_numeric:
            return column.coded.lookup(float, np.float64)
    return column.original


def _as_float(value: Any) -> float:
    """Return what the function gave as a float, or NaN if it is not one number. Text such as "1" is none."""
    try:
        return math.nan if isinstance(value, str) or np.ndim(value) else float(value)
    except (TypeError, ValueError):
        return math.nan
