"""What a pass over the rows is asked for, and which statistics each query needs."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from .._common.errors import MissingInputError, MissingSettingError
from .._metrics.base import ConfusionMetric, CurveMetric, MeanMetric, Metric
from .._metrics.catalogue import check_applies, for_task
from .._metrics.custom import CustomMetric, PerRowMetric
from .._metrics.values import ValueMetric
from .._spec.model import MetricQuery
from .._stats.counts import ScoreCounts
from .._stats.statistic import Statistic
from .._stats.summary import SliceKeys
from .confusion import confusion_recipe
from .curves import curves_recipe
from .custom import custom_recipe
from .estimates import CANDIDATE
from .estimator import Recipe
from .means import means_recipe, per_row_recipe
from .quantiles import values_recipe
from .setup import Setup

# How each kind of metric is estimated. A task that brings a kind of its own adds it here.
RECIPE_MAKERS: dict[type[Metric], Callable[[MetricQuery, Setup], Recipe]] = {
    MeanMetric: means_recipe,
    PerRowMetric: per_row_recipe,
    ValueMetric: values_recipe,
    ConfusionMetric: confusion_recipe,
    CurveMetric: curves_recipe,
    CustomMetric: custom_recipe,
}


class Request:
    """The queries and statistics that the next pass over the rows is to answer."""

    def __init__(self, setup: Setup) -> None:
        self.setup, self.source = setup, setup.source
        self.statistics: dict[Statistic[Any], None] = {}  # an ordered set
        # The metrics that some gate needs. If all are the user's own, `Evaluation` does not refuse a model
        # that predicts none of the classes, as such a metric may read predictions that are no labels.
        self.needed: list[Metric] = []
        # Each query with its `is_needed`. `Evaluation` asks them again if it has to cut time into other bins.
        self.queries: list[tuple[MetricQuery, bool]] = []

    def ask(self, query: MetricQuery, *, is_needed: bool = True) -> None:
        """Add a query. One that no gate needs may go unanswered, for want of a setting or of memory."""
        if is_needed:
            self.needed.append(query.metric)
        self.queries.append((query, is_needed))
        try:
            for variant in variants_of(query, self.setup).values():
                statistics = recipe_of(variant, self.setup).statistics
                self.want([SliceKeys(variant.scope), *statistics], is_needed=is_needed)
        except MissingInputError:
            pass  # the query's estimates will say what is missing
        except MissingSettingError:
            if is_needed:
                raise

    def want(self, statistics: Iterable[Statistic[Any]], *, is_needed: bool = True) -> None:
        """Add statistics directly, as a chart does. ``ask`` works them out from a query.

        Scores that are not needed may be dropped during the pass, to save memory. If a gate wants the same
        ones, the pass collects them once, as needed.
        """
        for statistic in statistics:
            if isinstance(statistic, ScoreCounts) and not is_needed:
                self.statistics[replace(statistic, needed=False)] = None
            else:
                self.statistics[statistic] = None


def recipe_of(query: MetricQuery, setup: Setup) -> Recipe:
    """Return how a query is estimated, which depends on its kind of metric."""
    recipe: Recipe | None = setup.recipes.get(query)
    if recipe is None:
        check_applies(query.metric, setup.task.name)
        if setup.folds:
            _check_for_folds(query, setup)
        # The most specific class wins, as a PerRowMetric or a ValueMetric is a MeanMetric too.
        make_recipe = next(
            RECIPE_MAKERS[kind] for kind in type(query.metric).__mro__ if kind in RECIPE_MAKERS
        )
        recipe = setup.recipes[query] = make_recipe(query, setup)
    return recipe


def _check_for_folds(query: MetricQuery, setup: Setup) -> None:
    if query.scope.columns:
        raise MissingInputError(
            "by and where are not supported in cross-validation. Gate slices on a test set."
        )
    if query.metric.uses == "y_score" and not setup.source.schemas[CANDIDATE].score_width:
        raise MissingInputError(
            "the estimator gives no score for each class. It needs predict_proba or decision_function."
        )


def variants_of(query: MetricQuery, setup: Setup) -> dict[str, MetricQuery]:
    """Return the query for each kind of noise: "rows", and "groups" and "time" if the source has them.

    They differ only in the clusters that their statistics are kept by, and are often the same query.
    """
    if query not in setup.variants:
        setup.variants[query] = _make_variants(query, setup)
    return setup.variants[query]


def _make_variants(query: MetricQuery, setup: Setup) -> dict[str, MetricQuery]:
    # Without the options that only a gate reads, more queries are equal, and so are estimated only once.
    options = setup.typed_options(query.options).without_gate_options()
    query = MetricQuery(for_task(query.metric, setup.task.name), options, query.scope, query.per_class)
    variants = dict.fromkeys(["rows", *setup.source.clusterings], query)
    if len(setup.source.clusterings) > 1:
        # By default a scope's clusters are its groups, or else its time. With both, time needs its own query.
        variants["time"] = replace(query, scope=replace(query.scope, clusters="time"))
    if setup.source.clusterings and recipe_of(query, setup).clusters_rows:
        # This metric uses a jackknife even for the noise of rows. Its clusters must then be made of rows,
        # and not be the source's groups or times.
        variants["rows"] = replace(query, scope=replace(query.scope, clusters="rows"))
    return variants
