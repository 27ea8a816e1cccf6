"""The slices or classes of a gate, or the candidates of a selection, as rows on one axis."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from markupsafe import Markup

from .._records import Detail, SelectionRecord
from .._text import class_name, number_format, one_line, slice_name
from .bars import Reading, limit_word, reading_of, scale, slim_bar
from .groups import GateGroup
from .report import Entry
from .svg import Axis

_MOST_DRAWN = 30
_MOST_LISTED = 2_000


@dataclass
class Room:
    """What a page has left for the rows that are listed, and not drawn."""

    rows: int = 10_000
    left_out: int = 0

    def take(self, wanted: int) -> int:
        given = min(wanted, self.rows, _MOST_LISTED)
        self.rows -= given
        self.left_out += wanted - given
        return given


class Row(NamedTuple):
    name: str
    status: str
    support: str
    reading: Reading | None
    note: str = ""
    is_unsure: bool = False


class Stack(NamedTuple):
    drawn: list[tuple[Row, Markup]]  # each with its bar
    axis: Markup
    listed: Sequence[Row]
    undrawn: dict[str, int]  # by status, whether listed or not

    @property
    def left_out(self) -> int:
        return sum(self.undrawn.values()) - len(self.listed)


def stack_of(rows: Sequence[Row], unit: str, room: Room, is_drawn: bool = True) -> Stack:
    count = _MOST_DRAWN if is_drawn else 0
    shown, rest = rows[:count], rows[count:]
    numbers = [number for row in shown if row.reading for number in row.reading.numbers]
    axis = Axis.over(numbers or [0, 1], ticks=4)
    return Stack(
        [(row, slim_bar(row.reading, axis) if row.reading else Markup()) for row in shown],
        scale(axis, unit) if numbers else Markup(),
        rest[: room.take(len(rest))],
        Counter(row.status for row in rest),
    )


def stack_title(entries: Sequence[Entry]) -> str:
    gate, rule, detail = entries[0].gate, entries[0].rule, entries[0].gate["detail"]
    by = [*(["class"] if gate["label"] is not None else []), *map(one_line, detail["by"])]
    where = f" in {one_line(detail['where'])}" if detail.get("where") else ""
    which = "in the slices that a search proved bad" if "rank" in detail else f"by {' and '.join(by)}"
    words = [f"{detail['title']} {which}{where}"]
    if rule.on_baseline:
        words.append(f"how much {'better' if rule.is_gain else 'worse'} than the baseline")
    elif rule.against == "train":
        words.append("gap between train and test")
    limits = {entry.gate["limit"] for entry in entries} - {None}
    if len(limits) == 1 and (limit := limits.pop()) is not None:
        words.append(f"{limit_word(rule)} {number_format(limit, limit, detail['unit'])(limit)}")
    return ", ".join(words)


def gate_rows(group: GateGroup) -> list[Row]:
    compared = _compared_rows(group.whole.gate["detail"]) if group.whole else []
    return compared + [_part_row(entry) for entry in group.parts]


def _own_name(key: Detail | None, detail: Detail) -> str:
    """Without what all of the gate's slices share."""
    if "rank" in detail:
        return slice_name(key or {})
    return slice_name({name: value for name, value in (key or {}).items() if name in detail["by"]})


def _part_row(entry: Entry) -> Row:
    gate, detail, reading = entry.gate, entry.gate["detail"], reading_of(entry)
    names = ["" if gate["label"] is None else class_name(gate["label"]), _own_name(gate["slice"], detail)]
    if entry.status == "skipped":
        note = "skipped: too few for min_rows"
    elif reading is None:
        note = gate["message"]
    else:
        # A finding's first remark is about the whole search, and stands above its rows.
        remarks = detail.get("remarks", ())
        note = " ".join(remarks[1:] if "rank" in detail else remarks)
    name = ", ".join(filter(None, names))
    return Row(name, entry.status, detail.get("support", ""), reading, note, gate["unsure"])


def _compared_rows(detail: Detail) -> list[Row]:
    """The slices between which a disparity was found."""
    slices = sorted(detail.get("slices", ()), key=lambda each: each["value"])
    return [
        Row(
            _own_name(each["slice"], detail),
            "plain",
            each["support"],
            Reading(detail["unit"], each["value"], *(each["interval"] or ())),
        )
        for each in (slices if detail.get("greater_is_better") else reversed(slices))
    ]


def ranking_rows(selection: SelectionRecord) -> list[Row]:
    unit = selection["detail"]["unit"]
    return [
        Row(
            one_line(each["name"]),
            "passed" if place == 1 else "plain",
            "chosen" if place == 1 else f"place {place}",
            None if each["value"] is None else Reading(unit, each["value"], each["low"], each["high"]),
            each["note"] if each["value"] is None else "",
        )
        for place, each in enumerate(selection["ranking"], 1)
    ]
