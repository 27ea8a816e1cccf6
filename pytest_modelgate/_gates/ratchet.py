"""Decides whether predictions may replace the stored baseline: they must be no worse, and not merely lucky.

An *objection* is a reason to keep the old baseline, and "" means that there is none.
The *other commit* is the one that ``--modelgate-against`` names, and the *checkout* is the working tree.
An *approved* run has ``--modelgate-approved`` too, and so compares with the checkout's baselines.
Wherever a function here takes ``gates``, they are the plan's ``baseline_gates``.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from .._baselines.carried import Carried, CarriedLoss
from .._baselines.snapshot import Snapshot
from .._baselines.stored import Comparison, StoredBaseline, as_candidate, recorded_value
from .._common.errors import InputError
from .._common.text import counted, listed, number_format, one_line, percent
from .._data.coded import Array
from .._estimates.estimates import REFERENCE, Estimates
from .._records import BaselineProposal, ChangeRecord, Gravity, change_record
from .._session import current_session
from .._spec.model import MAX_REGRESSION, RULES, Gate, Limit, Model
from .earlier_losses import segment_names, todays_losses
from .evidence import Evidence, ask_gates, gather_evidence
from .excuses import Level, change_interval
from .judge import verdicts
from .plan import Plan
from .results import GateResult, Result
from .search import column_estimates
from .table import MetricTable, optional_estimates
from .todays_truth import basis_words, on_todays_truth

# The confidence at which a gain counts as proven. A model whose answers are random gets lucky at times, and
# each lucky update raises the bar. After twenty updates an equal model fails in under 3% of runs, where a
# confidence of 99% would give 4.9% (benchmarks/teams.py).
_PROOF = 0.999
_ROUNDING_OF_FLOATS = 1e-12  # as a share of the number
_ROUNDING_OF_STORED_LOSS = 1e-5  # as a share of the loss, which the JSON file has to six digits


class _Gain(NamedTuple):
    """How much better the candidate is than the baseline. A loss is negative."""

    measured: float
    at_least: float  # the low end of its interval, or the measured gain if there is none


def follows_proof(gates: Sequence[Gate], model: Model) -> bool:
    """Return whether any gate lets an unproven loss pass, so that an update needs a proven gain.

    If every lucky result were recorded, the baseline would drift above what the model can really do.
    """
    return any(
        gate.search or gate.query.with_defaults(model.options).options.if_unsure == "pass" for gate in gates
    )


def compared_gates(gates: Sequence[Gate]) -> list[Gate]:
    """Return the gates, each search as a gate on all rows, since a search sees only losses in its slices.

    A search's ``min_rows`` says which slices to try, so it is dropped with them.
    """
    return list(
        dict.fromkeys(replace(gate, search=(), min_rows=None) if gate.search else gate for gate in gates)
    )


def _losses(evidence: Evidence, gates: Sequence[Gate]) -> list[GateResult]:
    """Return a result for each slice and class of the gates, whose value is a loss whatever the gate's rule.

    The intervals of one gate are simultaneous: they all hold at once, at the gate's confidence.
    """
    results = []
    for gate in compared_gates(gates):
        # Under "pass", the judge makes the intervals simultaneous.
        query = replace(gate.query, options=replace(gate.query.options, if_unsure="pass"))
        as_loss = replace(gate, query=query, rule=MAX_REGRESSION, limit=Limit(0))
        model, estimates = evidence.plan.model, evidence.estimates(gate)
        results += verdicts(as_loss, model, estimates, evidence.context(gate))
    return [result for result in results if result.outcome != "skipped"]


def _is_judged(gate: Gate, estimates: Estimates) -> Array:
    """Return [segment]: whether it has the rows that the gate's ``min_rows`` asks for."""
    return estimates.support >= (gate.min_rows or 0)


def _proven_gains(gate: Gate, estimates: Estimates) -> Array:
    """Return [segment]: whether a gain is proven there, against all of the noise."""
    is_judged = _is_judged(gate, estimates)
    if estimates.missing or not is_judged.any():
        return np.zeros(len(is_judged), bool)
    confidence = Level(joint=_PROOF, intervals=int(is_judged.sum())).each
    lows, highs = change_interval(estimates, confidence)
    is_better = lows > 0 if gate.query.metric.greater_is_better else highs < 0
    return np.asarray(is_better & is_judged)


