"""Looks up metrics by name, both the built-in ones and those that users have registered."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from functools import cache

from .._common.errors import InputError, MissingInputError
from .._common.text import quoted, suggestion
from . import class_counts, curves, detection, labels, multilabel, probability, ranking, regression, text
from .base import Metric, Options
from .custom import CUSTOM

BUILT_IN: dict[str, Metric] = {}  # the first definition of each name
DEFINITIONS: dict[str, list[Metric]] = {}  # all definitions of each name, which are for different tasks
TASK_NAMES: list[str] = []


@cache
def _built_in_metrics(task: str | None) -> list[Metric]:
    """Return all of a task's built-in metrics, each in that task's definition."""
    metrics = [for_task(metric, task) for metric in BUILT_IN.values()]
    return [metric for metric in metrics if task in metric.tasks]


def add_metrics(metrics: Iterable[Metric]) -> None:
    """Register built-in metrics, and the names of their tasks."""
    for metric in metrics:
        BUILT_IN.setdefault(metric.name, metric)
        DEFINITIONS.setdefault(metric.name, []).append(metric)
        TASK_NAMES.extend(task for task in metric.tasks if task not in TASK_NAMES)
    _built_in_metrics.cache_clear()


# The order matters where modules share a name: BUILT_IN keeps the first definition, `for_task` the last.
for _module in (regression, labels, curves, probability, multilabel, ranking, text, class_counts, detection):
    add_metrics(_module.METRICS)
ALIASES = {alias: metric.name for metric in BUILT_IN.values() for alias in metric.aliases}

# For assert_no_overfit on two plain numbers, where only the size of their difference can be judged.
UNNAMED_SCORE = Metric("score", "A score of your own", greater_is_better=True, low=-math.inf, high=math.inf)


def metric_names() -> list[str]:
    """Return every metric's name and alias, including those that users have registered."""
    return list(dict.fromkeys([*BUILT_IN, *ALIASES, *CUSTOM]))


def known_metric(name: str) -> Metric | None:
    """Return the registered or built-in metric with this name or alias, or None."""
    return CUSTOM.get(name) or BUILT_IN.get(ALIASES.get(name, name))


def find_metric(name: object, values: Mapping[str, Metric] | None = None) -> Metric:
    """Return the named metric, or raise with a suggestion.

    ``values`` has a metric for each of the model's own ``values``. These go before any of the same name.
    """
    values = values or {}
    metric = None
    if isinstance(name, str):
        metric = values.get(name) or known_metric(name)
    if metric is None:
        advice = suggestion(name, [*values, *metric_names()])
        if "@" in str(name):  # as in ndcg@10
            advice = "Give k as an option, as in recall_at_k or ndcg with k: 10."
        raise InputError(f"unknown metric {quoted(name)}. {advice}")
    return metric


def task_metrics(task: str | None, options: Options) -> list[Metric]:
    """Return the metrics of a task whose required options are all set.

    A user's metric takes the place of the built-in one of the same name.
    """
    given = set(options.given())
    usable = [metric for metric in _built_in_metrics(task) if given.issuperset(metric.needs)]
    return [CUSTOM.get(metric.name, metric) for metric in usable]


def check_applies(metric: Metric, task: str | None) -> None:
    """Refuse a metric of another task. A regression metric may score numeric class labels."""
    scores_labels_as_numbers = task == "classification" and metric.tasks == ("regression",)
    suits_any_task = not metric.tasks
    if suits_any_task or task in metric.tasks or scores_labels_as_numbers:
        return
    if task is None:  # only input without a truth has no task
        raise MissingInputError(
            "there is no y_true. Pass it and the predictions, or name their columns under data."
        )
    raise MissingInputError(f"{metric.name} is a {metric.tasks[0]} metric, but the task is {task}.")


def definitions(metric: Metric) -> list[Metric]:
    """Return every task's definition of a built-in metric's name, or else just this metric."""
    named = DEFINITIONS.get(metric.name, [])
    is_built_in = any(other is metric for other in named)  # a user's metric may have the same name
    return named if is_built_in else [metric]


def for_task(metric: Metric, task: str | None) -> Metric:
    """Return the definition that a metric's name has in this task, as "accuracy" has several."""
    if len(DEFINITIONS.get(metric.name, ())) < 2:
        return metric
    # The last one wins: labels.py also lists multilabel for accuracy, which multilabel.py then redefines.
    return next((other for other in reversed(definitions(metric)) if task in other.tasks), metric)
