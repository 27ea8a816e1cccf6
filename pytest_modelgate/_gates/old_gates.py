"""What a check tells ``--modelgate-against``: whether today's rows would fail the other commit's gates.

The review lists a change that makes a gate easier as graver if today's model breaks the old gate.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from .._common.errors import InputError
from .._records import OldGateRecord
from .._session import current_session
from .._spec.model import Gate, Model
from .evidence import Evidence
from .plan import Plan
from .ratchet import of_other_commit


def old_gate_verdicts(plan: Plan, evaluate: Callable[[Plan], Evidence]) -> list[OldGateRecord]:
    """Return whether the rows fail each gate of the other commit, if the model's gates have changed since.

    The old gates are applied whole, with their own settings and waivers, so ``evaluate`` makes another pass
    over the rows. A gate that lacks its input is left out. If the old gates refuse today's input, the
    list is empty.
    """
    old = _changed_model(plan)
    # A cross-validation's plan cannot be made again with other gates, and some batches can be read only once.
    if old is None or plan.with_gates is None or plan.folds or not plan.source.is_repeatable:
        return []
    gates = list(old.gates)
    # A helper such as assert_rmse_below applies only some gates, and has only the input for its own metric.
    is_helper = len(plan.gates) < len(plan.model.gates)
    if is_helper:
        metrics = {gate.query.metric.name for gate in plan.gates}
        gates = [gate for gate in gates if gate.query.metric.name in metrics]
    try:
        old_plan = plan.with_gates(old, gates)
        stored = None if old_plan.stored is None else of_other_commit(old_plan.stored)
        # Only the verdicts are read, so the pass need collect nothing for charts or suggestions.
        evidence = evaluate(replace(old_plan, stored=stored, is_drawn=False, is_suggesting=False))
        verdicts = [_verdict(evidence, gate) for gate in gates]
    except InputError:
        return []
    return [verdict for verdict in verdicts if verdict is not None]


def _changed_model(plan: Plan) -> Model | None:
    """Return the other commit's model, if it differs from today's, and the call adds nothing to today's."""
    session, name = current_session(), plan.model.name
    if not (session and session.other_commit and name):
        return None
    old, new = session.other_commit.models.get(name), session.all_models.get(name)
    if old is None or new is None or _settings(old) == _settings(new):
        return None
    # Options and gates that a call passes, beyond those in the YAML file, would be lost on the old model.
    is_as_written = plan.model.options == new.options and all(gate in new.gates for gate in plan.gates)
    return old if plan.gates and is_as_written else None


def _settings(model: Model) -> list[object]:
    """Return what to compare of two models. The models themselves would differ if a gate's line moved."""
    return [model.settings, *(gate.settings for gate in model.gates), *(gate.name for gate in model.gates)]


def _verdict(evidence: Evidence, gate: Gate) -> OldGateRecord | None:
    """Return an old gate's verdict, or None if it lacks its input."""
    failed = [result for result in evidence.verdicts(gate) if result.outcome == "failed"]
    # What min_rows counts: a class's positives where the result has them, and else rows.
    sizes = [result.rows if result.positives is None else result.positives for result in failed]
    is_too_small = any(size is not None and size < (gate.min_rows or 0) for size in sizes)
    # A failure with no value means missing input, unless min_rows caused it. That skips a small slice, but
    # fails a gate that has no slices, or none that is large enough.
    if failed and not is_too_small and all(result.value is None for result in failed):
        return None
    return {"name": gate.name, "rule": gate.rule.name, "line": gate.line, "fails": bool(failed)}
