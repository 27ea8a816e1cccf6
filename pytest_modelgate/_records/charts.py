"""Charts as plain JSON data. A check describes them here, and the HTML report draws them.

There are six kinds: a plot (lines, histograms and scatters), a table, a matrix, figures, bars and a listing.
The report knows only these kinds, so a new chart needs no change there. All text is plain: the report
escapes it. The constructors take Python numbers, not NumPy's, as a chart travels as JSON.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, TypeAlias, TypedDict

Point: TypeAlias = Sequence[float | None]  # x and y. A point with None or NaN is not drawn

# The report shows each model on a card. These are the card's sections, from top to bottom.
# "rows" has the listings of single rows, and "totals" the figures and bars behind a metric.
Band: TypeAlias = Literal["rows", "tables", "plots", "history", "totals"]
UNFOLDED_ROWS = 8  # the rows of a listing that show before it is opened

# The styles of series, which are classes in report.css.
COLOURS = ("s0", "s1", "s2", "s3")
CANDIDATE = COLOURS[0]
BASELINE = "old"
GUIDE = "guide"
DOT = "dot"
RING = "ring"
ALARM = "alarm"  # a ring in the colour of a failure
CAUTION = "caution"  # a ring in the colour of a warning


# The fields of these types are explained by the function further down that makes each, such as `axis`.
class ChartAxis(TypedDict):
    label: str
    covers: list[float]
    ticks: list[tuple[float, str]]
    is_log: bool
    min_step: float


class Line(TypedDict):
    kind: Literal["line"]
    points: list[Point]
    style: str


class Scatter(TypedDict):
    kind: Literal["scatter"]
    points: list[Point]
    style: str
    radius: float
    names: list[str]  # one for each point, or empty


class Cloud(TypedDict):
    kind: Literal["cloud"]
    points: list[Point]


class Histogram(TypedDict):
    kind: Literal["histogram"]
    edges: list[float]
    heights: list[float]
    outline: str | None


class Guide(TypedDict):
    kind: Literal["guide"]
    x: float | None
    y: float | None


Series: TypeAlias = Line | Scatter | Cloud | Histogram | Guide


class Cell(TypedDict):
    text: str
    note: str
    style: Literal["number", "label"]
    trend: Literal["", "better", "worse"]


class MatrixCell(TypedDict):
    text: str
    notes: list[str]
    shade: float
    is_good: bool


class Figure(TypedDict):
    value: str
    label: str
    note: str
    text: str


class ListedRow(TypedDict):
    name: str
    outcome: list[tuple[str, str]]
    cells: dict[str, Sequence[str]]
    cuts: dict[str, str]


class _AnyChart(TypedDict):
    """The fields that every kind of chart has.

    Checks of the same predictions share a card, which keeps one chart of each title. It prefers one that has
    a baseline, then the highest ``priority``, and of equals the first. So a check gives a higher priority to
    the version that shows more, such as an ROC plot with more curves.
    """

    title: str
    caption: str
    band: Band
    priority: int


class Plot(_AnyChart):
    kind: Literal["plot"]
    x: ChartAxis
    y: ChartAxis
    series: list[Series]
    legend: list[tuple[str, str]]
    markers: dict[str, Point]
    points_title: str


class TableChart(_AnyChart):
    kind: Literal["table"]
    header: list[Cell]
    rows: list[list[Cell]]
    layout: Literal["plain", "compact", "stacked", "folded"]
    is_wide: bool  # it spans two of the card's columns
    footnote: list[str]


class Matrix(_AnyChart):
    kind: Literal["matrix"]
    axes: tuple[str, str]
    labels: list[str]
    cells: list[list[MatrixCell | None]]


class Figures(_AnyChart):
    kind: Literal["figures"]
    figures: list[Figure]


class Bars(_AnyChart):
    kind: Literal["bars"]
    sizes: dict[str, float]


class Listing(_AnyChart):
    kind: Literal["listing"]
    rows: list[ListedRow]
    roles: dict[str, str]


Chart: TypeAlias = Plot | TableChart | Matrix | Figures | Bars | Listing


def faint(style: str) -> str:
    """Return a paler style of line, for the baseline beside a line of the same colour."""
    return f"{style} faint"


def thin(style: str) -> str:
    """Return a thinner style of line."""
    return f"{style} thin"


def axis(
    label: str,
    *,
    covers: Sequence[float] = (),
    ticks: Sequence[tuple[float, str]] = (),
    is_log: bool = False,
    min_step: float = 0.0,
) -> ChartAxis:
    """Return an axis whose range holds the plot's series and the values in ``covers``.

    ``ticks`` are positions with their labels, as for names or dates. Without them, ticks are round
    numbers at least ``min_step`` apart.
    """
    return {
        "label": label,
        "covers": list(covers),
        "ticks": list(ticks),
        "is_log": is_log,
        "min_step": min_step,
    }


def line(points: Iterable[Point], style: str = CANDIDATE) -> Series:
    """Return a line through the points. It breaks at a point that has no value."""
    return {"kind": "line", "points": [list(point) for point in points], "style": style}


def scatter(
    points: Iterable[Point], style: str = DOT, radius: float = 3.5, *, names: Sequence[str] = ()
) -> Series:
    """Return a few points, as dots or rings with a radius in pixels. A name shows under the pointer."""
    listed: list[Point] = [list(point) for point in points]
    return Scatter(kind="scatter", points=listed, style=style, radius=radius, names=list(names))


def cloud(points: Iterable[Point]) -> Series:
    """Return a scatter of hundreds of translucent points, which is darker where they overlap."""
    return {"kind": "cloud", "points": [list(point) for point in points]}


def histogram(edges: Sequence[float], heights: Sequence[float], outline: str | None = None) -> Series:
    """Return bins, with one more edge than there are heights.

    They are filled, unless ``outline`` names the style of a line to draw around them instead.
    """
    return {"kind": "histogram", "edges": list(edges), "heights": list(heights), "outline": outline}


def guide(*, x: float | None = None, y: float | None = None) -> Series:
    """Return a line across the whole plot: vertical at ``x``, horizontal at ``y``, or else the diagonal."""
    return {"kind": "guide", "x": x, "y": y}


def plot(
    title: str,
    caption: str,
    x: ChartAxis,
    y: ChartAxis,
    series: Sequence[Series],
    legend: Sequence[tuple[str, str]] = (),
    *,
    markers: Mapping[str, Point] | None = None,
    priority: int = 0,
    band: Band = "plots",
    points_title: str = "",
) -> Chart:
    """Return a plot of the series, drawn in their order. ``legend`` pairs a style with its meaning.

    ``markers`` are named points, such as a cutoff on an ROC curve, which join the legend. A card gathers
    those of all its checks' plots that have the same title and caption.
    With a ``points_title``, the names of its scatters' points are also in a folded list under that title.
    """
    return Plot(
        kind="plot",
        title=title,
        caption=caption,
        band=band,
        priority=priority,
        x=x,
        y=y,
        series=list(series),
        legend=list(legend),
        markers={name: list(point) for name, point in (markers or {}).items()},
        points_title=points_title,
    )


def cell(
    text: str,
    note: str = "",
    *,
    style: Literal["number", "label"] = "number",
    trend: Literal["", "better", "worse"] = "",
) -> Cell:
    """Return a cell of a table. ``trend`` colours its small ``note``, or its text if it has no note."""
    return {"text": text, "note": note, "style": style, "trend": trend}


def table(
    title: str,
    caption: str,
    header: Sequence[str | Cell],
    rows: Iterable[Sequence[str | Cell]],
    *,
    band: Band = "tables",
    layout: Literal["plain", "compact", "stacked", "folded"] = "plain",
    is_wide: bool = False,
    footnote: Sequence[str] = (),
) -> Chart:
    """Return a table whose first column names its rows. A plain string gets the style "number".

    A ``compact`` table has narrow gaps. A ``stacked`` one gives each name a line of its own, and a
    ``folded`` one shows only its title until it is opened.
    ``footnote`` is a sentence and then its values, shown in bold, as ``["The accuracy is {}.", "0.62"]``.
    """
    head, *body = (
        [cell(entry) if isinstance(entry, str) else entry for entry in row] for row in (header, *rows)
    )
    return TableChart(
        kind="table",
        title=title,
        caption=caption,
        band=band,
        priority=0,
        header=head,
        rows=body,
        layout=layout,
        is_wide=is_wide,
        footnote=list(footnote),
    )


def matrix_cell(text: str, notes: Sequence[str], shade: float, *, is_good: bool) -> MatrixCell:
    """Return a cell of a matrix, shaded from 0 to 1 in the colour of a good or a bad outcome.

    ``notes`` follow the text in small print, as "was 12" follows a count.
    """
    return {"text": text, "notes": list(notes), "shade": shade, "is_good": is_good}


def matrix(
    title: str,
    caption: str,
    axes: tuple[str, str],
    labels: Sequence[str],
    cells: Sequence[Sequence[MatrixCell | None]],
    *,
    priority: int = 0,
) -> Chart:
    """Return a heat map. ``axes`` name its rows and its columns, and a cell of None is a plain zero.

    ``labels`` head the columns and, in the same order, the rows. There may be fewer rows than columns, as
    when a model predicts a label that is no true class.
    """
    return Matrix(
        kind="matrix",
        title=title,
        caption=caption,
        band="tables",
        priority=priority,
        axes=axes,
        labels=list(labels),
        cells=[list(row) for row in cells],
    )


def figure(value: str, label: str, *, note: str = "", text: str = "") -> Figure:
    """Return one large number with its label, a small ``note`` beside it and a ``text`` under it."""
    return {"value": value, "label": label, "note": note, "text": text}


def figures(title: str, caption: str, entries: Sequence[Figure], *, band: Band = "totals") -> Chart:
    """Return a few large numbers, each made by ``figure``."""
    return Figures(kind="figures", title=title, caption=caption, band=band, priority=0, figures=list(entries))


def bars(title: str, caption: str, sizes: Mapping[str, float]) -> Chart:
    """Return a horizontal bar for each name. No size is negative, and the largest is above 0."""
    return Bars(kind="bars", title=title, caption=caption, band="totals", priority=0, sizes=dict(sizes))


def listed_row(
    name: str,
    outcome: Sequence[tuple[str, str]],
    cells: Mapping[str, Sequence[str]],
    cuts: Mapping[str, str] | None = None,
) -> ListedRow:
    """Return a row of a listing. ``outcome`` pairs words such as "was" and "now" with their values.

    ``cells`` has, by heading, a text in parts, of which the second, the fourth and so on are highlighted.
    ``cuts`` has, by the same headings, a sentence for each cell that was cut short.
    """
    return {"name": name, "outcome": list(outcome), "cells": dict(cells), "cuts": dict(cuts or {})}


def listing(
    title: str, caption: str, rows: Sequence[ListedRow], roles: Mapping[str, str] | None = None
) -> Chart:
    """Return rows of the test set, of which all but the first few are folded.

    ``roles`` has, by a cell's heading, a word to print beside that heading, such as "reference".
    """
    return Listing(
        kind="listing",
        title=title,
        caption=caption,
        band="rows",
        priority=0,
        rows=list(rows),
        roles=dict(roles or {}),
    )
