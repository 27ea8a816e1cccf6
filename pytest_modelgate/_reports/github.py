"""What GitHub Actions shows on a pull request: annotations and the step summary."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from .._common.text import one_line
from .._records import SourceLine
from .report import Report
from .verdicts import GateVerdict, title_of

_MOST_ANNOTATIONS = 200  # our own cap. GitHub shows only ten errors and ten warnings a step
_STEP_SUMMARY_BYTES = 1024 * 1024  # GitHub's limit for one step
_MESSAGE_ESCAPES = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY_ESCAPES = _MESSAGE_ESCAPES | str.maketrans({":": "%3A", ",": "%2C"})


def annotation_lines(report: Report) -> list[str]:
    """Return the workflow commands that make annotations, or none outside GitHub Actions."""
    if os.environ.get("GITHUB_ACTIONS") != "true":
        return []
    # Errors explain a red run, so the cap must cut warnings first.
    errors_first = sorted(_annotations(report), key=lambda command: not command.startswith("::error"))
    return errors_first[:_MOST_ANNOTATIONS]


def _annotations(report: Report) -> Iterator[str]:
    # Many tests may meet the same bad input. It is told once, at the last of them.
    one_error_per_message = {error["message"]: error for error in report.errors}
    for message, error in one_error_per_message.items():
        yield _command(
            "error", message, **_location(report, error["source_line"]), title="modelgate: bad input"
        )
    for change in report.easier_changes:  # those that make the gates easier, under --modelgate-against
        level = "warning" if report.passed else "error"  # the run can pass only if they were approved
        yield _command(level, change["message"], title=f"modelgate: {change['model']} is held to less")
    for status, level in [("failed", "error"), ("warned", "warning")]:
        for verdict in report.having(status):
            location, title = _location(report, _line_of(verdict)), f"modelgate: {title_of(verdict.check)}"
            yield _command(level, verdict.gate["message"], **location, title=title)
    for weak in report.weak_models:
        location = _location(report, _line_of(weak.verdicts[0]))
        yield _command("warning", weak.message, **location, title=f"modelgate: {weak.title} has weak gates")
    for audit in report.audits:
        # A miss is of the gates as a whole, so it has no line of its own and is put at the first gate's.
        check = audit.checks[0]
        line = _line_of(GateVerdict(check["gates"][0], check)) if check["gates"] else check["source_line"]
        title = f"modelgate: the gates of {audit.title} miss a fault"
        for miss in audit.misses:
            level = "error" if miss["fault"] == "constant" else "warning"  # only that miss fails the run
            yield _command(level, one_line(miss["message"]), **_location(report, line), title=title)


def _line_of(verdict: GateVerdict) -> SourceLine:
    """Return the gate's line in the YAML file, or else that of its test."""
    gate, check = verdict
    return (gate["file"], gate["line"]) if gate["file"] and gate["line"] else check["source_line"]


def _location(report: Report, source_line: SourceLine) -> dict[str, str]:
    """Return an annotation's file and line. GitHub wants the path from the top of its workspace."""
    file, line = source_line
    path, workspace = report.root / file, Path(os.environ.get("GITHUB_WORKSPACE") or report.root)
    if path.is_relative_to(workspace):
        file = path.relative_to(workspace).as_posix()
    return {"file": file, "line": str(line)}


def _command(level: str, message: str, **properties: str) -> str:
    """Return a workflow command, as "::error file=modelgate.yaml,line=4::MESSAGE"."""
    written = ",".join(f"{name}={value.translate(_PROPERTY_ESCAPES)}" for name, value in properties.items())
    return f"::{level} {written}::{message.translate(_MESSAGE_ESCAPES)}"


def append_step_summary(summary: bytes) -> None:
    """Add the Markdown to the step's summary, if GitHub names a file for one."""
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        with open(path, "ab") as file:
            size_so_far = file.tell()
            # GitHub drops a summary that is too large, with whatever else the step wrote.
            if size_so_far + len(summary) < _STEP_SUMMARY_BYTES:
                file.write(b"\n" + summary if size_so_far else summary)
