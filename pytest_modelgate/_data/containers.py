"""Reads lists, tensors and NumPy, pandas, Polars and Arrow objects alike, telling them by duck typing."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime
from functools import lru_cache
from itertools import combinations
from typing import Any

import numpy as np

from .._common.errors import InputError
from .coded import Array, Coded, encode, from_factorized

EXACT_IN_FLOAT = 2**53  # float64 holds every whole number up to this


def library(value: object) -> str:
    """Return "dask", "pandas", "polars" or "pyarrow" if the value's class comes from it, or empty text.

    It goes by the names of modules, so that none of these libraries needs to be imported or installed.
    """
    kind: type = type(value)
    return _library_of(kind)


@lru_cache(maxsize=256)
def _library_of(kind: type) -> str:
    # Only the part before "_" counts, so that dask_expr is Dask.
    packages = {cls.__module__.partition(".")[0].partition("_")[0] for cls in kind.__mro__}
    return next((name for name in ("dask", "pandas", "polars", "pyarrow") if name in packages), "")


def is_tensor(value: object) -> bool:
    return hasattr(value, "detach")  # as PyTorch's tensors have


def frame_columns(frame: Any) -> list[tuple[Any, Any]] | None:
    """Return the names and columns of a data frame in memory, or None for anything else."""
    source = library(frame)
    if source == "pandas" and getattr(frame, "ndim", None) == 2:
        return list(frame.items())
    if source == "polars" and hasattr(frame, "get_columns"):
        return [(column.name, column) for column in frame.get_columns()]
    if source == "pyarrow" and hasattr(frame, "columns"):
        return list(zip(frame.schema.names, frame.columns, strict=True))
    return None


def to_array(raw: Any, name: str) -> Array:
    """Return a container as an array of any shape. No number becomes text, and a masked cell is None."""
    if type(raw) is np.ndarray and raw.ndim:  # not a subclass, as a masked array needs the steps below
        return raw
    _refuse_names_and_dask(raw, name)
    if is_tensor(raw):
        raw = _from_tensor(raw)
    elif isinstance(raw, (list, tuple)) and raw and is_tensor(raw[0]):
        raw = [_from_tensor(row) if is_tensor(row) else row for row in raw]
    if isinstance(raw, np.ma.MaskedArray) and np.ma.is_masked(raw):
        return np.where(np.ma.getmaskarray(raw), np.array(None), raw.data.astype(object))
    is_list = isinstance(raw, (list, tuple))
    try:
        values = exact_array(raw) if is_list else np.asarray(raw)
    except ValueError:
        raise InputError(f"{name} has rows of different lengths. Give one value a row.") from None
    if values.ndim == 0:
        raise InputError(f"{name} must be a list, an array or a column, not {type(raw).__name__}.")
    # NumPy makes text of every item of a list that holds some text. As objects, its numbers stay numbers.
    return np.asarray(raw, object) if is_list and values.dtype.kind in "US" else values


def _refuse_names_and_dask(raw: Any, name: str) -> None:
    if isinstance(raw, str):
        raise InputError(f"{name} is one text. Pass the values, or data= if it names a column.")
    if library(raw) == "dask":
        raise InputError(f"{name} is a Dask collection. Pass its frame as data=, or else compute it.")


def exact_array(items: Any) -> Array:
    """Return a list as an array, of objects if it starts with text or NumPy would round its whole numbers."""
    # This only saves time. A list with text further on becomes objects too, but later, in `to_array`.
    starts_with_text = items and isinstance(items[0], str)
    values = np.asarray(items, dtype=object if starts_with_text else None)
    if values.dtype == np.float64 and (is_huge := np.abs(values) >= EXACT_IN_FLOAT).any():
        objects = np.asarray(items, object)
        if any(isinstance(value, (int, np.integer)) for value in objects[is_huge]):
            return objects
    return values


def _from_tensor(tensor: Any) -> Any:
    tensor = tensor.detach().cpu()
    tensor = tensor.to_dense() if "sparse" in str(getattr(tensor, "layout", "")) else tensor
    is_foreign = "bfloat16" in str(tensor.dtype) or "float8" in str(tensor.dtype)  # NumPy has neither
    return (tensor.float() if is_foreign else tensor).numpy()


def category_order(raw: Any) -> tuple[Any, ...]:
    """Return the categories of an ordered pandas, Polars or Arrow column, and else nothing.

    They give the order of the classes, which weighted kappa needs.
    """
    dtype = getattr(raw, "dtype", None)
    if getattr(dtype, "ordered", False) or type(dtype).__name__ == "Enum":  # pandas, or Polars
        return tuple(raw.dtype.categories)
    if getattr(getattr(raw, "type", None), "ordered", False):  # Arrow
        return category_order(raw.to_pandas())
    return ()


def to_column(raw: Any, name: str) -> Array | Coded:
    """Return one column as an array [row] if it holds only numbers, and else as codes."""
    if isinstance(raw, Coded):
        return raw
    columns = frame_columns(raw)
    if columns is not None and len(columns) == 1:
        raw = columns[0][1]
    # Made straight into an array, Arrow's and Polars' whole numbers become floats if a value is missing.
    if library(raw) == "pyarrow" and hasattr(raw, "to_pandas") and frame_columns(raw) is None:
        raw = raw.to_pandas(integer_object_nulls=True)
    elif library(raw) == "polars" and _lacks_numpy_type(raw):
        raw = raw.to_list()
    try:
        if library(raw) == "pandas" and raw.ndim == 1 and not _is_plain_numpy(raw.dtype):
            # pandas' nullable numbers, such as Int64, name their NumPy type. Categories and dates do not.
            dtype = getattr(raw.dtype, "numpy_dtype", np.dtype(object))
            if dtype.kind not in "biuf" or raw.isna().any():
                return from_factorized(*raw.factorize())
            raw = raw.to_numpy(dtype)
        return _from_array(to_array(raw, name), name)
    except (TypeError, NotImplementedError):  # cells that cannot be hashed cannot be encoded
        raise InputError(f"{name} holds lists or other containers. Give one value a row.") from None


def _lacks_numpy_type(series: Any) -> bool:
    """Return whether a Polars column of integers has nulls or 128 bits, which NumPy's cannot hold."""
    dtype = str(getattr(series, "dtype", ""))
    is_integer = "Int" in dtype and dtype.isalnum()  # as "UInt8" is, and "List(Int64)" is not
    return is_integer and ("128" in dtype or series.null_count() > 0)


