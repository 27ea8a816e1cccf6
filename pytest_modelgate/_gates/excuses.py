"""Noise excuses only so much. These three rules each move the best case of a finding towards its value.

The *best case* is the end of an interval that lies towards passing. The *sound* model is the better one.
*Units* are the number of equal groups that unequal ones amount to: see ``Jackknife.units``.

1. A *collapse* is proven by the noise of the sound model alone, since a broken one widens its own interval.
2. Groups or stretches of time that amount to fewer than five units excuse nothing.
3. Groups, time and runs do not excuse a *large* loss that the rows alone prove.

The last two apply only where an unsure gate passes. ``Judge`` never allows that to a gate that demands a
gain. `make simulate` measures what each rule catches, and what it costs in false alarms.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from .._common.text import percent
from .._data.coded import Array
from .._estimates.estimates import CANDIDATE, CHANGE, REFERENCE, Estimates, Noise
from .._spec.model import Gate
from .._stats.clusters import FEWEST_UNITS, are_too_few
from .._stats.intervals import around
from .findings import Findings, best_and_worst, gap_findings, plain_findings

_LARGE_GROWTH_OF_ERROR = 1 / 2  # a loss is large if the error grows by this share
_LARGE_FALL_OF_SCORE = 1 / 3  # or if a score falls by this share
_ROUNDING = 1e-9  # the share by which rounding may leave a loss short of being large
# These two are round choices. Lower ones would catch more losses, and fail more equally good models.
_PROOF_BY_ROWS = 0.999  # the least confidence at which rule 3 takes a loss as proven
_COLLAPSE_HALF_WIDTHS = 3  # a collapse exceeds so many half-widths of the sound model's own interval

_FEWEST_RUNS_FOR_SPREAD = 3  # from so many training runs on, their spread counts as the sound model's noise
_CLUSTER_WORDS = {"groups": "groups", "time": "stretches of time"}

Find: TypeAlias = Callable[[float, Noise], Findings]  # a gate's findings, before any of these rules


class Level(NamedTuple):
    """A level of confidence that several intervals share."""

    joint: float  # the confidence that all of them hold at once
    intervals: int = 1  # how many there are

    @property
    def each(self) -> float:
        """The confidence of each interval, by Bonferroni's correction."""
        return self.joint if self.intervals == 1 else 1 - (1 - self.joint) / self.intervals

    def at_least(self, joint: float) -> Level:
        return Level(max(self.joint, joint), self.intervals)


def large_loss(estimates: Estimates, reference: Array) -> Array:
    """Return the least loss that is large. ``reference`` is each segment's baseline value, or its limit.

    A loss is large if the error, which is the distance from the best value, grows by half. It is also large
    if a metric for which higher is better falls by a third.
    """
    metric, (lowest, highest) = estimates.query.metric, estimates.bounds
    if not metric.greater_is_better:
        best = lowest if math.isfinite(lowest) else 0.0
        return np.asarray(_LARGE_GROWTH_OF_ERROR * np.abs(reference - best))
    fall_of_score = _LARGE_FALL_OF_SCORE * np.abs(reference)
    if math.isinf(highest):
        return np.asarray(fall_of_score)
    growth_of_error = _LARGE_GROWTH_OF_ERROR * np.abs(highest - reference)
    # A score such as R² has nothing left to fall by once it is 0.
    return np.where(reference > 0, np.minimum(growth_of_error, fall_of_score), growth_of_error)


def is_large(loss: Array, estimates: Estimates, reference: Array) -> Array:
    """Return whether each loss from the value in ``reference`` is large. NaN is not."""
    return np.asarray((loss > 0) & (loss >= large_loss(estimates, reference) * (1 - _ROUNDING)))


def segment_findings(gate: Gate, estimates: Estimates, level: Level, *, unsure_passes: bool) -> Findings:
    """Return a gate's finding in each segment, with intervals that excuse no more than the rules allow.

    ``unsure_passes`` is whether the gate passes when its limit lies within the interval.
    """
    find = partial(plain_findings, gate, estimates)
    findings = find(level.each, Noise.ALL)
    if unsure_passes:
        findings = _without_few_units(findings, find, estimates.units, level)
    if gate.rule.is_fixed:  # there is no second model to be the sound one, so only a single run can collapse
        findings = _unless_a_run_collapsed(findings, estimates, level.each)
    else:
        findings = _unless_collapsed(findings, estimates, level.each)
    return unless_large(findings, find, estimates, level) if unsure_passes else findings


