"""``--modelgate-merge``: joins the saved parts into the log of one whole run, and names what is amiss.

A *part* is the file that one shard's run wrote under ``--modelgate-save``.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import pytest

from .._common.text import counted, listed
from .._session import Session, shown_path
from .collection import Collected, CollectedFunction, function_of, joined
from .made_from import SUFFIX, WorkingTree, data_digests
from .options import output_paths
from .parts import (
    ShardPart,
    UnreadablePartError,
    baseline_state,
    baselines_used,
    gate_file_digests,
    project_state,
    read_part,
)
from .recorded_checks import report_as_test
from .selection import find_test_files, is_collected
from .session_log import Attempt, SessionLog, has_records

_SAVE_AGAIN = "Delete it, and save it again."


class _SavedAttempt(NamedTuple):
    """An attempt at a test, and the part that holds it."""

    part_name: str  # its path, as messages show it
    attempt: Attempt


class Merge:
    """Takes the place of pytest's collection and tests. The controller then judges the log as usual."""

    def __init__(self, gate_session: Session, config: pytest.Config, folder: Path, log: SessionLog) -> None:
        self._gate_session, self._folder, self._log = gate_session, folder, log
        self._project = project_state(gate_session, config)
        self._tree = WorkingTree(gate_session, [folder, *output_paths(config)])
        self._data: dict[str, dict[str, str | None]] = {}  # the cache of `_data_of`: model -> file -> digest
        self.problems: list[str] = []  # what is amiss with the parts, for the controller to report

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self) -> bool:
        return True  # the first result ends this hook, so pytest collects nothing

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        """Fill the log from the parts, note their problems, and report their failed tests to pytest."""
        parts = self._read_parts(session.config)
        latest = _latest_attempts(parts)
        attempts = {key: saved.attempt for key, saved in latest.items()}
        logs = [part["log"] for part in parts.values()]
        collected = joined([log["collected"] for log in logs if log["collected"] is not None])
        collected["is_filtered"] = False  # between them, the parts answer for every test

        baseline_problems = self._baseline_problems(parts, list(latest.values()))
        self.problems += dict.fromkeys(baseline_problems)  # without repeats
        self.problems += _failed_parts(parts)
        self.problems += _coverage_problems(
            list(attempts.values()), collected["functions"], lacks_a_group=_lacks_a_group(parts)
        )
        if parts:  # with none, this would name every test file, and _read_parts has already given the cause
            self.problems += _unopened_problems(session, collected)

        if terminal := session.config.pluginmanager.get_plugin("terminalreporter"):
            terminal.write_line(f"merged {counted(len(parts), 'part')} with {counted(len(attempts), 'test')}")
        session.testscollected = len(attempts)
        for part_name, attempt in latest.values():
            if attempt["outcome"] == "failed":
                _report_failure(session, attempt, part_name)
        # Last, so as to replace what the session's logger has made of the failures just reported.
        self._log["attempts"], self._log["collected"] = attempts, collected
        return True

    def _read_parts(self, config: pytest.Config) -> dict[str, ShardPart]:
        """Return this checkout's parts by name, oldest first. Note a problem for any other part."""
        readable = {}
        for path in sorted(self._folder.rglob(f"*{SUFFIX}")):
            try:
                readable[shown_path(path)] = read_part(path)
            except UnreadablePartError as error:
                self.problems.append(f"{shown_path(path)} {error}. {_SAVE_AGAIN}")

        outputs = {file for part in readable.values() for file in part["tree"]["outputs"]}
        parts = {}
        for name, part in readable.items():
            # Without git this run knows no commit. It adopts a part's, so that the parts must at least agree.
            self._project["commit"] = self._project["commit"] or part["project"]["commit"]
            if why := self._why_foreign(part, outputs):
                self.problems.append(f"{name} {why}")
            else:
                parts[name] = part
        if not (parts or self.problems):
            self.problems.append(
                f"there is no part in {shown_path(self._folder)}. Write some there with --modelgate-save."
            )
        # The other way round, `_baseline_problems` notices a part that read another baseline.
        if not config.getoption("modelgate_against") and any(part["is_reviewed"] for part in parts.values()):
            self.problems.append("the parts were saved with --modelgate-against. Give it to the merge too.")
        return dict(sorted(parts.items(), key=lambda named: named[1]["saved_at"]))

    def _why_foreign(self, part: ShardPart, outputs: Collection[str]) -> str:
        """Return why a part does not belong to this checkout, in words that follow its name, or else "".

        ``outputs`` are the files that any part's run wrote, which do not count as differences.
        """
        for key, value in self._project.items():
            if part["project"][key] != value:
                return f"was saved with another {key}. {_SAVE_AGAIN}"

        gate_files = gate_file_digests(self._gate_session)
        for file, digest in part["gate_files"].items():
            if file not in gate_files:
                return f"was saved with {file}, which this run does not read. Give the merge its folder too."
            if digest != gate_files[file]:
                return f"was saved with another YAML file, as {file} has changed. {_SAVE_AGAIN}"

        for model, saved in part["data"].items():
            now = self._data_of(model)
            if files := sorted(file for file in saved | now if saved.get(file) != now.get(file)):
                return (
                    f"was saved with other data for {model}, in {listed(files)}. "
                    "Give the merge the same files, or delete the part and save it again."
                )

        if files := self._tree.differences(part["tree"], outputs):
            return (
                f"was saved from another working tree, which differs in {listed(files)}. {_SAVE_AGAIN} "
                "If no test depends on such a file, have git ignore it."
            )
        return ""

    def _data_of(self, model: str) -> dict[str, str | None]:
        """Return the digests of a model's files here. They are read once, for all parts."""
        if model not in self._data:
            gate_file = self._gate_session.config_of(model)
            assert gate_file is not None  # _why_foreign has found that this run reads the part's YAML files
            self._data[model] = data_digests(gate_file, model)
        return self._data[model]

    def _baseline_problems(
        self, parts: Mapping[str, ShardPart], attempts: Sequence[_SavedAttempt]
    ) -> Iterator[str]:
        """Yield a message for each part that used a baseline with other flags or files than this run."""
        used = {(name, baseline) for name, attempt in attempts for baseline in baselines_used(attempt)}
        for name, baseline in sorted(used):
            saved = parts[name]["baselines"][baseline]
            now = baseline_state(self._gate_session, baseline)
            if differences := [key for key in now if saved[key] != now[key]]:
                yield (
                    f"{name} checked {baseline}, and differs from this run in {differences[0]}. "
                    "Give the parts and the merge the same flags and baselines."
                )


