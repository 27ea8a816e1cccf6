"""Infers a check's task from its gates and its rows, where the model names none."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._common.errors import InputError
from .._data.nested import Nested, is_container, is_sparse
from .._data.reading import ReadOptions
from .._data.row_array import RowArray
from .._data.source import Input, MemorySource, Source
from .._estimates.classes import Classes
from .._metrics.catalogue import definitions
from .._metrics.custom import PerRowMetric
from .._spec.model import MetricQuery, Model, Scope
from .._stats.samples import FEW_VALUES, ColumnProfile, ColumnProfiles
from .._stats.statistic import Pass
from .base import Task, find_task
from .counted import PER_ROW, PER_ROW_OF_TEXT


def possible_tasks(model: Model, queries: Sequence[MetricQuery]) -> tuple[str, ...]:
    """Return the model's task, or else the tasks that the gated metrics allow. () leaves every task open."""
    if model.task:
        return (model.task,)
    metrics = [query.metric for query in queries if query.metric.tasks]
    if not metrics:
        return ()
    # A name such as map has a definition for each of several tasks. The tasks of the definitions that the
    # queries hold are tried first, and then those of every definition of their names.
    own_tasks = [metric.tasks for metric in metrics]
    all_tasks = [[task for other in definitions(metric) for task in other.tasks] for metric in metrics]
    if shared := _shared(own_tasks) or _shared(all_tasks):
        return shared
    # No task has them all. Metrics of classes beside metrics of numbers mean that the classes are ordinal.
    # Otherwise the first metric decides, and `check_applies` later refuses those that do not suit its task.
    return ("classification",) if any("classification" in tasks for tasks in own_tasks) else own_tasks[0]


def _shared(task_lists: Sequence[Sequence[str]]) -> tuple[str, ...]:
    """Return the tasks that are in every list, in the order of the first."""
    return tuple(dict.fromkeys(task for task in task_lists[0] if all(task in tasks for tasks in task_lists)))


def resolve_task(given: Input, model: Model, queries: Sequence[MetricQuery]) -> Task:
    """Return the task that the model names, or else the one that its gates and rows clearly show."""
    # A value, such as a latency, reads neither truth nor predictions, and so says nothing of the task.
    metrics = [query.metric for query in queries if query.metric.uses != "values"]
    are_all_per_row = bool(metrics) and all(isinstance(metric, PerRowMetric) for metric in metrics)
    # Metrics with `per_row` take the cells as they are, so the kind of model need not be inferred.
    if given.has_truth and not model.task and are_all_per_row:
        # In a file without types, such as CSV, the cells stay as they were written unless all are numbers.
        return PER_ROW_OF_TEXT if given.has_written_text() else PER_ROW
    return find_task(_task_name(given, model, queries))


def check_inferred_classes(model: Model, classes: Classes, rows: int) -> None:
    """Refuse text that could be classes or sentences. Reports and baselines hold the names of classes."""
    is_stated = model.task or model.labels or classes.order or not classes.are_exclusive
    # These are the numbers at which scikit-learn doubts that a target holds classes.
    are_many = len(classes) > max(FEW_VALUES, rows / 2)
    if not is_stated and are_many and isinstance(classes.labels[-1], str):  # text is sorted after numbers
        raise InputError(
            f"y_true has {len(classes):,} different texts in {rows:,} rows, so they could be classes or "
            "sentences. Set task: text, or task: classification if reports and baselines may hold them."
        )


def estimator_task(model: Model, queries: Sequence[MetricQuery], *, has_classes: bool) -> Task:
    """Return the task of an estimator that is cross-validated."""
    tasks = possible_tasks(model, queries)
    default = "classification" if has_classes else "regression"
    name = tasks[0] if tasks else default
    if name not in ("classification", "regression"):
        raise InputError(
            f"cross-validation takes one label or number a row, and the task is {name}. Use check."
        )
    return find_task(name)


def task_of_stored(y_pred: RowArray) -> str:
    """Return the task of predictions in a baseline of format 1 or 2, which do not name it."""
    # `lengths` is None where a row has one prediction, and `labels` where the predictions are numbers.
    if y_pred.lengths is None:
        return "regression" if y_pred.labels is None else "classification"
    return "ranking" if y_pred.labels is None else "multilabel"


def _task_name(given: Input, model: Model, queries: Sequence[MetricQuery]) -> str | None:
    """Return the name of the task, or None for input with no truth."""
    if not given.has_truth:
        return None
    if given.usual_task and not model.task and _suits(given.usual_task, queries):
        return given.usual_task  # that of its file format, as detection is COCO's
    tasks = possible_tasks(model, queries)
    if tasks == ("regression",) and not model.task and isinstance(given, MemorySource):
        # A truth with more columns than rows may be several runs, or one transposed column, and not outputs.
        # Only in memory does `nested_truth` hold all rows, so that they can be counted.
        nested = given.nested_truth()
        if nested is not None and np.size(nested.data[0]) > len(nested):
            raise InputError(f"{nested.not_flat()} If its columns are outputs, set task: regression.")
    # Gates that allow only classification do not settle it: a nested truth may still be multilabel.
    may_be_multilabel = not model.task and tasks == ("classification",)
    if len(tasks) == 1 and not may_be_multilabel:
        return tasks[0]
    if (nested := given.nested_truth()) is not None:
        return _task_from_nested(nested, tasks)
    has_scores = given.schemas[0].score_width > 0
    if tasks or has_scores or model.labels:
        return "classification"
    return _task_from_values(given, has_queries=bool(queries))


