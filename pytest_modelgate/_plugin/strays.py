"""YAML files that look meant for this plugin, but that it does not read."""

from __future__ import annotations

import os
import re
import warnings
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import pytest

from .._files import FILE_NAMES
from .._run import Run
from .._text import nearest, one_line

# An idle run must not wait for a walk through a large repository, or through a folder of images.
_MOST_FOLDERS, _MOST_FOLDERS_IF_STRICT, _MOST_ENTRIES = 100, 10_000, 500
_NOT_SOURCE = ("__pycache__", "node_modules", "site-packages")


class Strays:
    """``messages`` name those near a run that has no YAML file. Others get a warning when pytest collects."""

    def __init__(self, run: Run, *, is_strict: bool) -> None:
        self._run = run
        folders = islice(_folders(run.root), _MOST_FOLDERS_IF_STRICT if is_strict else _MOST_FOLDERS)
        self._found = [] if run.config else [file for files in folders for file in files]

    @property
    def messages(self) -> list[str]:
        return list(map(self._message, self._found))

    def pytest_collect_file(self, file_path: Path) -> None:
        if file_path.name not in FILE_NAMES or file_path in self._found:
            return
        if not (self._run.config and file_path.samefile(self._run.config.path)):
            warnings.warn(self._message(file_path), pytest.PytestWarning, stacklevel=1)

    def _message(self, file: Path) -> str:
        shown = one_line(Path(os.path.relpath(file, self._run.root)).as_posix())
        is_misnamed = file.parent == self._run.root and file.name not in FILE_NAMES
        remedy = "Rename it to modelgate.yaml" if is_misnamed else "Move its models to pytest's rootdir"
        return f"{shown} is not read. {remedy}, or name it with --modelgate-config=FILE."


def _folders(root: Path) -> Iterator[list[Path]]:
    """Each folder's stray files, from the root and the folders above it outwards."""
    line = [root, *root.parents]
    top = next((at for at, folder in enumerate(line) if os.path.exists(folder / ".git")), None)
    # Outside a repository, the neighbours of the root may be anything.
    above = line[1:3] if top is None else line[1 : top + 1]
    queue = deque([root, *above])
    while queue:
        folder, entries = queue.popleft(), []
        with suppress(OSError), os.scandir(folder) as listing:
            entries = sorted(islice(listing, _MOST_ENTRIES), key=lambda entry: entry.name)
        names = {entry.name for entry in entries}
        if folder not in line and names & {"pytest.ini", "pyvenv.cfg", ".git"}:  # another project
            continue
        names.update(FILE_NAMES if len(entries) == _MOST_ENTRIES else ())
        yield [folder / name for name in sorted(names) if _is_near_miss(name) and _has_models(folder / name)]
        for entry in entries if top is not None or folder not in above else ():
            is_source = not entry.name.startswith(".") and entry.name not in _NOT_SOURCE
            if is_source and entry.is_dir(follow_symlinks=False) and folder / entry.name not in line:
                queue.append(folder / entry.name)


def _is_near_miss(name: str) -> bool:
    stem, is_yaml, _ = name.casefold().partition(".y")
    return bool(is_yaml) and ("modelgate" in stem or nearest(stem, ["modelgate"], 0.8) is not None)


def _has_models(file: Path) -> bool:
    with suppress(OSError), file.open("rb") as stream:
        return bool(re.search(rb"""(?m)^[^\w#\n]*models["' ]*:""", stream.read(100_000).replace(b"\0", b"")))
    return False
