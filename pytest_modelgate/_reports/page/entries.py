"""The small parts that the page's lists and its cards share, as ``_parts.html`` shows them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from markupsafe import Markup

from ..._common.text import counted
from ..._records import CheckRecord
from ..verdicts import GateVerdict, title_of
from .markup import status_word

_BYTES_OF_WORDS = 600  # roughly what an entry's text and markup take, without its bars


class Link(NamedTuple):
    text: str
    address: str  # empty for a name that leads nowhere


class Count(NamedTuple):
    """How many gates have one status, as in "8" and "passed (2 close calls)"."""

    status: str
    number: str
    words: str


class Entry(NamedTuple):
    """One item of a list: a gate's verdict, a change or a note."""

    status: str  # picks its icon, as "failed", "warned" or "unchecked" do
    claim: str  # its main sentence
    model: Link | None = None  # stands before the claim
    label: str = ""  # likewise, in a small coloured box, as "easier" on a change to the gates
    names: Sequence[str] = ()  # hidden words by which the page's filter finds it, besides those shown
    remarks: Sequence[str] = ()  # further sentences, each on its own line
    tags: Sequence[str] = ()  # as "close call"
    doubt: str = ""  # what noise leaves open, as a sentence that explains the tags
    facts: Sequence[str] = ()  # the small print, such as the interval and the count of rows
    sources: Sequence[str] = ()  # lines of the YAML file, or tests
    drawing: Markup | None = None  # the bar that shows its value, interval and limit
    stack: Markup | None = None  # the bars of its slices or classes

    @property
    def size(self) -> int:
        """Return roughly how many bytes it adds to the page. Past a budget, later cards show less."""
        return _BYTES_OF_WORDS + len(self.drawing or "") + len(self.stack or "")


def card_link(check: CheckRecord) -> Link:
    """Return a link to the card that shows the check."""
    return Link(title_of(check), f"#{check['anchor']}")


def counts_of(by_status: Mapping[str, int], verdicts: Sequence[GateVerdict]) -> list[Count]:
    """Return each status's count. That of the passed gates also says how many of them leave doubt.

    ``by_status`` has the number of gates with each status. ``verdicts`` serve only to count the doubts.
    """
    passed = [verdict for verdict in verdicts if verdict.status == "passed"]
    doubts = []
    if weak := sum(verdict.is_weak for verdict in passed):
        doubts.append(f"{weak:,} weak")
    if within_noise := sum(verdict.is_within_noise for verdict in passed):
        doubts.append(f"{within_noise:,} within noise")
    if close_calls := sum(verdict.is_close_call for verdict in passed):
        doubts.append(counted(close_calls, "close call"))
    counts = []
    for status, number in by_status.items():
        words = status_word(status)
        if status == "passed" and doubts:
            words += f" ({', '.join(doubts)})"
        counts.append(Count(status, f"{number:,}", words))
    return counts
