"""Losses add up: a baseline gate judges today's loss together with those that the baseline carries."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._baselines.carried import Carried, CarriedLoss, segment_name
from .._common.text import counted, difference_unit, number_format
from .._data.coded import Array
from .._estimates.estimates import Estimates, Noise
from .._spec.model import MAX_REGRESSION, Gate, Limit
from .._stats.intervals import z_critical
from .excuses import Level, segment_findings, unless_large
from .findings import Findings, limits_of, plain_findings

# The confidence at which a sum of losses counts as proven. It is high because the sum is a second chance to
# fail, which comes again after each update. At this level, thirty equal retrains stay under 5% of red runs
# in `make simulate`.
_PROOF_OF_SUM = 0.99


def segment_names(gate: Gate, estimates: Estimates) -> list[str]:
    """Return the name under which a baseline stores each segment's loss."""
    slices_and_classes = map(estimates.index.at, range(len(estimates.index)))
    return [segment_name(gate.query, gate.query.scope.slice(key), label) for key, label in slices_and_classes]


def todays_losses(gate: Gate, estimates: Estimates) -> dict[str, CarriedLoss]:
    """Return the candidate's loss against the baseline in each segment, by the name to store it under."""
    # Gates on one segment share its stored loss, so the gate's own rule, limit and if_unsure are set aside.
    # With `unsure_passes`, all the rules of excuses.py limit the standard error that is stored.
    as_loss = replace(gate, rule=MAX_REGRESSION, limit=Limit(0))
    findings = segment_findings(as_loss, estimates, Level(_PROOF_OF_SUM), unsure_passes=True)
    standard_errors = _standard_errors(findings)
    errors_of_rows = standard_errors  # the standard errors without the noise of groups, time and runs
    if estimates.units or estimates.has_runs:
        errors_of_rows = _standard_errors(plain_findings(as_loss, estimates, _PROOF_OF_SUM, Noise.ROWS))
    by_segment = np.column_stack([findings.values, standard_errors, errors_of_rows]).tolist()
    named = zip(segment_names(gate, estimates), map(CarriedLoss._make, by_segment), strict=True)
    return {name: carried for name, carried in named if not np.isnan(carried.loss)}


def _standard_errors(findings: Findings) -> Array:
    """Return [segment]: standard errors, worked back from the half-widths on the side of passing.

    A segment with no interval gets 0, so no noise excuses its loss later.
    """
    return np.asarray(np.nan_to_num(findings.values - findings.best_cases) / z_critical(_PROOF_OF_SUM))


def with_earlier_losses(
    find: Callable[[Level], Findings],
    level: Level,
    gate: Gate,
    estimates: Estimates,
    carried: Carried,
    *,
    unsure_passes: bool,
) -> Findings:
    """Return a baseline gate's findings, with what the baseline carries added to each loss.

    ``find`` gives today's findings. Earlier gains give no credit, as the baseline has already risen by them.
    ``unsure_passes`` is whether the gate passes when its limit lies within the interval.
    """
    today = find(level)
    earlier = [carried.losses.get(name, CarriedLoss()) for name in segment_names(gate, estimates)]
    losses, standard_errors, errors_of_rows = np.array(earlier).T  # the fields of CarriedLoss
    has_loss = losses > 0
    if not has_loss.any():
        return today

    level_of_sum = level.at_least(_PROOF_OF_SUM)
    # `each` is the confidence of one segment's interval, corrected for how many there are.
    half_widths = z_critical(level_of_sum.each) * standard_errors
    sums = _sums(find(level_of_sum), gate, estimates, losses, half_widths)
    # The sum is at least today's loss, so its best case may be no better than the best case of today's.
    worse_of = np.minimum if gate.rule.is_gain else np.maximum
    sums = sums.with_best_cases(has_loss, worse_of(sums.best_cases, today.best_cases))
    if unsure_passes:

        def sums_by_rows(confidence: float, noise: Noise) -> Findings:
            """Return the sums with the noise of the rows alone, which may prove a large loss."""
            by_rows = plain_findings(gate, estimates, confidence, noise)
            return _sums(by_rows, gate, estimates, losses, z_critical(confidence) * errors_of_rows)

        sums = unless_large(sums, sums_by_rows, estimates, level_of_sum)

    segments = np.flatnonzero(has_loss).tolist()
    together = replace(
        today,
        values=np.where(has_loss, sums.values, today.values),
        intervals=np.where(has_loss, sums.intervals, today.intervals),
        limits=np.where(has_loss, sums.limits, today.limits),
        compared=np.where(has_loss, sums.compared, today.compared),
        segments_with_earlier_losses=set(segments),
    )
    together = together.with_remarks(  # only unless_large remarks on the sums, so a segment has at most one
        {segment: remarks[0] for segment, remarks in sums.remarks.items() if has_loss[segment]}
    )
    return together.with_remarks(
        {segment: _remark(float(losses[segment]), gate, carried) for segment in segments}
    )


def _sums(
    of_today: Findings, gate: Gate, estimates: Estimates, losses: Array, half_widths: Array
) -> Findings:
    """Return today's findings with these earlier losses added, as if against the baseline before them.

    ``losses`` and the ``half_widths`` of their intervals are [segment].
    """
    # A rule that demands a gain measures gains, and the others measure losses.
    totals = of_today.values + (-losses if gate.rule.is_gain else losses)
    # Variances add up, and so do the squares of half-widths.
    below, above = np.hypot(np.abs(of_today.intervals - of_today.values), half_widths)
    # A limit in percent, and a large loss, are shares of the baseline's value. So that they do not drift
    # with each loss, they go by the baseline's values before the earlier losses.
    baselines, values = of_today.compared
    before_losses = baselines + (losses if gate.query.metric.greater_is_better else -losses)
    before_losses = np.clip(before_losses, *estimates.bounds)
    intervals = np.array([totals - below, totals + above])
    compared = np.array([before_losses, values])
    return Findings(gate.rule, totals, intervals, limits_of(gate, before_losses), compared)


def _remark(loss: float, gate: Gate, carried: Carried) -> str:
    """Return the words on what the baseline carries in one segment."""
    amount = number_format(loss, unit=difference_unit(gate.query.metric.unit))(loss)
    updates = counted(carried.updates, "earlier update")
    return f"the baseline carries a loss of {amount} from {updates} without proof"
