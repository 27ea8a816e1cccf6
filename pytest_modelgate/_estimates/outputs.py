"""A regression with several outputs: the mean of a metric over them, or each one as a slice.

Here an *output* is one of the targets that the model predicts, as in scikit-learn's ``multioutput``.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from .._common.errors import MissingInputError
from .._common.text import quoted, suggestion
from .._data.coded import Array
from .._metrics.base import MeanMetric, Metric
from .._spec.labels import Label, LabelIndex, label_order
from .._spec.model import OUTPUT, MetricQuery, Scope, allowed_values
from .._stats.jackknife import Jackknife
from .._stats.summary import SliceKeys
from .estimates import NoValue
from .estimator import Estimator, Recipe
from .segments import SegmentIndex
from .setup import Setup

if TYPE_CHECKING:
    from .evaluation import Evaluation


def outputs_recipe(
    query: MetricQuery, setup: Setup, recipe_of_one: Callable[[MetricQuery, int], Recipe]
) -> Recipe:
    """Return the recipe of a query on the outputs that its ``where`` selects, or on all of them.

    ``recipe_of_one`` takes a query and an output's column, and returns the recipe for that output alone.
    """
    scope = query.scope
    columns = _selected_columns(scope, setup.output_names)
    is_mean = OUTPUT not in scope.by and len(columns) > 1
    if is_mean:
        _check_can_average(query.metric)
    # An output is a column and not a slice of rows, so each one's own query must not mention it.
    row_scope = replace(
        scope,
        by=tuple(name for name in scope.by if name != OUTPUT),
        where=tuple((name, wanted) for name, wanted in scope.where if name != OUTPUT),
    )
    # A row's outputs share their noise, so their mean gets its interval from a jackknife over whole rows.
    # With groups or time, this query keeps those as its clusters. `variants_of` then sees the recipe's
    # `clusters_rows`, and makes a second query for the jackknife over rows.
    if is_mean and not setup.source.clusterings:
        row_scope = replace(row_scope, clusters="rows")
    recipes = [recipe_of_one(replace(query, scope=row_scope), column) for column in columns]

    def build(evaluation: Evaluation) -> Estimator:
        parts = [recipe.build(evaluation) for recipe in recipes]
        return Outputs(query, parts, [setup.output_names[column] for column in columns])

    # The parts need the slices of `row_scope`, but a request collects only those of the query's own scope.
    statistics = (SliceKeys(row_scope), *(statistic for recipe in recipes for statistic in recipe.statistics))
    return Recipe(statistics, build, clusters_rows=is_mean)


def _selected_columns(scope: Scope, outputs: Sequence[Label]) -> list[int]:
    """Return in order the columns of the outputs that the scope's ``where`` names, or else of all."""
    where, index = dict(scope.where), LabelIndex(outputs)
    names = allowed_values(where[OUTPUT]) if OUTPUT in where else outputs
    columns: set[int] = set()
    for name in names:
        if (column := index.find(name)) is None:
            raise MissingInputError(f"there is no output {quoted(name)}. {suggestion(name, outputs)}")
        columns.add(column)
    return sorted(columns)


def _check_can_average(metric: Metric) -> None:
    """Refuse a metric whose mean over outputs misleads. Biases cancel, and a mean of maxima is no bound."""
    assert isinstance(metric, MeanMetric)  # only `means_recipe` splits a metric by output
    if metric.gates_absolute_value or any(term.is_max for term in metric.terms):
        raise MissingInputError(
            f"the mean of {metric.name} over outputs would hide a bad one. "
            "Add by: output, or name one in where."
        )


class Outputs(Estimator):
    """Joins the estimators of single outputs. Their mean is scikit-learn's ``uniform_average``."""

    def __init__(self, query: MetricQuery, parts: Sequence[Estimator], names: Sequence[Label]) -> None:
        self._parts, self._names = parts, names
        index = parts[0].index  # the parts share one scope, and so have the same segments
        # With `by: output`, each segment comes from one of the parts. This holds (that part's position, the
        # segment's number there). It is None where the parts are averaged.
        self._segments: list[tuple[int, int]] | None = None
        if OUTPUT in query.scope.by:
            # An output's name goes into each slice's key, where `by` has it.
            at = query.scope.by.index(OUTPUT)
            origin_by_key = {
                (*key[:at], name, *key[at:]): (output, segment)
                for output, name in enumerate(names)
                for segment, key in enumerate(index.keys)
            }
            index = SegmentIndex(sorted(origin_by_key, key=lambda key: tuple(map(label_order, key))))
            self._segments = [origin_by_key[key] for key in index.keys]
        super().__init__(query, index, parts[0].sides, self._joined([part.rows for part in parts]))

    def _joined(self, by_output: Sequence[Array]) -> Array:
        """Return the outputs' arrays [..., segment] as one: their mean, or each in its own segments."""
        if self._segments is None:
            return np.asarray(np.mean(by_output, axis=0))
        return np.stack([by_output[output][..., segment] for output, segment in self._segments], axis=-1)

    def compute(self, side: int) -> Array:
        return self._joined([part.values(side) for part in self._parts])

    def why_undefined(self, segment: int, side: int) -> NoValue | None:
        if self._segments is not None:
            output, segment_of_output = self._segments[segment]
            return self._parts[output].why_undefined(segment_of_output, side)
        for name, part in zip(self._names, self._parts, strict=True):
            if np.isnan(part.values(side)[segment]) and (reason := part.why_undefined(segment, side)):
                return reason._replace(text=f"for the output {quoted(name)}, {reason.text}")
        return None

    def row_interval(self, contrast: int, confidence: float) -> Array:
        is_mean = self._segments is None and len(self._parts) > 1
        if is_mean:  # `outputs_recipe` had the rows dealt into clusters for this
            jackknife = Jackknife(self.cluster_weights(), estimated_groups=self.rows)
            return self.cluster_interval(jackknife, contrast, confidence)
        return self._joined([part.row_interval(contrast, confidence) for part in self._parts])

    def cluster_weights(self) -> Array:
        return self._joined([part.cluster_weights() for part in self._parts])

    def leave_one_out(self, side: int) -> Array:
        return self._joined([part.leave_one_out(side) for part in self._parts])
