"""Which metrics gates are suggested for, and which class they take as the positive one."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..._common.errors import MissingSettingError
from ..._estimates.estimates import CANDIDATE, REFERENCE, Estimates
from ..._estimates.evaluation import Evaluation
from ..._estimates.request import Request
from ..._estimates.setup import Setup
from ..._metrics.base import Metric, Options
from ..._metrics.catalogue import find_metric, for_task
from ..._metrics.values import value_metric
from ..._spec.labels import Label
from ..._spec.model import MetricQuery
from ..evidence import Evidence
from ..plan import Plan
from ..table import optional_estimates

_MOST_METRICS = 4  # of the task's own. Those of calibration and the user's values come on top
# Only these notice a change of scores that keeps the rows' order and labels. Both are undefined unless the
# scores are probabilities.
_OF_CALIBRATION = ("log_loss", "calibration_error")
# Slices are gated by these too, since F1 cannot see a slice that has no positive row.
OF_EVERY_ROW = ("accuracy", "hamming_loss")


def candidate_queries(plan: Plan, setup: Setup, class_count: int | None) -> dict[str, MetricQuery]:
    """Return by name the metrics that could be suggested, in order of preference.

    ``class_count`` is None before the pass over the rows, which finds the classes.
    """
    model, task = setup.model, plan.task
    if plan.only:  # a helper's one metric
        return {plan.only.metric.name: plan.only.with_defaults(model.options)}
    metrics = plan.metrics_to_suggest or _default_metrics(plan, setup, class_count)
    return {
        metric.name: MetricQuery(for_task(metric, task.name)).with_defaults(model.options)
        for metric in metrics
    }


def _default_metrics(plan: Plan, setup: Setup, class_count: int | None) -> list[Metric]:
    """Return the task's metrics, then those of calibration, then one for each of the user's values.

    One is left out if it needs an option that the model does not set.
    """
    model, task = setup.model, plan.task
    metrics = [find_metric(name) for name in task.suggested_metrics(class_count)]
    metrics += [metric for metric in map(find_metric, _OF_CALIBRATION) if task.name in metric.tasks]
    value_names = setup.source.schemas[CANDIDATE].values
    metrics += [model.values.get(name) or value_metric(name, None) for name in value_names]
    given = model.options.given().keys()
    # `find_metric` gives a user's function where one was registered under a built-in name.
    return [metric for metric in metrics if set(metric.needs) <= given and not metric.is_users_function]


def ask_suggestions(plan: Plan, request: Request) -> None:
    """Ask for every metric that might be suggested. Only the pass shows how many classes there are."""
    # The pass may drop scores that no query needs. It must keep them for a helper's one metric, and where
    # there are no predicted labels, as scores are then all there is to gate.
    has_predicted_labels = request.setup.can_decide(Options())
    is_needed = bool(plan.only) or not has_predicted_labels
    for query in candidate_queries(plan, request.setup, class_count=None).values():
        with suppress(MissingSettingError):  # such a metric gets no value, and so is not chosen
            request.ask(query, is_needed=is_needed)


def chosen_metrics(plan: Plan, evaluation: Evaluation, side: int = CANDIDATE) -> dict[str, Estimates]:
    """Return by name the estimates of the metrics to gate: the first few with a value on ``side``.

    ``side`` is REFERENCE for ``modelgate compare``, which applies the gates at once. Its candidate could
    otherwise escape a gate by leaving the metric undefined.
    """
    chosen = {}
    own_count = 0  # of the chosen metrics that count towards _MOST_METRICS
    for name, query in candidate_queries(plan, evaluation.setup, len(evaluation.classes)).items():
        is_extra = name in _OF_CALIBRATION or query.metric.uses == "values"
        was_asked_for = bool(plan.metrics_to_suggest)
        is_for_slices = bool(plan.slice_columns and name in OF_EVERY_ROW)
        comes_on_top = is_extra or was_asked_for or is_for_slices
        if own_count == _MOST_METRICS and not comes_on_top:
            continue
        estimates = optional_estimates(evaluation, query)
        overall_value = estimates.values(side)[0]  # the query has no slices, so this is of all rows
        if not np.isnan(overall_value):
            chosen[name] = estimates
            if not comes_on_top:
                own_count += 1
    return chosen


def with_guessed_positive(evidence: Evidence) -> tuple[Evidence, str]:
    """Return the evidence with one of two classes as the positive one, and why that one.

    It is unchanged, with no reason, unless there are two classes and no one has said which is positive.
    """
    plan, candidate, paired = evidence.plan, evidence.candidate, evidence.paired
    if not (guess := _guess_positive(plan, paired or candidate)):
        return evidence, ""
    label, why = guess
    plan = _with_positive(plan, label)
    candidate = _evaluated_again(plan, candidate)
    if paired:
        paired = _evaluated_again(plan, paired)
    return replace(evidence, plan=plan, candidate=candidate, paired=paired), why


def _with_positive(plan: Plan, label: Label) -> Plan:
    return replace(plan, model=replace(plan.model, options=replace(plan.model.options, pos_label=label)))


def _evaluated_again(plan: Plan, earlier: Evaluation) -> Evaluation:
    """Return a new evaluation of the same rows, under this plan's settings."""
    request = Request(plan.setup(earlier.source))
    ask_suggestions(plan, request)
    return Evaluation(request)


def _guess_positive(plan: Plan, evaluation: Evaluation) -> tuple[Label, str] | None:
    """Return one of two classes, and why that one, where no one has said which is positive."""
    classes = evaluation.classes
    lacks_positive = len(classes) == 2 and classes.are_exclusive and classes.positive is None
    if not (lacks_positive and evaluation.source.is_repeatable):  # a guess takes more passes over the rows
        return None
    # One column of scores is of the positive class, so the other choice would turn its metrics upside down.
    if evaluation.source.schemas[CANDIDATE].score_width == 1:
        return _class_with_higher_scores(plan, evaluation), "the class with the higher scores"
    # Recall is asked only for its support, which is the number of rows of each true class.
    recall = MetricQuery(find_metric("recall"), per_class=True)
    evaluation.ask([recall])
    if (estimates := evaluation.estimates_by_run(recall)).missing:
        return None
    rows_by_class = estimates.support.reshape(-1, 2).sum(axis=0)  # from [run, class]
    return classes.labels[rows_by_class.argmin()], "the rarer class"


def _class_with_higher_scores(plan: Plan, evaluation: Evaluation) -> Label:
    """Return the one of two classes whose rows a single column of scores ranks higher, going by the AUC."""
    first, second = evaluation.classes.labels
    with_first_positive = _evaluated_again(_with_positive(plan, first), evaluation)
    auc = MetricQuery(find_metric("roc_auc"), Options(pos_label=first))
    with_first_positive.ask([auc])
    # A candidate with inverted scores would choose the class that flatters it, so a baseline decides.
    by_run = with_first_positive.estimates_by_run(auc)
    of_baseline = by_run.values(REFERENCE)  # all NaN if there is none
    aucs = by_run.values(CANDIDATE) if np.isnan(of_baseline).all() else of_baseline
    return first if aucs.mean() > 0.5 else second
