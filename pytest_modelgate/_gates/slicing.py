"""Which of a check's columns are worth slicing by, for suggested gates and for the audit."""

from __future__ import annotations

import numpy as np

from .._data.coded import Array
from .._data.column import Column
from .._data.ranges import MOST_VALUES

FEWEST_ROWS = 5  # a rule of thumb: in a smaller slice or class, even a total loss is seldom proven
MOST_SLICES = 1000  # of one column
_MOST_NUMBERED = 100  # whole numbers with more distinct values are taken as amounts, and not as names


def are_worth_gating(rows_by_slice: Array) -> bool:
    """Return whether a column's slices are several, not too many, and mostly large enough to prove a loss.

    A column of ids, addresses or free text is not.
    """
    in_large_slices = rows_by_slice[rows_by_slice >= FEWEST_ROWS].sum()
    return 1 < len(rows_by_slice) <= MOST_SLICES and bool(in_large_slices >= rows_by_slice.sum() / 2)


def may_be_integer_labels(column: Column) -> bool:
    """Return whether a column's whole numbers may be names, such as shop numbers, and not amounts.

    It is true only where a search would cut them into ranges, and so could not single out one shop.
    """
    if not column.has_more_values_than(MOST_VALUES) or column.has_more_values_than(_MOST_NUMBERED):
        return False
    keys = column.keys.without_unused()
    are_whole = all(key is None or type(key) is int for key in keys.values)  # None is a missing cell
    return are_whole and are_worth_gating(np.bincount(keys.codes))
