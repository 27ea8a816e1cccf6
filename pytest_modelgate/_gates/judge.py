"""One gate, judged on each of its slices and classes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from .._baselines.carried import Carried
from .._common.text import counted, percent, quoted, slice_name
from .._estimates.estimates import CANDIDATE, REFERENCE, Estimates
from .._records import ComparedSlice, GateDetail, Outcome
from .._spec.model import Gate, Model
from .earlier_losses import with_earlier_losses
from .excuses import Level, disparity_findings, is_large, segment_findings
from .findings import (
    Finding,
    Findings,
    best_and_worst,
    findings_if_unchanged,
    gap_findings,
    gated_intervals,
    plain_findings,
)
from .messages import counts_plain_rows, describe, left_open_text, support_text
from .result_writer import ResultWriter, Subject
from .results import GateResult


@dataclass(frozen=True)
class GateContext:
    """What a verdict depends on, or must mention, besides its estimates."""

    no_reference: str = ""  # why there is no baseline, or no training rows, to compare with
    remedy: str = ""  # a sentence on what to do if the metric is undefined on the reference
    remarks: tuple[str, ...] = ()  # added to the grounds in a verdict's message
    # The rest is set only for a gate on a stored baseline.
    is_unchanged: bool = False  # the predictions are those of the stored baseline
    # They are to become the baseline whatever the comparison says: under --modelgate-accept, or under
    # --modelgate-update while there is none.
    is_accepted: bool = False
    carried: Carried = field(default_factory=Carried)  # what updates without proof have given away


def verdicts(gate: Gate, model: Model, estimates: Estimates, given: GateContext) -> list[GateResult]:
    """Return a gate's verdict on each segment of its estimates."""
    if estimates.missing:
        return [ResultWriter(gate, model).unanswered(estimates.missing)]
    return Judge(gate, model, estimates, given).verdicts()


