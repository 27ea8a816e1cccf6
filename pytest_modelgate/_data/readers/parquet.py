"""Parquet files, of which only the wanted columns are read."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ..._common.errors import InputError
from ..._common.text import one_line
from .data_file import DataFile
from .typed_table import TypedTable

_BATCH_ROWS = 131_072
_BATCH_VALUES = 4_000_000  # about the most in a batch, counting each item of a list


def read_parquet(file: DataFile) -> Iterator[TypedTable]:
    """Yield a file's rows in batches. A dotted name reaches into a struct."""
    offset = 0
    try:
        # Both options keep Arrow from reading whole column chunks ahead.
        with pq.ParquetFile(file.path, buffer_size=1 << 20, pre_buffer=False) as parquet:
            indexes = _range_indexes(parquet)
            header = [*parquet.schema_arrow.names, *indexes]
            all_paths = {".".join(keys): keys for keys in _struct_paths(parquet.schema_arrow)}
            # A column that is itself named "a.b" wins over the field b of a struct a.
            paths = {name: keys for name, keys in all_paths.items() if name not in header}
            columns_and_paths = [*header, *paths]
            # Errors list only the header: a struct's fields may be data, such as the items of a ranking.
            positions = file.find_columns(columns_and_paths, known_names=header)
            name_in_file = {name: columns_and_paths[position] for name, position in positions.items()}
            stored = set(name_in_file.values()) - set(indexes)  # an index is made from its bounds, not read
            for batch in parquet.iter_batches(_batch_rows(parquet.metadata, stored), columns=list(stored)):
                arrays = {name: _array(batch, paths.get(name, [name])) for name in stored}
                for name, index in indexes.items():
                    span = index[offset : offset + len(batch)]
                    arrays[name] = pa.array(np.arange(span.start, span.stop, span.step))
                if len(batch):
                    columns = {name: arrays[source] for name, source in name_in_file.items()}
                    yield TypedTable(columns, len(batch), file.locator_by_row(offset), file)
                offset += len(batch)
    except pa.ArrowException as error:
        raise InputError(f"{file.name} cannot be read as Parquet: {one_line(error)}") from None


def _struct_paths(fields: Any) -> Iterator[list[str]]:
    """Yield the names that lead to each field of a schema, and to each field of the structs in it."""
    for field in fields:
        yield [field.name]
        if pa.types.is_struct(field.type):
            yield from ([field.name, *keys] for keys in _struct_paths(field.type))


def _array(batch: Any, keys: list[str]) -> Any:
    """Return the column or struct field that the keys lead to, with an extension type unwrapped."""
    column, *fields = keys
    array = pc.struct_field(batch[column], fields) if fields else batch[column]
    return getattr(array, "storage", array)


def _range_indexes(parquet: Any) -> dict[str, range]:
    """Return each named RangeIndex, so that it can serve as a column, such as that of the ids.

    pandas stores only its bounds, in the file's metadata.
    """
    indexes = (parquet.schema_arrow.pandas_metadata or {}).get("index_columns", ())
    ranges = {
        index["name"]: range(index["start"], index["stop"], index["step"])
        for index in indexes
        if isinstance(index, dict)  # any other index is listed by the name of the column that stores it
    }
    usable = {}
    for name, index in ranges.items():
        has_own_name = name is not None and name not in parquet.schema_arrow.names
        # The bounds outlive a later filter of the rows, and are then wrong.
        fits_rows = len(index) == parquet.metadata.num_rows
        if has_own_name and fits_rows:
            usable[str(name)] = index
    return usable


def _batch_rows(metadata: Any, names: set[str]) -> int:
    """Return how many rows of these columns to read at a time: fewer where a row holds long lists."""
    if not metadata.num_row_groups:
        return _BATCH_ROWS
    group = metadata.row_group(0)  # a sample of the file
    leaves = map(group.column, range(group.num_columns))
    # A nested column is stored as leaves with paths such as "scores.list.element".
    prefixes = tuple(f"{name}." for name in names)
    values = sum(leaf.num_values for leaf in leaves if f"{leaf.path_in_schema}.".startswith(prefixes))
    return min(_BATCH_ROWS, _BATCH_VALUES * group.num_rows // values + 1) if values else _BATCH_ROWS