def _is_proven_better(evidence: Evidence, gates: Sequence[Gate]) -> bool:
    """Return whether a gain is proven in any slice or class of the gates."""
    if evidence.comparison and evidence.comparison.is_unchanged:
        return False
    return any(_proven_gains(gate, evidence.estimates(gate)).any() for gate in compared_gates(gates))


def _carried_after_update(evidence: Evidence, gates: Sequence[Gate]) -> Carried:
    """Return what the baseline would carry if these predictions replaced it."""
    comparison, model = evidence.comparison, evidence.plan.model
    assert comparison is not None
    if comparison.is_accepted:
        return Carried()
    # Only under min_shared must an update keep up with the test set, and so record losses without proof.
    adds_losses = bool(model.min_shared)
    has_losses_to_clear = bool(evidence.carried.losses)
    if comparison.is_unchanged or not (adds_losses or has_losses_to_clear):
        return evidence.carried
    measured = [(gate, evidence.estimates(gate)) for gate in compared_gates(gates)]
    # A search adds the slices of its single columns. Those of pairs of columns would be too many to store.
    for gate in gates:
        measured += column_estimates(gate, model, evidence.evaluation_of(gate))
    losses: dict[str, CarriedLoss] = {}
    improved: set[str] = set()
    for gate, estimates in measured:
        losses |= todays_losses(gate, estimates)
        improved.update(compress(segment_names(gate, estimates), _proven_gains(gate, estimates)))
    carried = evidence.carried.after_update(losses) if adds_losses else evidence.carried
    # A gain clears only its own metric and slice, or specificity could rise for ever at the cost of recall.
    return carried.without(improved)


def _drops_carried_losses(evidence: Evidence, gates: Sequence[Gate], summary: Mapping[str, Any]) -> bool:
    """Return whether ``summary``, a new baseline's JSON file, carries less loss than an update writes."""
    claimed = Carried.of(summary).losses
    for name, due in _carried_after_update(evidence, gates).losses.items():
        # Two updates in one pull request add up a little differently from one, so allow a part of the noise.
        tolerance = due.standard_error / 4 + _ROUNDING_OF_STORED_LOSS * abs(due.loss)
        claimed_loss = max(claimed.get(name, CarriedLoss()).loss, 0.0)  # a carried gain counts as no loss
        if claimed_loss < due.loss - tolerance:
            return True
    return False


def _without_earlier_losses(evidence: Evidence) -> Evidence:
    """Return the evidence of today's change alone, as carried losses must not hide today's gain."""
    return replace(evidence, carried=Carried())


def _objection_by_value(evidence: Evidence, gates: Sequence[Gate]) -> str:
    """Return an objection if any gated value is worse, or if a retraining is only luckier."""
    comparison = evidence.comparison
    assert comparison is not None
    results = [result for gate in compared_gates(gates) for result in evidence.verdicts(gate)]
    gains = [(result, _gain(result)) for result in results if result.outcome != "skipped"]
    for result, gain in gains:
        if gain.measured < 0:
            return result.message
    # Of many trainings of one recipe, the luckiest would otherwise stay.
    has_same_rows_and_runs = comparison.has_same_rows and comparison.runs == comparison.old_runs
    is_retrained = has_same_rows_and_runs and comparison.runs > 1
    if is_retrained and not any(gain.at_least > 0 for _, gain in gains):
        return "it is no better than the baseline by more than retraining and noise could explain"
    return ""


def _has_intervals(evidence: Evidence, gates: Sequence[Gate]) -> bool:
    """Return whether any gate's change has an interval. Without one, no gain could ever be proven."""
    for gate in compared_gates(gates):
        estimates = evidence.estimates(gate)
        lows, _ = change_interval(estimates, estimates.query.options.level)
        if not np.isnan(lows[_is_judged(gate, estimates)]).all():
            return True
    return False


def _objection_by_proof(evidence: Evidence, gates: Sequence[Gate]) -> str:
    """Return an objection unless a gain is proven and no loss is. Added rows or runs need no gain."""
    comparison, pairing = evidence.comparison, evidence.pairing
    assert comparison is not None
    today = _without_earlier_losses(evidence)
    if pairing is None or not _has_intervals(today, gates):  # no pairing: there is no baseline for these rows
        return _objection_by_value(today, gates)
    for loss in _losses(today, gates):
        is_proven = loss.low is not None and loss.low > 0
        is_unmeasured = loss.value is None
        if is_proven or is_unmeasured:
            return loss.message
    if _is_proven_better(today, gates):
        return ""
    adds_rows_or_runs = pairing.new > 0 or comparison.runs > comparison.old_runs
    if adds_rows_or_runs:
        return _objection_by_value(today, gates)
    return f"it is not proven better than the baseline, at {percent(_PROOF)}"


