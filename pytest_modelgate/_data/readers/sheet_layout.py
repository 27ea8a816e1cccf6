"""The lines of a CSV file or a sheet that are not rows of data: a title, the header, and empty rows."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import dropwhile
from typing import NamedTuple

from ..._common.errors import InputError
from ..._spec.labels import marks_missing
from .data_file import DataFile, folded

HEADER_LINES = 100  # how many lines are searched for the header
_MAX_SPACERS = 10  # so many empty rows, or this share of all rows, may be there to set others apart
_MAX_SPACER_SHARE = 1 / 20
_MOST_WORDS_IN_NAME = 3  # a longer cell is taken for a row's text, and not for a column's name
_NUMBER = re.compile(r"^[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?$")
_ANY_NUMBER = "0"  # stands for every number, where only a cell's kind matters


class Header(NamedTuple):
    """The line that names the columns."""

    cells: list[str]
    line: int  # counted from 1, so it is also the index of the line below
    sep: str
    positions: dict[str, int]  # where each wanted column is in `cells`


def find_header(
    cells_at: Callable[[int, str], list[str]], lines: int, separators: str, file: DataFile
) -> Header:
    """Return the first line that names every required column, or refuse the one that comes nearest.

    Each character of ``separators`` is one to try.
    ``cells_at(index, sep)`` gives the cells of one of the first ``lines`` lines, if ``sep`` separates them.
    """
    required = set(map(folded, file.required))
    best = _nearest_line(cells_at, lines, separators, required)
    if best is None:
        raise InputError(f"{file.name} is empty. Check the job that wrote it.")

    def first_rows() -> list[list[str]]:
        return [cells_at(index, best.sep) for index in range(lines)]

    # Choose the names that an error about a missing column may list, which must never be a row's text.
    # A line that names every required column is surely the header. Any other may be a row of data.
    if required and best.named == len(required):
        known_names = best.cells
    elif best.named:  # if there is a header, it is likely this line
        known_names = _names_in(first_rows()[best.line - 1 :])
    else:  # `best` is only the fullest line, which gives the table's width
        known_names = _names_in(_from_first_full_row(first_rows(), len(best.cells)))
    header = Header(best.cells, best.line, best.sep, file.find_columns(best.cells, best.line, known_names))
    if header.line > 1:
        _check_title(first_rows(), header, file)
    return header


class _Line(NamedTuple):
    """A line that may be the header, split at one separator."""

    cells: list[str]
    line: int
    sep: str
    named: int  # how many of the required columns it names

    @property
    def fit(self) -> tuple[int, int]:
        """What makes a likelier header: more of the required names, and then more cells that are filled."""
        return self.named, sum(map(bool, self.cells))


def _nearest_line(
    cells_at: Callable[[int, str], list[str]], lines: int, separators: str, required: set[str]
) -> _Line | None:
    """Return the first line that fits best as a header, or None if no line has cells."""
    best = None
    for index in range(lines):
        for sep in separators:
            cells = cells_at(index, sep)
            line = _Line(cells, index + 1, sep, named=len(required.intersection(map(folded, cells))))
            if cells and (best is None or line.fit > best.fit):
                best = line
        if best and best.named == len(required):
            break
    return best


def _from_first_full_row(rows: list[list[str]], width: int) -> list[list[str]]:
    """Return the rows without any title above them."""

    def is_title(row: list[str]) -> bool:
        # A header may have one empty cell, above an index column.
        return len(row) != width or sum(map(bool, row)) < width - 1

    return list(dropwhile(is_title, rows))


def _names_in(rows: list[list[str]]) -> list[str]:
    """Return the first row's cells if they are clearly names of columns, and else none.

    An error lists them, and would otherwise quote the first row of a file that has no header.
    """
    if not rows:
        return []
    first = [cell.strip() for cell in rows[0]]
    names = [name for name in first if name]
    body = [[cell.strip() for cell in row] for row in rows[1:] if len(row) == len(first)]
    cells_below = {cell for row in body for cell in row}
    for name in names:
        is_a_value = name in cells_below or _NUMBER.match(name) or marks_missing(name)
        if is_a_value or names.count(name) > 1 or len(name.split()) > _MOST_WORDS_IN_NAME:
            return []
    # Nothing speaks against a header. One column must also speak for it, with cells of another kind.
    are_single_words = all(len(name.split()) == 1 for name in names)
    for position, name in enumerate(first):
        cells = [row[position] for row in body if row[position]]
        are_numbers = all(map(_NUMBER.match, cells))
        # Classes repeat: on average, each value stands about twice or more.
        are_classes = len(cells) > 2 and 2 * len(set(cells)) <= len(cells) + 1
        most_have_spaces = 2 * sum(" " in cell for cell in cells) > len(cells)
        are_sentences = are_single_words and most_have_spaces
        if name and cells and (are_numbers or are_classes or are_sentences):
            return names
    return []


def _check_title(rows: list[list[str]], header: Header, file: DataFile) -> None:
    """Refuse a row of data above the header, as in a file that was sorted, since those lines are skipped."""

    def required_cells(row: list[str]) -> set[tuple[int, str]]:
        """Return (position, text) for each required column. Every number is ``_ANY_NUMBER``."""
        if len(row) != len(header.cells):
            return set()
        positions = [header.positions[name] for name in file.required]
        return {(position, _NUMBER.sub(_ANY_NUMBER, row[position].strip())) for position in positions}

    def kinds(cells: set[tuple[int, str]]) -> set[tuple[int, bool]]:
        """Return (position, whether it holds a number) for each cell."""
        return {(position, text == _ANY_NUMBER) for position, text in cells}

    below = set().union(*map(required_cells, rows[header.line :]))
    # A line above the header is suspect only if it has the header's width, and every required cell.
    above = enumerate(map(required_cells, rows[: header.line - 1]), 1)
    suspects = {line: cells for line, cells in above if cells and all(text for _, text in cells)}
    # Rows repeat their labels, and their numbers all look alike. A title's words stand once.
    counts = Counter(text for cells in (below, *suspects.values()) for _, text in cells)
    for line, cells in suspects.items():
        repeats_a_text = any(counts[text] > 1 for _, text in cells)
        is_like_a_row = kinds(cells) <= kinds(below) and repeats_a_text
        is_header_last = not below  # no row stands under it, so the rows can only be above
        if is_header_last or is_like_a_row:
            raise InputError(
                f"{file.name}:{line}: this looks like a row, but the header is on line {header.line}. "
                "Move the header above the rows."
            )


class EmptyRowCheck:
    """Tells empty rows that only space out a table from examples whose every cell is missing.

    The reader skips empty rows, so failed examples would silently drop out of the metrics. It reports every
    row here, and calls ``finish`` after the last.
    """

    def __init__(self, header: Header, file: DataFile) -> None:
        self._file, self._width = file, len(header.cells)
        # Line numbers: of rows whose cells are all empty, and of blank lines in a file of one column.
        self._empty: list[int] = []
        self._blank: list[int] = []
        self._filled_rows = self._last_filled = 0

    def add_empty(self, line: int, *, is_blank_line: bool = False) -> None:
        """Note an empty row. A blank line has not even separators, unlike ",,"."""
        if not is_blank_line:
            self._empty.append(line)
        elif self._width == 1:  # only then can a line with no separator be a row
            self._blank.append(line)

    def add_filled(self, lines: Sequence[int]) -> None:
        """Count rows that are not empty, given their line numbers: at least one, in rising order."""
        self._filled_rows += len(lines)
        self._last_filled = lines[-1]

    def finish(self) -> None:
        """Refuse the empty rows, if they may be examples that failed."""
        # The empty rows that have a filled one somewhere below them.
        gaps = sorted(line for line in self._empty + self._blank if line < self._last_filled)
        rows = self._filled_rows + len(gaps)
        remedy = "No row is dropped for you: mend it or, if it is no example, remove it."
        # Columns of these two types are taken as written, so an empty cell of theirs is not a missing value.
        cell_types = set(self._file.required.values()) - {"text", "shown"}
        has_only_values = cell_types == {"value"}
        if has_only_values:
            # With no truth or id beside the values, even one gap may be an example that failed.
            # Empty rows at the end are a spreadsheet's padding, unless the file has only these columns.
            has_no_other_column = self._width == len(self._file.required)
            failed = gaps or (self._empty if has_no_other_column else [])
            if failed:
                where = f"{self._file.name}:{failed[0]}"
                raise InputError(f"{where}: this row is empty, so its values are missing. {remedy}")
        if len(gaps) > max(_MAX_SPACERS, _MAX_SPACER_SHARE * rows):
            raise InputError(
                f"{self._file.name}:{gaps[0]}: this row is empty, as are {len(gaps):,} of {rows:,} rows, "
                f"so it may be an example that failed. {remedy}"
            )
