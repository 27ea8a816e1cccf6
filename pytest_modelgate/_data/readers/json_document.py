"""JSON that is parsed whole, and dotted paths into nested values."""

from __future__ import annotations

import json
import mmap
import re
from collections import Counter
from collections.abc import Container, Iterator
from functools import partial
from typing import Any

import jiter

from ..._common.errors import InputError
from ..._common.text import listed, quoted
from .data_file import DataFile

LARGEST_DOCUMENT = 500_000_000  # bytes; parsed, a document takes several times as much memory
# About how many bytes of Python objects each of these characters stands for: a dict, a list and an item.
_PARSED_SIZES = {b"{": 200, b"[": 100, b",": 50}
_SMALL_TEXT = 5_000_000  # bytes; up to this size, JSON is taken to fit in memory without a check
_DEEPEST_HINT = 4  # levels of nesting that a message looks into
# A document's keys may be its rows' own text, such as names. A message spells out only these.
_USUAL_KEYS = {
    *("annotations", "cases", "data", "detections", "documents", "examples", "images", "items", "outputs"),
    *("predictions", "prompts", "records", "result", "results", "rows", "runs", "samples", "test", "tests"),
}


def parse_json(data: bytes, names: Container[str] = ()) -> Any:
    """Return one JSON value, or raise a ValueError.

    ``names`` are the keys that its message may quote. Any other key could be the text of a row.
    """
    check_memory(data)
    try:
        return jiter.from_json(data, catch_duplicate_keys=True)
    except ValueError as error:
        # Kept for a repeated key, whose place `json` does not tell.
        found = re.search(r" at line \d+ column \d+\Z", str(error))
        at_line_and_column = found[0] if found else ""
    # Parse again with `json`, for two reasons. jiter's messages quote keys, which may be a row's text. And
    # jiter refuses half of an emoji (a lone surrogate), which a program leaves where it cuts a text short.
    try:
        return json.loads(data.decode(), object_pairs_hook=partial(without_repeated_keys, names=names))
    except json.JSONDecodeError as error:
        problem = error.msg.removesuffix(" at")  # as in "Unterminated string starting at"
        raise ValueError(f"{problem} at line {error.lineno} column {error.colno}") from None
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    except RepeatedKeyError as error:
        raise ValueError(f"{error}{at_line_and_column}") from None


class RepeatedKeyError(ValueError):
    """An object has a key twice, so that one of its values would be lost."""


def without_repeated_keys(pairs: list[tuple[str, Any]], names: Container[str]) -> dict[str, Any]:
    """Return an object's pairs as a dict, or refuse a repeated key. It is quoted if it is in ``names``."""
    record = dict(pairs)
    if len(record) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise RepeatedKeyError(
            f"the key {quoted(key)} stands twice" if key in names else "a key stands twice"
        )
    return record


def check_memory(data: bytes) -> None:
    """Raise MemoryError if the process could not hold this JSON parsed. jiter would abort the process."""
    if len(data) > _SMALL_TEXT:
        needed = len(data) + sum(size * data.count(mark) for mark, size in _PARSED_SIZES.items())
        try:
            mmap.mmap(-1, needed, access=mmap.ACCESS_COPY).close()  # which reserves memory and touches none
        except OSError:
            raise MemoryError from None


def values_at(rows: list[Any], path: str) -> list[Any]:
    """Return what each row has at a dotted path, or None. A key may itself have dots, as qwen2.5 does."""
    # Try the whole path as one key. Until some row has a value, split it at each dot in turn, into a first
    # key and the path below that key.
    values = _children(rows, path)
    for dot in re.finditer(r"\.", path):
        if has_any_value(values):
            break
        children = _children(rows, path[: dot.start()])
        if has_any_value(children):
            values = values_at(children, path[dot.end() :])
    return values


def has_any_value(values: list[Any]) -> bool:
    """Return whether any of the values is not None."""
    return values.count(None) < len(values)


def _children(rows: list[Any], key: str) -> list[Any]:
    """Return what each row has under a key, or None. In a row that is a list, a key such as "0" indexes."""
    return [row.get(key) if type(row) is dict else _item(row, key) for row in rows]


def _item(row: Any, index: str) -> Any:
    return row[int(index)] if type(row) is list and index.isdecimal() and int(index) < len(row) else None


def paths_in(value: Any, depth: int = _DEEPEST_HINT) -> Iterator[tuple[str, Any]]:
    """Yield the dotted path of each value in nested objects, with that value."""
    if isinstance(value, dict) and depth:
        for key, child in value.items():
            yield key, child
            yield from ((f"{key}.{path}", inner) for path, inner in paths_in(child, depth - 1))


def load_document(file: DataFile) -> Any:
    """Return a whole file as one JSON value. Bad JSON is a bare ValueError, which does not name the file."""
    with file.open() as stream:  # it gives text in any encoding, and jiter takes UTF-8 bytes
        is_too_large = file.path.stat().st_size > LARGEST_DOCUMENT
        data = b"" if is_too_large else stream.read(LARGEST_DOCUMENT + 1).encode()
    if is_too_large or len(data) > LARGEST_DOCUMENT:  # a small gzip file may unpack to more
        raise InputError(
            f"{file.name} is a JSON document of over {LARGEST_DOCUMENT / 1e6:,g} MB, which is the limit, as "
            "it is held in memory whole. Write its rows as JSON Lines, or an Inspect log as .eval."
        )
    return parse_json(data, names=file.wanted)


def read_document(file: DataFile) -> Any:
    """Return a whole file as one JSON value. Bad JSON is an InputError, worded for the user."""
    try:
        return load_document(file)
    except (InputError, UnicodeError):  # both are kinds of ValueError. `read.py` words a UnicodeError
        raise
    except ValueError as error:
        raise InputError(f"{file.name} is not one JSON document: {error}. Write it again.") from None


def arrays_of_rows(document: Any) -> list[str]:
    """Return the path of each array of objects, the longest first. An unusual key is written as KEY."""
    lengths = {
        path: len(value)
        for path, value in paths_in(document)
        if isinstance(value, list) and value and isinstance(value[0], dict)
    }
    longest_first = sorted(lengths, key=lambda path: -lengths[path])
    masked = (
        ".".join(key if key in _USUAL_KEYS else "KEY" for key in path.split(".")) for path in longest_first
    )
    return list(dict.fromkeys(masked))


def how_to_name_rows(document: Any) -> str:
    """Return a sentence that lists what the setting ``rows`` could be for this document."""
    if not (paths := arrays_of_rows(document)):
        return (
            "Write one object a line, or an array of objects, as pandas does with to_json(orient='records')."
        )
    advice = f"Name its array of rows in the YAML file, as in 'rows: {paths[0]}'. It has {listed(paths)}"
    is_masked = any("KEY" in path for path in paths)
    return f"{advice}, where KEY is a key that is not quoted here." if is_masked else f"{advice}."


def document_rows(file: DataFile) -> list[Any]:
    """Return the array of records whose dotted path the setting ``rows`` gives."""
    document, path = read_document(file), str(file.location.rows)
    (rows,) = values_at([document], path)
    if not isinstance(rows, list):
        remedy = "Leave out 'rows'." if isinstance(document, list) else how_to_name_rows(document)
        raise InputError(f"{file.name} has no array at {quoted(path)}. {remedy}")
    for position, row in enumerate(rows):
        if not isinstance(row, dict):
            where = file.locator_by_row(0).describe(position)
            raise InputError(
                f"{where}: this item of {quoted(path)} is no object. {how_to_name_rows(document)}"
            )
    return rows