def _must_keep_up(evidence: Evidence) -> bool:
    """Return whether a test set has moved half as far as ``min_shared`` allows, so no gain is needed.

    The other half is time for an update to land, before so few rows are shared that the gates fail.
    """
    pairing, min_shared = evidence.pairing, evidence.plan.model.min_shared
    if not (pairing and min_shared and pairing.gone):
        return False
    share_gone = pairing.gone / (pairing.shared + pairing.gone)
    most_gone = 1 - min_shared
    return share_gone >= most_gone / 2 * (1 - _ROUNDING_OF_FLOATS)


def _objection(evidence: Evidence, gates: Sequence[Gate]) -> str:
    """Return why an update would keep the stored baseline, or nothing if it would replace it.

    A test set that has moved far asks only that no gate fails. Otherwise, gates that excuse noise ask for a
    proven gain, and the other gates ask that no value is worse.
    """
    comparison = evidence.comparison
    assert comparison is not None
    if comparison.runs < comparison.old_runs:
        return (
            f"it has {counted(comparison.runs, 'run')}, and the baseline has {comparison.old_runs:,}. "
            "Record at least as many"
        )
    if comparison.is_unchanged:
        objection = ""
    elif _must_keep_up(evidence):
        results = (result for gate in gates for result in evidence.verdicts(gate))
        objection = next((result.message for result in results if result.outcome == "failed"), "")
    elif follows_proof(gates, evidence.plan.model):
        objection = _objection_by_proof(evidence, gates)
    else:
        objection = _objection_by_value(_without_earlier_losses(evidence), gates)
    if objection:
        return objection
    if comparison.runs_became_identical:
        return (
            f"its {comparison.runs:,} runs predict the same, and the baseline's differ. "
            "Give each its own seed, "
            f"or if the seed no longer matters, run {comparison.stored.accept_command}"
        )
    # compared_gates takes a search as a gate on all rows, so the slices that it finds object here.
    # One that only warns or is waived objects too, or its proven loss would become the new standard.
    of_searches = (result for gate in gates if gate.search for result in evidence.verdicts(gate))
    return next((result.message for result in of_searches if result.outcome != "passed"), "")


def _gain(result: GateResult) -> _Gain:
    """Return the gain in a baseline gate's result. One with no value counts as the worst of losses."""
    if result.value is None:
        return _Gain(-math.inf, -math.inf)
    if RULES[result.rule].is_gain:
        least_gain = result.value if result.low is None else result.low
        return _Gain(measured=result.value, at_least=least_gain)
    # Under any other rule, the value and its interval are those of a loss.
    most_loss = result.value if result.high is None else result.high
    return _Gain(measured=-result.value, at_least=-most_loss)


def _why_incomplete(comparison: Comparison, gates: Sequence[Gate]) -> str:
    """Return why this call's predictions cannot serve every baseline gate, if they cannot."""
    for query in (gate.query for gate in gates):
        if needed := comparison.lacks(query):
            return f"its {query.metric.name} gate needs {needed} too. Pass both to one call"
    return ""


