"""CSV and TSV files, as people and spreadsheets save them."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import IO, Any

import numpy as np

from ..._errors import InputError
from ..._text import counted, quoted
from ..coded import Coded, encode
from ..column import Column, Place
from ..table import Role, Table
from .part import BATCH_ROWS, Part, folded

_SEPARATORS = ",;\t|"
_HEADER_LINES = 100
_BATCH_CELLS = 2_000_000
_BLOCK_CHARACTERS = 262_144
_LONGEST_CELL = 50_000_000
_END = "\x01"


@dataclass(frozen=True)
class _Header:
    cells: list[str]
    sep: str
    line: int
    last_line: int

    @property
    def empty_row(self) -> str:
        return f'(?:[ \t{re.escape(self.sep)}]|"")*'


def read_delimited(part: Part) -> Iterator[Table]:
    import pandas as pd

    with part.open() as stream:
        lines = list(islice(stream, _HEADER_LINES))
        header = _find_header(lines, part)
        positions = part.positions(header.cells, header.line)
        _check_title(lines, header, [positions[name] for name in part.required], part)
        width, rows = len(header.cells), 0
        marked = _MarkedLines("".join(lines[header.last_line :]), stream, header, part)
        body = io.BufferedReader(marked)
        if not body.peek():
            return
        try:
            for frame in pd.read_csv(
                body,
                sep=header.sep,
                header=None,
                names=range(width + 1),
                usecols=[*set(positions.values()), width],
                index_col=False,
                dtype={**dict.fromkeys(range(width), object), width: "category"},
                na_filter=False,
                skipinitialspace=True,
                low_memory=False,
                chunksize=min(BATCH_ROWS, _BATCH_CELLS // width + 1),
            ):
                if list(frame[width].cat.categories) != [_END]:
                    raise pd.errors.ParserError("a row does not end where the header does")
                columns = {name: frame[position].to_numpy() for name, position in positions.items()}
                place = Place(partial(_place, part, header, rows), is_part=True)
                rows += len(frame)
                yield _TextTable(columns, len(frame), place, part, header.sep)
        except pd.errors.ParserError as error:
            _check_rows(part, header)
            raise InputError(f"{part.shown} cannot be read as a table: {error}.") from None
    if rows != marked.lines:
        _check_rows(part, header)
    if _is_total(marked.last_line, part, header):
        raise InputError(f"{_place(part, header, 0, rows - 1)}: this looks like a row of totals. Remove it.")


class _MarkedLines(io.RawIOBase):
    """The text without empty rows, and with one more cell at the end of each line.

    pandas pads short rows and cuts long ones without a word. The extra cell lands in its column only when
    the row has the header's length.
    """

    def __init__(self, start: str, stream: IO[str], header: _Header, part: Part) -> None:
        self._start, self._stream, self._part = start, stream, part
        self._empty_rows = re.compile(f"\n{header.empty_row}(?=\n)")
        self._line_end = f"{header.sep}{_END}\n"
        self._ready = io.BytesIO()
        self.lines = 0
        self.last_line = ""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not (count := self._ready.readinto(buffer)):
            if not (text := self._start + self._stream.read(_BLOCK_CHARACTERS) + self._stream.readline()):
                break
            if "\0" in text:
                raise self._part.undecodable()
            text = self._empty_rows.sub("", "\n" + text.removesuffix("\n") + "\n")[1:]
            self._start, self._ready = "", io.BytesIO(text.replace("\n", self._line_end).encode())
            self.lines += text.count("\n")
            self.last_line = text[text.rfind("\n", 0, -1) + 1 :] or self.last_line
        return count


@dataclass
class _TextTable(Table):
    part: Part
    sep: str

    def column(self, name: str, role: Role, shown: str) -> Column:
        cells = self.columns[name]
        if isinstance(cells, Coded):
            return Column(cells, shown, self.place, from_text=True)
        if role == "number":
            return Column(
                self.part.cells.numbers(cells, self.sep, shown, self.place), shown, self.place, True
            )
        texts = encode(cells).relabel(lambda text: text.replace(f"{self.sep}{_END}\n", "\n"))
        if role == "label":
            self._check_no_second_header(name, texts)
        return Column(
            self.part.cells.labels(texts, self.sep, fractions=role == "label"), shown, self.place, True
        )

    def _check_no_second_header(self, name: str, texts: Coded) -> None:
        named = texts.lookup(lambda text: folded(text.lstrip("\ufeff")) == folded(name), bool)
        for row in np.flatnonzero(named)[:1].tolist():
            if all(
                folded(self.columns[other][row].lstrip("\ufeff")) == folded(other)
                for other in self.part.required
            ):
                raise InputError(
                    f"{self.place.of(row)}: the header stands here again. "
                    "Remove it, or read the parts with a glob."
                )


def _reader(lines: Any, sep: str, *, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=sep, skipinitialspace=True, strict=strict)


def _find_header(lines: list[str], part: Part) -> _Header:
    """The first line that names every required column, or else the one that comes nearest."""
    wanted = set(map(folded, part.required))
    best, best_score = None, (-1, 0)
    for index, line in enumerate(lines):
        if "\0" in line:
            raise part.undecodable()
        for sep in part.sep or _SEPARATORS:
            reader = _reader(lines[index:], sep)
            try:
                cells = next(reader)
            except csv.Error:
                continue
            score = len(wanted & set(map(folded, cells))), sum(map(bool, cells))
            if score > best_score and cells:
                best, best_score = _Header(cells, sep, index + 1, index + reader.line_num), score
        if best_score[0] == len(wanted):
            break
    if best is None:
        raise InputError(f"{part.shown} is empty. Check the job that wrote it.")
    return best


def _check_title(lines: list[str], header: _Header, positions: list[int], part: Part) -> None:
    """Lines above the header are skipped, so they must not be rows, as they are in a file that was sorted."""

    def shapes(line: str) -> set[tuple[int, str]]:
        cells: list[str] = next(_reader([line[:100_000]], header.sep), [])
        if len(cells) != len(header.cells):
            return set()
        return {(at, re.sub(r"^[-+]?\d[\d.,]*(e[-+]?\d+)?$", "0", cells[at].strip())) for at in positions}

    below = set().union(*map(shapes, lines[header.last_line :])) if header.line > 1 else set()
    above = {number: shapes(line) for number, line in enumerate(lines[: header.line - 1], 1)}
    above = {number: found for number, found in above.items() if found and all(text for _, text in found)}
    # Rows repeat their labels, and their numbers all look alike. A title's words stand once.
    seen = Counter(text for found in (below, *above.values()) for _, text in found)
    for number, found in above.items():
        fits = {(at, text == "0") for at, text in found} <= {(at, text == "0") for at, text in below}
        if not below or (fits and any(seen[text] > 1 for _, text in found)):
            raise InputError(
                f"{part.shown}:{number}: this looks like a row, but the header is on line {header.line}. "
                "Move the header above the rows."
            )


def _is_total(line: str, part: Part, header: _Header) -> bool:
    """A spreadsheet's last row of sums would pass for a row, and one large enough to make any R² good."""
    sep = re.escape(header.sep)
    found = re.fullmatch(rf'[\s"{sep}]*((?:grand )?total|sum)s?:?[ "]*{sep}[-+\d\s.,%"{sep}]*', line, re.I)
    return found is not None and sum(found[1] in "".join(cells) for _, cells in _records(part, header)) == 1


