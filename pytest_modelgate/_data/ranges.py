"""Turns a column into the slices that a gate's ``search`` tries, with numbers cut into ranges."""

from __future__ import annotations

from itertools import pairwise
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from .._spec.labels import marks_missing
from .coded import Array, Coded
from .column import Column, is_missing

MOST_VALUES = 20  # a numeric column with more distinct values is cut into ranges
_RANGE_COUNT = 5
_FLOAT_DIGITS = 17  # significant digits, which spell any float exactly
# A search crosses each column with many others, so its slices are worked out only once.
_CACHE: WeakKeyDictionary[Column, Coded] = WeakKeyDictionary()


def search_slices(column: Column) -> Coded:
    """Return each row's slice: its own value or, among many distinct numbers, its range."""
    if column not in _CACHE:
        limit = MOST_VALUES + 1 if _has_missing(column) else MOST_VALUES  # "missing" is not counted
        numbers = _numbers(column) if column.has_more_values_than(limit) else None
        coded = column.keys.without_unused() if numbers is None else _ranges(numbers)
        smallest_type = np.min_scalar_type(len(coded.values))
        _CACHE[column] = Coded(coded.codes.astype(smallest_type), coded.values)
    return _CACHE[column]


def _has_missing(column: Column) -> bool:
    data = column.data
    if isinstance(data, Coded):
        return any(map(is_missing, data.values))
    return data.dtype.kind == "f" and bool(np.isnan(data).any())


def _numbers(column: Column) -> Array | None:
    """Return a column as numbers with NaN for a missing one, or None if it is not numeric.

    Text from a file is parsed too, since a number such as 1.10 stays text there.
    """
    if not isinstance(column.data, Coded):
        return column.data
    if not column.from_text and any(isinstance(value, str) for value in column.data.values):
        return None

    def number(value: Any) -> float:
        return np.nan if is_missing(value) or marks_missing(value) else float(value)

    try:
        return column.data.lookup(number, np.float64)
    except (TypeError, ValueError):
        return None


def _ranges(numbers: Array) -> Coded:
    """Return each number's range by name, such as "20 to under 35". The edges are rounded quintiles.

    ``numbers`` must have at least two distinct values besides NaN.
    """
    is_nan = np.isnan(numbers)
    known = np.sort(numbers[~is_nan])
    edges = known[np.arange(1, _RANGE_COUNT) * len(known) // _RANGE_COUNT]
    # Where the least value is common, as 0 often is, an edge may equal it, and no row would be under that
    # edge. Such an edge moves up to the next value, which gives the least value a range of its own.
    second_least = known[np.searchsorted(known, known[0], "right")]
    edges = np.unique(np.maximum(edges, second_least)).astype(float)
    # Rows are cut at the rounded edges, so that a range's name is both short and exact. Take the fewest
    # digits that keep the edges apart, and move none of them past more than a hundredth of the rows.
    for digits in range(2, _FLOAT_DIGITS + 1):
        rounded = np.array([float(f"{edge:.{digits}g}") for edge in edges])
        rows_passed = np.abs(np.searchsorted(known, rounded) - np.searchsorted(known, edges))
        are_apart = len(set(rounded)) == len(edges)
        if are_apart and rows_passed.max() <= len(known) / 100:
            break
    # Fewer than 15 digits would turn plain numbers into powers of ten.
    names = [f"{edge:,.{max(digits, 15)}g}" for edge in rounded]
    codes = np.zeros(len(numbers), np.uint8)  # a row's code is how many edges are at or below its number
    for edge in rounded:
        codes += numbers >= edge
    codes[is_nan] = len(rounded) + 1  # the code after the last range's, which stands for None
    between = (f"{low} to under {high}" for low, high in pairwise(names))
    return Coded(codes, [f"under {names[0]}", *between, f"{names[-1]} or more", None]).without_unused()
