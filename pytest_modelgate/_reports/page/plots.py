"""Draws a plot, as ``plot`` in ``_records/charts.py`` describes it, in SVG."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from itertools import groupby, zip_longest
from typing import TypeGuard

from markupsafe import Markup

from ..._common.text import one_line
from ..._records.charts import ALARM, CAUTION, DOT, GUIDE, RING, ChartAxis, Plot, Point, Scatter, Series
from .axes import DIGIT_WIDTH, Axis, LabelledAxis, LogAxis
from .markup import breakable, tag

# Sizes and offsets in this file are in pixels, with y running downwards.
_WIDTH, _HEIGHT = 260, 230
_TOP, _RIGHT, _BOTTOM = 8, _WIDTH - 12, _HEIGHT - 40  # the edges of the area within the axes
_LONGEST_LABEL = 24  # characters, of an axis's name
_SHORTEST_STEP = 2  # pixels, which is the width of a line
_NUMBER_DISTANCE = 12  # pixels from a marker to its number
# Dots of one path do not darken where they overlap, so a cloud is dealt out over several paths.
_CLOUD_LAYERS = 6
# In radians. Each number stands in another direction from its marker, so close ones can still be read.
_NUMBER_ANGLES = (0.8, -0.2, -1.1, 1.7, -2.2)


def draw_plot(chart: Plot) -> tuple[Markup, Markup]:
    """Return the plot and its legend."""
    canvas = _Canvas(chart)
    shapes = canvas.frame()
    for series in chart["series"]:
        shapes += canvas.draw(series)
    legend = [_legend_entry(_swatch(style), meaning) for style, meaning in chart["legend"]]
    is_numbered = len(chart["markers"]) > 1
    for number, (name, point) in enumerate(chart["markers"].items(), 1):
        if _is_defined(point):
            shapes += canvas.marker(point, number if is_numbered else None)
            legend.append(_legend_entry(_numbered_swatch(number) if is_numbered else _swatch(RING), name))
    description = f"{canvas.y_label} against {canvas.x_label}"
    svg = tag(
        "svg", *shapes, css="plot", viewBox=f"0 0 {_WIDTH} {_HEIGHT}", role="img", aria_label=description
    )
    return svg, tag("ul", *legend, css="key")


def _swatch(style: str) -> Markup:
    """Return a sample of a style, for the legend."""
    if style in (DOT, RING, ALARM, CAUTION):
        return tag("circle", css=style, cx=11, cy=8, r=4)
    return tag("path", css=f"line {style}", d="M1 8h20")


def _numbered_swatch(number: int) -> Markup:
    return tag("circle", css=RING, cx=5, cy=8, r=3.5) + tag("text", number, css="number", x=15, y=11.5)


def _legend_entry(swatch: Markup, meaning: str) -> Markup:
    return tag("li", tag("svg", swatch, css="plot", aria_hidden="true"), tag("span", breakable(meaning)))


def _is_defined(point: Point) -> TypeGuard[Sequence[float]]:
    return all(value is not None and math.isfinite(value) for value in point)


def _extent(series: Series) -> Sequence[Point]:
    """Return points that the axes must hold for the series to fit."""
    if series["kind"] == "histogram":
        return [(series["edges"][0], 0), (series["edges"][-1], max(series["heights"]))]
    if series["kind"] == "guide":
        return [(series["x"], series["y"])]  # `_fitted_axis` skips a coordinate that is None
    return [point for point in series["points"] if _is_defined(point)]


def _fitted_axis(described: ChartAxis, data: Iterable[float | None]) -> Axis:
    """Return the axis that holds the data, and also the values that ``described["covers"]`` asks for."""
    values = [*described["covers"], *(value for value in data if value is not None)] or [0, 1]
    low, high = min(values), max(values)
    ticks = [(at, one_line(label)) for at, label in described["ticks"]]
    # An axis with labels puts its ticks at those, and never reads its step.
    if described["is_log"] and 0 < low < high:
        return LogAxis(low, high, step=1, labels=ticks or LogAxis.round_ticks(low, high))
    if ticks:
        return LabelledAxis(low, high, step=1, labels=ticks)
    return Axis.over(values, min_step=described["min_step"])


def _axis_label(described: ChartAxis) -> str:
    label = one_line(described["label"])
    if len(label) > _LONGEST_LABEL:  # the chart's title has it in full
        label = f"{label[: _LONGEST_LABEL - 1]}…"
    return f"{label}, log scale" if described["is_log"] and not described["ticks"] else label


class _Canvas:
    """Turns a plot's coordinates into pixels, and its series into SVG elements."""

    def __init__(self, chart: Plot) -> None:
        # Markers do not widen the axes. One that lies outside them is drawn at the edge.
        extent = [point for series in chart["series"] for point in _extent(series)]
        self.x = _fitted_axis(chart["x"], (x for x, _ in extent))
        self.y = _fitted_axis(chart["y"], (y for _, y in extent))
        self.x_label, self.y_label = _axis_label(chart["x"]), _axis_label(chart["y"])
        self._y_ticks = self.y.ticks(room=1e6)  # they stand one above another, so all fit
        # The left edge leaves room for the y axis's name and its longest label.
        self._left = 26 + DIGIT_WIDTH * max((len(label) for _, label in self._y_ticks), default=0)

    def _across(self, x: float) -> float:
        return self._left + self.x.share(x) * (_RIGHT - self._left)

    def _down(self, y: float) -> float:
        return _BOTTOM - self.y.share(y) * (_BOTTOM - _TOP)

    def _pixel(self, point: Sequence[float]) -> tuple[float, float]:
        return self._across(point[0]), self._down(point[1])

    def _pixels(self, points: Iterable[Sequence[float]]) -> list[str]:
        return [f"{round(x, 1):g} {round(y, 1):g}" for x, y in map(self._pixel, points)]

    def frame(self) -> list[Markup]:
        """Return the grid, the ticks' labels and the axes' names."""
        left, x_ticks = self._left, self.x.ticks(_RIGHT - self._left)
        grid = [f"M{left:.0f} {self._down(y):.1f}H{_RIGHT}" for y, _ in self._y_ticks]
        grid += [f"M{self._across(x):.1f} {_TOP}V{_BOTTOM}" for x, _ in x_ticks]
        y_labels = [tag("text", label, x=left - 7, y=self._down(y) + 4) for y, label in self._y_ticks]
        upright = f"translate(11 {(_TOP + _BOTTOM) // 2}) rotate(-90)"
        return [
            tag("path", css="grid", d="".join(grid)),
            tag("g", *y_labels, css="end"),
            *(tag("text", label, x=self._across(x), y=_BOTTOM + 16) for x, label in x_ticks),
            tag("text", self.x_label, css="name", x=(left + _RIGHT) / 2, y=_HEIGHT - 5),
            tag("text", self.y_label, css="name", transform=upright),
        ]

    def draw(self, series: Series) -> list[Markup]:
        """Return the elements of one series."""
        if series["kind"] == "guide":
            return [self._guide(series["x"], series["y"])]
        if series["kind"] == "histogram":
            return [self._histogram(series["edges"], series["heights"], series["outline"])]
        if series["kind"] == "scatter":
            return self._scatter(series)
        if series["kind"] == "cloud":
            return self._cloud(list(filter(_is_defined, series["points"])))
        # A line breaks at each point that has no value.
        grouped = groupby(series["points"], _is_defined)
        stretches = [list(filter(_is_defined, points)) for _, points in grouped]  # a gap gives an empty one
        return [self._line(points, series["style"]) for points in stretches if points]

    def _scatter(self, series: Scatter) -> list[Markup]:
        circles = []
        for point, name in zip_longest(series["points"], series["names"]):
            if _is_defined(point):
                circle = self._circle(point[0], point[1], series["style"], series["radius"])
                circles.append(tag("g", tag("title", name), circle) if name else circle)
        return circles

    def marker(self, point: Sequence[float], number: int | None) -> list[Markup]:
        """Return a ring at the point, with its number beside it if it has one."""
        x, y = point
        if number is None:
            return [self._circle(x, y, RING, radius=4.5)]
        angle = _NUMBER_ANGLES[(number - 1) % len(_NUMBER_ANGLES)]
        across = self._across(x) + _NUMBER_DISTANCE * math.cos(angle)
        down = self._down(y) + _NUMBER_DISTANCE * math.sin(angle)
        text = tag("text", number, css="number", x=across, y=down + 3.5)  # the y of a text is its foot
        return [self._circle(x, y, RING, radius=3.5), text]

    def _line(self, points: Iterable[Sequence[float]], style: str) -> Markup:
        """Return a line through the points. It skips an inner point that is very near the one kept before."""
        first, *others = points
        kept = [first]
        for point in others[:-1]:
            if math.dist(self._pixel(point), self._pixel(kept[-1])) >= _SHORTEST_STEP:
                kept.append(point)
        return tag("path", css=f"line {style}", d="M" + " ".join(self._pixels(kept + others[-1:])))

    def _circle(self, x: float, y: float, style: str, radius: float) -> Markup:
        return tag("circle", css=style, cx=self._across(x), cy=self._down(y), r=radius)

    def _guide(self, x: float | None, y: float | None) -> Markup:
        """Return a line across the plot: upright at ``x``, level at ``y``, or diagonal if both are None.

        The diagonal runs from corner to corner, so it is y = x only where both axes have the same range.
        """
        xs = (self.x.low, self.x.high) if x is None else (x, x)
        ys = (self.y.low, self.y.high) if y is None else (y, y)
        return self._line(zip(xs, ys, strict=True), GUIDE)

    def _cloud(self, points: Sequence[Sequence[float]]) -> list[Markup]:
        """Return a few translucent paths of dots, which take less room in the file than circles."""
        pixels = self._pixels(points)
        # "h0" is a line of no length, which the round caps of the class "cloud" turn into a dot.
        return [
            tag("path", css="cloud", d="".join(f"M{pixel}h0" for pixel in pixels[layer::_CLOUD_LAYERS]))
            for layer in range(min(_CLOUD_LAYERS, len(pixels)))
        ]

    def _histogram(self, edges: Sequence[float], heights: Sequence[float], outline: str | None) -> Markup:
        """Return columns a pixel apart or, if ``outline`` names a line style, a line along their tops."""
        bins = list(zip(edges, edges[1:], heights, strict=False))
        if outline:
            tops = [(x, height) for left, right, height in bins for x in (left, right)]
            return self._line(tops, outline)
        floor = f"{self._down(0):.0f}"
        columns = (
            f"M{self._across(left) + 0.5:.1f} {floor}V{self._down(height):.1f}"
            f"H{self._across(right) - 0.5:.1f}V{floor}z"
            for left, right, height in bins
        )
        return tag("path", css="column", d="".join(columns))
