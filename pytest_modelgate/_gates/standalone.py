"""The reports of checks that no pytest run reports on."""

from __future__ import annotations

import json
import sys
from collections.abc import Sequence
from pathlib import Path

from .._records import CheckRecord
from .._reports.report import Report
from .._reports.writing import write_reports
from .._review.history import add_history
from .._session import Session
from .check import Check


def write_report(checks: Sequence[Check], folder: Path, template: Path | None = None) -> None:
    """Write the reports as if the running script were a test, and these its checks."""
    script = Path(sys.argv[0]).name or "python"  # an interactive interpreter has no script
    root = Path.cwd()
    records = [_record(check, script) for check in checks]
    for check, record in zip(checks, records, strict=True):
        # A stand-in for pytest's session. add_history uses it only to find the check's baselines.
        session = Session(
            root=root,
            config=None,
            baselines=check.baselines or root,  # with no stored baseline, this folder is never read
            update=False,
            accept=frozenset(),
            terminal=None,
            is_reported=True,
        )
        add_history(session, [record])
    exit_status = 0 if all(record["passed"] for record in records) else 1
    warnings = list(dict.fromkeys(warning for record in records for warning in record["warnings"]))
    report = Report(
        root,
        pytest_status=exit_status,
        checks=records,
        selections=[],
        errors=[],
        not_checked=[],
        failed_tests=[],
        warnings=warnings,
    )
    write_reports(report, folder, template)


def _record(check: Check, script: str) -> CheckRecord:
    """Return the check's record as it would reach pytest's controller, with None for NaN and infinity."""
    record: CheckRecord = json.loads(json.dumps(check.record()), parse_constant=lambda _: None)
    record["test"] = script
    record["test_outcome"] = "passed" if record["passed"] else "failed"
    return record
