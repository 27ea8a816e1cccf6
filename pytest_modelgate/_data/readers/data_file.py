"""One file of a data set: which columns are wanted of it, where they stand, and how its rows are named."""

from __future__ import annotations

import gzip
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TypeVar

from ..._common.errors import InputError
from ..._common.text import nearest, quoted, suggestion
from ..._session import shown_path
from ..._spec.labels import normalize_unicode
from ..._spec.roles import CellType
from ..coded import Array, Coded
from ..column import Column, RowLocator
from ..layout import Table
from ..nested import Nested
from .location import Location

if TYPE_CHECKING:
    from .text_table import NumberReader

T = TypeVar("T")

LONGEST_ROW = 50_000_000  # characters; a row that has not ended by then is taken to be broken
_TYPO_SIMILARITY = 0.8  # how alike, from 0 to 1, a file's key and a missing one must be to suggest it


def folded(name: object) -> str:
    """Return a name without what may differ between its spellings: case, outer spaces and Unicode form."""
    return normalize_unicode(str(name)).strip().casefold()


@dataclass
class DataFile:
    """One file that is being read, with the columns that are wanted of it."""

    path: Path
    name: str  # as messages show it
    location: Location
    required: Mapping[str, CellType]
    optional: Sequence[str]  # the columns that a file may lack, such as those of slices
    partitions: Sequence[str]  # the columns that its key=value folders give. The file may have them too
    numbers: NumberReader  # shared by the data set's files, as only the whole column shows what 1,234 means
    # The reader fills in the rest as it goes.
    header: list[str] = field(default_factory=list)
    # A message never quotes a row's text, which may be private, and what is taken for a header may be a row.
    # So these are the header's cells that are known to be names of columns, which a message may list.
    known_names: list[str] = field(default_factory=list)
    has_header: bool = True  # False in JSON, where a key may first appear in any row
    hint: str = ""  # a sentence for the end of `no_column`, which says where else the column may be

    def open(self, errors: str = "strict", newline: str | None = None) -> IO[str]:
        """Open the file as text, unpacking gzip and skipping UTF-8's byte order mark."""
        encoding = "utf-8-sig" if self.location.encoding in (None, "utf-8") else self.location.encoding
        if self.path.suffix.lower() in (".gz", ".gzip"):
            return gzip.open(self.path, "rt", encoding=encoding, errors=errors, newline=newline)
        return self.path.open(encoding=encoding, errors=errors, newline=newline)

    def truth_file(self) -> DataFile:
        """Return the file that the setting ``truth`` names, such as COCO's annotations. It must be set.

        It serves only to open and to name that file: its wanted columns and header are still this file's.
        """
        truth = self.location.truth
        assert truth is not None
        path = truth.only_file()
        return replace(self, path=path, name=shown_path(path), location=truth)

    @property
    def wanted(self) -> list[str]:
        return list(dict.fromkeys([*self.required, *self.optional, *self.partitions]))

    def parsed_once(self, parse: Callable[[DataFile], T]) -> T:
        """Return ``parse(self)``, which later passes over the same file get without parsing it again.

        The result is kept by path alone, so a location's file must always be given the same ``parse``.
        """
        kept: dict[Path, T] = self.location.parsed
        if self.path not in kept:
            kept.clear()  # only one of a location's files stays in memory
            kept[self.path] = parse(self)
        return kept[self.path]

    def locator_by_row(self, offset: int) -> RowLocator:
        """Return a locator that names a row by its number in the file. ``offset`` rows precede the batch."""
        return RowLocator(lambda row: f"{self.name}, row {offset + row:,} (counting from 0)", is_partial=True)

    def locator_by_line(self, lines: Sequence[int]) -> RowLocator:
        """Return a locator that names each row by its line in the file."""
        return RowLocator(lambda row: f"{self.name}:{lines[row]}", is_partial=True)

    def encoding_error(self) -> InputError:
        """Return the error for text in the wrong encoding, with the first line that shows it."""
        try:
            with self.open(errors="replace") as lines:
                # U+FFFD replaces a byte that does not decode. UTF-16 that is read as UTF-8 is full of NULs.
                bad_lines = (line for line, text in enumerate(lines, 1) if "\ufffd" in text or "\0" in text)
                first_bad_line = next(bad_lines, 1)
        except UnicodeError:
            first_bad_line = 1
        return InputError(
            f"{self.name}:{first_bad_line}: this is not {self.location.encoding or 'UTF-8'} text. "
            "Save the file as UTF-8, or name its encoding in the YAML file, "
            "as in 'encoding: cp1252' or 'encoding: utf-16'."
        )

    def no_column(self, name: str, where: str | None = None) -> str:
        """Return the message for a column that the file lacks. ``where`` replaces the file's name in it."""
        # In a dotted path, only the last key is compared, with the keys under the same parent. One that is
        # nearly what the user typed gives nothing away, so it is quoted even if it is not in `known_names`.
        parent, _, key = name.rpartition(".")
        paths = (other.rpartition(".") for other in self.header)
        siblings = [other_key for other_parent, _, other_key in paths if other_parent == parent]
        if (near := nearest(key, siblings, _TYPO_SIMILARITY)) is not None:
            advice = f"Did you mean {quoted(name.removesuffix(key) + str(near))}?"
        elif self.known_names:
            advice = suggestion(name, self.known_names)
        elif self.has_header:
            advice = "Does it have a header? Its first line may be a row, so it is not quoted here."
        else:
            advice = "Its keys may be a row's text, so they are not listed here."
        return f"{where or self.name} has no column {quoted(name)}. {advice}{self.hint}"

    def find_columns(
        self, header: Sequence[str], line: int | None = None, known_names: Sequence[str] | None = None
    ) -> dict[str, int]:
        """Return the position of each wanted column that the header has. A required one must be there.

        A name's case matters only where it tells two columns apart, and a cell's outer spaces never do.

        This also sets ``self.header`` and ``self.known_names``. By default, every cell of the header is a
        known name. ``line`` is the header's, for errors.
        """
        self.header = [name.strip() for name in header]
        names = header if known_names is None else known_names
        self.known_names = [name.strip() for name in names if name.strip()]
        where = self.name if line is None else f"{self.name}:{line}"
        positions = {}
        for name in self.wanted:
            matches = self._positions_of(name)
            if len(matches) > 1:
                raise InputError(
                    f"{where}: columns {matches[0] + 1} and {matches[1] + 1} "
                    f"are both named {quoted(name)}. Rename one."
                )
            if matches:
                positions[name] = matches[0]
            elif name in self.required:
                raise InputError(self.no_column(name, where))
        # Two names that differ only in case can land on one column, such as the truth and the predictions.
        name_by_position: dict[int, str] = {}
        for name in self.required:
            first_name = name_by_position.setdefault(positions[name], name)
            if first_name != name:
                raise InputError(
                    f"{self.name} has one column, {quoted(self.header[positions[name]])}, for both "
                    f"{quoted(first_name)} and {quoted(name)}. Check the names."
                )
        return positions

    def _positions_of(self, name: str) -> list[int]:
        """Return the columns that have exactly this name or, failing that, have it in another spelling."""
        exact = [position for position, other in enumerate(self.header) if other == name]
        return exact or [
            position for position, other in enumerate(self.header) if folded(other) == folded(name)
        ]


