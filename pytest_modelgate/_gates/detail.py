"""What a check hands the report besides its verdicts: facts for its card, charts and the changed rows."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._common.text import counted, slice_name
from .._estimates.estimates import CANDIDATE, REFERENCE
from .._estimates.evaluation import Evaluation
from .._estimates.request import Request
from .._metrics.base import OperatingPoint
from .._metrics.catalogue import for_task
from .._records import BaselineChange, CheckDetail, MetricFacts, PackedFile, charts
from .._session import current_recorder, current_session
from .._spec.model import ALL_ROWS, Gate, MetricQuery
from .._stats.changes import WORST_ROWS, Changes
from .._stats.summary import PredictionDigests
from .._tasks.charts import over_time
from .._tasks.charts import values as value_charts
from . import worse_rows
from .changed import worst_rows
from .evidence import Evidence
from .excuses import change_interval
from .messages import gate_title, option_words
from .plan import Plan
from .results import GateResult, estimate_record
from .table import MetricTable, number_or_none, optional_estimates

_MOST_RUN_CHARTS = 4
# Lengths in a chart of runs, where each model's column is 1 wide.
_HALF_OF_MEAN_LINE = 0.35
_WIDEST_GAP = 0.1  # between the points of two runs
_WIDEST_SPREAD = 0.6  # of all of a model's points
# In one pytest run, the failed checks may write this many rows to CSV files in all, and the passed checks as
# many again. Each file after that has at most _SHORT_FILE_ROWS.
_MOST_FILE_ROWS = 200_000
_SHORT_FILE_ROWS = 100


def _variants(plan: Plan) -> dict[Gate, MetricQuery]:
    """Return the gates that go by their metric's name, but with options of their own, such as a cutoff.

    Each comes with its query on all rows. That is a *variant*, and gets its own row in the report's table.
    """
    variants = {}
    for gate in plan.gates:
        query, usual = plan.query(gate), MetricQuery(gate.query.metric).with_defaults(plan.model.options)
        if gate.has_own_name:  # it has its row in the table already
            continue
        if query.per_class or query.scope.where:  # a variant is one value, on all rows and classes
            continue
        if query.metric.is_users_function:  # it would have to be called for another bootstrap
            continue
        # Another pos_label or average makes no variant, as the usual row names its own class or average.
        options = replace(query.options, pos_label=usual.options.pos_label, average=usual.options.average)
        if options.without_gate_options() != usual.options.without_gate_options():
            variants[gate] = replace(query, scope=ALL_ROWS)
    return variants


def ask_detail(plan: Plan, request: Request) -> None:
    """Ask for what ``detail_of`` reads, before the pass over the rows."""
    gated = list(map(plan.query, plan.gates))
    over_time.request_statistics(request, gated, plan.task)
    value_charts.request_statistics(request, gated)
    plan.task.request_charts(request, gated)
    request.want([PredictionDigests(ALL_ROWS)])  # so that checks of the same predictions can share a card
    for query in _variants(plan).values():
        request.ask(query)


def detail_of(
    evidence: Evidence,
    table: MetricTable,
    changed: Sequence[Changes],
    judged: Sequence[tuple[Gate, list[GateResult]]],
) -> CheckDetail:
    """Return the detail of a check's record."""
    plan, candidate, paired = evidence.plan, evidence.candidate, evidence.paired
    drawn = paired or candidate  # old and new are only set side by side on the same rows
    with_variants, gated_names = _with_variants(evidence, table)
    run_values = _run_values(drawn, with_variants, gated_names)
    drawn_charts = [_runs_chart(name, sides) for name, sides in run_values.items() if _are_all_finite(sides)]
    del drawn_charts[_MOST_RUN_CHARTS:]
    gated = list(map(plan.query, plan.gates))
    with np.errstate(all="ignore"):
        drawn_charts += over_time.make_charts(drawn, gated, plan.task)
        drawn_charts += value_charts.make_charts(drawn, gated) + plan.task.make_charts(drawn, gated)
    detail: CheckDetail = {
        **_about(evidence),
        "truth": plan.task.truth_summary(candidate),
        "digests": candidate.state(PredictionDigests(ALL_ROWS)),
        "metrics": metric_facts(evidence, with_variants),
        "variants": {
            name: estimate_record(estimate)
            for name, estimate in with_variants.metrics.items()
            if name not in table.metrics
        },
        "baseline_rows": paired.rows if paired else None,
        "gone_rows": evidence.pairing.gone if evidence.pairing else None,
        **_run_counts(drawn, run_values),
        "charts": drawn_charts,  # the listings of rows are added to this same list below
    }
    if paired and changed:
        changed = [worse_rows.spelled_as_classes(changes, paired) for changes in changed]
        has_passed = all(result.outcome != "failed" for _, results in judged for result in results)
        # `changed` has the task's own row loss first, and then the user's values. Only the first gets a file.
        file = _row_file(changed[0], has_passed) if len(changed[0].worst) else None
        detail["broken_rows"] = changed[0].first_broken.names
        detail["fixed_rows"] = changed[0].first_fixed.names
        detail["worse_rows"] = file
        for changes in changed:
            rows_in_file = file["rows"] if file and changes is changed[0] else 0
            if changes.broken_count or changes.fixed_count:
                drawn_charts.append(worse_rows.changes_listing(changes, paired, rows_in_file))
    worst_by_scope, detail["left_out"] = worst_rows(evidence, judged, changed)
    for scope, worst in worst_by_scope:
        spelled = worse_rows.spelled_as_classes(worst, candidate)
        drawn_charts += worse_rows.worst_listing(spelled, scope, candidate)
    return detail


