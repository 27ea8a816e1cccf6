"""What a check returns."""

from __future__ import annotations

from dataclasses import dataclass, field

from .._measures.measure import Estimate
from .._records import Detail, Outcome
from .._spec.labels import Label
from .._spec.model import DEFAULT_CONFIDENCE
from .._spec.registry import ALIASES, known_metric
from .._summaries.glimpses import Rows
from .._text import counted, number_format, one_line, percent, quoted, suggestion


@dataclass(frozen=True)
class GateResult:
    """One rule's verdict on one slice and class."""

    name: str
    metric: str
    rule: str
    limit: float | None
    slice: dict[str, Label] | None
    label: Label | None
    value: float | None
    low: float | None
    high: float | None
    unsure: bool
    outcome: Outcome
    message: str
    file: str | None = None
    line: int | None = None
    rows: int | None = None
    positives: int | None = None
    _detail: Detail = field(default_factory=dict, repr=False, compare=False)


class Metrics(dict[str, Estimate]):
    """Estimates by name. An alias such as ``auc`` finds its metric too."""

    def __missing__(self, name: str) -> Estimate:
        if ALIASES.get(name) in self:
            return self[ALIASES[name]]
        raise KeyError(f"this input gives no metric {quoted(name)}. {suggestion(name, self)}")


@dataclass(frozen=True, repr=False)
class Result:
    """``broken`` and ``fixed`` are the rows that changed against a baseline, where there is one."""

    metrics: Metrics = field(default_factory=Metrics)
    gates: list[GateResult] = field(default_factory=list)
    rows: int | None = None
    model: str | None = None
    case: str | None = None
    broken: Rows | None = None
    fixed: Rows | None = None
    folds: list[Result] = field(default_factory=list)
    _confidence: float = DEFAULT_CONFIDENCE
    _averages: dict[str, str] = field(default_factory=dict)

    @property
    def passed(self) -> bool:
        return all(gate.outcome != "failed" for gate in self.gates)

    def __repr__(self) -> str:
        lines = [] if self.rows is None else [counted(self.rows, "row")]
        if self.metrics:
            table = [("metric", "value", f"{percent(self._confidence)} interval", "")]
            table += [self._row(name, estimate) for name, estimate in self.metrics.items()]
            first, second, third = (max(len(row[column]) for row in table) for column in range(3))
            lines += [f"{a:{first}}  {b:>{second}}  {c:{third}}  {note}".rstrip() for a, b, c, note in table]
        return "\n".join([*lines, *(f"{gate.outcome}: {gate.message}" for gate in self.gates)])

    def _row(self, name: str, estimate: Estimate) -> tuple[str, str, str, str]:
        title = one_line(name) + (f" ({self._averages[name]})" if name in self._averages else "")
        if estimate.value is None:
            return title, "undefined", "", estimate.note
        metric = known_metric(name)
        show = number_format(estimate.value, unit=metric.unit if metric else "")
        ends = [show(end) for end in (estimate.low, estimate.high) if end is not None]
        return title, show(estimate.value), " to ".join(ends), estimate.note
