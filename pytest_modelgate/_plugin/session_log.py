"""All that the controller knows of the tests, as plain JSON, and the hooks that write it down."""

from __future__ import annotations

import json
import re
from typing import Literal, TypedDict

import pytest

from .capture import RECORDED_ROWS, RECORDS, Capture, RecordedRows, Records, no_records, no_rows
from .collection import Collected


class Attempt(TypedDict):
    """The last attempt at one test."""

    test: str  # the node id
    file: str
    line: int  # counted from 1
    # It has the marker "modelgate". Its failure then counts as a use of gates, even if it left no records.
    is_marked: bool
    has_ended: bool  # its teardown has reported, or its worker crashed
    outcome: Literal["passed", "failed", "xfailed", "skipped"]
    records: Records
    recorded: RecordedRows  # what it gave to modelgate.record


class SessionLog(TypedDict):
    """What happened in one pytest session. With the YAML file and the baselines, it decides the verdict."""

    attempts: dict[str, Attempt]  # by node id and, under --dist=each, by worker
    # Which tests exist. The controller fills it in, unless the session ended before that was known.
    collected: Collected | None
    is_cut_short: bool  # by Ctrl-C, pytest.exit, -x or an internal error


def has_records(attempt: Attempt) -> bool:
    """Return whether a test used a gate, or began to."""
    return any(attempt["records"].values())


def natural_order(test: str) -> tuple[str, str]:
    """Return a sort key that puts test[9] before test[10]."""
    padded = re.sub(r"\d+", lambda number: number.group().zfill(20), test)
    return padded, test  # the name itself breaks a tie, as between test[1] and test[01]


def in_file_order(log: SessionLog) -> list[Attempt]:
    """Return the attempts in an order that does not depend on which worker ran what."""

    def place(attempt: Attempt) -> tuple[str, int, tuple[str, str]]:
        # Not attempt["file"], which for an inherited or imported test is where it was defined.
        collected_file = attempt["test"].partition("::")[0]
        return collected_file, attempt["line"], natural_order(attempt["test"])

    return sorted(log["attempts"].values(), key=place)


class SessionLogger:
    """Fills a ``SessionLog`` from pytest's reports, which may come from xdist workers."""

    def __init__(self, config: pytest.Config, capture: Capture) -> None:
        self.log: SessionLog = {"attempts": {}, "collected": None, "is_cut_short": False}
        self._capture = capture
        self._runs_on_every_worker = config.getoption("dist", None) == "each"
        self._running: set[str] = set()  # the keys of the attempts that have more to report
        self._given_up: set[str] = set()  # the keys of the tests whose rerun has not reported yet
        self._last_detail: object = None  # the "detail" of the check that was parsed last

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # Both are taken off the report, or other plugins would keep or print them.
        records_json, rows_json = vars(report).pop(RECORDS, None), vars(report).pop(RECORDED_ROWS, None)
        attempt = self._attempt_of(report)
        if attempt is None:
            return
        # Only a subtest's report has a context. A skipped subtest does not make its whole test skipped.
        is_subtest = hasattr(report, "context")
        if report.failed:
            attempt["outcome"] = "failed"
        elif report.skipped and attempt["outcome"] == "passed" and not is_subtest:
            attempt["outcome"] = "xfailed" if hasattr(report, "wasxfail") else "skipped"
        if records_json:
            attempt["records"] = self._parse(records_json)
        if rows_json:
            attempt["recorded"] = json.loads(rows_json)
        if _is_crash(report):  # a test's own process notes any other ending, but this one has died
            attempt["recorded"]["ending"] = "crashed"

    def pytest_keyboard_interrupt(self) -> None:
        """Fetch the records of the test that Ctrl-C or ``pytest.exit`` stopped, as it will never report."""
        self.log["is_cut_short"] = True
        item = self._capture.unfinished
        if item and (records_json := self._capture.records()):
            attempt = self.log["attempts"].setdefault(item.nodeid, _new_attempt(item))
            attempt["records"] = self._parse(records_json)
            # Whether the test would have caught the error cannot be known, so a broken check fails it.
            if not all(check["passed"] for check in attempt["records"]["checks"]):
                attempt["outcome"] = "failed"

    def pytest_internalerror(self) -> None:
        self.log["is_cut_short"] = True

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        # Without xdist, -x stops the session without calling `pytest_keyboard_interrupt`.
        if session.shouldfail or session.shouldstop:
            self.log["is_cut_short"] = True

    def _attempt_of(self, report: pytest.TestReport) -> Attempt | None:
        """Return the attempt that a report belongs to, and note whether the report starts or ends it.

        None is for the teardown of an attempt that was given up for a rerun.
        """
        # A test that crashed its worker is rerun on another, so the worker is no part of the usual key.
        key = report.nodeid
        if self._runs_on_every_worker:
            key += f" on {getattr(report, 'worker_id', '')}"
        if key not in self._running:
            is_teardown_of_given_up = report.when == "teardown" and key in self._given_up
            if is_teardown_of_given_up:
                return None
            # Any other report starts an attempt. In a rerun, subtests may report before the setup does.
            self._given_up.discard(key)
            self._running.add(key)
            self.log["attempts"][key] = _new_attempt(report)
        attempt = self.log["attempts"][key]
        # pytest-rerunfailures gives a failure that it will retry a fourth outcome, "rerun".
        will_be_rerun = not (report.passed or report.failed or report.skipped)
        is_last_report = report.when == "teardown" or _is_crash(report)
        # If the rerun never finishes, as after Ctrl-C, the test has no outcome.
        attempt["has_ended"] = is_last_report and not will_be_rerun
        if will_be_rerun:
            self._given_up.add(key)
        if is_last_report or will_be_rerun:
            self._running.remove(key)
        return attempt

    def _parse(self, text: str) -> Records:
        """Return a test's records, with None for NaN and infinity, which the reports' JSON cannot hold."""
        records: Records = json.loads(text, parse_constant=lambda _: None)
        for check in records["checks"]:
            # The tests of one YAML model bring the same charts, which need only be kept once.
            # So a detail that equals the last one becomes that very object, and its copy is freed.
            if check["detail"] == self._last_detail:
                check["detail"] = self._last_detail
            self._last_detail = check["detail"]
        return records


def _is_crash(report: pytest.TestReport) -> bool:
    """Return whether xdist made this report for a worker that died. It belongs to no phase."""
    return report.when not in ("setup", "call", "teardown")


def _new_attempt(test: pytest.TestReport | pytest.Item) -> Attempt:
    file, line, _ = test.location
    return {
        "test": test.nodeid,
        "file": file,
        "line": (line or 0) + 1,  # pytest counts from 0, and gives None for a test that has no line
        "is_marked": "modelgate" in test.keywords,
        "has_ended": False,
        "outcome": "passed",
        "records": no_records(),
        "recorded": no_rows(),
    }
