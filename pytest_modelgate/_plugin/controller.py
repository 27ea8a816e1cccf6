"""The end of a run, in the one process that hears of every test: the exit status, reports and summary."""

from __future__ import annotations

import sys
from collections.abc import Generator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from .._common.errors import ConfigError
from .._common.text import one_line
from .._session import Session, shown_path
from .collection import CollectionWatcher
from .gate_files import misnamed_files
from .options import covered_files, named_config, report_folder
from .recorded_checks import RecordedChecks
from .session_log import SessionLog, has_records

if TYPE_CHECKING:
    from .._reports.report import Report
    from .._reports.stale import EarlierReport
    from .._review.review import Review
    from .._spec.model import Config
    from .merge import Merge


class Controller:
    """Turns the session's log into a verdict. Under xdist it exists in the main process only.

    ``review`` is that of --modelgate-against, ``merge_folder`` holds the parts for --modelgate-merge, and
    ``template`` is the team's own page. Each is None if the run has none.
    """

    def __init__(
        self,
        gate_session: Session,
        config: pytest.Config,
        log: SessionLog,
        collection: CollectionWatcher,
        review: Review | None,
        earlier_report: EarlierReport | None,
        merge_folder: Path | None,
        template: Path | None,
    ) -> None:
        self._gate_session, self._log, self._collection = gate_session, log, collection
        self._review, self._earlier_report = review, earlier_report
        self._folder, self._template = report_folder(config), template
        self._is_strict = config.getoption("modelgate_strict")
        self._recorded_checks = RecordedChecks(gate_session, config)
        config.pluginmanager.register(self._recorded_checks, "modelgate-recorded-checks")
        self._merge: Merge | None = None
        if merge_folder:
            from . import merge

            self._merge = merge.Merge(gate_session, config, merge_folder, log)
            config.pluginmanager.register(self._merge, "modelgate-merge")
        self._report: Report | None = None  # stays None in a run that has nothing to do with gates
        self._suggested_lines: list[str] = []
        self._has_written_report = self._has_printed_summary = False

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        """Judge the recorded rows after the last test, however the tests ended."""
        is_cut_short = True
        try:
            result = yield
            is_cut_short = False
            return result
        finally:
            if not self._merge:  # a merge collects nothing, and has filled this in from the parts
                self._log["collected"] = self._collection.collected
            self._recorded_checks.judge(session, self._log, is_cut_short=is_cut_short)

    @pytest.hookimpl(trylast=True)  # after `SessionLogger` has noted whether the run was cut short
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """Build the report, write it and the baselines, and fail the run if the report has problems."""
        # Messages about files that are named nearly modelgate.yaml, whose gates would go unread.
        misnamed = [] if named_config(session.config) else misnamed_files(self._gate_session)
        if not (misnamed or self._concerns_gates()):
            return
        from .._review.history import add_history
        from .verdict import NO_FAILURE, ReportBuilder

        builder = ReportBuilder(
            self._gate_session,
            self._log,
            self._recorded_checks.evals,
            self._recorded_checks.partial_evals,  # not checked, as the run left out some of their tests
            is_strict=self._is_strict,
            review=self._review,
            is_merge_run=bool(self._merge),
            whole_files=self._whole_files(session.config),
        )
        report = self._report = builder.start_report(int(session.exitstatus))
        # `trials` say which broken models a check caught. A merge gets them from parts that were audited.
        if self._gate_session.is_auditing or any(check.get("trials") for check in report.checks):
            from .audit import conclude_audit

            conclude_audit(report)
        if self._merge:
            report.problems += self._merge.problems
        builder.list_changes(report)
        if self._gate_session.is_reported:  # like `list_changes`, this must come before `write_baselines`
            add_history(self._gate_session, report.checks)
        if self._gate_session.is_suggesting:
            from .suggest import suggest

            started_in = session.config.invocation_params.dir
            self._suggested_lines = suggest(self._gate_session, report, self._folder, started_in)
        builder.write_baselines(report)  # each model's own gates decide, and not the gaps found below
        has_gaps = builder.find_gaps(report, misnamed)
        builder.finish_report(report)
        has_something_to_report = self._tests_used_gates() or report.changes or has_gaps or self._merge
        if self._gate_session.is_reported and has_something_to_report:
            self._write(report)
        if report.problems and session.exitstatus in NO_FAILURE:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any, config: pytest.Config) -> None:
        if self._report is None:
            return
        from .._reports.github import annotation_lines
        from .._reports.terminal import summary_lines

        self._has_printed_summary = True
        if self._suggested_lines:
            terminalreporter.section("suggested gates")
            terminalreporter.write_line("\n".join(self._suggested_lines))
        terminalreporter.section("modelgate")
        page = shown_path(self._folder / "report.html", config.invocation_params.dir)
        for line, colour in summary_lines(self._report, page if self._has_written_report else None):
            terminalreporter.write_line(line, **({colour: True} if colour else {}))
        if self._gate_session.is_reported:
            for line in annotation_lines(self._report):
                terminalreporter.write_line(line)

    @pytest.hookimpl(wrapper=True, tryfirst=True, specname="pytest_sessionfinish")
    def pytest_sessionfinish_last(self, session: pytest.Session) -> Generator[None]:
        """Do what needs the final exit status. Other plugins, and --max-warnings, may have changed it.

        The wrapper that is entered first is left last, so the code after ``yield`` follows every other hook.
        """
        yield
        report = self._report
        if report and self._has_written_report and report.passed and session.exitstatus:
            # The written report says "passed", but the run has failed since.
            report.pytest_status = int(session.exitstatus)
            self._write(report)
        if report and report.problems and not self._has_printed_summary:  # as with --no-summary
            _print_problems(report)
        if self._has_written_report:
            self._append_step_summary()
        elif self._earlier_report:  # withdrawn when the run began, and this run has written none in its place
            has_failed = session.exitstatus or self._log["is_cut_short"]
            # An earlier report that passed must not stand for a run that failed.
            if not (has_failed and self._earlier_report.passed):
                self._earlier_report.put_back()

    def _whole_files(self, config: pytest.Config) -> Sequence[Config]:
        """Return the YAML files for which the run is whole: it selected every test that they govern.

        A gate of theirs that no test checked then fails the run, even without --modelgate-strict.
        """
        if self._merge:  # between them, the parts answer for every test
            return self._gate_session.configs
        collected = self._log["collected"]
        if collected is None or collected["is_filtered"]:
            return []
        return covered_files(config, self._gate_session)

    def _concerns_gates(self) -> bool:
        """Return whether a file, a flag or a test gives this run anything to do with gates."""
        gate_session = self._gate_session
        flags = (
            self._is_strict,
            self._review,
            self._merge,
            gate_session.is_suggesting,
            gate_session.is_auditing,
        )
        return bool(gate_session.configs or any(flags) or self._tests_used_gates())

    def _tests_used_gates(self) -> bool:
        """Return whether a test left records, or one marked "modelgate" failed or was interrupted."""
        return any(
            has_records(attempt)
            or (attempt["is_marked"] and (attempt["outcome"] == "failed" or not attempt["has_ended"]))
            for attempt in self._log["attempts"].values()
        )

    def _write(self, report: Report) -> None:
        from .._reports.writing import write_reports

        try:
            write_reports(report, self._folder, self._template)
            self._has_written_report = True
        except ConfigError as error:  # the team's template failed on this run's data
            report.problems.append(str(error))
            self._template = None  # so the second try uses the built-in page
            self._write(report)
        except OSError as error:
            self._has_written_report = False  # the files of an earlier try were removed too
            report.problems.append(
                f"the report could not be written: {one_line(error)}. "
                "Whatever stands there is not of this run. Name another folder with --modelgate-report=DIR."
            )

    def _append_step_summary(self) -> None:
        from .._reports.github import append_step_summary

        try:
            append_step_summary((self._folder / "summary.md").read_bytes())
        except OSError as error:
            print(f"modelgate: GITHUB_STEP_SUMMARY could not be written: {one_line(error)}", file=sys.stderr)


def _print_problems(report: Report) -> None:
    easier = [one_line(f"easier: {change['model']}: {change['message']}") for change in report.easier_changes]
    for line in [*easier, *report.problems]:
        print(f"modelgate: {line}", file=sys.stderr)
