"""A value, its interval and its limit, in words and as a bar."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from markupsafe import Markup

from ..._common.text import change_interval, change_words, difference_unit, number_format
from ..._spec.model import MIN, Rule
from ..verdicts import GateVerdict
from .axes import Axis
from .markup import tag

_SCALE_PIXELS = 260  # the width that the labels of a scale must fit in


class Bar(NamedTuple):
    """The numbers that one bar shows."""

    unit: str
    value: float
    low: float | None = None
    high: float | None = None
    limit: float | None = None
    baseline: float | None = None  # where its marker stands, which is 0 if `value` is a change from it
    # Says whether `value` is the metric itself, a change or a gap. A bar with no gate takes MIN, which limits
    # the metric itself.
    rule: Rule = MIN
    is_count: bool = False  # `value` is a number of rows

    @property
    def numbers(self) -> list[float]:
        numbers = self.value, self.low, self.high, self.limit, self.baseline
        return [number for number in numbers if number is not None]

    @property
    def show(self) -> Callable[[float], str]:
        """Return the format of its numbers."""
        return "{:,.0f}".format if self.is_count else number_format(self.value, self.limit, self.unit)

    @property
    def words(self) -> str:
        """Return its value as "0.912", "gap 0.020" or "0.020 worse"."""
        if self.rule.on_baseline:
            return change_words(self.value, self.show, is_gain=self.rule.is_gain)
        is_gap = not self.rule.is_fixed  # from the training rows, or between slices
        return ("gap " if is_gap else "") + self.show(self.value)

    @property
    def interval(self) -> str:
        """Return its interval in words. A difference's has no unit, as ``words`` has just given it."""
        ends = [end for end in (self.low, self.high) if end is not None]
        show = self.show if self.rule.is_fixed else self._replace(unit="").show
        if self.rule.on_baseline:
            return change_interval(self.value, ends, show)
        return " to ".join(map(show, ends))


def unit_of(verdict: GateVerdict) -> str:
    """Return the unit of a verdict's value and limit."""
    unit = verdict.gate["detail"].get("unit", "")
    return unit if verdict.rule.is_fixed else difference_unit(unit)


def bar_of(verdict: GateVerdict) -> Bar | None:
    """Return a verdict's numbers, or None if it has no value."""
    gate, detail = verdict.gate, verdict.gate["detail"]
    if gate["value"] is None:
        return None
    # A baseline gate's value is a change, so the baseline itself lies at 0.
    baseline = 0.0 if verdict.rule.on_baseline else detail.get("baseline")
    return Bar(
        unit=unit_of(verdict),
        value=gate["value"],
        low=gate["low"],
        high=gate["high"],
        limit=gate["limit"],
        baseline=baseline,
        rule=verdict.rule,
        is_count=detail.get("is_count", False),
    )


def limit_word(rule: Rule) -> str:
    """Return the word before a limit, as in "min 0.8". "below" is a maximum that the value may not equal."""
    if rule.is_floor:
        return "min"
    return "below" if rule.is_strict else "max"


def _shapes(bar: Bar, share: Callable[[float], float], y: int) -> list[Markup]:
    """Return a bar's shapes at the height ``y``. ``share`` says how far along the bar a number lies."""

    def x(value: float) -> str:
        return f"{share(value):.1%}"

    shapes = [tag("line", css="track", x2="100%", y1=y, y2=y)]
    if bar.limit is not None:
        failing_end = "0" if bar.rule.is_floor else "100%"
        shapes.append(tag("line", css="zone", x1=x(bar.limit), x2=failing_end, y1=y, y2=y))
    if bar.low is not None and bar.high is not None:
        shapes.append(tag("line", css="span", x1=x(bar.low), x2=x(bar.high), y1=y, y2=y))
    if bar.limit is not None:
        shapes.append(tag("line", css="limit", x1=x(bar.limit), x2=x(bar.limit), y1=y - 8, y2=y + 8))
    if bar.baseline is not None:
        shapes.append(tag("circle", css="was", cx=x(bar.baseline), cy=y, r=6.5))
    return [*shapes, tag("circle", css="value", cx=x(bar.value), cy=y, r=5)]


def gate_bar(verdict: GateVerdict) -> Markup | None:
    """Return a bar on a scale of its own, labelled with its value and limit, or None if either is absent."""
    bar = bar_of(verdict)
    if bar is None or bar.limit is None:
        return None
    half_low, half_high = min(bar.numbers) / 2, max(bar.numbers) / 2  # halved, so the span cannot overflow

    def share(value: float) -> float:
        # 16% of the bar stays free at each end, for the words that are centred on a number.
        if half_high > half_low:
            return 0.16 + 0.68 * (value / 2 - half_low) / (half_high - half_low)
        return 0.5

    # A limit of zero is written "0", without the format's decimals and unit.
    limit = f"{limit_word(bar.rule)} {bar.show(bar.limit) if bar.limit else 0}"
    return tag(
        "svg",
        *_shapes(bar, share, y=25),
        tag("text", bar.words, css="said", x=f"{share(bar.value):.1%}", y=12),
        tag("text", limit, x=f"{share(bar.limit):.1%}", y=47),
        css="bar",
        aria_hidden="true",
    )


def slim_bar(bar: Bar, axis: Axis) -> Markup:
    """Return a bar without words, on an axis that it shares with others."""
    return tag("svg", *_shapes(bar, axis.share, y=12), css="bar slim", aria_hidden="true")


def bar_scale(axis: Axis, unit: str) -> Markup:
    """Return the ticks that stand under slim bars."""
    suffix = unit if unit == "%" else ""  # a unit that is a word would crowd the ticks
    ticks = (
        tag("text", label + suffix, x=f"{axis.share(x):.1%}", y=12) for x, label in axis.ticks(_SCALE_PIXELS)
    )
    return tag("svg", *ticks, css="bar scale", aria_hidden="true")


def bar_legend() -> Markup:
    """Return the key to the shapes of a bar."""
    zone = tag("line", css="zone", x1=2, x2=16, y1=8, y2=8)
    shapes = {
        "value": tag("circle", css="value", cx=11, cy=8, r=5),
        "interval": tag("line", css="span", x1=4, x2=18, y1=8, y2=8),
        "limit, and its failing side": zone + tag("line", css="limit", x1=16, x2=16, y1=1, y2=15),
        "baseline": tag("circle", css="was", cx=11, cy=8, r=6),
    }
    entries = (tag("li", tag("svg", shape, css="bar"), meaning) for meaning, shape in shapes.items())
    return tag("ul", *entries, css="key", aria_hidden="true")
