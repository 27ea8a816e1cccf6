"""The short summary at the end of pytest's output."""

from __future__ import annotations

from collections.abc import Iterator

from .._text import counted, one_line
from .report import Report, title_of

_MOST_LINES = 10
_COLOURS = {"failed": "red", "warned": "yellow", "accepted": "yellow", "skipped": "yellow"}


def summary_lines(report: Report, page: str | None) -> Iterator[tuple[str, str | None]]:
    """Each line with its colour."""
    others = [f"{count:,} {word}" for word, count in report.tally if word not in ("passed", "failed")]
    if report.close_calls:
        others.append(
            counted(len(report.close_calls), "close call") + (" passed" if "failed" in report.counts else "")
        )
    colour = "red" if not report.passed else "green" if report.checks else "yellow"
    yield report.headline + (f" ({', '.join(others)})" if others else ""), colour
    for status, colour in _COLOURS.items():
        lines = [f"{title_of(check)}: {gate['message']}" for gate, check in report.having(status)]
        yield from _some(status, lines, colour)
    yield from _some("bad input", [error["message"] for error in report.errors], "red")
    unchecked: dict[str, list[str]] = {}
    for gate in report.not_checked:
        unchecked.setdefault(gate["model"], []).append(one_line(gate["name"]))
    lines = [
        f"{model}: {', '.join(names) if len(names) < 9 else counted(len(names), 'gate')}"
        for model, names in unchecked.items()
    ]
    yield from _some("not checked", lines if report.checks else [], "yellow")
    for note in report.baseline_notes:
        yield f"  baseline: {note}", None
    for reason in report.reasons if report.checks else report.problems:
        yield f"  {reason}", "red" if reason in report.problems else None
    if page:
        yield f"report: {page}", None


def _some(word: str, lines: list[str], colour: str) -> Iterator[tuple[str, str]]:
    lines = list(dict.fromkeys(lines))
    for line in lines[:_MOST_LINES]:
        yield f"  {word}: {line}", colour
    if len(lines) > _MOST_LINES:
        yield f"  {word}: and {len(lines) - _MOST_LINES:,} more", colour
