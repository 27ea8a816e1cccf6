"""The rows that got worse: those that a card names, and the CSV files."""

from __future__ import annotations

import base64
import hashlib
import re
import zlib
from typing import NamedTuple

from .._records import Detail
from .._text import brief_format, one_line

_LONGEST_NAME = 60
_LONGEST_ID = 200
_WORTH_SHARING = 20


def loss_rows(found: Detail) -> tuple[str, list[tuple[str, str, str]]]:
    """What the ids start with, as those of one test's cases do; and each row's rest, old value and new."""
    ids = [one_line(row["id"]) for row in found["rows"]]
    ends = (joint.end() for joint in re.finditer(r"\[|::|/", ids[0])) if len(ids) > 1 else ()
    starts = (ids[0][:end] for end in ends if _WORTH_SHARING <= end < min(map(len, ids)))
    shared = max(
        (start for start in starts if all(each.startswith(start) for each in ids)), key=len, default=""
    )
    numbers = [(row["old"], row["new"]) for row in found["rows"]]
    is_whole = all(None not in pair and pair[0] % 1 == pair[1] % 1 == 0 for pair in numbers)

    def cells(old: float | None, new: float | None) -> tuple[str, str]:
        if old is None or new is None:
            return ("", "")
        show = "{:,.0f}".format if is_whole and abs(new) + abs(old) < 1e7 else brief_format(new, old)
        return show(old), show(new)

    rests = (("…" if shared else "") + _shortened(each[len(shared) :]) for each in ids)
    return _shortened(shared), [(rest, *cells(*pair)) for rest, pair in zip(rests, numbers, strict=True)]


def _shortened(text: str) -> str:
    """A test's id may hold a whole prompt, and ends in what tells it apart."""
    return text if len(text) <= _LONGEST_ID else f"{text[: _LONGEST_ID - 60]}…{text[-59:]}"


class RowFile(NamedTuple):
    name: str
    rows: int
    of: int  # how many got worse
    by: str | None  # the number that did, if it has a name
    packed: str

    @classmethod
    def named(cls, found: Detail, title: str, identity: str) -> RowFile:
        """Any file system takes the name. The digest keeps apart those that it would confuse."""
        words = "-".join(re.findall(r"[a-z0-9_]+", title.lower()))[:_LONGEST_NAME].rstrip("-") or "model"
        digest = hashlib.sha256(identity.encode()).hexdigest()[:10]
        return cls(f"worse-{words}-{digest}.csv", found["rows"], found["of"], found["by"], found["file"])

    @property
    def content(self) -> bytes:
        return zlib.decompress(base64.b64decode(self.packed))
