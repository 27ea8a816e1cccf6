"""The verdicts of one gate, kept together, and the worst first."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from .report import STATUSES, Entry, worst_first


@dataclass
class GateGroup:
    whole: Entry | None = None  # the verdict on the gate as a whole, if it has one
    parts: list[Entry] = field(default_factory=list)  # those on its slices or classes

    @property
    def entries(self) -> list[Entry]:
        return [self.whole, *self.parts] if self.whole else self.parts


def _is_part(entry: Entry) -> bool:
    gate = entry.gate
    if entry.rule.against == "slices":
        return entry.status == "skipped"
    return (
        bool(gate["slice"] and gate["detail"].get("by"))
        or "rank" in gate["detail"]
        or gate["label"] is not None
    )


def _gate_of(entry: Entry) -> object:
    gate = entry.gate
    scope = [gate["detail"].get(key) for key in ("by", "where")] + ["rank" in gate["detail"]]
    label = gate["label"] if entry.rule.against == "slices" else None  # each class has a disparity
    return id(entry.check), gate["name"], gate["rule"], gate["line"], str(scope), label


def _rank(entry: Entry) -> tuple[bool, int, float]:
    return entry.status == "skipped", STATUSES.index(entry.status), -entry.shortfall


def gate_groups(entries: Iterable[Entry]) -> list[GateGroup]:
    """Broken gates come first, from the worst, and the others keep their order."""
    groups: list[GateGroup] = []
    latest: dict[object, GateGroup] = {}
    for entry in entries:
        key, is_part = _gate_of(entry), _is_part(entry)
        if key not in latest or (latest[key].whole and not is_part):
            groups.append(GateGroup())
            latest[key] = groups[-1]
        if is_part:
            latest[key].parts.append(entry)
        else:
            latest[key].whole = entry
    for group in groups:
        group.parts.sort(key=lambda entry: (entry.gate["detail"].get("rank", 0), _rank(entry)))

    def place(group: GateGroup) -> tuple[bool, int, float]:
        first = group.entries[0]
        return _rank(first) if first.status in ("failed", "warned") else (True, 0, 0.0)

    return sorted(groups, key=place)


def headliners(entries: Sequence[Entry], most: int) -> tuple[list[Entry], list[Entry]]:
    """The worst few, with no gate's slices crowding out another gate, and the rest."""
    ranked = worst_first(entries)
    groups = gate_groups(ranked)
    each = most if len(entries) <= most else max(1, most // len(groups))
    shown = worst_first(entry for group in groups for entry in group.entries[:each])[:most]
    taken = set(map(id, shown))
    return shown, [entry for entry in ranked if id(entry) not in taken]
