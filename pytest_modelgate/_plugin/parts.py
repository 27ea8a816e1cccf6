"""``--modelgate-save``: writes a run's log as one part, which ``--modelgate-merge`` judges later."""

from __future__ import annotations

import gzip
import hashlib
import json
import os
import sys
import time
import zlib
from collections.abc import Generator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypedDict

import pytest

from .._baselines.folder import model_of
from .._common.files import write_atomically
from .._common.text import one_line
from .._reports.origin import Origin
from .._session import Session, shown_path
from .collection import CollectionWatcher
from .made_from import SUFFIX, TreeState, WorkingTree, data_digests, digest_of
from .options import output_paths
from .recorded_checks import LAST_FAILED
from .session_log import Attempt, SessionLog

_VERSION = "version of pytest-modelgate"


class ShardPart(TypedDict):
    """One run's log, and what it depended on."""

    project: dict[str, object]  # see project_state
    tree: TreeState
    gate_files: dict[str, str | None]  # the digest of each YAML file that it read
    data: dict[str, dict[str, str | None]]  # see data_digests, for each model that it checked
    baselines: dict[str, dict[str, object]]  # see baseline_state, for each that its checks used
    is_reviewed: bool  # it ran with --modelgate-against, which the merge must then be given too
    split: tuple[int, int] | None  # pytest-split's --group and --splits, which reveal a missing shard
    saved_at: int  # in nanoseconds since 1970. It orders the parts, so that a test's last attempt counts
    failure: str  # how the run went wrong other than by a failed test, or ""
    to_rerun: list[str]  # the tests that later parts must run to make up for that
    log: SessionLog


def project_state(gate_session: Session, config: pytest.Config) -> dict[str, object]:
    """Return what all parts and their merge must have in common, each under its name in messages."""
    # Node ids are relative to the rootdir, so all parts need the same one. It can shift unnoticed, as pytest
    # takes the DIR of "--flag DIR" for a path of tests when it chooses the rootdir.
    rootdir = os.path.relpath(config.rootpath, gate_session.root)
    return {
        _VERSION: version("pytest-modelgate"),
        "commit": Origin.of(gate_session.root).commit,
        "rootdir, as when a flag's DIR has no = before it": rootdir,
        "--modelgate-data": sorted(config.getoption("modelgate_data")),
    }


def gate_file_digests(gate_session: Session) -> dict[str, str | None]:
    """Return the digest of each YAML file of the run, by its path in messages."""
    return {config.shown: digest_of(config.path) for config in gate_session.configs}


def baseline_state(gate_session: Session, name: str) -> dict[str, object]:
    """Return all that a check's verdict on a stored baseline depends on, beside its predictions.

    Each key is how the merge's message names a difference in it.
    """
    file = f"{name}.json"
    return {
        "--modelgate-update": gate_session.update,
        "--modelgate-accept": model_of(name) in gate_session.accept,
        "the checkout's baseline": digest_of(gate_session.checkout_folder_of(name) / file),
        # These flags decide whether the baseline that is read is the other commit's or the checkout's.
        "--modelgate-against or --modelgate-approved": digest_of(gate_session.folder_to_read(name) / file),
    }


def baselines_used(attempt: Attempt) -> set[str]:
    """Return the names of the stored baselines that a test's checks compared with."""
    return {name for check in attempt["records"]["checks"] if (name := check["stored_baseline"])}


class UnreadablePartError(Exception):
    """A part cannot be used. The message is worded to follow the file's name, as in "is damaged"."""


def part_as_bytes(part: ShardPart) -> bytes:
    """Return a part's file: JSON in gzip, with a digest of its own content."""
    digest = hashlib.sha256(json.dumps(part).encode()).hexdigest()
    return gzip.compress(json.dumps({**part, "sha256": digest}).encode(), compresslevel=3)


def read_part(path: Path) -> ShardPart:
    """Return the part in a file, if it is just as this version of the plugin wrote it."""
    try:
        content = json.loads(gzip.decompress(path.read_bytes()))
        saved_version = content["project"][_VERSION]
    except (OSError, EOFError, zlib.error, ValueError, RecursionError) as error:
        raise UnreadablePartError(f"is damaged ({one_line(error)})") from None
    except (KeyError, TypeError):
        raise UnreadablePartError("is damaged (it lacks the fields of a part)") from None
    if saved_version != version("pytest-modelgate"):
        raise UnreadablePartError(f"was saved with another {_VERSION}")
    saved_digest = content.pop("sha256", None)
    if saved_digest != hashlib.sha256(json.dumps(content).encode()).hexdigest():
        raise UnreadablePartError("is damaged (it does not match its digest)")
    part: ShardPart = content
    return part


