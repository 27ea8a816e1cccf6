"""The axes of plots and bars: where a value lies on one, and its ticks."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

DIGIT_WIDTH = 6.6  # pixels, taken for every character of a label
_SUFFIXES = [(9, "B"), (6, "M"), (3, "k")]  # each with its power of ten


@dataclass(frozen=True)
class Axis:
    """A linear axis with a tick at each multiple of ``step``."""

    low: float
    high: float
    step: float

    @classmethod
    def over(cls, values: Iterable[float], ticks: int = 5, min_step: float = 0.0) -> Axis:
        """Return an axis that holds the values, and has a tick at each end.

        Its step is 1, 2 or 5 times a power of ten, or ``min_step`` if that is larger. ``ticks`` is roughly
        the number of steps. A ``min_step`` of 1 keeps the ticks of a count, such as folds, whole.
        """
        clipped = [min(max(value, -1e300), 1e300) for value in values]  # so that the span stays finite
        low, high = min(clipped), max(clipped)

        # Values that are equal, or nearly so, need some room around them.
        magnitude = max(-low, high)
        if high - low <= max(1e-12 * magnitude, 1e-300):
            is_about_zero = abs(low) <= 1e-290  # a tenth of such a value would be too small a span
            margin = 0.5 if is_about_zero else abs(low) / 10
            low, high = low - margin, high + margin

        # The step is the least round one that covers the span in at most 1.2 times `ticks` steps.
        span = high - low
        power = 10.0 ** math.floor(math.log10(span / ticks))
        step = next(factor * power for factor in (1, 2, 5, 10) if factor * power * ticks * 1.2 >= span)
        step = max(step, min_step)

        # The tolerance keeps an end that lies on a tick from being rounded out to the next.
        first_tick, last_tick = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
        return cls(first_tick * step, last_tick * step, step)

    def share(self, value: float) -> float:
        """Return how far along the axis a value lies, from 0 to 1."""
        if self.high == self.low:
            return 0.5
        return min(max((value - self.low) / (self.high - self.low), 0.0), 1.0)

    def ticks(self, room: float) -> list[tuple[float, str]]:
        """Return the values and labels of as many ticks as fit side by side in ``room`` pixels."""
        first, last = round(self.low / self.step), round(self.high / self.step)
        labels = {index: self._label(index * self.step) for index in range(first, last + 1)}
        step_count = last - first
        characters_per_label = max(map(len, labels.values())) + 1  # with a space after it
        needed = step_count * characters_per_label * DIGIT_WIDTH
        stride = min(math.ceil(needed / room), step_count)  # the cap leaves at least one tick
        return [(index * self.step, label) for index, label in labels.items() if index % stride == 0]

    def _label(self, value: float) -> str:
        """Return a tick's label, with just the digits that tell it from the next tick's."""
        largest = max(-self.low, self.high)
        # The power of ten of the step, and so of the last digit to show. The 1e-9 absorbs rounding.
        exponent = math.floor(math.log10(self.step) + 1e-9)
        if value == 0:
            return "0"
        if not 1e-4 < largest < 1e13:  # too many zeros to write out
            significant_digits = math.floor(math.log10(largest)) - exponent + 1
            return f"{value:.{significant_digits}g}"
        for power, suffix in _SUFFIXES:
            # A suffix is used from 10,000 up, and only if the label then needs at most one decimal.
            if exponent >= power - 1 and largest >= 10 ** max(power, 4):
                return f"{value / 10**power:,.{max(power - exponent, 0)}f}{suffix}"
        return f"{value:,.{max(-exponent, 0)}f}"


@dataclass(frozen=True)
class LabelledAxis(Axis):
    """A linear axis whose ticks are given, as values with their labels. Its ``step`` is unused."""

    labels: Sequence[tuple[float, str]]

    def ticks(self, room: float) -> list[tuple[float, str]]:
        kept = list(self.labels[:1])
        for value, label in self.labels[1:]:
            last_value, last_label = kept[-1]
            # Labels are centred on their ticks, so half of each lies between the two, with one space.
            needed = (len(label) + len(last_label) + 2) * DIGIT_WIDTH / 2
            if (self.share(value) - self.share(last_value)) * room >= needed:
                kept.append((value, label))
        return kept


class LogAxis(LabelledAxis):
    """A logarithmic axis. Both of its ends are above 0."""

    def share(self, value: float) -> float:
        low, high = math.log(self.low), math.log(self.high)
        return Axis(low, high, step=1).share(math.log(max(value, self.low)))

    @staticmethod
    def round_ticks(low: float, high: float) -> list[tuple[float, str]]:
        """Return up to eight ticks at powers of ten, and at 2 and 5 times those if the range is short."""
        first, last = math.log10(low), math.log10(high)
        decades = last - first
        factors = (1, 2, 5) if decades < 2.2 else (1,)  # at three to a decade, that is at most seven ticks
        powers = range(math.floor(first), math.ceil(last) + 1)
        values = [factor * 10.0**power for power in powers for factor in factors]
        ticks = [(value, _short(value)) for value in values if low <= value <= high]
        stride = len(ticks) // 8 + 1
        return ticks[::stride]


def _short(value: float) -> str:
    """Return a number as "0.5" or "20k"."""
    for power, suffix in _SUFFIXES:
        if value >= 10**power:
            return f"{value / 10**power:g}{suffix}"
    return f"{value:g}"