def baseline_proposal(evidence: Evidence, result: Result, table: MetricTable) -> BaselineProposal | None:
    """Return what an update is to do with the stored baseline, or None if this run is no update."""
    comparison, gates = evidence.comparison, evidence.plan.baseline_gates
    if not (comparison and comparison.stored.may_change):
        return None
    proposal = comparison.proposal(gates)  # its action is "keep", until it is changed below
    # If another pytest session replaces the baseline meanwhile, "directions" lets the controller keep the one
    # whose JSON file has the better values. Bare values cannot prove a gain, so here it must not choose.
    if follows_proof(gates, evidence.plan.model):
        proposal["directions"] = None
    if not result.passed:
        return proposal | {"note": "a gate failed"}
    if note := _why_incomplete(comparison, gates):
        return proposal | {"action": "abstain", "note": note}
    has_same_rows_and_runs = comparison.has_same_rows and comparison.runs == comparison.old_runs
    # A baseline from before format 4 is written again, to get the digests of its per_row functions.
    has_same_digests = comparison.old is not None and comparison.old.made_by == comparison.new.made_by
    if comparison.is_unchanged and has_same_rows_and_runs and has_same_digests:
        return proposal | {"action": "unchanged"}
    if not comparison.is_accepted and (note := _objection(evidence, gates)):
        return proposal | {"note": note}
    metrics = {name: estimate.value for name, estimate in table.metrics.items() if estimate.value is not None}
    carried = _carried_after_update(evidence, gates)
    note = _recorded_words(evidence, comparison, table, metrics)
    if carried.has_loss:
        note += f"; it carries the losses of {counted(carried.updates, 'update')} without proof"
    is_loss = _is_accepted_loss(evidence, gates, result)
    proposal = comparison.with_files(proposal, metrics, carried.as_json(), is_accepted_loss=is_loss)
    return proposal | {"note": note}


def _is_accepted_loss(evidence: Evidence, gates: Sequence[Gate], result: Result) -> bool:
    """Return whether --modelgate-accept lets a loss into the baseline."""
    # If the old baseline was refused for its rows, the rows that ids still pair tell whether this is a loss.
    if paired_by_id := on_todays_truth(evidence):
        return any(loss.value is not None and loss.value > 0 for loss in _losses(paired_by_id, gates))
    # A verdict that is "accepted" with no value had no baseline to compare with, and so shows no loss.
    return any(verdict.outcome == "accepted" and verdict.value is not None for verdict in result.gates)


def _recorded_words(
    evidence: Evidence, comparison: Comparison, table: MetricTable, metrics: Mapping[str, float]
) -> str:
    """Return the size of a new baseline, and its gated values beside the old ones."""
    words = [counted(evidence.candidate.rows, "row")]
    if comparison.runs > 1:
        words.append(f"{comparison.runs:,} runs")
    if paired_by_id := on_todays_truth(evidence):
        paired, basis = paired_by_id.paired, f" {basis_words(paired_by_id)}"
    else:
        paired, basis = evidence.paired, ""
        if evidence.pairing and evidence.pairing.has_unshared_rows:
            basis = f" on the {evidence.pairing.shared:,} shared rows"
    for name in dict.fromkeys(gate.metric_key for gate in evidence.plan.baseline_gates):
        if name not in metrics:
            continue
        estimates = optional_estimates(paired, table.queries[name]) if paired else None
        if estimates and not math.isnan(estimates.changes()[0]):  # its one segment is that of all rows
            words.append(f"{one_line(name)} {_old_to_new(estimates)}{basis}")
            continue
        before = recorded_value(comparison.summary, name)
        show = number_format(metrics[name], before, exact_limit=False)
        old = "" if before is None else f" (not comparable with the old {show(before)})"
        words.append(f"{one_line(name)} {show(metrics[name])}{old}")
    return ", ".join(words)


def _old_to_new(estimates: Estimates) -> str:
    """Return the baseline's value and the candidate's, as in '0.220 -> 0.320', of the only segment."""
    new, old = estimates.values()[0], estimates.values(REFERENCE)[0]
    show = number_format(new, old, exact_limit=False)
    return f"{show(old)} -> {show(new)}"


def of_other_commit(stored: StoredBaseline) -> StoredBaseline:
    """Return the baseline as read-only, and to be read from the other commit if that has one of its name.

    That holds even in an approved run, where ``stored`` is read from the checkout.
    """
    session, folder = current_session(), stored.read_from
    other = session.other_commit if session else None
    # A baseline that lies outside this pytest session's folders has no counterpart in the other commit.
    if session and other and stored.checkout == session.checkout_folder_of(stored.name):
        is_in_other_commit = (other.baselines / f"{stored.name}.json").exists()
        if is_in_other_commit:
            folder = other.baselines
    return replace(stored, read_from=folder, may_change=False, is_accepted=False)


