"""``summary.md``, which fits in a pull request comment."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .._common.text import counted, one_line
from .._records import ChangeRecord
from .blind_spots import Audit, WeakModel, audit_outcome
from .cards import Card, failed_models, model_count
from .metric_rows import MetricRow
from .origin import Origin
from .report import Report
from .verdicts import GateVerdict, merge_same_cause, source_of, title_of, worst_first

_MOST_BYTES = 60_000  # a comment holds 65,536 characters, and whoever posts this may add some
_RESERVED_BYTES = 2_500  # for each later block, so that a long one cannot crowd the others out
_FRAME_BYTES = 300  # for a block's title and its last line
_LONGEST_TEXT = 500  # characters of one piece of users' text
_MOST_NAMES = 30  # of failed models
_LONGEST_NAME = 100  # characters of a failed model's name
_MOST_REASONS = 5  # of `Report.reasons`, which are quoted below the headline
# What needs a backslash. An underscore between two letters or digits is no markup.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")
# A backslash does not stop mentions, issue numbers, links and emoji, but an invisible HTML comment in them
# does. This matches where to put it in "@name", "#12", "!12", "https://", ":smile:" and "www.".
_AUTOLINKS = re.compile(
    r"(?<=@)(?=\w)|(?<=[#!])(?=\d)|(?<=:)(?=//|[a-z_+-][\w+-]*:)|(?<=www)(?=\.)", re.IGNORECASE
)
_AUDIT_OUTCOMES = {"missed": "⚠️ **missed**", "not audited": "not audited", "caught": "caught"}
_CHANGES_HEAD = ("| Model | Metric | Baseline | Now | Change (interval) | |", "|---|---|--:|--:|--:|---|")
# The trend "the same" has no entry, as the cell of the change says that already.
_TRENDS = {"better": "🟢 better", "worse": "🔴 worse", "within noise": "within noise"}


class _Block(NamedTuple):
    """One titled section of the summary."""

    title: str
    lines: list[str]
    head: Sequence[str] = ()  # of a table
    is_folded: bool = False


def text(value: object) -> str:
    """Return users' text, escaped so that it shows as it was typed."""
    with_backslashes = _MARKUP.sub(r"\\\g<0>", _shortened(value))
    return _AUTOLINKS.sub("<!---->", with_backslashes)


def code(value: object) -> str:
    """Return users' text as a code span. It is not for a table, where a "|" in it would end the cell."""
    content = _shortened(value)
    # The fence must be longer than any run of backticks in the text, and spaces keep it apart from those.
    longest_run = max(map(len, re.findall("`+", content)), default=0)
    fence = "`" * (longest_run + 1)
    return f"{fence} {content} {fence}" if "`" in content else f"`{content}`"


def _shortened(value: object) -> str:
    line = one_line(value)
    return line if len(line) <= _LONGEST_TEXT else line[: _LONGEST_TEXT - 1] + "…"


