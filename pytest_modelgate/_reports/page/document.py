"""The whole page as typed data, for ``templates/report.html``: every word and number is settled here."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from markupsafe import Markup

from ..._common.text import counted
from ..cards import Card, failed_models, model_count
from ..origin import Origin
from ..report import Report
from .bars import bar_legend
from .card import CardView, card_view
from .entries import Count, Link, counts_of
from .sections import Section, first_links, sections_of, selection_section
from .stacks import ListBudget

_FULL_CARD_BYTES = 1_250_000  # once the cards add up to this size, later ones show only their gates
_MOST_CARDS_TO_OPEN_ALL = 3
_MOST_CARDS_TO_OPEN_ANY = 10


class Verdict(NamedTuple):
    """The box at the top of the page."""

    status: str
    ruling: str  # the advice above the headline, as "Do not merge"
    headline: str
    failed_share: str  # as in "2 of 5 models failed", if there are several and one did
    failed_models: list[Link]
    reasons: list[str]
    counts: list[Count]  # how many gates have each status
    origin: Origin


class Page(NamedTuple):
    """All that the page shows, from top to bottom."""

    title: str
    project: str
    verdict: Verdict
    unlisted: str  # how many slices or classes the page has no room for, if any
    sections: list[Section]
    model_count: str
    legend: Markup
    full_cards: str  # how many cards have charts, as in "40 cards have", unless all do
    cards: list[CardView]
    selections: list[Section]  # one for each call of `select`


def page_of(report: Report, cards: Sequence[Card], origin: Origin) -> Page:
    # One budget serves the whole page, so its `left_out` is final only after the cards and the selections.
    budget = ListBudget()
    views, full_count = _card_views(cards, budget)
    selections = [selection_section(selection, budget) for selection in report.selections]
    return Page(
        title=f"{'Passed' if report.passed else 'Failed'}: {report.headline}",
        project=report.root.name,
        verdict=_verdict(report, cards, origin),
        unlisted=counted(budget.left_out, "slice or class", "slices or classes") if budget.left_out else "",
        sections=sections_of(report),
        model_count=f"{model_count(cards):,}",
        legend=bar_legend(),
        full_cards=counted(full_count, "card has", "cards have") if full_count < len(cards) else "",
        cards=views,
        selections=selections,
    )


def _verdict(report: Report, cards: Sequence[Card], origin: Origin) -> Verdict:
    failed, total = failed_models(cards), model_count(cards)
    by_status = report.counts | ({"unchecked": len(report.not_checked)} if report.not_checked else {})
    return Verdict(
        status="passed" if report.passed else "failed",
        ruling=report.ruling,
        headline=report.headline,
        failed_share=f"{len(failed):,} of {counted(total, 'model')} failed" if failed and total > 1 else "",
        failed_models=first_links(Link(card.title, f"#{card.anchor}") for card in failed),
        reasons=report.reasons,
        counts=counts_of(by_status, report.verdicts),
        origin=origin,
    )


def _card_views(cards: Sequence[Card], budget: ListBudget) -> tuple[list[CardView], int]:
    """Return the cards, and how many of them had room for their charts.

    An *open* card starts unfolded. The more cards there are, the fewer are open: first all of them, then
    only the first and the failed ones, and then none.
    """
    opens_all, opens_any = len(cards) <= _MOST_CARDS_TO_OPEN_ALL, len(cards) <= _MOST_CARDS_TO_OPEN_ANY
    views, bytes_so_far, full_count = [], 0, 0
    for position, card in enumerate(cards):
        is_first_or_failed = position == 0 or card.status == "failed"
        is_open = opens_all or (opens_any and is_first_or_failed)
        is_full = bytes_so_far < _FULL_CARD_BYTES
        views.append(card_view(card, budget, is_open=is_open, is_full=is_full))
        bytes_so_far += views[-1].size
        full_count += is_full
    return views, full_count
