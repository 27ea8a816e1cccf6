"""The rows that got worse: the first few for the card, and all as a CSV file."""

from __future__ import annotations

import base64
import csv
import io
import re
import zlib
from dataclasses import replace
from functools import cache
from typing import Any

from .._measures.classes import Classes
from .._measures.tables import as_class
from .._records import Detail
from .._spec.labels import Label, Not
from .._stats.changes import Changes
from .._text import one_line
from .classification import label_name

SHOWN_ROWS = 8
# What a spreadsheet would work out, some also in full width. A negative number is only itself.
_FORMULA = re.compile(r"(?!-[0-9]+(\.[0-9]+)?$)\s*[-=+@\uff0d\uff1d\uff0b\uff20]")


def largest_losses(changes: Changes) -> Detail:
    pairs = zip(changes.worst.get("id", ()), changes.terms[:SHOWN_ROWS].tolist(), strict=False)
    return {
        "worse": changes.broken.count,
        "better": changes.fixed.count,
        "rows": [{"id": row, "old": old, "new": new} for row, (old, new) in pairs],
    }


def in_classes(changes: Changes, classes: Classes) -> Changes:
    """With predictions spelled as the truth is, which only all rows together can tell."""

    @cache
    def spelled(label: Label) -> Label:
        return label_name(found) if isinstance(found := as_class(label, classes), Not) else found

    predicted = {side: list(map(spelled, changes.worst[side])) for side in ("old", "new")}
    return replace(changes, worst=changes.worst | predicted)


def _cell(value: Any) -> Any:
    if isinstance(value, (int, float)):
        return value if value == value else ""
    if value is None:
        return ""
    text = ", ".join(map(one_line, value)) if isinstance(value, list) else one_line(value)
    return f"'{text}" if _FORMULA.match(text) else text


def packed_file(changes: Changes, most: int) -> Detail:
    """Compressed, as it travels with each test of its model and is kept until the run ends."""
    text, columns = io.StringIO(), changes.worst
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(_cell("position" if name == "id" and changes.by_position else name) for name in columns)
    writer.writerows(zip(*(map(_cell, column[:most]) for column in columns.values()), strict=True))
    packed = zlib.compress(text.getvalue().encode("utf-8-sig"), 1)  # Excel needs the mark to read UTF-8
    return {
        "rows": min(most, len(changes.losses)),
        "of": changes.broken.count,
        "by": changes.name,
        "file": base64.b64encode(packed).decode(),
    }
