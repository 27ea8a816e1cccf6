"""An earlier run's report, which must not vouch for a run that failed."""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path


def remove_reports(folder: Path) -> None:
    for name in ("report.json", "summary.md", "report.html"):
        (folder / name).unlink(missing_ok=True)


def withdraw_passing_report(folder: Path) -> None:
    with suppress(OSError, ValueError, KeyError, TypeError):  # then there is none, or it is not ours
        earlier = json.loads((folder / "report.json").read_bytes())
        if earlier["passed"] and "not_checked" in earlier:
            remove_reports(folder)
