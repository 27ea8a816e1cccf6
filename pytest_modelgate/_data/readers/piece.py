"""Some rows of a file, whose values keep the types that they were written with."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._errors import InputError
from ..._spec.labels import composed
from ..coded import Coded
from ..column import Column
from ..table import Role, Table
from .cells import coded
from .part import Part

LAST_ROWS = 20
_TRUTHS = {"true": 1, "false": 0}


@dataclass
class Piece(Table):
    """A column is an Arrow array, a list where Arrow has no type for it, or a folder's value as codes."""

    part: Part
    measured: dict[str, Column] = field(default_factory=dict, init=False)  # what may have been summed

    def column(self, name: str, role: Role, shown: str) -> Column:
        cells = self.columns[name]
        if isinstance(cells, Coded):
            return Column(cells, shown, self.place, from_text=True)
        column = self.read(name, role, shown)
        if role != "key":
            self.measured[name] = column
        return column

    def read(self, name: str, role: Role, shown: str) -> Column:
        cells = self.columns[name]
        if self.holds_text(name) and not isinstance(cells, list) and not pa.types.is_dictionary(cells.type):
            cells = coded(cells)
        column = Column.of(cells, shown, self.place)
        if not isinstance(data := column.data, Coded):
            return replace(column, data=data.astype(float)) if role == "value" else column
        if role == "value":
            return replace(column, data=data.relabel(lambda value: _TRUTHS.get(str(value).lower(), value)))
        # Ids stay as they are, since a stored baseline knows its rows by them.
        if (role == "label" or name in self.part.optional) and any(v != _tidy(v) for v in data.values):
            return replace(column, data=data.relabel(_tidy))
        return column

    def holds_text(self, name: str) -> bool:
        if isinstance(cells := self.columns[name], list):
            return isinstance(cells[0], str)
        kind = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
        return kind in (pa.string(), pa.large_string())

    def nested(self, name: str) -> Any:
        cells = self.columns[name]
        if isinstance(cells, pa.Array) and cells.type.num_fields:
            if (matrix := _matrix(cells)) is not None:
                return matrix
            is_map, cells = pa.types.is_map(cells.type), cells.to_pylist()
            cells = [row if row is None else dict(row) for row in cells] if is_map else cells
        elif not isinstance(cells, list) or not any(isinstance(row, (list, dict)) for row in cells):
            return None
        for at, row in enumerate(cells):
            if not isinstance(row, (list, dict, type(None))):
                raise InputError(
                    f"{self.place.of(at)}: column {name!r} holds one value here, but lists or mappings in "
                    "other rows. Write every row the same way."
                )
        return [{k: v for k, v in r.items() if v is not None} if isinstance(r, dict) else r for r in cells]

    def last_rows(self) -> list[list[Any]]:
        """The end of each column, also of those that are not read if the format has them at hand."""
        ends = (cells[-LAST_ROWS:] for cells in self.columns.values() if not isinstance(cells, Coded))
        return [end if isinstance(end, list) else end.to_pylist() for end in ends]


def _tidy(value: Any) -> Any:
    return composed(value.strip()) if isinstance(value, str) else value


def _matrix(cells: Any) -> Any:
    if not isinstance(cells, (pa.ListArray, pa.LargeListArray, pa.FixedSizeListArray)) or cells.null_count:
        return None
    if isinstance(cells, pa.MapArray) or (values := cells.flatten()).null_count or not len(values):
        return None
    is_numeric = pa.types.is_primitive(values.type) and not pa.types.is_temporal(values.type)
    is_even = len(pc.list_value_length(cells).unique()) == 1
    return np.asarray(values).reshape(len(cells), -1) if is_numeric and is_even else None
