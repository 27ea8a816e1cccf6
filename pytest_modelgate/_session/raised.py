"""Tracks the errors of gates, so that one in a thread, an asyncio task or a child process fails its test."""

from __future__ import annotations

import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, Any

from .._common.errors import BrokenGatesError
from . import current_recorder, current_session

if TYPE_CHECKING:
    from .._records import CheckRecord, SourceLine

_OUR_PACKAGE = __name__.partition(".")[0]
# The environment variable with the path of a file, to which a child process appends its uncaught error.
# A spawned child inherits nothing but the environment.
CHILD_LOG = "_MODELGATE_CHILD_LOG"
# The standard modules that run a user's function and catch whatever it raises.
# An error that was last caught in one of them has escaped the user's code.
RUNNERS = (
    "threading",
    "concurrent.futures.thread",
    "multiprocessing.pool",
    "multiprocessing.process",
    "asyncio.events",
)


@dataclass
class RaisedError:
    """An error that left one of the public functions."""

    error: Exception
    source_line: SourceLine | None  # the user's line that made the call
    task: Any  # the asyncio task that it was raised in, if any

    @property
    def is_uncaught(self) -> bool:
        """Whether it ended a thread, a task or a process, where pytest would at most warn."""
        # asyncio has no public way to ask whether a task's exception was ever fetched.
        # `_log_traceback` is true until it is fetched.
        if getattr(self.task, "_log_traceback", False) and self.task._exception is self.error:
            return True
        return self.catcher in RUNNERS

    @property
    def catcher(self) -> str | None:
        """The module that caught it last, which is where its traceback starts."""
        traceback = self.error.__traceback__
        return traceback.tb_frame.f_globals.get("__name__") if traceback else None


def note_raised(error: Exception) -> None:
    """Record an error in the running test, and give its failed checks the user's calling line.

    GitHub's annotations point at that line, unless the gate has one in the YAML file.
    """
    raised = RaisedError(error, _calling_line(), _current_task())
    recorder = current_recorder()
    checks = recorder.checks if recorder and isinstance(error, BrokenGatesError) else []
    # A failed check that already has its line belongs to an earlier error.
    failed_checks = [check for check in checks if not check["passed"] and "source_line" not in check]
    if raised.source_line:
        for check in failed_checks:
            check["source_line"] = raised.source_line
    if recorder:
        recorder.raised.append(raised)
    multiprocessing = sys.modules.get("multiprocessing")
    is_in_child_process = multiprocessing and multiprocessing.parent_process()
    if is_in_child_process and (log := os.environ.get(CHILD_LOG)):
        from multiprocessing.util import Finalize

        # Whether anything catches the error is known only later. This runs as the child process exits.
        # A finalizer does so only if it has an `exitpriority`, whatever its value.
        Finalize(None, _log_if_uncaught, (raised, failed_checks, log), exitpriority=0)


def _log_if_uncaught(raised: RaisedError, checks: list[CheckRecord], log: str) -> None:
    """As a child process exits, append the error to the log if nothing caught it."""
    # A pool of processes sends the error to the parent, where the test may fetch it and handle it.
    is_handed_to_parent = raised.catcher == "multiprocessing.pool"
    if raised.is_uncaught and not is_handed_to_parent:
        with open(log, "ab", buffering=0) as file:  # one write, as several children may share the log
            file.write(json.dumps([str(raised.error), checks]).encode() + b"\n")


def uncaught_in_children(log: Path) -> list[tuple[str, list[CheckRecord]]]:
    """Return each child's error message with its failed checks, and delete the log.

    Only a forked child has checks, since a spawned one has no recorder.
    """
    if not log.exists():
        return []
    lines = log.read_bytes().splitlines()
    log.unlink()
    return [tuple(json.loads(line)) for line in lines]


def _current_task() -> object:
    """Return the running asyncio task or None, without importing asyncio."""
    asyncio = sys.modules.get("asyncio")
    return asyncio.current_task() if asyncio and asyncio._get_running_loop() else None


def _calling_line() -> SourceLine | None:
    """Return the file and line of the innermost call in the user's own project."""
    session = current_session()
    frame: FrameType | None = sys._getframe()
    while session and frame:
        file = Path(frame.f_code.co_filename)
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        is_library = package in (_OUR_PACKAGE, *sys.stdlib_module_names) or "site-packages" in file.parts
        is_in_project = file.is_relative_to(session.root) and not is_library
        # A user's own helper may hide its frame from pytest. The line that called the helper then counts.
        if is_in_project and not frame.f_locals.get("__tracebackhide__"):
            return str(file), frame.f_lineno
        frame = frame.f_back
    return None
