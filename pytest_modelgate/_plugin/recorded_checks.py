"""Applies each model's gates to its recorded rows, and reports that check to pytest as one more test.

An *eval* is the rows that tests gave to ``modelgate.record`` for one model and case.
"""

from __future__ import annotations

from typing import Any

import pytest

from .._common.errors import BrokenGatesError, InputError
from .._common.files import FILE_NAMES
from .._common.text import counted, one_line
from .._records import SourceLine
from .._session import Recorder, Session
from .capture import RECORDS, junit_properties, records_as_json
from .completeness import EvalName, EvalRows, PartialEval, rows_by_eval
from .session_log import SessionLog, natural_order

_IS_CHECK = "modelgate_is_check"  # an attribute of the reports that are made here
LAST_FAILED = "cache/lastfailed"  # where pytest keeps the node ids for --lf


class RecordedChecks:
    """The checks of the models that were given rows by ``modelgate.record``."""

    def __init__(self, gate_session: Session, config: pytest.Config) -> None:
        self._gate_session, self._config = gate_session, config
        # The node ids of each eval's recording tests, by the node id of its check.
        self._tests_of_check: dict[str, list[str]] = {}
        self.partial_evals: list[PartialEval] = []  # not checked, as the run left out some of their tests
        # All that the run's tests recorded for, or should have. A whole run fails if a model has the baseline
        # of a case that is not among them.
        self.evals: list[EvalName] = []

    def judge(self, session: pytest.Session, log: SessionLog, *, is_cut_short: bool) -> None:
        """Check each eval whose tests all ran, and note the others in ``partial_evals``.

        ``is_cut_short`` says that the loop over the tests was stopped. The log learns of that only later.
        """
        if log["collected"] is None:  # the session ended before its tests were known, so any may be missing
            return
        attempts = [attempt for attempt in log["attempts"].values() if attempt["has_ended"]]
        has_rows = any(attempt["recorded"]["rows"] for attempt in attempts)
        # With a YAML file, go on even without rows: one of its models may have lost them all.
        if not (self._gate_session.configs or has_rows):
            return
        attempts.sort(key=lambda attempt: natural_order(attempt["test"]))
        functions = log["collected"]["functions"]
        evals = rows_by_eval(attempts, functions, self._gate_session, is_cut_short=is_cut_short)
        self.evals = list(evals)
        for name, rows in evals.items():
            self._tests_of_check[self._node_id(name)] = rows.tests
            if rows.left_out:  # test functions that did not run in full, as with -k
                self.partial_evals.append(_partial_eval(name, rows))
            elif rows.rows or rows.lost:  # a row is lost if its test ended without it, which fails the check
                self._check(session, name, rows)

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, str] | None:
        """Hide a passed check from the terminal, which counts collected tests. JUnit XML still has it."""
        no_status = "", "", ""  # pytest's category, letter and word
        return no_status if report.passed and hasattr(report, _IS_CHECK) else None

    @pytest.hookimpl(trylast=True)  # after pytest has written its own list of failed tests
    def pytest_sessionfinish(self) -> None:
        """Have --lf run a model's recording tests, for as long as pytest knows its check as failed."""
        cache = getattr(self._config, "cache", None)
        # --modelgate-merge judges the saved parts of a run. Those still hold the rows of the tests that
        # passed, so --lf need not run these again.
        if cache is None or not self._tests_of_check or self._config.getoption("modelgate_merge"):
            return
        failed = cache.get(LAST_FAILED, {})
        failed_checks = [check for check in self._tests_of_check if check in failed]
        tests = [test for check in failed_checks for test in self._tests_of_check[check]]
        if tests:
            cache.set(LAST_FAILED, failed | dict.fromkeys(tests, True))

    def _node_id(self, name: EvalName) -> str:
        config = self._gate_session.config_of(name.model)
        file = config.shown if config else FILE_NAMES[0]
        return f"{file}::{name.model}::recorded" + (f"[{name.case}]" if name.case else "")

    def _check(self, session: pytest.Session, name: EvalName, rows: EvalRows) -> None:
        """Apply a model's gates to one eval's rows, and report the outcome to pytest as a test."""
        # Imported late, as `rows_check` loads NumPy, which an idle plugin must not.
        from .row import model_named
        from .rows_check import check_rows

        # Under --modelgate-suggest a model may be in no YAML file, and model_named then makes an empty one.
        model = self._gate_session.all_models.get(name.model) or model_named(name.model)
        # `conclude` puts the check's record into the session's recorder, as it would in a test.
        recorder = self._gate_session.recorder = Recorder(models=[name.model])
        call = pytest.CallInfo.from_call(
            lambda: check_rows(model, name.case, rows).conclude(), when="call", reraise=KeyboardInterrupt
        )
        self._gate_session.recorder = None
        failure = None
        if call.excinfo:
            error = call.excinfo.value
            is_explained = isinstance(error, (BrokenGatesError, InputError))
            failure = str(error) if is_explained and str(error) else str(call.excinfo.getrepr(style="short"))
            if isinstance(error, InputError):
                recorder.errors.append({"message": f"{name.model}: {one_line(error)}"})
        first_gate_line = next((gate.line for gate in model.gates if gate.line), 1)
        if failure:
            session.testscollected += 1  # or the progress would pass 100%
        node_id = self._node_id(name)
        yaml_file = node_id.partition("::")[0]
        report_as_test(session, node_id, (yaml_file, first_gate_line), failure, recorder, call.duration)


def report_as_test(
    session: pytest.Session,
    node_id: str,
    source: SourceLine,
    failure: str | None,
    recorder: Recorder | None = None,
    seconds: float = 0.0,
) -> None:
    """Send pytest the reports of a test's three phases, as if it had run one.

    ``failure`` is the text to print, or None for a pass. What ``recorder`` holds goes on the teardown's
    report, where the controller looks for any test's records.
    """
    hook, recorder = session.config.hook, recorder or Recorder()
    file, line = source
    test_name = node_id.partition("::")[2]
    location = file, line - 1, test_name  # pytest counts these lines from 0
    properties = [pair for check in recorder.checks for pair in junit_properties(check)]
    common: dict[str, Any] = {
        "keywords": {"modelgate": 1},
        "outcome": "passed",
        "longrepr": None,
        "user_properties": properties if session.config.getini("modelgate_junit_properties") else [],
        _IS_CHECK: True,
    }
    phases: dict[Any, dict[str, Any]] = {
        "setup": {},
        "call": {"outcome": "failed" if failure else "passed", "longrepr": failure, "duration": seconds},
        "teardown": {RECORDS: records_as_json([recorder])},
    }
    if failure:  # a passed check is hidden, and this hook would print its name
        hook.pytest_runtest_logstart(nodeid=node_id, location=location)
    for phase, fields in phases.items():
        report = pytest.TestReport(node_id, location, when=phase, **common | fields)
        hook.pytest_runtest_logreport(report=report)
    if failure:
        hook.pytest_runtest_logfinish(nodeid=node_id, location=location)


def _partial_eval(name: EvalName, rows: EvalRows) -> PartialEval:
    title = f"{name.model}@{name.case}" if name.case else name.model
    first, *others = rows.left_out
    functions = f"{first} and {counted(len(others), 'other')}" if others else first
    message = f"{title}: its gates were not checked, as this run left out tests of {functions}"
    return PartialEval(name.model, has_rows=bool(rows.rows), message=message)