def plain_detail(evidence: Evidence, table: MetricTable) -> CheckDetail:
    """Return the detail of a check with no charts. Outside a test, ``write_report`` needs its table."""
    if current_recorder():  # inside a test, a check without charts gets no card to fill
        return {}
    # Few results are ever written to a report, so the baseline's and train's columns are not worked out.
    facts = metric_facts(replace(evidence, paired=None, train=None), table)
    return {**_about(evidence), "metrics": facts, **_run_counts(evidence.candidate, {})}


def _about(evidence: Evidence) -> CheckDetail:
    """Return the facts that head a model's card."""
    plan = evidence.plan
    return {
        "description": plan.model.description,
        "task": plan.task.name,
        "row_noun": list(plan.task.row_noun),
        "confidence": plan.model.options.level,
        "groups": evidence.candidate.groups,
        "stretches": evidence.candidate.stretches,
    }


def _with_variants(evidence: Evidence, table: MetricTable) -> tuple[MetricTable, list[str]]:
    """Return the table of metrics with a row for each variant, and the name of each gate's row."""
    row_names, queries = {gate: gate.metric_key for gate in evidence.plan.gates}, dict(table.queries)
    for gate, query in _variants(evidence.plan).items():
        # Where a metric needs an option, as fbeta needs beta, its usual row already has a gate's options.
        if query == queries.get(row_names[gate]):
            continue
        estimates = evidence.candidate.estimates(query)
        if not estimates.missing:
            row_names[gate] = gate_title(gate, query.options, estimates.average)
            queries[row_names[gate]] = query
    return MetricTable(evidence.candidate, queries), list(row_names.values())


def metric_facts(evidence: Evidence, table: MetricTable) -> dict[str, MetricFacts]:
    """Return what the report's table says of each metric, besides its estimate."""
    facts: dict[str, MetricFacts] = {}
    for name, estimate in table.metrics.items():
        query = table.queries[name]
        metric, cutoff = for_task(query.metric, evidence.plan.task.name), query.options.cutoff
        is_compared = estimate.value is not None and metric.has_direction
        average, _ = table.averages_and_units[name]
        facts[name] = {
            "meaning": metric.meaning,
            "unit": metric.unit,
            "greater_is_better": metric.greater_is_better,
            "average": average,
            "where": slice_name(dict(query.scope.where)),
            "cutoff": None if isinstance(cutoff, OperatingPoint) else cutoff,
            "target": str(cutoff) if isinstance(cutoff, OperatingPoint) else None,
            "is_absolute": metric.gates_absolute_value,
            "metric": metric.name,
            "options": option_words(metric, query.options) or metric.without_options,
            "train": None if estimate.value is None else _train_value(evidence, query),
            "against_baseline": _against_baseline(evidence, query) if is_compared else None,
        }
    return facts


def _train_value(evidence: Evidence, query: MetricQuery) -> float | None:
    """Return a metric's value on the training rows, if there are any and it has one."""
    if evidence.train is None:
        return None
    estimates = optional_estimates(evidence.train, query)
    return None if estimates.missing else number_or_none(estimates.values()[0])


