"""Checks of the same predictions, gathered so that a report shows those predictions once."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from .._records import CheckRecord, Detail
from .._text import brief_format
from .report import Entry, Report, status_counts, title_of

_LOOK_BACK = 50


class MetricRow(NamedTuple):
    """One metric in words.

    ``trend`` is better, worse, within noise or the same, where there is a baseline.
    """

    name: str
    average: str | None
    meaning: str
    is_gated: bool
    value: str
    interval: str
    note: str
    train: str
    baseline: str = ""
    paired_value: str = ""  # on the baseline's rows, where the test set has gained some
    change: str = ""
    change_interval: str = ""
    trend: str = ""


@dataclass
class Section:
    first: CheckRecord
    anchor: str
    entries: list[Entry] = field(default_factory=list)
    tests: dict[str, None] = field(default_factory=dict)
    metrics: dict[str, Detail] = field(default_factory=dict)  # each one's estimate and facts
    detail: Detail = field(default_factory=dict)
    changed: CheckRecord | None = None  # the check that knows the rows broken and fixed

    def add(self, check: CheckRecord) -> None:
        self.entries += [Entry(gate, check) for gate in check["gates"]]
        self.tests[check["test"]] = None
        for name, new in _metrics(check).items():
            old = self.metrics.get(name)
            self.metrics[name] = new if old is None or old["value"] is None else new | old
        for key, value in check["detail"].items():
            if not self.detail.get(key) or _says_more(key, value, self.detail[key]):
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
        return status_counts(self.entries)

    @property
    def status(self) -> str:
        return next((status for status in self.counts if status != "skipped"), "skipped")

    @cached_property
    def metric_rows(self) -> list[MetricRow]:
        """Those with a gate come first, and of them those with a broken one."""
        gates = (entry.gate for entry in sorted(self.entries, key=lambda entry: entry.status != "failed"))
        gated = list(
            dict.fromkeys(gate["name"] if gate["name"] in self.metrics else gate["metric"] for gate in gates)
        )
        rows = [_metric_row(name, fact, name in gated) for name, fact in self.metrics.items()]
        return sorted(rows, key=lambda row: gated.index(row.name) if row.is_gated else len(gated))


def _metrics(check: CheckRecord) -> dict[str, Detail]:
    facts = check["detail"].get("metrics", {})
    return {name: estimate | facts[name] for name, estimate in check["metrics"].items() if name in facts}


def _says_more(key: str, new: Any, old: Any) -> bool:
    if key == "matrix":
        return old["positive"] is None and new["positive"] is not None
    return key == "curves" and len(new) > len(old)


def _metric_row(name: str, fact: Detail, is_gated: bool) -> MetricRow:
    value, unit = fact["value"], fact["unit"]
    if value is None:
        return MetricRow(name, fact["average"], fact["meaning"], is_gated, "undefined", "", fact["note"], "")
    is_narrow = fact["low"] is not None and fact["high"] - fact["low"] < abs(value) / 100
    show = brief_format(
        value, fact["low"] if is_narrow else None, unit
    )  # with digits that tell the ends apart
    interval = "" if fact["low"] is None else f"{show(fact['low'])} to {show(fact['high'])}"
    train = "" if fact.get("train") is None else show(fact["train"])
    row = MetricRow(
        name, fact["average"], fact["meaning"], is_gated, show(value), interval, fact["note"], train
    )
    if fact.get("baseline") is None:
        return row
    change, ends = fact["change"], fact["change_interval"]
    fine = brief_format(value, fact["baseline"], unit)

    def signed(amount: float) -> str:
        return ("+" if amount > 0 else "") + fine(amount)

    row = row._replace(baseline=show(fact["baseline"]), paired_value=show(fact["paired_value"]))
    if math.isclose(fact["paired_value"], fact["baseline"], rel_tol=1e-12):
        return row._replace(trend="the same")
    if ends is not None and ends[0] <= 0 <= ends[1]:
        trend = "within noise"
    else:
        trend = "better" if (change > 0) == fact["greater_is_better"] else "worse"
    return row._replace(
        change=signed(change),
        change_interval=" to ".join(map(signed, ends or ())),
        trend=trend,
    )


def sections_of(report: Report) -> list[Section]:
    """The failed ones first, and otherwise in the order of their tests."""
    sections: list[Section] = []
    alike: dict[object, list[Section]] = {}
    by_owner: dict[object, Section] = {}
    # Checks of bare scores or of leakage have no predictions, so they join their model or test afterwards.
    for check in sorted(report.checks, key=lambda check: not check["detail"]):
        detail, owner = check["detail"], (check["model"] or check["test"], check["case"])
        if detail:
            kind = [detail.get(key) for key in ("task", "confidence", "truth", "fold_count")]
            candidates = alike.setdefault((check["model"], check["case"], check["rows"], str(kind)), [])
            section = next(
                (s for s in reversed(candidates[-_LOOK_BACK:]) if s.is_same_predictions(check)), None
            )
        else:
            candidates, section = [], by_owner.get(owner)
        if section is None:
            section = Section(check, f"model-{len(sections) + 1}")
            sections.append(section)
            candidates.append(section)
        by_owner[owner] = section
        section.add(check)
        check["anchor"] = section.anchor
    return sorted(sections, key=lambda section: section.status != "failed")
