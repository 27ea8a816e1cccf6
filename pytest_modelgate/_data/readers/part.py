"""One file of a data set, and what is wanted of it."""

from __future__ import annotations

import gzip
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING

from ..._errors import InputError
from ..._spec.labels import composed
from ..._text import quoted, suggestion
from ..column import Place
from ..table import Role

if TYPE_CHECKING:
    from .cells import Cells
    from .location import Location

BLOCK_CHARACTERS = 4_000_000
LONGEST_ROW = 50_000_000


def folded(name: object) -> str:
    return composed(str(name)).strip().casefold()


@dataclass
class Part:
    path: Path
    shown: str
    location: Location
    required: Mapping[str, Role]
    optional: Sequence[str]
    cells: Cells
    partitions: Sequence[str]  # the columns that its folders give, and that it may repeat
    header: list[str] = field(default_factory=list)
    elsewhere: str = ""  # where else a column that it lacks may be
    has_header: bool = True  # False where a row may leave out what it lacks

    def open(self, errors: str = "strict") -> IO[str]:
        encoding = "utf-8-sig" if self.location.encoding in (None, "utf-8") else self.location.encoding
        if self.path.suffix.lower() in (".gz", ".gzip"):
            return gzip.open(self.path, "rt", encoding=encoding, errors=errors)
        return self.path.open(encoding=encoding, errors=errors)

    def rows_from(self, offset: int) -> Place:
        return Place(lambda row: f"{self.shown}, row {offset + row:,} (counting from 0)", is_part=True)

    def lines_from(self, first: int, text: str) -> Place:
        return Place(partial(self._line, first, text), is_part=True)

    def _line(self, number: int, text: str, row: int) -> str:
        """Each line that is not blank is a row. NUL stands for a line break inside a cell."""
        for line in text.split("\n"):
            if line.strip(" \t") and (row := row - 1) < 0:
                break
            number += 1 + line.count("\0")
        return f"{self.shown}:{number}"

    def undecodable(self) -> InputError:
        try:
            with self.open(errors="replace") as lines:
                line = next((number for number, text in enumerate(lines, 1) if "\ufffd" in text), 1)
        except UnicodeError:
            line = 1
        return InputError(
            f"{self.shown}:{line}: this is not {self.location.encoding or 'UTF-8'} text. Save the file as "
            "UTF-8, or name its encoding in the YAML file, as in 'encoding: cp1252' or 'encoding: utf-16'."
        )

    def lacks(self, name: str, line: int | None = None) -> str:
        where = self.shown if line is None else f"{self.shown}:{line}"
        hint = suggestion(name, filter(None, self.header))
        return f"{where} has no column {quoted(name)}. {hint}{self.elsewhere}"

    def positions(self, header: Sequence[str], line: int | None = None) -> dict[str, int]:
        """Where the wanted columns stand. Letter case and spaces count only where they tell columns apart."""
        self.header = [name.strip() for name in header]
        positions = {}
        for name in dict.fromkeys([*self.required, *self.optional, *self.partitions]):
            found = [index for index, other in enumerate(self.header) if other == name]
            found = found or [
                index for index, other in enumerate(self.header) if folded(other) == folded(name)
            ]
            if len(found) > 1:
                raise InputError(
                    f"{self.shown}{f':{line}' if line else ''}: columns {found[0] + 1} and {found[1] + 1} "
                    f"are both named {quoted(name)}. Rename one."
                )
            if found:
                positions[name] = found[0]
            elif name in self.required:
                raise InputError(self.lacks(name, line))
        owners: dict[int, str] = {}
        for name in self.required:
            if (twin := owners.setdefault(positions[name], name)) != name:
                raise InputError(
                    f"{self.shown} has one column, {quoted(self.header[positions[name]])}, for both "
                    f"{quoted(twin)} and {quoted(name)}. Check the names."
                )
        return positions
