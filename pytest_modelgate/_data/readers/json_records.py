"""Rows of JSON. jiter and Arrow parse lines, and the standard library streams an array."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import IO, Any

import jiter
import pyarrow as pa

from ..._common.errors import InputError
from ..column import RowLocator
from .data_file import LONGEST_ROW, DataFile
from .flat_json import FlatBlocks
from .json_document import (
    arrays_of_rows,
    check_memory,
    document_rows,
    has_any_value,
    how_to_name_rows,
    load_document,
    parse_json,
    paths_in,
    values_at,
    without_repeated_keys,
)
from .typed_table import TypedTable

Record = dict[str, Any]

BLOCK_CHARACTERS = 1_000_000
_DOCUMENT_BATCH_ROWS = 131_072
_MOST_FLAT_KEYS = 100  # records with more keys are not handed to Arrow
_RECORDS_FOR_NAMES = 100  # how many records are looked at to tell names of columns from a row's text
_SHORT_LINE = 150  # bytes. Lines that are shorter on average get a quicker check for repeated keys
# What may follow a record of an array: a comma with more after it, or the bracket that ends the text.
_AFTER_RECORD = re.compile(r"\s*(?:,\s*(?=\S)|(?P<closing_bracket>\])\s*\Z)")
_NEXT_LINE = re.compile(r"\}\s*\n\s*\{")  # one object after another, as only JSON Lines has them
_ARROW_TYPES = {str: pa.string(), bool: pa.bool_(), int: pa.int64(), float: pa.float64()}


def read_json(file: DataFile) -> Iterator[TypedTable]:
    """Yield the rows of JSON Lines, of an array of objects, or of the array that ``rows`` names."""
    if file.location.rows:
        records = file.parsed_once(document_rows)
        for offset in range(0, len(records), _DOCUMENT_BATCH_ROWS):
            batch = records[offset : offset + _DOCUMENT_BATCH_ROWS]
            yield records_table(batch, file.locator_by_row(offset), file)
        return
    with file.open() as stream:
        start = stream.read(BLOCK_CHARACTERS)
        if start.lstrip().startswith("["):  # the ending is no guide, as Spark names JSON Lines .json too
            yield from _read_array(start, stream, file)
            return
        try:
            yield from _read_lines(start, stream, file)
        except InputError:
            may_be_one_document = not _NEXT_LINE.search(start)
            if may_be_one_document:
                _check_is_no_document(file, has_several_lines="\n" in start.strip())
            raise


def _check_is_no_document(file: DataFile, *, has_several_lines: bool) -> None:
    """Refuse, with the paths that ``rows`` could name, a file that failed as lines but is valid JSON."""
    try:
        document = load_document(file)
    except InputError as error:  # it is too large, which says more than the error of its first line
        raise error from None
    except ValueError:
        return
    # A single line with no array of rows is more likely one bad row, whose own error then stands.
    if has_several_lines or arrays_of_rows(document):
        raise InputError(
            f"{file.name} is one JSON document. {how_to_name_rows(document)} "
            "A log of Inspect needs 'format: inspect' instead."
        ) from None


def records_table(records: list[Record], locator: RowLocator, file: DataFile) -> TypedTable:
    """Return the wanted columns of some of a file's records. A column's name may be a dotted path.

    JSON has no header, so this also updates ``file.header`` and ``file.known_names`` with the records' keys.
    """
    file.has_header = False
    # The header is every key so far, and every wanted path that leads to a value.
    keys = set(file.header).union(*records)
    values_by_path = {name: values_at(records, name) for name in file.wanted if "." in name}
    if values_by_path:
        keys.update(path for path, values in values_by_path.items() if has_any_value(values))
        # The first record's paths let a wanted one match in another letter case, or get a "Did you mean".
        keys.update(path for path, _ in paths_in(records[0]))
    known_names = _shared_keys(records) or file.known_names
    key_by_name = _set_header_and_find_keys(sorted(keys), known_names, file)
    columns = {
        name: _column(values_by_path.get(key) or values_at(records, key)) for name, key in key_by_name.items()
    }
    return TypedTable(columns, len(records), locator, file)


def _set_header_and_find_keys(header: list[str], known_names: list[str], file: DataFile) -> dict[str, str]:
    """Store the header and its known names in ``file``, and return {wanted column: its key in a record}."""
    positions = file.find_columns(header, known_names=known_names)
    file.header = header  # find_columns stored the keys stripped, but a record has them with their spaces
    return {name: header[position] for name, position in positions.items()}


def _shared_keys(records: list[Record]) -> list[str]:
    """Return the keys that most of the first records have, which a message may list as names of columns.

    A key that only one row has may be that row's private text.
    """
    first_records = records[:_RECORDS_FOR_NAMES]
    counts = Counter(chain.from_iterable(first_records))
    return [key for key, count in counts.items() if count > max(1, len(first_records) / 2)]


def _read_lines(start: str, stream: IO[str], file: DataFile) -> Iterator[TypedTable]:
    """Yield the rows of JSON Lines in blocks. ``start`` is the text that was already read."""
    first_line, blocks = 1, FlatBlocks(_blocks(start, stream))
    for text, flat in blocks:
        if flat is not None:  # Arrow has parsed this block, which has no key that is not in the header yet
            locator = file.locator_by_line(range(first_line, first_line + flat.num_rows))
            keys = _set_header_and_find_keys(file.header, file.known_names, file)  # the header stays as it is
            # FlatBlocks has combined each column into one chunk.
            columns = {name: flat[key].chunk(0) for name, key in keys.items()}
            yield TypedTable(columns, flat.num_rows, locator, file)
            first_line += flat.num_rows
            continue
        lines = text.removesuffix("\n").split("\n")
        numbers: Sequence[int] = range(first_line, first_line + len(lines))
        first_line += len(lines)
        if not all(map(str.strip, lines)):
            numbers = [number for number, line in zip(numbers, lines, strict=True) if line.strip()]
            lines = [line for line in lines if line.strip()]
        if lines:
            locator = file.locator_by_line(numbers)
            records = _parse_lines(lines, locator, file.wanted)
            is_only_line = len(records) == 1 and numbers[0] == 1
            if is_only_line:
                _check_is_no_table(records[0], file)
            yield records_table(records, locator, file)
            blocks.schema = _flat_schema(records, file.header)  # lets Arrow try the next blocks


def _check_is_no_table(record: Record, file: DataFile) -> None:
    """Refuse a .json file whose only line holds whole columns, as they would pass for the lists of one row.

    pandas writes that by default, with a mapping from the index for each column.
    """
    columns = list(record.values())
    if ".json" not in file.path.suffixes or not all(isinstance(cells, (list, dict)) for cells in columns):
        return
    # The columns of one table all have the same length or, as mappings, the same keys.
    shapes = {len(cells) if isinstance(cells, list) else tuple(cells) for cells in columns}
    if len(shapes) == 1 and len(columns[0]) > 1 and record.keys() & set(file.wanted):
        raise InputError(
            f"{file.name} seems to hold whole columns, and not rows. Write an array of rows, as pandas does "
            "with to_json(orient='records'). If it is one row, put that in an array too."
        )


def _blocks(start: str, stream: IO[str]) -> Iterator[str]:
    """Yield the text in blocks of whole lines."""
    text = start
    # readline completes the line that the block's end has cut.
    while text := text + stream.readline(LONGEST_ROW):
        yield text
        text = stream.read(BLOCK_CHARACTERS)


def _flat_schema(records: list[Record], keys: list[str]) -> Any:
    """Return the Arrow schema of records whose every key has single values of one type, or else None."""
    is_first_nested = any(type(value) in (list, dict) for value in records[0].values())
    if len(keys) > _MOST_FLAT_KEYS or is_first_nested:  # the first record spares a look at the others
        return None
    fields = []
    for key in keys:
        values = [record.get(key) for record in records]
        kind = _arrow_type(values) if has_any_value(values) else pa.null()
        # A key that is not printable may hold half of an emoji, which Arrow cannot take as a name.
        if kind is None or pa.types.is_list(kind) or not key.isprintable():
            return None
        fields.append((key, kind))
    return pa.schema(fields)


def _parse_lines(lines: list[str], locator: RowLocator, names: Sequence[str]) -> list[Record]:
    """Return the record on each line. An error may quote a key that is one of ``names``."""
    if (records := _parse_together(lines)) is not None:
        return records
    records = []
    for row, line in enumerate(lines):
        try:
            records.append(_as_record(parse_json(line.encode(), names)))
        except ValueError as error:
            raise _not_a_row(
                locator.describe(row), str(error).replace("line 1 column", "character")
            ) from None
    return records


def _parse_together(lines: list[str]) -> list[Record] | None:
    """Parse all lines as one array, which halves the time. Return None if they must be parsed one by one."""
    array = f"[{','.join(lines)}]".encode()
    check_memory(array)
    # Looking for a repeated key doubles the time of short lines. Every key is followed by a colon, so none
    # was repeated if the text has no more colons than the records have keys.
    are_short = len(array) < _SHORT_LINE * len(lines)
    try:
        records: list[Record] = jiter.from_json(array, catch_duplicate_keys=not are_short)
        if len(records) != len(lines) or set(map(type, records)) != {dict}:
            return None
        if are_short and array.count(b":") != sum(map(len, records)):
            jiter.from_json(array, catch_duplicate_keys=True)  # only to raise if a key is repeated
    except ValueError:
        return None
    return records


def _read_array(start: str, stream: IO[str], file: DataFile) -> Iterator[TypedTable]:
    """Yield the rows of a JSON array in blocks. ``start`` is the text that was already read."""
    decoder = json.JSONDecoder(object_pairs_hook=partial(without_repeated_keys, names=file.wanted))
    text = start.lstrip().removeprefix("[")  # what has been read, but not yet decoded
    rows_before = 0  # how many rows earlier blocks gave
    is_closed = text.strip() == "]"  # whether the array's closing bracket has been reached
    while not is_closed:
        # One block is read ahead, to tell a record that the block's end cuts from one that is broken.
        # Reading stops at LONGEST_ROW, so that a broken record cannot pull the whole file into memory.
        more = stream.read(BLOCK_CHARACTERS) if len(text) < LONGEST_ROW else ""
        text = text.lstrip()
        next_start = 0  # where in `text` the next record starts
        locator = file.locator_by_row(rows_before)
        records: list[Record] = []
        try:
            while not is_closed:
                record, end = decoder.raw_decode(text, next_start)
                mark = _AFTER_RECORD.match(text, end)
                # A bracket at the end of a block closes the array only if the file ends there too.
                # The error is of the decoder's own kind, so that it too waits for the next block.
                if not mark or (mark["closing_bracket"] and more):
                    raise json.JSONDecodeError("Expecting ',' and a row, or a closing ']'", text, end)
                records.append(_as_record(record))
                next_start, is_closed = mark.end(), bool(mark["closing_bracket"])
        except json.JSONDecodeError as error:
            if not more:  # otherwise the record may go on in the next block
                raise _not_a_row(locator.describe(len(records)), error.msg) from None
        except (ValueError, RecursionError) as error:
            raise _not_a_row(locator.describe(len(records)), error) from None
        if records:
            yield records_table(records, locator, file)
        text = text[next_start:] + more
        rows_before += len(records)


def _as_record(value: Any) -> Record:
    if not isinstance(value, dict):
        raise ValueError("it is not an object")
    return value


def _not_a_row(where: str, problem: object) -> InputError:
    return InputError(
        f"{where}: not a row of JSON: {problem}. Write one object a line, or one array of objects, "
        "as pandas does with to_json(orient='records')."
    )


def _column(values: list[Any]) -> Any:
    """Return values as an Arrow array or, if no Arrow type holds them exactly, as a list."""
    if (kind := _arrow_type(values)) is not None:
        with suppress(OverflowError, UnicodeError, pa.ArrowInvalid):  # as for a whole number from 2**63
            return pa.array(values, kind)
    return values


def _arrow_type(values: list[Any]) -> Any:
    """Return the one type of the values that are not null, or None for mappings and for mixed types."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {list}:
        inner = _arrow_type(list(chain.from_iterable(filter(None, values))))
        return None if inner is None else pa.list_(inner)
    if kinds == {int, float}:  # pa.array refuses a whole number that a float would round
        return pa.float64()
    return _ARROW_TYPES.get(kinds.pop()) if len(kinds) == 1 else None
