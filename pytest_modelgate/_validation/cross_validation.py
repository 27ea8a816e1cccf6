"""``modelgate.cross_validate``, which applies a model's gates to the mean over folds."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from .._api.arguments import checked_name, configured_model
from .._estimates.evaluation import Evaluation
from .._gates.check import evaluate_plan, judge_evidence
from .._gates.detail import metric_facts
from .._gates.evidence import Evidence
from .._gates.plan import check_top_k
from .._gates.results import Metrics, Result
from .._gates.table import MetricTable, number_or_none, optional_estimates, segment_estimates, table_queries
from .._records import CheckDetail
from .._session import current_session, is_reported
from .._session.entry import public_function
from .._session.progress import progress
from .._spec.model import MetricQuery
from .fitting import Dataset, check_estimator, errors_named
from .fold_charts import fold_charts
from .folds import Splitting, fit_folds, plan_folds

_MOST_DRAWN_METRICS = 6  # each adds a plot to the card, and two columns to its table of folds


@public_function
def cross_validate(
    model: str,
    estimator: Any,
    X: Any,
    y: Any,
    *,
    folds: int = 5,
    repeats: int = 1,
    seed: int = 0,
    cv: Any = None,
    groups: Any = None,
    case: str | None = None,
) -> Result:
    """Fit a fresh copy of the estimator on each fold, and apply the model's gates to the mean over folds.

    ``groups`` keeps the rows of each group in one fold. ``cv`` takes a scikit-learn splitter or
    ``(train, test)`` pairs, as for a time series.
    """
    gated_model, case = configured_model(model), checked_name("case", case)
    check_estimator(estimator, "estimator")
    queries = [gate.query.with_defaults(gated_model.options) for gate in gated_model.gates]
    splitting = Splitting(folds, repeats, seed, cv)
    fold_plan = plan_folds(gated_model, queries, Dataset(X, y, groups), estimator, splitting)
    with progress() as show:
        # The report charts the training values too, even where no gate needs them.
        plan = fit_folds(fold_plan, estimator, model, show, with_train=True)
    check_top_k(queries, plan.source)
    session = current_session()
    plan = replace(plan, case=case, is_suggesting=bool(session and session.is_suggesting))
    with errors_named(model):
        evidence = evaluate_plan(plan)
    check = judge_evidence(evidence)
    table = MetricTable(evidence.candidate, table_queries(plan.setup(), plan.gates))
    # The result counts the rows of the whole dataset, and not the test rows of the folds. `_about` has the
    # latter count in words, so it is cleared, and the result's own text then gives `rows`.
    result = replace(check.result, rows=fold_plan.data.rows, _about="", folds=_fold_results(evidence, table))
    detail: CheckDetail = _detail(evidence, table) if is_reported() else {}
    return replace(check, result=result, detail=detail).conclude()


def _fold_results(evidence: Evidence, table: MetricTable) -> list[Result]:
    """Return a result for each fold, with its metrics and no gates."""
    evaluation, model = evidence.candidate, evidence.plan.model
    metrics_by_fold = [Metrics() for _ in evaluation.runs]
    for name, query in table.queries.items():
        estimates = optional_estimates(evaluation, query, by_run=True)  # the folds stand in for runs
        if estimates.missing:  # an input that the metric needs is absent
            continue
        by_fold = segment_estimates(estimates, model.options.level)
        for position, metrics in enumerate(metrics_by_fold):
            if estimate := by_fold[position]:
                metrics[name] = estimate
    return [
        Result(
            metrics,
            rows=evaluation.summary.runs[fold].rows,
            model=model.name,
            _confidence=model.options.level,
            _averages_and_units=table.averages_and_units,
        )
        for fold, metrics in zip(evaluation.runs, metrics_by_fold, strict=True)
    ]


def _fold_values(evaluation: Evaluation, query: MetricQuery) -> list[float | None]:
    """Return a metric's value in each fold, with None where it is undefined."""
    values = optional_estimates(evaluation, query, by_run=True).values()
    # A metric that is unavailable has a single NaN, which is repeated for every fold.
    return list(map(number_or_none, np.broadcast_to(values, len(evaluation.runs))))


def _detail(evidence: Evidence, table: MetricTable) -> CheckDetail:
    """Return what the report shows of a cross-validation."""
    plan, test, train = evidence.plan, evidence.candidate, evidence.train
    assert train is not None  # the folds were fitted `with_train`
    # `table.metrics` leaves out a metric that lacks its input, which would have nothing to draw.
    gated = [name for name in dict.fromkeys(gate.metric_key for gate in plan.gates) if name in table.metrics]
    values = {
        name: {
            "train": _fold_values(train, table.queries[name]),
            "test": _fold_values(test, table.queries[name]),
        }
        for name in gated[:_MOST_DRAWN_METRICS]
    }
    return {
        "description": plan.model.description,
        "task": plan.task.name,
        "confidence": plan.model.options.level,
        "metrics": metric_facts(evidence, table),
        "fold_count": len(test.runs),
        "charts": fold_charts(values),
    }
