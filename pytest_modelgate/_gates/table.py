"""The table of metrics that a result shows beside its gates."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from .._common.errors import InputError, MissingSettingError
from .._common.text import slice_name
from .._data.source import MemorySource, Source
from .._estimates.estimates import CANDIDATE, Estimate, Estimates, NoValue, Unavailable
from .._estimates.evaluation import Evaluation
from .._estimates.setup import Setup
from .._metrics.base import Metric, Options
from .._metrics.catalogue import ALIASES, task_metrics
from .._metrics.values import value_metric
from .._spec.model import Gate, MetricQuery, Scope
from .excuses import change_interval
from .results import Metrics

# With more scores than this (rows times classes), a metric of scores that no gate needs is put off until
# someone reads it from the result.
_CHEAP_SCORES = 100_000
_RECORDED_SCORES = 10_000_000  # the higher limit that applies if a report or a baseline holds the table
_CHANGED = "the arrays of this check were changed after it. Read its result first, or pass copies."

Queries: TypeAlias = Mapping[str, MetricQuery]  # by the name of their row in the table


def table_queries(setup: Setup, gates: Iterable[Gate], also: Iterable[Metric] = ()) -> dict[str, MetricQuery]:
    """Return the table's rows: the task's metrics, the values, and whatever else is gated.

    ``also`` has further metrics, such as the user's registered ones, to show though no gate reads them.
    """
    model, task = setup.model, setup.task.name
    schema = setup.source.schemas[CANDIDATE]
    has_scores = schema.score_width > 0
    metrics = [
        metric for metric in task_metrics(task, model.options) if has_scores or metric.uses != "y_score"
    ]
    # A metric that names no tasks suits any that has a truth.
    metrics += [
        metric for metric in also if task in metric.tasks or (setup.source.has_truth and not metric.tasks)
    ]
    metrics += [model.values.get(name) or value_metric(name, None) for name in schema.values]
    has_only_values = task is None
    is_from_evaluate = model.name is None  # and not from the YAML file
    # A model's quantile is meant for the pinball loss, and `values` do not inherit it. But with no truth
    # there is no pinball loss, so the quantile given to `evaluate` must be meant for the values.
    is_quantile_for_values = is_from_evaluate and has_only_values
    usual_options = Options(quantile=model.options.quantile if is_quantile_for_values else None)
    queries = {
        metric.name: MetricQuery(metric, usual_options)
        for metric in metrics
        # A user's function needs all rows in memory.
        if not (metric.is_users_function and setup.source.is_streamed)
    }
    for gate in gates:
        query = gate.query
        if gate.has_own_name:
            # The row keeps the gate's options and its `where`. It holds one number, so no slices or classes.
            queries[gate.name] = replace(query, scope=replace(query.scope, by=()), per_class=False)
        else:
            # The row has the model's options, unless the metric needs one of the gate's, as fbeta needs beta.
            options = query.options if query.metric.needs else Options()
            queries.setdefault(query.metric.name, MetricQuery(query.metric, options))
    return {name: query.with_defaults(model.options) for name, query in queries.items()}


def deferred_metrics(
    source: Source, queries: Queries, gates: Sequence[Gate], *, is_recorded: bool
) -> list[str]:
    """Return the names of the metrics that are too costly to work out before someone reads them.

    Without gates, as in ``evaluate``, the table is what was asked for, so none is put off.
    """
    if not gates or not isinstance(source, MemorySource):
        return []
    score_count = len(source.batch) * source.schemas[CANDIDATE].score_width
    if score_count <= (_RECORDED_SCORES if is_recorded else _CHEAP_SCORES):
        return []
    gated = {name for gate in gates for name in (gate.name, gate.query.metric.name)}
    return [name for name, query in queries.items() if query.metric.uses == "y_score" and name not in gated]


def optional_estimates(evaluation: Evaluation, query: MetricQuery, *, by_run: bool = False) -> Estimates:
    """Return the estimates of a metric that no gate needs. A fault that only it meets stops nothing.

    With ``by_run``, each run or fold has a segment of its own, in place of their mean.
    """
    try:
        return evaluation.estimates_by_run(query) if by_run else evaluation.estimates(query)
    except Exception as error:
        # A user's function may be meant for other data, and so raise anything.
        if not (isinstance(error, InputError) or query.metric.is_users_function):
            raise
        # The message of a user's exception is left out, as it may quote a row of their data.
        why = str(error) if isinstance(error, InputError) else f"it raised {type(error).__name__}."
        # The table shows an undefined metric with its reason, so a missing setting is named there.
        reason = NoValue(why.removesuffix("."), is_undefined=isinstance(error, MissingSettingError))
        return Unavailable(query, why, reason)


def number_or_none(value: float) -> float | None:
    return None if math.isnan(value) else float(value)


def _estimate(value: float, interval: Any, note: str = "") -> Estimate:
    low, high = interval
    return Estimate(float(value), number_or_none(low), number_or_none(high), note)


def segment_estimates(estimates: Estimates, confidence: float) -> list[Estimate | None]:
    """Return each segment's value and interval, or None where some input is absent."""
    interval = None if estimates.is_slow() else estimates.interval(confidence)
    by_segment: list[Estimate | None] = []
    for segment, value in enumerate(estimates.values().tolist()):
        if math.isnan(value):
            reason = estimates.reason(segment)
            by_segment.append(Estimate(None, note=f"{reason.text}.") if reason.is_undefined else None)
        elif interval is None:
            by_segment.append(Estimate(value, note="its interval takes too long, and no verdict needs it"))
        else:
            by_segment.append(_estimate(value, interval[:, segment], estimates.note(segment, CANDIDATE)))
    return by_segment


