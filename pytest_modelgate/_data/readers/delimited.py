"""CSV and TSV files, as people and spreadsheets save them. Arrow parses them, a block of rows at a time."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..._errors import InputError
from ..._text import counted, quoted
from ..coded import Coded
from ..column import Column, Place
from ..table import Role
from .header import Header, check_title, find_header
from .part import BLOCK_CHARACTERS, LONGEST_ROW, Part, folded
from .piece import LAST_ROWS, Piece

_HEADER_LINES = 100
_DOUBLED = r'[^"]*(?:""[^"]*)*'  # the inside of a quoted cell
_ESCAPED = r'[^"\\]*(?:\\[\s\S][^"\\]*)*'  # the same, as Spark writes it


def read_delimited(part: Part) -> Iterator[Piece]:
    with part.open() as stream:
        yield from read_text(stream, part.location.sep or ",;\t|", part)


def read_text(stream: IO[str], separators: str, part: Part) -> Iterator[Piece]:
    lines = list(islice(stream, _HEADER_LINES))
    header = find_header(lines, separators, part)
    positions = part.positions(header.cells, header.line)
    check_title(lines, header, [positions[name] for name in part.required], part)
    has_only_values = set(part.required.values()) == {"value"}
    line, rest = header.last_line + 1, "".join(lines[header.last_line :])
    while text := rest + (more := stream.read(BLOCK_CHARACTERS) + stream.readline()):
        if "\0" in text:
            raise part.undecodable()
        text, rest = text if text.endswith("\n") else text + "\n", ""
        if is_irregular := _is_irregular(text, header.sep):
            text, rest = _regular(text, header, part, line, may_go_on=bool(more) and len(text) < LONGEST_ROW)
        if has_only_values and (is_irregular or len(header.cells) == 1):
            end = _start_of_padding(text, header, part)
            _check_no_empty_row(text[:end], header, part, line)
            if more:  # it is padding only if no row follows
                text, rest = text[:end], text[end:] + rest
        if is_irregular:
            text = _without_empty_rows(text, header.sep)
        place = part.lines_from(line, text)
        if text and (table := _parse(text, header, positions.values(), place)).num_rows:
            columns = {name: table[str(at)].chunk(0) for name, at in positions.items()}
            yield _TextPiece(columns, table.num_rows, place, part, header, text)
        line += text.count("\n") + (text.count("\0") if is_irregular else 0)


def _is_irregular(text: str, sep: str) -> bool:
    """Whether a row has only empty cells, or a quote does not simply enclose a cell on one line."""
    s, cell = rf"\x{ord(sep):02x}", r'(?:"[^"\n]*")'
    pattern = rf'^[ \t"{s}]+\n' + ("|  |^ " if sep == " " else "")
    if '"' in text:
        pattern += rf'|^(?:(?:[^"{s}\n]*|{cell}+){s})*(?:[^"{s}\n]+"|{cell}*"[^"\n]*\n|{cell}+[^"{s}\n])'
    return bool(pc.match_substring_regex(pa.scalar(text.encode()), f"(?m){pattern}").as_py())


def _start_of_padding(text: str, header: Header, part: Part) -> int:
    """A spreadsheet may end in empty rows, and any file in blank lines."""
    rows, has_other_columns = f"\n{text}", len(header.cells) > len(part.required)
    return rows.index("\n", len(rows.rstrip(f' \t\n"{header.sep}' if has_other_columns else " \t\n")))


def _check_no_empty_row(text: str, header: Header, part: Part, line: int) -> None:
    """With no truth or id beside the values, an empty row is how an example that failed is written."""
    s = re.escape(header.sep)
    empty = rf'\n[ \t"{s}]*\n' if len(header.cells) == 1 else rf'\n *["{s}][ \t"{s}]*\n'
    if found := re.search(empty, f"\n{text}"):
        line += text.count("\n", 0, found.start()) + text.count("\0", 0, found.start())
        raise InputError(
            f"{part.shown}:{line}: this row is empty, so its values are missing. "
            "No row is dropped for you: mend it or, if it is no example, remove it."
        )


def _regular(text: str, header: Header, part: Part, line: int, *, may_go_on: bool) -> tuple[str, str]:
    """The whole rows, each on one line and quoted as Arrow reads it, and the start of a row that goes on.

    Arrow takes a quote after a space for text, and lets a stray one swallow rows without a word.
    """
    s, pad = re.escape(header.sep), "[{}]*".format(" \t".replace(header.sep, ""))
    end, on_one_line = rf'"{pad}(?=[{s}\n])', _ESCAPED.replace('[^"', r'[^\n"').replace(r"[\s\S]", ".")
    # A backslash escapes a quote only in a cell that doubled quotes do not explain.
    closed = rf"({_DOUBLED})(?<!\\){end}|({on_one_line}){end}|({_DOUBLED}){end}|({_ESCAPED}){end}"
    unclosed = rf'(?P<open>(?:{_DOUBLED}|{_ESCAPED})\Z)|(?P<loose>(?:[^"\n]|"")*"(?!")[^{s}\n]*)|'
    rest_at = len(text)

    def runs_on(before: str) -> InputError:
        number = line + before.count("\n") + before.count("\0")
        return InputError(
            f"{part.shown}:{number}: a quote opens here and runs on into the rows below. "
            'Write a quote inside a cell as "".'
        )

    def rewrite(match: re.Match[str]) -> str:
        nonlocal rest_at
        if match.lastgroup == "loose":
            return '"' + match["loose"]
        if match.lastindex is None or (match.lastgroup == "open" and not may_go_on):
            raise runs_on(text[: match.start()])
        if match.lastgroup == "open":
            rest_at = match.start()
            return ""
        inside = match[match.lastindex].replace("\n", "\0")
        return '"' + (inside if match.lastindex % 2 else inside.replace('\\"', '""')) + '"'

    rows, line_end, begun = re.sub(rf'(?<![^{s}\n]) *"(?:{closed}|{unclosed})', rewrite, text).rpartition(
        "\n"
    )
    # TSV is often written without quoting, so a cell of which each line is a whole row is no cell.
    for row in re.finditer(r"(?m)^.*\0.*", rows) if header.sep == "\t" else ():
        if all(each.count("\t") == len(header.cells) - 1 > 0 for each in row[0].split("\0")):
            raise runs_on(rows[: row.start()])
    return rows + line_end, begun.replace("\0", "\n") + text[rest_at:]


def _without_empty_rows(text: str, sep: str) -> str:
    """They become blank lines, which Arrow skips. Where spaces separate, several count as one."""
    return re.sub(
        rf'(?m)^(?:[ \t{re.escape(sep)}]|"")+$' + ("|(?<![^ \n]) +" if sep == " " else ""), "", text
    )


def _parse(text: str, header: Header, positions: Iterable[int], place: Place) -> Any:
    data, width, ragged = text.encode(), len(header.cells), []
    names = [str(at) for at in set(positions) or {0}]

    def note(row: Any) -> str:
        ragged.append(row)
        return "skip"

    table = pa.csv.read_csv(
        pa.BufferReader(data),
        pa.csv.ReadOptions(column_names=[*map(str, range(width))], block_size=len(data), use_threads=False),
        pa.csv.ParseOptions(delimiter=header.sep, invalid_row_handler=note),
        pa.csv.ConvertOptions(
            include_columns=names, column_types=dict.fromkeys(names, pa.string()), check_utf8=False
        ),
    )
    if not ragged:
        return table
    if (cells := ragged[0].actual_columns) < width:
        detail = f"It ends before column {quoted(header.cells[cells])}. Complete the row or remove it."
    else:
        detail = (
            f"It goes on past column {quoted(header.cells[-1])}. "
            f"Quote any cell that holds {quoted(header.sep)}, and name every column."
        )
    where = place.of(ragged[0].number - 1)
    raise InputError(f"{where}: this row has {counted(cells, 'cell')}, but the header has {width}. {detail}")


@dataclass
class _TextPiece(Piece):
    header: Header
    text: str

    def read(self, name: str, role: Role, shown: str) -> Column:
        cells, reader, sep = self.columns[name], self.part.cells, self.header.sep
        if role in ("number", "value"):
            numbers = reader.numbers(cells, sep, shown, self.place, booleans=role == "value")
            return Column(numbers, shown, self.place, from_text=True)
        labels = reader.labels(cells, sep, are_keys=role == "key")
        if role == "label" and isinstance(labels, Coded):
            self._check_no_second_header(name, labels)
        return Column(labels, shown, self.place, from_text=True)

    def holds_text(self, name: str) -> bool:
        return False  # a cell has no type

    def last_rows(self) -> list[list[Any]]:
        text = "\n".join(self.text.rstrip("\n").rsplit("\n", LAST_ROWS)[-LAST_ROWS:]) + "\n"
        table = _parse(text, self.header, range(len(self.header.cells)), self.place)
        return [column.to_pylist() for column in table.columns]

    def _check_no_second_header(self, name: str, labels: Coded) -> None:
        def names(cell: Any, column: str) -> bool:
            return folded(str(cell).lstrip("\ufeff")) == folded(column)

        if not any(names(label, name) for label in labels.values):
            return
        row = int(np.argmax(labels.lookup(lambda label: names(label, name), bool)))
        if all(names(self.columns[other][row], other) for other in self.part.required):
            raise InputError(
                f"{self.place.of(row)}: the header stands here again. "
                "Remove it, or read the parts with a glob."
            )
