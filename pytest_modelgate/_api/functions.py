"""Metrics and tables as plain functions."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from .._data.coded import Array
from .._errors import InputError
from .._gates.engine import with_labels
from .._measures.study import Study
from .._spec.gates import check_question, options_from
from .._spec.model import Model, Options, Question, Scope
from .._spec.registry import ALIASES, BUILT_IN, Metric
from .._summaries.ranking import Ranking
from .._summaries.tally import ROWS, WEIGHT
from .._text import listed
from .arguments import MetricKeywords, predictions_for, read_keywords
from .entry import entry

if TYPE_CHECKING:
    from typing_extensions import Unpack


class MetricFunction(Protocol):
    def __call__(self, y_true: Any, y_pred: Any = None, **options: Unpack[MetricKeywords]) -> float: ...


def _study(
    metric: Metric, y_true: Any, second: Any, keywords: Mapping[str, Any]
) -> tuple[Study, Question, float]:
    """The study, its one question, and the unit that its weights are in."""
    settings = read_keywords(keywords, MetricKeywords)
    question = Question(metric, options_from(settings))
    check_question(question, Options())
    predictions = predictions_for(metric, y_true, second, keywords)
    model = with_labels(Model(options=question.options, labels=settings.get("labels")), predictions)
    return Study.of(predictions._source, model, question), question, predictions._weight_unit


def metric_function(name: str) -> MetricFunction:
    metric = BUILT_IN[ALIASES.get(name, name)]

    def function(y_true: Any, y_pred: Any = None, **options: Unpack[MetricKeywords]) -> float:
        study, question, _ = _study(metric, y_true, y_pred, options)
        return study.measure(question).value()

    function.__name__ = function.__qualname__ = name
    function.__module__ = "pytest_modelgate.metrics"
    function.__doc__ = f"{metric.meaning}." + (
        " The second argument is the scores." * (metric.uses == "y_score")
    )
    return entry(function)


@entry
def confusion_matrix(
    y_true: Any, y_pred: Any, *, labels: Iterable[Any] | None = None, sample_weight: Any = None
) -> Array:
    """Counts, or summed weights, with the truth in rows.

    The classes are in the order of ``labels``, or sorted.
    """
    keywords = {"labels": labels, "sample_weight": sample_weight}
    study, _, unit = _study(BUILT_IN["accuracy"], y_true, y_pred, keywords)
    tables, size = study.tables(Scope(), study.setup.decisions(Options())), len(study.classes)
    if tables.strays:
        raise InputError(
            f"y_pred holds {listed(tables.strays)}, which y_true lacks. Name every class in labels."
        )
    table = tables.by_slice[()]
    is_weighted = sample_weight is not None or (table.mass[ROWS] != table.mass[WEIGHT]).any()
    matrix = np.zeros((size, size), np.float64 if is_weighted else np.int64)
    np.add.at(matrix, (table.truth, table.decided[0]), (table.mass[WEIGHT] * unit).astype(matrix.dtype))
    return matrix


def _ranking(y_true: Any, y_score: Any, keywords: Mapping[str, Any]) -> tuple[Ranking, Array]:
    """The positive class's ranking, and every distinct score in rising order."""
    study, question, _ = _study(BUILT_IN["average_precision"], y_true, y_score, keywords)
    position = study.classes.target(question.options)
    if not isinstance(position, int):
        raise study.classes.needs_pos_label("to say which class the curve is of")
    study.measure(question).value()  # raises where the curve is undefined
    ranking = study.scored_rows(Scope())[()].ranking(0, position)
    return ranking, np.union1d(ranking.positive.scores, ranking.negative.scores)


@entry
def roc_curve(
    y_true: Any,
    y_score: Any,
    *,
    pos_label: Any = None,
    labels: Iterable[Any] | None = None,
    sample_weight: Any = None,
) -> tuple[Array, Array, Array]:
    """``fpr, tpr, thresholds``: a point for infinity, and then one for each distinct score, falling."""
    ranking, scores = _ranking(
        y_true, y_score, {"pos_label": pos_label, "labels": labels, "sample_weight": sample_weight}
    )
    thresholds = np.append(np.inf, scores[::-1])
    fpr, tpr = (pile.at_least(thresholds) / pile.total() for pile in (ranking.negative, ranking.positive))
    return fpr, tpr, thresholds


@entry
def precision_recall_curve(
    y_true: Any,
    y_score: Any,
    *,
    pos_label: Any = None,
    labels: Iterable[Any] | None = None,
    sample_weight: Any = None,
) -> tuple[Array, Array, Array]:
    """``precision, recall, thresholds``: a point for each distinct score, rising, and then one at (1, 0)."""
    ranking, scores = _ranking(
        y_true, y_score, {"pos_label": pos_label, "labels": labels, "sample_weight": sample_weight}
    )
    found, mistaken = ranking.positive.at_least(scores), ranking.negative.at_least(scores)
    return (
        np.append(found / (found + mistaken), 1.0),
        np.append(found / ranking.positive.total(), 0.0),
        scores,
    )
