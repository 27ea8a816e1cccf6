"""One file of a data set, and what is wanted of it."""

from __future__ import annotations

import gzip
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from ..._errors import InputError
from ..._spec.labels import composed
from ..._text import quoted, suggestion
from .cells import Cells

BATCH_ROWS = 131_072


def folded(name: object) -> str:
    return composed(str(name)).strip().casefold()


@dataclass
class Part:
    path: Path
    shown: str
    required: list[str]
    optional: list[str]
    encoding: str | None
    sep: str | None
    cells: Cells
    header: list[str] = field(default_factory=list)
    has_header: bool = True  # False where a row may leave out what it lacks

    def open(self, errors: str = "strict") -> IO[str]:
        encoding = "utf-8-sig" if self.encoding in (None, "utf-8") else self.encoding
        if self.path.suffix.lower() == ".gz":
            return gzip.open(self.path, "rt", encoding=encoding, errors=errors)
        return self.path.open(encoding=encoding, errors=errors)

    def undecodable(self) -> InputError:
        try:
            with self.open(errors="replace") as lines:
                line = next((number for number, text in enumerate(lines, 1) if "\ufffd" in text), 1)
        except UnicodeError:
            line = 1
        return InputError(
            f"{self.shown}:{line}: this is not {self.encoding or 'UTF-8'} text. Save the file as UTF-8, or "
            "name its encoding in the YAML file, as in 'encoding: cp1252' or 'encoding: utf-16'."
        )

    def lacks(self, name: str, line: int | None = None) -> str:
        where = self.shown if line is None else f"{self.shown}:{line}"
        return f"{where} has no column {quoted(name)}. {suggestion(name, filter(None, self.header))}"

    def positions(self, header: Sequence[str], line: int | None = None) -> dict[str, int]:
        """Where the wanted columns stand. Letter case and spaces count only where they tell columns apart."""
        self.header = [name.strip() for name in header]
        positions = {}
        for name in dict.fromkeys([*self.required, *self.optional]):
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
        for name, position in positions.items():
            if (
                name in self.required
                and (twins := [n for n in self.required if positions[n] == position])[1:]
            ):
                raise InputError(
                    f"{self.shown} has one column, {quoted(self.header[position])}, for both "
                    f"{quoted(twins[0])} "
                    f"and {quoted(twins[1])}. Check the names."
                )
        return positions
