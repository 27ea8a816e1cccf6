"""Prediction files, globs and partitioned folders, read a table at a time."""

from __future__ import annotations

import glob
import os
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from ..._errors import InputError
from ..._files import is_hidden
from ..._run import shown_path
from ..._spec.labels import label_from_text
from ..._text import listed, one_line, quoted
from ..coded import constant
from ..column import as_key
from ..table import Role, Table
from .cells import Cells
from .delimited import read_delimited
from .part import Part
from .typed_files import read_json_lines, read_parquet

_READERS: dict[str, Callable[[Part], Iterator[Table]]] = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".psv", ".txt"], read_delimited),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], read_json_lines),
    **dict.fromkeys([".parquet", ".pq"], read_parquet),
}
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class Location:
    folder: Path
    path: str
    encoding: str | None = None
    sep: str | None = None
    decimal: str | None = None

    def __str__(self) -> str:
        return shown_path(self.folder / self.path)

    def files(self) -> dict[Path, tuple[str, ...]]:
        """Each file, with the folders between it and the path, which may be partitions."""
        target = self.folder / self.path
        if target.is_file():
            return {target: ()}
        if target.is_dir():
            root, matches = target, [target]
        elif glob.has_magic(self.path):
            parts = Path(self.path).parts
            fixed = next(index for index, part in enumerate(parts) if glob.has_magic(part))
            root = self.folder.joinpath(*parts[:fixed])
            matches = [
                root / name for name in glob.glob(os.path.join(*parts[fixed:]), root_dir=root, recursive=True)
            ]
        else:
            raise InputError(
                f"{shown_path(target)} does not exist. Check the path, and that its job has run."
            )
        found = {path: path.relative_to(root).parts for match in matches for path in _walk(match)}
        files = {path: found[path][:-1] for path in sorted(found) if not any(map(is_hidden, found[path]))}
        folders: dict[Path, Path] = {}
        for folder in dict.fromkeys(path.parent for path in files):
            if (twin := folders.setdefault(folder.resolve(), folder)) != folder:
                raise InputError(
                    f"{shown_path(twin)} and {shown_path(folder)} are one folder, whose rows "
                    "would count twice. Use a glob that leaves the link out."
                )
        if not files:
            raise InputError(
                f"{shown_path(target)} matches no file. Check the path, and that its job has run."
            )
        return files


def _walk(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for child in path.iterdir():
        if not is_hidden(child.name):
            yield from _walk(child)


def read_tables(
    location: Location, required: Mapping[str, Role], optional: Sequence[str], absent: dict[str, str]
) -> Iterator[Table]:
    """``optional`` columns are keys. Those that a file lacks are entered in ``absent``, with a message."""
    cells, unseen = Cells(location.decimal), dict.fromkeys(optional)
    try:
        files = location.files()
    except OSError as error:
        raise InputError(f"{location} cannot be listed: {error}. Check its permissions.") from None
    for path, folders in files.items():
        partitions = _partitions(folders, [*required, *optional])
        needed = [name for name in required if name not in partitions]
        others = [name for name in (*optional, *partitions) if name not in needed]
        part = Part(path, shown_path(path), needed, others, location.encoding, location.sep, cells)
        for table in _read(part):
            _check_partitions(table, partitions)
            table.columns.update({name: constant(value, table.rows) for name, value in partitions.items()})
            for name in optional:
                if name in table.columns:
                    unseen.pop(name, None)
                elif part.has_header:
                    absent.setdefault(name, part.lacks(name))
            yield table
    for name in unseen:
        absent.setdefault(name, part.lacks(name))
    cells.check_marks()


def _read(part: Part) -> Iterator[Table]:
    reader = _READERS.get(Path(part.path.name.lower().removesuffix(".gz")).suffix)
    if reader is None:
        raise InputError(
            f"{part.shown} is not a kind of file that can be read. Use {listed(_READERS, 10)}, "
            "or a glob that leaves it out."
        )
    try:
        # Spark leaves empty files for empty partitions.
        if part.path.stat().st_size or not part.path.name.startswith("part-"):
            yield from reader(part)
    except UnicodeError:
        raise part.undecodable() from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{part.shown} cannot be read: {one_line(error)}. Write it again.") from None


def _partitions(folders: Sequence[str], wanted: Sequence[str]) -> dict[str, object]:
    pairs = (folder.partition("=") for folder in folders if "=" in folder)
    values = {unquote(key).casefold(): unquote(value) for key, _, value in pairs}
    return {
        name: None if (value := values[key]) in ("", _NULL_PARTITION) else label_from_text(value)
        for name in wanted
        if (key := str(name).casefold()) in values
    }


def _check_partitions(table: Table, partitions: dict[str, object]) -> None:
    """A file may repeat its folder's column, but not contradict it."""
    for name in partitions.keys() & table.columns.keys():
        column, folder = table.column(name, "key", f"column {name!r}"), partitions[name]
        spelled = column.coded.relabel(
            lambda value: None if (key := as_key(value)) is None else label_from_text(str(key))
        )
        agreeing = {None, folder, int(folder) if isinstance(folder, str) and folder.isdecimal() else None}
        if (differs := ~spelled.lookup(agreeing.__contains__, bool)).any():
            column.refuse(
                differs,
                "doubtful value",
                f"Its folder says {quoted(folder)}. Rename the folder or the column.",
            )
