"""A value, its interval and its limit, drawn as a bar, alone or stacked on one axis."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from markupsafe import Markup

from .._records import GateRecord, SelectionRecord
from .._spec.model import BASELINE_RULES, FLOOR_RULES
from .._text import class_name, number_format, one_line, slice_name
from .report import STATUSES, Entry
from .svg import Axis, tag

_MOST_STACKED = 30
_STACK_PIXELS = 260
_WORDS = {  # for the value, and for the limit
    "min": ("{}", "min"),
    "max": ("{}", "max"),
    "below": ("{}", "below"),
    "max_regression": ("{} worse", "max"),
    "min_improvement": ("{} better", "min"),
    "max_overfit": ("gap {}", "max"),
    "max_disparity": ("gap {}", "max"),
}
_OPPOSITES = {"{} worse": "{} better", "{} better": "{} worse"}
_STACK_TITLES = {
    "max_regression": "how much worse than the baseline",
    "min_improvement": "how much better than the baseline",
    "max_overfit": "gap between train and test",
}


class Reading(NamedTuple):
    value: float
    low: float | None = None
    high: float | None = None
    limit: float | None = None
    baseline: float | None = None
    is_floor: bool = True

    @property
    def numbers(self) -> list[float]:
        return [number for number in self[:5] if number is not None]


class Row(NamedTuple):
    """One line of a stack. Without a reading, ``note`` says why."""

    name: str
    status: str
    support: str
    reading: Reading | None
    note: str = ""
    is_unsure: bool = False


class Stack(NamedTuple):
    rows: list[tuple[Row, str, str, Markup]]  # each with its value and its interval in words, and its bar
    axis: Markup
    left_out: int


def _reading(gate: GateRecord) -> Reading | None:
    if gate["value"] is None:
        return None
    baseline = 0.0 if gate["rule"] in BASELINE_RULES else gate["detail"].get("baseline")
    is_floor = gate["rule"] in FLOOR_RULES
    return Reading(gate["value"], gate["low"], gate["high"], gate["limit"], baseline, is_floor)


def _percent(share: float) -> str:
    return f"{100 * share:.1f}%"


def _marks(reading: Reading, share: Callable[[float], float], middle: int, reach: int) -> list[Markup]:
    def at(value: float) -> str:
        return _percent(share(value))

    marks = [tag("line", kind="track", x2="100%", y1=middle, y2=middle)]
    if (limit := reading.limit) is not None:
        marks.append(
            tag(
                "line",
                kind="zone",
                x1=at(limit),
                x2="0" if reading.is_floor else "100%",
                y1=middle,
                y2=middle,
            )
        )
    if reading.low is not None and reading.high is not None:
        marks.append(tag("line", kind="span", x1=at(reading.low), x2=at(reading.high), y1=middle, y2=middle))
    if limit is not None:
        marks.append(
            tag("line", kind="limit", x1=at(limit), x2=at(limit), y1=middle - reach, y2=middle + reach)
        )
    if reading.baseline is not None:
        marks.append(tag("circle", kind="was", cx=at(reading.baseline), cy=middle, r=6.5))
    return [*marks, tag("circle", kind="value", cx=at(reading.value), cy=middle, r=5)]


def gate_bar(gate: GateRecord) -> Markup:
    if (reading := _reading(gate)) is None or reading.limit is None:
        return Markup()
    low, high = min(reading.numbers) / 2, max(reading.numbers) / 2  # halved, so that the span cannot overflow

    def share(value: float) -> float:
        return 0.16 + 0.68 * (value / 2 - low) / (high - low) if high > low else 0.5

    detail, (value_words, limit_word) = gate["detail"], _WORDS[gate["rule"]]
    show = (
        "{:,.0f}".format
        if detail.get("is_count")
        else number_format(reading.value, reading.limit, detail["unit"])
    )
    said = value_words.format(show(reading.value))
    if reading.value < 0 and (opposite := _OPPOSITES.get(value_words)):
        said = opposite.format(show(-reading.value))
    return tag(
        "svg",
        *_marks(reading, share, 25, 8),
        tag(
            "text",
            said,
            kind="said",
            x=_percent(share(reading.value)),
            y=12,
        ),
        tag(
            "text",
            f"{limit_word} {show(reading.limit) if reading.limit else 0}",
            x=_percent(share(reading.limit)),
            y=47,
        ),
        kind="bar",
        aria_hidden="true",
    )


def _stack(rows: Sequence[Row], unit: str) -> Stack:
    shown = rows[:_MOST_STACKED]
    readings = [row.reading for row in shown if row.reading]
    axis = Axis.over([number for reading in readings for number in reading.numbers] or [0, 1], ticks=4)
    drawn = []
    for row in shown:
        value, interval, bar = "", "", Markup()
        if reading := row.reading:
            show = number_format(reading.value, reading.limit, unit)
            value, interval = (
                show(reading.value),
                " to ".join(show(end) for end in reading[1:3] if end is not None),
            )
            bar = tag("svg", *_marks(reading, axis.share, 12, 8), kind="bar slim", aria_hidden="true")
        drawn.append((row, value, interval, bar))
    ticks = [
        tag("text", label + unit, x=_percent(axis.share(at)), y=12) for at, label in axis.ticks(_STACK_PIXELS)
    ]
    scale = tag("svg", *ticks, kind="bar scale", aria_hidden="true") if readings else Markup()
    return Stack(drawn, scale, len(rows) - len(shown))


def worst_first(entries: Sequence[Entry]) -> list[Entry]:
    """For the slices or classes of one gate. Skipped ones come last."""

    def rank(entry: Entry) -> tuple[bool, int, bool, float]:
        value = entry.gate["value"]
        signed = 0.0 if value is None else value if entry.gate["rule"] in FLOOR_RULES else -value
        return entry.status == "skipped", STATUSES.index(entry.status), value is not None, signed

    return sorted(entries, key=rank)


def stack_title(entries: Sequence[Entry]) -> str:
    gate = entries[0].gate
    by = [*(["class"] if gate["label"] is not None else []), *map(one_line, gate["detail"]["by"])]
    where = {name: value for name, value in (gate["slice"] or {}).items() if name not in gate["detail"]["by"]}
    title = f"{gate['detail']['title']} by {' and '.join(by)}" + (f" in {slice_name(where)}" if where else "")
    limits = {entry.gate["limit"] for entry in entries} - {None}
    words = [_STACK_TITLES.get(gate["rule"], "")]
    if len(limits) == 1 and (limit := limits.pop()) is not None:
        words.append(
            f"{_WORDS[gate['rule']][1]} {number_format(limit, limit, gate['detail']['unit'])(limit)}"
        )
    return ", ".join(filter(None, [title, *words]))


def gate_stack(entries: Sequence[Entry]) -> Stack:
    rows = []
    for entry in entries:
        gate, detail = entry.gate, entry.gate["detail"]
        names = [] if gate["label"] is None else [class_name(gate["label"])]
        names.append(
            slice_name({name: value for name, value in (gate["slice"] or {}).items() if name in detail["by"]})
        )
        note = "skipped: too few for min_rows" if entry.status == "skipped" else gate["message"]
        name = ", ".join(filter(None, names))
        rows.append(Row(name, entry.status, detail.get("support", ""), _reading(gate), note, gate["unsure"]))
    return _stack(rows, entries[0].gate["detail"]["unit"])


def disparity_stack(gate: GateRecord) -> Stack:
    detail = gate["detail"]
    slices = sorted(detail["slices"], key=lambda each: each["value"], reverse=not detail["greater_is_better"])
    rows = [
        Row(slice_name(each["slice"]), "", each["support"], Reading(each["value"], *(each["interval"] or ())))
        for each in slices
    ]
    return _stack(rows, detail["unit"])


def ranking_stack(selection: SelectionRecord) -> Stack:
    rows = [
        Row(
            one_line(each["name"]),
            "passed" if place == 1 else "",
            "chosen" if place == 1 else f"place {place}",
            None if each["value"] is None else Reading(each["value"], each["low"], each["high"]),
            each["note"],
        )
        for place, each in enumerate(selection["ranking"], 1)
    ]
    return _stack(rows, selection["detail"]["unit"])
