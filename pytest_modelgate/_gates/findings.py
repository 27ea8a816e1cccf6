"""Every rule comes down to a quantity, its interval and a limit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from .._measures.intervals import Interval
from .._measures.measure import REFERENCE, Measure, Subject
from .._spec.model import FLOOR_RULES, Gate

_EQUAL = 1e-12


@dataclass(frozen=True)
class Finding:
    rule: str
    value: float
    interval: Interval
    limit: float
    compared: tuple[float, ...] = ()  # for a difference: the reference, and the value that is set against it
    extremes: tuple[Subject, ...] = ()  # for a disparity: the best slice and the worst

    def allows(self, value: float) -> bool:
        """Written positively, so that NaN cannot pass."""
        slack = _EQUAL * max(map(abs, (value, self.limit, *self.compared)))
        if self.rule in FLOOR_RULES:
            return value >= self.limit - slack
        return value < self.limit - slack if self.rule == "below" else value <= self.limit + slack

    @cached_property
    def holds(self) -> bool:
        return self.allows(self.value)

    @cached_property
    def is_unsure(self) -> bool:
        return self.interval is not None and self.allows(self.interval[0]) != self.allows(self.interval[1])


def of_level(gate: Gate, measure: Measure, confidence: float) -> Finding:
    return Finding(gate.rule, *measure.gated(confidence), gate.limit.amount)


def of_change(gate: Gate, measure: Measure, confidence: float) -> Finding:
    compared = measure.gated_value(REFERENCE), measure.gated_value()
    value, interval = measure.change(confidence)
    if measure.metric.greater_is_better != (gate.rule == "min_improvement"):
        value, interval = -value, interval and (-interval[1] + 0.0, -interval[0] + 0.0)
    if abs(value) <= _EQUAL * max(map(abs, compared)):
        value, interval = 0.0, interval and (min(interval[0], 0.0), max(interval[1], 0.0))
    return Finding(gate.rule, value, interval, _limit(gate, compared[0]), compared)


def of_no_change(gate: Gate, measure: Measure) -> Finding:
    """The very predictions of the stored baseline differ from it by nothing, on any rows."""
    same = measure.gated_value()
    return Finding(gate.rule, 0.0, (0.0, 0.0), _limit(gate, same), (same, same))


def of_disparity(gate: Gate, subjects: Sequence[Subject], confidence: float) -> Finding:
    values, intervals = zip(*(subject.measure.gated(confidence) for subject in subjects), strict=True)
    order = sorted(range(len(values)), key=values.__getitem__, reverse=gate.question.metric.greater_is_better)
    best, worst = order[0], order[-1]
    interval = None
    if None not in intervals:
        lows, highs = zip(*intervals, strict=True)
        interval = max(0.0, max(lows) - min(highs)), max(highs) - min(lows)
    return Finding(
        gate.rule,
        abs(values[best] - values[worst]),
        interval,
        _limit(gate, values[best]),
        (values[best], values[worst]),
        (subjects[best], subjects[worst]),
    )


def _limit(gate: Gate, reference: float) -> float:
    return gate.limit.amount * abs(reference) if gate.limit.is_share else gate.limit.amount
