"""Rows of a CSV file or a sheet, whose cells are text that is read as labels or as numbers."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._common.errors import InputError
from ..._common.text import quoted
from ..._spec.labels import Label, label_from_text, normalize_unicode
from ..._spec.roles import CellType
from ..coded import Array, Coded
from ..column import Column, RowLocator
from .data_file import FileTable, folded
from .typed_table import as_coded
from .written_text import WrittenText

# A label that is read as a float, such as 0.5, .5 or 1e-3. With a leading zero, as in 01.5, it stays text.
_FRACTION = re.compile(r"-?(0|[1-9]\d*)?\.\d+([eE][+-]?\d+)?|-?\d[eE]-\d+", re.ASCII)
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
# A cell that `_label` may change: empty, like a number or a boolean, padded, or not printable ASCII.
_NOT_PLAIN_TEXT = r"(?i)^([-+\d.,e]*|true|false)$|^ | $|[^ -~]"
# A *mark* is a comma or a point within a number. For each, a number in which it could group thousands.
_THOUSANDS = {
    ",": r"^\s*[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?\s*$",
    ".": r"^\s*[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?\s*$",
}
_SET_DECIMAL = "Say which mark is decimal in the YAML file: decimal: ',' or decimal: '.'."


@dataclass
class TextTable(FileTable):
    """A batch of rows in which each column is an Arrow array of strings."""

    sep: str  # between the file's cells. Unless it is a comma, commas may be decimal marks

    def convert(self, name: str, cell_type: CellType, title: str) -> Column:
        cells, decimal = self.columns[name], self.file.location.decimal
        # Unless `decimal` is set, a comma is a decimal mark in any file whose separator is not a comma.
        decimal_commas = decimal == "," or (decimal is None and self.sep != ",")
        if cell_type in ("text", "shown"):
            as_label = partial(_label, decimal_commas=decimal_commas, is_key=False)
            texts = as_coded(cells)
            if cell_type == "text":
                self._check_no_second_header(name, texts)
            return WrittenText(texts, title, self.locator, from_text=True, as_label=as_label)
        if cell_type in ("number", "value"):
            data = self.file.numbers.read(cells, self.sep, title, self.locator, booleans=cell_type == "value")
            return Column(data, title, self.locator, from_text=True)
        labels = _labels(cells, decimal_commas=decimal_commas, are_keys=cell_type == "key")
        if cell_type == "label" and isinstance(labels, Coded):
            self._check_no_second_header(name, labels)
        return Column(labels, title, self.locator, from_text=True)

    def _check_no_second_header(self, name: str, labels: Coded) -> None:
        """Refuse a row that repeats the header, as in files that were joined end to end."""

        def is_name(cell: Any, column: str) -> bool:
            # The second file may have brought its byte-order mark along.
            return folded(str(cell).lstrip("\ufeff")) == folded(column)

        if not any(is_name(label, name) for label in labels.values):
            return
        row = int(np.argmax(labels.lookup(lambda label: is_name(label, name), bool)))
        # A class may be named like its column, so the row must name every required column.
        if all(is_name(self.columns[other][row], other) for other in self.file.required):
            raise InputError(
                f"{self.locator.describe(row)}: the header stands here again. "
                "Remove it, or read the parts with a glob."
            )


def _labels(cells: Any, *, decimal_commas: bool, are_keys: bool) -> Array | Coded:
    """Return a column's cells as labels.

    Keys are ids, groups and slices. If all are whole numbers they come as a plain array, which takes no
    Python object for each distinct one.
    """
    encoded = cells.dictionary_encode()
    whole = _cast(encoded.dictionary, pa.int64()) if are_keys else None
    if whole is not None and whole.cast(pa.string()).equals(encoded.dictionary):  # 01 is not 1
        return np.asarray(whole.take(encoded.indices))
    texts = Coded(np.asarray(encoded.indices), encoded.dictionary.to_pylist())
    if not pc.any(pc.match_substring_regex(encoded.dictionary, _NOT_PLAIN_TEXT)).as_py():
        return texts  # which spares a column of ids a Python call for each row
    return texts.relabel(partial(_label, decimal_commas=decimal_commas, is_key=are_keys))


def _label(text: str, *, decimal_commas: bool, is_key: bool) -> Label | None:
    """Return the label that one cell spells, or None if it is empty."""
    text = normalize_unicode(text.strip())
    if not text:
        return None
    # 1,000 may mean a thousand, so it stays text and does not merge with the label 1. 1,500 needs no such
    # care: as 1.5 it is still a label of its own.
    with_point = text.replace(",", ".") if decimal_commas and not text.endswith(",000") else text
    label = label_from_text(with_point)
    if not isinstance(label, str):
        return label
    # A key becomes a float only if that keeps its spelling: version 1.10 must stay apart from 1.1.
    if _FRACTION.fullmatch(with_point) and (not is_key or repr(float(with_point)) == with_point):
        return float(with_point)
    return text


@dataclass
class _MarkUse:
    """How a column uses the comma, or the point."""

    first_cell: str  # that has the mark
    where: str  # that cell's file and line
    is_decimal: bool = False  # some cell proves that it is decimal, as 1,5 does and 1,234 does not


class NumberReader:
    """Reads numbers and remembers their marks, as only the whole column shows what 1,234 means."""

    def __init__(self, decimal: str | None) -> None:
        self._decimal = decimal
        # By the column's title and the mark.
        self._marks: dict[tuple[str, str], _MarkUse] = {}

    def read(self, cells: Any, sep: str, title: str, locator: RowLocator, *, booleans: bool) -> Array:
        """Return a column's cells as numbers, and refuse any other. ``booleans`` allows true and false.

        ``title`` is what messages call the column, and ``sep`` is the separator of its file.
        """
        # Arrow reads a point as decimal, which is wrong where the decimal mark is the comma.
        parsed = None if self._decimal == "," else _cast(cells, pa.float64())
        is_decimal_mark_unknown = self._decimal is None and sep != ","
        if is_decimal_mark_unknown:
            if parsed is None:  # cells that Arrow could parse have no comma
                self._note_mark(",", cells, title, locator)
            self._note_mark(".", cells, title, locator)
        if parsed is None:
            parsed = self._read_formatted(cells, sep, booleans=booleans)
        numbers = np.asarray(parsed)
        # This refuses NaN too, which a null has become. Minus infinity passes, as it is a masked logit.
        if not (is_number := numbers < np.inf).all():
            _refuse_non_numeric(cells, ~is_number, title, locator)
        return numbers

    def _read_formatted(self, cells: Any, sep: str, *, booleans: bool) -> Any:
        """Return as numbers cells that may be padded or have commas. A cell that is no number gives null."""
        plain = pc.replace_substring(pc.utf8_trim_whitespace(cells), "\N{MINUS SIGN}", "-")
        if self._decimal:
            group = "." if self._decimal == "," else ","
            # Drop the mark where it groups thousands. Elsewhere it becomes "?", so that the cell is refused.
            ungrouped = pc.replace_substring(plain, group, "")
            spoiled = pc.replace_substring(plain, group, "?")
            plain = pc.if_else(pc.match_substring_regex(plain, _THOUSANDS[group]), ungrouped, spoiled)
        if self._decimal or sep != ",":  # then any comma that is left is a decimal mark
            plain = pc.replace_substring(plain, ",", ".")
        if booleans:
            for word, digit in (("true", "1"), ("false", "0")):
                plain = pc.if_else(pc.equal(pc.ascii_lower(plain), word), digit, plain)
        if (parsed := _cast(plain, pa.float64())) is not None:
            return parsed
        return pc.if_else(pc.match_substring_regex(plain, _NUMBER), plain, None).cast(pa.float64())

    def _note_mark(self, mark: str, cells: Any, title: str, locator: RowLocator) -> None:
        """Note whether a column has this mark, and whether any cell shows that it is decimal."""
        use = self._marks.get((title, mark))
        if use and use.is_decimal:
            return
        rows = np.flatnonzero(pc.match_substring(cells, mark))
        if not rows.size:
            return
        if use is None:
            use = self._marks[title, mark] = _MarkUse(cells[rows[0]].as_py(), locator.describe(rows[0]))
        use.is_decimal = not pc.all(pc.match_substring_regex(cells.take(rows), _THOUSANDS[mark])).as_py()

    def finish(self) -> None:
        """Refuse a column in which, after its last row, a mark may still be decimal or group thousands."""
        # Where no column has a comma, 1.234 is simply a fraction.
        has_commas = any(mark == "," for _, mark in self._marks)
        for (title, mark), use in self._marks.items():
            cell = use.first_cell
            if mark == "." and (title, ",") in self._marks:
                problem = f"mixes with commas such as {quoted(self._marks[title, ','].first_cell)}"
            elif not use.is_decimal and has_commas:
                problem = f"could be {cell.strip().replace(mark, '')} or {cell.strip().replace(',', '.')}"
            else:
                continue
            raise InputError(f"{title} is ambiguous: {quoted(cell)} at {use.where} {problem}. {_SET_DECIMAL}")


def _cast(cells: Any, kind: Any) -> Any:
    """Return the cells as another Arrow type, or None if one of them is not of that type."""
    try:
        cells[:16].cast(kind)  # a few cells first, as Arrow is slow to give up on a long column
        return cells.cast(kind)
    except pa.ArrowInvalid:
        return None


def _refuse_non_numeric(cells: Any, bad: Array, title: str, locator: RowLocator) -> NoReturn:
    stripped = as_coded(cells).relabel(lambda cell: cell.strip() or None)
    column = Column(stripped, title, locator, from_text=True)
    first = column.at(int(np.argmax(bad)))
    if first is None:
        column.require_complete()  # raises the error for an empty cell
    has_marks = re.fullmatch(r"[\d.,+-]+", first) and re.search(r"\d[.,]\d", first)
    remedy = _SET_DECIMAL if has_marks else "Each must be a plain, finite number."
    column.refuse(bad, "non-numeric cell", remedy)
