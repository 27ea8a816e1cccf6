"""A piece of a table, as a file, a Dask partition or a user's batch gives it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Literal

from .column import Column, Place

# How a file's text is to be read. A "value" is a number, or true or false.
Role = Literal["number", "value", "label", "key"]


@dataclass
class Table:
    """It holds only the columns that were asked for."""

    columns: dict[str, Any]
    rows: int
    place: Place

    def column(self, name: str, role: Role, shown: str) -> Column:
        return Column.of(self.columns[name], shown, self.place)

    def nested(self, name: str) -> Any:
        """A column with a list or a mapping in each row, as a matrix or as a list of them. Else None."""
        return None

    def head(self, rows: int) -> Table:
        columns = {name: column[:rows] for name, column in self.columns.items()}
        return replace(self, columns=columns, rows=min(rows, self.rows))
