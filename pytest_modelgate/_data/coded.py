"""Dictionary encoding: a column as integer codes into its distinct values, like a pandas Categorical."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

CHUNK = 16_384  # rows whose intermediate results fit the processor's cache
# These choose between ways to encode a column, and were set for speed.
_SMALL_RANGE = 2048  # integers in a narrower range serve as their own codes
_FEW_ROWS = 20_000  # fewer are encoded with a dict, which spares the import of pandas
_FEW_VALUES = 2048  # with more, the first rows are unlikely to hold every value
_SAMPLE_ROWS = 1024  # how many rows are read to guess the distinct values
_FEW_OBJECTS = 32  # encoding by identity takes a pass for each distinct object

_SAFE_IN_INT64 = 2**62  # whole numbers below this are clear of overflowing


@dataclass(frozen=True)
class Coded:
    """A dictionary-encoded column, whose row ``i`` holds ``values[codes[i]]``. A value may be unused."""

    codes: Array
    values: Sequence[Any]

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Array | slice) -> Coded:
        return Coded(self.codes[rows], self.values)

    def lookup(self, function: Callable[[Any], Any], dtype: Any) -> Array:
        """Return ``function`` of each row's value as an array [row], calling it once for each value."""
        table = np.fromiter(map(function, self.values), dtype, len(self.values))
        return table.take(self.codes)

    def relabel(self, function: Callable[[Any], Any]) -> Coded:
        """Return the column with ``function`` applied to its values, merging those that become equal."""
        values = list(map(function, self.values))
        if len(set(values)) == len(values):
            return Coded(self.codes, values)
        merged = _encode_objects(values)
        return Coded(merged.codes[self.codes], merged.values)

    def sorted(self) -> Coded:
        """Return the same rows, with the values in order."""
        order = sorted(range(len(self.values)), key=self.values.__getitem__)
        new_code_of_old = np.argsort(order).astype(np.min_scalar_type(len(order)))
        return Coded(new_code_of_old.take(self.codes), [self.values[code] for code in order])

    def without_unused(self) -> Coded:
        """Return the column without the values that no row holds."""
        if len(self.values) <= _FEW_VALUES and len(self):
            # As a shortcut, look for every value in the first rows. With 32 rows for each value, evenly used
            # values are all but sure to appear.
            head = self.codes[: max(_SAMPLE_ROWS, 32 * len(self.values))]
            if np.bincount(head, minlength=len(self.values)).all():
                return self
        codes, kept = rank_keys(self.codes, len(self.values))
        return Coded(codes, [self.values[code] for code in kept.tolist()])


def constant(value: Any, rows: int) -> Coded:
    """Return a column that has this value in every row. Its codes take no memory, and are read-only."""
    return Coded(np.broadcast_to(np.uint8(0), rows), [value])


def encode(values: Array) -> Coded:
    """Return a non-empty array [row] as codes. Raises TypeError for values that cannot be hashed.

    Booleans, and whole numbers that lie close together, get their whole range as values, used or not.
    Floats that are all whole become integers. The codes may be the array itself, with no copy.
    """
    if not values.dtype.isnative:  # as from a FITS or netCDF file. pandas refuses such arrays
        values = values.astype(values.dtype.newbyteorder("="))
    kind = values.dtype.kind
    if kind == "b":
        return Coded(values.view(np.uint8), [False, True])
    if kind == "f" and (whole := as_integers(values)) is not None:
        return encode(whole)
    if kind in "iu":
        # Seen as unsigned, a negative number is above its type's maximum. So one pass settles the common
        # case, in which all numbers are small and none is negative.
        unsigned_top = int(values.view(f"u{values.itemsize}").max())
        can_index_arrays = np.can_cast(values.dtype, np.intp)  # uint64 cannot
        if unsigned_top < min(_SMALL_RANGE, np.iinfo(values.dtype).max) and can_index_arrays:
            return Coded(values, range(unsigned_top + 1))
        low, top = int(values.min()), int(values.max())
        if top - low < _SMALL_RANGE and max(top, -low) < _SAFE_IN_INT64:
            return Coded(np.subtract(values, low, dtype=np.int64, casting="unsafe"), range(low, top + 1))
    if len(values) < _FEW_ROWS:
        return _encode_objects(values.tolist())
    if kind == "O":
        coded = _encode_by_identity(values)
        return _encode_objects(values.tolist()) if coded is None else coded
    if kind == "U" and (coded := _encode_by_one_character(values)) is not None:
        return coded
    import pandas as pd

    return from_factorized(*pd.factorize(values))


def _encode_by_identity(objects: Array) -> Coded | None:
    """Encode objects by their addresses, or return None if they are many or a sample misses one.

    A column of labels mostly repeats a few objects, and comparing addresses needs no hashing.
    """
    addresses = np.frombuffer(objects.tobytes(), np.intp)
    step = len(objects) // _SAMPLE_ROWS + 1
    known, first = np.unique(addresses[::step], return_index=True)
    if len(known) > _FEW_OBJECTS:
        return None
    # A row's code is its address's position in the sorted `known`: how many of known[1:] are at or below it.
    codes = np.zeros(len(objects), np.uint8)
    for address in known[1:]:
        codes += (addresses >= address).view(np.uint8)
    if not np.array_equal(known.take(codes), addresses):
        return None
    return Coded(codes, objects[::step][first].tolist()).relabel(lambda value: value)  # merges equal objects


