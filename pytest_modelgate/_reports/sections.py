"""Checks of the same predictions, gathered so that a report shows those predictions once."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from urllib.parse import quote

from .._records import CheckRecord, Detail, GateName
from .._text import counted, one_line
from .metric_rows import MetricRow, metric_row
from .report import Entry, Report, status_counts, title_of

_LOOK_BACK = 50


@dataclass
class Section:
    first: CheckRecord
    anchor: str
    entries: list[Entry] = field(default_factory=list)
    tests: dict[str, None] = field(default_factory=dict)
    metrics: dict[str, Detail] = field(default_factory=dict)  # each one's estimate and facts
    detail: Detail = field(default_factory=dict)
    changed: CheckRecord | None = None  # the check that knows the rows broken and fixed
    unchecked: list[GateName] = field(default_factory=list)

    def add(self, check: CheckRecord) -> None:
        self.entries += [Entry(gate, check) for gate in check["gates"]]
        self.tests[check["test"]] = None
        for name, new in _metrics(check).items():
            old = self.metrics.get(name)
            self.metrics[name] = new if old is None or old["value"] is None else new | old
        brings_baseline = check["detail"].get("baseline_rows") and not self.detail.get("baseline_rows")
        for key, value in check["detail"].items():
            old = self.detail.get(key)
            if not old or (value and (brings_baseline or _says_more(key, value, old))):
                self.detail[key] = value
        self.changed = self.changed or (check if check["broken"] else None)

    def is_same_predictions(self, check: CheckRecord) -> bool:
        pairs = [
            (fact[key], self.metrics[name][key])
            for name, fact in _metrics(check).items()
            for key in ("value", "baseline", "train")
            if fact.get(key) is not None and self.metrics.get(name, {}).get(key) is not None
        ]
        is_related = bool(pairs or check["model"]) or check["test"] in self.tests
        return is_related and all(math.isclose(*pair, rel_tol=1e-9) for pair in pairs)

    @property
    def title(self) -> str:
        return title_of(next((e.check for e in self.entries if e.status == "failed"), self.first))

    @cached_property
    def counts(self) -> dict[str, int]:
        return status_counts(self.entries) | ({"unchecked": len(self.unchecked)} if self.unchecked else {})

    @property
    def status(self) -> str:
        """Only a model whose every gate was checked is green. Skipped slices are as the gate asked."""
        pressing = (status for status in self.counts if status not in ("skipped", "passed"))
        return next(pressing, "passed" if "passed" in self.counts else "skipped")

    @property
    def noise(self) -> str:
        """What its intervals allow for."""
        groups, runs, folds = (self.detail.get(key) for key in ("groups", "runs", "fold_count"))
        if folds:
            return f"Intervals come from the spread of {counted(folds, 'fold')}, each trained anew."
        if groups == 1:
            return "All rows are in one group, so their noise cannot be measured."
        unit = f"{groups:,} groups, not the rows," if groups else "rows"
        has_runs = runs and runs > 1
        retraining = f"include retraining, from {runs:,} runs" if has_runs else "leave out retraining"
        return f"Intervals take the {unit} as independent, and {retraining}."

    @cached_property
    def metric_rows(self) -> list[MetricRow]:
        """Those with a gate come first, and of them those with a broken one."""
        gates = (entry.gate for entry in sorted(self.entries, key=lambda entry: entry.status != "failed"))
        gated = list(
            dict.fromkeys(gate["name"] if gate["name"] in self.metrics else gate["metric"] for gate in gates)
        )
        rows = [metric_row(name, fact, name in gated) for name, fact in self.metrics.items()]
        return sorted(rows, key=lambda row: gated.index(row.name) if row.is_gated else len(gated))


def _metrics(check: CheckRecord) -> dict[str, Detail]:
    facts = check["detail"].get("metrics", {})
    return {name: estimate | facts[name] for name, estimate in check["metrics"].items() if name in facts}


def _says_more(key: str, new: Any, old: Any) -> bool:
    if key == "matrix":
        return old["positive"] is None and new["positive"] is not None
    return key == "curves" and len(new) > len(old)


def _owner(check: CheckRecord) -> tuple[str, str | None]:
    return check["model"] or check["test"], check["case"]


def _anchor(check: CheckRecord, taken: Counter[str]) -> str:
    """It is made of names, so that a link still holds in the next run."""
    anchor = "model-" + "@".join(quote(one_line(name), safe="/:") for name in _owner(check) if name)
    if check["model"] and taken[anchor]:
        anchor += "+" + quote(one_line(check["test"]), safe="/:")
    taken[anchor] += 1
    return anchor if taken[anchor] == 1 else f"{anchor}+{taken[anchor]}"


def model_count(sections: Iterable[Section]) -> int:
    return len({_owner(section.first) for section in sections})


def failed_models(sections: Iterable[Section]) -> list[Section]:
    """The worst section of each."""
    worst: dict[object, Section] = {}
    for section in sections:
        if section.status == "failed":
            worst.setdefault(_owner(section.first), section)
    return list(worst.values())


def _place(section: Section) -> float:
    return min((-entry.shortfall for entry in section.entries if entry.status == "failed"), default=math.inf)


def sections_of(report: Report) -> list[Section]:
    """The failed ones first, from the worst, and the others in the order of their tests."""
    sections: list[Section] = []
    alike: dict[object, list[Section]] = {}
    by_owner: dict[object, Section] = {}
    anchors: Counter[str] = Counter()
    # Checks of bare scores or of leakage have no predictions, so they join their model or test afterwards.
    for check in sorted(report.checks, key=lambda check: not check["detail"]):
        detail, owner = check["detail"], _owner(check)
        if detail:
            kind = [
                detail.get(key) for key in ("task", "confidence", "truth", "fold_count", "groups", "runs")
            ]
            candidates = alike.setdefault((check["model"], check["case"], check["rows"], str(kind)), [])
            section = next(
                (s for s in reversed(candidates[-_LOOK_BACK:]) if s.is_same_predictions(check)), None
            )
        else:
            candidates, section = [], by_owner.get(owner)
        if section is None:
            section = Section(check, _anchor(check, anchors))
            sections.append(section)
            candidates.append(section)
        by_owner[owner] = section
        section.add(check)
        check["anchor"] = section.anchor
    unchecked: dict[str | None, list[GateName]] = {}
    for gate in report.not_checked:
        unchecked.setdefault(gate["model"], []).append(gate)
    for section in sections:
        section.unchecked = unchecked.get(section.first["model"], [])
    return sorted(sections, key=_place)
