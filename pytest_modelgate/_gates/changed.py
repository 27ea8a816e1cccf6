"""Asks for the rows that got worse or better than under the baseline, and for a broken gate's worst rows.

A *broken* row is one whose loss grew, and a *fixed* row one whose loss shrank. The *worst* rows need no
baseline: they have the highest loss.
"""

from __future__ import annotations

from collections.abc import Sequence

from .._common.text import counted, listed
from .._estimates.request import Request
from .._estimates.setup import Setup
from .._metrics.values import ValueMetric
from .._spec.model import ALL_ROWS, Gate, Scope
from .._stats.changes import WORST_ROWS, ChangedRows, Changes, RowLoss
from .._stats.rows import RowView
from .evidence import Evidence
from .plan import Plan
from .results import GateResult
from .worse_rows import ROWS_ON_A_CARD

_MOST_OTHER_VALUES = 3  # how many further losses get a list of rows, after the first
_MOST_SLICE_COLUMNS = 4  # each listed row keeps its values of so many columns
_MOST_BROKEN_GATES = 3  # how many get a list of their worst rows on a card


def _row_losses(plan: Plan, setup: Setup) -> list[RowLoss]:
    """Return each loss that can make a row worse: the task's, the gated values', then other values'.

    A *value* is a number that the user gives for each row. A scalar, which all rows share, singles out none.
    """
    schemas = setup.source.schemas
    if len(schemas) < 2:  # there is no baseline
        return []
    # All of the model's gates count, so that each of its checks has the same main loss.
    gated = {gate.query.metric.name for gate in plan.model.gates if gate.rule.on_baseline}
    gated_first = sorted(plan.model.values, key=lambda name: name not in gated)
    losses = [
        _value_loss(plan.model.values[name], is_lower_worse=plan.model.values[name].greater_is_better)
        for name in gated_first
        if all(name in schema.values and name not in schema.scalars for schema in schemas)
    ]
    task_loss = plan.task.row_loss(setup, is_reported=plan.is_drawn)
    return [task_loss, *losses] if task_loss else losses


def _value_loss(metric: ValueMetric, *, is_lower_worse: bool) -> RowLoss:
    # The only term of a value's metric is the value itself, which needs no view of labels or scores.
    return RowLoss(RowView(), metric.terms[0], sign=-1 if is_lower_worse else 1, name=metric.name)


def _statistics(plan: Plan, setup: Setup) -> list[ChangedRows]:
    """Return the statistic of the broken and fixed rows and, for a report, those of a few further values."""
    losses = _row_losses(plan, setup)
    if not plan.is_drawn:
        return [ChangedRows(ALL_ROWS, loss, most=0) for loss in losses[:1]]  # it counts, and lists no worst
    # How many rows each loss lists. Only the first goes to a CSV file, and so needs more than a card's.
    list_lengths = [WORST_ROWS] + [ROWS_ON_A_CARD] * _MOST_OTHER_VALUES
    return [
        ChangedRows(ALL_ROWS, loss, most=length, slices=_slice_columns(plan))
        for loss, length in zip(losses, list_lengths, strict=False)  # any further losses get no list
    ]


def _slice_columns(plan: Plan) -> tuple[str, ...]:
    """Return the columns to slice by, those of the gates first.

    Of rows that lost equally, a card uses them to show first a mix from the slices that lost.
    """
    gated = [name for gate in plan.gates for name in gate.slice_columns]
    return tuple(dict.fromkeys([*gated, *plan.slice_columns]))[:_MOST_SLICE_COLUMNS]


