"""An earlier run's report, which must not vouch for this run, however that ends."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_FILES = ("report.json", "summary.md", "report.html")


def remove_reports(folder: Path) -> None:
    for name in _FILES:
        try:
            (folder / name).unlink(missing_ok=True)
        except OSError:  # a file can still be emptied where its folder is read-only
            (folder / name).write_bytes(b"")


@dataclass(frozen=True)
class EarlierReport:
    """Held in memory only, so that a run which is killed leaves no verdict behind."""

    files: dict[Path, bytes]
    passed: bool

    def put_back(self) -> None:
        with suppress(OSError):  # losing it is the safe side
            if not any(path.exists() and path.stat().st_size for path in self.files):  # another run's
                for path, content in self.files.items():
                    path.write_bytes(content)


def withdraw_report(folder: Path) -> EarlierReport | None:
    """None if there is no report, if it is not ours, or if it cannot be touched."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        files = {folder / name: (folder / name).read_bytes() for name in _FILES if (folder / name).exists()}
        fields = json.loads(files[folder / "report.json"])
        if "not_checked" in fields:
            remove_reports(folder)
            return EarlierReport(files, fields["passed"])
    return None
