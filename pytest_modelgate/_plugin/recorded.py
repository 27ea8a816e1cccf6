"""Gathers the recorded rows in the controller, and reports each model's check as one more test."""

from __future__ import annotations

import json
import re
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import pytest

from .._errors import GateFailure, InputError
from .._run import Recorder, Run
from .._text import counted, one_line
from .capture import RECORDS, ROWS, properties, serialised
from .roster import ROSTER

if TYPE_CHECKING:
    from .attendance import Attendance, Target

_IS_CHECK = "modelgate_is_check"


class Recorded:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._roster = "{}"
        self._tests: dict[tuple[str, str], str | None] = {}  # by node id and worker
        self.warnings: list[str] = []
        self.unchecked: set[str] = set()  # the models that this run gave only some of their rows

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._roster = vars(report).pop(ROSTER, self._roster)
        key = report.nodeid, getattr(report, "worker_id", "")
        if report.when == "teardown":
            self._tests[key] = vars(report).pop(ROWS, None)
        elif report.when == "setup":  # of a rerun
            self._tests.pop(key, None)
        elif report.failed and report.when != "call":
            self._tests[key] = json.dumps({"rows": [], "ending": "crashed"})

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        try:
            return (yield)
        finally:
            if self._run.config or any(self._tests.values()):
                self._conclude(session)

    def _conclude(self, session: pytest.Session) -> None:
        from .attendance import Test, attendance

        tests = [
            Test(name, **json.loads(text)) if text else Test(name, [], "")
            for (name, _), text in sorted(self._tests.items(), key=lambda pair: natural_order(pair[0][0]))
        ]
        targets = attendance(tests, json.loads(self._roster))
        begun = {model for (model, _), found in targets.items() if found.rows or found.lost}
        for target, found in targets.items():
            title = "@".join(filter(None, target))
            if found.left_out and target[0] in begun:
                self.unchecked.add(target[0])
                self.warnings.append(
                    f"{title}: its gates were not checked, "
                    f"as this run left out tests of {_first(found.left_out)}"
                )
            elif found.rows or found.lost:
                self._report(session, target, found)
            if found.silent and not found.left_out:
                self.warnings.append(f"{title}: no row came from {_first(found.silent)}, which passed")

    def _report(self, session: pytest.Session, target: Target, found: Attendance) -> None:
        from .row import model_named
        from .rows_check import check_rows

        (model, case), config = target, session.config
        recorder = self._run.recorder = Recorder()
        call = pytest.CallInfo.from_call(
            lambda: check_rows(model_named(model), case, found).conclude(), "call", KeyboardInterrupt
        )
        self._run.recorder, failure = None, None
        if call.excinfo:
            error = call.excinfo.value
            is_plain = isinstance(error, (GateFailure, InputError))
            failure = str(error) if is_plain else str(call.excinfo.getrepr(style="short"))
            if isinstance(error, InputError):
                recorder.errors.append({"message": f"{model}: {one_line(error)}"})
        recorder.models.append(model)
        file = self._run.config.shown if self._run.config else "modelgate.yaml"
        line = next((gate.line - 1 for gate in model_named(model).gates if gate.line), 0)
        name = f"{model}::recorded" + (f"[{case}]" if case else "")
        test, location = f"{file}::{name}", (file, line, name)
        shown = [pair for check in recorder.checks for pair in properties(check)]
        phases: dict[Any, dict[str, Any]] = {
            "setup": {},
            "call": {
                "outcome": "failed" if failure else "passed",
                "longrepr": failure,
                "duration": call.duration,
            },
            "teardown": {RECORDS: serialised([recorder])},
        }
        common: dict[str, Any] = {
            "keywords": {"modelgate": 1},
            "outcome": "passed",
            "longrepr": None,
            "user_properties": shown if config.getini("modelgate_junit_properties") else [],
            _IS_CHECK: True,
        }
        if failure:
            session.testscollected += 1  # or the progress would pass 100%
            config.hook.pytest_runtest_logstart(nodeid=test, location=location)
        for when, own in phases.items():
            config.hook.pytest_runtest_logreport(
                report=pytest.TestReport(test, location, when=when, **common | own)
            )
        if failure:
            config.hook.pytest_runtest_logfinish(nodeid=test, location=location)

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, str] | None:
        """A check that passed is in JUnit XML, but the terminal counts only the tests that were collected."""
        return ("", "", "") if report.passed and hasattr(report, _IS_CHECK) else None


def natural_order(test: str) -> tuple[str, str]:
    """So that 9 comes before 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), test), test


def _first(names: list[str]) -> str:
    return f"{names[0]} and {counted(len(names) - 1, 'other')}" if len(names) > 1 else names[0]
