"""A gate on the page: its verdict in words, its bar, and the stack of its slices or classes.

A *part* is one of those slices or classes, and a *finding* is a slice that a search found. A *disparity* is
one verdict on the gap between slices.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

from ..._common.text import class_name, number_format, slice_name
from ..._records import CheckRecord, GateDetail
from ..metric_rows import cutoff_words
from ..report import row_noun
from ..verdicts import GateGroup, GateVerdict
from .bars import Bar, bar_of, gate_bar, limit_word, unit_of
from .entries import Entry, card_link
from .stacks import ListBudget, StackRow, render_stack

_TAG_MEANINGS = {
    "weak": "A weak one passed, but could hide a large loss.",
    "within noise": "One within noise misses the limit by less than noise could explain, and so passes.",
    "close call": "A close call is so near the limit that noise could have put it on either side.",
}


def verdict_entry(verdict: GateVerdict, *, links_card: bool = False, has_bar: bool = True) -> Entry:
    """Return one verdict, with a link to its model's card if it stands outside that."""
    gate, detail = verdict.gate, verdict.gate["detail"]
    of_class = "" if gate["label"] is None else f"class {gate['label']}"
    is_disparity = "slices" in detail
    names_a_part = bool(gate["slice"]) or gate["label"] is not None
    is_of_one_part = names_a_part and not is_disparity
    support = detail.get("support", "") if is_of_one_part else ""
    facts = [support, detail.get("grounds", ""), _cutoff(detail)]
    # Most messages also come split into a claim, remarks and the grounds.
    is_split = "claim" in detail
    return Entry(
        verdict.status,
        detail["claim"] if is_split else gate["message"],
        model=card_link(verdict.check) if links_card else None,
        names=[gate["name"], gate["metric"], detail["title"], of_class, slice_name(gate["slice"] or {})],
        remarks=detail.get("remarks", ()) if is_split else (),
        tags=verdict.tags,
        doubt=_doubt(verdict),
        facts=list(filter(None, facts)),
        sources=[verdict.source],
        drawing=gate_bar(verdict) if has_bar else None,
    )


def _doubt(verdict: GateVerdict) -> str:
    """Return a sentence on what noise leaves open in a verdict, or nothing if there is no more to say."""
    gate, units = verdict.gate, _independent_units(verdict.check)
    if verdict.is_weak:
        return f"It passes, but there are too few {units} to rule out a large loss."
    if verdict.is_within_noise:
        return "It passes, as noise could explain this much."
    # `left_open` is the message's own clause on the doubt, as in "could be up to 0.031 worse".
    message_states_doubt = bool(gate["detail"].get("left_open"))
    if not gate["unsure"] or message_states_doubt:
        return ""
    start = f"It {'meets' if verdict.meets_limit else 'misses'} the limit, but"
    if verdict.is_close_call:
        return f"{start} by so little that noise could explain it."
    return f"{start} there are too few {units} to tell."


def _independent_units(check: CheckRecord) -> str:
    """Return what the check would need more of to narrow its intervals, as "rows" or "groups or runs"."""
    detail = check["detail"]
    clusters = {"groups": detail.get("groups"), "stretches of time": detail.get("stretches")}
    _, plural_of_row = row_noun(detail)
    units = [kind for kind, count in clusters.items() if count] or [plural_of_row]
    if (detail.get("runs") or 1) > 1:
        units.append("runs")
    return " or ".join(units)


def _cutoff(detail: GateDetail) -> str:
    """Return the gate's cutoff in words, unless its title has that."""
    words = cutoff_words(detail.get("cutoff"))
    return "" if words in detail["title"] else words


def gate_entry(group: GateGroup, budget: ListBudget, has_bars: bool) -> Entry:
    """Return a gate with all its verdicts. ``has_bars`` is false where the page has no room for bars."""
    first = group.verdicts[0]  # `group.whole`, if there is one
    detail = first.gate["detail"]
    entry = verdict_entry(first, has_bar=has_bars) if group.whole else _stack_heading(group.parts)
    disparity_rows = _disparity_rows(detail) if group.whole else []
    rows = disparity_rows + [_part_row(verdict) for verdict in group.parts]
    if not rows:
        return entry
    # A disparity's rows show each slice's own value. That has the metric's unit, and not that of a gap.
    unit = detail["unit"] if disparity_rows else unit_of(first)
    return entry._replace(stack=render_stack(rows, unit, budget, has_bars))


