"""JSON Lines and Parquet, whose values keep the types that they were written with."""

from __future__ import annotations

import json
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

from ..._errors import InputError
from ..._text import one_line, quoted
from ..column import Place
from ..table import Table
from .part import BATCH_ROWS, Part


def read_json_lines(part: Part) -> Iterator[Table]:
    part.has_header = False
    keys: dict[str, None] = {}
    with part.open() as stream:
        numbered = ((number, line) for number, line in enumerate(stream, 1) if not line.isspace())
        while lines := list(islice(numbered, BATCH_ROWS // 4)):
            rows = [_json_row(part, number, line) for number, line in lines]
            keys.update(dict.fromkeys(key for row in rows for key in row))
            names = list(keys)
            positions = part.positions(names, lines[0][0])
            columns = {name: [row.get(names[at]) for row in rows] for name, at in positions.items()}
            numbers = [number for number, _ in lines]
            yield Table(columns, len(rows), Place(partial(_line, part.shown, numbers), is_part=True))


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    row = dict(pairs)
    if len(row) < len(pairs):
        keys = [key for key, _ in pairs]
        raise ValueError(f"the key {quoted(next(key for key in keys if keys.count(key) > 1))} stands twice")
    return row


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats)


def _json_row(part: Part, number: int, line: str) -> dict[str, Any]:
    try:
        row = _DECODER.decode(line)
    except json.JSONDecodeError as error:
        problem = f"{error.msg} at character {error.colno}"
    except (ValueError, RecursionError) as error:
        problem = str(error)
    else:
        if isinstance(row, dict):
            return row
        problem = "it is not an object"
    raise InputError(
        f"{part.shown}:{number}: not a row of JSON Lines: {problem}. Write one object a line, "
        "as pandas does with to_json(orient='records', lines=True)."
    )


def _line(shown: str, numbers: list[int], row: int) -> str:
    return f"{shown}:{numbers[row]}"


def _row(shown: str, offset: int, row: int) -> str:
    return f"{shown}, row {offset + row:,} (counting from 0)"


def read_parquet(part: Part) -> Iterator[Table]:
    try:
        import pyarrow as pa
        import pyarrow.parquet as pq
    except ImportError:
        raise InputError(
            f"{part.shown} is a Parquet file, which needs the extra pytest-modelgate[parquet]. "
            "Install it, or run: pip install pyarrow"
        ) from None

    offset = 0
    try:
        with pq.ParquetFile(part.path, buffer_size=1 << 20, pre_buffer=False) as file:
            header = file.schema_arrow.names
            names = {name: header[position] for name, position in part.positions(header).items()}
            for batch in file.iter_batches(BATCH_ROWS, columns=list(set(names.values()))):
                if batch.num_rows:
                    columns = {name: batch.column(stored) for name, stored in names.items()}
                    yield Table(
                        columns, batch.num_rows, Place(partial(_row, part.shown, offset), is_part=True)
                    )
                offset += batch.num_rows
    except pa.ArrowException as error:
        raise InputError(f"{part.shown} cannot be read as Parquet: {one_line(error)}") from None
