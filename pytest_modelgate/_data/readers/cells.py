"""What the text of a cell means, as a label or as a number."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._errors import InputError
from ..._spec.labels import Label, composed, label_from_text
from ..._text import quoted
from ..coded import Array, Coded
from ..column import Column, Place

_FRACTION = re.compile(r"-?(0|[1-9]\d*)?\.\d+([eE][+-]?\d+)?|-?\d[eE]-\d+", re.ASCII)
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_MORE_THAN_TEXT = r"(?i)^([-+\d.,e]*|true|false)$|^ | $|[^ -~]"  # spares a column of ids a call for each
_GROUPED = {
    ",": r"^\s*[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?\s*$",
    ".": r"^\s*[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?\s*$",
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

    def labels(self, cells: Any, sep: str, *, are_keys: bool) -> Array | Coded:
        encoded = cells.dictionary_encode()
        whole = _cast(encoded.dictionary, pa.int64()) if are_keys else None
        if whole is not None and whole.cast(pa.string()).equals(encoded.dictionary):  # 01 is not 1
            return np.asarray(whole.take(encoded.indices))
        commas = self._decimal == "," or (self._decimal is None and sep != ",")
        texts = Coded(np.asarray(encoded.indices), encoded.dictionary.to_pylist())
        if not pc.any(pc.match_substring_regex(encoded.dictionary, _MORE_THAN_TEXT)).as_py():
            return texts
        return texts.relabel(partial(_label, commas=commas, fractions=not are_keys))

    def numbers(self, cells: Any, sep: str, name: str, place: Place, *, booleans: bool) -> Array:
        parsed = None if self._decimal == "," else _cast(cells, pa.float64())
        if self._decimal is None and sep != ",":
            for mark in ",." if parsed is None else ".":
                self._note(mark, cells, name, place)
        if parsed is None:
            parsed = self._respelled(cells, sep, booleans=booleans)
        numbers = np.asarray(parsed)
        if not np.isfinite(numbers).all():
            _refuse(cells, ~np.isfinite(numbers), name, place)
        return numbers

    def _respelled(self, cells: Any, sep: str, *, booleans: bool) -> Any:
        """Numbers with spaces around them or with other marks. A cell that is no number becomes null."""
        plain = pc.replace_substring(pc.utf8_trim_whitespace(cells), "\N{MINUS SIGN}", "-")
        if self._decimal:
            group = "." if self._decimal == "," else ","
            # A mark that groups no thousands spoils its cell.
            kept, spoiled = (pc.replace_substring(plain, group, mark) for mark in ("", "?"))
            plain = pc.if_else(pc.match_substring_regex(plain, _GROUPED[group]), kept, spoiled)
        if self._decimal or sep != ",":
            plain = pc.replace_substring(plain, ",", ".")
        for word, digit in (("true", "1"), ("false", "0")) if booleans else ():
            plain = pc.if_else(pc.equal(pc.ascii_lower(plain), word), digit, plain)
        if (parsed := _cast(plain, pa.float64())) is not None:
            return parsed
        return pc.if_else(pc.match_substring_regex(plain, _NUMBER), plain, None).cast(pa.float64())

    def _note(self, mark: str, cells: Any, name: str, place: Place) -> None:
        seen = self._seen.get((name, mark))
        if not (seen and seen.is_decimal) and (rows := np.flatnonzero(pc.match_substring(cells, mark))).size:
            seen = self._seen.setdefault((name, mark), _Sighting(cells[rows[0]].as_py(), place, int(rows[0])))
            seen.is_decimal = not pc.all(pc.match_substring_regex(cells.take(rows), _GROUPED[mark])).as_py()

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
    text = composed(text.replace("\0", "\n").strip())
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


def coded(texts: Any) -> Coded:
    encoded = pc.dictionary_encode(texts, null_encoding="encode")
    return Coded(np.asarray(encoded.indices), encoded.dictionary.to_pylist())


def _cast(cells: Any, kind: Any) -> Any:
    try:
        cells[:16].cast(kind)  # Arrow is slow to give up on a long column
        return cells.cast(kind)
    except pa.ArrowInvalid:
        return None


def _refuse(cells: Any, bad: Array, name: str, place: Place) -> None:
    column = Column(coded(cells).relabel(lambda cell: cell.strip() or None), name, place, from_text=True)
    first = column.at(int(np.argmax(bad)))
    if first is None:
        column.complete()
    has_marks = re.fullmatch(r"[\d.,+-]+", first) and re.search(r"\d[.,]\d", first)
    column.refuse(
        bad, "non-numeric cell", _SET_DECIMAL if has_marks else "Each must be a plain, finite number."
    )
