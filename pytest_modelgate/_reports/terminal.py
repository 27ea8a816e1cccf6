"""The short summary at the end of pytest's output."""

from __future__ import annotations

from collections.abc import Iterator

from .._records import ChangeRecord
from .._text import counted, one_line
from .report import Report, title_of, worst_first

_MOST_LINES = 10
_COLOURS = {"failed": "red", **dict.fromkeys(["warned", "waived", "accepted", "skipped"], "yellow")}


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
        lines = [
            f"{title_of(check)}: {gate['message']}" for gate, check in worst_first(report.having(status))
        ]
        yield from _some(status, lines, colour)
    yield from _some("bad input", [error["message"] for error in report.errors], "red")
    yield from _some("easier", _changes(report.easier_changes), "yellow" if report.passed else "red")
    yield from _some("changed", _changes(report.other_changes), None)
    yield from _some("warning", list(map(one_line, report.warnings)), "yellow")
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


def _changes(changes: list[ChangeRecord]) -> list[str]:
    return [one_line(f"{change['model']}: {change['message']}") for change in changes]


def _some(word: str, lines: list[str], colour: str | None) -> Iterator[tuple[str, str | None]]:
    lines = list(dict.fromkeys(lines))
    for line in lines[:_MOST_LINES]:
        yield f"  {word}: {line}", colour
    if len(lines) > _MOST_LINES:
        yield f"  {word}: and {len(lines) - _MOST_LINES:,} more", colour
