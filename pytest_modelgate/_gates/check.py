"""The end of every check: it is recorded for the report, and raises if a gate is broken."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import cast

from .._errors import GateFailure
from .._records import CheckRecord, Detail, GateRecord, Recording
from .._run import current_recorder
from .messages import failure_text
from .results import GateResult, Result


@dataclass(frozen=True)
class Check:
    result: Result
    detail: Detail = field(default_factory=dict)
    recording: Recording | None = None

    def only(self, name: str) -> Check:
        gates = [gate for gate in self.result.gates if gate.name == name]
        return replace(self, result=replace(self.result, gates=gates))

    def conclude(self) -> Result:
        if recorder := current_recorder():
            recorder.checks.append(self._record())
        if not self.result.passed:
            raise GateFailure(failure_text(self.result), self.result)
        return self.result

    def _record(self) -> CheckRecord:
        result = self.result
        return {
            "model": result.model,
            "case": result.case,
            "rows": result.rows,
            "passed": result.passed,
            "metrics": {name: dict(vars(estimate)) for name, estimate in result.metrics.items()},
            "gates": list(map(_gate_record, result.gates)),
            "broken": dict(vars(result.broken)) if result.broken else None,
            "fixed": dict(vars(result.fixed)) if result.fixed else None,
            "detail": self.detail,
            "recording": self.recording,
            "warnings": [],
            "replacement": None,
        }


def _gate_record(gate: GateResult) -> GateRecord:
    return cast(GateRecord, {name.lstrip("_"): value for name, value in vars(gate).items()})
