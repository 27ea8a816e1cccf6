"""What a check returns."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._common.errors import BrokenGatesError
from .._common.text import counted, number_format, one_line, percent, quoted, suggestion
from .._estimates.estimates import Estimate
from .._metrics.base import DEFAULT_CONFIDENCE
from .._metrics.catalogue import ALIASES
from .._records import EstimateRecord, GateDetail, Outcome
from .._spec.labels import Label
from .._stats.changes import RowIds

if TYPE_CHECKING:
    from .check import Check

_FRAME_COLUMNS = ["metric", "slice", "value", "low", "high", "rows"]


@dataclass(frozen=True)
class GateResult:
    """One rule's verdict on one slice and class."""

    name: str  # the gate's, which is its metric's unless the gate has a name of its own
    metric: str
    rule: str  # such as "min" or "max_regression"
    # In the metric's unit. A limit such as 5% is a share of the reference, and None if there is none.
    limit: float | None
    slice: dict[str, Label] | None  # as in {"region": "north"}
    label: Label | None  # the class, under `per_class`
    # What the rule limits: the metric itself for min and max, the loss for max_regression and max_overfit,
    # the gain for min_improvement, and the gap between slices for max_disparity.
    value: float | None
    low: float | None
    high: float | None
    unsure: bool  # the limit lies inside the interval
    outcome: Outcome
    message: str
    file: str | None = None  # with `line`, where the YAML file sets the gate
    line: int | None = None
    rows: int | None = None
    positives: int | None = None  # among those rows, where `min_rows` counts positives
    # What the reports show besides the fields above.
    _detail: GateDetail = field(default_factory=lambda: GateDetail(), repr=False, compare=False)
    # It passed against its baseline, though the data do not rule out a large loss. The reports flag that.
    _is_weak: bool = field(default=False, repr=False, compare=False)


def estimate_record(estimate: Estimate) -> EstimateRecord:
    """Return an estimate as plain JSON data."""
    return {"value": estimate.value, "low": estimate.low, "high": estimate.high, "note": estimate.note}


class Metrics(dict[str, Estimate]):
    """Estimates by name. An alias such as ``auc`` finds its metric too."""

    def __missing__(self, name: str) -> Estimate:
        if ALIASES.get(name) in self:
            return self[ALIASES[name]]
        raise KeyError(f"this input gives no metric {quoted(name)}. {suggestion(name, self)}")


class _OnDemand:
    """The field ``Result.metrics``. It may be given as a function, which is called when it is first read."""

    def __get__(self, result: Any, _: Any = None) -> Metrics:
        if result is None:
            # dataclass is asking for the default. The class is a function that gives empty metrics.
            return Metrics  # type: ignore[return-value]
        metrics: Metrics | Callable[[], Metrics] = vars(result)["metrics"]
        if callable(metrics):
            metrics = vars(result)["metrics"] = metrics()
        return metrics

    def __set__(self, result: Any, metrics: Metrics | Callable[[], Metrics]) -> None:
        vars(result)["metrics"] = metrics


