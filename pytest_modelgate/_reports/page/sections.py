"""The lists between the verdict and the cards, and those of selections, as ``_parts.html`` shows them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from markupsafe import Markup

from ..._common.text import counted
from ..._records import ChangeRecord, SelectionRecord
from ..blind_spots import Audit, WeakModel
from ..report import Report
from ..verdicts import GateVerdict, gate_groups, merge_same_cause, source_of, split_worst
from .bars import Bar, bar_legend
from .entries import Entry, Link, card_link
from .gates import verdict_entry
from .stacks import ListBudget, StackRow, render_stack

_MOST_LINKS = 30
_MOST_UNFOLDED_NOTES = 6
_MOST_UNFOLDED_CHANGES = 50  # whoever approves easier gates must see them


class Section(NamedTuple):
    """A titled list."""

    title: str
    entries: Sequence[Entry]
    note: str = ""  # beside the title
    legend: Markup | None = None
    folded: Sequence[Entry] = ()  # further entries, which show only on a click
    elsewhere: str = ""  # how many further verdicts only the cards show, as in "12 more, under"
    cards: Sequence[Link] = ()  # the cards that have those


def sections_of(report: Report) -> list[Section]:
    """Return the lists that have something in them, the most pressing first."""
    # Easier gates are drawn in red only where the run is red.
    easier_status = "warned" if report.passed else "failed"
    easier = [_change_entry(change, easier_status) for change in report.easier_changes]
    other_changes = [_change_entry(change, "plain") for change in report.other_changes]
    broken_gates = _worst_gates("Broken gates", report.having("failed"), most=8)
    other_failures = [Entry("failed", claim="", sources=[test]) for test in report.other_failures]
    weak_models = [_weak_entry(model) for model in report.weak_models]
    audits = [_audit_entry(audit) for audit in report.audits]
    warnings = [Entry("warned", warning) for warning in report.warnings]
    baseline_notes = [Entry("plain", note) for note in report.baseline_notes]
    # In a red run, close calls would only distract from what broke.
    close_calls = report.close_calls if report.passed else []
    sections = [
        _notes("Changes that make the gates easier", easier, _MOST_UNFOLDED_CHANGES),
        broken_gates._replace(legend=bar_legend()),
        _notes("Tests that died on bad input", _error_entries(report)),
        _notes("Other failed tests", other_failures),
        _notes("Weak gates: they passed, but could hide a large loss", weak_models),
        _notes("What the audit found", audits),
        _notes("Warnings", warnings),
        _worst_gates("Broken, with a warning only", report.having("warned"), most=6),
        _worst_gates("Broken, as their tests expected", report.having("expected"), most=4),
        _worst_gates("Waived", report.having("waived"), most=6),
        _worst_gates("Accepted", report.having("accepted"), most=6),
        _notes("Other changes to the gates", other_changes),
        _notes("Baselines", baseline_notes),
        _notes("Not checked by any test", _unchecked_entries(report)),
        _notes("Skipped, with too few rows", _skipped_entries(report)),
        _worst_gates("Close calls that passed", close_calls, most=3),
    ]
    return [section for section in sections if section.entries]


def first_links(links: Iterable[Link]) -> list[Link]:
    """Return the first links to distinct cards, and then a link that counts the remaining cards."""
    distinct = list({link.address: link for link in links}.values())
    if len(distinct) <= _MOST_LINKS:
        return distinct
    others = counted(len(distinct) - _MOST_LINKS, "other")
    return [*distinct[:_MOST_LINKS], Link(f"and {others}", "#models")]


def _notes(title: str, entries: Sequence[Entry], most_unfolded: int = _MOST_UNFOLDED_NOTES) -> Section:
    """Return a list whose first entries show at once. The others are folded away."""
    return Section(title, entries[:most_unfolded], folded=entries[most_unfolded:])


def _worst_gates(title: str, verdicts: Sequence[GateVerdict], most: int) -> Section:
    """Return a list of the worst verdicts, no more than ``most``, with links to the cards of the others.

    Verdicts with the same cause make one entry, but the number beside the title counts each of them.
    """
    worst, rest = split_worst(merge_same_cause(verdicts), most)
    return Section(
        title,
        [verdict_entry(verdict, links_card=True) for verdict in worst],
        note=f"{len(verdicts):,}",
        elsewhere=f"{len(rest):,} more, under" if rest else "",
        cards=first_links(card_link(verdict.check) for verdict in rest),
    )


def _change_entry(change: ChangeRecord, status: str) -> Entry:
    return Entry(
        status,
        change["message"],
        model=Link(change["model"], address=""),
        label="easier" if change["easier"] else "",
    )


def _error_entries(report: Report) -> list[Entry]:
    """Return an entry for each error, with all the tests that it stopped."""
    tests_by_error: dict[str, list[str]] = {}
    for error in report.errors:
        tests_by_error.setdefault(error["message"], []).append(error["test"])
    return [Entry("failed", error, sources=tests) for error, tests in sorted(tests_by_error.items())]


def _weak_entry(weak: WeakModel) -> Entry:
    link = card_link(weak.verdicts[0].check)
    return Entry("warned", claim=weak.claim, model=link, names=["weak"], doubt=weak.remedy)


def _audit_entry(audit: Audit) -> Entry:
    """Return what an audit missed or could not try. The rest is on the card."""
    if audit.misses:
        # Gates that let a constant model pass fail the run. Any other miss only warns.
        status = "failed" if audit.passes_constant else "warned"
    else:
        has_untried_fault = any(record["caught"] is None for record in audit.records)
        status = "skipped" if has_untried_fault else "passed"
    link = card_link(audit.checks[0])._replace(text=audit.title)
    remarks = [record["message"] for record in audit.blind_spots]
    return Entry(status, audit.summary, link, names=["audit"], remarks=remarks)


def _unchecked_entries(report: Report) -> list[Entry]:
    """Return an entry for each model with gates that no test applied."""
    entries = []
    for model, gates in sorted(report.unchecked_by_model.items()):
        names = ", ".join(gate["name"] for gate in gates)
        entries.append(Entry("unchecked", names, Link(model, address=""), sources=[source_of(gates[0])]))
    return entries


def _skipped_entries(report: Report) -> list[Entry]:
    """Return an entry for each gate with skipped slices or classes. It names one and counts the rest."""
    entries = []
    for group in gate_groups(report.having("skipped")):
        first, *others = group.verdicts
        more = [f"and {len(others):,} more, which its card lists"] if others else []
        link = card_link(first.check)
        entries.append(Entry("skipped", first.gate["message"], link, facts=more, sources=[first.source]))
    return entries


def selection_section(selection: SelectionRecord, budget: ListBudget) -> Section:
    """Return the section of one call of ``select``, with a bar for each candidate."""
    detail, rows = selection["detail"], []
    for rank, candidate in enumerate(detail["candidates"], 1):  # the best comes first
        status, words = ("passed", "chosen") if rank == 1 else ("plain", f"place {rank}")
        if candidate["value"] is None:
            rows.append(StackRow(candidate["name"], status, words, bar=None, note=candidate["note"]))
        else:
            bar = Bar(detail["unit"], candidate["value"], candidate["low"], candidate["high"])
            rows.append(StackRow(candidate["name"], status, words, bar))
    words_of_claim = [selection["winner"], "has the best", detail["average"], selection["metric"]]
    method = (
        f"Mean of {counted(detail['folds'], 'fold')} on {counted(detail['rows'], 'row')}. "
        "The winner's score is optimistic, and is no gate."
    )
    entry = Entry(
        "passed",
        " ".join(filter(None, words_of_claim)),
        names=[selection["test"], selection["metric"]],
        facts=[method],
        stack=render_stack(rows, detail["unit"], budget),
    )
    return Section("Selection", [entry], note=selection["test"])
