"""A gate's verdict in words."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from .._common.text import counted, difference_unit, number_format, one_line, percent
from .._metrics.base import Metric, OperatingPoint, Options
from .._metrics.catalogue import UNNAMED_SCORE
from .._spec.model import Gate
from .findings import Finding

if TYPE_CHECKING:
    from .results import GateResult, Result

_MOST_LINES = 100

_NAMED_OPTIONS = ("iou", "area", "k", "beta", "weights", "n_features", "quantile", "tokenize")


def option_words(metric: Metric, options: Options) -> str:
    """Return the options that tell two gates on one metric apart, as in "at iou=0.5, k=10", if any."""
    given, effective = options.given(), metric.effective_options(options)
    if metric.uses == "values":
        effective.discard("quantile")  # it stands before a value's name, as in "90% quantile latency"
    names = [name for name in _NAMED_OPTIONS if name in given and name in effective]
    settings = [f"{name}={given[name]}".removesuffix(".0") for name in names]
    return f"at {', '.join(settings)}" if settings else ""


def gate_title(gate: Gate, options: Options, average: str | None = None) -> str:
    """Return a gate's name in messages, as in 'macro f1 (at cutoff 0.5)'.

    ``average`` is what stands before the metric's name, such as "macro" or "90% quantile".
    """
    metric, cutoff = gate.query.metric, options.cutoff
    # A gate without a name of its own is named after its metric, perhaps by an alias, which is kept.
    metric_name = metric.name if gate.has_own_name else gate.name
    absolute = "absolute" if metric.gates_absolute_value else None
    what = " ".join(filter(None, [average, absolute, metric_name]))
    at = [words] if (words := option_words(metric, options)) else []
    if cutoff is not None:
        at.append(f"at {cutoff}" if isinstance(cutoff, OperatingPoint) else f"at cutoff {cutoff:g}")
    if gate.has_own_name:
        return one_line(f"{gate.name} ({' '.join([what, *at])})")
    return one_line(f"{what} ({' '.join(at)})" if at else what)


def counts_plain_rows(metric: Metric, is_averaged: bool) -> bool:
    """Return whether ``min_rows`` counts all of a segment's rows, and not only its positives or the like.

    ``is_averaged`` says that the value is an average over classes, which has no one class of positives.
    """
    return metric.support != "rarer class" and (is_averaged or metric.support == "rows")


def support_text(metric: Metric, support: int, is_averaged: bool) -> str:
    """Return a count of what ``min_rows`` counts, as in '31 positives'."""
    if counts_plain_rows(metric, is_averaged):
        return counted(support, "row")
    if metric.support == "rarer class":
        return f"{counted(support, 'row')} of the rarer class"
    # The metric reads a task's arrays, where a row has many entities, pixels or boxes but counts once.
    if metric.inputs:
        return f"{counted(support, 'row')} with the class"
    return counted(support, metric.support.removesuffix("s"))


def left_open_text(metric: Metric, finding: Finding) -> str:
    """Return the largest loss that the data do not rule out, as "could be up to 0.031 worse (13%)".

    Return "" if they rule out any loss, or if there is no interval. The finding must be a loss, so that more
    is worse. The percentage is of the baseline's value, like that of a limit such as "2%".
    """
    if finding.interval is None or (worst_loss := finding.interval[1]) <= 0:
        return ""
    amount = number_format(worst_loss, unit=difference_unit(metric.unit))(worst_loss)
    baseline, _ = finding.compared
    if baseline == 0:
        return f"could be up to {amount} worse"
    percentage = 100 * worst_loss / abs(baseline)
    digits = ",.0f" if percentage >= 10 else ".2g"
    return f"could be up to {amount} worse ({percentage:{digits}}%)"


def describe(
    gate: Gate,
    title: str,
    subject: str,
    finding: Finding,
    level: str,
    if_unsure: str | None,
    extremes: Sequence[str] = (),
) -> tuple[str, list[str], str]:
    """Return the parts of a message: the claim, what was compared, and the interval.

    ``subject`` names the slice and class with a space in front, as in ' in region=north', or is empty.
    ``level`` is the interval's confidence, as in '95%'. For a gap between slices, ``extremes`` names the best
    and the worst.
    """
    rule, metric, interval = gate.rule, gate.query.metric, finding.interval
    needs_proof = if_unsure == "fail"
    unit = difference_unit(metric.unit) if rule.against else metric.unit
    show = number_format(finding.value, finding.limit, unit)
    details: list[str] = []
    if rule.is_fixed:
        if_broken, if_met = rule.verdicts
        verdict = if_met if finding.holds else if_broken
        claim = f"{title} {show(finding.value)}{subject} {verdict} {show(finding.limit)}"
    else:
        if finding.value == 0 and finding.limit == 0:  # zeros give no scale, so the reference's value does
            reference, _ = finding.compared
            show = number_format(reference, unit=unit)
        gap, details = _gap(gate, finding, show, extremes)
        allowance = _allowance(gate, finding, show, unsure_passes=if_unsure == "pass")
        claim = f"{title}{subject} {gap}{allowance}"
        # The claim calls a loss of -0.02 "0.02 better", so the interval changes its sign too.
        if finding.value < 0 and interval:
            interval = -interval[1], -interval[0]
    if needs_proof and finding.holds and (finding.is_unsure or interval is None):
        claim += ", but if_unsure: fail asks for proof"
    if interval is None:
        return claim, details, "no interval can be had" if needs_proof else ""
    unsure = "unsure: " if finding.is_unsure else ""
    of_what = " for the difference" if rule.against else ""
    return claim, details, f"{unsure}{level} interval {show(interval[0])} to {show(interval[1])}{of_what}"


def _gap(
    gate: Gate, finding: Finding, show: Callable[[float], str], extremes: Sequence[str]
) -> tuple[str, list[str]]:
    """Return a difference in words, as in 'is 0.02 worse than the baseline', and the numbers compared."""
    reference, value = finding.compared
    plain = number_format(value, reference, gate.query.metric.unit, exact_limit=False)
    size, details = show(abs(finding.value)), [f"{plain(value)} against {plain(reference)}"]
    if gate.limit.is_share:
        details.append(f"the limit is {percent(gate.limit.amount)} of {plain(abs(reference))}")
    if extremes:
        best_slice, worst_slice = extremes
        details[0] = f"{plain(value)} in {worst_slice} against {plain(reference)} in {best_slice}"
        return f"differs by {size} between slices", details
    if gate.query.metric is UNNAMED_SCORE:  # two plain numbers, of which the better way is unknown
        return f"differs by {size} between test and train", details
    if finding.value == 0:
        return f"is the same {gate.rule.versus.format('as')}", details
    gain = finding.value if gate.rule.is_gain else -finding.value  # the other rules measure a loss
    way = "better" if gain > 0 else "worse"
    with_earlier = ", counting earlier updates" if finding.includes_earlier_losses else ""
    if finding.includes_earlier_losses:
        details[0] = f"today {details[0]} before those updates"
    return f"is {size} {way} {gate.rule.versus.format('than')}{with_earlier}", details


def _allowance(gate: Gate, finding: Finding, show: Callable[[float], str], unsure_passes: bool) -> str:
    """Return the clause that sets a difference against its limit."""
    rule, holds, limit = gate.rule, finding.holds, show(finding.limit)
    if rule.is_gain:
        return f", {'which meets' if holds else 'short of'} the required gain of {limit}"
    if unsure_passes and finding.is_unsure and not holds:
        return f", more than the {limit} allowed but within noise" if finding.limit else ", within noise"
    if finding.limit == 0:
        return "" if holds else f", and no {'regression' if rule.on_baseline else 'gap'} is allowed"
    if finding.value <= 0:  # nothing was lost
        direction = "worse " if rule.reference else ""  # a gap between slices has no direction
        return f", where {limit} {direction}is allowed"
    return f", {'within' if holds else 'more than'} the {limit} allowed"


def with_sentence(result: GateResult, words: str) -> GateResult:
    """Return the result with one more sentence, in its message and in the remarks that the page shows."""
    detail = result._detail | {"remarks": [*result._detail.get("remarks", ()), words]}
    return replace(result, message=f"{result.message.removesuffix('.')}. {words}", _detail=detail)


def failure_text(result: Result) -> str:
    """Return the message of the error that a failed check raises."""
    failed = [gate for gate in result.gates if gate.outcome == "failed"]
    name = "@".join(filter(None, [result.model, result.case]))
    rows = f" ({words})" if (words := result.rows_in_words()) else ""
    head = (
        f"{name + ': ' if name else ''}{len(failed):,} of {counted(len(result.gates), 'gate')} failed{rows}"
    )
    lines = list(
        dict.fromkeys((f"{gate.file}:{gate.line}: " if gate.line else "") + gate.message for gate in failed)
    )
    if (left_out := len(lines) - _MOST_LINES) > 0:
        lines = [*lines[:_MOST_LINES], f"and {left_out:,} more, which report.json lists"]
    return "\n  ".join([head, *lines])
