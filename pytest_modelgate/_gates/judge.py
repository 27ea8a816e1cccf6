"""One gate, judged on each of its slices and classes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from .._errors import InputError, MissingInputError, NoReferenceError, UndefinedMetricError
from .._measures.measure import REFERENCE, Subject
from .._records import Detail, Outcome
from .._spec.labels import Label
from .._spec.model import LEVEL_RULES, Gate, Model, Options
from .._text import counted, percent, slice_name
from . import findings
from .findings import Finding
from .messages import (
    describe,
    full_support_text,
    gate_title,
    positives_of,
    reference_name,
    rows_of,
    support_text,
    whose,
)
from .results import GateResult

_UNANSWERABLE = (UndefinedMetricError, MissingInputError)


@dataclass
class Judge:
    gate: Gate
    model: Model
    is_unchanged: bool = False  # the predictions are those of the stored baseline
    is_accepted: bool = False  # they are to become the baseline, whatever the comparison says
    remedy: str = ""  # for a reference that has no value

    @cached_property
    def _options(self) -> Options:
        return self.gate.question.options.over(self.model.options)

    @cached_property
    def _if_unsure(self) -> str | None:
        mode = self._options.if_unsure
        return None if mode == "pass" and self.gate.rule == "min_improvement" else mode

    def verdicts(self, find_subjects: Callable[[], Sequence[Subject]]) -> list[GateResult]:
        gate = self.gate
        try:
            subjects = find_subjects()
        except _UNANSWERABLE as error:
            return [self._result(self._broken, f"{gate_title(gate)} cannot be checked: {error}")]
        large = [subject for subject in subjects if subject.measure.support >= (gate.min_rows or 0)]
        skipped = [self._too_small(each) for each in subjects if each.measure.support < (gate.min_rows or 0)]
        if not large:
            if not (gate.question.scope.by or gate.question.per_class):
                return skipped
            kind = "slice" if gate.question.scope.by else "class"
            problem = f"no {kind} reaches min_rows {gate.min_rows:,}. Lower it, or add rows."
            return [self._result(self._broken, f"{gate_title(gate)} cannot be checked: {problem}"), *skipped]
        together = len(large) if self._if_unsure == "pass" or gate.rule == "max_disparity" else 1
        confidence = self._options.level if together == 1 else 1 - (1 - self._options.level) / together
        level = ("simultaneous " if together > 1 else "") + percent(self._options.level)
        if gate.rule != "max_disparity":
            return [*(self._single(subject, confidence, level) for subject in large), *skipped]
        by_class: dict[Label, list[Subject]] = {subject.label: [] for subject in large}
        for subject in large:
            by_class[subject.label].append(subject)
        return [*(self._disparity(slices, confidence, level) for slices in by_class.values()), *skipped]

    @property
    def _broken(self) -> Outcome:
        return "warned" if self.gate.warns else "failed"

    def _too_small(self, subject: Subject) -> GateResult:
        gate = self.gate
        title = gate_title(gate, subject.measure.average) + whose(subject)
        reason = f"{support_text(gate, subject)}, fewer than min_rows {gate.min_rows:,}"
        if gate.question.scope.by or gate.question.per_class:
            return self._result("skipped", f"{title} is skipped: {reason}", subject)
        return self._result(
            self._broken, f"{title} cannot be checked: {reason}. Lower it, or add rows.", subject
        )

    def _undefined(self, subject: Subject) -> str | None:
        """Why the candidate has no value here. No baseline can make up for that."""
        try:
            subject.measure.value()
        except _UNANSWERABLE as error:
            title, plain = (
                gate_title(self.gate, subject.measure.average),
                f"{subject.measure.metric.name} is undefined",
            )
            if str(error).startswith(plain):
                return f"{title}{whose(subject)} is undefined{str(error).removeprefix(plain)}"
            return f"{title}{whose(subject)} cannot be checked: {error}"
        return None

    def _single(self, subject: Subject, confidence: float, level: str) -> GateResult:
        gate, measure = self.gate, subject.measure
        if problem := self._undefined(subject):
            return self._result(self._broken, problem, subject)
        if gate.rule in LEVEL_RULES:
            return self._decided(subject, findings.of_level(gate, measure, confidence), level)
        title = gate_title(gate, measure.average)
        if self.is_unchanged:
            message = f"{title}{whose(subject)} is unchanged: these are the stored baseline's predictions"
            return self._result("passed", message, subject, findings.of_no_change(gate, measure))
        try:
            measure.value(REFERENCE)
        except NoReferenceError as error:
            message = f"{title} cannot be compared: {error}"
        except _UNANSWERABLE as error:
            message = (
                f"{title}{whose(subject)} cannot be compared: on {reference_name(gate)}, {error}{self.remedy}"
            )
        else:
            return self._decided(subject, findings.of_change(gate, measure, confidence), level)
        if self.is_accepted:
            return self._result(
                "accepted",
                f"{title}{whose(subject)} has no baseline to compare with, so it is accepted",
                subject,
            )
        return self._result(self._broken, message, subject)

    def _disparity(self, slices: Sequence[Subject], confidence: float, level: str) -> GateResult:
        gate = self.gate
        whole = Subject(dict(gate.question.scope.where) or None, slices[0].label, slices[0].measure)
        if len(slices) < 2:
            problem = (
                f"there is only {counted(len(slices), 'slice')}, and max_disparity compares two or more."
            )
            return self._result(
                self._broken, f"{gate_title(gate)}{whose(whole)} cannot be checked: {problem}", whole
            )
        for problem in filter(None, map(self._undefined, slices)):
            return self._result(self._broken, f"{problem} Small slices can be left out with min_rows.", whole)
        each = [
            {
                "slice": subject.slice,
                "support": full_support_text(gate, subject),
                "value": value,
                "interval": interval,
            }
            for subject in slices
            for value, interval in [subject.measure.gated(confidence)]
        ]
        return self._decided(whole, findings.of_disparity(gate, slices, confidence), level, {"slices": each})

    def _decided(
        self, subject: Subject, finding: Finding, level: str, detail: Detail | None = None
    ) -> GateResult:
        holds, needs_proof = finding.holds, self._if_unsure == "fail"
        outcome: Outcome
        if holds and not (needs_proof and (finding.is_unsure or finding.interval is None)):
            outcome = "passed"
        elif self.is_accepted:
            outcome = "accepted"
        else:
            outcome = "warned" if finding.is_unsure and self._if_unsure == "pass" else self._broken
        claim, evidence = describe(self.gate, subject, finding, level, needs_proof=needs_proof)
        message = f"{claim} ({evidence})" if evidence else claim
        detail = {**(detail or {}), "claim": claim, "evidence": evidence}
        return self._result(outcome, message, subject, finding, detail)

    def _result(
        self,
        outcome: Outcome,
        message: str,
        subject: Subject | None = None,
        finding: Finding | None = None,
        extra: Detail | None = None,
    ) -> GateResult:
        gate, metric = self.gate, self.gate.question.metric
        detail: Detail = {
            "title": gate_title(gate, subject.measure.average if subject else None),
            "unit": metric.unit,
            "greater_is_better": metric.greater_is_better,
            "by": gate.question.scope.by,
            "where": slice_name(dict(gate.question.scope.where)),
            "cutoff": gate.question.options.cutoff,
            **(extra or {}),
        }
        if subject:
            detail["support"] = full_support_text(gate, subject)
        if finding and subject and gate.rule in LEVEL_RULES and subject.measure.sides > 1:
            with suppress(InputError):
                detail["baseline"] = subject.measure.gated_value(REFERENCE)
        elif finding and finding.compared:
            detail["compared"] = finding.compared
        is_of_one_slice = gate.rule != "max_disparity" or outcome == "skipped"
        measure = subject.measure if subject and is_of_one_slice else None
        low, high = finding.interval if finding and finding.interval else (None, None)
        return GateResult(
            gate.name,
            metric.name,
            gate.rule,
            finding.limit if finding else None if gate.limit.is_share else gate.limit.amount,
            subject.slice if subject else None,
            subject.label if subject else None,
            finding.value if finding else None,
            low,
            high,
            finding is not None and finding.is_unsure,
            outcome,
            message,
            self.model.file if gate.line else None,
            gate.line,
            rows_of(measure) if measure else None,
            positives_of(gate, measure) if measure else None,
            detail,
        )