def _encode_by_one_character(texts: Array) -> Coded | None:
    """Encode fixed-width text by the one character that tells its labels apart, or return None.

    The labels are guessed from a sample and then checked on all rows. No Python string is made for a row.
    """
    labels = np.unique(texts[:: len(texts) // _SAMPLE_ROWS + 1])
    label_characters, row_characters = _code_points(labels), _code_points(texts)

    # Only a character's lowest byte is used, so that a table of 256 entries maps it to a code.
    for position, low_bytes in enumerate(label_characters.T.astype(np.uint8)):
        tells_labels_apart = len(set(low_bytes.tolist())) == len(labels)
        if not tells_labels_apart:
            continue
        code_of_byte = np.zeros(256, np.uint8)
        code_of_byte[low_bytes] = np.arange(len(labels))
        codes = code_of_byte.take(row_characters[:, position].astype(np.uint8))

        # The sample may have missed a label, so every row must equal the label that it was given.
        for start in range(0, len(texts), CHUNK):
            chunk = slice(start, start + CHUNK)
            if not np.array_equal(label_characters.take(codes[chunk], axis=0), row_characters[chunk]):
                return None
        return Coded(codes, labels.tolist())
    return None


def _code_points(texts: Array) -> Array:
    """Return fixed-width text as numbers [row, character]."""
    return np.ascontiguousarray(texts).view(np.uint32).reshape(len(texts), -1)


def from_factorized(codes: Array, uniques: Any) -> Coded:
    """Return the result of ``pandas.factorize`` as a column. Its code -1 becomes the value None."""
    values = uniques.tolist()
    if len(codes) and codes.min() < 0:
        return Coded(np.where(codes < 0, len(values), codes), [*values, None])
    return Coded(codes, values)


def is_finite(numbers: Array) -> bool:
    """Return whether an array of up to two dimensions has no NaN or infinity."""
    if numbers.dtype.kind != "f":
        return True
    with np.errstate(all="ignore"):
        # A sum takes no memory, and a finite one settles it. But finite numbers can overflow a sum.
        # einsum adds faster than `sum`, and its rounding does not matter here.
        sum_of_all_axes = "ij"[: numbers.ndim] + "->"
        total = np.einsum(sum_of_all_axes, numbers)
        return bool(np.isfinite(total) or np.isfinite(numbers).all())


def as_integers(values: Array) -> Array | None:
    """Return floats as int64, or None unless all are whole."""
    with np.errstate(invalid="ignore"):
        whole = values.astype(np.int64)
    return whole if np.array_equal(whole, values) else None


def _encode_objects(values: list[Any]) -> Coded:
    """Return hashable values as codes, numbered in order of first appearance."""
    index: dict[Any, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(index.__getitem__, values), np.intp, len(values))
    return Coded(codes, list(index))


def concatenate(parts: Sequence[Coded]) -> Coded:
    """Return the parts' rows one after another, with one list of values."""
    index: dict[Any, int] = {}
    # For each part, the joint code of each of its own values.
    tables = [[index.setdefault(value, len(index)) for value in part.values] for part in parts]
    dtype = np.min_scalar_type(len(index))
    codes = [np.array(table, dtype).take(part.codes) for table, part in zip(tables, parts, strict=True)]
    return Coded(np.concatenate(codes), list(index))


def rank_keys(keys: Array, span: int) -> tuple[Array, Array]:
    """Return each row's rank among the distinct keys, and those keys in order. Keys are below ``span``."""
    # A table of all possible keys spares a sort, unless it is far longer than the keys.
    if span > max(1024, 4 * len(keys)):
        kept, ranks = np.unique(keys, return_inverse=True)
        return ranks, kept
    seen = np.zeros(span, bool)
    seen[keys] = True
    return (np.cumsum(seen) - 1)[keys], np.flatnonzero(seen)


def cross_codes(columns: Sequence[Coded]) -> tuple[Array, Array]:
    """Number the combinations of the columns' codes that occur, in sorted order.

    Return each row's number as [row], and the position of one row of each combination as [number].
    """
    # A row's key has one digit for each column, in a base that is that column's number of values.
    keys, span = columns[0].codes.astype(np.int64), len(columns[0].values)
    for column in columns[1:]:
        if span * len(column.values) >= _SAFE_IN_INT64:  # make room: drop the keys that no row has
            keys, kept = rank_keys(keys, span)
            span = len(kept)
        keys = keys * len(column.values) + column.codes
        span *= len(column.values)
    numbers, kept = rank_keys(keys, span)
    example = np.empty(len(kept), np.intp)
    example[numbers] = np.arange(len(numbers))  # rows with one number overwrite each other, and any will do
    return numbers, example


def rows_by_code(codes: Array, span: int) -> list[tuple[int, Array]]:
    """Return each code that occurs, with the positions of its rows. Codes are below ``span``."""
    # NumPy sorts 16-bit keys by radix, in linear time.
    order = np.argsort(codes.astype(np.uint16) if span <= 2**16 else codes, kind="stable")
    counts = np.bincount(codes)
    ends = np.cumsum(counts).tolist()
    return [(code, order[ends[code] - counts[code] : ends[code]]) for code in np.flatnonzero(counts).tolist()]
