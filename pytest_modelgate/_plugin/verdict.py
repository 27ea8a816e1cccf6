"""From a session's log to its report: what was checked, and what fails the run though no test did."""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import pytest

from .._baselines.folder import baseline_name, model_of, names_in
from .._common.text import counted, listed
from .._records import CheckRecord, GateName, was_meant_to_break
from .._reports.report import Report
from .._session import Session, shown_path
from .baseline_updates import unrecorded_gains, update_baselines
from .session_log import Attempt, SessionLog, in_file_order

if TYPE_CHECKING:
    from .._review.review import Review
    from .._spec.model import Config
    from .completeness import EvalName, PartialEval

NO_FAILURE = (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)


@dataclass
class ReportBuilder:
    """Builds the report of a run in steps, which add its problems, warnings, changes and baselines."""

    gate_session: Session
    log: SessionLog
    evals: Sequence[EvalName]  # each model and case that tests recorded rows for
    partial_evals: Sequence[PartialEval]  # the evals that lack rows, as the run left out some of their tests
    is_strict: bool  # under --modelgate-strict
    review: Review | None  # under --modelgate-against
    is_merge_run: bool  # under --modelgate-merge
    whole_files: Sequence[Config]  # the YAML files for which the run left out no test

    def start_report(self, exit_status: int) -> Report:
        """Return a report of what the tests did."""
        attempts = in_file_order(self.log)
        checks = _records(attempts, "checks")
        partial_models = {partial.model for partial in self.partial_evals}
        report = Report(
            root=self.gate_session.root,
            pytest_status=exit_status,
            checks=checks,
            selections=_records(attempts, "selections"),
            errors=_records(attempts, "errors"),
            not_checked=_unchecked_gates(self.gate_session, _counted_checks(checks), partial_models),
            failed_tests=sorted({attempt["test"] for attempt in attempts if attempt["outcome"] == "failed"}),
        )
        warnings = (
            f"{check['model']}: {warning}" if check["model"] else warning
            for check in checks
            for warning in check["warnings"]
        )
        report.warnings += dict.fromkeys(warnings)  # each once, in order
        return report

    def list_changes(self, report: Report) -> None:
        """Add what has changed since the commit of ``--modelgate-against``.

        This must come before any baseline is written, as it reads the checkout's baselines.
        """
        if self.review is None:
            return
        # Only a run in which every test got to its check shows that a baseline is unused.
        has_finished = not (self.log["is_cut_short"] or report.errors or report.problems)
        whole_models = self._whole_models if has_finished else set()
        used_baselines = {check["stored_baseline"] for check in _counted_checks(report.checks)}
        report.changes += self.review.changes(self.gate_session, report.checks, whole_models, used_baselines)
        report.warnings += self.review.warnings
        report.is_approved = self.review.is_approved

    def write_baselines(self, report: Report) -> None:
        """Write the baselines that may be written, and name each proven gain that is left unrecorded."""
        written: set[str] = set()
        if not self.log["is_cut_short"]:
            failed_tests = _failures_without_a_check(in_file_order(self.log))
            written = update_baselines(self.gate_session, report, failed_tests)
        elif self.gate_session.update or self.gate_session.accept:
            report.baselines.append("nothing was recorded: the run was cut short")
        gains = unrecorded_gains(report.checks, written)
        if self.review:  # a pull request must record its gain, or a later one could give it back unseen
            report.problems += gains
        else:
            report.baselines += gains

    def find_gaps(self, report: Report, misnamed_files: Sequence[str]) -> bool:
        """Add a problem or a warning for all that went unchecked, and return whether any is a problem.

        The result tells the controller to write a report even if no test used a gate.
        ``misnamed_files`` are messages, each of which is a problem as it stands.
        """
        problems = list(misnamed_files)
        for partial in self.partial_evals:
            # An eval that is split over CI jobs is judged in none, and a mere warning would go unread.
            is_split_over_jobs = partial.has_rows and os.environ.get("CI") and not self.is_merge_run
            if is_split_over_jobs:
                problems.append(
                    f"{partial.message}. In CI, run all of a model's recording tests together, or none, "
                    "or join the shards with --modelgate-save and --modelgate-merge."
                )
            else:
                report.warnings.append(partial.message)
        # Where a test has failed, its own error says best why its gates were not checked.
        # So does a missing or damaged part of a merge, which is among the report's problems by now.
        has_pytest_failed = report.pytest_status not in NO_FAILURE
        has_merge_failed = self.is_merge_run and report.problems
        if self.is_strict or not (has_pytest_failed or has_merge_failed):
            problems += self._unchecked_problems(report)
            problems += self._lost_cases(report)
        report.problems += problems
        return bool(problems)

    def finish_report(self, report: Report) -> None:
        """Fail the run for a failed gate that pytest's status hides, and for unapproved easier gates."""
        # pytest.exit(returncode=0) sets the status to 0 whatever has failed before.
        has_failed_gate = report.errors or report.having("failed")  # an error is a test's InputError
        if has_failed_gate and report.pytest_status == pytest.ExitCode.OK:
            report.problems.append("A gate failed its test, though pytest was told to end with status 0.")
        if self.review and not self.review.is_approved and report.easier_changes:
            report.problems.append(
                f"--modelgate-against: {counted(len(report.easier_changes), 'change')} since "
                f"{self.review.commit} may let a worse model through. "
                "If that is meant, approve it with --modelgate-approved, which the CI recipes pass for the "
                "label modelgate-approved."
            )

    @property
    def _whole_models(self) -> set[str]:
        """The models of ``whole_files``, all of whose gates the run must check."""
        return {name for config in self.whole_files for name in config.models}

    def _lost_cases(self, report: Report) -> list[str]:
        """Return a problem for each case that has a stored baseline, but for which no test recorded rows.

        It looks only at a model that recorded some rows, whose tests were all selected, and that has a gate
        on its baseline.
        """
        used = {baseline_name(*name) for name in self.evals}
        used |= {baseline_name(check["model"], check["case"]) for check in report.checks if check["model"]}
        problems = []
        for model in sorted({name.model for name in self.evals} & self._whole_models):
            if not any(gate.rule.on_baseline for gate in self.gate_session.all_models[model].gates):
                continue
            folder = self.gate_session.checkout_folder_of(model)
            for name in names_in(folder):
                if model_of(name) == model and name not in used:
                    problems.append(
                        f"{name} has a baseline, but no test recorded a row for it. Mend its tests or, if "
                        f"that case is retired, delete its files from {shown_path(folder)}."
                    )
        return problems

    def _unchecked_problems(self, report: Report) -> list[str]:
        """Return the problem of a run that left gates unchecked, as a list of one, or an empty list."""
        counted_checks = _counted_checks(report.checks)
        whole_models = self._whole_models
        unchecked = [gate for gate in report.not_checked if self.is_strict or gate["model"] in whole_models]
        if self.is_strict and not counted_checks:
            problem = "--modelgate-strict: no gate ran. Check which tests were selected or skipped."
        elif unchecked:
            gates = counted(len(unchecked), "gate was", "gates were")
            models = listed(dict.fromkeys(gate["model"] for gate in unchecked))
            problem = f"{gates} not checked, of {models}. Apply each in a test, or remove it."
            if self.is_strict:
                problem += " Under --modelgate-strict, a deselected test counts too."
            else:
                problem += " To leave a test out, deselect it and do not skip it."
        else:
            return []
        if len(counted_checks) < len(report.checks):
            problem += " One that breaks under pytest.raises or xfail does not count."
        return [problem]