def _suits(task: str, queries: Sequence[MetricQuery]) -> bool:
    """Return whether every gated metric has a definition for this task."""
    metrics = [query.metric for query in queries if query.metric.tasks]
    return all(any(task in other.tasks for other in definitions(metric)) for metric in metrics)


def _task_from_values(given: Input, *, has_queries: bool) -> str:
    """Return "classification" or "regression" for flat columns, or refuse values that could be either."""
    head = given.head()
    if isinstance(head.outputs[0].y_pred, Nested):
        raise head.outputs[0].y_pred.not_flat()
    profiles = ColumnProfiles(Scope()).of_batch(head, index=None)  # of the truth, and of the predictions
    truth_varies = len(profiles[0].values) > 1  # a sorted file may start with one value, whatever its task
    is_clear = truth_varies and _task_from_profiles(*profiles) is not None
    # If the first rows leave it open and there may be more, all rows are profiled in a pass of their own.
    if not is_clear and isinstance(given, Source) and given.is_repeatable and given.is_streamed:
        (profiles,) = given.opened(ReadOptions()).fold(Pass((ColumnProfiles(Scope()),)))
    if task := _task_from_profiles(*profiles):
        return task
    if has_queries:  # only the user's own metrics are gated, and they take the values as they are
        return "classification" if any(profile.has_text for profile in profiles) else "regression"
    raise InputError(
        "these values could be classes or quantities. Pass task='classification' or task='regression', "
        "or name a metric. Probabilities go in y_score."
    )


def _holds_lists(row: Any) -> bool:
    """Return whether a row is a container of lists or arrays."""
    if isinstance(row, Mapping):
        return any(map(is_container, row.values()))
    return is_container(row) and any(map(is_container, row))


def task_advice(row: Any) -> str:
    """Return which tasks take a row of this form, for a message that refuses it."""
    if _holds_lists(row):
        what, task = ("boxes", "detection") if isinstance(row, Mapping) else ("masks", "segmentation")
        return f"For {what}, set task: {task}."
    return (
        "Set task: tagging for the tags of sentences, segmentation for flat masks, text for references, "
        "ranking for ranked items, regression for several outputs, or multilabel for a 0 or 1 for each class."
    )


def _task_from_nested(truth: Nested, tasks: tuple[str, ...]) -> str:
    """Return "ranking" or "multilabel" for a truth with several values a row, or refuse an unclear one.

    ``tasks`` are those that the gated metrics allow, and are empty if no metric limits them.
    """
    row = truth.at(0) if is_sparse(truth.data) else truth.data[0]
    if truth.holds_sets and not tasks and not _holds_lists(row):
        return "ranking"
    if _holds_lists(row) or not truth.is_binary:
        raise InputError(f"{truth.not_flat()} {task_advice(row)}")
    # Multilabel rows mostly show early that they are not one-hot, so the first rows are tried before all.
    if _is_one_hot(truth.head()) and _is_one_hot(truth):
        raise InputError(
            "y_true is one-hot, which could be one class a row or several labels that happen not to meet. "
            "Set task to 'classification' or 'multilabel'."
        )
    if len(truth) == 1:
        raise InputError(
            "y_true has only one row, which could be a column that lies on its side. "
            "Flatten it, or set task to 'multilabel'."
        )
    return "multilabel"


def _is_one_hot(truth: Nested) -> bool:
    labels_per_row = truth.indicators(None).per_row
    return bool((labels_per_row == 1).all())


def _may_hold_classes(profile: ColumnProfile) -> bool:
    has_few_whole_numbers = not profile.has_fractions and len(profile.values) <= FEW_VALUES
    return profile.has_text or has_few_whole_numbers


def _task_from_profiles(truth: ColumnProfile, predicted: ColumnProfile) -> str | None:
    """Return "classification" or "regression" if the columns' profiles show which, and else None."""
    if any(profile.has_text and profile.has_fractions for profile in (truth, predicted)):
        return "regression"  # numbers with stray text: reading them as numbers names the first bad value
    if _may_hold_classes(truth) and _may_hold_classes(predicted):
        return "classification"
    # Beside a truth of only two values, fractions could be probabilities.
    if predicted.has_fractions and len(truth.values) > 2 and not (truth.has_text or predicted.has_text):
        return "regression"
    return None