def _stack_heading(verdicts: Sequence[GateVerdict]) -> Entry:
    """Return what stands above the slices of a gate that has no verdict as a whole.

    The verdicts must be in the order of ``GateGroup.parts``, as the first one gives its status to all.
    """
    first = verdicts[0]
    gate, detail = first.gate, first.gate["detail"]
    counts = Counter(verdict.status for verdict in verdicts)
    facts = [f"{count:,} {status}" for status, count in sorted(counts.items())]
    facts.append("strongest evidence first" if first.is_finding else "worst first")
    facts.append(_cutoff(detail))
    tags = {tag for verdict in verdicts for tag in verdict.tags}
    return Entry(
        first.status,
        _stack_title(verdicts),
        names=[gate["name"], gate["metric"], detail["title"], detail.get("where", "")],
        # A finding's first remark is about the whole search: "Found among ...".
        remarks=detail["remarks"][:1] if first.is_finding else (),
        doubt=" ".join(meaning for tag, meaning in _TAG_MEANINGS.items() if tag in tags),
        facts=list(filter(None, facts)),
        sources=[first.source],
    )


def _stack_title(verdicts: Sequence[GateVerdict]) -> str:
    """Return what a stack's rows measure, as in "recall by region, min 0.8"."""
    first = verdicts[0]
    rule, detail = first.rule, first.gate["detail"]
    by = detail["by"] if first.gate["label"] is None else ["class", *detail["by"]]
    which = "in the slices that a search proved bad" if first.is_finding else f"by {' and '.join(by)}"
    where = f" in {detail['where']}" if detail.get("where") else ""
    words = [f"{detail['title']} {which}{where}"]
    if rule.on_baseline:
        words.append(f"how much {'better' if rule.is_gain else 'worse'} than the baseline")
    elif rule.against == "train":
        words.append("gap between train and test")
    limits = {limit for verdict in verdicts if (limit := verdict.gate["limit"]) is not None}
    if len(limits) == 1:  # a relative limit may come to another number in each slice
        limit = limits.pop()
        show = number_format(limit, limit=limit, unit=unit_of(first))
        words.append(f"{limit_word(rule)} {show(limit)}")
    return ", ".join(words)


def _short_slice_name(key: Mapping[str, object] | None, by: Sequence[str]) -> str:
    """Return a slice's name without the columns of ``where``, which all of the gate's slices share."""
    return slice_name({name: value for name, value in (key or {}).items() if name in by})


def _part_row(verdict: GateVerdict) -> StackRow:
    """Return the row of one slice or class in its gate's stack."""
    gate, detail, bar = verdict.gate, verdict.gate["detail"], bar_of(verdict)
    names = [] if gate["label"] is None else [class_name(gate["label"])]
    if verdict.is_finding:  # the search chose its columns, so all of them are named
        names.append(slice_name(gate["slice"] or {}))
    else:
        names.append(_short_slice_name(gate["slice"], detail["by"]))
    if verdict.status == "skipped":
        note = f"skipped: min_rows asks for {detail['needs']}"
    elif bar is None:  # with nothing to draw, only the message can say what happened
        note = gate["message"]
    else:
        # A finding's first remark is about the whole search, and stands above its rows.
        remarks = detail.get("remarks", ())
        note = " ".join(remarks[1:] if verdict.is_finding else remarks)
    name = ", ".join(filter(None, names))
    return StackRow(name, verdict.status, detail.get("support", ""), bar, note, verdict.tags)


def _disparity_rows(detail: GateDetail) -> list[StackRow]:
    """Return the slices between which a disparity was measured, the worst first."""
    slices = sorted(detail.get("slices", ()), key=lambda compared: compared["value"])
    if not detail.get("greater_is_better"):
        slices.reverse()
    rows = []
    for compared in slices:
        low, high = compared["interval"] or (None, None)
        bar = Bar(detail["unit"], compared["value"], low, high)
        rows.append(
            StackRow(_short_slice_name(compared["slice"], detail["by"]), "plain", compared["support"], bar)
        )
    return rows
