"""Sends each file through the reader of its format, and adds its ``key=value`` folders as columns."""

from __future__ import annotations

import gzip
import importlib
import re
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from urllib.parse import unquote

from ..._common.errors import InputError
from ..._common.text import listed, one_line, quoted
from ..._session import shown_path
from ..._spec.formats import FORMATS, default_columns, format_of
from ..._spec.labels import Label, label_from_text, normalize_unicode
from ..._spec.roles import CellType
from ..coded import constant
from ..column import as_key
from .data_file import DataFile, FileTable
from .location import Location
from .row_filter import RowFilter
from .text_table import NumberReader
from .totals import TotalsCheck

_MAY_BE_EMPTY = re.compile(r"part-|\d{6}_\d")  # as Spark and Hive name the files of empty partitions
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def read_files(
    location: Location, required: Mapping[str, CellType], optional: Sequence[str], absent: dict[str, str]
) -> Iterator[FileTable]:
    """Yield the rows that ``where`` selects, with the ``required`` columns and the ``optional`` slices.

    ``absent`` is filled in as the rows are read: each optional column that a file lacks, with a message.
    """
    try:
        files = location.files()
    except OSError as error:
        raise InputError(f"{location} cannot be listed: {error}. Check its permissions.") from None
    # These two span all files, as any file may settle what 1,234 means, or hold the rows of `where`.
    numbers, row_filter = NumberReader(location.decimal), RowFilter(location.where)
    unseen = dict.fromkeys(optional)  # in JSON a key may first stand in any row, so only the end can tell
    filtered_by: dict[str, CellType] = {name: "key" for name, _ in location.where if name not in required}
    needed = {**required, **filtered_by}
    for path, folders in files.items():
        partitions = _partitions(folders, [*needed, *optional])
        totals = TotalsCheck()  # one for each file, as a row of totals sums its own file's rows
        in_file = {name: cell_type for name, cell_type in needed.items() if name not in partitions}
        file = DataFile(
            path,
            shown_path(path),
            location,
            required=in_file,
            optional=optional,
            partitions=list(partitions),
            numbers=numbers,
        )
        for table in _prefetched(_read_file(file)):
            for name, text in partitions.items():
                _add_partition(table, name, text, needed.get(name))
            for name in optional:
                if name in table.columns:
                    unseen.pop(name, None)
                elif file.has_header:
                    absent.setdefault(name, file.no_column(name))
            if (selected := row_filter.apply(table)).rows:
                yield selected
                # Only now, after the yield, has the caller converted the columns that it reads.
                totals.add(selected.converted)
        totals.finish()
    row_filter.finish(location)
    for name in unseen:  # no file has these, so the message names the last. `files` is never empty
        absent.setdefault(name, file.no_column(name))
    numbers.finish()


def _reader(file: DataFile) -> Callable[[DataFile], Iterator[FileTable]]:
    """Return the reader of a file's format, or refuse settings that do not suit the format."""
    location = file.location
    file_format = format_of(file.path.name, location.format)
    if file_format is None:
        endings = [ending for known in FORMATS.values() for ending in known.endings]
        raise InputError(
            f"{file.name} is not a kind of file that can be read. Use {listed(endings, len(endings))}, "
            "name its format in the YAML file, as in 'format: csv', or use a glob that leaves it out."
        )
    # Default columns were chosen from the path as typed, and a folder or a glob may hide the format.
    if file_format.columns != default_columns(location.path, location.format):
        raise InputError(
            f"{file.name} has a format with columns of its own, which {quoted(location.path)} does not show. "
            "Name the format in the YAML file, or use a glob with the file's ending."
        )
    if location.sheet and file_format.part_key != "sheet":
        raise InputError(f"{file.name} is no workbook, so it has no sheets. Leave out 'sheet'.")
    if location.rows and file_format.part_key != "rows":
        raise InputError(f"{file.name} is not read as a JSON document. Leave out 'rows'.")
    dotted_name = file_format.reader
    if location.is_truth and file_format.truth_reader:  # as TREC's qrels, which differ from its run files
        dotted_name = file_format.truth_reader
    module_name, function_name = dotted_name.split(".")
    module = importlib.import_module(f".{module_name}", __package__)
    reader: Callable[[DataFile], Iterator[FileTable]] = getattr(module, function_name)
    return reader


