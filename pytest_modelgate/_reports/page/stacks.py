"""A stack is a gate's slices or classes, or the candidates of a selection, as bars on one axis."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from markupsafe import Markup

from ..._common.text import counted
from .axes import Axis
from .bars import Bar, bar_scale, slim_bar
from .markup import badges, breakable, icon, joined, tag

_MOST_DRAWN = 30  # rows of one stack that get a bar
_MOST_LISTED = 2_000  # further rows of one stack, in its folded list


@dataclass
class ListBudget:
    """How many more rows the page may list without a bar, and how many it has had to leave out.

    All stacks of a page share one, so that many gates with many slices cannot make the page huge.
    """

    rows: int = 10_000
    left_out: int = 0

    def take(self, wanted: int) -> int:
        """Return how many of the wanted rows may be listed."""
        given = min(wanted, self.rows, _MOST_LISTED)
        self.rows -= given
        self.left_out += wanted - given
        return given


class StackRow(NamedTuple):
    """One slice, class or candidate in a stack."""

    name: str
    status: str  # "plain" where the row has no verdict of its own
    support: str  # the small print beside its name, such as its number of rows
    bar: Bar | None
    note: str = ""
    tags: Sequence[str] = ()  # the words of its badges, such as "close call"


def render_stack(rows: Sequence[StackRow], unit: str, budget: ListBudget, has_bars: bool = True) -> Markup:
    """Return the first rows as bars, and the others as a folded list.

    ``has_bars`` is false on a card that the page has no room to show in full. No row then gets a bar.
    """
    most_drawn = _MOST_DRAWN if has_bars else 0
    drawn, rest = rows[:most_drawn], rows[most_drawn:]
    numbers = [number for row in drawn if row.bar for number in row.bar.numbers]
    axis = Axis.over(numbers or [0, 1], ticks=4)  # without numbers nothing is drawn on it, so any range does
    parts = [_drawn_row(row, axis) for row in drawn]
    if numbers:
        # Two empty cells fill the columns of the names and the figures, so the scale stands under the bars.
        parts.append(tag("div", tag("p"), tag("p"), bar_scale(axis, unit), css="row foot"))
    if rest:
        parts.append(_folded_list(rest, budget, follows_bars=has_bars))
    return tag("div", *parts, css="stack")


def _drawn_row(row: StackRow, axis: Axis) -> Markup:
    name = tag("span", breakable(row.name), css="name")
    words = joined([name, tag("small", row.support), badges(row.tags)], " ")
    parts = [tag("p", None if row.status == "plain" else icon(row.status), tag("span", words))]
    if row.bar:
        parts.append(tag("p", row.bar.words, " ", tag("small", row.bar.interval), css="figure"))
        parts.append(slim_bar(row.bar, axis))
    if row.note:
        parts.append(tag("p", row.note, css="why"))
    return tag("div", *parts, css=f"row {row.status}")


def _listed_row(row: StackRow) -> Markup:
    facts = [
        row.bar.words if row.bar else None,
        None if row.status in ("plain", "skipped") else row.status,  # a skipped row's note says so already
        row.support,
        row.note,
    ]
    name = tag("span", breakable(row.name), css="name")
    words = joined([name, joined(facts, " · "), badges(row.tags)], " ")
    return tag("li", words, css=row.status)


def _folded_list(rows: Sequence[StackRow], budget: ListBudget, follows_bars: bool) -> Markup:
    if follows_bars:
        counts = Counter(row.status for row in rows if row.status != "plain")
        summary = [f"{counted(len(rows), 'more is', 'more are')} not drawn"]
        summary += [f"{count:,} {status}" for status, count in counts.items()]
    else:
        summary = ["Each one"]  # the list has every row of the stack
    listed = rows[: budget.take(len(rows))]
    parts = [tag("summary", " · ".join(summary)), tag("ul", *map(_listed_row, listed))]
    if left_out := len(rows) - len(listed):
        elsewhere = f"{counted(left_out, 'more is', 'more are')} only in "
        parts.append(tag("p", elsewhere, tag("code", "report.json"), "."))
    return tag("details", *parts, css="rest")
