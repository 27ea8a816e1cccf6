"""Parquet files, of which only the wanted columns are read."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..._errors import InputError
from ..._text import one_line
from .part import Part
from .piece import Piece

_BATCH_ROWS = 131_072
_BATCH_VALUES = 4_000_000


def read_parquet(part: Part) -> Iterator[Piece]:
    offset = 0
    try:
        with pq.ParquetFile(part.path, buffer_size=1 << 20, pre_buffer=False) as file:
            ranges = _ranges(file)
            header = [*file.schema_arrow.names, *ranges]
            names = {name: header[position] for name, position in part.positions(header).items()}
            stored = set(names.values()) - set(ranges)
            for batch in file.iter_batches(_batch_rows(file.metadata, stored), columns=list(stored)):
                spans = {name: whole[offset : offset + len(batch)] for name, whole in ranges.items()}
                found = {name: pa.array(np.arange(s.start, s.stop, s.step)) for name, s in spans.items()}
                found |= {name: getattr(batch[name], "storage", batch[name]) for name in stored}
                if len(batch):
                    columns = {name: found[source] for name, source in names.items()}
                    yield Piece(columns, len(batch), part.rows_from(offset), part)
                offset += len(batch)
    except pa.ArrowException as error:
        raise InputError(f"{part.shown} cannot be read as Parquet: {one_line(error)}") from None


def _ranges(file: Any) -> dict[str, range]:
    """pandas stores a RangeIndex as its bounds alone, and those outlive a later filter of the rows."""
    indexes = (file.schema_arrow.pandas_metadata or {}).get("index_columns", ())
    ranges = {i["name"]: range(i["start"], i["stop"], i["step"]) for i in indexes if isinstance(i, dict)}
    return {
        str(name): whole
        for name, whole in ranges.items()
        if name not in (None, *file.schema_arrow.names) and len(whole) == file.metadata.num_rows
    }


def _batch_rows(metadata: Any, names: set[str]) -> int:
    """Fewer where a row holds many values, as a list of scores does."""
    if not metadata.num_row_groups:
        return _BATCH_ROWS
    group = metadata.row_group(0)
    leaves = map(group.column, range(group.num_columns))
    values = sum(leaf.num_values for leaf in leaves if leaf.path_in_schema.partition(".")[0] in names)
    return min(_BATCH_ROWS, _BATCH_VALUES * group.num_rows // values + 1) if values else _BATCH_ROWS
