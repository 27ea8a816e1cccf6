"""Notes what the gates do in each test, and puts that on its last report, which xdist can carry."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

import pytest

from .._common.errors import InputError
from .._common.text import one_line, slice_name
from .._session import Recorder, Session
from .._session.raised import CHILD_LOG, RUNNERS, uncaught_in_children
from .gate_files import nearest_file

if TYPE_CHECKING:
    from types import TracebackType

    from .._records import CheckRecord, ErrorRecord, RecordedRow, SelectionRecord
    from .._session.raised import RaisedError

# Attributes of a teardown report. Each is a JSON string, as xdist loses a worker over a value it cannot send.
RECORDS = "modelgate_records"
RECORDED_ROWS = "modelgate_rows"
_PROPERTY_PREFIX = "modelgate:"


class RecordedRows(TypedDict):
    """What one test gave to ``modelgate.record``, and whether it may have had more to give."""

    rows: list[RecordedRow]
    refused: list[tuple[str, str | None, str]]  # the model, the case and the error of each refused row
    ending: str  # how the test stopped short, as in "was skipped". Empty if it ran to its end
    subtest_ending: str  # the same, of a subtest that recorded nothing


class Records(TypedDict):
    """What the gates did in one test."""

    checks: list[CheckRecord]
    selections: list[SelectionRecord]
    errors: list[ErrorRecord]
    models: list[str]  # those that the test began to check, so that an early failure is traced to them


def no_records() -> Records:
    """Return the records of a test that has used no gate."""
    return {"checks": [], "selections": [], "errors": [], "models": []}


def no_rows() -> RecordedRows:
    """Return the entry of a test that has recorded nothing."""
    return {"rows": [], "refused": [], "ending": "", "subtest_ending": ""}


class Capture:
    """Gives each test a ``Recorder``, and fails it for an error of a gate that nothing caught."""

    def __init__(self, gate_session: Session, config: pytest.Config) -> None:
        self._gate_session = gate_session
        self._root_gate_file = gate_session.config
        self._adds_properties = config.getini("modelgate_junit_properties")
        # A test's child processes find this file through the environment, and log uncaught gate errors.
        self._child_log = Path(tempfile.gettempdir(), f"modelgate-{os.urandom(8).hex()}.jsonl")
        environment = pytest.MonkeyPatch()
        environment.setenv(CHILD_LOG, str(self._child_log))
        config.add_cleanup(environment.undo)
        # The test whose records have not been sent yet. If Ctrl-C stops it, `SessionLogger` fetches them.
        self.unfinished: pytest.Item | None = None
        self._item: pytest.Item | None = None  # the latest test
        self._recorder = Recorder()
        self._recorded = no_rows()
        self._rows_at_last_report = 0  # how many the test had recorded at its latest report or subtest
        # A fixture of a wider scope runs once, so it has a recorder of its own, which a rerun keeps.
        self._fixture_recorders: dict[object, Recorder] = {}
        self._fixture_models: dict[str, list[str]] = {}  # the models that each live fixture has used
        # A phase is a test's setup, call or teardown. These two are kept from its end for its report.
        self._raised_in_phase: list[RaisedError] = []
        self._uncaught: Exception | None = None  # what a gate raised in this phase, in a thread or the like

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None]:
        __tracebackhide__ = True
        # A rerun of the same item keeps the recorders of wider fixtures, as those will not be set up again.
        if item is not self._item:
            self._item, self._fixture_recorders = item, {}
        # Until its teardown ends, the test sees the models of the nearest YAML file.
        self._gate_session.config = (
            nearest_file(self._gate_session.configs, item.path) or self._root_gate_file
        )
        # Not item.nodeid, to which xdist's --dist=loadgroup adds "@" and the test's group.
        test = f"{item.parent.nodeid}::{item.name}" if item.parent else item.nodeid
        self._recorder, self.unfinished = Recorder(test), item
        self._recorded, self._rows_at_last_report = no_rows(), 0
        # A rerun drops the JUnit properties of the attempt before it.
        item.user_properties[:] = [
            pair for pair in item.user_properties if not str(pair[0]).startswith(_PROPERTY_PREFIX)
        ]
        try:
            yield from self._during_phase()
        finally:
            # Every test that shares a fixture has used its models, and not only the test that set it up.
            for name in getattr(item, "fixturenames", ()):
                self._recorder.models += self._fixture_models.get(name, ())
        for recorder in self._recorders():
            if recorder.raised:  # an uncaught error of a fixture that this rerun did not set up again
                raise recorder.raised[0].error

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, object, object]:
        """Give a fixture of a wider scope than one test a recorder of its own while it is set up."""
        __tracebackhide__ = True
        if fixturedef.scope == "function" or (outer := self._gate_session.recorder) is None:
            return (yield)
        recorder = Recorder()
        self._gate_session.recorder = self._fixture_recorders[fixturedef] = recorder
        self._fixture_models[fixturedef.argname] = recorder.models  # the same list, which the setup fills
        try:
            return (yield)
        finally:
            self._gate_session.recorder = outer
            outer.raised += recorder.raised  # so that an uncaught one fails the phase that set the fixture up
            # The uncaught ones are kept, to be raised again if the test is rerun without this setup.
            recorder.raised = [raised for raised in recorder.raised if raised.is_uncaught]

    def pytest_fixture_post_finalizer(self, fixturedef: Any) -> None:
        self._fixture_models.pop(fixturedef.argname, None)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None]:
        __tracebackhide__ = True
        yield from self._during_phase()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None]:
        __tracebackhide__ = True
        try:
            yield from self._during_phase()
        finally:
            self._gate_session.config = self._root_gate_file
            if self._adds_properties:
                checks = [check for recorder in self._recorders() for check in recorder.checks]
                item.user_properties += [pair for check in checks for pair in junit_properties(check)]

    def records(self) -> str | None:
        """Return the latest test's records as JSON, or None if it has none."""
        return records_as_json(self._recorders())

    def _recorders(self) -> list[Recorder]:
        return [*self._fixture_recorders.values(), self._recorder]

    def _during_phase(self) -> Generator[None]:
        """Wrap a test's setup, call or teardown, and then raise any error of a gate that nothing caught."""
        __tracebackhide__ = True
        self._gate_session.recorder = self._recorder
        try:
            yield
        finally:
            self._gate_session.recorder = None
            self._raised_in_phase, self._recorder.raised = self._recorder.raised, []
            uncaught = [raised.error for raised in self._raised_in_phase if raised.is_uncaught]
            for message, checks in uncaught_in_children(self._child_log):
                uncaught.append(AssertionError(f"in a child process: {message}"))
                self._recorder.checks += checks
            self._uncaught = uncaught[0] if uncaught else None
        if self._uncaught:
            raise self._uncaught.with_traceback(_without_runner(self._uncaught.__traceback__))

    @pytest.hookimpl(wrapper=True, tryfirst=True)  # outermost, to see the outcome that other plugins leave
    def pytest_runtest_makereport(
        self, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """Fail a skipped test that hid a gate's error, and put the records on the teardown's report."""
        report = yield
        uncaught, self._uncaught = self._uncaught, None
        # A skip leaves `_during_phase` before that can raise the error. An xfail is also "skipped".
        if uncaught and report.skipped and not hasattr(report, "wasxfail"):
            report.outcome, report.longrepr = "failed", f"before the test skipped: {uncaught}"
        if report.failed and call.excinfo and isinstance(call.excinfo.value, InputError):
            self._note_bad_input(call.excinfo.value)
        if call.when == "teardown":
            self._attach_records(report)
        else:
            self._note_ending(report)
        return report

    def _note_bad_input(self, error: InputError) -> None:
        """Record the error that failed the test, with the line of the call that raised it, if known."""
        record: ErrorRecord = {"message": one_line(error)}
        # A subtest reports in mid-phase, when the error has not yet moved out of the recorder.
        for raised in (*self._raised_in_phase, *self._recorder.raised):
            if raised.error is error and raised.source_line:
                record["source_line"] = raised.source_line
        self._recorder.errors.append(record)

    def _note_ending(self, report: pytest.TestReport) -> None:
        """Note the first time that the test, or a subtest which has recorded no row, did not pass.

        The controller needs that to tell whether rows for ``modelgate.record`` may be missing.
        """
        # The session has a recorder only during a phase, and a test's own reports come after each phase.
        is_subtest = self._gate_session.recorder is not None
        has_new_rows = len(self._recorder.rows) > self._rows_at_last_report
        self._rows_at_last_report = len(self._recorder.rows)
        if report.passed or (is_subtest and has_new_rows):  # such a subtest gave its row before it stopped
            return
        if report.skipped:
            ending = "xfailed" if hasattr(report, "wasxfail") else "was skipped"
        else:
            ending = "failed" if report.when == "call" else "had an error"
        if is_subtest:
            self._recorded["subtest_ending"] = self._recorded["subtest_ending"] or ending
        else:
            self._recorded["ending"] = self._recorded["ending"] or ending

    def _attach_records(self, report: pytest.TestReport) -> None:
        self.unfinished = None
        if records := self.records():
            setattr(report, RECORDS, records)
        self._recorded["rows"] = list(self._recorder.rows.values())
        self._recorded["refused"] = self._recorder.refused
        if any(self._recorded.values()):
            setattr(report, RECORDED_ROWS, json.dumps(self._recorded))


def records_as_json(recorders: Sequence[Recorder]) -> str | None:
    """Return the recorders' checks, selections, errors and models as JSON, or None if there are none."""
    records = no_records()
    for recorder in recorders:
        records["checks"] += recorder.checks
        records["selections"] += recorder.selections
        records["errors"] += recorder.errors
        records["models"] += recorder.models
    return json.dumps(records) if any(records.values()) else None


def junit_properties(check: CheckRecord) -> Iterator[tuple[str, object]]:
    """Yield each gate's name and value, as in ("modelgate:spam:recall:min:language=de", 0.83)."""
    model_and_case = "@".join(filter(None, [check["model"], check["case"]]))
    for gate in check["gates"]:
        label = None if gate["label"] is None else f"class={one_line(gate['label'])}"
        in_slice = slice_name(gate["slice"] or {})
        parts = [model_and_case, one_line(gate["name"]), gate["rule"], label, in_slice]
        if gate["value"] is not None:
            yield _PROPERTY_PREFIX + ":".join(filter(None, parts)), float(gate["value"])


def _without_runner(traceback: TracebackType | None) -> TracebackType | None:
    """Return a traceback without its first frames, which belong to a thread, a pool or an event loop."""
    while traceback and traceback.tb_frame.f_globals.get("__name__") in RUNNERS:
        traceback = traceback.tb_next
    return traceback
