"""Which line of a delimited file is its header, and what separates its cells."""

from __future__ import annotations

import csv
import re
from collections import Counter
from typing import Any, NamedTuple

from ..._errors import InputError
from .part import Part, folded


class Header(NamedTuple):
    cells: list[str]
    sep: str
    line: int
    last_line: int


def _reader(lines: Any, sep: str) -> Any:
    return csv.reader(lines, delimiter=sep, skipinitialspace=True)


def find_header(lines: list[str], separators: str, part: Part) -> Header:
    """The first line that names every required column, or else the one that comes nearest."""
    wanted = set(map(folded, part.required))
    best, best_score = None, (-1, 0)
    for index, line in enumerate(lines):
        if "\0" in line:
            raise part.undecodable()
        for sep in separators:
            reader = _reader(lines[index:], sep)
            try:
                cells = next(reader)
            except csv.Error:
                continue
            score = len(wanted & set(map(folded, cells))), sum(map(bool, cells))
            if score > best_score and cells:
                best, best_score = Header(cells, sep, index + 1, index + reader.line_num), score
        if best_score[0] == len(wanted):
            break
    if best is None:
        raise InputError(f"{part.shown} is empty. Check the job that wrote it.")
    return best


def check_title(lines: list[str], header: Header, positions: list[int], part: Part) -> None:
    """Lines above the header are skipped, so they must not be rows, as they are in a file that was sorted."""

    def shapes(line: str) -> set[tuple[int, str]]:
        cells: list[str] = next(_reader([line[:100_000]], header.sep), [])
        if len(cells) != len(header.cells):
            return set()
        return {(at, re.sub(r"^[-+]?\d[\d.,]*(e[-+]?\d+)?$", "0", cells[at].strip())) for at in positions}

    below = set().union(*map(shapes, lines[header.last_line :])) if header.line > 1 else set()
    above = {number: shapes(line) for number, line in enumerate(lines[: header.line - 1], 1)}
    above = {number: found for number, found in above.items() if found and all(text for _, text in found)}
    # Rows repeat their labels, and their numbers all look alike. A title's words stand once.
    seen = Counter(text for found in (below, *above.values()) for _, text in found)
    for number, found in above.items():
        fits = {(at, text == "0") for at, text in found} <= {(at, text == "0") for at, text in below}
        if not below or (fits and any(seen[text] > 1 for _, text in found)):
            raise InputError(
                f"{part.shown}:{number}: this looks like a row, but the header is on line {header.line}. "
                "Move the header above the rows."
            )
