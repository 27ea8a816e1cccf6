"""A check from its plan to its end: one pass over the rows, the verdicts, and a record for the report."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import cast

from .._common.text import slice_name
from .._estimates.estimates import Estimate
from .._estimates.evaluation import Evaluation
from .._estimates.request import Request
from .._estimates.setup import Setup
from .._records import (
    BaselineProposal,
    ChangedRowsRecord,
    ChangeRecord,
    CheckDetail,
    CheckRecord,
    GateRecord,
    OldGateRecord,
)
from .._records.suggestions import Suggestion
from .._records.trials import Trials
from .._session import current_recorder, current_session
from .._spec.labels import LabelIndex
from .._spec.model import Gate, MetricQuery, Scope, allowed_values
from .._spec.size import size_advice
from .._stats.changes import Changes, RowIds
from .._stats.summary import SliceKeys
from .._tasks.infer import check_inferred_classes
from .changed import ask_changed_rows, changed_rows
from .detail import ask_detail, detail_of, plain_detail
from .evidence import Evidence, ask_gates, gather_evidence
from .messages import failure_text
from .old_gates import old_gate_verdicts
from .plan import Plan, blamed_on_train
from .ratchet import baseline_proposal, review_of_replacement, unrecorded_gain_note
from .result_writer import ResultWriter
from .results import GateFailure, GateResult, Metrics, Result, estimate_record
from .suggest import ask_suggestions, suggestion_of
from .table import LazyMetrics, MetricTable, Queries, deferred_metrics, slice_queries, table_queries
from .waivers import needless_waivers


def run_check(plan: Plan) -> Check:
    """Return the plan's gates, judged on its rows."""
    return judge_evidence(evaluate_plan(plan))


def evaluate_plan(plan: Plan) -> Evidence:
    """Return all that the gates, the result, the report and the suggestions need of the rows."""
    evidence = gather_evidence(plan, _ask_all)
    if plan.gates or plan.is_suggesting:
        # Free text that passed for classes would leak into the baseline and the run's report.
        check_inferred_classes(plan.model, evidence.candidate.classes, evidence.candidate.rows)
    return replace(evidence, train=_evaluate_train(plan, plan.train)) if plan.train else evidence


def _ask_all(plan: Plan, request: Request) -> None:
    """Add to a request all that a check needs of its one pass over the rows."""
    ask_gates(plan, request)
    _ask_table(plan, request)
    _ask_where_values(plan, request)
    ask_changed_rows(plan, request)
    if plan.is_drawn:
        ask_detail(plan, request)
    if plan.is_suggesting:
        ask_suggestions(plan, request)


def judge_evidence(evidence: Evidence) -> Check:
    """Return the check's verdicts, with what the report and the stored baseline need."""
    plan, candidate = evidence.plan, evidence.candidate
    judged = [(gate, _verdicts(evidence, gate)) for gate in plan.gates]
    # A gate's `warning` is a remark on its settings. It has nothing to do with the outcome "warned".
    with_warning = [gate for gate in plan.gates if gate.warning]
    # Outside a test no report will give the warnings, so the table does.
    notes = [] if current_recorder() else [(gate.metric_key, gate.warning) for gate in with_warning]
    queries = table_queries(candidate.setup, plan.gates, plan.also)
    table = MetricTable(candidate, _not_deferred(plan, queries), notes)
    changed = changed_rows(evidence)
    verdicts = [verdict for _, of_gate in judged for verdict in of_gate]
    result = _result(evidence, table, queries, verdicts, changed)
    warnings = [
        (f"{plan.model.file}:{gate.line}: " if gate.line else "") + gate.warning for gate in with_warning
    ]
    detail = detail_of(evidence, table, changed, judged) if plan.is_drawn else plain_detail(evidence, table)
    check = Check(
        result,
        metrics=table.metrics,
        detail=detail,
        warnings=list(dict.fromkeys([*warnings, *needless_waivers(judged, plan.model)])),
        suggestion=suggestion_of(evidence) if plan.is_suggesting else None,
        old_gates=old_gate_verdicts(plan, evaluate_plan),
        trials=_trials(evidence),
    )
    if plan.stored is None:
        return check
    return replace(
        check,
        recording=baseline_proposal(evidence, result, table),
        replacement=review_of_replacement(evidence),
        stored_baseline=plan.stored.name,
        unrecorded_gain=unrecorded_gain_note(evidence) if result.passed else "",
        baselines=plan.stored.read_from,
    )


def _trials(evidence: Evidence) -> Trials | None:
    """Return the check's audit, or None unless the run has ``--modelgate-audit``."""
    session = current_session()
    if not (session and session.is_auditing and evidence.plan.gates):
        return None
    from .audit import trials_of  # few runs need it

    return trials_of(evidence)


