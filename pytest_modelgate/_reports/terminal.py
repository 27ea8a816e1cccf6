"""The short summary at the end of pytest's output."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from .._common.text import counted, one_line
from .._records import ChangeRecord
from .blind_spots import Audit, audit_outcome
from .report import Report
from .verdicts import merge_same_cause, title_of, worst_first

_MOST_LINES = 10
_MOST_NAMES = 8
# The statuses whose gates are listed, in the order of their lines: see `GateVerdict.status`.
# A gate that is broken under xfail is left to pytest's own summary.
_STATUS_COLOURS = {"failed": "red", **dict.fromkeys(["warned", "waived", "accepted", "skipped"], "yellow")}
_AUDIT_COLOURS = {"missed": "yellow", "not audited": "yellow", "caught": None}


def summary_lines(report: Report, page: str | None) -> Iterator[tuple[str, str | None]]:
    """Yield each line with its colour. ``page`` is the path of the HTML report, if it was written."""
    yield _headline(report)
    # A run with no check gives only its problems: the reasons that fail it though no test did.
    reasons = report.reasons if report.checks else report.problems
    reason_lines = [(f"  {reason}", "red" if reason in report.problems else None) for reason in reasons]
    # The reasons come last. But with easier gates they say what the reviewer must do, and so come first.
    if report.easier_changes:
        yield from reason_lines
    for status, colour in _STATUS_COLOURS.items():
        verdicts = worst_first(merge_same_cause(report.having(status)))
        gate_lines = [f"{title_of(check)}: {gate['message']}" for gate, check in verdicts]
        yield from _first_few(status, gate_lines, colour)
    yield from _first_few("weak", [f"{weak.title}: {weak.message}" for weak in report.weak_models], "yellow")
    yield from _first_few("bad input", [error["message"] for error in report.errors], "red")
    yield from _first_few("easier", _changes(report.easier_changes), "yellow" if report.passed else "red")
    yield from _first_few("changed", _changes(report.other_changes), None)
    yield from _first_few("warning", list(map(one_line, report.warnings)), "yellow")
    if report.checks:  # without any check, this would list every gate of the YAML file
        yield from _first_few("not checked", _unchecked(report), "yellow")
    yield from _audit_lines(report.audits)
    for note in report.baseline_notes:
        yield f"  baseline: {note}", None
    if not report.easier_changes:
        yield from reason_lines
    if page:
        yield f"report: {page}", None


def _headline(report: Report) -> tuple[str, str]:
    """Return the verdict, with the counts that it leaves out in brackets, and its colour."""
    notes = [f"{count:,} {word}" for word, count in report.tally if word not in ("passed", "failed")]
    if report.dips and not report.passed:  # the headline of a green run counts them
        notes.append(f"{len(report.dips):,} within noise")
    if report.close_calls:
        close_calls = counted(len(report.close_calls), "close call")
        # After "2 of 9 gates failed", a bare "1 close call" would read as one of the failures.
        headline_counts_failures = "failed" in report.counts
        notes.append(f"{close_calls} passed" if headline_counts_failures else close_calls)
    line = f"{report.headline} ({', '.join(notes)})" if notes else report.headline
    if not report.passed:
        return line, "red"
    return line, "green" if report.checks else "yellow"


def _audit_lines(audits: Sequence[Audit]) -> Iterator[tuple[str, str | None]]:
    """Yield a heading for each of the first audits, and under it a line for each fault."""
    for audit in audits[:_MOST_LINES]:
        yield f"  audit: {audit.title}: {audit.summary}", "yellow" if audit.misses else None
        for record in audit.records:
            outcome = audit_outcome(record)
            yield f"    {outcome}: {one_line(record['message'])}", _AUDIT_COLOURS[outcome]
    if rest := audits[_MOST_LINES:]:
        with_misses = sum(bool(audit.misses) for audit in rest)
        yield f"  audit: and {len(rest):,} more, {with_misses:,} of them with a miss", None


def _unchecked(report: Report) -> list[str]:
    """Return a line for each model with unchecked gates, which names them or counts them."""
    lines = []
    for model, gates in report.unchecked_by_model.items():
        names = ", ".join(one_line(gate["name"]) for gate in gates)
        lines.append(f"{model}: {names if len(gates) <= _MOST_NAMES else counted(len(gates), 'gate')}")
    return lines


def _changes(changes: list[ChangeRecord]) -> list[str]:
    return [one_line(f"{change['model']}: {change['message']}") for change in changes]


def _first_few(label: str, lines: list[str], colour: str | None) -> Iterator[tuple[str, str | None]]:
    """Yield the first distinct lines, each after the label, and then a count of the rest."""
    lines = list(dict.fromkeys(lines))
    for line in lines[:_MOST_LINES]:
        yield f"  {label}: {line}", colour
    if len(lines) > _MOST_LINES:
        yield f"  {label}: and {len(lines) - _MOST_LINES:,} more", colour
