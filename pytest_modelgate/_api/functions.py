"""The functions of ``pytest_modelgate.metrics``: each metric, the confusion matrix, and two curves."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from .._common.errors import InputError, MissingInputError, UndefinedMetricError
from .._common.text import listed
from .._data.batch import Batch, Output, OutputSchema
from .._data.coded import Array
from .._data.column import Column
from .._data.source import Input, MemorySource
from .._estimates.confusion_tables import confusion_tables
from .._estimates.estimates import CANDIDATE
from .._estimates.evaluation import Evaluation
from .._estimates.request import Request
from .._estimates.scored_rows import scored_rows
from .._gates.plan import open_rows
from .._metrics.base import Metric, Options
from .._metrics.catalogue import ALIASES, BUILT_IN
from .._session.entry import public_function
from .._spec.gates import check_query, definition_for, options_from
from .._spec.model import ALL_ROWS, MetricQuery, Model
from .._stats.counts import WEIGHT
from .._stats.sorted_scores import ScoreOrder
from .._tasks.scores import make_setup
from .arguments import MetricKeywords, predictions_for, read_keywords

if TYPE_CHECKING:
    from typing_extensions import Unpack

_MEAN_ERRORS = ("mse", "rmse", "mae")  # the metrics that take the fast path of _mean_error


class MetricFunction(Protocol):
    """The signature of each metric's function."""

    def __call__(self, y_true: Any, y_pred: Any = None, **options: Unpack[MetricKeywords]) -> float: ...


class _Evaluated(NamedTuple):
    """One metric's pass over the rows."""

    evaluation: Evaluation
    query: MetricQuery
    # What the weights were divided by. It is 1 unless they are too large or too small to square safely.
    weight_unit: float


def _evaluated(metric: Metric, y_true: Any, second: Any, keywords: Mapping[str, Any]) -> _Evaluated:
    """Evaluate one metric. ``second`` is the call's second positional argument: predictions or scores."""
    settings = read_keywords(keywords, MetricKeywords)
    options = options_from(settings)
    query = MetricQuery(definition_for(metric, settings.get("task"), options), options)
    check_query(query, model_options=Options(), task=settings.get("task"))  # no model supplies any options
    predictions = predictions_for(query.metric, y_true, second, keywords)
    # A `Predictions` object that was passed in may have settings of its own, such as ignore_label.
    model = Model(options=options).with_settings(settings).with_settings(predictions._settings)
    evaluation = _one_pass(query, model, predictions._input)
    return _Evaluated(evaluation, query, predictions._weight_unit)


def _one_pass(query: MetricQuery, model: Model, given: Input) -> Evaluation:
    """Return the evaluation of one query, without intervals."""
    task, _, source = open_rows(model, given, [query])
    request = Request(make_setup(source, model, task, has_intervals=False))
    request.ask(query)
    return Evaluation(request)


def _mean_error(metric: Metric, y_true: Any, y_pred: Any) -> float | None:
    """Return the metric of two plain arrays of floats, or None if the input needs the usual checks.

    Searching the arrays for NaN and infinity takes as long as the metric. A finite mean of all errors
    proves that the arrays hold neither.
    """
    are_floats = all(type(column) is np.ndarray and column.dtype.kind == "f" for column in (y_true, y_pred))
    if not (are_floats and y_true.ndim == 1 and y_true.size and y_true.shape == y_pred.shape):
        return None
    batch = Batch(Column(y_true, "y_true"), (Output(Column(y_pred, "y_pred"), y_score=None),))
    source = MemorySource(batch, (OutputSchema(has_pred=True),), has_truth=True)
    query = MetricQuery(metric)
    value = _one_pass(query, Model(), source).estimates(query).values()[0]
    return None if np.isnan(value) else float(value)  # the estimate is NaN for an infinite mean too


def _value(evaluation: Evaluation, query: MetricQuery) -> float:
    """Return the query's value on all rows, or raise the reason why it has none."""
    estimates = evaluation.estimates(query)
    if not np.isnan(value := estimates.values()[0]):
        return float(value)
    reason = estimates.reason(0)
    error = UndefinedMetricError if reason.is_undefined else MissingInputError
    raise error(reason.sentence(query.metric))


def metric_function(name: str) -> MetricFunction:
    """Return the public function of the built-in metric with this name or alias."""
    metric = BUILT_IN[ALIASES.get(name, name)]

    def function(y_true: Any, y_pred: Any = None, **options: Unpack[MetricKeywords]) -> float:
        may_take_fast_path = name in _MEAN_ERRORS and not options
        if may_take_fast_path and (value := _mean_error(metric, y_true, y_pred)) is not None:
            return value
        evaluated = _evaluated(metric, y_true, y_pred, options)
        return _value(evaluated.evaluation, evaluated.query)

    function.__name__ = function.__qualname__ = name
    function.__module__ = "pytest_modelgate.metrics"
    function.__doc__ = f"{metric.meaning}."
    if metric.uses == "y_score":
        function.__doc__ += " The second argument is the scores."
    return public_function(function)


