"""Which tests there are, whether or not this run selects them. Under xdist, only the workers know."""

from __future__ import annotations

import inspect
import json
from collections.abc import Generator
from functools import cache
from pathlib import Path
from typing import TypedDict

import pytest

from .._run import Run
from .calls import Call, calls_in

ROSTER = "modelgate_roster"


class Entry(TypedDict):
    """A test function, or a file or class that gave no tests."""

    tests: int
    calls: list[Call]
    ending: str  # of one whose collection did not pass


def function_of(test: str) -> str:
    """A node id without its parameters, and without the group that xdist may have added."""
    file, _, name = test.partition("::")
    return f"{file}::{name.partition('[')[0].partition('@')[0]}"


class Roster:
    def __init__(self, run: Run, config: pytest.Config) -> None:
        self._run = run
        self._is_filtered = bool(config.getoption("keyword") or config.getoption("markexpr"))
        self._is_last_failed = config.getoption("lf", False)
        self._nodes: dict[str, pytest.Item | pytest.Collector] = {}
        self._endings: dict[str, str] = {}
        self._is_sent = False

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        """Innermost, as node ids and --lf drop tests with no word to any hook."""
        report = yield
        for node in report.result:
            self._nodes.setdefault(node.nodeid, node)
        if report.passed and (report.result or not self._is_last_failed):  # --lf empties whole files
            self._endings[collector.nodeid] = "opened"
        elif not report.passed and not self._is_filtered:
            self._endings[collector.nodeid] = "was skipped" if report.skipped else "had an error"
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """It travels with the first report, since a worker that crashes sends nothing at its end."""
        report = yield
        if not self._is_sent and report.when == "setup":
            self._is_sent = True
            setattr(report, ROSTER, json.dumps(self._entries()))
        return report

    def _entries(self) -> dict[str, Entry]:
        @cache
        def read(file: Path) -> dict[str, set[Call]]:
            return calls_in(file, self._run.config.models) if self._run.config else {}

        def of_test(node: object) -> list[Call]:
            if not (isinstance(node, pytest.Function) and "modelgate" in node.fixturenames):
                return []
            function = inspect.unwrap(node.function)
            code = getattr(function, "__code__", None)
            return list(read(Path(code.co_filename)).get(function.__qualname__, ())) if code else []

        entries: dict[str, Entry] = {}
        for name, node in self._nodes.items():
            if isinstance(node, pytest.Item):
                if (function := function_of(name)) not in entries:
                    entries[function] = {"tests": 0, "calls": of_test(node), "ending": ""}
                entries[function]["tests"] += 1
            elif isinstance(node, (pytest.Module, pytest.Class)) and self._endings.get(name) != "opened":
                prefix = "".join(f"{part}." for part in name.split("::")[1:])
                found = [
                    call
                    for function, calls in read(node.path).items()
                    if function.startswith(prefix) and node.funcnamefilter(function.rpartition(".")[2])
                    for call in calls
                ]
                entries[name] = {"tests": 1, "calls": found, "ending": self._endings.get(name, "")}
        return entries
