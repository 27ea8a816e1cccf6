"""One spelling for each instant, so that a timestamp is the same id whichever library wrote it."""

from __future__ import annotations

import re
from datetime import datetime, timedelta

# A timestamp in ISO form that is a whole id, or one of the "|"-separated parts of an id of several columns.
_TIMESTAMP = re.compile(
    r"(?<![^|])"  # at the start, or after a "|"
    r"(?P<day>\d{4}-\d\d-\d\d)[T ](?P<clock>\d\d:\d\d)"
    r"(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r"(?: ?(?:Z|UTC|(?P<sign>[+-])(?P<zone_hours>\d\d)(?::?(?P<zone_minutes>\d\d))?))?"
    r"(?![^|])",  # at the end, or before a "|"
    re.ASCII,
)


def with_instants_alike(id_text: str) -> str:
    """Return an id with its timestamps converted to UTC, and spelt as pandas prints one that has no zone.

    A timestamp with no zone is taken for UTC, as it is in ``time``. Baselines store digests of the result,
    so the spelling can never change.
    """
    # Every timestamp has a colon, so most other ids are spared the pattern.
    return _TIMESTAMP.sub(_respelt, id_text) if ":" in id_text else id_text


def _respelt(match: re.Match[str]) -> str:
    """Return a timestamp in UTC, with a fraction of 6 or 9 digits if any, and midnight as a bare date."""
    text = f"{match['day']} {match['clock']}:{match['second'] or '00'}"
    if match["sign"]:
        offset = timedelta(hours=int(match["zone_hours"]), minutes=int(match["zone_minutes"] or 0))
        try:
            text = str(datetime.fromisoformat(text) - (offset if match["sign"] == "+" else -offset))
        except (ValueError, OverflowError):  # it only looks like a timestamp
            return match[0]
    if fraction := (match["fraction"] or "").rstrip("0"):
        text += "." + fraction.ljust(6 if len(fraction) <= 6 else 9, "0")
    return text.removesuffix(" 00:00:00")
