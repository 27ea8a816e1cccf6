"""64-bit hashes of ids and other values.

Use ``stable_digests`` for what a baseline stores. The ``hash_`` functions work on whole arrays, and agree
between processes, but may change with a release of this package or of pandas.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .coded import CHUNK, Array


def stable_digests(values: Any, key: Callable[[Any], Any]) -> Array:
    """Return the BLAKE2b digest of ``str(key(value))`` for each value, as uint64.

    Baselines store these, so the method can never change.
    """
    digests = np.empty(len(values), "<u8")
    for start in range(0, len(values), CHUNK):
        chunk = values[start : start + CHUNK]
        keys = map(key, chunk.tolist() if isinstance(chunk, np.ndarray) else chunk)
        texts = (str(name).encode(errors="surrogatepass") for name in keys)  # allows half an emoji
        joined = b"".join([hashlib.blake2b(text, digest_size=8).digest() for text in texts])
        digests[start : start + CHUNK] = np.frombuffer(joined, "<u8")
    return digests


def hash_numbers(numbers: Array) -> Array:
    """Return a uint64 for each number, by the finaliser of SplitMix64. 1.0 has the hash of 1."""
    if numbers.dtype.kind == "f":
        wide = numbers.astype(np.float64)
        with np.errstate(invalid="ignore"):
            whole = wide.astype(np.int64)
        # A whole float is hashed as that integer, and any other by its bits.
        numbers = np.where(whole == wide, whole, wide.view(np.int64))
    bits: Array = numbers.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)]:
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    bits ^= bits >> np.uint64(31)
    return bits


def hash_keys(values: Sequence[Any], key: Callable[[Any], Any]) -> Array:
    """Return a uint64 for each ``key(value)``: by ``hash_numbers`` for a number, and else by its text.

    A range or a sequence of only texts skips ``key``, which must leave integers and texts as they are.
    A range must have a step of 1.
    """
    if isinstance(values, range):
        return hash_numbers(np.arange(values.start, values.stop))
    if set(map(type, values)) == {str}:
        return _hash_texts(values)
    keys = list(map(key, values))
    bits = _hash_texts(list(map(str, keys)))
    # The numbers' hashes are now replaced. A number must hash as it does in an array, since another batch
    # may hold the same column that way.
    # Each entry: a Python type, and the array type that holds its numbers from `low` up to `high`.
    kinds = [
        (int, np.int64, -(2**63), 2**63),
        (int, np.uint64, 2**63, 2**64),
        (float, float, -(2**63), 2**63),
    ]
    for kind, dtype, low, high in kinds:
        rows = [row for row in range(len(keys)) if isinstance(keys[row], kind) and low <= keys[row] < high]
        bits[rows] = hash_numbers(np.array([keys[row] for row in rows], dtype))
    return bits


def _hash_texts(texts: Sequence[str]) -> Array:
    from pandas.util import hash_array

    try:
        bits: Array = hash_array(np.array(texts, object), categorize=False)
    except UnicodeEncodeError:  # half of an emoji, which UTF-8 cannot hold
        return _hash_texts([text.encode(errors="backslashreplace").decode() for text in texts])
    return bits
