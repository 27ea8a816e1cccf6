"""Makes a gate's results, each with its title, its rule and its line in the YAML file."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from .._common.text import percent, quoted, slice_name
from .._estimates.estimates import Estimates
from .._metrics.base import OperatingPoint
from .._records import GateDetail, Outcome
from .._spec.labels import Label
from .._spec.model import Gate, Model
from .findings import Finding
from .messages import gate_title
from .results import GateResult

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Subject(NamedTuple):
    """Which rows a verdict is about."""

    slice: dict[str, Label] | None = None
    label: Label | None = None  # the class
    rows: int | None = None  # how many, if known
    positives: int | None = None  # how many are of the class, only where min_rows counts those

    @property
    def words(self) -> str:
        """As in " of class 'cat' in region=north", or nothing for all rows."""
        of_class = "" if self.label is None else f" of class {quoted(self.label)}"
        return f"{of_class} in {slice_name(self.slice)}" if self.slice else of_class


_ALL_ROWS = Subject()


class ResultWriter:
    """Makes the ``GateResult`` objects of one gate, which share its title, rule and line in the file.

    ``estimates`` serves only to name their average in the title. A gate that cannot be checked has none.
    """

    def __init__(self, gate: Gate, model: Model, estimates: Estimates | None = None) -> None:
        self.gate, self.model = gate, model
        self.options = gate.query.with_defaults(model.options).options
        metric, scope, cutoff = gate.query.metric, gate.query.scope, self.options.cutoff
        qualifier = None  # the title's words before the metric, such as "macro" or "95% quantile"
        if estimates is not None:
            qualifier = estimates.average  # which names a quantile too
        elif self.options.quantile is not None and "quantile" in metric.takes:
            qualifier = f"{percent(self.options.quantile)} quantile"
        self.title = gate_title(gate, self.options, qualifier)
        # The outcome where the gate is not met.
        self.broken_outcome: Outcome = "warned" if gate.warns else "failed"
        self._detail: GateDetail = {
            "title": self.title,
            "unit": metric.unit,
            "greater_is_better": metric.greater_is_better,
            "by": scope.by,
            "where": slice_name(dict(scope.where)),
            # A target such as "fpr 5%" is no fixed cutoff, and only the title names it.
            "cutoff": None if isinstance(cutoff, OperatingPoint) else cutoff,
        }

    def unanswered(self, why: str) -> GateResult:
        """Return the broken result of a gate that cannot be checked at all."""
        cause = f"cannot be checked: {why}"  # reports list the gates that have the same cause together
        return self.result(self.broken_outcome, f"{self.title} {cause}", cause=cause)

    def result(
        self,
        outcome: Outcome,
        message: str,
        about: Subject = _ALL_ROWS,
        finding: Finding | None = None,
        **detail: Unpack[GateDetail],
    ) -> GateResult:
        """Return a result. ``detail`` holds further fields for the reports."""
        gate = self.gate
        low, high = finding.interval if finding and finding.interval else (None, None)
        # Only a finding has the reference's value, which turns a limit in percent into a number.
        limit_as_written = None if gate.limit.is_share else gate.limit.amount
        return GateResult(
            name=gate.name,
            metric=gate.query.metric.name,
            rule=gate.rule.name,
            limit=finding.limit if finding else limit_as_written,
            slice=about.slice,
            label=about.label,
            value=finding.value if finding else None,
            low=low,
            high=high,
            unsure=finding is not None and finding.is_unsure,
            outcome=outcome,
            message=message,
            file=self.model.file if gate.line else None,  # a helper's own limit is in no YAML file
            line=gate.line,
            rows=about.rows,
            positives=about.positives,
            _detail=self._detail | detail,
        )