def _records(part: Part, header: _Header) -> Iterator[tuple[int, list[str]]]:
    """Each row's first line and its cells. This is slow, and is used only to find or rule out a fault."""
    empty_row = re.compile(header.empty_row + "\n?")
    pending: list[tuple[int, str]] = []

    def lines(stream: IO[str]) -> Iterator[str]:
        for number, line in enumerate(stream, 1):
            if number > header.last_line and not empty_row.fullmatch(line):
                pending.append((number, line))
                yield line

    with part.open() as stream:
        usual_limit = csv.field_size_limit(_LONGEST_CELL)
        try:
            for cells in _reader(lines(stream), header.sep):
                if len(pending) > 1 or (cells and cells[-1].endswith("\n")):
                    # A stray quote swallows the rows below it, but rarely ends as a real cell does.
                    next(_reader([line for _, line in pending], header.sep, strict=True))
                    if len(pending) > 1 and all(
                        line.count("\t") == len(header.cells) - 1 > 0 for _, line in pending
                    ):
                        raise csv.Error  # TSV is often written without quoting, and each line here is a row
                yield pending[0][0], cells
                pending.clear()
        except csv.Error:
            raise InputError(
                f"{part.shown}:{pending[0][0]}: a quote opens here and runs on into the rows below. "
                'Write a quote inside a cell as "".'
            ) from None
        finally:
            csv.field_size_limit(usual_limit)


def _place(part: Part, header: _Header, offset: int, row: int) -> str:
    return f"{part.shown}:{next(islice(_records(part, header), offset + row, None))[0]}"


def _check_rows(part: Part, header: _Header) -> None:
    width = len(header.cells)
    for line, cells in _records(part, header):
        if len(cells) == width:
            continue
        if len(cells) < width:
            detail = (
                f"It ends before column {quoted(header.cells[len(cells)])}. Complete the row or remove it."
            )
        else:
            detail = (
                f"It goes on past column {quoted(header.cells[-1])}. "
                f"Quote any cell that holds {quoted(header.sep)}, and name every column."
            )
        raise InputError(
            f"{part.shown}:{line}: this row has {counted(len(cells), 'cell')}, but the header has {width}. "
            f"{detail}"
        )
