"""The one process that hears of every test: it settles the verdict, and writes baselines and reports."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Generator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from .._reports.stale import withdraw_passing_report
from .._run import Run, shown_path
from .._text import counted, one_line
from .capture import RECORDS

if TYPE_CHECKING:
    from .._records import GateName, Place
    from .._reports.report import Report


class _Attempt:
    def __init__(self, first: pytest.TestReport) -> None:
        file, line, _ = first.location
        self.line = line or 0  # where the test starts
        self.place: Place = file, self.line + 1  # where it failed, or else where it starts
        self.is_marked = "modelgate" in first.keywords
        self.outcome = "passed"
        self.is_over = False
        self.records: dict[str, list[Any]] = {}


class Controller:
    def __init__(self, run: Run, folder: Path, *, is_strict: bool) -> None:
        self._run, self._folder, self._is_strict = run, folder, is_strict
        self._attempts: dict[tuple[str, str], _Attempt] = {}
        self._last_detail: object = None
        self._report: Report | None = None
        self._is_written = False

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        key = report.nodeid, getattr(report, "worker_id", "")
        # A rerun starts where the last attempt ended, as its subtests may report before its setup does.
        if key not in self._attempts or self._attempts[key].is_over:
            self._attempts[key] = _Attempt(report)
        attempt = self._attempts[key]
        attempt.is_over = report.when == "teardown" or not (report.passed or report.failed or report.skipped)
        if report.failed and attempt.outcome != "failed":
            crash = getattr(report.longrepr, "reprcrash", None)
            attempt.outcome, attempt.place = "failed", (crash.path, crash.lineno) if crash else attempt.place
        elif (
            report.skipped and attempt.outcome == "passed" and not hasattr(report, "context")
        ):  # not a subtest
            attempt.outcome = "xfailed" if hasattr(report, "wasxfail") else "skipped"
        if text := vars(report).pop(RECORDS, None):
            attempt.records = json.loads(text, parse_constant=lambda _: None)
            for check in attempt.records["checks"]:
                # The tests of one YAML model bring the same charts, which need only be kept once.
                if check["detail"] == self._last_detail:
                    check["detail"] = self._last_detail
                self._last_detail = check["detail"]
        if report.when == "teardown" and not attempt.records and attempt.outcome != "failed":
            del self._attempts[key]

    def _records(self, kind: str) -> list[Any]:
        """In an order that does not depend on which worker ran what."""
        return [
            record | {"test": test, "test_outcome": attempt.outcome, "place": attempt.place}
            for (test, _), attempt in sorted(self._attempts.items(), key=_file_order)
            for record in attempt.records.get(kind, ())
        ]

    def _spoiled_models(self) -> dict[str, str]:
        return {
            model: test
            for (test, _), attempt in sorted(self._attempts.items(), key=_file_order)
            for model in attempt.records.get("models", ())
            if attempt.outcome == "failed"
            and (
                attempt.records["errors"]
                or all(check["model"] != model for check in attempt.records["checks"])
            )
        }

    @pytest.hookimpl(wrapper=True, tryfirst=True, specname="pytest_sessionfinish")
    def pytest_sessionfinish_last(self, session: pytest.Session) -> Generator[None]:
        """Other plugins, and --max-warnings, may fail the run after the report was written."""
        yield
        if self._report and self._is_written and self._report.passed and session.exitstatus:
            self._report.pytest_status = int(session.exitstatus)
            self._write(self._report)
        if self._is_written:
            from .._reports.github import append_step_summary

            try:
                append_step_summary((self._folder / "summary.md").read_bytes())
            except OSError as error:
                print(
                    f"modelgate: GITHUB_STEP_SUMMARY could not be written: {one_line(error)}", file=sys.stderr
                )
        elif session.exitstatus and self._run.is_reported and _runs_tests(session.config):
            withdraw_passing_report(self._folder)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if not _runs_tests(session.config):
            return
        was_used = any(attempt.records or attempt.is_marked for attempt in self._attempts.values())
        if not (was_used or self._is_strict or self._run.config):
            return
        from .._reports.report import Report
        from .ratchet import grant_recordings

        checks = self._records("checks")
        report = self._report = Report(
            self._run.root,
            int(session.exitstatus),
            checks,
            self._records("selections"),
            self._records("errors"),
            self._not_checked(checks),
            sorted({test for (test, _), attempt in self._attempts.items() if attempt.outcome == "failed"}),
        )
        report.baselines, report.problems = grant_recordings(self._run, checks, self._spoiled_models())
        if self._is_strict and not checks:
            report.problems.append(
                "--modelgate-strict: no gate ran. Check which tests were selected or skipped."
            )
        elif self._is_strict and report.not_checked:
            unchecked = counted(len(report.not_checked), "gate was", "gates were")
            report.problems.append(
                f"--modelgate-strict: {unchecked} not checked. Apply each in a test, or remove it."
            )
        if was_used and self._run.is_reported:
            self._write(report)
        if not report.passed and not session.exitstatus:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def _not_checked(self, checks: list[Any]) -> list[GateName]:
        config = self._run.config
        seen = {(check["model"], gate["name"]) for check in checks for gate in check["gates"] if gate["line"]}
        found: dict[object, GateName] = {}
        for name, model in config.models.items() if config else ():
            for gate in model.gates:
                if (name, gate.name) not in seen:
                    found.setdefault(
                        (name, gate.name),
                        {"model": name, "name": gate.name, "file": model.file, "line": gate.line},
                    )
        return list(found.values())

    def _write(self, report: Report) -> None:
        from .._reports.writing import write_reports

        try:
            write_reports(report, self._folder)
            self._is_written = True
        except OSError as error:
            report.problems.append(
                f"the report could not be written: {one_line(error)}. "
                "Name another folder with --modelgate-report=DIR."
            )

    def pytest_terminal_summary(self, terminalreporter: Any, config: pytest.Config) -> None:
        if self._report is None:
            return
        from .._reports.github import annotation_lines
        from .._reports.terminal import summary_lines

        page = shown_path(self._folder / "report.html", config.invocation_params.dir)
        terminalreporter.section("modelgate")
        for line, colour in summary_lines(self._report, page if self._is_written else None):
            terminalreporter.write_line(line, **({colour: True} if colour else {}))
        for line in annotation_lines(self._report) if self._run.is_reported else ():
            terminalreporter.write_line(line)


def _runs_tests(config: pytest.Config) -> bool:
    modes = ("collectonly", "setuponly", "showfixtures", "show_fixtures_per_test")
    return not any(config.getoption(mode, False) for mode in modes)


def _file_order(entry: tuple[tuple[str, str], _Attempt]) -> tuple[str, int, str, str]:
    (test, _), attempt = entry
    padded = re.sub(r"\d+", lambda digits: digits[0].zfill(20), test)  # so that 9 comes before 10
    return test.partition("::")[0], attempt.line, padded, test
