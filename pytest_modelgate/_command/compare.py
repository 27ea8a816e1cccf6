"""Runs the usual check for each candidate against the baseline."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import ROUND_FLOOR, Context
from pathlib import Path
from typing import Any

from .._api.evaluation import file_predictions
from .._common.errors import InputError
from .._common.text import counted, listed, one_line, quoted
from .._gates.check import Check, evaluate_plan, judge_evidence, run_check
from .._gates.evidence import Evidence
from .._gates.plan import Plan, make_plan
from .._gates.results import GateResult
from .._gates.suggest import suggested_baseline_model
from .._spec.labels import Label
from .._spec.model import MAX_REGRESSION, Gate, Limit, Model, Scope
from .models import candidate_models
from .options import CommandLine


@dataclass(frozen=True)
class MetricChange:
    """One metric on all rows, for the baseline and a candidate."""

    title: str
    unit: str
    greater_is_better: bool
    old: float
    new: float
    interval: tuple[float, float] | None  # of the change, new - old
    confidence: float


@dataclass(frozen=True)
class Candidate:
    """One file's comparison with the baseline."""

    path: str
    check: Check
    changes: Sequence[MetricChange]
    rank: list[float]  # a key that is lower for a better candidate. Later metrics break ties
    positive_class: Label | None  # where it was named or guessed
    row_noun: tuple[str, str]  # the task's word for one row, and for several


def compare_files(options: CommandLine) -> list[Candidate]:
    """Return each candidate's comparison, the best first by the first metric."""
    gated: Model | None = None  # gates are chosen once, on the first candidate, and judge every candidate
    candidates = []
    for path, model in zip(options.candidates, candidate_models(options), strict=True):
        try:
            plan = _plan(model, options)
            if gated is None:
                gated = _gated_model(plan, options)
            left_out = [gate.name for gate in model.gates if gate not in plan.gates]
            with_gates = replace(plan.model, gates=gated.gates, options=gated.options)
            candidates.append(_judged(path, replace(plan, model=with_gates, gates=gated.gates), left_out))
        except InputError as error:
            names_a_file = one_line(path) in str(error) or one_line(options.baseline) in str(error)
            raise InputError(str(error) if names_a_file else f"{one_line(path)}: {error}") from None
    return sorted(candidates, key=lambda candidate: candidate.rank)


def _plan(model: Model, options: CommandLine) -> Plan:
    """Return the plan for a candidate, with its rows paired with the baseline's."""
    gates = [gate for gate in model.gates if gate.rule.against != "train"]  # no file has training rows
    if model.gates and not gates:
        raise InputError("the model's gates all compare with training rows, which compare does not take.")
    # Naming slices overrides the default, which is the gates' columns. So with --by, those are named too.
    gated_columns = [name for gate in gates for name in (*gate.query.scope.columns, *gate.search)]
    slices = list(dict.fromkeys([*options.by, *gated_columns])) if options.by else []
    test = file_predictions(model, Path.cwd(), "test", slices)
    baseline = file_predictions(model, Path.cwd(), "baseline")
    plan = make_plan(model, gates, test, baseline=baseline)
    for column in options.by:
        if why := plan.source.why_no_slice(column):
            raise InputError(f"--by {quoted(column)}: {why}")
    if plan.pairing is None:
        raise InputError(plan.why_unpaired)
    # Under pytest, a baseline may lack rows that were added after it was recorded. Here, a baseline's file
    # that lacks rows was more likely cut short.
    if plan.pairing.new and not model.min_shared:
        raise InputError(
            f"this file has {counted(plan.pairing.new, 'row')} that the baseline lacks. "
            "Give both the same rows or, to compare on those that they share, add --min-shared 90%."
        )
    return replace(plan, is_drawn=options.report is not None)


def _gated_model(plan: Plan, options: CommandLine) -> Model:
    """Return the model with the gates to apply. Their confidence rises with the number of candidates."""
    model = (
        replace(plan.model, gates=tuple(plan.gates)) if options.has_own_gates else _suggested(plan, options)
    )
    if len(options.candidates) == 1:
        return model
    gates = []
    for gate in model.gates:
        # Bonferroni's correction, to two digits so that a message says 99.17% and not 99.16666667%.
        false_alarms = (1 - plan.query(gate).options.level) / len(options.candidates)
        # Nine digits first shed the float's error, which could floor 0.025 to 0.024.
        rounded = Context(prec=2, rounding=ROUND_FLOOR).create_decimal(f"{false_alarms:.9g}")
        gates.append(_with_options(gate, confidence=float(1 - rounded)))
    return replace(model, gates=tuple(gates))


