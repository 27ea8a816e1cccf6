"""``RowArray``: numbers for each row, as tasks compute them and baselines store them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._spec.labels import Label
from .coded import Array, Coded, concatenate


@dataclass(frozen=True, eq=False)
class RowArray:
    """An array [row, ...], or a ragged one whose rows have different numbers of entries.

    If it is ragged, ``numbers`` is [entry, ...], with the entries of one row after those of another, and
    ``lengths`` is [row]: how many entries each row has.
    """

    numbers: Array  # with no dimension, it is one number for all rows, as a baseline stores a scalar value
    lengths: Array | None = None
    labels: tuple[Label, ...] | None = None  # if set, the numbers are codes of these, and it has no `columns`
    columns: tuple[Label, ...] | None = None  # the class or name of each column

    def __len__(self) -> int:
        return len(self.numbers if self.lengths is None else self.lengths)

    def __getitem__(self, rows: Array | slice) -> RowArray:
        if self.lengths is None:
            return replace(self, numbers=self.numbers[rows]) if self.numbers.ndim else self
        lengths = self.lengths[rows]
        # Each row's entries move together, from where the row starts here to where it starts in the result.
        new_starts = np.cumsum(lengths, dtype=np.int64) - lengths
        shifts = self.starts[rows] - new_starts
        entries = np.arange(lengths.sum(dtype=np.int64)) + np.repeat(shifts, lengths)
        return replace(self, numbers=self.numbers[entries], lengths=lengths)

    @cached_property
    def starts(self) -> Array:
        """The position of each row's first entry."""
        assert self.lengths is not None
        return np.asarray(np.cumsum(self.lengths, dtype=np.int64) - self.lengths)

    @cached_property
    def row_of_entry(self) -> Array:
        """The row that each entry belongs to."""
        assert self.lengths is not None
        return np.repeat(np.arange(len(self)), self.lengths)

    @classmethod
    def joined(cls, parts: Sequence[RowArray]) -> RowArray:
        """Return the parts' rows one after another."""
        first = parts[0]
        lengths = None if first.lengths is None else np.concatenate([part.lengths for part in parts])
        if first.labels is None:
            return replace(first, numbers=np.concatenate([part.numbers for part in parts]), lengths=lengths)
        coded = concatenate([Coded(part.numbers, part.labels or ()) for part in parts])
        return cls(coded.codes, lengths, tuple(coded.values))

    def matches(self, old: RowArray, rounding_limit: float = math.inf) -> bool:
        """Return whether it holds what the old one does, but for rounding.

        A number may move by a tiny share of itself, and by ``rounding_limit`` at most. Labels must be equal,
        though their codes may differ.
        """
        if self.columns != old.columns or self.numbers.shape != old.numbers.shape:
            return False
        if not np.array_equal(self.lengths, old.lengths):  # type: ignore[arg-type]  # None equals None
            return False
        if self.labels is None and old.labels is None:
            return bool(are_same(self.numbers, old.numbers, rounding_limit).all())
        if self.labels is None or old.labels is None:
            return False
        old_codes = {label: code for code, label in enumerate(old.labels)}
        as_old = Coded(self.numbers, self.labels).lookup(lambda label: old_codes.get(label, -1), np.int32)
        return np.array_equal(as_old, old.numbers)


_ROUNDING = 1e-6  # another machine or library moves a prediction by about this share of it
_SHARE_OF_RANGE = 1e-4  # a larger move than this share of the scores' range is never put down to rounding


def score_rounding_limit(scores: Array) -> float:
    """Return the largest difference between two scores that may count as rounding.

    A share of each score is not enough: where all lie close to 1, it would hide a change in their order.
    """
    sample = scores[:: len(scores) // 1000 + 1].astype(np.float64)  # at most 1,000 rows show the range
    with np.errstate(over="ignore"):
        return _SHARE_OF_RANGE * float(np.ptp(sample)) if sample.size else 0.0


def are_same(new: Array, old: Array, limit: float = math.inf) -> Array:
    """Return which numbers differ by no more than rounding does, and by no more than ``limit``."""
    has_floats = new.dtype.kind == "f" or old.dtype.kind == "f"
    if not has_floats:
        return np.asarray(new == old)
    with np.errstate(all="ignore"):
        float_type = np.promote_types(np.result_type(new, old), np.float32)
        gap = np.abs(np.subtract(new, old, dtype=float_type))
        allowed = np.minimum(np.abs(old) * float_type.type(_ROUNDING), limit)
        return np.asarray(gap <= allowed)