class PartWriter:
    """Stands in for the controller in a run that is one part. It judges nothing and writes no report."""

    def __init__(
        self,
        gate_session: Session,
        config: pytest.Config,
        folder: Path,
        log: SessionLog,
        collection: CollectionWatcher,
    ) -> None:
        self._gate_session, self._log, self._collection = gate_session, log, collection
        # The random digits keep apart the files of shards that start in the same second.
        self._path = folder / f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.urandom(6).hex()}{SUFFIX}"
        # Taken now, as a commit or an edit may come during a long run.
        self._project = project_state(gate_session, config)
        self._gate_files = gate_file_digests(gate_session)
        self._tree = WorkingTree(gate_session, [folder, *output_paths(config)])
        self._data: dict[str, dict[str, str | None]] = {}
        self._selected: list[str] = []  # the node ids of the tests that this run is to run

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._selected = [item.nodeid for item in session.items]

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        self._selected = list(ids)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Take the digests of a model's data files after its first check.

        That cannot be done at the start of the run, as a test may write those files.
        """
        attempt = self._log["attempts"].get(report.nodeid)
        if report.when != "teardown" or attempt is None:
            return
        checked = {model for check in attempt["records"]["checks"] if (model := check["model"])}
        for gate_file in self._gate_session.configs:
            for model in (checked & gate_file.models.keys()) - self._data.keys():
                self._data[model] = data_digests(gate_file, model)

    def pytest_terminal_summary(self, terminalreporter: Any, config: pytest.Config) -> None:
        folder = shown_path(self._path.parent, config.invocation_params.dir)
        terminalreporter.section("modelgate")
        terminalreporter.write_line(f"This run is one part. For the verdict, run --modelgate-merge={folder}")

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None]:
        """Write the part last of all, as other plugins may change the exit status."""
        yield
        if session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:  # there may be more shards than tests
            session.exitstatus = pytest.ExitCode.OK
        part = self._part(session)
        if part["to_rerun"] and (cache := getattr(session.config, "cache", None)):  # so that --lf resumes
            cache.set(LAST_FAILED, cache.get(LAST_FAILED, {}) | dict.fromkeys(part["to_rerun"], True))
        try:
            _make_folder(self._path.parent)
            write_atomically(self._path, part_as_bytes(part))
        except OSError as error:
            print(f"modelgate: the part could not be saved: {one_line(error)}", file=sys.stderr)
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def _part(self, session: pytest.Session) -> ShardPart:
        attempts = {key: attempt for key, attempt in self._log["attempts"].items() if attempt["has_ended"]}
        ended_tests = {attempt["test"] for attempt in attempts.values()}

        # An exit status that a failed test explains needs no mention, as the merge reports that test.
        explained = [pytest.ExitCode.OK]
        if any(attempt["outcome"] == "failed" for attempt in attempts.values()):
            # Under xdist, -x ends the run with INTERRUPTED.
            explained += [pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.INTERRUPTED]
        to_rerun = [test for test in self._selected if test not in ended_tests]
        failure = ""
        if to_rerun:
            failure = "stopped before its last test"
        elif session.exitstatus not in explained:
            failure = f"ended with exit status {int(session.exitstatus)}"
            to_rerun = self._selected  # no one test is to blame, so only running them all makes up for it

        used = {name for attempt in attempts.values() for name in baselines_used(attempt)}
        # The options of pytest-split, if it is installed.
        group, splits = (session.config.getoption(name, None) for name in ("group", "splits"))
        return {
            "project": self._project,
            "tree": self._tree.state_with_outputs(),
            "gate_files": self._gate_files,
            "data": self._data,
            "baselines": {name: baseline_state(self._gate_session, name) for name in used},
            "is_reviewed": bool(session.config.getoption("modelgate_against")),
            "split": (group, splits) if group and splits else None,
            "saved_at": time.time_ns(),
            "failure": failure,
            "to_rerun": to_rerun,
            # The merge learns of an early stop from "failure", which a later part can make up for.
            "log": {"attempts": attempts, "collected": self._collection.collected, "is_cut_short": False},
        }


def _make_folder(folder: Path) -> None:
    """Make the folder of parts, and keep them out of git, since they hold every recorded row."""
    folder.mkdir(parents=True, exist_ok=True)
    ignore_file = folder / ".gitignore"
    if not ignore_file.exists():  # it hides nothing else, as the folder may have other uses
        write_atomically(ignore_file, f"*{SUFFIX}\n/.gitignore\n".encode())