def disparity_findings(
    gate: Gate, estimates: Estimates, segments: list[int], level: Level, *, unsure_passes: bool
) -> Findings:
    """Return the one finding of the gap between these segments, under rules 2 and 3."""
    find = partial(gap_findings, gate, estimates, segments)
    findings = find(level.each, Noise.ALL)
    if not unsure_passes:
        return findings
    extremes = list(best_and_worst(estimates, segments))
    # A gap rests on its best and its worst slice, so the one with fewer units counts.
    fewest = {kind: np.fmin.reduce(units[extremes], keepdims=True) for kind, units in estimates.units.items()}
    findings = _without_few_units(findings, find, fewest, level)
    return unless_large(findings, find, estimates, level)


# Rule 1: a collapse


def change_interval(estimates: Estimates, confidence: float) -> Array:
    """Return the interval [2, segment] of the change. It excludes zero where either model has collapsed.

    Reports and updates of the baseline use it, so that they agree with the gates on a collapse.
    """
    interval = estimates.interval(confidence, CHANGE)
    return _cut_at_collapse(estimates.changes(), interval, estimates, confidence)


def _unless_collapsed(findings: Findings, estimates: Estimates, confidence: float) -> Findings:
    """Return the findings of a loss or a gain, with their intervals cut where a model has collapsed."""
    cut_intervals = _cut_at_collapse(findings.values, findings.intervals, estimates, confidence)
    cut = replace(findings, intervals=cut_intervals)
    lost_excuse = np.flatnonzero(findings.is_excused & ~cut.is_excused).tolist()
    return cut.with_remarks(dict.fromkeys(lost_excuse, "the loss is far beyond the baseline's own noise"))


def _cut_at_collapse(differences: Array, interval: Array, estimates: Estimates, confidence: float) -> Array:
    """Return the interval of a difference between two models, cut short where one of them has collapsed.

    Where the difference exceeds the sound model's collapse margin, the interval reaches at most that margin
    from the difference towards zero, and so excludes zero. ``differences`` may have either sign convention,
    that of a change or that of a loss, as long as ``interval`` has the same.
    """
    metric = estimates.query.metric
    if not (estimates.is_paired and metric.has_direction) or np.isnan(interval).all():
        return interval
    is_loss = (estimates.changes() < 0) == metric.greater_is_better
    margin = np.full(len(differences), np.nan)
    for side, is_sound in [(REFERENCE, is_loss), (CANDIDATE, ~is_loss)]:
        if is_sound.any():
            margin = np.where(is_sound, _collapse_margin(estimates, confidence, side), margin)
    low = np.where(differences > margin, np.maximum(interval[0], differences - margin), interval[0])
    high = np.where(differences < -margin, np.minimum(interval[1], differences + margin), interval[1])
    return np.array([low, high])


def _unless_a_run_collapsed(findings: Findings, estimates: Estimates, confidence: float) -> Findings:
    """Return the findings of a ``min`` or ``max``, unexcused where one run breaks it far beyond its noise."""
    by_run = estimates.by_run
    if by_run is None or not findings.is_excused.any():
        return findings
    # One run of a scalar has no noise of its own.
    margins = 0.0 if estimates.is_scalar else _collapse_margin(by_run, confidence, CANDIDATE)
    intervals = estimates.index.by_repeat(around(by_run.gated_values(), margins))  # [run, 2, segment]
    lows, highs = intervals.swapaxes(0, 1)
    # The best case of the worst run, though never beyond the mean of all runs.
    if findings.rule.is_floor:
        of_worst_run = highs.min(axis=0)
        best_cases = np.maximum(of_worst_run, findings.values)
    else:
        of_worst_run = lows.max(axis=0)
        best_cases = np.minimum(of_worst_run, findings.values)
    is_collapsed = findings.is_excused & findings.proves_break(of_worst_run)
    return findings.with_best_cases(is_collapsed, best_cases, "one run breaks it far beyond its own noise")


def _collapse_margin(estimates: Estimates, confidence: float, side: int) -> Array:
    """Return [segment]: the distance from one model's value that is far beyond its own noise."""
    by_run = estimates.by_run
    has_few_runs = by_run is not None and len(estimates.run_values[side]) < _FEWEST_RUNS_FOR_SPREAD
    if by_run is not None and has_few_runs and not estimates.is_scalar:
        # Two runs tell too little of their spread, so each goes by its own noise.
        margins = estimates.index.by_repeat(_collapse_margin(by_run, confidence, side))
        return np.asarray(margins.mean(axis=0))
    # Noise.ALL also allows for rare, wholly wrong groups, which would excuse the very collapse to be found.
    interval = estimates.interval(confidence, side, Noise.OBSERVED)
    half_width = np.abs(interval - estimates.values(side)).max(axis=0)
    if has_few_runs:  # only a scalar gets here. Its runs are its only noise, so no interval means no noise
        half_width = np.nan_to_num(half_width)
    return np.asarray(_COLLAPSE_HALF_WIDTHS * half_width)


