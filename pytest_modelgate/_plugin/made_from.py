"""The content that a part was made from: the working tree, and the files that its models name as ``data``.

A *part* is the file that one shard writes under ``--modelgate-save``. See parts.py.
"""

from __future__ import annotations

import glob
import hashlib
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Literal, NamedTuple, TypedDict

from .._common.files import visible_paths
from .._review.git import uncommitted_files
from .._session import Session

if TYPE_CHECKING:
    from .._spec.model import Config

SUFFIX = ".modelgate.gz"  # of a part
_BLOCK = 2**20  # bytes that are read at a time
_EMPTY_DIGEST = hashlib.sha256().hexdigest()
_STDOUT_AND_STDERR = (1, 2)  # file descriptors


class TreeState(TypedDict):
    """A working tree, by paths from the rootdir. What git ignores is no part of it."""

    kind: Literal["git", "folder"]
    # The digest of each file that differs from the commit, or of every file where there is no git.
    # It is None for a file that was deleted.
    files: dict[str, str | None]
    untracked: list[str]  # those of the files that git does not track, which without git is all of them
    outputs: list[str]  # the files and folders that the run itself wrote, such as logs


class _Listing(NamedTuple):
    """The files of a working tree that are to be compared, as in ``TreeState``."""

    kind: Literal["git", "folder"]
    names: list[str]
    untracked: list[str]


class WorkingTree:
    """The project's files as they were when the run began, since an edit may come during a long run."""

    def __init__(self, gate_session: Session, own_paths: Sequence[Path]) -> None:
        """``own_paths`` are the files and folders that this run is told to write."""
        self._root = gate_session.root
        # Baselines are left out like those, since the merge may write them. The ones that a part used are
        # compared separately, by `baseline_state` in parts.py.
        baselines = {gate_session.baselines, *gate_session.baseline_folders.values()}
        # A path that holds the whole project is dropped, as it would hide every file.
        self._own_paths = [path for path in (*own_paths, *baselines) if not self._root.is_relative_to(path)]
        kind, names, untracked = self._list_files()
        self._stamps = {name: _stamp(self._root / name) for name in names}
        outputs = [name for name in untracked if _is_standard_stream(self._root / name)]
        # These are not listed here, but another shard or the merge may list them, and must pass them over.
        outputs += map(self._name_of, self._own_paths)
        files = {name: digest_of(self._root / name) for name in names}
        self.state: TreeState = {"kind": kind, "files": files, "untracked": untracked, "outputs": outputs}

    def state_with_outputs(self) -> TreeState:
        """Return the state at the start, with the untracked files written since added to its outputs."""
        # Code is never excused as an output, so a change to it still shows in the merge.
        excusable = [name for name in self._list_files().untracked if not _is_code(name)]
        outputs = [name for name in excusable if _stamp(self._root / name) != self._stamps.get(name)]
        return self.state | {"outputs": [*self.state["outputs"], *outputs]}

    def differences(self, saved: TreeState, outputs: Collection[str]) -> list[str]:
        """Return the files in which a part's tree differs from this one.

        It passes over ``outputs``, which the shards wrote, and over this run's own outputs.
        """
        written = {*outputs, *self.state["outputs"]}
        differing = []
        for name in sorted({*saved["files"], *self.state["files"]}):
            is_written = name in written or not written.isdisjoint(map(str, PurePosixPath(name).parents))
            if not is_written and self._differs(name, saved):
                differing.append(name)
        return differing

    def _differs(self, name: str, saved: TreeState) -> bool:
        """Return whether a file that either tree lists has changed since the part was saved."""
        now, file = self.state, self._root / name
        if name in saved["files"] and name in now["files"]:
            return saved["files"][name] != now["files"][name]
        # From here on, only one of the two trees lists the file.
        if name in now["untracked"] and now["files"][name] == _EMPTY_DIGEST and not _is_code(name):
            return False  # a log that has just been opened, as by "pytest | tee log"
        if saved["kind"] == now["kind"] == "git":
            # It differs from the commit in one tree alone, unless it has merely been added to .gitignore.
            is_ignored_now = name in saved["untracked"] and file.exists()
            return not is_ignored_now
        if name in saved["files"] and file.exists():  # it is not listed now, but can still be compared
            return saved["files"][name] != digest_of(file)
        # Without git nothing says which files belong to the project, so only code may not come or go.
        # If just one tree has git, the two lists differ anyway, since git's omits the unchanged files.
        neither_has_git = saved["kind"] == now["kind"] == "folder"
        return neither_has_git and _is_code(name)

    def _list_files(self) -> _Listing:
        from_git = uncommitted_files(self._root)
        # Each file, with whether git tracks it.
        files = dict.fromkeys(_files_below(self._root), False) if from_git is None else from_git
        is_tracked = {self._name_of(file): files[file] for file in files if not self._is_left_out(file)}
        return _Listing(
            kind="folder" if from_git is None else "git",
            names=list(is_tracked),
            untracked=[name for name in is_tracked if not is_tracked[name]],
        )

    def _name_of(self, path: Path) -> str:
        return Path(os.path.relpath(path, self._root)).as_posix()

    def _is_left_out(self, file: Path) -> bool:
        """Return whether a file cannot bear on a test. Adding to .gitignore must not spoil a part."""
        is_part = SUFFIX in file.name  # or the temporary file of a part that is being written
        if file.name == ".gitignore" or is_part or "__pycache__" in file.parts:
            return True
        return any(file.is_relative_to(path) for path in self._own_paths)


