"""``summary.md``, which fits in a pull request comment."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .._records import ChangeRecord
from .._text import counted, one_line
from .metric_rows import MetricRow
from .origin import Origin
from .report import Entry, Report, source_of, title_of, worst_first
from .sections import Section, failed_models, model_count

_MOST_BYTES = 60_000  # a comment holds 65,536 characters, and whoever posts this may add some
_RESERVED_BYTES = 2_500  # for each later block, so that a long one cannot crowd the others out
_LONGEST_TEXT = 500
_MOST_NAMES = 30
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")
# Mentions, issue numbers, links and emoji obey no backslash. An empty comment breaks them, and shows as
# nothing.
_MAGIC = re.compile(
    r"(?<=@)(?=\w)|(?<=[#!])(?=\d)|(?<=:)(?=//|[a-z_+-][\w+-]*:)|(?<=www)(?=\.)", re.IGNORECASE
)
_TRENDS = {"better": "🟢 better", "worse": "🔴 worse", "within noise": "within noise"}


class _Block(NamedTuple):
    title: str
    lines: list[str]
    head: Sequence[str] = ()
    is_folded: bool = False


def text(value: object) -> str:
    """Users' text, shown as typed."""
    return _MAGIC.sub("<!---->", _MARKUP.sub(r"\\\g<0>", _shortened(value)))


def code(value: object) -> str:
    """The same in a code span, which must not stand in a table."""
    content = _shortened(value)
    fence = "`" * (1 + max(map(len, re.findall("`+", content)), default=0))
    return f"{fence} {content} {fence}" if "`" in content else f"`{content}`"


def _shortened(value: object) -> str:
    line = one_line(value)
    return line if len(line) <= _LONGEST_TEXT else line[: _LONGEST_TEXT - 1] + "…"


def render_markdown(report: Report, sections: Sequence[Section], origin: Origin) -> str:
    facts = [f"{count:,} {word}" for word, count in report.tally]
    facts += [code(value) for value in (origin.commit and origin.commit[:7], origin.branch) if value]
    opening = [f"## {'✅' if report.passed else '❌'} Model gates: {report.headline}", " · ".join(facts)]
    parts = [*opening, _failed_models(sections), *(f"> {text(reason)}" for reason in report.reasons[:5])]
    blocks = [block for block in _blocks(report, sections) if block.lines]
    for index, block in enumerate(blocks, 1):
        room = _MOST_BYTES - sum(map(_size, parts)) - _RESERVED_BYTES * (len(blocks) - index)
        parts.append(_rendered(block, room if index == len(blocks) else max(room * 2 // 3, _RESERVED_BYTES)))
    return "\n\n".join(filter(None, parts)) + "\n"


def _failed_models(sections: Sequence[Section]) -> str:
    failed, total = failed_models(sections), model_count(sections)
    if not failed or total == 1:
        return ""
    names = [text(section.title[:100]) for section in failed[:_MOST_NAMES]]
    more = f" and {len(failed) - len(names):,} more" if len(failed) > len(names) else ""
    return f"**{len(failed):,} of {total:,} models failed:** {', '.join(names)}{more}"


def _change_cells(row: MetricRow) -> list[str]:
    name = row.name + (f" ({row.scope})" if row.scope else "")
    change = row.change + (" in absolute value" if row.is_absolute else "")
    change += f" ({row.change_interval})" if row.change_interval else ""
    return [text(name), row.baseline, row.paired_value, change, _TRENDS.get(row.trend, "")]


def _blocks(report: Report, sections: Sequence[Section]) -> list[_Block]:
    changes = [
        f"| {text(section.title)} | {' | '.join(_change_cells(row))} |"
        for section in sections
        for row in section.metric_rows
        if row.trend and row.is_gated
    ]
    table = ["| Model | Metric | Baseline | Now | Change (interval) | |", "|---|---|--:|--:|--:|---|"]
    unchecked = [
        f"- **{text(g['model'])}**: {text(g['name'])} {code(source_of(g))}" for g in report.not_checked
    ]
    warnings = [f"- {text(warning)}" for warning in report.warnings]
    skipped, passed = report.having("skipped"), report.having("passed")
    return [
        _Block("⚠️ Changes that make the gates easier", _change_lines(report.easier_changes)),
        _Block("Broken gates", _gate_lines(worst_first(report.having("failed")))),
        _Block(
            "Tests that died on bad input",
            [f"- {code(e['test'])}: {text(e['message'])}" for e in report.errors],
        ),
        _Block("Other failed tests", [f"- {code(test)}" for test in report.other_failures]),
        _Block("Warnings", warnings + _gate_lines(worst_first(report.having("warned", "expected")))),
        _Block("Waived", _gate_lines(report.having("waived"))),
        _Block("Accepted", _gate_lines(report.having("accepted"))),
        _Block("Other changes to the gates", _change_lines(report.other_changes)),
        _Block("Not checked", unchecked),
        _Block("Baselines", [f"- {text(note)}" for note in report.baseline_notes]),
        _Block("Changes against the baseline", changes, table),
        _Block(counted(len(skipped), "skipped gate"), _gate_lines(skipped), is_folded=True),
        _Block(counted(len(passed), "passed gate"), _gate_lines(passed), is_folded=True),
    ]


def _gate_lines(entries: Iterable[Entry]) -> list[str]:
    return [
        f"- **{text(title_of(e.check).strip())}**: {text(e.gate['message'])} {code(e.source)}"
        for e in entries
    ]


def _change_lines(changes: Iterable[ChangeRecord]) -> list[str]:
    return [f"- **{text(change['model'])}**: {text(change['message'])}" for change in changes]


def _size(line: str) -> int:
    return len(line.encode()) + 2


def _rendered(block: _Block, room: int) -> str:
    kept = list(block.head)
    room -= 300 + sum(map(_size, kept))
    for index, line in enumerate(block.lines):
        if (room := room - _size(line)) < 0:
            kept.append(f"\n{len(block.lines) - index:,} more are in the full report.")
            break
        kept.append(line)
    body = "\n".join(kept)
    if block.is_folded:
        return f"<details><summary>{block.title}</summary>\n\n{body}\n\n</details>"
    return f"### {block.title}\n\n{body}"
