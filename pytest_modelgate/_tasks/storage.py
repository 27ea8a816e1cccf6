"""The forms in which tasks store labels and numbers, and their digests.

These recipes can never change, as committed baselines hold their results and would no longer match.
"""

from __future__ import annotations

import hashlib
from typing import Any

import numpy as np

from .._data.coded import Array, Coded
from .._spec.labels import Label, label_order

LEVELS = 2**24  # the level that `as_levels` gives to the largest value


def array_digest(text: str, values: Array) -> str:
    """Return the SHA-256 of a text followed by an array's bytes, in hex."""
    return hashlib.sha256(text.encode() + values.tobytes()).hexdigest()


def as_levels(values: Array) -> Array:
    """Return each value's share of the largest, rounded to a whole number from 0 to ``LEVELS``.

    Weights and a numeric truth are digested in this form, which is coarse enough for another machine's last
    digit to make no difference. No value may be negative.
    """
    largest = values.max() or 1.0  # values that are all 0 stay 0
    levels: Array = np.rint(values / largest * LEVELS).astype("<u4")
    return levels


def in_label_order(coded: Coded) -> tuple[list[Label], Array]:
    """Return the labels that occur, sorted and with True as 1, and each row's code into that list.

    The result is thus the same in whatever order the labels first came, and for booleans as for 0 and 1.
    """
    used = coded.without_unused()
    labels = sorted(
        (int(label) if isinstance(label, bool) else label for label in used.values), key=label_order
    )
    codes = {label: code for code, label in enumerate(labels)}
    return labels, used.lookup(codes.__getitem__, np.min_scalar_type(len(labels)))


def narrowest(numbers: Any) -> Array:
    """Return the numbers in float32 if that loses nothing, and else in float64."""
    exact = np.asarray(np.asarray(numbers, np.float64) + 0.0)  # adding 0 turns -0 into 0
    with np.errstate(over="ignore"):
        narrow = exact.astype(np.float32)
    return narrow if np.array_equal(narrow, exact) else exact
