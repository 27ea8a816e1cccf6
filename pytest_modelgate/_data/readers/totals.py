"""A last row of sums would pass for a row, and one large enough to make any R² good."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._errors import InputError
from ..coded import Array, Coded
from ..column import Column
from .piece import Piece

_ROUNDING = 0.005  # a spreadsheet sums more digits than it shows
_BEYOND_CHANCE = 4  # additions that come out right


@dataclass
class _Sum:
    """Of all rows of a column but the last one so far."""

    total: float = 0
    terms: int = 0
    largest: float = 0
    last: float = 0
    end: bytes = b""  # tells a column from its copy

    def add(self, values: Array) -> None:
        above = values[:-1]
        with np.errstate(over="ignore", invalid="ignore"):
            self.total += self.last + float(above.sum(dtype=float))
        self.terms += bool(self.last) + int(np.count_nonzero(above))
        self.largest = max(self.largest, abs(self.last), -float(above.min(initial=0)), above.max(initial=0))
        self.last, self.end = float(values[-1]), values[-20:].astype(float).tobytes()

    def adds_up(self, *, is_marked: bool) -> bool:
        is_rounded = is_marked or self.last % 1 != 0 or self.total % 1 != 0
        return math.isclose(self.last, self.total, rel_tol=_ROUNDING if is_rounded else 0.0)


class Totals:
    """Follows the sums of one file's columns of numbers, as they are read."""

    def __init__(self) -> None:
        self._sums: dict[str, _Sum] = {}
        self._pieces: list[Piece] = []

    def add(self, piece: Piece) -> None:
        self._pieces = [*self._pieces[-1:], piece] if piece.rows == 1 else [piece]
        for name, column in piece.measured.items():
            self._sums.setdefault(name, _Sum()).add(_numbers(column))

    def check(self) -> None:
        """Small numbers add up by chance, so few of them count only in a row that is set apart."""
        sums = [each for each in self._sums.values() if math.isfinite(each.total)]
        if not any(each.adds_up(is_marked=True) for each in sums):
            return
        if any(map(_ends_in_a_class, self._pieces[-1].measured.values())):
            return
        ends = zip(*(piece.last_rows() for piece in self._pieces), strict=False)
        is_marked = any(_stands_out([cell for cells in end for cell in cells]) for end in ends)
        right = [each for each in sums if each.adds_up(is_marked=is_marked)]
        telling = [each for each in right if each.terms > 1 and (is_marked or abs(each.last) > each.largest)]
        additions = sum({each.end: each.terms - 1 for each in telling}.values())
        if (len(telling) > 1 or right == sums) and additions >= (1 if is_marked else _BEYOND_CHANCE):
            raise InputError(
                f"{self._pieces[-1].place.of(self._pieces[-1].rows - 1)}: this looks like a row of totals, "
                "as it holds the sums of the rows above. Remove it or, if it is a real row, move it up."
            )


def _numbers(column: Column) -> Array:
    data = column.data
    if not isinstance(data, Coded):
        return data
    return column.numbers if column.is_numeric else np.full(2, np.nan)


def _ends_in_a_class(column: Column) -> bool:
    data = column.data
    return isinstance(data, Coded) and not column.is_numeric and data.codes[-1] in data.codes[:-1]


def _stands_out(cells: list[Any]) -> bool:
    """Whether the last cell breaks its column's pattern, as a word or a gap does among numbers or codes."""

    def shape(cell: Any) -> str:
        text = re.sub(r"[-+]?[\d.,]*\d([eE][-+]?\d+)?", "0", "" if cell is None else str(cell).strip())
        return "words" if re.fullmatch(r"\D{2,}", text) else re.sub(r"[^\W\d]", "a", text)

    *above, last = map(shape, cells)
    return len(set(above)) == 1 and last not in above
