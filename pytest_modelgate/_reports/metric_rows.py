"""One line of the table of metrics, in words."""

from __future__ import annotations

import math
from typing import NamedTuple

from .._common.text import brief_format, change_interval, change_words, difference_unit, one_line
from .._records import BaselineChange, EstimateRecord, MetricFacts


class TableMetric(NamedTuple):
    """All that a check recorded of one metric."""

    estimate: EstimateRecord
    facts: MetricFacts
    is_variant: bool  # a gate gave it options of its own, such as a cutoff

    @property
    def values(self) -> tuple[float | None, float | None, float | None]:
        """Return its value on the test rows, the baseline's, and that on the training rows."""
        against = self.facts["against_baseline"]
        baseline = against["baseline"] if against else None
        return self.estimate["value"], baseline, self.facts["train"]

    def completed_by(self, other: TableMetric) -> TableMetric:
        """Return this metric with its gaps filled from ``other``.

        That is the same metric on the same predictions, as another check recorded it.
        """
        if self.estimate["value"] is None:
            return other
        facts = self.facts.copy()
        facts["against_baseline"] = facts["against_baseline"] or other.facts["against_baseline"]
        if facts["train"] is None:
            facts["train"] = other.facts["train"]
        return self._replace(facts=facts)


class MetricRow(NamedTuple):
    """One row of the table of metrics, with every number as text."""

    name: str
    scope: str  # its average, k, rows and cutoff
    meaning: str
    note: str
    is_absolute: bool  # gates judge its absolute value, as that of bias
    is_gated: bool
    value: str = "undefined"
    interval: str = ""
    train: str = ""
    baseline: str = ""
    paired_value: str = ""  # on the rows that the baseline has too, which may be all
    change: str = ""
    change_interval: str = ""
    trend: str = ""  # better, worse, within noise or the same, where there is a baseline


def cutoff_words(cutoff: float | None) -> str:
    return "" if cutoff is None else f"at cutoff {cutoff:g}"


def _scope_words(facts: MetricFacts) -> str:
    """Return what the metric is taken on, as "macro, in region=north, at cutoff 0.3"."""
    words = [facts["average"], facts["options"]]
    if facts["where"]:
        words.append(f"in {one_line(facts['where'])}")
    # A cutoff that was found from the rows goes by what it was found for, as in "at fpr 5%".
    words.append(f"at {facts['target']}" if facts["target"] else cutoff_words(facts["cutoff"]))
    return ", ".join(filter(None, words))


def metric_row(name: str, metric: TableMetric, is_gated: bool) -> MetricRow:
    """Return a metric's row. ``name`` is the one that its check recorded it under."""
    estimate, facts = metric.estimate, metric.facts
    if metric.is_variant:
        name = facts["metric"]  # in place of a title with its options, which the row's scope shows
    meaning = facts["meaning"]
    if facts["metric"] != name:  # the row has a gate's own name, so say which metric that is
        meaning = f"{one_line(facts['metric'])}: {meaning}"
    row = MetricRow(
        name=name,
        scope=_scope_words(facts),
        meaning=meaning,
        note=estimate["note"],
        is_absolute=facts["is_absolute"],
        is_gated=is_gated,
    )
    value, low, high = estimate["value"], estimate["low"], estimate["high"]
    if value is None:
        return row

    # The ends of a narrow interval need more digits to differ.
    is_narrow = low is not None and high is not None and high - low < abs(value) / 100
    show = brief_format(value, other=low if is_narrow else None, unit=facts["unit"])
    row = row._replace(
        value=show(value),
        interval="" if low is None or high is None else f"{show(low)} to {show(high)}",
        train="" if facts["train"] is None else show(facts["train"]),
    )
    against = facts["against_baseline"]
    if against is None:
        return row
    row = row._replace(baseline=show(against["baseline"]), paired_value=show(against["paired_value"]))
    return _with_change(row, against, facts)


def _with_change(row: MetricRow, against: BaselineChange, facts: MetricFacts) -> MetricRow:
    """Return the row with its change from the baseline, which only a metric with a direction has."""
    old, new = against["baseline"], against["paired_value"]
    change, ends = against["change"], against["interval"]
    # Gates may judge absolute values, so the change can be 0 though the two values differ.
    if not change or math.isclose(new, old, rel_tol=1e-12):
        return row._replace(change="the same", trend="the same")
    if ends is not None and ends[0] <= 0 <= ends[1]:
        trend = "within noise"
    else:
        trend = "better" if (change > 0) == facts["greater_is_better"] else "worse"
    # The change gets the decimals that tell the two values apart. Its interval does not repeat the unit.
    show_with_unit = brief_format(new, other=old, unit=difference_unit(facts["unit"]))
    show_bare = brief_format(new, other=old)
    return row._replace(
        change=change_words(change, show_with_unit, is_gain=bool(facts["greater_is_better"])),
        change_interval=change_interval(change, ends or (), show_bare),
        trend=trend,
    )
