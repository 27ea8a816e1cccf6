"""Rows of JSON or Parquet, whose values keep the types that they were written with."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._common.errors import InputError
from ..._spec.labels import normalize_unicode
from ..._spec.roles import CellType
from ..coded import Coded
from ..column import Column
from .data_file import FileTable

_BOOLEANS = {"true": 1, "false": 0}


class TypedTable(FileTable):
    """A batch of rows. A column is an Arrow array or, if no Arrow type holds it exactly, a list."""

    def convert(self, name: str, cell_type: CellType, title: str) -> Column:
        """Return a column in its own types, apart from two changes.

        True and false become numbers in a "value", such as a judge's verdict. Labels and slices are trimmed.
        """
        self._check_single_values(name, title)
        column = Column.of(_without_rounding(self.columns[name]), title, self.locator)
        data = column.data
        if not isinstance(data, Coded):  # so it holds no text to parse or trim
            return replace(column, data=data.astype(float)) if cell_type == "value" else column
        if cell_type == "value":
            return replace(column, data=data.relabel(_boolean_as_number))
        # Of the keys, only slices are trimmed. Ids must not be, as a stored baseline knows its rows by them.
        is_slice = name in self.file.optional  # slices are asked for as columns that a file may lack
        if cell_type == "label" or is_slice:
            return replace(column, data=data.relabel(_trimmed))
        return column

    def _check_single_values(self, name: str, title: str) -> None:
        """Refuse a list or a mapping in a column that needs one value in each row."""
        cells = self.columns[name]
        if isinstance(cells, list):
            is_nested = np.array([isinstance(cell, (list, dict)) for cell in cells])
        elif _has_nested_type(cells):
            is_nested = np.asarray(cells.is_valid())
        else:
            return
        if is_nested.any():
            raise InputError(
                f"{title} holds a list or a mapping at {self.locator.describe(int(is_nested.argmax()))}. "
                "It needs one value in each row, so name a part of it with a dotted path."
            )

    def holds_strings(self, name: str) -> bool:
        if isinstance(cells := self.columns[name], list):
            return isinstance(cells[0], str)  # a list may mix types, and then its first cell decides
        kind = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
        return kind in (pa.string(), pa.large_string())

    def nested(self, name: str) -> Any:
        """Return a column of lists or mappings, as a matrix if it can be one, or None for single values."""
        cells = self.columns[name]
        if isinstance(cells, pa.Array) and _has_nested_type(cells):
            if (matrix := _as_matrix(cells)) is not None:
                return matrix
            rows = cells.to_pylist()
            if pa.types.is_map(cells.type):  # Arrow gives a map as a list of (key, value) pairs
                rows = [row if row is None else dict(row) for row in rows]
        elif isinstance(cells, list) and any(isinstance(row, (list, dict)) for row in cells):
            rows = cells
        else:
            return None
        for position, row in enumerate(rows):
            if not isinstance(row, (list, dict, type(None))):
                raise InputError(
                    f"{self.locator.describe(position)}: column {name!r} holds one value here, "
                    "but lists or mappings in other rows. Write every row the same way."
                )
        return list(map(_without_null_fields, rows))


def as_coded(cells: Any) -> Coded:
    """Return an Arrow array as codes and its distinct values, of which a null is None."""
    encoded = pc.dictionary_encode(cells, null_encoding="encode")
    return Coded(np.asarray(encoded.indices), encoded.dictionary.to_pylist())


def _has_nested_type(cells: Any) -> bool:
    """Return whether an Arrow array is of lists, maps or structs, which are the types that have fields."""
    return bool(cells.type.num_fields)


def _without_rounding(cells: Any) -> Any:
    """Return cells in a form that keeps whole numbers exact.

    NumPy turns them into floats if they are mixed with nulls or floats, and floats round from 2**53.
    """
    if isinstance(cells, list):
        return np.fromiter(cells, object, len(cells))
    has_integer_nulls = pa.types.is_integer(cells.type) and cells.null_count
    if has_integer_nulls or cells.type in (pa.string(), pa.large_string()):
        return as_coded(cells)
    if cells.type == pa.uint64():  # NumPy also makes floats of uint64 that is mixed with int64
        return cells.cast(pa.int64()) if pc.max(cells).as_py() < 2**63 else as_coded(cells)
    return cells


def _boolean_as_number(value: Any) -> Any:
    """Return 1 or 0 for a boolean or for text that spells one, and any other value as it is."""
    return _BOOLEANS.get(str(value).lower(), value)


def _trimmed(value: Any) -> Any:
    return normalize_unicode(value.strip()) if isinstance(value, str) else value


def _without_null_fields(row: Any) -> Any:
    """Return a mapping without its nulls, which is how a Parquet struct stores the keys that a row lacks."""
    return {key: value for key, value in row.items() if value is not None} if isinstance(row, dict) else row


def _as_matrix(cells: Any) -> Any:
    """Return lists of numbers that are all of one length as an array [row, item], and None for any others."""
    if not isinstance(cells, (pa.ListArray, pa.LargeListArray, pa.FixedSizeListArray)) or cells.null_count:
        return None
    if isinstance(cells, pa.MapArray):  # a subclass of ListArray
        return None
    if (values := cells.flatten()).null_count or not len(values):
        return None
    is_numeric = pa.types.is_primitive(values.type) and not pa.types.is_temporal(values.type)
    is_rectangular = len(pc.list_value_length(cells).unique()) == 1
    return np.asarray(values).reshape(len(cells), -1) if is_numeric and is_rectangular else None
