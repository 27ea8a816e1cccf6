"""A whole run, and its verdict in words. Every kind of report reads this."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from .._common.text import counted
from .._records import ChangeRecord, CheckDetail, CheckRecord, ErrorRecord, GateName, SelectionRecord
from .blind_spots import Audit, WeakModel, audits_of, weak_models_of
from .verdicts import GateVerdict, status_counts, title_of

_INTERRUPTED = 2  # pytest's exit status


def row_noun(detail: CheckDetail) -> tuple[str, str]:
    """Return a check's word for one row and for several, as "query" and "queries"."""
    one, several = detail.get("row_noun", ("row", "rows"))
    return one, several


def counted_rows(count: int, detail: CheckDetail, adjective: str = "") -> str:
    """Return a number of rows in the check's own word, as "3 new queries"."""
    one, several = (f"{adjective} {noun}".lstrip() for noun in row_noun(detail))
    return counted(count, one, several)


def _row_difference(check: CheckRecord) -> str:
    """Return a sentence on the rows that only the test set or only its baseline has, if there are any."""
    detail, facts = check["detail"], []
    if not (shared := detail.get("baseline_rows")):
        return ""
    if gone := detail.get("gone_rows"):
        facts.append(f"shares {counted_rows(shared, detail)} with its baseline and lacks the other {gone:,}")
    if new := (check["rows"] or 0) - shared:
        facts.append(f"has {counted_rows(new, detail, 'new')}, which no baseline gate could judge")
    return f"{title_of(check)} {'. It '.join(facts)}" if facts else ""


