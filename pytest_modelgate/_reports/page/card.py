"""A model's card, as ``_card.html`` shows it."""

from __future__ import annotations

from typing import NamedTuple

from markupsafe import Markup

from ..._common.text import counted
from ..._records import CheckDetail, GateName
from ..blind_spots import Audit, audit_outcome
from ..cards import Card, RowFile
from ..report import counted_rows, row_noun
from ..verdicts import gate_groups, merge_same_cause, source_of
from .charts import render_charts
from .entries import Count, Entry, Link, counts_of
from .gates import gate_entry
from .metric_table import metric_table
from .stacks import ListBudget

_MOST_TESTS = 3  # a card names so many of its tests, and counts the rest
_AUDIT_STATUSES = {"missed": "warned", "not audited": "skipped", "caught": "passed"}


class Fault(NamedTuple):
    """One line of an audit."""

    status: str  # it is styled like a gate of this status, as "warned" for a miss
    outcome: str  # "missed", "not audited" or "caught"
    message: str


class AuditView(NamedTuple):
    """An audit on a card."""

    summary: str
    faults: list[Fault]


class FileView(NamedTuple):
    """A link to a CSV file, after the words that say what it lists."""

    words: str
    link: Link


class CardView(NamedTuple):
    """All that a card shows, from top to bottom."""

    model: str | None  # None for a check that names no model
    anchor: str
    is_open: bool
    status: str
    title: str
    facts: list[str]  # what shows beside the title, even while it is folded
    counts: list[Count]
    description: str
    noise: str  # which noise its intervals allow for
    gates: list[Entry]
    audits: list[AuditView]
    metric_table: Markup | None
    table_notes: list[str]
    charts: Markup | None
    left_out: list[str]  # sentences on what it has no room for
    files: list[FileView]
    tests: list[str]  # the first few of the tests that its checks come from
    more_tests: int

    @property
    def size(self) -> int:
        """Return roughly how many bytes it adds to the page, which decides whether later cards are full."""
        drawings = len((self.metric_table or "").encode()) + len((self.charts or "").encode())
        return drawings + sum(entry.size for entry in self.gates)


def card_view(card: Card, budget: ListBudget, *, is_open: bool, is_full: bool) -> CardView:
    """Return what the card shows. It starts unfolded if it ``is_open``.

    Once the page has grown too large, ``is_full`` is False, and the card has no bars, metrics or charts.
    All cards share ``budget``, which limits the rows that their gates list.
    """
    detail, tests = card.detail, list(card.tests)
    gates = _gate_entries(card, budget, is_full)
    # Gated metrics lead the table, so its first row is the value to show while the card is folded.
    first_value = [f"{row.name} {row.value}" for row in card.metric_rows[:1] if row.is_gated]
    description = detail.get("description") or ""

    table, table_notes, charts = None, [], None
    if is_full and card.metrics:  # a check of bare scores or of leakage has nothing to draw
        table = metric_table(card.metric_rows, detail["confidence"])
        table_notes = _table_notes(card)
        charts = render_charts(card.charts.values())
    return CardView(
        model=card.first["model"],
        anchor=card.anchor,
        is_open=is_open,
        status=card.status,
        title=card.title,
        facts=first_value + _size_words(card),
        counts=counts_of(card.counts, card.verdicts),
        description=description.strip(),
        noise=_noise_words(detail) if detail else "",  # bare scores and leakage have no detail
        gates=gates,
        audits=list(map(_audit_view, card.audits)),
        metric_table=table,
        table_notes=table_notes,
        charts=charts,
        left_out=_left_out(card, is_full),
        files=[_file_view(file, detail) for file in card.files.values()],
        tests=tests[:_MOST_TESTS],
        more_tests=len(tests[_MOST_TESTS:]),
    )


def _gate_entries(card: Card, budget: ListBudget, is_full: bool) -> list[Entry]:
    """Return an entry for each gate with all its verdicts, and then one for each that no test applied."""
    groups = gate_groups(merge_same_cause(card.verdicts))
    checked = [gate_entry(group, budget, is_full) for group in groups]
    return checked + [_unchecked_entry(gate) for gate in card.unchecked]