def _immediate_queries(plan: Plan) -> dict[str, MetricQuery]:
    """Return the queries of the table of metrics that are worked out at once, and not only when read."""
    return _not_deferred(plan, table_queries(plan.setup(), plan.gates, plan.also))


def _not_deferred(plan: Plan, queries: Queries) -> dict[str, MetricQuery]:
    """Return the queries without those that are too costly to work out before someone reads them."""
    # A report or a new baseline will hold the table, so it is worth more work up front.
    is_recorded = plan.is_drawn or bool(plan.stored and plan.stored.may_change)
    # A cross-validation reads every metric at once, for the results of its folds.
    later = [] if plan.folds else deferred_metrics(plan.source, queries, plan.gates, is_recorded=is_recorded)
    return {name: query for name, query in queries.items() if name not in later}


def _ask_table(plan: Plan, request: Request) -> None:
    """Ask for the metrics that a result shows beside its gates."""
    queries = _immediate_queries(plan)
    # `evaluate`, which has no gates, offers each metric by slice. If it cannot read its rows again for that,
    # it collects the slices in this pass.
    needs_slices_now = not plan.source.is_repeatable and not plan.gates
    sliced = slice_queries(queries, plan.slice_columns, gates=()) if needs_slices_now else []
    for _, query in [*queries.items(), *sliced]:
        request.ask(query, is_needed=False)


def _evaluate_train(plan: Plan, setup: Setup) -> Evaluation:
    """Return the evaluation of the training rows."""
    with blamed_on_train():
        request = Request(setup)
        for gate in plan.gates:
            if gate.rule.against == "train":
                request.ask(plan.query(gate))
        # A report and a cross-validation show the table's metrics on the training rows too. A report alone
        # goes without those that need all the rows in memory.
        if plan.is_drawn or plan.folds:
            for query in _immediate_queries(plan).values():
                if plan.folds or not query.metric.is_users_function:
                    request.ask(query, is_needed=False)
        return Evaluation(request)


def _where_values(gate: Gate) -> list[SliceKeys]:
    """Return the statistics that tell which of the values in ``where`` occur, one for each column.

    A single value needs none: if no row has it, the gate has no rows at all.
    """
    where = gate.query.scope.where
    return [
        SliceKeys(Scope(by=(name,), where=((name, values),)))
        for name, values in where
        if len(allowed_values(values)) > 1
    ]


def _ask_where_values(plan: Plan, request: Request) -> None:
    request.want(statistic for gate in plan.gates for statistic in _where_values(gate))


def _why_partial(evidence: Evidence, gate: Gate) -> str:
    """Return why the gate cannot trust that all rows are there, or else "".

    That is so if their file says that it is partial, and no gate checks how many rows there are.
    """
    plan = evidence.plan
    # `plan.source` may be a copy in memory, which no longer knows what its file said.
    if not (cause := plan.given.why_partial()):
        return ""
    # This check may apply only some of the model's gates, but any of them can declare the size.
    all_gates = tuple(dict.fromkeys([*plan.model.gates, *plan.gates]))
    if not (advice := size_advice(replace(plan.model, gates=all_gates), evidence.candidate.rows)):
        return ""
    if not gate.line:  # it is not from the YAML file, and a helper's own limit takes no min_rows
        advice = "Run the whole eval, compare it with a baseline, or gate it in the YAML file with min_rows."
    return f"{cause}. {advice}"


def _verdicts(evidence: Evidence, gate: Gate) -> list[GateResult]:
    """Return a gate's verdicts. It fails if its ``where`` lists a value that no row has."""
    if why := _why_partial(evidence, gate):
        return [ResultWriter(gate, evidence.plan.model).unanswered(why)]
    results = evidence.verdicts(gate)
    if evidence.estimates(gate).missing:  # the verdicts already say why there is no value at all
        return results
    for statistic in _where_values(gate):
        ((name, values),) = statistic.scope.where
        # A missing column has ended in the return above. So a name that is no slice is "output", of a model
        # with several outputs, and _estimates/outputs.py has checked its values.
        if evidence.candidate.source.why_no_slice(name):
            continue
        occurring = LabelIndex(key[0] for key in evidence.candidate.state(statistic))
        for value in values:
            if occurring.find(value) is None:
                why = f"no row has {slice_name({name: value})}, which where lists. Correct or remove it."
                return [ResultWriter(gate, evidence.plan.model).unanswered(why)]
    return results