def render_markdown(report: Report, cards: Sequence[Card], origin: Origin) -> str:
    """Return the summary. A list that is too long is cut, and says how many of its lines are missing."""
    facts = [f"{count:,} {word}" for word, count in report.tally]
    if report.close_calls:
        facts.append(counted(len(report.close_calls), "close call"))
    facts += [code(value) for value in (origin.short_commit, origin.branch) if value]
    opening = [
        f"## {'✅' if report.passed else '❌'} Model gates: {text(report.headline)}",
        " · ".join(facts),
    ]
    parts = [
        *opening,
        _failed_models(cards),
        *(f"> {text(reason)}" for reason in report.reasons[:_MOST_REASONS]),
    ]
    blocks = [block for block in _blocks(report, cards) if block.lines]
    for number, block in enumerate(blocks, 1):
        later_blocks = len(blocks) - number
        room = _MOST_BYTES - sum(map(_size, parts)) - _RESERVED_BYTES * later_blocks
        # Any block but the last leaves a third of the room to those after it.
        if later_blocks:
            room = max(room * 2 // 3, _RESERVED_BYTES)
        parts.append(_rendered(block, room))
    return "\n\n".join(filter(None, parts)) + "\n"


def _failed_models(cards: Sequence[Card]) -> str:
    """Return a line that names the failed models, if the run has several models."""
    failed, total = failed_models(cards), model_count(cards)
    if not failed or total == 1:
        return ""
    names = [text(card.title[:_LONGEST_NAME]) for card in failed[:_MOST_NAMES]]
    more = f" and {len(failed) - len(names):,} more" if len(failed) > len(names) else ""
    return f"**{len(failed):,} of {total:,} models failed:** {', '.join(names)}{more}"


def _change_cells(row: MetricRow) -> list[str]:
    name = row.name + (f" ({row.scope})" if row.scope else "")
    change = row.change + (" in absolute value" if row.is_absolute else "")
    change += f" ({row.change_interval})" if row.change_interval else ""
    # "Now" is the value on the rows that the baseline has too, so that it fits the change beside it.
    return [text(name), row.baseline, row.paired_value, change, _TRENDS.get(row.trend, "")]


def _change_rows(cards: Sequence[Card]) -> list[str]:
    """Return a row of a table for each gated metric that has a baseline."""
    return [
        f"| {text(card.title)} | {' | '.join(_change_cells(row))} |"
        for card in cards
        for row in card.metric_rows
        if row.trend and row.is_gated  # only a row with a baseline has a trend
    ]


def _blocks(report: Report, cards: Sequence[Card]) -> list[_Block]:
    """Return every section, the most pressing first. Most have no lines in any one run."""
    failed = worst_first(report.having("failed"))
    # An "expected" gate is broken, but its test did not fail, as under xfail.
    warned = worst_first(report.having("warned", "expected"))
    errors = [f"- {code(error['test'])}: {text(error['message'])}" for error in report.errors]
    other_failures = [f"- {code(test)}" for test in report.other_failures]
    unfolded = [
        # What a reviewer must act on.
        _Block("⚠️ Changes that make the gates easier", _change_lines(report.easier_changes)),
        _Block("Broken gates", _gate_lines(failed)),
        _Block("Tests that died on bad input", errors),
        _Block("Other failed tests", other_failures),
        # What a green run may hide.
        _Block("Weak gates", _weak_lines(report.weak_models)),
        _Block("What the audit found", _audit_lines(report.audits)),
        _Block("Warnings", _text_lines(report.warnings) + _gate_lines(warned)),
        _Block("Waived", _gate_lines(report.having("waived"))),  # by a dated waiver in the YAML file
        _Block("Accepted", _gate_lines(report.having("accepted"))),  # by --modelgate-accept
        # For the record.
        _Block("Other changes to the gates", _change_lines(report.other_changes)),
        _Block("Not checked", _unchecked_lines(report)),
        _Block("Baselines", _text_lines(report.baseline_notes)),
        _Block("Changes against the baseline", _change_rows(cards), _CHANGES_HEAD),
    ]
    return unfolded + _folded_blocks(report)


def _folded_blocks(report: Report) -> list[_Block]:
    """Return the sections of the gates that need no action, which show only their count until opened."""
    skipped, dips = report.having("skipped"), report.dips
    passed = [verdict for verdict in report.having("passed") if not verdict.is_within_noise]
    return [
        _Block(counted(len(skipped), "skipped gate"), _gate_lines(skipped), is_folded=True),
        # A dip missed its limit within noise. Its outcome is "warned", but its status is "passed".
        _Block(f"{counted(len(dips), 'dip')} within noise", _gate_lines(dips), is_folded=True),
        _Block(counted(len(passed), "passed gate"), _gate_lines(passed), is_folded=True),
    ]


def _text_lines(sentences: Iterable[str]) -> list[str]:
    return [f"- {text(sentence)}" for sentence in sentences]


def _weak_lines(models: Iterable[WeakModel]) -> list[str]:
    return [f"- **{text(model.title)}**: {text(model.claim)}. {text(model.remedy)}" for model in models]


def _unchecked_lines(report: Report) -> list[str]:
    return [
        f"- **{text(gate['model'])}**: {text(gate['name'])} {code(source_of(gate))}"
        for gate in report.not_checked
    ]


def _gate_lines(verdicts: Iterable[GateVerdict]) -> list[str]:
    lines = []
    for verdict in merge_same_cause(verdicts):
        model = title_of(verdict.check).strip()  # Markdown's ** makes no bold text if a space is next to it
        message = verdict.gate["message"]
        lines.append(f"- **{text(model)}**: {text(message)} {code(verdict.source)}")
    return lines


def _audit_lines(audits: Iterable[Audit]) -> list[str]:
    lines = []
    for audit in audits:
        lines.append(f"- **{text(audit.title)}**: {text(audit.summary)}")
        for record in audit.records:
            lines.append(f"  - {_AUDIT_OUTCOMES[audit_outcome(record)]}: {text(record['message'])}")
    return lines


def _change_lines(changes: Iterable[ChangeRecord]) -> list[str]:
    return [f"- **{text(change['model'])}**: {text(change['message'])}" for change in changes]


def _size(line: str) -> int:
    """Return the bytes that a line or a block takes, with up to two line breaks after it."""
    return len(line.encode()) + 2


def _rendered(block: _Block, room: int) -> str:
    """Return the block with as many lines as fit in ``room`` bytes."""
    kept = list(block.head)
    room -= _FRAME_BYTES + sum(map(_size, kept))
    for index, line in enumerate(block.lines):
        room -= _size(line)
        if room < 0:
            kept.append(f"\n{counted(len(block.lines) - index, 'more is', 'more are')} in the full report.")
            break
        kept.append(line)
    body = "\n".join(kept)
    if block.is_folded:
        return f"<details><summary>{block.title}</summary>\n\n{body}\n\n</details>"
    return f"### {block.title}\n\n{body}"