# Rule 2: too few units


def _without_few_units(findings: Findings, find: Find, units: dict[str, Array], level: Level) -> Findings:
    """Return the findings with best cases from the noise that is left, where units are too few.

    ``units`` is as ``Estimates.units``: for "groups" and "time", how many independent ones each segment has.
    """
    few_by_kind = {kind: are_too_few(count) for kind, count in units.items()}
    nowhere = np.zeros(len(findings.values), bool)  # gives the shape, if there are neither groups nor time
    has_few = np.any([nowhere, *few_by_kind.values()], axis=0)
    if not has_few.any():
        return findings
    lacks_interval = np.isnan(findings.best_cases)
    breaks_limit = ~findings.allows(findings.values)
    # A value that meets its limit needs no excuse, so it keeps any best case that it has.
    needs_best_case = has_few & (lacks_interval | breaks_limit)
    by_what_is_left = find(level.each, Noise.WELL_SAMPLED)
    # A few units may agree by luck, so the interval first grows to hold that of the noise that is left.
    lows = np.fmin(findings.intervals[0], by_what_is_left.intervals[0])
    highs = np.fmax(findings.intervals[1], by_what_is_left.intervals[1])
    intervals = np.where(has_few, [lows, highs], findings.intervals)
    # Where no noise is left to give a best case, there is no interval at all, and so no excuse.
    intervals = np.where(needs_best_case & np.isnan(by_what_is_left.best_cases), np.nan, intervals)
    findings = replace(findings, intervals=intervals)
    findings = findings.with_best_cases(needs_best_case, by_what_is_left.best_cases)
    for kind, is_few in few_by_kind.items():
        remark = (
            f"the {_CLUSTER_WORDS[kind]} amount to fewer than {FEWEST_UNITS} independent units, "
            "so their noise excuses nothing"
        )
        segments = np.flatnonzero(needs_best_case & is_few).tolist()
        findings = findings.with_remarks(dict.fromkeys(segments, remark))
    return findings


# Rule 3: a large loss


def unless_large(findings: Findings, find: Find, estimates: Estimates, level: Level) -> Findings:
    """Return the findings with best cases from the rows alone, where those prove a large loss."""
    if not (estimates.units or estimates.has_runs):  # the rows' noise is all there is
        return findings
    is_suspect = findings.is_excused & _is_large_break(findings, estimates)
    if not is_suspect.any():
        return findings
    proof = level.at_least(_PROOF_BY_ROWS)
    best_cases = find(proof.each, Noise.ROWS).best_cases
    if findings.rule.on_baseline:
        # A few huge errors of the candidate widen the interval of the change, but not the baseline's own. So
        # the loss less the baseline's margin is a best case too, and the larger loss of the two counts.
        best_cases = np.fmax(best_cases, findings.values - _baselines_margin(estimates, proof.each))
    remark = (
        f"the loss is large and the rows alone prove it at {percent(proof.joint)}, "
        f"so the noise of {_shared_noise_in_words(estimates)} does not excuse it"
    )
    return findings.with_best_cases(is_suspect & findings.proves_break(best_cases), best_cases, remark)


def _is_large_break(findings: Findings, estimates: Estimates) -> Array:
    """Return [segment]: whether the loss is large. A ``min`` or ``max`` measures it from the limit."""
    if not findings.rule.is_fixed:
        reference, _ = findings.compared
        return is_large(findings.values, estimates, reference)
    # A value that breaks its limit by being too good, as accuracy may a `max`, has a negative loss.
    sign = 1 if estimates.query.metric.greater_is_better else -1
    return is_large(sign * (findings.limits - findings.values), estimates, findings.limits)


def _baselines_margin(estimates: Estimates, confidence: float) -> Array:
    """Return [segment]: how much worse the baseline could truly be, going by its rows alone."""
    low, high = estimates.gated_interval(confidence, REFERENCE, Noise.ROWS)
    values = estimates.gated_values(REFERENCE)
    return np.asarray(values - low if estimates.query.metric.greater_is_better else high - values)


def _shared_noise_in_words(estimates: Estimates) -> str:
    """Return the kinds of noise beyond that of the rows, as in "groups and time"."""
    kinds = [*estimates.units, *(["runs"] if estimates.has_runs else [])]
    return " and ".join(kinds)
