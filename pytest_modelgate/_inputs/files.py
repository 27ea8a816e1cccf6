"""Prediction files, globs and partitioned folders, read a batch at a time."""

from __future__ import annotations

import glob
import os
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from .._errors import InputError
from .._files import is_hidden
from .._progress import progress
from .._run import shown_path
from .._spec.labels import label_from_text
from .._text import listed, one_line, quoted
from .batch import Batch, Job, Memory, Reading, Side, T
from .cells import Cells
from .coded import Array, Coded, constant
from .column import Column, as_key, repeated_rows
from .delimited import read_delimited
from .layout import Layout, Stream, Table
from .part import Part, folded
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


class Files(Stream):
    def __init__(self, location: Location, layout: Layout, sides: tuple[Side, ...]) -> None:
        super().__init__(layout, sides, from_text=True)
        self._location = location

    def __str__(self) -> str:
        return shown_path(self._location.folder / self._location.path)

    def is_same_table(self, other: Stream) -> bool:
        return isinstance(other, Files) and other._location == self._location

    def fold(self, reading: Reading, job: Job[T]) -> T:
        parts: list[T] = []
        merged_size = pending_size = 0
        for batch in self._batches(reading):
            parts.append(job.summarise(batch))
            pending_size += job.size(parts[-1])
            # Merging only when the backlog has caught up keeps growing summaries linear in time.
            if pending_size >= merged_size:
                parts = [job.merge(parts)]
                merged_size, pending_size = job.size(parts[0]), 0
        return job.merge(parts)

    def load(self, reading: Reading, purpose: str) -> Memory:
        batch = Batch.joined(list(self._batches(reading)))
        present = {name: column for name, column in batch.slices.items() if name not in self.absent}
        memory = Memory(replace(batch, slices=present), self.sides)
        memory.absent, memory.from_text = self.absent, True
        return memory

    def _batches(self, reading: Reading) -> Iterator[Batch]:
        rows = 0
        spellings: dict[str, str] = {}
        digests: list[Array] = []
        with progress() as show:
            for table in self._tables(reading):
                batch = self.layout.batch(table, reading)
                if not reading.as_numbers:
                    _check_spelling([batch.truth, *(output.y_pred for output in batch.outputs)], spellings)
                if batch.ids is not None:
                    digests.append(batch.ids.digests)
                yield batch
                rows += len(batch)
                show(f"modelgate: read {rows:,} rows of {self}")
        if not rows:
            raise InputError(f"{self} has no rows. Check the job that wrote it.")
        if digests and (repeated := repeated_rows(np.concatenate(digests))) is not None:
            self._refuse_ids(reading, repeated)

    def _refuse_ids(self, reading: Reading, repeated: Array) -> None:
        """Go back for the line of the first repeated id, as only digests were kept."""
        for table in self._tables(reading):
            ids = self.layout.batch(table, reading).ids
            if ids is not None and repeated[: table.rows].any():
                ids.refuse_repeated(repeated[: table.rows])
            repeated = repeated[table.rows :]

    def _tables(self, reading: Reading) -> Iterator[Table]:
        location, slices = self._location, self.wanted_slices(reading)
        cells = Cells(location.decimal)
        unseen = dict(slices)
        try:
            files = location.files()
        except OSError as error:
            raise InputError(f"{self} cannot be listed: {error}. Check its permissions.") from None
        for path, folders in files.items():
            partitions = _partitions(folders, [*self.layout.required, *slices.values()])
            required = [name for name in self.layout.required if name not in partitions]
            optional = [name for name in (*slices.values(), *partitions) if name not in required]
            part = Part(path, shown_path(path), required, optional, location.encoding, location.sep, cells)
            for table in _read(part):
                _check_partitions(table, partitions)
                table.columns.update(
                    {name: constant(value, table.rows) for name, value in partitions.items()}
                )
                for name, column in slices.items():
                    if column in table.columns:
                        unseen.pop(name, None)
                    elif part.has_header:
                        self.absent.setdefault(name, part.lacks(column))
                yield table
        for name, column in unseen.items():
            self.absent.setdefault(name, part.lacks(column))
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


def _check_spelling(columns: Sequence[Column | None], spellings: dict[str, str]) -> None:
    for column in columns:
        if column is None or not isinstance(column.data, Coded):
            continue
        for code, label in enumerate(column.data.values):
            if not isinstance(label, str):
                continue
            if not label.strip():
                column.refuse(column.data.codes == code, "empty label", "Give each row a class.", show=False)
            if (first := spellings.setdefault(folded(label), label)) != label:
                how = "letter case" if first.casefold() == label.casefold() else "spaces or Unicode form"
                remedy = f"It differs from {quoted(first)} only in {how}. Spell each class one way."
                column.refuse(column.data.codes == code, "doubtful label", remedy)