def _report_failure(session: pytest.Session, attempt: Attempt, part_name: str) -> None:
    """Tell pytest of a test that failed in a part. Its traceback stayed in that run's log."""
    gates = [gate for check in attempt["records"]["checks"] for gate in check["gates"]]
    lines = [gate["message"] for gate in gates if gate["outcome"] == "failed"]
    lines.append(f"It failed in the run that saved {part_name}. See that run's log.")
    report_as_test(session, attempt["test"], (attempt["file"], attempt["line"]), "\n".join(lines))


def _latest_attempts(parts: Mapping[str, ShardPart]) -> dict[str, _SavedAttempt]:
    """Return each test's last attempt, from parts that come oldest first.

    The keys are the log's: a node id and, under ``--dist=each``, a worker.
    A skip does not undo a test that ran.
    """
    latest: dict[str, _SavedAttempt] = {}
    for name, part in parts.items():
        for key, attempt in part["log"]["attempts"].items():
            if attempt["outcome"] != "skipped" or key not in latest:
                latest[key] = _SavedAttempt(name, attempt)
    return latest


def _failed_parts(parts: Mapping[str, ShardPart]) -> Iterator[str]:
    """Yield a message for each part whose run went wrong, unless later parts have made up for it.

    ``parts`` come oldest first.
    """
    run_later: set[str] = set()  # the tests of the parts that were saved after the current one
    for name, part in reversed(list(parts.items())):
        # A run that went wrong with no test selected has none to rerun, so nothing makes up for it.
        is_made_up_for = part["to_rerun"] and run_later.issuperset(part["to_rerun"])
        if part["failure"] and not is_made_up_for:
            remedy = (
                "Run it again, or resume it with --lf" if part["to_rerun"] else "Mend that, and delete it"
            )
            yield f"the run that saved {name} {part['failure']}. {remedy}."
        run_later.update(attempt["test"] for attempt in part["log"]["attempts"].values())


def _lacks_a_group(parts: Mapping[str, ShardPart]) -> bool:
    """Return whether the parts come from pytest-split, and one of its groups saved none."""
    splits = [part["split"] for part in parts.values() if part["split"] is not None]
    saved = {(group, group_count) for group, group_count in splits}  # as tuples, since JSON gives lists
    expected = {(group, group_count) for _, group_count in saved for group in range(1, group_count + 1)}
    return not expected.issubset(saved)


def _coverage_problems(
    attempts: Sequence[Attempt], functions: Mapping[str, CollectedFunction], *, lacks_a_group: bool
) -> Iterator[str]:
    """Yield a message if no part ran some test of gates, or if the parts did not have the same tests.

    With ``lacks_a_group``, a whole shard is known to be missing, so every test counts, with gates or not.
    """
    tests = {attempt["test"] for attempt in attempts}  # under --dist=each, a test has one attempt per worker
    ran = Counter(map(function_of, tests))
    with_gates = {function_of(attempt["test"]) for attempt in attempts if has_records(attempt)}
    missing = [
        name
        for name, entry in functions.items()
        if ran[name] < entry["tests"] and (entry["may_hold_gates"] or name in with_gates or lacks_a_group)
    ]
    if missing:
        yield (
            f"no part ran some tests of {listed(sorted(missing))}. "
            "Fetch the part that is missing, or run them with --modelgate-save."
        )
    # `tests` is the most that any one part collected. If more ran, the parts did not collect the same ones.
    if surplus := [name for name, entry in functions.items() if ran[name] > entry["tests"]]:
        yield (
            f"the parts collected different tests of {listed(sorted(surplus))}, so a missing one would go "
            "unseen. Delete stale parts, and let every shard collect all tests and deselect the others'."
        )


def _unopened_problems(session: pytest.Session, collected: Collected) -> Iterator[str]:
    """Yield a message if no part looked into some test file or class, which may hold gates."""
    is_opened = collected["is_opened"]
    unopened = {name for name in is_opened if "::" in name and not is_opened[name]}  # the classes
    for file, start in find_test_files(session):
        node_id = PurePosixPath(pytest.Module.from_parent(session, path=file).nodeid)
        # A folder counts as opened if its conftest.py skipped it, which accounts for the files in it.
        is_covered = any(is_opened.get(str(name)) for name in (node_id, *node_id.parents))
        if not is_covered and is_collected(session, file, start):
            unopened.add(str(node_id))
    if unopened:
        yield (
            f"no part ran the tests of {listed(sorted(unopened))}. Fetch the part that is missing. "
            "To leave a file or folder out, give the merge --ignore=PATH, or the paths that the shards cover."
        )