def _read_file(file: DataFile) -> Iterator[FileTable]:
    reader = _reader(file)
    try:
        is_empty_partition = file.path.stat().st_size == 0 and _MAY_BE_EMPTY.match(file.path.name)
        if not is_empty_partition:
            yield from reader(file)
    except UnicodeError:
        raise file.encoding_error() from None
    except gzip.BadGzipFile:  # whose message quotes the file's first bytes
        raise InputError(
            f"{file.name} cannot be read: it is not gzip, or is damaged. Write it again."
        ) from None
    except MemoryError:
        raise InputError(
            f"{file.name} needs more memory than this process may have. Write it as JSON Lines with one "
            "row a line, or as Parquet, which are read a part at a time."
        ) from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{file.name} cannot be read: {one_line(error)}. Write it again.") from None


def _prefetched(tables: Iterator[FileTable]) -> Iterator[FileTable]:
    """Yield each table while a thread parses the next. A caller who wants one table starts no thread."""
    yield from islice(tables, 1)
    thread = ThreadPoolExecutor(1)  # which ends when this generator does
    coming = thread.submit(next, tables, None)
    while (table := coming.result()) is not None:
        coming = thread.submit(next, tables, None)
        yield table


def _partitions(folders: Sequence[str], wanted: Sequence[str]) -> dict[str, str | None]:
    """Return the text that the folders give to each wanted column, which is None for a missing value.

    The folder "Region=new%20york" gives the column "region" the text "new york".
    """
    pairs = (folder.partition("=") for folder in folders if "=" in folder)
    values = {unquote(key).casefold(): normalize_unicode(unquote(value)).strip() for key, _, value in pairs}
    return {
        name: None if values[key] in ("", _NULL_PARTITION) else values[key]
        for name in wanted
        if (key := str(name).casefold()) in values
    }


def _add_partition(table: FileTable, name: str, text: str | None, cell_type: CellType | None) -> None:
    """Give the table a constant column with the value of its ``name=text`` folder.

    ``text`` is None for a missing value, and ``cell_type`` is None for an optional column.
    """
    value = None if text is None else label_from_text(text)
    if name in table.columns:
        _check_partition(table, name, value)
        if value is None:
            return  # only the file's own column tells an empty string from a missing value
    # A folder's name has no type, so a class takes that of the classes in the file.
    if cell_type == "label":
        label_columns = [other for other, its_type in table.file.required.items() if its_type == "label"]
        if any(map(table.holds_strings, label_columns)):
            value = text
    elif cell_type in ("number", "value") and isinstance(value, str):
        with suppress(ValueError):
            value = float(value)  # `label_from_text` leaves a fraction as text
    table.columns[name] = constant(value, table.rows)


def _check_partition(table: FileTable, name: str, folder_value: Label | None) -> None:
    """Refuse a file whose column contradicts the folder of the same name. An empty cell contradicts none."""
    agreeing = {folder_value}
    if isinstance(folder_value, str) and folder_value.isdecimal():
        agreeing.add(int(folder_value))  # month=01 stays text, and agrees with a column that holds 1

    def differs(value: object) -> bool:
        text = "" if (key := as_key(value)) is None else str(key).strip()
        return bool(text) and label_from_text(text) not in agreeing

    column = table.column(name, "key", f"column {name!r}")
    if (bad := column.coded.lookup(differs, bool)).any():
        # Errors about cells quote no text.
        said = "otherwise" if isinstance(folder_value, str) else folder_value
        remedy = f"Its folder says {said}. Rename the folder or the column."
        column.refuse(bad, "doubtful value", remedy)
