"""What GitHub Actions shows on a pull request: annotations and the step summary."""

from __future__ import annotations

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from .._records import Place
from .report import Report, title_of

_MOST_ANNOTATIONS = 200
_STEP_SUMMARY_BYTES = 1024 * 1024
_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY = _MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def _is_github() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def annotation_lines(report: Report) -> list[str]:
    return list(islice(_annotations(report), _MOST_ANNOTATIONS)) if _is_github() else []


def _annotations(report: Report) -> Iterator[str]:
    def command(level: str, place: Place, title: str, message: str) -> str:
        path, workspace = report.root / place[0], Path(os.environ.get("GITHUB_WORKSPACE") or report.root)
        file = path.relative_to(workspace).as_posix() if path.is_relative_to(workspace) else place[0]
        properties = f"file={file.translate(_PROPERTY)},line={place[1]},title={title.translate(_PROPERTY)}"
        return f"::{level} {properties}::{message.translate(_MESSAGE)}"

    for message, error in {error["message"]: error for error in report.errors}.items():
        yield command("error", error["place"], "modelgate: bad input", message)
    for change in report.easier_changes:
        title = f"modelgate: {change['model']} is held to less".translate(_PROPERTY)
        level = "warning" if report.passed else "error"
        yield f"::{level} title={title}::{change['message'].translate(_MESSAGE)}"
    for status, level in [("failed", "error"), ("warned", "warning")]:
        for gate, check in report.having(status):
            place = (gate["file"], gate["line"]) if gate["file"] and gate["line"] else check["place"]
            yield command(level, place, f"modelgate: {title_of(check)}", gate["message"])


def append_step_summary(summary: bytes) -> None:
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        with open(path, "ab") as file:
            # GitHub drops a summary that is too large, with whatever else the step wrote.
            if file.tell() + len(summary) < _STEP_SUMMARY_BYTES:
                file.write(b"\n" + summary if file.tell() else summary)