def _records(attempts: Sequence[Attempt], kind: Literal["checks", "selections", "errors"]) -> list[Any]:
    """Return the tests' records of one kind, each with its test's name and outcome."""
    return [
        # A record's own source_line, that of the call which raised, replaces the test's first line.
        {
            "source_line": (attempt["file"], attempt["line"]),
            **record,
            "test": attempt["test"],
            "test_outcome": attempt["outcome"],
        }
        for attempt in attempts
        for record in attempt["records"][kind]
    ]


def _counted_checks(checks: Sequence[CheckRecord]) -> list[CheckRecord]:
    """Return the checks that count as having applied their gates."""
    return [check for check in checks if not was_meant_to_break(check)]


def _unchecked_gates(
    gate_session: Session, checks: Sequence[CheckRecord], partial_models: Collection[str]
) -> list[GateName]:
    """Return the YAML gates that no check applied, and all those of a model that lacks some of its rows."""
    # The rule is part of the key, as a helper may apply just one of a gate's rules. So is the line, which
    # a limit in a test's code lacks: such a limit cannot stand in for the YAML file's gate of the same name.
    applied = {
        (check["model"], gate["name"], gate["rule"], gate["line"])
        for check in checks
        for gate in check["gates"]
    }
    unchecked: dict[tuple[str, str], GateName] = {}  # by model and name, so several rules make one entry
    for name, model in gate_session.all_models.items():
        for gate in model.gates:
            if (name, gate.name, gate.rule.name, gate.line) not in applied or name in partial_models:
                entry: GateName = {"model": name, "name": gate.name, "file": model.file, "line": gate.line}
                unchecked.setdefault((name, gate.name), entry)
    return list(unchecked.values())


def _failures_without_a_check(attempts: Sequence[Attempt]) -> dict[str, str]:
    """Return, by model, a test that used the model and failed, on bad input or before checking it.

    No check's record shows such a failure, yet it must keep the model's baseline from being replaced.
    """
    failures = {}
    for attempt in attempts:
        records = attempt["records"]
        if attempt["outcome"] == "failed":
            checked = {check["model"] for check in records["checks"]}
            for model in records["models"]:
                if records["errors"] or model not in checked:
                    failures[model] = attempt["test"]
    return failures
