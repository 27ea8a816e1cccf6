"""What happens where a test runs, which may be an xdist worker: its records are put on its last report."""

from __future__ import annotations

import json
from collections.abc import Generator, Iterator

import pytest

from .._errors import InputError
from .._records import CheckRecord
from .._run import Recorder, Run
from .._text import one_line, slice_name

RECORDS = "modelgate_records"
_PROPERTY = "modelgate:"
_THREAD_RUNNERS = ("threading", "concurrent.futures.thread", "multiprocessing.pool")


class Capture:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._recorder = Recorder()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None]:
        __tracebackhide__ = True
        # A rerun starts afresh.
        self._recorder = Recorder()
        item.user_properties[:] = [
            pair for pair in item.user_properties if not str(pair[0]).startswith(_PROPERTY)
        ]
        yield from self._recording()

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
            item.user_properties += [pair for check in self._recorder.checks for pair in _properties(check)]

    def _recording(self) -> Generator[None]:
        __tracebackhide__ = True
        self._run.recorder = self._recorder
        try:
            yield
        finally:
            self._run.recorder = None
            raised, self._recorder.raised = self._recorder.raised, []
        for error in filter(_died_in_a_thread, raised):
            assert error.__traceback__ is not None
            raise error.with_traceback(error.__traceback__.tb_next)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        recorder = self._recorder
        if report.failed and call.excinfo and isinstance(call.excinfo.value, InputError):
            recorder.errors.append({"message": one_line(call.excinfo.value)})
        if call.when == "teardown" and (recorder.checks or recorder.selections or recorder.errors):
            # One string, since xdist loses a worker over any value that it cannot send.
            records = {
                "checks": recorder.checks,
                "selections": recorder.selections,
                "errors": recorder.errors,
            }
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
