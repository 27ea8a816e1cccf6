"""Finds the files that a path, a glob or a partitioned folder names. Arrow is imported only to read them."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..._common.errors import InputError
from ..._common.files import is_hidden, visible_paths
from ..._session import shown_path
from ..._spec.formats import FORMATS, format_of
from ..._spec.model import Where
from ..._spec.settings import FILE
from ..layout import Layout, Table
from ..reading import ReadOptions

# The prefix of a column from the truth's file, as the predictions may have a column of the same name.
IN_TRUTH = "truth."
# What a folder holds if it is a lakehouse table, with the words for that kind of table.
_TABLE_SIGNS = {"_delta_log": "a Delta", ".hoodie": "a Hudi", "metadata/*.metadata.json*": "an Iceberg"}
# The names that Hadoop, Spark, Hive and the like give to output which they are still writing.
_UNFINISHED = re.compile(
    r"_temporary|_(task_)?tmp\..*|\.(spark|hive)-staging.*|.*\._COPYING_|\..*\.inprogress(\..*)?"
)


@dataclass(frozen=True)
class Location:
    """A path, relative to a folder, with the settings that say how to open its files.

    Those settings are keys of the YAML file, which ``FILE`` declares and explains.
    """

    folder: Path
    path: str
    encoding: str | None = None
    sep: str | None = None
    decimal: str | None = None
    format: str | None = None
    sheet: str | None = None
    quote: str | None = None
    escape: str | None = None
    rows: str | None = None  # the dotted path of the array of rows in a JSON document
    where: Where = ()
    truth: Location | None = None  # set if the truth stands in other files than the predictions
    is_truth: bool = False  # it is another location's `truth`, so a COCO file has true boxes and no scores
    # The content of the last file that was parsed whole. It is kept because a file is read more than once:
    # for a look at its first rows, and then for the pass over all.
    parsed: dict[Path, Any] = field(default_factory=dict, compare=False, repr=False)
    # The files read so far that say they hold only part of their test set, each with words for a message,
    # such as "a.eval was written under --limit" for an Inspect log. Gates then fail unless one has min_rows.
    why_cut: dict[Path, str] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def of(cls, folder: Path, keys: Mapping[str, Any], *, is_truth: bool = False) -> Location:
        """Return the location that a table of the YAML file names."""
        truth = cls.of(folder, keys["truth"], is_truth=True) if "truth" in keys else None
        return cls(folder, **{key: keys[key] for key in FILE if key in keys}, truth=truth, is_truth=is_truth)

    def release(self) -> None:
        """Free the memory of what was parsed whole."""
        self.parsed.clear()
        if self.truth:
            self.truth.release()

    def __str__(self) -> str:
        return shown_path(self.folder / self.path)

    @property
    def is_flat(self) -> bool:
        """Whether the format shows that no cell can hold a list, as with CSV."""
        file_format = format_of(self.path, self.format)
        return bool(file_format and file_format.is_flat) and (self.truth is None or self.truth.is_flat)

    @property
    def is_sheet(self) -> bool:
        """Whether a spreadsheet may have saved the predictions or their truth, with errors such as #N/A."""
        file_format = format_of(self.path, self.format)
        return bool(file_format and file_format.is_sheet) or bool(self.truth and self.truth.is_sheet)

    def only_file(self) -> Path:
        """Return the path of a format that takes a single file, or refuse several."""
        path, *others = self.files()
        if others:
            raise InputError(f"{self} matches several files, but format {self.format} takes one. Join them.")
        return path

    def files(self) -> dict[Path, tuple[str, ...]]:
        """Return each file with the names of the folders that lead to it, which may be partitions.

        The names start below the path, or at the first part of it that has a wildcard. For the path "out",
        the file out/day=1/a.csv has ("day=1",).
        """
        target = self.folder / self.path
        if target.is_file():
            return {target: ()}
        root, matches, searched_folders = self._search(target)
        spelt_out = Path(self.path).parts
        paths = {
            path for match in matches if _is_visible(match, root, spelt_out) for path in visible_paths(match)
        }
        subfolders = set(filter(Path.is_dir, paths))
        # Files that the format's tool writes beside the data, and that hold no rows.
        companions = FORMATS[self.format].companions if self.format else ()
        files = [path for path in sorted(paths - subfolders) if path.name not in companions]

        # A folder that gave no file may be one that is still being written, so it is checked too.
        visible_searched = [path for path in searched_folders if _is_visible(path, root, spelt_out)]
        parents = list(dict.fromkeys(path.parent for path in files))
        _check_folders({root, *visible_searched, *parents, *subfolders}, root)
        _check_no_twins(parents)
        _check_no_link_to_another(files)
        if not files:
            raise InputError(
                f"{shown_path(target)} matches no file. Check the path, and that its job has run. "
                "A name that starts with _ or . counts only where the path spells it out."
            )
        return {path: path.relative_to(root).parts[:-1] for path in files}

    def _search(self, target: Path) -> tuple[Path, list[Path], list[Path]]:
        """Return the folder where the search starts, what the path matches, and the folders searched.

        The searched folders are what a glob matches without its last part.
        """
        if target.is_dir():
            return target, [target], []
        if not glob.has_magic(self.path):
            raise InputError(
                f"{shown_path(target)} does not exist. Check the path, and that its job has run."
            )
        parts = Path(self.path).parts
        first_pattern = next(position for position, part in enumerate(parts) if glob.has_magic(part))
        root, patterns = self.folder.joinpath(*parts[:first_pattern]), parts[first_pattern:]
        matches, searched_folders = _glob(root, patterns), _glob(root, patterns[:-1])
        return root, matches, searched_folders


