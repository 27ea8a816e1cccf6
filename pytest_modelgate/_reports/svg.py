"""SVG elements, axes with round ticks, and a small plot. All text is escaped here."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from markupsafe import Markup, escape

Points: TypeAlias = Iterable[Sequence[float]]
_WIDTH, _HEIGHT = 260, 230
_TOP, _RIGHT, _BOTTOM = 8, 12, 40
_DIGIT_WIDTH = 6.6


def tag(name: str, *children: object, kind: str = "", **attributes: object) -> Markup:
    """``kind`` is the CSS class."""
    pairs = ({"class": kind} if kind else {}) | attributes
    values = (f"{value:.4g}" if isinstance(value, float) else escape(value) for value in pairs.values())
    written = "".join(f' {key.replace("_", "-")}="{value}"' for key, value in zip(pairs, values, strict=True))
    inner = "".join(map(escape, children))
    return Markup(f"<{name}{written}>{inner}</{name}>" if children else f"<{name}{written}/>")


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    step: float

    @classmethod
    def over(cls, values: Iterable[float], ticks: int = 5, least_step: float = 0.0) -> Axis:
        """The range that holds the values and ends on ticks, 1, 2 or 5 times a power of ten apart."""
        held = [min(max(value, -1e300), 1e300) for value in values]
        low, high = min(held), max(held)
        if high - low <= max(1e-12 * max(-low, high), 1e-300):
            pad = abs(low) / 10 if abs(low) > 1e-290 else 0.5
            low, high = low - pad, high + pad
        power = 10.0 ** math.floor(math.log10((high - low) / ticks))
        step = next(m * power for m in (1, 2, 5, 10) if m * power * ticks * 1.2 >= high - low)
        step = max(step, least_step)
        return cls(math.floor(low / step + 1e-9) * step, math.ceil(high / step - 1e-9) * step, step)

    def share(self, value: float) -> float:
        return min(max((value - self.low) / (self.high - self.low), 0.0), 1.0)

    def ticks(self, room: float) -> list[tuple[float, str]]:
        """As many as fit side by side in ``room`` pixels."""
        first, last = round(self.low / self.step), round(self.high / self.step)
        labels = {index: self._label(index * self.step) for index in range(first, last + 1)}
        needed = (last - first) * (max(map(len, labels.values())) + 1) * _DIGIT_WIDTH
        every = min(math.ceil(needed / room), last - first)
        return [(index * self.step, label) for index, label in labels.items() if index % every == 0]

    def _label(self, value: float) -> str:
        largest, exponent = max(-self.low, self.high), math.floor(math.log10(self.step) + 1e-9)
        if not value:
            return "0"
        if not 1e-4 < largest < 1e13:
            return f"{value:.{math.floor(math.log10(largest)) - exponent + 1}g}"
        for power, suffix in [(9, "B"), (6, "M"), (3, "k")]:
            if exponent >= power - 1 and largest >= 10 ** max(power, 4):
                return f"{value / 10**power:,.{max(power - exponent, 0)}f}{suffix}"
        return f"{value:,.{max(-exponent, 0)}f}"


@dataclass(frozen=True)
class MarkedAxis(Axis):
    """With ticks of its own."""

    marks: Sequence[tuple[float, str]] = ()

    @classmethod
    def of_logarithms(cls, low: float, high: float) -> MarkedAxis:
        """Its places are logarithms to the base 10, and its labels the numbers themselves."""
        powers = range(math.floor(low), math.ceil(high) + 1)
        rounds = [m * 10.0**power for power in powers for m in ((1, 2, 5) if high - low < 2.2 else (1,))]
        marks = [(at, _short(each)) for each in rounds if low <= (at := math.log10(each)) <= high]
        return cls(low, high, 1, marks[:: len(marks) // 8 + 1])

    def ticks(self, room: float) -> list[tuple[float, str]]:
        kept: list[tuple[float, str]] = []
        for at, label in self.marks:
            needed = (len(label) + len(kept[-1][1]) + 1) * _DIGIT_WIDTH / 2 if kept else 0
            if not kept or (self.share(at) - self.share(kept[-1][0])) * room >= needed:
                kept.append((at, label))
        return kept


def _short(value: float) -> str:
    scale, suffix = next((pair for pair in [(1e9, "B"), (1e6, "M"), (1e3, "k")] if value >= pair[0]), (1, ""))
    return f"{value / scale:g}{suffix}"


class Plot:
    def __init__(self, x_label: str, x: Axis, y_label: str, y: Axis) -> None:
        self.x, self.y, self._description = x, y, f"{y_label} against {x_label}"
        y_ticks = y.ticks(1e6)
        self._left = 26 + _DIGIT_WIDTH * max(len(label) for _, label in y_ticks)
        left, right, bottom = self._left, _WIDTH - _RIGHT, _HEIGHT - _BOTTOM
        x_ticks = x.ticks(right - left)
        grid = [f"M{left:.0f} {self._down(at):.1f}H{right}" for at, _ in y_ticks]
        grid += [f"M{self._across(at):.1f} {_TOP}V{bottom}" for at, _ in x_ticks]
        self._parts = [
            tag("path", kind="grid", d="".join(grid)),
            tag(
                "g",
                *(tag("text", label, x=left - 7, y=self._down(at) + 4) for at, label in y_ticks),
                kind="end",
            ),
            *(tag("text", label, x=self._across(at), y=bottom + 16) for at, label in x_ticks),
            tag("text", x_label, kind="name", x=(left + right) / 2, y=_HEIGHT - 5),
            tag("text", y_label, kind="name", transform=f"translate(11 {(_TOP + bottom) // 2}) rotate(-90)"),
        ]

    def _across(self, value: float) -> float:
        return self._left + self.x.share(value) * (_WIDTH - _RIGHT - self._left)

    def _down(self, value: float) -> float:
        return _HEIGHT - _BOTTOM - self.y.share(value) * (_HEIGHT - _BOTTOM - _TOP)

    def _places(self, points: Points) -> list[str]:
        return [f"{round(self._across(x), 1):g} {round(self._down(y), 1):g}" for x, y in points]

    def line(self, points: Points, kind: str) -> None:
        self._parts.append(tag("path", kind=f"line {kind}", d="M" + " ".join(self._places(points))))

    def cloud(self, points: Points, layers: int = 6) -> None:
        """Each layer is one path, which is small, and the layers darken where points crowd."""
        places = self._places(points)
        for layer in range(min(layers, len(places))):
            self._parts.append(
                tag("path", kind="cloud", d="".join(f"M{at}h0" for at in places[layer::layers]))
            )

    def marks(self, points: Points, kind: str, radius: float = 3.5) -> None:
        self._parts += [
            tag("circle", kind=kind, cx=self._across(x), cy=self._down(y), r=radius) for x, y in points
        ]

    def numbered(self, point: Sequence[float], number: int) -> None:
        """Each number stands in another direction, so that points which meet can still be read."""
        angle = (0.8, -0.2, -1.1, 1.7, -2.2)[(number - 1) % 5]
        x, y = self._across(point[0]) + 12 * math.cos(angle), self._down(point[1]) + 12 * math.sin(angle)
        self.marks([point], "ring")
        self._parts.append(tag("text", number, kind="number", x=x, y=y + 3.5))

    def columns(self, start: float, width: float, heights: Sequence[float]) -> None:
        edges = [self._across(start + index * width) for index in range(len(heights) + 1)]
        shapes = (
            f"M{left + 0.5:.1f} "
            f"{self._down(0):.0f}V{self._down(height):.1f}H{right - 0.5:.1f}V{self._down(0):.0f}z"
            for left, right, height in zip(edges, edges[1:], heights, strict=False)
        )
        self._parts.append(tag("path", kind="column", d="".join(shapes)))

    def steps(self, start: float, width: float, heights: Sequence[float], kind: str) -> None:
        """The outline of such columns."""
        corners = [
            (start + (at + end) * width, height) for at, height in enumerate(heights) for end in (0, 1)
        ]
        self.line(corners, kind)

    def svg(self) -> Markup:
        box = f"0 0 {_WIDTH} {_HEIGHT}"
        return tag("svg", *self._parts, kind="plot", viewBox=box, role="img", aria_label=self._description)