@dataclass(frozen=True, repr=False)
class Result:
    """The metrics and the verdicts of a check.

    With a baseline, ``broken`` and ``fixed`` are the rows that got worse and better.
    """

    metrics: _OnDemand = _OnDemand()
    gates: list[GateResult] = field(default_factory=list)
    rows: int | None = None
    model: str | None = None
    case: str | None = None
    broken: RowIds | None = None
    fixed: RowIds | None = None
    folds: list[Result] = field(default_factory=list)  # after cross-validation, each fold's result
    # Each metric's value less the baseline's. Only a result without gates has these, as that of `evaluate`.
    changes: Metrics = field(default_factory=Metrics)
    _confidence: float = DEFAULT_CONFIDENCE
    # By each metric's name: its average, such as "macro", and its unit.
    _averages_and_units: Mapping[str, tuple[str | None, str]] = field(default_factory=dict)
    # By name, the slice and the count of rows of each metric that is not on all rows.
    _subsets: Mapping[str, tuple[str, int]] = field(default_factory=dict)
    _about: str = ""  # the rows, in words
    # Works out the rows that `to_frame` has for slices, each a tuple in the order of _FRAME_COLUMNS.
    _slices: Callable[[], list[tuple[Any, ...]]] | None = field(default=None, compare=False)
    # The check that it came from, with the charts for `write_report`. `Check.reportable_result` sets it.
    _check: Check | None = field(default=None, compare=False)

    @property
    def passed(self) -> bool:
        return all(gate.outcome != "failed" for gate in self.gates)

    def __getstate__(self) -> dict[str, Any]:
        """Return what is pickled: the metrics, worked out now, and no function that needs the rows."""
        return vars(self) | {"metrics": self.metrics, "_slices": None}

    def to_frame(self) -> Any:
        """Return a pandas frame of each metric on all rows, where ``slice`` is None, and in each slice.

        Slices are worked out from the rows, which a pickled result no longer has.
        """
        import pandas as pd

        rows = []
        for name, estimate in self.metrics.items():
            subset, row_count = self._subsets.get(name, (None, self.rows))
            rows.append((name, subset, estimate.value, estimate.low, estimate.high, row_count))
        frame = pd.DataFrame(
            [*rows, *(self._slices() if self._slices else ())], columns=_FRAME_COLUMNS, dtype=object
        )
        numbers = frame.astype({"value": float, "low": float, "high": float}).infer_objects()
        return numbers.assign(slice=frame["slice"])  # as objects, since an inferred type may turn None to NaN

    def write_report(
        self, folder: str | os.PathLike[str], template: str | os.PathLike[str] | None = None
    ) -> None:
        """Write ``report.html``, ``summary.md`` and ``report.json`` of this result to the folder.

        ``template`` is the file of a Jinja2 template that extends ``report.html``.
        """
        from .check import Check
        from .standalone import write_report

        # A fold's result has no check of its own, and so no charts.
        check = self._check or Check(self, self.metrics)
        write_report([check], Path(folder), None if template is None else Path(template))

    def rows_in_words(self) -> str:
        return self._about or ("" if self.rows is None else counted(self.rows, "row"))

    def _table(self) -> list[list[str]]:
        """Return the cells of the printed table of metrics, with its header. The last column has notes."""
        if not self.metrics:
            return []
        level = f"{percent(self._confidence)} interval"
        table = [["metric", "value", level, *(["change", level] if self.changes else []), ""]]
        for name, estimate in self.metrics.items():
            average, unit = self._averages_and_units.get(name, (None, ""))
            change = _cells(self.changes.get(name), unit, undefined="") if self.changes else []
            title = one_line(name) + (f" ({average})" if average else "")
            table.append([title, *_cells(estimate, unit, undefined="undefined"), *change, estimate.note])
        return table

    def __repr__(self) -> str:
        table = self._table()
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = []
        for row in table:
            cells = [
                cell.rjust(width) if heading in ("value", "change") else cell.ljust(width)
                for cell, width, heading in zip(row, widths, table[0], strict=True)
            ]
            lines.append("  ".join(cells).rstrip())
        return "\n".join(filter(None, [self.rows_in_words(), *lines, *self._verdicts()]))

    def _verdicts(self) -> list[str]:
        return [f"{gate.outcome}: {gate.message}" for gate in self.gates]

    def _repr_html_(self) -> str:
        rows = []
        for position, row in enumerate(self._table()):
            tag = "th" if position == 0 else "td"
            cells = "".join(f'<{tag} style="text-align:left">{escape(cell)}</{tag}>' for cell in row)
            rows.append(f"<tr>{cells}</tr>")
        table = f"<table><caption>{escape(self.rows_in_words())}</caption>{''.join(rows)}</table>"
        verdicts = "".join(f"<li>{escape(line)}</li>" for line in self._verdicts())
        return f"{table}<ul>{verdicts}</ul>" if verdicts else table


def _cells(estimate: Estimate | None, unit: str, undefined: str) -> list[str]:
    """Return an estimate's value and interval as text."""
    if estimate is None or estimate.value is None:
        return [undefined, ""]
    show = number_format(estimate.value, unit=unit)
    return [
        show(estimate.value),
        " to ".join(show(end) for end in (estimate.low, estimate.high) if end is not None),
    ]


class GateFailure(BrokenGatesError):
    """At least one gate is broken. ``result`` holds every gate and metric of the check."""

    __module__ = "pytest_modelgate"  # so that a traceback shows its public name

    def __init__(self, message: str, result: Result) -> None:
        super().__init__(message)
        self.result = result

    def __reduce__(self) -> tuple[Any, ...]:
        # An exception is unpickled by calling its class with its `args`, which lack the result.
        return type(self), (str(self), self.result)
