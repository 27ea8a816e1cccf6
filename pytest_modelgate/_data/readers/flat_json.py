"""Blocks of JSON Lines whose rows are flat and alike, which Arrow parses several at a time.

Left to itself, Arrow rounds large whole numbers and makes dates of text. So it is given the types that jiter
found in an earlier block, and any block that does not fit them goes back to jiter, in ``json_records.py``.
"""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from ..containers import EXACT_IN_FLOAT

_THREADS = min(4, os.cpu_count() or 1)
_NEWLINE, _OPEN, _CLOSE = ord("\n"), ord("{"), ord("}")


class FlatBlocks:
    """Blocks of whole lines, which threads parse ahead of the caller.

    While it iterates, the caller sets ``schema`` to the Arrow schema to expect, or to None to stop parsing.
    """

    def __init__(self, blocks: Iterator[str]) -> None:
        self.schema: Any = None
        self._blocks = blocks

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        """Yield each block with its Arrow table, which is None unless the block fits the schema."""
        # Nothing shuts the pool down: its threads end once it is freed, along with this generator.
        threads = ThreadPoolExecutor(_THREADS)
        coming: deque[tuple[str, Future[Any] | None]] = deque()
        while True:
            # How many blocks to hold: the one to yield next and, if Arrow can parse, one for each thread.
            ahead = 1 if self.schema is None else _THREADS + 1
            for text in islice(self._blocks, max(0, ahead - len(coming))):
                parsing = None if self.schema is None else threads.submit(_parse, text, self.schema)
                coming.append((text, parsing))
            if not coming:
                return
            text, parsing = coming.popleft()
            table = None if parsing is None else parsing.result()
            # The schema may have changed since the block was sent off.
            is_current = table is not None and self.schema is not None and table.schema == self.schema
            yield text, table if is_current else None


def _parse(text: str, schema: Any) -> Any:
    """Return lines as an Arrow table of this schema, or None unless that is exactly what they hold."""
    data = text.encode()
    if not (lines := _count_object_lines(data)):
        return None
    try:
        table = pa.json.read_json(
            pa.BufferReader(data),
            # One piece on one thread, as `FlatBlocks` already parses several blocks at once.
            pa.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
            pa.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
        )
        if b"\\" in data:  # an escape may spell half of an emoji, of which Arrow makes invalid UTF-8
            table.validate(full=True)
    except pa.ArrowException:
        return None
    if table.num_rows != lines or any(map(_may_be_rounded, table.columns)):
        return None
    return table.combine_chunks()


def _count_object_lines(data: bytes) -> int:
    """Return the number of lines if each starts with { and ends with }, and else 0.

    Arrow takes no notice of lines. But no object can span two such lines, so if it finds as many objects as
    there are lines, each line holds exactly one.
    """
    characters = np.frombuffer(data, np.uint8)
    if data.endswith(b"\n"):  # the file was opened as text, so no line ends with \r\n
        characters = characters[:-1]
    if len(characters) < 2 or characters[0] != _OPEN or characters[-1] != _CLOSE:
        return 0
    breaks = np.flatnonzero(characters == _NEWLINE)
    are_enclosed = (characters[breaks - 1] == _CLOSE).all() and (characters[breaks + 1] == _OPEN).all()
    return len(breaks) + 1 if are_enclosed else 0


def _may_be_rounded(column: Any) -> bool:
    """Return whether a column of floats has a number so large that Arrow may have rounded an integer."""
    if not pa.types.is_floating(column.type):
        return False
    largest: float | None = pc.max(pc.abs(column)).as_py()  # None if every cell is null
    return largest is not None and largest >= EXACT_IN_FLOAT