def _is_plain_numpy(dtype: Any) -> bool:
    """Return whether it is one of NumPy's own types, other than those for dates and durations."""
    return isinstance(dtype, np.dtype) and dtype.kind not in "mM"


def not_one_column(name: str, problem: str) -> InputError:
    return InputError(
        f"{name} {problem}, but must be one column. Pass probabilities as y_score, "
        "and flatten a batch of sequences."
    )


def _from_array(values: Array, name: str) -> Array | Coded:
    """Return an array [row] or [row, 1] as an array [row] if it holds numbers, and else as codes."""
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim > 1:
        raise not_one_column(name, f"has shape {values.shape}")
    if values.dtype.kind in "biuf" or not len(values):  # `encode` takes no empty array
        return values
    if values.dtype.kind in "mM":  # dates or durations, whose `tolist` in NumPy can give whole numbers
        import pandas as pd

        return to_column(pd.Series(values), name)
    if isinstance(values[0], datetime) and values[0].tzinfo:
        # When clocks go back an hour repeats, and Python takes its two instants of 02:30 for equal. So encode
        # their texts, which differ in the offset from UTC.
        values = np.array(
            [str(value) if getattr(value, "tzinfo", None) else value for value in values], object
        )
    if values.dtype.kind == "S":
        values = np.char.decode(values, "utf-8", "backslashreplace")
    return encode(values if values.dtype.kind == "U" else values.astype(object, copy=False))


def pandas_index(raw: Any) -> Any:
    """Return the index of a pandas Series or frame, for ``check_indexes``, and None for anything else."""
    return getattr(raw, "index", None) if library(raw) == "pandas" else None


def check_indexes(indexes: Mapping[str, Any]) -> None:
    """Refuse pandas objects whose indexes say that their rows do not pair by position.

    The caller has already refused objects of different lengths.
    """
    known: dict[str, Any] = {}
    for name, index in indexes.items():
        if index is not None and not any(index.equals(other) for other in known.values()):
            known[name] = index
    for (name, index), (other_name, other) in combinations(known.items(), 2):
        if not (_was_reset(index, other) or _was_reset(other, index)):
            raise InputError(
                f"{name} and {other_name} have different pandas indexes, and rows pair by position. "
                "Align them with .loc or .reindex, or pass .to_numpy() if the order is right."
            )


def _was_reset(index: Any, other: Any) -> bool:
    """Return whether ``index`` looks like ``other`` after ``reset_index``, which keeps the order of the rows.

    That is so if ``index`` is 0, 1, 2, ... and ``other`` is not just a shuffle of those numbers. A shuffle
    may well be the same rows in another order.
    """
    import pandas as pd

    default = pd.RangeIndex(len(index))
    return bool(index.equals(default)) and not (other.is_unique and other.isin(default).all())


def take_rows(table: Any, rows: Array) -> Any:
    """Return the rows at these positions, in the kind of container that they came in."""
    source = library(table)
    if source == "pandas" and hasattr(table, "iloc"):
        return table.iloc[rows]
    if source == "pyarrow":
        return table.take(rows)
    if hasattr(table, "tocsr"):  # a SciPy sparse matrix
        return table.tocsr()[rows]
    return table[rows] if hasattr(table, "shape") else [table[row] for row in rows.tolist()]


def count_rows(table: Any, name: str) -> int:
    """Return the number of rows in a container, or refuse what has no rows to count."""
    _refuse_names_and_dask(table, name)
    has_rows = len(table.shape) > 0 if hasattr(table, "shape") else hasattr(table, "__len__")
    if isinstance(table, (Mapping, set)) or not has_rows:
        raise InputError(f"{name} must be a list of rows, an array or a frame, not {type(table).__name__}.")
    return int(table.shape[0]) if hasattr(table, "shape") else len(table)
