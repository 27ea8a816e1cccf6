"""``report.html``: one file, which asks nothing of any host."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

import jinja2

from .._text import brief, counted, one_line, percent
from . import bars
from .charts import charts_of
from .origin import Origin
from .report import Entry, Report, source_of, title_of
from .sections import Section

_FIRST = {"failed": 0, "warned": 1}


def gate_groups(entries: Sequence[Entry]) -> list[list[Entry]]:
    """The slices and classes of one gate go together, and groups with a failure come first."""
    groups: dict[object, list[Entry]] = {}
    for index, entry in enumerate(entries):
        gate = entry.gate
        key = (id(entry.check), gate["name"], gate["rule"], gate["line"], str(gate["detail"].get("by")))
        groups.setdefault(key if is_stacked(entry) else index, []).append(entry)
    return sorted(map(bars.worst_first, groups.values()), key=lambda group: _FIRST.get(group[0].status, 2))


def is_stacked(entry: Entry) -> bool:
    gate = entry.gate
    is_slice = bool(gate["slice"] and gate["detail"]["by"])
    return (is_slice or gate["label"] is not None) and gate["rule"] != "max_disparity"


def headliners(entries: Sequence[Entry], most: int) -> tuple[list[Entry], list[Entry]]:
    """The first few, with no gate's slices crowding out another gate, and the rest."""
    groups = gate_groups(entries)
    each = max(1, most // max(len(groups), 1))
    shown = [entry for group in groups for entry in group[:each]][:most]
    taken = set(map(id, shown))
    return shown, [entry for entry in entries if id(entry) not in taken]


def claim_and_evidence(message: str) -> tuple[str, str]:
    """A message, and apart from it what stands in the brackets that it ends in."""
    depth = 0
    for at in range(len(message) - 1, 0, -1) if message.endswith(")") else ():
        depth += {")": 1, "(": -1}.get(message[at], 0)
        if not depth:
            return (message[: at - 1], message[at + 1 : -1]) if message[at - 1] == " " else (message, "")
    return message, ""


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    functions = [
        charts_of,
        claim_and_evidence,
        counted,
        gate_groups,
        headliners,
        is_stacked,
        brief,
        one_line,
        percent,
        source_of,
        title_of,
    ]
    environment.globals |= {function.__name__: function for function in functions} | {"bars": bars}
    environment.filters["one_line"] = one_line
    return environment.get_template("report.html")


def render_html(report: Report, sections: Sequence[Section], origin: Origin) -> str:
    return _template().render(report=report, sections=sections, origin=origin)
