"""What happens where a test runs, which may be an xdist worker: its records are put on its last report."""

from __future__ import annotations

import json
from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING, Any

import pytest

from .._errors import InputError
from .._run import Recorder, Run
from .._text import one_line, slice_name

if TYPE_CHECKING:
    from .._records import CheckRecord

RECORDS = "modelgate_records"
_PROPERTY = "modelgate:"
_THREAD_RUNNERS = ("threading", "concurrent.futures.thread", "multiprocessing.pool")


class Capture:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._recorder = Recorder()
        self._item: pytest.Item | None = None
        # A fixture of a wider scope runs once. These hold what it recorded for this test, and its models.
        self._of_fixtures: dict[object, Recorder] = {}
        self._fixture_models: dict[str, list[str]] = {}
        self._lost: Exception | None = None  # what a thread raised in this phase, and no one caught

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None]:
        __tracebackhide__ = True
        # A rerun starts afresh, but for the fixtures that will not run again.
        if item is not self._item:
            self._item, self._of_fixtures = item, {}
        self._recorder = Recorder()
        item.user_properties[:] = [
            pair for pair in item.user_properties if not str(pair[0]).startswith(_PROPERTY)
        ]
        try:
            yield from self._recording()
        finally:
            for name in getattr(item, "fixturenames", ()):
                self._recorder.models += self._fixture_models.get(name, ())
        for error in self._all("raised"):
            raise error

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, object, object]:
        __tracebackhide__ = True
        if fixturedef.scope == "function" or (outer := self._run.recorder) is None:
            return (yield)
        own = self._run.recorder = self._of_fixtures[fixturedef] = Recorder()
        self._fixture_models[fixturedef.argname] = own.models
        try:
            return (yield)
        finally:
            self._run.recorder = outer
            outer.raised += own.raised
            own.raised = list(filter(_died_in_a_thread, own.raised))

    def pytest_fixture_post_finalizer(self, fixturedef: Any) -> None:
        self._fixture_models.pop(fixturedef.argname, None)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None]:
        __tracebackhide__ = True
        yield from self._recording()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None]:
        __tracebackhide__ = True
        try:
            yield from self._recording()
        finally:
            item.user_properties += [pair for check in self._all("checks") for pair in _properties(check)]

    def _all(self, kind: str) -> list[Any]:
        recorders = [*self._of_fixtures.values(), self._recorder]
        return [record for recorder in recorders for record in getattr(recorder, kind)]

    def _recording(self) -> Generator[None]:
        __tracebackhide__ = True
        self._run.recorder = self._recorder
        try:
            yield
        finally:
            self._lost = next(filter(_died_in_a_thread, self._recorder.raised), None)
            self._run.recorder, self._recorder.raised = None, []
        if self._lost and self._lost.__traceback__:
            raise self._lost.with_traceback(self._lost.__traceback__.tb_next)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        lost, self._lost = self._lost, None
        if lost and report.skipped and not hasattr(report, "wasxfail"):
            report.outcome, report.longrepr = "failed", f"in a thread, before the test skipped: {lost}"
        if report.failed and call.excinfo and isinstance(call.excinfo.value, InputError):
            self._recorder.errors.append({"message": one_line(call.excinfo.value)})
        if call.when == "teardown":
            records = {kind: self._all(kind) for kind in ("checks", "selections", "errors", "models")}
            if any(records.values()):
                # One string, since xdist loses a worker over any value that it cannot send.
                setattr(report, RECORDS, json.dumps(records))
        return report


def _died_in_a_thread(error: Exception) -> bool:
    """A traceback starts where its exception was last caught.

    pytest only warns if that was a thread's runner.
    """
    return (
        error.__traceback__ is not None
        and error.__traceback__.tb_frame.f_globals.get("__name__") in _THREAD_RUNNERS
    )


def _properties(check: CheckRecord) -> Iterator[tuple[str, object]]:
    """For JUnit XML, as in ("modelgate:spam:recall:min:language=de", 0.83)."""
    model = "@".join(filter(None, [check["model"], check["case"]]))
    for gate in check["gates"]:
        label = None if gate["label"] is None else f"class={one_line(gate['label'])}"
        parts = [model, one_line(gate["name"]), gate["rule"], label, slice_name(gate["slice"] or {})]
        if gate["value"] is not None:
            yield _PROPERTY + ":".join(filter(None, parts)), float(gate["value"])
