"""A gate's verdict in words."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from .._measures.combined import FoldMean, Unpaired
from .._measures.labels import LabelMeasure
from .._measures.measure import REFERENCE, Measure, Subject
from .._measures.scores import OrderMeasure
from .._spec.model import Gate
from .._spec.registry import BARE_SCORE, known_metric
from .._summaries.tally import ROWS
from .._text import counted, number_format, one_line, percent, quoted, slice_name
from .findings import Finding

if TYPE_CHECKING:
    from .results import Result

_MOST_LINES = 100
_LEVELS = {
    "min": ("is below the minimum", "meets the minimum"),
    "max": ("is above the maximum", "is within the maximum"),
    "below": ("is not below the limit", "is below the limit"),
}


def gate_title(gate: Gate, average: str | None = None) -> str:
    metric, cutoff = gate.question.metric, gate.question.options.cutoff
    is_own_name = gate.name != metric.name and known_metric(gate.name) is None
    what = metric.name if is_own_name else gate.name
    what = " ".join(filter(None, [average, "absolute" if metric.signed else "", what]))
    at = "" if cutoff is None else f"at cutoff {cutoff:g}"
    if is_own_name:
        return one_line(f"{gate.name} ({f'{what} {at}'.strip()})")
    return one_line(f"{what} ({at})" if at else what)


def whose(subject: Subject) -> str:
    """As in " of class 'cat' in region=north", or nothing for all rows."""
    label = "" if subject.label is None else f" of class {quoted(subject.label)}"
    return label + (f" in {slice_name(subject.slice)}" if subject.slice else "")


def support_text(gate: Gate, subject: Subject) -> str:
    measure, counts = subject.measure, gate.question.metric.support
    if counts == "rarer class":
        return f"{counted(measure.support, 'row')} of the rarer class"
    return counted(measure.support, "row" if measure.average else counts.removesuffix("s"))


def rows_of(measure: Measure) -> int | None:
    if isinstance(measure, Unpaired):
        return rows_of(measure._candidate)
    if isinstance(measure, LabelMeasure):
        return int(measure._whole.class_rows.sum())
    if isinstance(measure, OrderMeasure):
        return int(measure._rows.class_mass[ROWS].sum())
    return None if isinstance(measure, FoldMean) or not measure.support else measure.support


def positives_of(gate: Gate, measure: Measure) -> int | None:
    counts = gate.question.metric.support
    are_counted = counts == "positives" or (counts == "rows" and gate.question.per_class)
    return measure.support if are_counted and not measure.average else None


def full_support_text(gate: Gate, subject: Subject) -> str:
    rows, positives = rows_of(subject.measure), positives_of(gate, subject.measure)
    part = support_text(gate, subject) if positives is None else counted(positives, "positive")
    return part if rows is None else ", ".join(dict.fromkeys([counted(rows, "row"), part]))


def describe(
    gate: Gate, subject: Subject, finding: Finding, level: str, *, needs_proof: bool
) -> tuple[str, str]:
    """The claim and its evidence. ``level`` names the interval, as in '95%'."""
    measure, holds = subject.measure, finding.holds
    show = number_format(finding.value, finding.limit, measure.metric.unit)
    title, interval = gate_title(gate, measure.average), finding.interval
    if gate.rule in _LEVELS:
        claim = (
            f"{title} {show(finding.value)}{whose(subject)} {_LEVELS[gate.rule][holds]} {show(finding.limit)}"
        )
        details = [measure.tally()]
    else:
        if not finding.value and not finding.limit:
            show = number_format(finding.compared[0], unit=measure.metric.unit)
        gap, details = _gap(gate, finding, show)
        claim = f"{title}{whose(subject)} {gap}{_allowance(gate, finding, show)}"
        if finding.value < 0 and interval:  # the words have turned the sign round
            interval = -interval[1], -interval[0]
    if needs_proof and holds and (finding.is_unsure or interval is None):
        claim += ", but if_unsure: fail asks for proof"
    if interval:
        unsure = "unsure: " if finding.is_unsure else ""
        whole = "" if gate.rule in _LEVELS else " for the difference"
        details.append(f"{unsure}{level} interval {show(interval[0])} to {show(interval[1])}{whole}")
    elif needs_proof:
        details.append("no interval can be had")
    if measure.unused_cutoff is not None:
        details.append(f"by y_pred, not by the cutoff {measure.unused_cutoff:g}")
    if gate.line and gate.question.options.pos_label is not None and not measure.average:
        details.append(f"the positive class is {quoted(gate.question.options.pos_label)}")
    for each in finding.extremes or [subject]:
        details.append(each.measure.note())
    if finding.compared and not finding.extremes and (note := measure.note(REFERENCE)) != details[-1]:
        details.append(note and f"on {reference_name(gate)}, {note}")
    return claim, "; ".join(dict.fromkeys(filter(None, details)))


def reference_name(gate: Gate) -> str:
    return "train" if gate.rule == "max_overfit" else "the baseline"


def _gap(gate: Gate, finding: Finding, show: Callable[[float], str]) -> tuple[str, list[str]]:
    reference, value = finding.compared
    plain = number_format(value, reference, gate.question.metric.unit, exact_limit=False)
    size = show(abs(finding.value))
    details = [f"{plain(value)} against {plain(reference)}"]
    if gate.limit.is_share:
        details.append(f"the limit is {percent(gate.limit.amount)} of {plain(abs(reference))}")
    if finding.extremes:
        by = gate.question.scope.by
        best, worst = (
            slice_name({name: (each.slice or {})[name] for name in by}) for each in finding.extremes
        )
        details[0] = f"{plain(value)} in {worst} against {plain(reference)} in {best}"
        return f"differs by {size} between slices", details
    if gate.question.metric is BARE_SCORE:
        return f"differs by {size} between test and train", details
    way = "better" if (finding.value > 0) == (gate.rule == "min_improvement") else "worse"
    versus = "on test {} on train" if gate.rule == "max_overfit" else "{} the baseline"
    return (
        f"is {size} {way} {versus.format('than')}" if finding.value else f"is the same {versus.format('as')}",
        details,
    )


def _allowance(gate: Gate, finding: Finding, show: Callable[[float], str]) -> str:
    holds, limit = finding.holds, show(finding.limit)
    if gate.rule == "min_improvement":
        return f", {'which meets' if holds else 'short of'} the required gain of {limit}"
    if not finding.limit:
        return (
            "" if holds else f", and no {'regression' if gate.rule == 'max_regression' else 'gap'} is allowed"
        )
    if finding.value <= 0:
        return f", where {limit} {'' if finding.extremes else 'worse '}is allowed"
    return f", {'within' if holds else 'more than'} the {limit} allowed"


def failure_text(result: Result) -> str:
    failed = [gate for gate in result.gates if gate.outcome == "failed"]
    name = "@".join(filter(None, [result.model, result.case]))
    rows = "" if result.rows is None else f" ({counted(result.rows, 'row')})"
    head = (
        f"{name + ': ' if name else ''}{len(failed):,} of {counted(len(result.gates), 'gate')} failed{rows}"
    )
    lines = list(
        dict.fromkeys((f"{gate.file}:{gate.line}: " if gate.line else "") + gate.message for gate in failed)
    )
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"and {len(lines) - _MOST_LINES:,} more, which report.json lists"]
    return "\n  ".join([head, *lines])
