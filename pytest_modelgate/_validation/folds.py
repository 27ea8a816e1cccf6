"""Plans the folds of a cross-validation, and collects an estimator's predictions on each."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from .._common.errors import InputError
from .._data.coded import Array
from .._data.source import MultiRunInput, Source
from .._estimates.repeats import FoldScheme
from .._gates.plan import Plan, read_options
from .._spec.model import MetricQuery, Model
from .._tasks.base import Task
from .._tasks.infer import estimator_task
from .fitting import Dataset, FoldPredictions, errors_named, score_method
from .splits import kfold


class Splitting(NamedTuple):
    """The arguments that say how to split the rows, with the defaults of the public functions."""

    folds: int = 5
    repeats: int = 1
    seed: int = 0
    cv: Any = None  # the user's own splitter or splits, in place of the other three


@dataclass(frozen=True)
class FoldPlan:
    """The task, the classes and the splits, which are the same for every estimator that is compared."""

    data: Dataset
    model: Model
    queries: Sequence[MetricQuery]  # the metrics to measure: those of the gates, or the one to select by
    task: Task
    classes: list[Any] | None  # those of the whole dataset, or None in a regression
    pairs: list[tuple[Array, Array]]  # each fold's (train, test) row positions
    scheme: FoldScheme  # by which an interval allows for the training rows that folds share


def plan_folds(
    model: Model, queries: Sequence[MetricQuery], data: Dataset, estimator: Any, splitting: Splitting
) -> FoldPlan:
    """Return the task and the splits. ``estimator`` is not fitted: it only hints at the task."""
    gives_class_scores = score_method(estimator) is not None
    # Numbers may be classes or amounts. This guess counts only if neither `task` nor a metric settles it.
    has_classes = model.labels or gives_class_scores or not data.truth.is_numeric
    task = estimator_task(model, queries, has_classes=bool(has_classes))
    classes = data.classes() if task.has_classes else None
    # Declaring the dataset's classes gives every fold the same ones, even if its rows lack some.
    model = replace(model, labels=model.labels or (tuple(classes) if classes else None))
    folds, repeats, seed, cv = splitting
    if cv is None:
        stratify = classes is not None
        truth, groups = data.truth.data, data.groups
        pairs = kfold(truth, folds=folds, repeats=repeats, seed=seed, stratify=stratify, groups=groups)
        return FoldPlan(data, model, queries, task, classes, pairs, FoldScheme(int(folds), int(repeats)))
    has_other_arguments = splitting._replace(cv=None) != Splitting()
    if has_other_arguments:
        raise InputError("cv decides the splits, so folds, repeats and seed have no effect. Remove them.")
    unknown_overlap = FoldScheme(folds=None)
    return FoldPlan(data, model, queries, task, classes, data.splits(cv), unknown_overlap)


def fit_folds(
    fold_plan: FoldPlan, estimator: Any, name: str, show: Callable[[str], None], *, with_train: bool
) -> Plan:
    """Return the plan of a check on the estimator's predictions, with the folds in the place of runs.

    ``name`` starts the lines of progress, which go to ``show``, and the errors. ``with_train`` also predicts
    each fold's training rows, which ``max_overfit`` compares with.
    """
    data, model, fold_count = fold_plan.data, fold_plan.model, len(fold_plan.pairs)
    on_test: list[FoldPredictions] = []
    on_train: list[FoldPredictions] = []
    for number, (train, test) in enumerate(fold_plan.pairs, 1):
        title = f"{name}, fold {number} of {fold_count}"
        show(f"modelgate: {title}")
        with errors_named(title):
            fitted = data.fit(estimator, train)
            on_test.append(_checked_predictions(fold_plan, fitted, rows=test, trained_on=train))
            if with_train:
                on_train.append(_checked_predictions(fold_plan, fitted, rows=train, trained_on=train))

    # Scores are used only if every fold has them.
    has_scores = all(fold.y_score for fold in (*on_test, *on_train))
    has_cutoff = model.options.cutoff is not None
    # Each fold's predictions say for themselves whether they are logits.
    reading = replace(read_options(model, fold_plan.task, fold_plan.queries), logits=None)

    def as_source(folds: Sequence[FoldPredictions]) -> Source:
        inputs = [fold.as_input(has_scores=has_scores, has_cutoff=has_cutoff) for fold in folds]
        return MultiRunInput(inputs, names=range(1, fold_count + 1)).opened(reading)

    source = as_source(on_test)
    # The user gave no predictions, so the opened source also stands for the input as it was given.
    plan = Plan(model, model.gates, fold_plan.task, reading, source, given=source, folds=fold_plan.scheme)
    return replace(plan, train=plan.setup(as_source(on_train))) if with_train else plan


def _checked_predictions(fold_plan: FoldPlan, fitted: Any, rows: Array, trained_on: Array) -> FoldPredictions:
    """Return a fitted estimator's predictions. They are checked at once, so that an error names the fold."""
    logits = fold_plan.model.logits
    predictions = fold_plan.data.predict(fitted, rows, trained_on, fold_plan.classes, logits=logits)
    # Called only for the errors that it raises. With these arguments it checks both y_pred and the scores.
    predictions.as_input(has_scores=True, has_cutoff=False)
    return predictions