def _is_code(name: str) -> bool:
    return name.endswith(".py")


def _files_below(root: Path) -> Iterator[Path]:
    """Yield a folder's files, without hidden folders and those of installed packages."""
    for folder, children, files in os.walk(root):
        if "pyvenv.cfg" in files or "conda-meta" in children:
            children.clear()
            continue
        children[:] = [name for name in children if not name.startswith(".") and name != "node_modules"]
        # os.walk does not enter a linked folder, so it counts as a file. digest_of takes where it points.
        links = [name for name in children if Path(folder, name).is_symlink()]
        yield from (Path(folder, name) for name in (*files, *links))


def _is_standard_stream(file: Path) -> bool:
    """Return whether pytest's output is being redirected to this file."""
    with suppress(OSError):
        return any(os.path.samestat(file.stat(), os.fstat(stream)) for stream in _STDOUT_AND_STDERR)
    return False


def _stamp(file: Path) -> tuple[int, int] | None:
    """Return a file's size and the time of its last change, or None if there is no such file."""
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def data_digests(config: Config, model: str) -> dict[str, str | None]:
    """Return the digest of each file that a model reads under ``data``, by its path from the YAML file."""
    folder, tables = config.path.parent, config.models[model].data.values()
    paths = {table["path"] for table in tables}
    paths |= {table["truth"]["path"] for table in tables if "truth" in table}
    files: set[Path] = set()
    for path in paths:
        for match in paths_matching(folder, path):
            files.update(filter(Path.is_file, visible_paths(match)))
    return {Path(os.path.relpath(file, folder)).as_posix(): digest_of(file) for file in sorted(files)}


def paths_matching(folder: Path, path: str) -> set[Path]:
    """Return what ``path`` matches as a glob in ``folder``, and the literal path, which may not exist."""
    return {folder / match for match in (path, *glob.glob(path, root_dir=folder, recursive=True))}


def digest_of(file: Path) -> str | None:
    """Return a file's SHA-256, whichever line endings git gave it, or None if it cannot be read.

    For a link to a folder, as from "model" to one of several versions, it is the digest of the link's text.
    """
    if file.is_symlink() and file.is_dir():
        return hashlib.sha256(os.fsencode(os.readlink(file))).hexdigest()
    if not file.is_file():  # a pipe would never end
        return None
    digest = hashlib.sha256()
    try:
        with file.open("rb") as stream:
            # A block runs on to the end of its line, so that no line ending is cut in two.
            while block := stream.read(_BLOCK) + stream.readline(_BLOCK):
                digest.update(block.replace(b"\r\n", b"\n"))
    except OSError:
        return None
    return digest.hexdigest()