def _run_counts(detail: CheckDetail) -> tuple[int, int]:
    """Return how many training runs the model has, and how many its baseline has."""
    return detail.get("runs") or 1, detail.get("old_runs") or 1


def _size_words(card: Card) -> list[str]:
    """Return the card's rows, runs and folds in words."""
    rows, detail = card.first["rows"], card.detail
    parts = []
    runs, old_runs = _run_counts(detail)
    if rows is not None:
        groups = f" in {counted(count, 'group')}" if (count := detail.get("groups")) else ""
        parts.append(counted_rows(rows, detail) + groups)
    if max(runs, old_runs) > 1:
        parts.append(counted(runs, "run") + (f" against {old_runs:,}" if old_runs > 1 else ""))
    if detail.get("fold_count"):
        parts.append(counted(detail["fold_count"], "fold"))
    return parts


def _noise_words(detail: CheckDetail) -> str:
    """Return which noise the intervals allow for."""
    if folds := detail.get("fold_count"):
        return f"Intervals come from the spread of {counted(folds, 'fold')}, each trained anew."
    groups, stretches = detail.get("groups"), detail.get("stretches")
    _, rows_word = row_noun(detail)  # the plural, as "rows" or "queries"
    if groups == 1:
        return "All rows are in one group, so their noise cannot be measured."
    if stretches == 1:
        return "There are too few distinct times to measure the noise."
    counts = {"groups": groups, "stretches of time": stretches}
    clusters = " and ".join(f"{count:,} {kind}" for kind, count in counts.items() if count)
    units = f"{clusters}, not the {rows_word}," if clusters else rows_word
    start = f"Intervals take the {units} as independent"
    runs, old_runs = _run_counts(detail)
    if runs > 1:
        of_baseline = f" and the baseline's {old_runs:,}" if old_runs > 1 else ""
        return f"{start}, and include retraining, from {runs:,} runs{of_baseline}."
    if old_runs > 1:
        return (
            f"{start}. This model has one run. Only the intervals of its changes include retraining, "
            f"from the baseline's {old_runs:,} runs."
        )
    return f"{start}, and leave out retraining."


def _unchecked_entry(gate: GateName) -> Entry:
    claim = f"{gate['name']} was not checked by any test"
    return Entry("unchecked", claim, names=[gate["name"]], sources=[source_of(gate)])


def _audit_view(audit: Audit) -> AuditView:
    faults = []
    for record in audit.records:
        outcome = audit_outcome(record)
        faults.append(Fault(_AUDIT_STATUSES[outcome], outcome, record["message"]))
    return AuditView(audit.summary, faults)


def _table_notes(card: Card) -> list[str]:
    """Return the notes under the table of metrics, on which rows and runs it counts."""
    detail, notes = card.detail, []
    shared, rows = detail.get("baseline_rows"), card.first["rows"] or 0
    if shared and shared < rows and any(row.baseline for row in card.metric_rows):
        notes.append(
            "The columns Baseline and Change, and the figures below, are on the "
            f"{counted_rows(shared, detail)} that both models have. "
            f"The other columns count the {counted_rows(rows - shared, detail, 'new')} too."
        )
    if max(_run_counts(detail)) > 1:
        notes.append(
            "A value is the mean over the runs. "
            "Classes, curves of scores and the rows that changed are those of the first."
        )
    return notes


def _left_out(card: Card, is_full: bool) -> list[str]:
    """Return sentences on the charts and lists that the card lacks, and on how to see them."""
    if not is_full:
        return ["Run its test alone for its charts."] if card.metrics else []
    sentences = list(card.detail.get("left_out", ()))
    if card.undrawn:
        charts = counted(len(card.undrawn), "more chart")
        sentences.append(
            f"This card has no room for {charts}. Run one of its tests alone for all of its own."
        )
    return sentences


def _file_view(file: RowFile, detail: CheckDetail) -> FileView:
    """Return the file's link, after words such as "The worst 100 of the 250 rows that got worse"."""
    start = f"The worst {file.rows:,} of the" if file.rows < file.worse_rows else "The"
    which = f"where {file.loss_name}" if file.loss_name else "that"
    words = f"{start} {counted_rows(file.worse_rows, detail)} {which} got worse:"
    return FileView(words, Link(text=file.name, address=file.name))
