"""A card's table of metrics."""

from __future__ import annotations

from collections.abc import Sequence

from markupsafe import Markup

from ..._common.text import percent
from ..metric_rows import MetricRow
from .markup import breakable, joined, tag


def metric_table(rows: Sequence[MetricRow], confidence: float) -> Markup:
    """Return the table. It has columns for the training rows and the baseline only if a metric fills them."""
    css = "metrics"
    has_train, has_baseline = any(row.train for row in rows), any(row.baseline for row in rows)
    header = [tag("th", "Metric"), tag("td", css="meaning")]
    if has_train:
        header.append(tag("th", "Train", css="train"))
        css += " has-train"
    header.append(tag("th", "Test" if has_train else "Value", css="now"))
    header.append(tag("th", f"{percent(confidence)} interval", css="range"))
    if has_baseline:
        header += [tag("th", "Baseline", css="before"), tag("th", "Change", css="change")]
        header.append(tag("th", "paired interval", css="range paired"))
        css += " has-baseline"
    body = tag("tbody", *(_metric_row(row, has_train, has_baseline) for row in rows))
    return tag("div", tag("table", tag("thead", tag("tr", *header)), body, css=css), css="scroll")


def _with_note(text: str, note: str) -> Markup:
    """Return a cell's text, followed in small print by the note if there is one."""
    return joined([text, tag("small", note) if note else None], " ")


def _metric_row(row: MetricRow, has_train: bool, has_baseline: bool) -> Markup:
    meaning = [row.meaning]
    if row.is_absolute:
        meaning.append("Its gates and its change are of the absolute value")
    if row.note:
        meaning.append(tag("em", row.note[0].upper() + row.note[1:]))
    cells = [
        tag("th", _with_note(breakable(row.name), row.scope)),
        tag("td", joined(meaning, ". "), css="meaning"),
    ]
    if has_train:
        cells.append(tag("td", row.train, css="train"))
    cells += [tag("td", row.value, css="now"), tag("td", row.interval, css="range")]
    if has_baseline:
        # The baseline may lack some of today's rows. A note then gives today's value on the shared ones.
        differs_on_shared_rows = bool(row.baseline) and row.paired_value != row.value
        shared_rows_note = f"now {row.paired_value}" if differs_on_shared_rows else ""
        noise_note = row.trend if row.trend == "within noise" else ""
        change_css = f"change {row.trend}" if row.trend in ("better", "worse") else "change"
        cells += [
            tag("td", _with_note(row.baseline, shared_rows_note), css="before"),
            tag("td", _with_note(row.change, noise_note), css=change_css),
            tag("td", row.change_interval, css="range paired"),
        ]
    return tag("tr", *cells, css="gated" if row.is_gated else "")
