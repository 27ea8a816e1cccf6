"""Looks after the report folder: it holds no earlier run's verdict, and stays out of git.

pytest imports this at every start, so it imports little.
"""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_FILES = ("report.json", "summary.md", "report.html")
# A glob for the names that `_file_name` in cards.py gives: a title, and ten digits of a hash.
_ROW_FILES = f"worse-*-{'[0-9a-f]' * 10}.csv"


def row_files(folder: Path) -> list[Path]:
    """Return the CSV files of the rows that got worse. The folder may hold the user's own files too."""
    return list(folder.glob(_ROW_FILES))


def _paths(folder: Path) -> list[Path]:
    return [*(folder / name for name in _FILES), *row_files(folder)]


def keep_out_of_git(folder: Path) -> None:
    """Write a ``.gitignore`` that names the report's files alone, unless the folder has one."""
    path = folder / ".gitignore"
    if path.exists():
        return
    # --modelgate-suggest writes suggested.yaml. It is not in _FILES, so that `remove_reports` leaves it.
    patterns = [*_FILES, _ROW_FILES, "suggested.yaml"]
    ours = {file for pattern in patterns for file in folder.glob(pattern)}
    # The .gitignore ignores itself too, unless the folder has files of the user, who may then commit it.
    has_users_files = not ours.issuperset(folder.iterdir())
    if not has_users_files:
        patterns.append(path.name)
    path.write_text("# Created by pytest-modelgate.\n" + "".join(f"/{name}\n" for name in patterns))


def remove_reports(folder: Path) -> None:
    """Delete the files of a report, and none of the user's."""
    for path in _paths(folder):
        try:
            path.unlink(missing_ok=True)
        except OSError:  # a file can still be emptied where its folder is read-only
            path.write_bytes(b"")


@dataclass(frozen=True)
class EarlierReport:
    """An earlier run's report, which a run that writes none of its own may put back.

    It is held in memory only, so that a run which is killed leaves no verdict behind.
    """

    files: dict[Path, bytes]
    passed: bool  # if so, it must not be put back after a run that failed

    def put_back(self) -> None:
        """Write it again, unless another run has written a report meanwhile."""
        with suppress(OSError):  # a lost report does no harm, as it cannot show a wrong verdict
            # An empty file is no report: `remove_reports` empties those that it cannot delete.
            has_newer_report = any(path.exists() and path.stat().st_size for path in self.files)
            if not has_newer_report:
                for path, content in self.files.items():
                    path.write_bytes(content)


def withdraw_report(folder: Path) -> EarlierReport | None:
    """Remove the folder's report and return it, or None if there is none of ours that can be removed.

    It is called as a run starts, so that the old verdict cannot be taken for that of a run which crashes.
    """
    with suppress(OSError, ValueError, KeyError, TypeError):
        files = {path: path.read_bytes() for path in _paths(folder) if path.exists()}
        fields = json.loads(files[folder / "report.json"])
        if "not_checked" in fields:  # a key that ours always has. Another program's report.json is left alone
            remove_reports(folder)
            return EarlierReport(files, fields["passed"])
    return None
