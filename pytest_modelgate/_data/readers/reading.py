"""Each file through the reader of its format, with its ``key=value`` folders as columns."""

from __future__ import annotations

import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from pathlib import Path
from urllib.parse import unquote

from ..._errors import InputError
from ..._run import shown_path
from ..._spec.labels import composed, label_from_text
from ..._text import listed, one_line, quoted
from ..coded import constant
from ..column import as_key
from ..table import Role
from .cells import Cells
from .delimited import read_delimited
from .excel import read_excel
from .location import Location
from .parquet import read_parquet
from .part import Part
from .piece import Piece
from .records import read_json
from .totals import Totals

_READERS = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".psv", ".txt"], read_delimited),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], read_json),
    **dict.fromkeys([".parquet", ".pq"], read_parquet),
    ".xlsx": read_excel,
}
_CODEC = re.compile(r"\.gz(ip)?$|(?:(?<=\.parquet)|(?<=\.pq))\.(snappy|zstd?|br|brotli|lz4)$")
_MAY_BE_EMPTY = re.compile(r"part-|\d{6}_\d")  # as Spark and Hive name the files of empty partitions
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def read_files(
    location: Location,
    files: Mapping[Path, Sequence[str]],
    required: Mapping[str, Role],
    optional: Sequence[str],
    absent: dict[str, str],
) -> Iterator[Piece]:
    cells, unseen = Cells(location.decimal), dict.fromkeys(optional)
    for path, folders in files.items():
        partitions, totals = _partitions(folders, [*required, *optional]), Totals()
        needed = {name: role for name, role in required.items() if name not in partitions}
        part = Part(path, shown_path(path), location, needed, optional, cells, list(partitions))
        for piece in _ahead(_read(part)):
            _add_partitions(piece, partitions, required)
            for name in optional:
                if name in piece.columns:
                    unseen.pop(name, None)
                elif part.has_header:
                    absent.setdefault(name, part.lacks(name))
            yield piece
            totals.add(piece)
        totals.check()
    for name in unseen:
        absent.setdefault(name, part.lacks(name))
    cells.check_marks()


def _read(part: Part) -> Iterator[Piece]:
    ending = Path(_CODEC.sub("", part.path.name.lower())).suffix
    reader = _READERS.get(f".{part.location.format}" if part.location.format else ending)
    if reader is None:
        raise InputError(
            f"{part.shown} is not a kind of file that can be read. Use {listed(_READERS, 11)}, "
            "name its format in the YAML file, as in 'format: csv', or use a glob that leaves it out."
        )
    if part.location.sheet and reader is not read_excel:
        raise InputError(f"{part.shown} is no workbook, so it has no sheets. Leave out 'sheet'.")
    try:
        if part.path.stat().st_size or not _MAY_BE_EMPTY.match(part.path.name):
            yield from reader(part)
    except UnicodeError:
        raise part.undecodable() from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{part.shown} cannot be read: {one_line(error)}. Write it again.") from None


def _ahead(pieces: Iterator[Piece]) -> Iterator[Piece]:
    """Parses the next piece while this one is in use, but not for a caller who stops at the first."""
    yield from islice(pieces, 1)
    thread = ThreadPoolExecutor(1)  # which ends when this generator does
    coming = thread.submit(next, pieces, None)
    while (piece := coming.result()) is not None:
        coming = thread.submit(next, pieces, None)
        yield piece


def _partitions(folders: Sequence[str], wanted: Sequence[str]) -> dict[str, str | None]:
    pairs = (folder.partition("=") for folder in folders if "=" in folder)
    values = {unquote(key).casefold(): unquote(value) for key, _, value in pairs}
    return {
        name: None if values[key] in ("", _NULL_PARTITION) else composed(values[key])
        for name in wanted
        if (key := str(name).casefold()) in values
    }


def _add_partitions(piece: Piece, partitions: Mapping[str, str | None], roles: Mapping[str, Role]) -> None:
    for name, text in partitions.items():
        value = None if text is None else label_from_text(text)
        if name in piece.columns:
            _check_partition(piece, name, value)
        # A folder's name has no type, so a class takes that of the classes in the file.
        if roles.get(name) == "label":
            labels = [other for other, role in piece.part.required.items() if role == "label"]
            value = text if any(map(piece.holds_text, labels)) else value
        elif roles.get(name) in ("number", "value") and isinstance(value, str):
            with suppress(ValueError):
                value = float(value)
        piece.columns[name] = constant(value, piece.rows)


def _check_partition(piece: Piece, name: str, folder: object) -> None:
    """A file may repeat its folder's column, but not contradict it."""
    column = piece.column(name, "key", f"column {name!r}")
    spelled = column.coded.relabel(
        lambda value: None if (key := as_key(value)) is None else label_from_text(str(key))
    )
    agreeing = {None, folder, int(folder) if isinstance(folder, str) and folder.isdecimal() else None}
    if (differs := ~spelled.lookup(agreeing.__contains__, bool)).any():
        remedy = f"Its folder says {quoted(folder)}. Rename the folder or the column."
        column.refuse(differs, "doubtful value", remedy)
