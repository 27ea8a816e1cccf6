"""Whether predictions may become the baseline: they must be no worse, and not merely lucky."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

from .._baselines.stored import StoredBaseline
from .._errors import InputError
from .._measures.evaluation import Evaluation
from .._measures.measure import REFERENCE, Measure
from .._records import ChangeRecord, Recording
from .._run import Run
from .._spec.model import Gate
from .._text import counted, number_format, one_line
from .evidence import Evidence, gather
from .inputs import Inputs
from .results import GateResult, Result
from .shown import Shown


def _objection(evidence: Evidence, gates: Sequence[Gate]) -> str:
    """Why the ratchet would keep the stored baseline, or nothing."""
    stored = evidence.stored
    assert stored is not None
    if stored.runs < stored.old_runs:
        return (
            f"it has {counted(stored.runs, 'run')}, and the baseline has {stored.old_runs:,}. "
            "Record at least as many"
        )
    # A search passes what is not proven bad, so all rows together must be no worse as well.
    plain = [replace(gate, search=(), min_rows=None) if gate.search else gate for gate in gates]
    gains = []
    for gate in dict.fromkeys([*plain, *gates]):
        for result in evidence.verdicts(gate):
            if result.outcome == "skipped" or (gate.search and result.outcome == "passed"):
                continue
            if (gain := _gain(gate, result))[0] < 0:
                return result.message
            gains.append(gain)
    if stored.loses_spread:
        return (
            f"its {stored.runs:,} runs predict the same, and the baseline's differ. Give each its own seed, "
            f"or if the seed no longer matters, run {stored.accept_command}"
        )
    # Of many trainings of one recipe, the luckiest would otherwise stay.
    if (
        stored.runs == stored.old_runs > 1
        and stored.has_same_rows
        and not any(least > 0 for _, least in gains)
    ):
        return "it is no better than the baseline by more than retraining and noise could explain"
    return ""


def _gain(gate: Gate, result: GateResult) -> tuple[float, float]:
    """How much better it is, and how much at the least."""
    if result.value is None:
        return -math.inf, -math.inf
    sign = 1 if gate.rule.is_gain else -1
    least = result.low if gate.rule.is_gain else result.high
    return sign * result.value, sign * (result.value if least is None else least)


def _lacking(stored: StoredBaseline, gates: Sequence[Gate]) -> str:
    for question in (gate.question for gate in gates):
        if needed := stored.lacks(question):
            return f"its {question.metric.name} gate needs {needed} too. Pass both to one call"
    return ""


def recording(evidence: Evidence, gates: Sequence[Gate], result: Result, shown: Shown) -> Recording | None:
    """``gates`` are all of the model's baseline gates."""
    if not ((stored := evidence.stored) and stored.may_change):
        return None
    wish = stored.wish(gates)
    if not result.passed:
        return wish | {"note": "a gate failed"}
    if note := _lacking(stored, gates):
        return wish | {"action": "abstain", "note": note}
    if stored.is_unchanged and stored.has_same_rows and stored.runs == stored.old_runs:
        return wish | {"action": "unchanged"}
    if not stored.is_accepted and (note := _objection(evidence, gates)):
        return wish | {"note": note}
    metrics = {name: each.value for name, each in shown.metrics.items() if each.value is not None}
    names = dict.fromkeys(gate.name if gate.name in metrics else gate.question.metric.name for gate in gates)
    size = counted(evidence.own.rows, "row") + (f", {stored.runs:,} runs" if stored.runs > 1 else "")
    changes = [_change(evidence, name, shown) for name in names if name in metrics]
    return stored.granted(wish, metrics) | {"note": ", ".join([size, *changes])}


def _change(evidence: Evidence, name: str, shown: Shown) -> str:
    """Old beside new only where they are of the same rows."""
    assert evidence.stored is not None
    measure = evidence.both and shown.answered(evidence.both.measure, name)
    if measure and not math.isnan(measure.values()[0] - measure.values(REFERENCE)[0]):
        rows = (
            f" on the {evidence.paired.shared:,} shared rows"
            if evidence.paired and evidence.paired.words
            else ""
        )
        return f"{one_line(name)} {_arrow(measure)}{rows}"
    value, before = shown.metrics[name].value or 0.0, evidence.stored.old_value(name)
    show = number_format(value, before, exact_limit=False)
    return f"{one_line(name)} {show(value)}" + (
        "" if before is None else f" (not comparable with the old {show(before)})"
    )


def _arrow(measure: Measure) -> str:
    new, old = measure.values()[0], measure.values(REFERENCE)[0]
    show = number_format(new, old, exact_limit=False)
    return f"{show(old)} -> {show(new)}"


def replacement(run: Run, inputs: Inputs, evidence: Evidence, gates: Sequence[Gate]) -> ChangeRecord | None:
    """The checkout's own baseline, judged on today's rows as if it were to replace the other commit's."""
    if not ((stored := evidence.stored) and (own := stored.own_replacement(run.baselines))):
        return None

    def ask(evaluation: Evaluation) -> None:
        for gate in gates:
            evaluation.ask(gate.question.under(inputs.model.options))

    change: ChangeRecord = {"model": own.model, "name": "baseline", "easier": True, "message": ""}
    try:
        candidate = own.as_candidate(stored.memory, inputs.reading, inputs.model.min_shared)
        judged = gather(replace(inputs, source=candidate), stored.afresh(), ask)
    except InputError as error:
        return change | {
            "message": f"the baseline {own.name} was replaced by one that does not fit this run: {error}"
        }
    assert judged.stored is not None
    if note := _lacking(judged.stored, gates) or _objection(judged, gates):
        return change | {
            "message": f"the baseline {own.name} was replaced by one that is not plainly better: {note}"
        }
    measures = {
        gate.name: judged.measure(gate)
        for gate in gates
        if not (gate.question.scope.by or gate.question.per_class)
    }
    words = ", ".join(
        f"{one_line(name)} {_arrow(each)}" for name, each in measures.items() if isinstance(each, Measure)
    )
    return change | {
        "easier": False,
        "message": f"the baseline {own.name} was raised" + (words and f" ({words})"),
    }
