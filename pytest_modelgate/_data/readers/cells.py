"""What the text of a cell means, as a label or as a number."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..._errors import InputError
from ..._spec.labels import Label, composed, label_from_text
from ..._text import quoted
from ..coded import Array, Coded, encode
from ..column import Column, Place

_FRACTION = re.compile(r"-?(0|[1-9]\d*)?\.\d+([eE][+-]?\d+)?|-?\d[eE]-\d+", re.ASCII)
_GROUPED = {
    ",": re.compile(r"\s*[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?\s*"),
    ".": re.compile(r"\s*[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?\s*"),
}
_SET_DECIMAL = "Say which mark is decimal in the YAML file: decimal: ',' or decimal: '.'."


@dataclass
class _Sighting:
    """The first cell of a column with a comma, or a point, and whether any could only be a decimal mark."""

    cell: str
    place: Place
    row: int
    is_decimal: bool = False


class Cells:
    """Reads cells, and remembers the marks it saw: whether 1,234 is ambiguous depends on the whole column."""

    def __init__(self, decimal: str | None) -> None:
        self._decimal = decimal
        self._seen: dict[tuple[str, str], _Sighting] = {}

    def labels(self, texts: Coded, sep: str, *, fractions: bool) -> Coded:
        commas = self._decimal == "," or (self._decimal is None and sep != ",")
        return texts.relabel(partial(_label, commas=commas, fractions=fractions))

    def numbers(self, cells: Array, sep: str, name: str, place: Place) -> Array:
        text = "\0".join(cells.tolist())
        plain = text.replace("\N{MINUS SIGN}", "-")
        if self._decimal:
            group = "." if self._decimal == "," else ","
            if group in plain:
                pattern = _GROUPED[group]
                # A mark that groups no thousands is spoiled, so that the cell is refused below.
                ungrouped = (c.replace(group, "" if pattern.fullmatch(c) else "?") for c in plain.split("\0"))
                plain = "\0".join(ungrouped)
            plain = plain.replace(",", ".")
        elif sep != ",":
            for mark in ",.":
                if mark in text:
                    self._note(mark, cells, name, place)
            plain = plain.replace(",", ".")
        plain = plain.replace("_", "?")  # which float() would read past
        readable = cells if plain == text else np.array(plain.split("\0"), object)
        try:
            numbers = readable.astype(np.float64)
        except ValueError:
            numbers = np.array([_float_or_nan(cell) for cell in readable])
        if not np.isfinite(numbers).all():
            _refuse(cells, ~np.isfinite(numbers), name, place)
        return numbers

    def _note(self, mark: str, cells: Array, name: str, place: Place) -> None:
        sighting = self._seen.get((name, mark))
        if sighting is None:
            row = next(row for row, cell in enumerate(cells) if mark in cell)
            sighting = self._seen[name, mark] = _Sighting(cells[row], place, row)
        if not sighting.is_decimal:
            sighting.is_decimal = any(mark in cell and not _GROUPED[mark].fullmatch(cell) for cell in cells)

    def check_marks(self) -> None:
        """Call this after the last row."""
        has_commas = any(mark == "," for _, mark in self._seen)
        for (name, mark), seen in self._seen.items():
            if mark == "." and (name, ",") in self._seen:
                problem = f"mixes with commas such as {quoted(self._seen[name, ','].cell)}"
            elif not seen.is_decimal and has_commas:
                whole = seen.cell.strip().replace(mark, "")
                problem = f"could be {whole} or {seen.cell.strip().replace(',', '.')}"
            else:
                continue
            raise InputError(
                f"{name} is ambiguous: {quoted(seen.cell)} at {seen.place.of(seen.row)} {problem}. "
                f"{_SET_DECIMAL}"
            )


def _label(text: str, *, commas: bool, fractions: bool) -> Label | None:
    text = composed(text.strip())
    if not text:
        return None
    spelled = text.replace(",", ".") if commas and not text.endswith(",000") else text
    label = label_from_text(spelled)
    if not isinstance(label, str):
        return label
    if _FRACTION.fullmatch(spelled):
        # A slice such as version 1.10 must stay apart from 1.1.
        return float(spelled) if fractions or repr(float(spelled)) == spelled else text
    return text


def _float_or_nan(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return np.nan


def _refuse(cells: Array, bad: Array, name: str, place: Place) -> None:
    column = Column(encode(cells).relabel(lambda cell: cell.strip() or None), name, place, from_text=True)
    first = column.at(int(np.argmax(bad)))
    if first is None:
        column.complete()
    has_marks = re.fullmatch(r"[\d.,+-]+", first) and re.search(r"\d[.,]\d", first)
    column.refuse(
        bad, "non-numeric cell", _SET_DECIMAL if has_marks else "Each must be a plain, finite number."
    )
