"""The rows of a file that ``where`` selects."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._common.errors import InputError
from ..._common.text import nearest, slice_name
from ..._spec.labels import Label, LabelIndex, normalize_unicode
from ..._spec.model import Where, allowed_values
from ..coded import Array, Coded
from ..column import Column
from .data_file import FileTable, folded
from .location import Location

# The search for what a typo stands for compares at most this many pairs of a listed value and a table's.
_MOST_COMPARISONS = 2000
# A gate's own `where` drops no row from the check, so it refuses no cell: a doubtful one is another slice.
_REMEDY = (
    "No row is dropped on a guess: mend it, list its value in where (null for a missing one) "
    "to read it, or move where to the gates."
)


class _Match(NamedTuple):
    """How one column's cells compare with the values that ``where`` lists for it."""

    positions: Array  # [row]: the cell's position among those values, or -1
    # [row]: the cell matches no value, but is missing, or differs from one only in what `folded` ignores.
    is_doubtful: Array


class _Condition:
    """One column of ``where``, and which of its listed values have been found."""

    def __init__(self, name: str, wanted: object) -> None:
        self.name, self.values = name, allowed_values(wanted)
        self._index, self._folded = LabelIndex(self.values), set(map(folded, self.values))
        # These three hold positions in `values`, and grow with each table.
        self.in_any_row: set[int] = set()
        self.in_selected_row: set[int] = set()
        self.near_misses: dict[int, str] = {}  # the file and line of a cell that is spelt nearly alike

    def match(self, column: Column) -> _Match:
        """Compare a table's column with the listed values, and note which of them it has."""
        keys = column.keys.without_unused().relabel(_tidied)
        found = [self._index.find(key) for key in keys.values]
        self.in_any_row.update(position for position in found if position is not None)
        self._note_near_misses(keys, column)
        positions = np.array([-1 if position is None else position for position in found])[keys.codes]
        is_missing_or_alike = keys.lookup(lambda key: key is None or folded(key) in self._folded, bool)
        return _Match(positions, is_doubtful=is_missing_or_alike & (positions < 0))

    def _note_near_misses(self, keys: Coded, column: Column) -> None:
        """Note a cell that is spelt nearly like each value not yet found, for the hint in an error."""
        searched = keys.values[: _MOST_COMPARISONS // len(self.values)]
        texts = [key for key in searched if isinstance(key, str)]
        for position, value in enumerate(self.values):
            if position in self.in_any_row or position in self.near_misses:
                continue
            if (near := nearest(value, texts, min_similarity=0.6)) is not None:
                row = int(np.argmax(keys.codes == keys.values.index(near)))
                self.near_misses[position] = column.locator.describe(row)


class RowFilter:
    """Applies ``where`` to each table, and at the end refuses a value that selected no row."""

    def __init__(self, where: Where) -> None:
        self._conditions = [_Condition(name, wanted) for name, wanted in where]

    def apply(self, table: FileTable) -> FileTable:
        """Return the rows that match. Refuse one that fails only for a missing value or for letter case."""
        if not self._conditions:
            return table
        columns = [
            table.column(each.name, "key", table.title(each.name, "where")) for each in self._conditions
        ]
        matches = [each.match(column) for each, column in zip(self._conditions, columns, strict=True)]
        # A doubtful cell matters only in a row that the other columns would let through.
        may_match = np.all([(match.positions >= 0) | match.is_doubtful for match in matches], axis=0)
        for condition, column, match in zip(self._conditions, columns, matches, strict=True):
            is_refused = match.is_doubtful & may_match
            if is_refused.any():
                column.refuse(is_refused, "missing or doubtful value", _REMEDY)
            condition.in_selected_row.update(np.unique(match.positions[may_match]).tolist())
        # No doubtful row was among them, so the rows that may match do match.
        return table.take(np.flatnonzero(may_match))

    def finish(self, location: Location) -> None:
        """Refuse a listed value that no selected row has, as its rows would be missing unnoticed."""
        unused = [
            (condition, position)
            for condition in self._conditions
            for position in range(len(condition.values))
            if position not in condition.in_selected_row
        ]
        if not unused:
            return
        # A value that stands nowhere also leaves the other columns' values unused, so it is the cause.
        in_no_row = [(each, position) for each, position in unused if position not in each.in_any_row]
        condition, position = (in_no_row or unused)[0]
        wanted = slice_name({condition.name: condition.values[position]})
        if position in condition.in_any_row:
            raise InputError(
                f"no row of {location} has {wanted} together with the rest of where. Correct or remove it."
            )
        near_miss = condition.near_misses.get(position)
        hint = f" The value at {near_miss} is spelt nearly alike." if near_miss else ""
        raise InputError(f"no row of {location} has {wanted}, which where lists. Correct or remove it.{hint}")


def _tidied(key: Label) -> Label:
    """Return text as a CSV file would give it: without outer spaces, and None if that leaves nothing."""
    return (normalize_unicode(key.strip()) or None) if isinstance(key, str) else key