def review_of_replacement(evidence: Evidence) -> ChangeRecord | None:
    """Return the change from the other commit's baseline to the checkout's, or None if there is none to tell.

    It counts as making the gates easier unless an update would have made the same replacement.
    """
    plan, gates = evidence.plan, evidence.plan.baseline_gates
    if plan.stored is None:
        return None
    theirs = of_other_commit(plan.stored)
    if (ours := theirs.in_checkout()) is None:
        return None
    # An approved run lists the old and new values of the two JSON files anyway. They mislead only if the test
    # set has changed, so that is the one change that is reported here for such a run.
    is_approved = theirs.read_from != plan.stored.read_from  # only then is plan.stored the checkout's

    def change(words: str, gravity: Gravity = Gravity.BASELINE_EASIER) -> ChangeRecord:
        return change_record(ours.model, "baseline", f"the baseline {ours.name} was {words}", gravity)

    try:
        summary, content = ours.read()
        snapshot = Snapshot.from_bytes(content, summary)
        memory = plan.source.load(purpose="a stored baseline")
        snapshot = snapshot.with_migrated_keys(memory, plan.task)
        candidate = as_candidate(snapshot, memory, plan.task, plan.reading, plan.model.min_shared)
        # The checkout's baseline plays the candidate, against the other commit's.
        judged = _compared(replace(plan, source=candidate, stored=theirs))
        drops_losses = judged.paired is not None and _drops_carried_losses(judged, gates, summary)
    except InputError as error:
        return None if is_approved else change(f"replaced by one that does not fit this run: {error}")
    if paired_by_id := on_todays_truth(judged):
        words = _changes_and_first_loss(paired_by_id, gates)
        return change(f"replaced by one of another test set. Judged {basis_words(paired_by_id)}: {words}")
    if is_approved:
        return None
    assert judged.comparison is not None
    if note := _why_incomplete(judged.comparison, gates) or _objection(judged, gates):
        return change(f"replaced by one that is not plainly better: {note}")
    if drops_losses:
        return change("replaced by one that no longer carries the losses of updates without proof")
    steps = _gated_changes(judged, gates)
    verb = "renewed for a test set that has moved" if _must_keep_up(judged) else "raised"
    return change(f"{verb} ({steps})" if steps else verb, Gravity.NOT_EASIER)


def _changes_and_first_loss(evidence: Evidence, gates: Sequence[Gate]) -> str:
    """Return each gate's old and new value, and the first loss."""
    results = [result for gate in gates for result in evidence.verdicts(gate)]
    first_loss = next((result.message for result in results if result.outcome in ("failed", "warned")), "")
    sentences = [_gated_changes(evidence, gates), first_loss]
    return ". ".join(filter(None, sentences)) or "no gate breaks"


def unrecorded_gain_note(evidence: Evidence) -> str:
    """Return words for what is proven better than the checkout's baseline, or "" if nothing is.

    It is "" too if this run is an update, or if an update would not record the model.
    """
    plan, gates = evidence.plan, evidence.plan.baseline_gates
    if not plan.stored or plan.stored.may_change:
        return ""
    if ours := plan.stored.in_checkout():  # the evidence is against the other commit's baseline
        evidence = _compared(replace(plan, stored=ours))
    comparison = evidence.comparison
    if not (comparison and evidence.paired) or comparison.is_unchanged or _why_incomplete(comparison, gates):
        return ""
    if not _is_proven_better(evidence, gates) or _objection(evidence, gates):
        return ""
    if any(result.outcome == "failed" for gate in gates for result in evidence.verdicts(gate)):
        return ""
    return (
        _gated_changes(evidence, gates)
        or f"{listed(dict.fromkeys(gate.name for gate in gates))} in some slices or classes"
    )


def _compared(plan: Plan) -> Evidence:
    """Return the evidence of the baseline gates alone."""
    # With no slice_columns, a broken gate's message gets no hint about the worst slices.
    plan = replace(plan, gates=plan.baseline_gates, slice_columns=())
    return gather_evidence(plan, ask_gates)


def _gated_changes(evidence: Evidence, gates: Sequence[Gate]) -> str:
    """Return each gate's old and new value, as in 'f1 0.220 -> 0.320'.

    A gate on slices, on classes or with ``where`` is left out, as its name does not say which rows it has.
    """
    by_name = {
        gate.name: evidence.estimates(gate)
        for gate in gates
        if not (gate.query.scope.columns or gate.query.per_class)
    }
    return ", ".join(
        f"{one_line(name)} {_old_to_new(estimates)}"
        for name, estimates in by_name.items()
        if not estimates.missing
    )