@dataclass
class FileTable(Table, ABC):
    """A batch of a file's rows. A column holds the file's cells, or the value of a ``key=value`` folder."""

    file: DataFile
    # The columns of labels and numbers that were read so far, to be searched for a row of totals.
    converted: dict[str, Column] = field(default_factory=dict, init=False)

    def take(self, rows: Array) -> FileTable:
        """Return the rows at these positions, which errors still name by their lines in the file."""

        def taken(cells: Any) -> Any:
            if isinstance(cells, list):
                return [cells[row] for row in rows.tolist()]
            if isinstance(cells, Coded):
                return cells[rows].without_unused()
            return cells.take(rows)  # an array

        columns = {name: taken(cells) for name, cells in self.columns.items()}
        describe = self.locator.describe
        locator = RowLocator(lambda row: describe(int(rows[row])), is_partial=True)
        return replace(self, columns=columns, rows=len(rows), locator=locator)

    def nested(self, name: str) -> Any:
        """Return None, as a cell of text holds one value. A format whose cells hold lists overrides this."""
        return None

    def outcome(self, name: str, cell_type: CellType, title: str) -> Column:
        """Return the truth, the predictions or a shown column, any of which may have several values a row."""
        if (rows := self.nested(name)) is None:
            return self.column(name, cell_type, title)
        return replace(Nested.of_rows(rows, title, self.locator), from_text=True)

    def column(self, name: str, cell_type: CellType, title: str) -> Column:
        if isinstance(cells := self.columns[name], Coded):  # a folder's value, which is converted already
            return Column(cells, title, self.locator, from_text=True)
        column = self.convert(name, cell_type, title)
        if cell_type in ("number", "value", "label"):
            self.converted[name] = column
        return column

    @abstractmethod
    def convert(self, name: str, cell_type: CellType, title: str) -> Column:
        """Return a column's cells as ``cell_type`` asks, such as numbers. Errors call it ``title``."""

    def holds_strings(self, name: str) -> bool:
        """Return whether the file stores a column as strings, in a format that has types.

        If its labels are strings, a folder such as ``label=1`` gives the text "1" and not the number.
        """
        return False