def _result(
    evidence: Evidence,
    table: MetricTable,
    queries: Queries,
    results: list[GateResult],
    changed: Sequence[Changes],
) -> Result:
    """Return the public result of a check. ``queries`` are all rows of its table, also the deferred ones."""
    plan, candidate = evidence.plan, evidence.candidate
    columns = plan.slice_columns
    has_deferred = len(queries) != len(table.queries)
    lazy = LazyMetrics(candidate, table, queries, columns) if has_deferred or columns else None
    by_slice = partial(lazy.by_slice, plan.gates) if lazy and columns else None
    # `changed` has an item for each row loss. The first is the main loss, which gives the result's counts.
    counted = changed[0] if changed and changed[0].is_counted else None
    return Result(
        # lazy.metrics is a method, which the result calls when its metrics are first read.
        metrics=lazy.metrics if lazy and has_deferred else table.metrics,
        gates=results,
        rows=candidate.rows,
        model=plan.model.name,
        case=plan.case,
        broken=None if counted is None else counted.broken,
        fixed=None if counted is None else counted.fixed,
        # Only `evaluate`, which has no gates, offers each metric's change.
        changes=table.changes(evidence.paired) if evidence.paired and not plan.gates else Metrics(),
        _confidence=plan.model.options.level,
        _averages_and_units=table.averages_and_units,
        _subsets=table.subsets(candidate),
        _about=evidence.rows_in_words(candidate),
        _slices=by_slice,
    )


@dataclass(frozen=True)
class Check:
    """A result, and what the report and the baselines need to know besides."""

    result: Result
    metrics: Mapping[str, Estimate] = field(default_factory=dict)  # those of the result that are worked out
    detail: CheckDetail = field(default_factory=lambda: CheckDetail())
    warnings: Sequence[str] = ()
    recording: BaselineProposal | None = None  # what an update is to do with the stored baseline
    replacement: ChangeRecord | None = None  # how the checkout's baseline differs from the other commit's
    old_gates: Sequence[OldGateRecord] = ()  # today's rows under the other commit's gates
    suggestion: Suggestion | None = None
    trials: Trials | None = None  # the audit
    stored_baseline: str | None = None  # its name
    unrecorded_gain: str = ""  # what is proven better than the stored baseline, in words
    baselines: Path | None = None  # the folder of its stored baseline, where `write_report` finds the history

    def only(self, name: str) -> Check:
        """Return the check with one gate's verdicts, and without the lazy parts that keep rows in memory.

        The YAML tests of a model share one check, and each test concludes only its own gate.
        """
        gates = [gate for gate in self.result.gates if gate.name == name]
        return replace(
            self, result=replace(self.result, gates=gates, metrics=Metrics(self.metrics), _slices=None)
        )

    def reportable_result(self) -> Result:
        """Return the result, which then knows this check for ``write_report``."""
        # vars() passes on metrics that were put off, without working them out.
        return replace(self.result, metrics=vars(self.result)["metrics"], _check=self)

    def conclude(self) -> Result:
        """Record the check for the report, and return its result or raise for its broken gates."""
        if recorder := current_recorder():
            recorder.checks.append(self.record())
        result = self.reportable_result()
        if not result.passed:
            raise GateFailure(failure_text(result), result)
        return result

    def record(self) -> CheckRecord:
        """Return the check as plain JSON data, which can cross from an xdist worker."""
        result = self.result
        return {
            "model": result.model,
            "case": result.case,
            "rows": result.rows,
            "passed": result.passed,
            "metrics": {name: estimate_record(estimate) for name, estimate in self.metrics.items()},
            "gates": list(map(_gate_record, result.gates)),
            "broken": _rows_record(result.broken, self.detail.get("broken_rows", [])),
            "fixed": _rows_record(result.fixed, self.detail.get("fixed_rows", [])),
            "detail": self.detail,
            "recording": self.recording,
            "warnings": list(self.warnings),
            "replacement": self.replacement,
            "old_gates": list(self.old_gates),
            "suggestion": self.suggestion,
            "stored_baseline": self.stored_baseline,
            "unrecorded_gain": self.unrecorded_gain,
            "audit": [],  # _plugin/audit.py fills it in, from the trials of all checks
            "trials": self.trials,
        }


def _rows_record(rows: RowIds | None, names: list[int | str]) -> ChangedRowsRecord | None:
    """Return changed rows as reports name them: by position, or by the test that recorded them.

    The user's own ids may be private, so the key "ids" never holds those.
    ``rows`` is None if the check counts no broken and fixed rows, as without a baseline.
    """
    return {"count": rows.count, "ids": names} if rows else None


def _gate_record(gate: GateResult) -> GateRecord:
    """Return a verdict's fields, with the record's names for the two that are private to users."""
    record = dict(vars(gate))
    record["detail"] = record.pop("_detail")
    record["weak"] = record.pop("_is_weak")  # it passed as noise, and cannot rule out a large loss
    return cast(GateRecord, record)
