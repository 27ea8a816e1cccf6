"""What ``modelgate compare`` prints: one table, where each candidate got worse, and the verdict."""

from __future__ import annotations

from collections.abc import Sequence

from .._common.text import counted, number_format, one_line, percent, quoted
from .compare import Candidate, MetricChange
from .options import CommandLine

_MOST_MESSAGES = 10  # for one candidate
_NUMBER_COLUMNS = ("baseline", "candidate", "change")


def comparison_text(options: CommandLine, candidates: Sequence[Candidate]) -> str:
    """Return the whole output. ``candidates`` is sorted with the best first, and is not empty."""
    first = candidates[0]
    heading = f"Compared with {one_line(options.baseline)} on {first.check.result.rows_in_words()}."
    if first.positive_class is not None:
        heading += f" The positive class is {quoted(first.positive_class)}."
    # A failure means "proven worse" only under the suggested gates, with their own `if_unsure: pass`.
    asks_for_proof = not options.has_own_gates and options.settings.get("if_unsure", "pass") == "pass"
    verdicts = [_verdict(candidate, asks_for_proof) for candidate in candidates]
    return "\n\n".join(filter(None, [heading, _table(candidates), *verdicts]))


def _table(candidates: Sequence[Candidate]) -> str:
    """Return a line for each metric of each candidate."""
    levels = {change.confidence for candidate in candidates for change in candidate.changes}
    if not levels:  # no metric has a value for both the baseline and a candidate
        return ""
    has_one_level = len(levels) == 1
    interval_heading = f"{percent(min(levels))} interval" if has_one_level else "interval"
    rows = [["file", "metric", *_NUMBER_COLUMNS, interval_heading, ""]]  # the last is for `_word`
    for candidate in candidates:
        for position, change in enumerate(candidate.changes):
            file = one_line(candidate.path) if position == 0 else ""
            rows.append([file, change.title, *_number_cells(change, has_one_level), _word(change)])
    lines = _aligned(rows)
    if len(candidates) > 1:
        # `compare.py` ranks them by the first metric, and divides the rate of false alarms among them.
        lines.append(f"The best comes first. The intervals allow for {len(candidates):,} candidates at once.")
    return "\n".join(lines)


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Return each row as a line, with numbers aligned to the right. The first row has the headings."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        cells = [
            cell.rjust(width) if heading in _NUMBER_COLUMNS else cell.ljust(width)
            for cell, width, heading in zip(row, widths, rows[0], strict=True)
        ]
        lines.append("  ".join(cells).rstrip())
    return lines


def _number_cells(change: MetricChange, is_level_in_heading: bool) -> list[str]:
    """Return the old value, the new one, their difference and its interval."""
    # The old value stands as the limit, so that there are enough digits to tell the two apart.
    show = number_format(change.new, limit=change.old, unit=change.unit, exact_limit=False)

    def signed(amount: float) -> str:
        return f"+{show(amount)}" if amount > 0 else show(amount)

    interval = "none"
    if change.interval:
        level = "" if is_level_in_heading else f" ({percent(change.confidence)})"
        interval = " to ".join(map(signed, change.interval)) + level
    return [show(change.old), show(change.new), signed(change.new - change.old), interval]


def _word(change: MetricChange) -> str:
    """Return what a change amounts to."""
    if change.new == change.old:
        return "the same"
    if change.interval and change.interval[0] <= 0 <= change.interval[1]:
        return "within noise"
    return "better" if (change.new > change.old) == change.greater_is_better else "worse"


def _verdict(candidate: Candidate, asks_for_proof: bool) -> str:
    """Return a candidate's verdict, with the messages of its failed gates, or else of weak and waived ones.

    ``asks_for_proof`` says that the gates fail only on a proven loss.
    """
    result = candidate.check.result
    failed = [gate for gate in result.gates if gate.outcome == "failed"]
    # A weak gate has passed, but the data do not rule out a large loss.
    notable = failed or [gate for gate in result.gates if gate._is_weak or gate.outcome == "waived"]
    if not asks_for_proof:
        gates = counted(len(result.gates), "gate")
        verdict = f"fails {len(failed):,} of {gates}" if failed else "passes its gates"
    elif failed:
        verdict = "is worse than the baseline"
        # After the first failure, only those that the table cannot show get a message: of a slice, of a
        # class, or with no value.
        not_in_table = [
            gate for gate in failed[1:] if gate.slice or gate.label is not None or gate.value is None
        ]
        notable = [failed[0], *not_in_table]
    else:
        # Without an interval, `_word` says "better" by the values alone, which proves no gain.
        gains = [
            change.title for change in candidate.changes if change.interval and _word(change) == "better"
        ]
        verdict = "is not proven worse" + (f", and is better on {', '.join(gains)}" if gains else "")
    lines = list(dict.fromkeys(gate.message for gate in notable))
    if len(lines) > _MOST_MESSAGES:
        lines[_MOST_MESSAGES:] = [f"and {len(lines) - _MOST_MESSAGES:,} more, which --report lists"]
    worse, better = result.broken, result.fixed
    if worse is not None and better is not None and worse.count + better.count > 0:
        lines.append(f"{counted(worse.count, *candidate.row_noun)} got worse, and {better.count:,} better")
    return "\n  ".join([f"{one_line(candidate.path)} {verdict}.", *lines, *candidate.check.warnings])