@public_function
def confusion_matrix(
    y_true: Any, y_pred: Any, *, labels: Iterable[Any] | None = None, sample_weight: Any = None
) -> Array:
    """Return the counts, or the summed weights, as an array [true class, predicted class].

    The classes are in the order of ``labels``, or sorted.
    """
    keywords = {"labels": labels, "sample_weight": sample_weight, "task": "classification"}
    # Accuracy is evaluated only for the confusion counts that its pass collects.
    evaluation, _, weight_unit = _evaluated(BUILT_IN["accuracy"], y_true, y_pred, keywords)
    tables = confusion_tables(evaluation, ALL_ROWS, evaluation.setup.decisions(Options()))
    size = len(evaluation.classes)
    if tables.unknown_labels:
        raise InputError(
            f"y_pred holds {listed(tables.unknown_labels)}, which y_true lacks. Name every class in labels."
        )
    # The table is sparse: each entry has a true class, a predicted class and their summed weight.
    table = tables.matrices.by_slice[0]  # ALL_ROWS has one slice
    matrix = np.zeros((size, size))
    np.add.at(matrix, (table.truth, table.decided[CANDIDATE]), table.weight_sums[WEIGHT] * weight_unit)
    weights = evaluation.source.head().weights  # for rows in memory, the head is all of them
    if weights is None:
        return matrix.astype(np.int64)
    # Whole weights give counts too, as long as a float holds their sums exactly.
    is_exact = weight_unit == 1 and matrix.max() < 2**53
    are_whole = is_exact and not (weights % 1).any()
    return matrix.astype(np.int64) if are_whole else matrix


def _sorted_scores(
    curve: str, y_true: Any, y_score: Any, keywords: Mapping[str, Any]
) -> tuple[ScoreOrder, Array]:
    """Return the sorted scores of the positive and the negative rows, and all distinct scores, rising.

    ``curve`` is the name of the public function that was called. Rows of weight 0 are left out, so every
    score has some weight at or above it.
    """
    # Average precision collects the scores that a curve needs. It is renamed so that errors name the curve.
    metric = replace(BUILT_IN["average_precision"], name=curve)
    evaluation, query, _ = _evaluated(metric, y_true, y_score, keywords)
    position = evaluation.classes.target(query.options)
    if not isinstance(position, int):  # it is the name of an average over the classes
        raise evaluation.classes.needs_pos_label("to say which class the curve is of")
    _value(evaluation, query)  # raises where the curve is undefined
    rows = scored_rows(evaluation, ALL_ROWS)[0]  # ALL_ROWS has one slice
    order = rows.score_order(CANDIDATE, position)
    return order, np.union1d(order.positive.scores, order.negative.scores)


@public_function
def roc_curve(
    y_true: Any,
    y_score: Any,
    *,
    pos_label: Any = None,
    labels: Iterable[Any] | None = None,
    sample_weight: Any = None,
) -> tuple[Array, Array, Array]:
    """Return ``fpr, tpr, thresholds``: a point at infinity, then one for each distinct score, falling."""
    order, scores = _sorted_scores(
        "roc_curve",
        y_true,
        y_score,
        {"pos_label": pos_label, "labels": labels, "sample_weight": sample_weight},
    )
    thresholds = np.append(np.inf, scores[::-1])
    fpr, tpr = (scored.at_least(thresholds) / scored.total() for scored in (order.negative, order.positive))
    return fpr, tpr, thresholds


@public_function
def precision_recall_curve(
    y_true: Any,
    y_score: Any,
    *,
    pos_label: Any = None,
    labels: Iterable[Any] | None = None,
    sample_weight: Any = None,
) -> tuple[Array, Array, Array]:
    """Return ``precision, recall, thresholds``, with a point for each distinct score, rising.

    The first two end with one more point, at a precision of 1 and a recall of 0.
    """
    order, scores = _sorted_scores(
        "precision_recall_curve",
        y_true,
        y_score,
        {"pos_label": pos_label, "labels": labels, "sample_weight": sample_weight},
    )
    true_positives, false_positives = order.positive.at_least(scores), order.negative.at_least(scores)
    return (
        np.append(true_positives / (true_positives + false_positives), 1.0),
        np.append(true_positives / order.positive.total(), 0.0),
        scores,
    )
