"""Checks that a baseline still gets the metrics that it had, where its fingerprint cannot ensure that.

Each error's words are about the baseline. The caller that catches it puts the baseline's name before them.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from .._baselines.pairing import Pairing, SharingError
from .._baselines.stored import recorded_value
from .._common.errors import InputError
from .._common.text import listed, number_format
from .._data.source import Source
from .._estimates.estimates import REFERENCE, Estimates
from .._estimates.evaluation import Evaluation
from .._estimates.request import Request
from .._estimates.setup import Setup
from .._metrics.base import Metric
from .._metrics.custom import CustomMetric, PerRowMetric
from .._spec.model import MetricQuery
from .table import optional_estimates, table_queries

_CONFIDENCE = 0.999  # with which the old model's fall must be proven. It is high, as each run tests this
_SAME_WITHIN = 1e-5  # the relative difference up to which a metric has not moved
# Corrected labels cost an old model some of its lead over guessing, but should leave it this share. It is a
# round choice: a larger one would refuse more corrections, and a smaller one miss ids that only partly moved.
_SKILL_LEFT = 0.25


def check_alignment(
    pairing: Pairing, setup_of: Callable[[Source], Setup], summary: Mapping[str, Any] | None = None
) -> None:
    """Refuse ids that name other rows than they did, as any model would then beat the old one.

    This can happen only under min_shared, where the truth may change. The sign of it is that the old model
    does at best a little better than guessing on today's truth. ``summary`` is a stored baseline's JSON file,
    and a baseline that was passed has none.
    """
    if not pairing.rows_may_differ:
        return
    # The first metric that has a known value for shuffled rows, and a value then and now, decides.
    for name, query in table_queries(setup_of(pairing.source), gates=()).items():
        if (when_shuffled := query.metric.when_shuffled) is None:
            continue
        # Both `before` and `now` are the old model's: on the truth that it came with, and on today's.
        before: float | None
        if pairing.baseline_alone:
            before = _estimates(setup_of(pairing.baseline_alone), query).values()[0]
        else:
            before = recorded_value(summary or {}, name)
        if before is None:
            continue
        estimates = _estimates(setup_of(pairing.source), query)
        now = estimates.values(REFERENCE)[0]
        if math.isnan(now - before):
            continue
        by_guessing = when_shuffled(before)  # a constant for most metrics, but -before for R²
        former_lead = before - by_guessing
        # A value far below guessing counts too. It comes of reversing rows that are sorted by their truth.
        is_guessing = now - by_guessing < _SKILL_LEFT * former_lead
        # Without proof, a baseline that was never much better than guessing could be refused by chance.
        if is_guessing and _is_proven_below(estimates, before):
            show = number_format(now, before, exact_limit=False)
            raise SharingError(
                f"had {name} {show(before)} on its own rows and has {show(now)} on today's, as if its ids "
                "now named other rows. An id must stay with its row, which a row's number does not"
            )
        return


def _is_proven_below(estimates: Estimates, value: float) -> bool:
    """Return whether the baseline's whole interval lies below this value."""
    _low, high = estimates.interval(_CONFIDENCE, REFERENCE)[:, 0]  # the only segment is that of all rows
    return bool(high < value)


def _estimates(setup: Setup, query: MetricQuery) -> Estimates:
    request = Request(setup)
    request.ask(query, is_needed=False)
    return optional_estimates(Evaluation(request), query)


def check_own_columns(paired: Evaluation, summary: Mapping[str, Any], has_same_rows: bool) -> None:
    """Refuse a stored baseline on which a custom metric no longer gives the value that was recorded.

    This concerns metrics that read an input which a baseline does not store, such as the user's own columns.
    Unless ``has_same_rows``, the value may have moved only because rows have gone or changed. The two causes
    cannot be told apart, so the baseline is refused then too.
    """
    for gate in paired.setup.model.gates:
        if not gate.rule.on_baseline or not (unstored := _unstored_input(gate.query.metric, paired)):
            continue
        name = gate.metric_key
        # The summary has the values of the table of metrics, so ask as the table does, not as the gate does.
        query = table_queries(paired.setup, [gate])[name]
        paired.ask([query], is_needed=False)
        before = recorded_value(summary, name)
        now = optional_estimates(paired, query).values(REFERENCE)[0]
        is_unchanged = before is not None and math.isclose(now, before, rel_tol=_SAME_WITHIN)
        if is_unchanged or math.isnan(now):  # with no value on the baseline, the judge fails the gate
            continue
        cause = f"a baseline does not store {unstored.what}"
        if before is None:
            raise InputError(f"it was recorded without the gate {name}, and {cause}.")
        show = number_format(now, before, exact_limit=False)
        moved = f"its {name} was {show(before)} and is now {show(now)}"
        if has_same_rows:
            raise InputError(f"{moved} on the same rows, as {cause}. {unstored.condition}, {unstored.remedy}")
        raise InputError(
            f"{moved} on the shared rows. That could hide a worse model, as {cause}. "
            f"Give the old model's predictions as baseline=, {unstored.remedy}"
        )


class _Unstored(NamedTuple):
    """An input that a baseline lacks, in the words of a message."""

    what: str
    condition: str  # an "If ..." that says when the remedy is needed
    remedy: str


def _unstored_input(metric: Metric, paired: Evaluation) -> _Unstored | None:
    """Return what a custom metric reads and the stored baseline lacks, if there is any such thing."""
    if metric.columns:
        remedy = "pass them as values, or register the metric with per_row."
        return _Unstored(listed(metric.columns), "If those depend on the model", remedy)
    reads_labels = isinstance(metric, (CustomMetric, PerRowMetric)) and metric.uses == "y_pred"
    if not reads_labels or paired.setup.task.name != "classification":
        return None
    stored = paired.source.head().outputs[REFERENCE].y_pred  # in memory, the head is all of the rows
    # A predicted text that is no class was stored as `classes.other`, so its own words are lost.
    if stored is None or paired.classes.other not in stored.coded.values:
        return None
    remedy = "name them in labels, or set task: text and register the metric with per_row."
    return _Unstored("predicted texts that are no class", "If the metric tells those apart", remedy)
