"""A model's gates, applied to its predictions."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from .._baselines.pairing import pair_sources
from .._baselines.stored import StoredBaseline
from .._data.batch import Memory, Source
from .._data.predictions import Predictions
from .._errors import InputError, MissingInputError, NoReferenceError
from .._exhibits.classification import classification_exhibits
from .._exhibits.regression import regression_exhibits
from .._measures.combined import Unpaired
from .._measures.measure import Subject
from .._measures.setup import Setup, resolve_task
from .._measures.study import Study, reading_for
from .._records import Detail, Recording
from .._run import current_run, is_reported
from .._spec.model import BASELINE_RULES, Gate, Model, Options, Question, Scope
from .._spec.registry import Metric
from .._summaries.glimpses import ChangedRows, Points
from .._summaries.plan import Request
from .check import Check
from .judge import Judge
from .results import GateResult, Result
from .shown import Shown, shown_questions


def with_labels(model: Model, predictions: Predictions) -> Model:
    return replace(model, labels=predictions._labels or model.labels)


class Examination:
    """``gates`` may be fewer than the model has, or others. ``also`` are metrics to show though ungated."""

    def __init__(
        self,
        model: Model,
        gates: Sequence[Gate],
        test: Predictions,
        *,
        train: Predictions | None = None,
        baseline: Predictions | None = None,
        case: str | None = None,
        also: Iterable[Metric] = (),
    ) -> None:
        self._model, self._gates, self._case = with_labels(model, test), gates, case
        self._is_drawn = is_reported() and bool(gates)
        self._stored: StoredBaseline | None = None
        self._unapplied: list[Gate] = []
        run = current_run()
        if baseline is None and run and model.name and any(gate.rule in BASELINE_RULES for gate in gates):
            self._stored = StoredBaseline(run, model.name, case)
            if run.update:  # the ratchet holds for all of the model's baseline gates, not only for these
                self._unapplied = [g for g in model.gates if g.rule in BASELINE_RULES and g not in gates]

        self._questions = [self._question(gate) for gate in (*gates, *self._unapplied)]
        self._task = resolve_task(test._source, self._model, self._questions)
        self._reading = reading_for(self._task, self._questions)
        source = self._readable(test._source)
        self._shown = shown_questions(
            self._model, self._task, gates, has_rows=isinstance(source, Memory), also=also
        )
        self._paired: Study | None = None
        self._study = self._study_with_baseline(source, test, baseline)
        if self._stored:
            self._stored.take(self._study)
        self._train = None if train is None else self._study_of_train(train)

    def _question(self, gate: Gate) -> Question:
        return gate.question.under(self._model.options)

    def _readable(self, source: Source) -> Source:
        """The source, in memory if the gates need all of its rows at once."""
        for question in self._questions:
            if question.metric.family == "custom":
                return source.load(self._reading, f"the custom metric {question.metric.name}")
        return source.load(self._reading, "a stored baseline") if self._stored else source

    def _study_with_baseline(self, source: Source, test: Predictions, baseline: Predictions | None) -> Study:
        """The study of all rows. That of both models is the same one, unless the test set has gained rows."""
        both: Source | None = None
        if baseline is not None:
            both, source = pair_sources(source, baseline, test._index, self._reading)
            self._paired = self._study_of(both)
        elif self._stored:
            assert isinstance(source, Memory)
            try:
                both = self._stored.paired_with(source, self._task)
                self._paired = self._study_of(both)
            except InputError as error:
                # If the candidate is to blame, its own study raises below.
                self._stored.reject(error)
        has_gained = (
            isinstance(both, Memory) and isinstance(source, Memory) and len(source.batch) > len(both.batch)
        )
        return self._study_of(source) if self._paired is None or has_gained else self._paired

    def _study_of(self, source: Source) -> Study:
        setup = Setup(source, self._model)
        requests: list[Request[Any]] = list(filter(None, [self._changes(setup)]))
        if self._is_drawn and self._task == "regression" and source.sides[0].has_pred:
            requests.append(Points(Scope()))
        return Study(setup, self._task, self._questions, list(self._shown.values()), requests=requests)

    def _changes(self, setup: Setup) -> ChangedRows | None:
        with suppress(InputError):
            if self._task == "regression":
                return ChangedRows(Scope(), ()) if setup.sides_with("y_pred") == 2 else None
            if len(decisions := setup.decisions(Options())) == 2:
                return ChangedRows(Scope(), decisions)
        return None

    def _study_of_train(self, train: Predictions) -> Study:
        questions = [self._question(gate) for gate in self._gates if gate.rule == "max_overfit"]
        try:
            source = train._source
            if any(question.metric.family == "custom" for question in questions):
                source = source.load(reading_for(self._task, questions), "a custom metric")
            shown = [q for q in self._shown.values() if q.metric.family != "custom" or q in questions]
            return Study(Setup(source, with_labels(self._model, train)), self._task, questions, shown)
        except InputError as error:
            raise InputError(f"train: {error}") from None

    def _subjects(self, gate: Gate) -> list[Subject]:
        question = self._question(gate)
        if gate.rule in BASELINE_RULES and self._paired:
            return self._paired.subjects(question)
        subjects = self._study.subjects(question)
        if gate.rule == "max_overfit":
            return against_train(subjects, self._train, question)
        if gate.rule in BASELINE_RULES:
            problem = NoReferenceError(
                self._stored.problem if self._stored else "there is no baseline. Pass baseline=."
            )
            return [subject._replace(measure=Unpaired(subject.measure, problem)) for subject in subjects]
        return subjects

    def _verdicts(self, gates: Iterable[Gate]) -> list[GateResult]:
        results = []
        for gate in gates:
            if (stored := self._stored) and gate.rule in BASELINE_RULES:
                remedy = f" To record it anew, run {stored.accept_command}."
                judge = Judge(gate, self._model, stored.is_unchanged, stored.is_accepted, remedy)
            else:
                judge = Judge(gate, self._model)
            results += judge.verdicts(partial(self._subjects, gate))
        return results

    def check(self) -> Check:
        gates = self._verdicts(self._gates)
        shown = Shown(self._shown, self._study.measure)
        request = self._paired and self._changes(self._paired.setup)
        changes = self._paired.summary(request) if self._paired and request else None
        if gained := self._study.rows - (self._paired or self._study).rows:
            gates = [_with_gain(gate, self._study.rows, gained) for gate in gates]
        changed = {"broken": changes.broken, "fixed": changes.fixed} if changes else {}
        result = shown.result(self._model, self._study.rows, gates=gates, case=self._case, **changed)
        detail = (
            self._detail(shown, by_position=bool(changes and changes.by_position)) if self._is_drawn else {}
        )
        return Check(result, detail, self._recording(result))

    def _recording(self, result: Result) -> Recording | None:
        if not (self._stored and self._stored.may_change):
            return None
        gates = [gate for gate in (*self._gates, *self._model.gates) if gate.rule in BASELINE_RULES]
        compared = [g for g in (*result.gates, *self._verdicts(self._unapplied)) if g.rule in BASELINE_RULES]
        return self._stored.recording(result, gates, compared)

    def _detail(self, shown: Shown, *, by_position: bool) -> Detail:
        study, paired, train = self._study, self._paired, self._train
        facts = shown.facts(paired.measure if paired else None, train.measure if train else None)
        if self._stored and self._stored.is_unchanged:
            for fact in facts.values():
                fact.update({"change_interval": (0.0, 0.0)} if "change" in fact else {})
        exhibits = regression_exhibits if self._task == "regression" else classification_exhibits
        return {
            "description": self._model.description,
            "task": self._task,
            "confidence": self._model.options.level,
            "metrics": facts,
            "train_rows": train.rows if train else None,
            "baseline_rows": paired.rows if paired else None,
            "by_position": by_position,
            **exhibits(study, paired),
        }


def against_train(subjects: Sequence[Subject], train: Study | None, question: Question) -> list[Subject]:
    def key(subject: Subject) -> Any:
        return tuple((subject.slice or {}).items()), subject.label

    found: dict[Any, Any] = {}
    absent: Exception = MissingInputError("there are no such rows. Leave small slices out with min_rows.")
    if train is None:
        absent = NoReferenceError("there are no training predictions. Pass train=, or name them under data.")
    else:
        try:
            found = {key(subject): subject.measure for subject in train.subjects(question)}
        except MissingInputError as error:
            absent = error
    if any(measure.average != subjects[0].measure.average for measure in found.values()):
        found, absent = (
            {},
            MissingInputError("the classes are not those of test. Name every class in labels."),
        )
    return [each._replace(measure=Unpaired(each.measure, found.get(key(each), absent))) for each in subjects]


def _with_gain(gate: GateResult, rows: int, gained: int) -> GateResult:
    if gate.rule not in BASELINE_RULES or gate.value is None:
        return gate
    return replace(
        gate, message=f"{gate.message}, on the baseline's {rows - gained:,} rows; {gained:,} more are new"
    )
