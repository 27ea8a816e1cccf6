"""What a check hands the report to draw, beside its verdicts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from .._exhibits.tasks import exhibits, want_exhibits
from .._exhibits.worse_rows import in_classes, largest_losses, packed_file
from .._measures.combined import OverRuns
from .._measures.evaluation import Evaluation
from .._measures.measure import Measure
from .._records import Detail
from .._run import current_run
from .._spec.model import Gate, Question, Scope
from .._stats.changes import WORST_ROWS, Changes
from .changed import other_values
from .evidence import Evidence
from .messages import gate_title
from .results import Result
from .shown import Shown

_MOST_RUN_CHARTS = 4
_ROWS_OF_A_RUN = 200_000  # in the files of its failed checks, and as many in those of the others
_ROWS_BEYOND = 100


def _questions(evaluation: Evaluation, gates: Sequence[Gate]) -> list[Question]:
    return [gate.question.under(evaluation.setup.model.options) for gate in gates]


def _variants(evaluation: Evaluation, gates: Sequence[Gate]) -> dict[Gate, Question]:
    """The gates that go by their metric's name, but hold it at a cutoff, a k or a quantile of their own."""
    model = evaluation.setup.model.options
    return {
        gate: replace(question, scope=Scope(), per_class=False)
        for gate, question in zip(gates, _questions(evaluation, gates), strict=True)
        if not (gate.has_own_name or question.per_class or question.scope.where or question.metric.needs_rows)
        if question.options.cutoff is not None
        or (question.options.k, question.options.quantile) != (model.k, model.quantile)
    }


def want_detail(evaluation: Evaluation, gates: Sequence[Gate]) -> None:
    want_exhibits(evaluation, _questions(evaluation, gates))
    evaluation.want(other_values(evaluation.setup))
    for question in _variants(evaluation, gates).values():
        evaluation.ask(question)


def _with_variants(own: Evaluation, shown: Shown, gates: Sequence[Gate]) -> tuple[Shown, dict[Gate, str]]:
    """The table of metrics, with a row for each variant under its gate's title, and the row of each gate."""
    rows = {gate: gate.metric_key for gate in gates}
    table = Shown(shown.questions)
    table.metrics, table.titles, added = shown.metrics, dict(shown.titles), []
    for gate, question in _variants(own, gates).items():
        if question != shown.questions.get(rows[gate]) and isinstance(
            found := own.measure(question), Measure
        ):
            rows[gate] = gate_title(gate, question.options, found.average)
            table.questions[rows[gate]] = question
            added.append(rows[gate])
    table.estimate(own.measure, added)
    return table, rows


def detail_of(
    evidence: Evidence, shown: Shown, gates: Sequence[Gate], changed: Changes | None, result: Result
) -> Detail:
    own, both = evidence.own, evidence.both
    table, rows = _with_variants(own, shown, gates)
    # Old and new are only set side by side on the same rows.
    drawn = exhibits(both or own, _questions(own, gates))
    if both and both is not own and "truth" in drawn:  # by which checks of the same predictions meet
        drawn["truth"] = exhibits(own, _questions(own, gates))["truth"]
    return {
        "description": evidence.model.description,
        "task": own.setup.task,
        "confidence": evidence.model.options.level,
        "metrics": _facts(evidence, table),
        "variants": {
            name: vars(each) | {"is_variant": True}
            for name, each in table.metrics.items()
            if name not in shown.metrics
        },
        "groups": own.groups,
        "baseline_rows": both.rows if both else None,
        "gone_rows": evidence.paired.gone if evidence.paired else None,
        **_runs(both or own, table, list(rows.values())),
        **(_changes(both, changed, result.passed) if both else {}),
        **drawn,
    }


def _facts(evidence: Evidence, shown: Shown) -> dict[str, Detail]:
    both, train, stored = evidence.both, evidence.train, evidence.stored
    facts = shown.facts(
        evidence.own.setup.task, both.measure if both else None, train.measure if train else None
    )
    if stored and stored.is_unchanged and stored.runs == stored.old_runs:
        for fact in facts.values():
            fact.update({"change_interval": (0.0, 0.0)} if "change" in fact else {})
    return facts


def _runs(evaluation: Evaluation, shown: Shown, names: Sequence[str]) -> Detail:
    """How many the model and its baseline have, and each gated metric's value in each."""
    measures = {name: shown.answered(evaluation.measure, name) for name in names if name in shown.metrics}
    each_run = {
        name: [each.runs(side) for side in range(each.sides)]
        for name, each in measures.items()
        if isinstance(each, OverRuns)
    }
    # Only the values can tell that one old model's column stands beside every run.
    old = [len(sides[1]) for sides in each_run.values() if len(sides) > 1]
    sides = evaluation.source.sides
    return {
        "runs": sides[0].runs or len(evaluation.runs),
        "old_runs": max(old, default=sides[1].runs) if len(sides) > 1 else None,
        "each_run": dict(list(each_run.items())[:_MOST_RUN_CHARTS]),
    }


def _changes(both: Evaluation, changed: Changes | None, has_passed: bool) -> Detail:
    others = [both.summary(each)[both.runs[0]] for each in other_values(both.setup)]
    return {
        "by_position": bool(changed and changed.by_position),
        "changed_by": changed and changed.name,
        "losses": {each.name: largest_losses(each) for each in [changed, *others] if each and each.name},
        "worse_rows": _file(both, changed, has_passed) if changed and changed.worst else None,
    }


def _file(both: Evaluation, changed: Changes, has_passed: bool) -> Detail:
    """A thousand checks must not list ten million rows."""
    run = current_run()
    assert run
    if both.setup.task == "classification" and changed.is_counted and not changed.name:
        changed = in_classes(changed, both.classes)
    file = packed_file(changed, WORST_ROWS if run.listed_rows[has_passed] < _ROWS_OF_A_RUN else _ROWS_BEYOND)
    run.listed_rows[has_passed] += file["rows"]
    return file