def _check_no_twins(folders: Sequence[Path]) -> None:
    """Refuse a folder that a link would have read twice."""
    by_real_path: dict[Path, Path] = {}
    for folder in folders:
        twin = by_real_path.setdefault(folder.resolve(), folder)
        if twin != folder:
            raise InputError(
                f"{shown_path(twin)} and {shown_path(folder)} are one folder, whose rows "
                "would count twice. Use a glob that leaves the link out."
            )


def _check_no_link_to_another(files: Sequence[Path]) -> None:
    """Refuse a link to another of the files, such as latest.csv.

    Several links to one file elsewhere are fine: a cache such as DVC's keeps equal files only once.
    """
    links = [file for file in files if file.is_symlink()]
    plain_files = {file.resolve(): file for file in files if not file.is_symlink()} if links else {}
    for link in links:
        if target := plain_files.get(link.resolve()):
            raise InputError(
                f"{shown_path(link)} is a link to {shown_path(target)}, whose rows "
                "would count twice. Use a glob that leaves the link out."
            )


def _glob(root: Path, parts: Sequence[str]) -> list[Path]:
    """Return the paths under ``root`` that match the parts of a pattern. With no parts, nothing matches."""
    return [root / name for name in glob.glob(os.path.join("", *parts), root_dir=root, recursive=True)]


def _is_visible(path: Path, root: Path, spelt_out: Collection[str] = ()) -> bool:
    """Return whether no name below ``root`` is hidden, apart from those that the user has ``spelt_out``."""
    return not any(is_hidden(name) and name not in spelt_out for name in path.relative_to(root).parts)


def _check_folders(folders: set[Path], root: Path) -> None:
    """Refuse a lakehouse table, or a folder that is still being written.

    The signs of either may lie above the partition that the path names. So this also checks each folder's
    parents up to ``root``, and the table's own folder if ``root`` is a partition.
    """
    folders |= {above for folder in folders for above in folder.parents if above.is_relative_to(root)}
    # Climb out of key=value folders, and out of the folder "data" in which Iceberg keeps them.
    outermost = root
    while "=" in outermost.name or outermost.name == "data":
        outermost = outermost.parent
        folders.add(outermost)
    for folder in filter(Path.is_dir, sorted(folders)):
        _check_not_lakehouse(folder)
        _check_finished(folder)


def _check_not_lakehouse(folder: Path) -> None:
    for sign, kind in _TABLE_SIGNS.items():
        if any(folder.glob(sign)):
            raise InputError(
                f"{shown_path(folder)} is {kind} table, whose files also hold rows that were replaced or "
                "deleted. Export its current rows to a plain file or folder, and name that."
            )


def _check_finished(folder: Path) -> None:
    names = set(os.listdir(folder))
    for name in sorted(names):
        # Databricks marks a write with _started_ID, and its end with _committed_ID.
        is_uncommitted = name.startswith("_started_") and name.replace("started", "committed") not in names
        if is_uncommitted or _UNFINISHED.fullmatch(name):
            raise InputError(
                f"{shown_path(folder)} holds {name}, so it is still being written, or its job failed. "
                "Wait for the job to finish, or run it again."
            )


def read_tables(
    location: Location, layout: Layout, reading: ReadOptions, slices: Sequence[str], absent: dict[str, str]
) -> Iterator[Table]:
    """Yield the rows of all files in batches, with the layout's columns and the ``slices`` that they have.

    ``slices`` names further columns, which a file may lack. The name of one that it lacks is entered in
    ``absent``, with a message.
    """
    # Imported late, as the readers import Arrow and this module.
    if location.truth:
        from .truth import read_with_truth

        return read_with_truth(location, layout, reading, slices, absent)
    from .read import read_files

    return read_files(location, layout.required(reading), slices, absent)