def _against_baseline(evidence: Evidence, query: MetricQuery) -> BaselineChange | None:
    """Return a metric's change from the baseline with its interval, or None if there is none."""
    if evidence.paired is None:
        return None
    estimates, comparison = optional_estimates(evidence.paired, query), evidence.comparison
    if math.isnan(change := estimates.changes()[0]):
        return None
    if comparison and comparison.is_unchanged and comparison.runs == comparison.old_runs:
        # The very same predictions differ by nothing, and so by no noise. `is_unchanged` alone also holds
        # for only some of the stored runs, whose mean can differ.
        low = high = 0.0
    elif estimates.is_slow():  # a long bootstrap of a user's function is not run just for the table
        low = high = math.nan
    else:
        low, high = change_interval(estimates, query.options.level)[:, 0].tolist()
    return {
        "change": float(change),
        "interval": None if math.isnan(low) else [low, high],
        "baseline": float(estimates.values(REFERENCE)[0]),
        "paired_value": float(estimates.values()[0]),
    }


def _run_values(
    evaluation: Evaluation, table: MetricTable, names: Sequence[str]
) -> dict[str, list[list[float]]]:
    """Return each named metric's values as [side][run], or nothing where there is only one run."""
    by_name = {
        name: optional_estimates(evaluation, table.queries[name]) for name in names if name in table.metrics
    }
    return {
        name: [runs[:, 0].tolist() for runs in estimates.run_values]
        for name, estimates in by_name.items()
        if estimates.run_values
    }


def _are_all_finite(sides: Sequence[Sequence[float]]) -> bool:
    return math.isfinite(sum(sum(values) for values in sides))


def _run_counts(evaluation: Evaluation, run_values: dict[str, list[list[float]]]) -> CheckDetail:
    """Return how many runs the model and its baseline have."""
    # A file may repeat one old model's predictions beside each of the candidate's runs. The schema takes
    # those for several runs, but `RunMeans` takes equal values for one. A coarse metric may be equal in
    # runs that do differ, so the largest count is the true one.
    old_counts = [len(sides[REFERENCE]) for sides in run_values.values() if len(sides) > 1]
    schemas = evaluation.source.schemas
    return {
        # Pairing repeats the runs of the model that has fewer, so the schema's count comes first.
        "runs": schemas[CANDIDATE].runs or len(evaluation.runs),
        "old_runs": max(old_counts, default=schemas[REFERENCE].runs) if len(schemas) > 1 else None,
    }


def _runs_chart(name: str, sides: Sequence[Sequence[float]]) -> charts.Chart:
    """Return a column of points for the model's runs, after one for the baseline's if there is one."""
    columns = [("This model", charts.DOT, sides[CANDIDATE])]
    if len(sides) > 1:
        columns.insert(0, ("Baseline", charts.RING, sides[REFERENCE]))
    series, ticks = [], []
    for x, (model, style, values) in enumerate(columns):
        mean = sum(values) / len(values)
        series.append(
            charts.line([(x - _HALF_OF_MEAN_LINE, mean), (x + _HALF_OF_MEAN_LINE, mean)], charts.GUIDE)
        )
        # The runs are spread across their column, so that equal values do not hide each other.
        gap = min(_WIDEST_GAP, _WIDEST_SPREAD / len(values))
        left = x - gap * (len(values) - 1) / 2
        points = [(left + gap * run, value) for run, value in enumerate(values)]
        series.append(charts.scatter(points, style))
        ticks.append((x, model))
    against = f" against the baseline's {len(sides[REFERENCE])}" if len(sides) > 1 else ""
    return charts.plot(
        f"{name} by run",
        f"{counted(len(sides[CANDIDATE]), 'run')}{against}.",
        charts.axis("Each run", covers=(-0.5, len(columns) - 0.5), ticks=ticks),
        charts.axis(name),
        series,
        [(charts.GUIDE, "mean")],
    )


def _row_file(changed: Changes, has_passed: bool) -> PackedFile:
    """Return the CSV file of the worse rows. It is short once the run has listed many rows.

    Passed and failed checks are counted apart, so that passed ones cannot use up the room of a failed one.
    """
    listed_rows = session.listed_rows if (session := current_session()) else Counter()
    most = WORST_ROWS if listed_rows[has_passed] < _MOST_FILE_ROWS else _SHORT_FILE_ROWS
    file = worse_rows.packed_file(changed, most)
    listed_rows[has_passed] += file["rows"]
    return file
