"""JSON Lines, and JSON arrays of records.

Arrow parses a block with the types that earlier rows had. A block that does not fit them, or holds mappings
whose keys are free, is decoded by Python, which also words the errors.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, count, islice
from typing import IO, Any

import pyarrow as pa
import pyarrow.json

from ..._errors import InputError
from ..._text import quoted
from ..column import Place
from .part import BLOCK_CHARACTERS, LONGEST_ROW, Part, folded
from .piece import Piece

_SAMPLE_ROWS = 32
_TYPES = {"str": pa.string(), "bool": pa.bool_(), "int": pa.int64(), "float": pa.float64(), "": pa.null()}
_TYPES["float int"] = pa.float64()
_AFTER_RECORD = re.compile(r"\s*(?:,\s*|(?P<last>\])\s*\Z)")
_BETWEEN_RECORDS = re.compile(r"\}\s*,\s*\{")


def read_json(part: Part) -> Iterator[Piece]:
    part.has_header = False
    with part.open() as stream:
        start = stream.read(BLOCK_CHARACTERS)
        if start.lstrip().startswith("["):
            yield from _read_array(start.lstrip()[1:], stream, _Parser(part))
        else:
            yield from _read_lines(start, stream, _Parser(part))


def _read_lines(start: str, stream: IO[str], parser: _Parser) -> Iterator[Piece]:
    line, text = 1, start
    while text := text + stream.readline():
        text = text if text.endswith("\n") else text + "\n"
        place, breaks = parser.part.lines_from(line, text), text.count("\n")
        parser.sample(_lines(text, place))
        if piece := parser.by_arrow(text, breaks, place):
            yield piece
        elif records := list(_lines(text, place)):
            yield parser.by_python(records, place, line)
        line, text = line + breaks, stream.read(BLOCK_CHARACTERS)


def _lines(text: str, place: Place) -> Iterator[dict[str, Any]]:
    for row, line in enumerate(re.finditer(r"(?m)^[ \t]*[^ \t\n].*", text)):
        try:
            yield _record(_DECODER.decode(line[0]))
        except (ValueError, RecursionError) as error:
            raise _no_row(place.of(row), error) from None


def _read_array(text: str, stream: IO[str], parser: _Parser) -> Iterator[Piece]:
    offset, is_closed = 0, text.strip() == "]"
    while not is_closed:
        more = stream.read(BLOCK_CHARACTERS) if len(text) < LONGEST_ROW else ""
        place, text = parser.part.rows_from(offset), text.lstrip()
        parser.sample(record for record, _ in _elements(text, place, is_last=False))
        # The records become lines. A break that lands inside one spoils it, and Arrow then declines.
        *lines, rest = _BETWEEN_RECORDS.split(text.replace("\n", " "))
        if more and lines and (piece := parser.by_arrow("}\n{".join(lines) + "}\n", len(lines), place)):
            yield piece
            offset, text = offset + piece.rows, "{" + rest
        elif found := list(_elements(text, place, is_last=not more)):
            yield parser.by_python([record for record, _ in found], place)
            offset, text, is_closed = offset + len(found), text[found[-1][1] :], not more
        text += more


def _elements(text: str, place: Place, *, is_last: bool) -> Iterator[tuple[dict[str, Any], int]]:
    """Each whole record, and where the next one starts."""
    start = 0
    for row in count():
        try:
            record, end = _DECODER.raw_decode(text, start)
            if not (mark := _AFTER_RECORD.match(text, end)) or (mark["last"] and not is_last):
                raise json.JSONDecodeError("Expecting ',' or a closing ']'", text, end)
            yield _record(record), (start := mark.end())
        except (ValueError, RecursionError) as error:
            if is_last or not isinstance(error, json.JSONDecodeError):
                raise _no_row(place.of(row), error) from None
            return
        if mark["last"]:
            return


class _Parser:
    def __init__(self, part: Part) -> None:
        self.part = part
        self._keys: dict[str, None] = {}
        self._names: dict[str, str] = {}  # the key of each wanted column
        self._types: dict[str, Any] = {}

    def sample(self, records: Iterator[dict[str, Any]]) -> None:
        """Learn the types from the first rows, if those have every wanted key."""
        first = [] if self._keys else list(islice(records, _SAMPLE_ROWS))
        if first and {*map(folded, self.part.required)} <= {folded(key) for row in first for key in row}:
            self._learn(first)

    def by_arrow(self, text: str, lines: int, place: Place) -> Piece | None:
        """None unless each line is one object that fits what is known of the rows."""
        unseen = {*self.part.required, *self.part.optional} - {*self.part.partitions, *self._names}
        if unseen or not self._types or None in self._types.values():
            return None
        if text[0] != "{" or text.count("}\n{") != lines - 1:  # some versions crash on a line of null
            return None
        options = pa.json.ParseOptions(pa.schema(self._types), unexpected_field_behavior="ignore")
        try:
            table = pa.json.read_json(pa.BufferReader(text.encode()), parse_options=options)
        except pa.ArrowException:
            return None
        columns = {name: table[key].combine_chunks() for name, key in self._names.items()}
        return Piece(columns, lines, place, self.part) if len(table) == lines else None

    def by_python(self, records: list[dict[str, Any]], place: Place, line: int | None = None) -> Piece:
        columns = self._learn(records, line)
        for name, key in self._names.items():
            if self._types[key] is not None:
                with suppress(OverflowError, UnicodeError, pa.ArrowInvalid):  # as for an id of 30 digits
                    columns[name] = pa.array(columns[name], self._types[key])
        return Piece(columns, len(records), place, self.part)

    def _learn(self, records: list[dict[str, Any]], line: int | None = None) -> dict[str, Any]:
        self._keys.update(dict.fromkeys(chain.from_iterable(records)))
        keys = list(self._keys)
        self._names = {name: keys[at] for name, at in self.part.positions(keys, line).items()}
        columns = {name: [record.get(key) for record in records] for name, key in self._names.items()}
        self._types = {self._names[name]: _type(values) for name, values in columns.items()}
        for name, role in self.part.required.items():
            if role in ("number", "value") and self._types[self._names[name]] == pa.int64():
                self._types[self._names[name]] = pa.float64()
        return columns


def _type(values: list[Any]) -> Any:
    """None for mappings, and for values of mixed types."""
    present = [value for value in values if value is not None]
    kinds = " ".join(sorted(kind.__name__ for kind in set(map(type, present))))
    if kinds == "list" and (inner := _type(list(chain.from_iterable(present)))) is not None:
        return pa.list_(inner)
    return _TYPES.get(kinds)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    row = dict(pairs)
    if len(row) < len(pairs):
        keys = [key for key, _ in pairs]
        raise ValueError(f"the key {quoted(next(key for key in keys if keys.count(key) > 1))} stands twice")
    return row


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats)


def _record(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError("it is not an object")
    return value


def _no_row(where: str, error: Exception) -> InputError:
    problem = f"{error.msg} at character {error.colno}" if isinstance(error, json.JSONDecodeError) else error
    return InputError(
        f"{where}: not a row of JSON: {problem}. Write one object a line, or one array of objects, "
        "as pandas does with to_json(orient='records')."
    )