class Judge(ResultWriter):
    """Applies one gate's rule to the estimates of each segment: a slice, or a class within a slice."""

    def __init__(self, gate: Gate, model: Model, estimates: Estimates, given: GateContext) -> None:
        super().__init__(gate, model, estimates)
        self.estimates, self._given, self._scope = estimates, given, gate.query.scope
        mode = self.options.if_unsure
        # Noise may excuse a loss, but never stands in for a required gain. None acts as "estimate", the
        # default, under which the measured value decides.
        self.if_unsure = None if mode == "pass" and gate.rule.is_gain else mode
        self._is_split = bool(self._scope.by or gate.query.per_class)  # into slices or classes
        self._rows = estimates.rows.astype(int).tolist()
        self._support = estimates.support.astype(int).tolist()  # what `min_rows` counts, such as positives

    def level(self, intervals: int) -> Level | None:
        """Return the confidence level for this number of ``intervals``, which must all hold at once.

        It is None where intervals are slow to compute and no verdict needs them.
        """
        if self.if_unsure in (None, "estimate") and self.estimates.is_slow():
            return None
        return Level(self.options.level, intervals)

    def verdicts(self) -> list[GateResult]:
        """Return the verdict on each segment. Those that are too small for ``min_rows`` come last."""
        gate = self.gate
        has_enough_rows = self.estimates.support >= (gate.min_rows or 0)
        judged = np.flatnonzero(has_enough_rows).tolist()
        too_small = list(map(self._too_small, np.flatnonzero(~has_enough_rows).tolist()))
        if not judged:
            if not self._is_split:
                return too_small  # the only verdict, and already a broken one
            kind = "slice" if self._scope.by else "class"
            return [
                self.unanswered(f"no {kind} reaches min_rows {gate.min_rows:,}. Lower it, or add rows."),
                *too_small,
            ]
        if gate.rule.against == "slices":
            return [*self._disparities(judged), *too_small]
        # Under "pass", each segment is one more chance of a false alarm. Under "fail", all must be proven
        # anyway, so more of them give no more chance of a false pass.
        intervals = len(judged) if self.if_unsure == "pass" else 1
        findings = list(self.findings(self.level(intervals)))
        return [*(self.verdict(segment, findings[segment], intervals) for segment in judged), *too_small]

    def findings(self, level: Level | None) -> Findings:
        """Return the numbers behind each segment's verdict. With no level, they have no intervals."""
        carried = self._given.carried
        if not carried.has_loss:
            return self._todays_findings(level)

        def find(asked: Level) -> Findings:
            return self._todays_findings(None if level is None else asked)

        # with_earlier_losses always needs a level. With none, it gets a stand-in, which `find` ignores.
        level_or_stand_in = Level(self.options.level) if level is None else level
        return with_earlier_losses(
            find,
            level_or_stand_in,
            self.gate,
            self.estimates,
            carried,
            unsure_passes=self.if_unsure == "pass",
        )

    def _todays_findings(self, level: Level | None) -> Findings:
        if self._given.is_unchanged:
            return findings_if_unchanged(self.gate, self.estimates)
        if level is None:
            return plain_findings(self.gate, self.estimates, confidence=None)
        return segment_findings(self.gate, self.estimates, level, unsure_passes=self.if_unsure == "pass")

    def _about(self, segment: int) -> Subject:
        slice_values, label = self.estimates.index.at(segment)
        has_positives = self.estimates.counts_positives
        return Subject(
            slice=self._scope.slice(slice_values),
            label=label,
            rows=self._rows[segment] or None,  # estimates made from bare numbers count 0 rows
            positives=self._support[segment] if has_positives else None,
        )

    def _counted(self, support: int) -> str:
        """Return a count of what ``min_rows`` counts, in words."""
        return support_text(self.estimates.query.metric, support, is_averaged=bool(self.estimates.average))

    def _support_text(self, segment: int) -> str:
        """Return a segment's size, as in '200 rows, 31 positives'."""
        rows, support = self._rows[segment], self._support[segment]
        words = self._counted(support)
        is_of_rows = counts_plain_rows(self.estimates.query.metric, is_averaged=bool(self.estimates.average))
        if is_of_rows and support == rows:
            return words
        if is_of_rows and self.gate.query.per_class:  # as in '200 rows, 31 rows of the class'
            words += " of the class"
        return f"{counted(rows, 'row')}, {words}"

    def _too_small(self, segment: int) -> GateResult:
        """Return the verdict on a segment under ``min_rows``: skipped if a slice or class, else broken."""
        gate, about, support = self.gate, self._about(segment), self._support_text(segment)
        title = self.title + about.words
        counts = self._counted(self._support[segment])
        reason = f"{counts}, fewer than min_rows {gate.min_rows:,}"
        if self._is_split:
            needs = self._counted(gate.min_rows or 0)
            return self.result(
                "skipped", f"{title} is skipped: {reason}", about, support=support, needs=needs
            )
        return self.result(
            self.broken_outcome,
            f"{title} cannot be checked: {reason}. Lower it, or add rows.",
            about,
            support=support,
        )

    def _undefined(self, segment: int) -> str:
        """Return a sentence on why the candidate has no value in a segment."""
        problem, subject = self.estimates.reason(segment), self.title + self._about(segment).words
        return (
            f"{subject} is undefined: {problem.text}."
            if problem.is_undefined
            else f"{subject} cannot be checked: {problem.text}"
        )

    def verdict(self, segment: int, finding: Finding, intervals: int) -> GateResult:
        """Return the verdict on one segment, which may lack a value or a baseline.

        ``intervals`` is how many intervals were made to hold at once, this finding's among them.
        """
        about, given, support = self._about(segment), self._given, self._support_text(segment)
        subject = about.words
        # Unchanged predictions pass even where a gain is required, or every run after an update would be red.
        # But the losses that the baseline carries may break a limit on losses that was tightened since.
        passes_if_unchanged = self.gate.rule.is_gain or self._is_met(finding)
        has_value = not math.isnan(finding.value)
        if given.is_unchanged and has_value and passes_if_unchanged:
            unchanged = f"{self.title}{subject} is unchanged: these are the stored baseline's predictions"
            message = "; ".join([unchanged, *finding.remarks])
            return self.result("passed", message, about, finding, support=support, compared=finding.compared)
        if has_value:
            detail = self._reference_detail(segment, finding) | {"support": support}
            return self._decided(about, finding, [segment], detail, intervals)
        # The finding has no value, so the candidate lacks one, or else the reference does.
        if math.isnan(self.estimates.values()[segment]):
            return self.result(self.broken_outcome, self._undefined(segment), about, support=support)
        # Reports join the verdicts that have one `cause`, and print it after the names of several gates.
        if given.is_accepted:
            message = f"{self.title}{subject} has no baseline to compare with, so it is accepted"
            cause = "have no baseline to compare with, so they are accepted"
            return self.result("accepted", message, about, support=support, cause=cause)
        if given.no_reference:  # it is the same in every segment, so the message names none
            cause = f"cannot be compared: {given.no_reference}"
            return self.result(
                self.broken_outcome, f"{self.title} {cause}", about, support=support, cause=cause
            )
        problem = self.estimates.reason(segment, REFERENCE).sentence(self.estimates.query.metric)
        why = f"on {self.gate.rule.reference}, {problem} {given.remedy}".rstrip()
        return self.result(
            self.broken_outcome, f"{self.title}{subject} cannot be compared: {why}", about, support=support
        )

    def _reference_detail(self, segment: int, finding: Finding) -> GateDetail:
        """Return for the reports the two values that were compared, or else any baseline's value."""
        if finding.compared:
            return {"compared": finding.compared}
        baseline = self._reference_values[segment]
        return {} if math.isnan(baseline) else {"baseline": baseline}

    @cached_property
    def _reference_values(self) -> list[float]:
        return list(self.estimates.gated_values(REFERENCE).tolist())

    def _disparities(self, judged: list[int]) -> list[GateResult]:
        """Return a verdict for each class on the gap between its best and its worst slice."""
        class_count = len(self.estimates.index.labels)
        by_class: dict[int, list[int]] = {}
        for segment in judged:
            class_number = segment % class_count  # as in SegmentIndex.at
            by_class.setdefault(class_number, []).append(segment)
        # A gap's interval rests on those of all slices, so they must hold at once under any `if_unsure`.
        return [self._disparity(segments, intervals=len(judged)) for segments in by_class.values()]

    def _disparity(self, segments: list[int], intervals: int) -> GateResult:
        """Return the verdict on the gap between these segments, which are the slices of one class."""
        values = self.estimates.gated_values()[segments]
        _, label = self.estimates.index.at(segments[0])
        about = Subject(self._scope.slice(()), label)  # a gap lies in no one slice, so only `where` is named
        subject = about.words
        if len(segments) < 2:
            problem = f"there is only 1 slice, and {self.gate.rule.name} compares two or more."
            return self.result(
                self.broken_outcome, f"{self.title}{subject} cannot be checked: {problem}", about
            )
        if np.isnan(values).any():
            first_undefined = segments[np.isnan(values).argmax()]
            why = self._undefined(first_undefined)
            return self.result(
                self.broken_outcome, f"{why} Small slices can be left out with min_rows.", about
            )
        level = self.level(intervals)
        if level is None:
            (finding,) = gap_findings(self.gate, self.estimates, segments, confidence=None)
        else:
            unsure_passes = self.if_unsure == "pass"
            (finding,) = disparity_findings(
                self.gate, self.estimates, segments, level, unsure_passes=unsure_passes
            )
        confidence = None if level is None else level.each
        lows, highs = gated_intervals(self.estimates, confidence)[:, segments].tolist()
        slices: list[ComparedSlice] = [
            {
                "slice": self._about(segment).slice,
                "support": self._support_text(segment),
                "value": value,
                "interval": None if math.isnan(low) else (low, high),
            }
            for segment, value, low, high in zip(segments, values.tolist(), lows, highs, strict=True)
        ]
        extremes = best_and_worst(self.estimates, segments)
        detail: GateDetail = {"slices": slices, "compared": finding.compared}
        return self._decided(about, finding, extremes, detail, intervals)

    def _is_within_noise(self, finding: Finding) -> bool:
        """Return whether the value breaks the limit, and ``if_unsure: pass`` lets it."""
        return self.if_unsure == "pass" and finding.is_unsure and not finding.holds

    def _is_met(self, finding: Finding) -> bool:
        return finding.holds or self._is_within_noise(finding)

    def _outcome(self, finding: Finding) -> Outcome:
        """Return what a finding means for the run, under the gate's ``if_unsure``."""
        lacks_proof = self.if_unsure == "fail" and (finding.is_unsure or finding.interval is None)
        if finding.holds and not lacks_proof:
            return "passed"
        if self._given.is_accepted:
            return "accepted"
        return "warned" if self._is_within_noise(finding) else self.broken_outcome

    def _decided(
        self, about: Subject, finding: Finding, segments: Sequence[int], detail: GateDetail, intervals: int
    ) -> GateResult:
        """Return the verdict on a finding that has a value.

        ``segments`` holds the one that was judged or, for a gap between slices, the best and the worst.
        """
        is_gap = len(segments) > 1
        extremes = [self._slice_in_words(segment) for segment in segments] if is_gap else []
        level_text = ("simultaneous " if intervals > 1 else "") + percent(self.options.level)
        claim, comparison, interval = describe(
            self.gate, self.title, about.words, finding, level_text, self.if_unsure, extremes
        )
        outcome, left_open = self._outcome(finding), self._left_open(finding)
        if left_open:
            is_worse = finding.value > 0  # the value is a loss
            claim += f", {'and' if is_worse else 'but'} {left_open}"
        # The parentheses hold what was compared, the interval, and then all that qualifies those.
        parts = [*comparison, self._counts(segments), interval, *finding.remarks, *self._remarks]
        parts += self._notes(segments)
        grounds = "; ".join(dict.fromkeys(filter(None, parts)))
        detail = detail | {
            "claim": claim,
            "grounds": grounds,
            # "warned" is also the outcome of a broken gate that only warns.
            "is_within_noise": outcome == "warned" and self._is_within_noise(finding),
            "left_open": left_open,
        }
        message = f"{claim} ({grounds})" if grounds else claim
        result = self.result(outcome, message, about, finding, **detail)
        return replace(result, _is_weak=True) if left_open and self._is_weak(finding) else result

    def _slice_in_words(self, segment: int) -> str:
        slice_values, _ = self.estimates.index.at(segment)
        return slice_name(dict(zip(self._scope.by, slice_values, strict=True)))

    def _counts(self, segments: Sequence[int]) -> str:
        """Return what a finding rests on, as in '152 of 183' or '3 runs against 5', or nothing."""
        if self.gate.rule.is_fixed:
            return self.estimates.counts_text(segments[0])
        runs = self.estimates.run_values
        both_sides_have_runs = len(runs) >= 2
        if not (self.gate.rule.reference and both_sides_have_runs):
            return ""
        return f"{counted(len(runs[CANDIDATE]), 'run')} against {len(runs[REFERENCE]):,}"

    def _notes(self, segments: Sequence[int]) -> list[str]:
        """Return the notes on the candidate's values, and that on the reference's if it differs."""
        notes = [self.estimates.note(segment, CANDIDATE) for segment in segments]
        if reference := self.gate.rule.reference:  # a gap has none, so there is just one segment
            of_reference = self.estimates.note(segments[0], REFERENCE)
            if of_reference and of_reference != notes[0]:
                notes.append(f"on {reference}, {of_reference}")
        return notes

    def _left_open(self, finding: Finding) -> str:
        """Return in words how much worse the model could be, if a baseline gate passes it without proof."""
        passes_unproven = self.if_unsure == "pass" and self._is_met(finding) and not self._given.is_accepted
        if not (self.gate.rule.on_baseline and passes_unproven):
            return ""
        return left_open_text(self.gate.query.metric, finding)

    def _is_weak(self, finding: Finding) -> bool:
        """Return whether the largest loss that the data do not rule out is large.

        Such a gate still passes, but the reports flag it as *weak*.
        """
        assert finding.interval is not None  # only a finding with an interval leaves a loss open
        _, worst_loss = finding.interval
        baseline, _candidate = finding.compared
        return bool(is_large(np.array(worst_loss), self.estimates, np.array(baseline)))

    @cached_property
    def _remarks(self) -> tuple[str, ...]:
        """What every message of this gate must say of how it was measured."""
        pos_label = self.gate.query.options.pos_label  # the gate's own, without the model's default
        # A gate of the YAML file may have another positive class than its model, which a reader would miss.
        is_in_yaml = bool(self.gate.line)
        is_of_one_class = not self.estimates.average
        has_own_positive = is_in_yaml and pos_label is not None and is_of_one_class
        positive = [f"the positive class is {quoted(pos_label)}"] if has_own_positive else []
        return (*self.estimates.remarks, *positive, *self._given.remarks)