@dataclass
class Report:
    """The records of a run. The plugin fills in the fields with defaults before the reports are written."""

    root: Path
    pytest_status: int
    checks: list[CheckRecord]
    selections: list[SelectionRecord]
    errors: list[ErrorRecord]
    not_checked: list[GateName]  # the YAML file's gates that no check applied to all of a model's rows
    failed_tests: list[str]
    baselines: list[str] = field(default_factory=list)  # sentences on whether each baseline was recorded
    problems: list[str] = field(default_factory=list)  # what fails the run though no test did
    warnings: list[str] = field(default_factory=list)  # of input that is suspect, but may be meant
    changes: list[ChangeRecord] = field(default_factory=list)
    is_approved: bool = False  # by --modelgate-approved

    @property
    def passed(self) -> bool:
        return self.pytest_status == 0 and not self.problems

    @cached_property
    def verdicts(self) -> list[GateVerdict]:
        return [GateVerdict(gate, check) for check in self.checks for gate in check["gates"]]

    def having(self, *statuses: str) -> list[GateVerdict]:
        """Return the verdicts that have these of ``verdicts.STATUSES``, in the order of the arguments."""
        return [verdict for status in statuses for verdict in self.verdicts if verdict.status == status]

    @cached_property
    def counts(self) -> dict[str, int]:
        """The number of verdicts of each status that occurs."""
        return status_counts(self.verdicts)

    @cached_property
    def close_calls(self) -> list[GateVerdict]:
        """Return the passed gates that noise could as well have failed. ``dips`` are not among them."""
        return [verdict for verdict in self.having("passed") if verdict.is_close_call]

    @cached_property
    def dips(self) -> list[GateVerdict]:
        """Return the gates that missed their limit, and passed because that is within noise."""
        return [verdict for verdict in self.verdicts if verdict.is_within_noise]

    @property
    def weak_models(self) -> list[WeakModel]:
        """Return the models with weak gates. A red run has none, as it has more pressing things to say."""
        return weak_models_of(self.verdicts) if self.passed else []

    @cached_property
    def audits(self) -> list[Audit]:
        return audits_of(self.checks)

    @cached_property
    def unchecked_by_model(self) -> dict[str, list[GateName]]:
        by_model: dict[str, list[GateName]] = {}
        for gate in self.not_checked:
            by_model.setdefault(gate["model"], []).append(gate)
        return by_model

    @cached_property
    def easier_changes(self) -> list[ChangeRecord]:
        return [change for change in self.changes if change["easier"]]

    @cached_property
    def other_changes(self) -> list[ChangeRecord]:
        return [change for change in self.changes if not change["easier"]]

    @cached_property
    def other_failures(self) -> list[str]:
        """Return the failed tests that no broken gate and no bad input accounts for."""
        explained = {verdict.check["test"] for verdict in self.having("failed")}
        explained |= {error["test"] for error in self.errors}
        return [test for test in self.failed_tests if test not in explained]

    @property
    def ruling(self) -> str:
        """Return the verdict as advice, in two or three words."""
        if not self.passed:
            return "Do not merge"
        has_blind_spots = self.weak_models or any(audit.misses for audit in self.audits)
        has_doubts = self.not_checked or self.warnings or self.easier_changes or has_blind_spots
        all_gates_passed = list(self.counts) == ["passed"]  # false where no gate ran, too
        has_notes = has_doubts or not all_gates_passed
        return "Passed, with notes" if has_notes else "Passed"

    @property
    def headline(self) -> str:
        """Return the verdict in one line."""
        total = len(self.verdicts)
        failed, passed = self.counts.get("failed", 0), self.counts.get("passed", 0)
        if failed:
            return f"{failed:,} of {counted(total, 'gate')} failed"
        if self.errors:
            return f"{counted(len({error['test'] for error in self.errors}), 'test')} died on bad input"
        fails_though_tests_pass = not self.passed and self.pytest_status == 0
        if self.easier_changes and fails_though_tests_pass:
            return f"{counted(len(self.easier_changes), 'change makes', 'changes make')} the gates easier"
        if not self.passed and any(audit.passes_constant for audit in self.audits):
            return "The gates pass a model that ignores its input"
        if not total:
            return "No gate ran"
        if not self.passed:
            return "No gate failed, but the run did"
        if passed == 0:
            return "No gate failed"
        if passed < total:
            gates = f"{passed:,} of {counted(total, 'gate')}"
        elif total < 3 or self.not_checked:  # "All" would be odd of one or two, or hide unchecked ones
            gates = counted(total, "gate")
        else:
            gates = f"All {total:,} gates"
        if not self.dips:
            return f"{gates} passed"
        how_many = "" if passed == 1 else f"{len(self.dips):,} of them "
        return f"{gates} passed, {how_many}within noise"

    @property
    def reasons(self) -> list[str]:
        """Return sentences on why the verdict is not simply that of the gates."""
        reasons = list(self.problems)
        if self.is_approved and self.easier_changes:
            changes = counted(len(self.easier_changes), "change that makes", "changes that make")
            reasons.append(f"This run was approved, which lets through {changes} the gates easier.")
        if self.pytest_status == _INTERRUPTED:
            reasons.append("The run was cut short, so some tests did not run.")
        if self.other_failures:
            reasons.append(
                f"{counted(len(self.other_failures), 'test')} failed for a reason other than a gate."
            )
        is_explained = reasons or self.errors or "failed" in self.counts
        if not self.passed and not is_explained:
            reasons.append(f"pytest ended with exit status {self.pytest_status}. Its own output says why.")
        if expected := self.counts.get("expected"):
            reasons.append(
                f"{counted(expected, 'broken gate')} failed no test, because the test caught or "
                "expected the failure."
            )
        return reasons

    @cached_property
    def baseline_notes(self) -> list[str]:
        """Return where the rows differ from a baseline's, and what became of stored baselines."""
        differences = [sentence for check in self.checks if (sentence := _row_difference(check))]
        return [*dict.fromkeys(differences), *self.baselines]

    @property
    def tally(self) -> list[tuple[str, int]]:
        """Return each status that occurs, and "not checked", with its number of gates."""
        extra = {"not checked": len(self.not_checked)}
        return [(word, count) for word, count in (self.counts | extra).items() if count]
