"""What a check hands the report to draw, beside its verdicts."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from .._exhibits.tasks import exhibits, want_exhibits
from .._measures.combined import OverRuns
from .._measures.evaluation import Evaluation
from .._records import Detail
from .._spec.model import Gate, Question
from .evidence import Evidence
from .inputs import Inputs
from .shown import Shown


def want_detail(evaluation: Evaluation, gates: Sequence[Gate]) -> None:
    want_exhibits(evaluation)


def detail_of(
    inputs: Inputs, evidence: Evidence, shown: Shown, gates: Sequence[Gate], changed: Any
) -> Detail:
    own, both, train, stored = evidence.own, evidence.both, evidence.train, evidence.stored
    facts = shown.facts(inputs.task, both.measure if both else None, train.measure if train else None)
    if stored and stored.is_unchanged and stored.runs == stored.old_runs:
        for fact in facts.values():
            fact.update({"change_interval": (0.0, 0.0)} if "change" in fact else {})
    return {
        "description": inputs.model.description,
        "task": inputs.task,
        "confidence": inputs.model.options.level,
        "metrics": facts,
        "groups": own.groups,
        "runs": len((both or own).runs),
        "each_run": _each_run((both or own).measure, shown, gates),
        "train_rows": train.rows if train else None,
        "baseline_rows": both.rows if both else None,
        "by_position": bool(changed and changed.by_position),
        "worse_rows": changed.worst if changed else None,
        **exhibits(own, both),
    }


def _each_run(answer: Callable[[Question], Any], shown: Shown, gates: Sequence[Gate]) -> Detail:
    """For each gated metric, its value in each of the model's runs and of the baseline's."""
    names = dict.fromkeys(gate.name if gate.has_own_name else gate.question.metric.name for gate in gates)
    measures = {name: shown.answered(answer, name) for name in names if name in shown.metrics}
    return {
        name: [each.runs(side) for side in range(each.sides)]
        for name, each in measures.items()
        if isinstance(each, OverRuns)
    }
