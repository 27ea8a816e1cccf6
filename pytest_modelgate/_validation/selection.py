"""``modelgate.select``, which chooses among estimators by cross-validation."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._api.arguments import MetricOptions, model_with_settings, read_keywords
from .._common.errors import InputError, UndefinedMetricError
from .._common.text import quoted
from .._estimates.estimates import Estimates
from .._estimates.evaluation import Evaluation
from .._estimates.request import Request
from .._gates.table import segment_estimates
from .._metrics.base import Metric
from .._metrics.catalogue import find_metric
from .._records import RankedCandidate, SelectionRecord
from .._session import current_recorder
from .._session.entry import public_function
from .._session.progress import progress
from .._spec.gates import check_query, options_from
from .._spec.model import MetricQuery
from .fitting import Dataset, check_estimator, errors_named
from .folds import FoldPlan, Splitting, fit_folds, plan_folds

if TYPE_CHECKING:
    from typing_extensions import Unpack


class SelectKeywords(MetricOptions, total=False):
    """The further keywords of ``select``."""

    confidence: float | None


class Ranked(NamedTuple):
    """A candidate's mean over the folds, and its interval. Where the mean is undefined, ``note`` says why."""

    name: Any
    value: float | None
    low: float | None
    high: float | None
    note: str


@dataclass(frozen=True)
class Selection:
    """The winner's name, the winner fitted on all rows, and every candidate with the best first."""

    name: Any
    estimator: Any
    ranking: list[Ranked]


@public_function
def select(
    candidates: Mapping[Any, Any],
    X: Any,
    y: Any,
    *,
    metric: str,
    folds: int = 5,
    repeats: int = 1,
    seed: int = 0,
    cv: Any = None,
    groups: Any = None,
    **options: Unpack[SelectKeywords],
) -> Selection:
    """Cross-validate the candidates on the same folds, and refit the best on all of ``X``.

    This applies no gates. The winner's score is optimistic, so check the winner on a test set.
    """
    if not isinstance(candidates, Mapping) or not candidates:
        raise InputError("candidates must be a mapping from names to estimators, with at least one.")
    for name, estimator in candidates.items():
        check_estimator(estimator, f"candidate {quoted(name)}")
    settings = read_keywords(options, SelectKeywords)
    definition = find_metric(metric)
    model = model_with_settings(name=None, settings=settings)
    query = MetricQuery(definition, options_from(settings))
    check_query(query, model.options, model.task)
    first_estimator = next(iter(candidates.values()))  # it shows whether the task has classes
    splitting = Splitting(folds, repeats, seed, cv)
    fold_plan = plan_folds(model, [query], Dataset(X, y, groups), first_estimator, splitting)

    with progress() as show:
        estimates_by_name = {
            name: _cross_validated(fold_plan, query, estimator, f"candidate {quoted(name)}", show)
            for name, estimator in candidates.items()
        }
    ranking = [_ranked(name, estimates, query) for name, estimates in estimates_by_name.items()]
    ranking.sort(key=lambda ranked: _sort_key(ranked.value, definition))
    best = ranking[0]
    if best.value is None:
        raise UndefinedMetricError(f"no candidate can be ranked. For {quoted(best.name)}, {best.note}")

    with errors_named(f"candidate {quoted(best.name)}, refitted on all rows"):
        winner = fold_plan.data.fit(candidates[best.name], np.arange(fold_plan.data.rows))
    if recorder := current_recorder():
        average = estimates_by_name[best.name].average
        recorder.selections.append(_record(ranking, definition, average, fold_plan))
    return Selection(best.name, winner, ranking)


def _cross_validated(
    fold_plan: FoldPlan, query: MetricQuery, estimator: Any, title: str, show: Callable[[str], None]
) -> Estimates:
    """Return an estimator's mean over the folds. ``title`` starts the lines of progress and of errors."""
    plan = fit_folds(fold_plan, estimator, title, show, with_train=False)
    with errors_named(title):
        request = Request(plan.setup())
        request.ask(query)
        estimates = Evaluation(request).estimates(query)
    if estimates.missing:  # it says which input the metric lacks, such as scores
        raise InputError(f"{title}: {estimates.missing}")
    return estimates


def _ranked(name: Any, estimates: Estimates, query: MetricQuery) -> Ranked:
    """Return a candidate's entry in the ranking."""
    if np.isnan(estimates.values()[0]):  # the query has no slices, so there is just one segment
        note = estimates.reason(segment=0).sentence(query.metric)
        return Ranked(name, value=None, low=None, high=None, note=note)
    (estimate,) = segment_estimates(estimates, query.options.level)
    assert estimate is not None  # as it has a value
    return Ranked(name, estimate.value, estimate.low, estimate.high, estimate.note)


def _record(
    ranking: Sequence[Ranked], metric: Metric, average: str | None, fold_plan: FoldPlan
) -> SelectionRecord:
    """Return a selection as JSON data for the reports. ``ranking`` has the winner first.

    ``average`` says how the metric was averaged over classes, such as "macro", if it was.
    """
    candidates: list[RankedCandidate] = [
        {"name": str(name), "value": value, "low": low, "high": high, "note": note}
        for name, value, low, high, note in ranking
    ]
    return {
        "metric": metric.name,
        "winner": candidates[0]["name"],
        "ranking": candidates,
        "detail": {
            "candidates": candidates,  # the page reads this copy, and report.json has "ranking"
            "unit": metric.unit,
            "average": average,
            "folds": len(fold_plan.pairs),
            "rows": fold_plan.data.rows,
        },
    }


def _sort_key(value: float | None, metric: Metric) -> float:
    """Return a sort key that puts the best value first, and an undefined one last."""
    if value is None:
        return np.inf
    if metric.gates_absolute_value:  # such as a bias, which is best at 0
        return abs(value)
    return -value if metric.greater_is_better else value