def _suggested(plan: Plan, options: CommandLine) -> Model:
    """Return the model with the suggested gates. Refuse a --metric or a --by that would get none.

    The plan's own gates are stand-ins, one for each --metric: see ``candidate_models``.
    """
    metrics = [gate.query.metric for gate in plan.gates]
    model = suggested_baseline_model(plan, metrics)
    gated_names = {gate.query.metric.name for gate in model.gates}
    if ungated := [gate for gate in plan.gates if gate.query.metric.name not in gated_names]:
        # Judging the metric's own gate gives the message that says what is missing.
        raise InputError(run_check(replace(plan, gates=ungated)).result.gates[0].message)
    if not model.gates:
        raise InputError("these columns give none of the task's usual metrics. Name one with --metric.")
    for column in options.by:
        if not any(column in gate.slice_columns for gate in model.gates):
            raise InputError(
                f"--by {quoted(column)} can prove nothing, as it has only one slice, or its slices are too "
                "small or too many. Choose another column."
            )
    # What the user has chosen comes before what is suggested. A search takes no if_unsure.
    chosen = {
        key: getattr(model.options, key) for key in ("confidence", "if_unsure") if key in options.settings
    }
    for_search = {key: value for key, value in chosen.items() if key != "if_unsure"}
    gates = [_with_options(gate, **(for_search if gate.search else chosen)) for gate in model.gates]
    return replace(model, gates=tuple(gates))


def _with_options(gate: Gate, **options: Any) -> Gate:
    return replace(gate, query=replace(gate.query, options=replace(gate.query.options, **options)))


def _judged(path: str, plan: Plan, left_out: Sequence[str]) -> Candidate:
    """Return a candidate's verdicts. Refuse the input if no failed gate has a value, as that proves no loss.

    ``left_out`` names the max_overfit gates, which ``_plan`` has dropped.
    """
    evidence = evaluate_plan(plan)
    check = judge_evidence(evidence)
    failed = [gate for gate in check.result.gates if gate.outcome == "failed"]
    if failed and all(gate.value is None for gate in failed):
        raise InputError(failed[0].message)
    if left_out:
        note = (
            f"max_overfit on {listed(left_out)} was left out, as there are no training rows to compare with."
        )
        check = replace(check, warnings=[*check.warnings, note])
    changes = [_metric_change(gate, evidence) for gate in _gates_on_all_rows(plan)]
    return Candidate(
        path,
        check,
        changes=[change for change in changes if change is not None],
        rank=list(map(_rank, changes)),
        positive_class=plan.model.options.pos_label,
        row_noun=plan.task.row_noun,
    )


def _gates_on_all_rows(plan: Plan) -> list[Gate]:
    """Return a gate for each line of the table. It asks whether a gated metric is worse on all rows."""
    by_measure: dict[object, Gate] = {}
    # A metric's first gate gives the line its confidence, so gates without slices or classes sort first.
    for gate in sorted(plan.gates, key=lambda gate: bool(gate.slice_columns or gate.query.per_class)):
        query = replace(gate.query, scope=Scope(), per_class=False)
        measure = query.metric.name, query.options.without_gate_options()
        # The line is about all rows and classes, so it does not take the name of a gate on some of them.
        is_on_subsets = gate.query.scope.columns or gate.query.per_class
        name = query.metric.name if is_on_subsets else gate.name
        by_measure.setdefault(measure, Gate(name, query, MAX_REGRESSION, Limit(0)))
    # Only under "pass" does the judge always give an interval, and narrow it as a regression gate's is.
    return [_with_options(gate, if_unsure="pass") for gate in by_measure.values()]


def _metric_change(gate: Gate, evidence: Evidence) -> MetricChange | None:
    """Return how a gate's metric has changed, or None if one of the models has no value.

    The interval is taken from the gate's verdict, not from the estimates, since the judge narrows an
    interval that would excuse a large loss.
    """
    query = evidence.plan.query(gate)
    # The check may have asked for this metric only in slices or classes, and not on all rows.
    evidence.evaluation_of(gate).ask([query], is_needed=False)
    # Without slice columns, the judge spends no time on hints at the slices where the loss lies.
    without_hints = replace(evidence, plan=replace(evidence.plan, slice_columns=()))
    loss: GateResult = without_hints.verdicts(gate)[0]
    if loss.value is None:
        return None
    old, new = loss._detail["compared"]
    greater_is_better = query.metric.greater_is_better
    interval = None
    if loss.low is not None and loss.high is not None:
        # The verdict's interval is of the loss. Where greater is better, the change is minus the loss.
        interval = (-loss.high, -loss.low) if greater_is_better else (loss.low, loss.high)
    return MetricChange(
        title=loss._detail["title"],
        unit=query.metric.unit,
        greater_is_better=greater_is_better,
        old=old,
        new=new,
        interval=interval,
        confidence=query.options.level,
    )


def _rank(change: MetricChange | None) -> float:
    """Return a number that is lower for a better value. A metric with no value ranks last."""
    if change is None:
        return math.inf
    return -change.new if change.greater_is_better else change.new