def _row(evaluation: Evaluation, query: MetricQuery) -> tuple[Estimate | None, str | None]:
    """Return a metric's estimate on all rows, and the name of its average."""
    estimates = optional_estimates(evaluation, query)
    return segment_estimates(estimates, query.options.level)[0], estimates.average


class MetricTable:
    """The metrics of all rows that a result shows. ``metrics`` omits those that lack some input.

    ``notes`` are pairs of a metric's name and a note to add to it.
    """

    def __init__(
        self, evaluation: Evaluation, queries: Queries, notes: Iterable[tuple[str, str]] = ()
    ) -> None:
        self.queries, self.metrics = queries, Metrics()
        # What a row is printed with besides its name and numbers: (average, unit), as in ("macro", "").
        self.averages_and_units: dict[str, tuple[str | None, str]] = {}
        for name, query in queries.items():
            # Cached, since the report's card builds a second table with mostly the same rows.
            estimate, average = evaluation.cached(("table row", query), partial(_row, evaluation, query))
            if estimate:
                self.metrics[name] = estimate
                self.averages_and_units[name] = average, query.metric.unit
        for name, note in notes:
            if (estimate := self.metrics.get(name)) and note not in estimate.note:
                self.metrics[name] = replace(estimate, note="; ".join(filter(None, [estimate.note, note])))

    def subsets(self, evaluation: Evaluation) -> dict[str, tuple[str, int]]:
        """Return the slice and its count of rows, for each metric that a named gate's ``where`` narrows."""
        subsets = {}
        for name in self.metrics:
            query = self.queries[name]
            if query.scope.where:
                rows = optional_estimates(evaluation, query).rows[0]
                subsets[name] = slice_name(dict(query.scope.where)), int(rows)
        return subsets

    def changes(self, paired: Evaluation) -> Metrics:
        """Return the candidate's value less the baseline's, for each metric where that is quick to tell."""
        changes = Metrics()
        for name in self.metrics:
            query = self.queries[name]
            if query.metric.gates_absolute_value:
                # The table shows new bias less old bias, with their signs, though gates compare their sizes.
                query = replace(query, metric=replace(query.metric, gates_absolute_value=False))
            estimates = optional_estimates(paired, query)
            change = estimates.changes()[0]  # a row of the table has only one segment
            if not math.isnan(change) and not estimates.is_slow():
                # This is the gates' interval, which `excuses.py` narrows where one model is far worse.
                changes[name] = _estimate(change, change_interval(estimates, query.options.level)[:, 0])
        return changes


