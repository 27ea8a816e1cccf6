"""``assert_no_leakage``, which looks for test rows that are also in the training set."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime, timezone
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from .._api.arguments import checked_name
from .._common.errors import InputError
from .._common.text import counted, listed, quoted
from .._data.coded import Array, Coded, concatenate, encode
from .._data.column import Column, as_key, is_missing
from .._data.containers import EXACT_IN_FLOAT, count_rows, frame_columns, library, to_array
from .._data.nested import is_sparse
from .._gates.check import Check
from .._gates.results import GateResult, Result
from .._session.entry import public_function
from .._spec.parsers import whole_numbers

_MOST_EXAMPLES = 5


class _ColumnPair(NamedTuple):
    """The same column in the two tables."""

    train: Column
    test: Column


@public_function
def assert_no_leakage(train: Any, test: Any, *, max_shared: int = 0, model: str | None = None) -> Result:
    """Fail when more than ``max_shared`` test rows are also in train.

    Give one column of ids for each, or the feature rows: arrays, frames, sparse matrices or lists of text.
    """
    limit = whole_numbers(0).parse("max_shared", max_shared)
    pairs = _paired_columns(train, test)
    shared, test_rows = _shared_rows(pairs), len(pairs[0].test)
    gate = GateResult(
        name="leakage",
        metric="shared_rows",
        rule="max",
        limit=limit,
        slice=None,
        label=None,
        value=len(shared),
        low=None,
        high=None,
        unsure=False,
        outcome="passed" if len(shared) <= limit else "failed",
        message=_message(shared, test_rows, limit),
        _detail={"title": "rows shared with train", "is_count": True},
    )
    return Check(Result(gates=[gate], rows=test_rows, model=checked_name("model", model))).conclude()


def _message(shared: Array, test_rows: int, limit: int) -> str:
    """Return the verdict in words, with the first few of the shared rows' positions."""
    count = len(shared)
    message = (
        f"{count:,} of {counted(test_rows, 'test row')} {'is' if count == 1 else 'are'} also in train, "
        f"{'within' if count <= limit else 'more than'} the {limit:,} allowed"
    )
    if not count:
        return message
    first = "first " if count > _MOST_EXAMPLES else ""
    positions = listed(shared[:_MOST_EXAMPLES].tolist())
    return f"{message} ({first}at test {'row' if count == 1 else 'rows'} {positions}, counting from 0)"


def _paired_columns(train: Any, test: Any) -> list[_ColumnPair]:
    """Return each column of train with that of test. Two frames pair by name, and all else by position."""
    in_train, in_test = _columns(train, "train"), _columns(test, "test")
    # A sparse matrix is one column of whole rows by now, so its width must be compared here.
    if is_sparse(train) != is_sparse(test) or (is_sparse(train) and train.shape[1:] != test.shape[1:]):
        raise InputError("train and test must both be sparse, with the same columns, or both be dense.")
    are_frames = frame_columns(train) is not None and frame_columns(test) is not None
    are_single_columns = len(in_train) == len(in_test) == 1  # ids, whose column may be named differently
    if are_single_columns or not are_frames:
        in_train = dict(enumerate(in_train.values()))
        in_test = dict(enumerate(in_test.values()))
    unpaired = [name for name in in_train | in_test if name not in in_train or name not in in_test]
    if unpaired:
        raise InputError(f"train and test must have the same columns, but only one has {listed(unpaired)}.")
    return [_ColumnPair(in_train[name], in_test[name]) for name in in_train]


def _columns(table: Any, name: str) -> dict[Any, Column]:
    """Return a table's columns by name or position. A sparse matrix becomes one column of whole rows.

    ``name`` is "train" or "test", for messages.
    """
    if isinstance(table, (set, frozenset)):
        table = list(table)
    # A tuple such as (X, y) would otherwise be read as two rows.
    if isinstance(table, tuple) and any(map(_is_column_or_table, table)):
        raise InputError(
            f"{name} is a tuple of columns or tables. Pass the ids, or an array or list of rows."
        )
    if not count_rows(table, name):
        raise InputError(f"{name} has no rows. Check the split that made it.")
    if is_sparse(table):
        rows_as_bytes = np.array(list(_sparse_rows(table)), object)
        return {0: Column(encode(rows_as_bytes), name)}
    columns = frame_columns(table)
    if columns is None:
        columns = _numbered_columns(table, name)
    has_repeated_name = len(dict(columns)) < len(columns)
    if not columns or has_repeated_name:
        raise InputError(f"{name} must have columns, each with a name of its own.")
    if len(columns) == 1:  # messages need not say which column
        return {key: Column.of(values, name) for key, values in columns}
    return {key: Column.of(values, f"{name}[{quoted(key)}]") for key, values in columns}


def _is_column_or_table(item: Any) -> bool:
    """Return whether this is a list or has at least one dimension, and so is no single value."""
    return bool(item.ndim) if hasattr(item, "ndim") else isinstance(item, list)


def _numbered_columns(table: Any, name: str) -> list[tuple[Any, Any]]:
    """Return the columns of an array or a list with their positions. Each pixel of an image is a column."""
    if not library(table):  # a column of pandas, Polars or Arrow stays as it is
        table = to_array(table, name)
    if isinstance(table, np.ndarray) and table.ndim > 1:
        return list(enumerate(table.reshape(len(table), -1).T))
    return [(0, table)]