def _worst_statistic(
    plan: Plan, setup: Setup, gate: Gate, broken: Sequence[GateResult]
) -> ChangedRows | None:
    """Return the statistic of the worst rows of a gate with a fixed limit, in the slices that broke it.

    ``broken`` is the gate's broken verdicts. It is empty where the rows are asked for before any verdict.
    """
    metric, scope, schema = gate.query.metric, gate.query.scope, setup.source.schemas[0]
    if not gate.rule.is_fixed or plan.folds:  # cross-validation lists no rows
        return None
    if not isinstance(metric, ValueMetric):
        loss = plan.task.row_loss(setup, is_reported=True)
    elif metric.name in schema.values and metric.name not in schema.scalars:
        # The limit says which end is bad: the lowest values break a `min`, and the highest a `max`.
        loss = _value_loss(metric, is_lower_worse=gate.rule.is_floor)
    else:
        return None
    where, most = dict(scope.where), ROWS_ON_A_CARD
    if setup.source.is_repeatable:  # its rows are read again, now that the verdicts are known
        slices = [result.slice for result in broken if result.slice]
        if slices and not gate.search:  # keep only the values of each `by` column that some broken slice has
            where |= {name: tuple(dict.fromkeys(key[name] for key in slices)) for name in scope.by}
        most = WORST_ROWS
    if loss is None:
        return None
    blamed_rows = Scope(where=tuple(where.items()))
    return ChangedRows(blamed_rows, loss, most=most, slices=_slice_columns(plan), is_paired=False)


def ask_changed_rows(plan: Plan, request: Request) -> None:
    """Ask for the changed rows and, if the rows cannot be read again, for each gate's worst rows."""
    request.want(_statistics(plan, request.setup))
    if plan.is_drawn and not request.source.is_repeatable:
        worst = (_worst_statistic(plan, request.setup, gate, broken=()) for gate in plan.gates)
        request.want(filter(None, worst))


def worst_rows(
    evidence: Evidence, judged: Sequence[tuple[Gate, list[GateResult]]], changed: Sequence[Changes]
) -> tuple[list[tuple[Scope, Changes]], list[str]]:
    """Return the worst rows of the first few broken gates, each with the slices that they are from.

    It is called only for a check whose card is drawn.
    The second result is sentences that tell which lists the report's card has no room for.
    ``judged`` is each gate with its verdicts, and ``changed`` is what ``changed_rows`` returned.
    """
    candidate, statistics = evidence.candidate, []
    for gate, results in judged:
        broken = [result for result in results if result.outcome in ("failed", "warned")]
        # A verdict that broke with no value has no rows to blame.
        if any(result.value is not None for result in broken):
            statistic = _worst_statistic(evidence.plan, candidate.setup, gate, broken)
            if statistic and not _is_covered(statistic, changed):
                statistics.append(statistic)
    distinct = list(dict.fromkeys(statistics))
    wanted = distinct[:_MOST_BROKEN_GATES]
    # This is a second pass, unless the rows can be read only once: then `ask_changed_rows` has asked already.
    request = Request(candidate.setup)
    request.want(wanted)
    candidate.extend(request)
    first_run = candidate.runs[0]
    worst = [(statistic.scope, candidate.state(statistic).runs[first_run]) for statistic in wanted]

    left_out = []
    if unlisted := len(distinct) - len(wanted):
        left_out.append(f"There is no room for the worst rows of {counted(unlisted, 'more broken gate')}.")
    losses = _row_losses(evidence.plan, evidence.paired.setup) if evidence.paired else []
    # `changed` has one item for each of the first losses, so the rest got no list.
    if names := [loss.name for loss in losses[len(changed) :]]:
        left_out.append(f"There is no room for the rows where {listed(names)} got worse.")
    return worst, left_out


def _is_covered(statistic: ChangedRows, changed: Sequence[Changes]) -> bool:
    """Return whether a list of worst rows would add little to the card's lists of changed rows.

    That is so if it has no ``where``, and a list by the same loss already has as many rows as a card shows.
    """
    of_full_lists = [changes.loss for changes in changed if changes.broken_count >= ROWS_ON_A_CARD]
    ours = statistic.loss
    is_listed = any((loss.term, loss.sign) == (ours.term, ours.sign) for loss in of_full_lists)
    return is_listed and not statistic.scope.where


def changed_rows(evidence: Evidence) -> list[Changes]:
    """Return the changes by each loss, for the first run where there are several."""
    if (paired := evidence.paired) is None:
        return []
    return [
        paired.state(statistic).runs[paired.runs[0]] for statistic in _statistics(evidence.plan, paired.setup)
    ]