class _EarlyMetrics(Metrics):
    """The metrics that were ready before the arrays changed. Reading one that was put off is refused."""

    deferred: Collection[str] = ()

    def __missing__(self, name: str) -> Estimate:
        if ALIASES.get(name, name) in self.deferred:
            raise InputError(f"{name} was put off, and {_CHANGED}")
        return super().__missing__(name)


def slice_queries(
    queries: Queries, columns: Sequence[str], gates: Sequence[Gate]
) -> list[tuple[str, MetricQuery]]:
    """Return each row of the table once for each column to slice by."""
    # A column that is only searched is sliced as the search does it, with its numbers cut into ranges.
    searched = {name for gate in gates for name in gate.search}
    searched -= {name for gate in gates for name in gate.query.scope.by}
    return [
        (name, replace(query, scope=Scope((column,), query.scope.where, is_search=column in searched)))
        for name, query in queries.items()
        for column in columns
    ]


class LazyMetrics:
    """What a result works out only when it is read: the rows that were put off, and every slice.

    ``table`` has the rows that are ready, and ``queries`` has both those and the ones that were put off.
    ``columns`` are those to slice by.
    """

    def __init__(
        self, evaluation: Evaluation, table: MetricTable, queries: Queries, columns: Sequence[str]
    ) -> None:
        self._evaluation, self._table, self._queries, self._columns = evaluation, table, queries, columns
        self._sample = _sample_of_arrays(evaluation.source, columns)

    def _have_arrays_changed(self) -> bool:
        return _sample_of_arrays(self._evaluation.source, self._columns) != self._sample

    def metrics(self) -> Metrics:
        """Return the whole table or, if the user's arrays have changed since, only what was ready."""
        later = {name: query for name, query in self._queries.items() if name not in self._table.queries}
        if self._have_arrays_changed():
            early = _EarlyMetrics(self._table.metrics)
            early.deferred = later
            return early
        self._evaluation.ask(later.values(), is_needed=False)
        rest = MetricTable(self._evaluation, later)
        self._table.averages_and_units |= rest.averages_and_units  # in place, as the result holds this dict
        metrics = self._table.metrics | rest.metrics
        return Metrics({name: metrics[name] for name in self._queries if name in metrics})

    def by_slice(self, gates: Sequence[Gate]) -> list[tuple[Any, ...]]:
        """Return the rows of ``Result.to_frame`` for the slices.

        Each is (metric, slice, value, low, high, row count).
        """
        evaluation, queries = self._evaluation, slice_queries(self._queries, self._columns, gates)
        # Without gates this is `evaluate`, which has asked for every slice in its one pass.
        if gates and not evaluation.source.is_repeatable:
            raise InputError(
                "a check reads batches once, for its gates. For every metric in every slice, use evaluate."
            )
        if self._have_arrays_changed():
            raise InputError(_CHANGED)
        evaluation.ask((query for _, query in queries), is_needed=False)
        rows = []
        for name, query in queries:
            if (estimates := optional_estimates(evaluation, query)).missing:
                continue
            slices = zip(
                estimates.index.keys,
                segment_estimates(estimates, query.options.level),
                estimates.rows.tolist(),
                strict=True,
            )
            for key, estimate, count in slices:
                if estimate:
                    words = slice_name(query.scope.slice(key) or {})
                    rows.append((name, words, estimate.value, estimate.low, estimate.high, int(count)))
        return rows


def _sample_of_arrays(source: Source, slice_columns: Sequence[str]) -> bytes:
    """Return a sample of the user's arrays, to notice if they are overwritten after the check.

    A batch may share their memory, so what is worked out later would be about the new numbers.
    """
    if not isinstance(source, MemorySource):
        return b""
    batch, output = source.batch, source.batch.outputs[CANDIDATE]
    columns = (batch.truth, output.y_pred, batch.groups, *map(batch.slices.get, slice_columns))
    arrays = [column.data for column in columns if column is not None]
    arrays += [output.y_score, output.logits, batch.weights, batch.time, *output.values.values()]  # type: ignore[list-item]
    step = len(batch) // 256 + 1  # at most 256 rows, evenly spaced
    return b"".join(array[::step].tobytes() for array in arrays if isinstance(array, np.ndarray))
