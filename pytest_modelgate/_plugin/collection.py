"""What pytest's collection found: every test function, selected or not."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Generator, Sequence
from types import FunctionType, ModuleType
from typing import Any, TypedDict

import pytest

from .._session import Session
from .gate_files import nearest_file
from .parameters import parameters_digest
from .selection import has_selecting_flag

_WORKER_OUTPUT = "modelgate_collection"


class CollectedFunction(TypedDict):
    """What collection found of one test function."""

    tests: int  # how many it has, selected or not. If fewer ran, rows or gates may be missing
    uses_fixture: bool  # directly, or through another fixture
    may_hold_gates: bool  # if so, a merge of shards fails unless one of them ran it
    # The YAML file that governs it, as messages name it. Where nothing shows what its tests would have
    # recorded, they may owe rows to any eval of that file.
    gate_file: str | None
    # Each process makes a digest of which parameters each of the function's ids stands for. This lists the
    # distinct ones, so more than one means that the processes disagree. It is empty unless the function uses
    # the fixture and several processes share the run.
    parameters: list[str]


class Collected(TypedDict):
    """The outcome of collection, as plain JSON."""

    is_filtered: bool  # a flag or a plugin left out some of the tests below the run's paths
    functions: dict[str, CollectedFunction]  # by node id, without parameters
    # Whether pytest looked into each test file and class that it came across, by node id.
    # A merge of shards fails if none of them opened one, as it may hold gates. One that skipped itself counts
    # as opened. A folder is listed only if its conftest.py skipped it.
    is_opened: dict[str, bool]


def function_of(test: str) -> str:
    """Return a node id without its parameters, and without the group that xdist may have added."""
    file, _, name = test.partition("::")
    return f"{file}::{name.partition('[')[0].partition('@')[0]}"


def joined(outcomes: Sequence[Collected]) -> Collected:
    """Return what several processes have collected between them."""
    functions: dict[str, CollectedFunction] = {}
    is_opened: dict[str, bool] = {}
    for collected in outcomes:
        for name, function in collected["functions"].items():
            known = functions.setdefault(name, function.copy())
            known["tests"] = max(known["tests"], function["tests"])  # no sum: each counts unselected ones too
            known["parameters"] = sorted({*known["parameters"], *function["parameters"]})
        for name, is_opened_here in collected["is_opened"].items():
            is_opened[name] = is_opened_here or is_opened.get(name, False)
    is_filtered = any(collected["is_filtered"] for collected in outcomes)
    return {"is_filtered": is_filtered, "functions": functions, "is_opened": is_opened}


class CollectionWatcher:
    """Watches collection. Under xdist only the workers collect, and they send the outcome as they end."""

    def __init__(self, gate_session: Session, config: pytest.Config) -> None:
        self._gate_files, self._root_gate_file = gate_session.configs, gate_session.config
        self._config = config
        self._is_shard = bool(config.getoption("modelgate_save"))  # its part of the run is merged later
        self._is_filtered = has_selecting_flag(config)
        self._nodes: dict[str, pytest.Item | pytest.Collector] = {}
        self._outcomes: dict[str, str] = {}  # "passed", "failed" or "skipped", of each collector opened
        self.collected: Collected | None = None  # stays None if the run ends before that is known

    def pytest_deselected(self, items: Sequence[pytest.Item]) -> None:
        if items:
            self._is_filtered = True

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        """Note every node, before any is dropped.

        This is the innermost wrapper, since --lf and node ids on the command line drop tests without calling
        ``pytest_deselected``.
        """
        report = yield
        for node in report.result:
            self._nodes.setdefault(node.nodeid, node)
        # --lf reports a file with no failed test as empty, without looking into it.
        is_emptied = report.passed and not report.result and self._config.getoption("lf", False)
        if not is_emptied:
            self._outcomes[collector.nodeid] = report.outcome
        return report

    def pytest_collection_finish(self) -> None:
        tests_by_function = defaultdict(list)
        is_opened = {}
        for name, node in self._nodes.items():
            outcome = self._outcomes.get(name)
            if isinstance(node, pytest.Item):
                tests_by_function[function_of(name)].append(node)
            elif isinstance(node, (pytest.Module, pytest.Class)) or outcome == "skipped":
                is_opened[name] = outcome in ("passed", "skipped")  # and not one that failed to import
        functions = {name: self._function(tests) for name, tests in tests_by_function.items()}
        self.collected = {"is_filtered": self._is_filtered, "functions": functions, "is_opened": is_opened}
        if hasattr(self._config, "workeroutput"):  # only an xdist worker has it
            self._config.workeroutput[_WORKER_OUTPUT] = json.dumps(self.collected)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        """Take a worker's outcome. One that crashed sends none, but its replacement does."""
        if text := getattr(node, "workeroutput", {}).get(_WORKER_OUTPUT):
            earlier = [self.collected] if self.collected else []
            self.collected = joined([*earlier, json.loads(text)])

    def _function(self, tests: Sequence[pytest.Item]) -> CollectedFunction:
        """Return the entry of the function that these tests come from."""
        first = tests[0]
        uses_fixture = "modelgate" in getattr(first, "fixturenames", ())
        is_marked = first.get_closest_marker("modelgate") is not None
        # Only a merge of shards reads `may_hold_gates`, so other runs skip the look through the module.
        may_hold_gates = uses_fixture or is_marked or (self._is_shard and _has_imported_helpers(first))
        gate_file = nearest_file(self._gate_files, first.path) or self._root_gate_file
        is_xdist_worker = hasattr(self._config, "workerinput")
        is_one_of_several_processes = self._is_shard or is_xdist_worker
        return {
            "tests": len(tests),
            "uses_fixture": uses_fixture,
            "may_hold_gates": may_hold_gates,
            "gate_file": gate_file.shown if gate_file else None,
            "parameters": [parameters_digest(tests)] if uses_fixture and is_one_of_several_processes else [],
        }


def _has_imported_helpers(test: pytest.Item) -> bool:
    """Return whether a test's module has imported this package, or one of its functions."""
    namespace = vars(test.module) if isinstance(test, pytest.Function) else {}
    origins = [value.__name__ for value in namespace.values() if type(value) is ModuleType]
    origins += [value.__module__ for value in namespace.values() if type(value) is FunctionType]
    return any(str(origin).partition(".")[0] == "pytest_modelgate" for origin in origins)