def _sparse_rows(matrix: Any) -> Iterator[bytes]:
    """Yield each row as bytes, which are equal for equal rows."""
    with np.errstate(over="ignore"):
        matrix = matrix.tocsr().astype(np.float32)  # so a row matches its float32 copy
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    # The type of the indices varies between matrices, and would change the bytes.
    columns = matrix.indices.astype(np.int64)
    for start, end in pairwise(matrix.indptr.tolist()):
        yield columns[start:end].tobytes() + matrix.data[start:end].tobytes()


def _shared_rows(pairs: list[_ColumnPair]) -> Array:
    """Return the positions of the test rows that equal some train row in every column.

    Each column narrows down the rows that still have a match, so later columns cost less.
    """
    import pandas as pd

    train_rows, test_rows = np.arange(len(pairs[0].train)), np.arange(len(pairs[0].test))
    # [train row, then test row]: two rows have one key if they are equal in all columns so far.
    keys = np.zeros(1, np.int64)  # broadcast: before the first column, all rows have the same key
    for train, test in pairs:
        _check_comparable(train, test)
        if not len(test_rows):
            continue  # no row is shared, but the later columns must still be comparable
        values = _comparable_values(train.data[train_rows], test.data[test_rows])
        codes = pd.factorize(values)[0] + 1  # from 0, as factorize gives a missing value -1
        # Each pair of a key and a code becomes a new key.
        keys, distinct_keys = pd.factorize(keys * (codes.max() + 1) + codes)

        # Keep the rows whose key occurs in both tables.
        train_keys, test_keys = np.split(keys, [len(train_rows)])
        in_train, in_test = np.zeros((2, len(distinct_keys)), bool)
        in_train[train_keys] = True
        in_test[test_keys] = True
        is_shared = in_train & in_test
        train_rows = train_rows[is_shared[train_keys]]
        test_rows = test_rows[is_shared[test_keys]]
        keys = keys[is_shared[keys]]
    return test_rows


def _comparable_values(train: Array | Coded, test: Array | Coded) -> Array:
    """Return the train values and then the test values as one array, in which the same values are equal."""
    train, test = _as_floats(train), _as_floats(test)
    if isinstance(train, Coded) or isinstance(test, Coded):
        columns = (column if isinstance(column, Coded) else encode(column) for column in (train, test))
        return concatenate([column.relabel(_key) for column in columns]).codes
    if float_types := [column.dtype for column in (train, test) if column.dtype.kind == "f"]:
        # One table may hold a row as float64 and the other as float32, so both get the lower precision.
        narrowest = min(float_types, key=lambda dtype: dtype.itemsize)
        with np.errstate(over="ignore"):
            return np.concatenate([train.astype(narrowest), test.astype(narrowest)]).astype(np.float64)
    if np.result_type(train, test).kind == "f":  # int64 beside uint64, which floats would round
        return concatenate([encode(train), encode(test)]).codes
    return np.concatenate([train, test])


def _as_floats(column: Array | Coded) -> Array | Coded:
    """Return a column of floats as an array of the precision that it had, and any other column unchanged."""
    if not isinstance(column, Coded):
        return _narrowed(column) if column.dtype == np.float64 else column
    present = [value for value in column.values if not is_missing(value)]
    floats = [value for value in present if isinstance(value, (float, np.floating))]
    # A whole number among floats is often typed as an int. Without any float, they may be ids.
    small_ints = [value for value in present if type(value) is int and abs(value) < EXACT_IN_FLOAT]
    if len(floats) + len(small_ints) < len(present) or (small_ints and not floats):
        return column
    return _narrowed(column.lookup(lambda value: np.nan if is_missing(value) else value, np.float64))


def _narrowed(wide: Array) -> Array:
    """Return float64 numbers as float32 if they seem to come from it, as after ``frame.to_numpy()``."""
    with np.errstate(over="ignore"):
        narrow = wide.astype(np.float32)
    # Whole numbers alone prove nothing: they may be ids, which fit float32 by chance.
    has_fractions = (np.floor(wide) < wide).any()
    was_narrow = has_fractions and np.array_equal(narrow, wide, equal_nan=True)
    return narrow if was_narrow else wide


def _key(value: Any) -> Any:
    """Return a value's form for matching: bytes equal their text, and an instant is the same in any zone.

    A timestamp with no zone is in UTC, as it is among ids.
    """
    if isinstance(value, (str, bytes)):
        return value if isinstance(value, str) else value.decode(errors="surrogateescape")
    if isinstance(value, datetime) and value.tzinfo:
        value = value.astimezone(timezone.utc).replace(tzinfo=None)
    return as_key(value)


def _check_comparable(train: Column, test: Column) -> None:
    """Refuse a column that is text in one table and numbers in the other, which could never match."""
    in_train, in_test = _kinds_of_value(train), _kinds_of_value(test)
    if in_train and in_test and in_train.isdisjoint(in_test):
        text, numbers = (train, test) if "text" in in_train else (test, train)
        raise InputError(
            f"{text.name} holds text and {numbers.name} holds numbers, which never match. Convert one."
        )


def _kinds_of_value(column: Column) -> set[str]:
    """Return which of "text" and "number" a column holds. A date is text, and a missing value neither."""
    if isinstance(column.data, Coded):
        keys = map(as_key, column.data.values)
        return {"text" if isinstance(key, str) else "number" for key in keys if key is not None}
    is_all_missing = column.data.dtype.kind == "f" and np.isnan(column.data).all()
    return set() if is_all_missing else {"number"}
