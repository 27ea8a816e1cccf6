"""Writes the files of a report, and defines ``report.json``."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._common.files import write_atomically
from .._records import CheckRecord
from .cards import cards_of
from .markdown import render_markdown
from .origin import Origin
from .page.document import page_of
from .page.templating import render_page
from .report import Report
from .stale import keep_out_of_git, remove_reports, row_files

FORMAT = 1
# Fields of the types in `_records` that only our own reports read. report.json leaves them out.
# Any other field becomes part of that public format.
_PRIVATE = (
    "detail",
    "recording",
    "source_line",
    "anchor",
    "warnings",
    "replacement",
    "suggestion",
    "stored_baseline",
    "unrecorded_gain",
    "trials",
    "old_gates",
    "gravity",
    "has_miss",
)


def write_reports(report: Report, folder: Path, template: Path | None = None) -> None:
    """Write all files of the report, or else remove them all and raise ``OSError``.

    A fault in a team's own ``template`` raises ``ConfigError``, before anything is written.
    """
    origin, cards = Origin.of(report.root), cards_of(report)
    report_json = _as_json(report, origin)
    texts = {
        "report.json": json.dumps(report_json, indent=1, allow_nan=False) + "\n",
        "summary.md": render_markdown(report, cards, origin),
        "report.html": render_page(page_of(report, cards, origin), report_json, template),
    }
    # A user's text may hold a lone surrogate, which UTF-8 cannot encode.
    files = {name: text.encode(errors="backslashreplace") for name, text in texts.items()}
    folder.mkdir(parents=True, exist_ok=True)
    try:
        keep_out_of_git(folder)
        for path in row_files(folder):  # an earlier run's, as this run's may have other names
            path.unlink(missing_ok=True)
        for card in cards:
            for file in card.files.values():
                (folder / file.name).write_bytes(file.content)
        for name, content in files.items():
            write_atomically(folder / name, content)
    except OSError:
        # The run now fails, so neither these files nor an earlier run's may say that it passed.
        remove_reports(folder)
        raise


def _public(record: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in record.items() if key not in _PRIVATE}


def _public_check(check: CheckRecord) -> dict[str, Any]:
    gates, audit = list(map(_public, check["gates"])), list(map(_public, check["audit"]))
    return _public(check) | {"gates": gates, "audit": audit}


def _as_json(report: Report, origin: Origin) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "passed": report.passed,
        "reasons": report.reasons,
        "warnings": report.warnings,
        "changes": list(map(_public, report.changes)),
        **vars(origin),
        "not_checked": report.not_checked,
        "errors": list(map(_public, report.errors)),
        "checks": list(map(_public_check, report.checks)),
        "selections": list(map(_public, report.selections)),
    }
