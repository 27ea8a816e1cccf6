"""Small facts and helpers about files: the YAML file's names, hidden files, and atomic writing."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

FILE_NAMES = ("modelgate.yaml", "modelgate.yml")


def is_hidden(name: str) -> bool:
    """Return whether a file in a folder of data should be skipped.

    Spark writes markers such as ``_SUCCESS``, though ``_day=1`` is a partition. Excel keeps a ``~$`` file
    beside an open workbook.
    """
    return name.startswith((".", "~$")) or (name.startswith("_") and "=" not in name)


def visible_paths(path: Path) -> Iterator[Path]:
    """Yield the path itself, and every file and folder below it that is not hidden. Links are followed."""
    yield path
    leads_back_up = path.is_symlink() and path.parent.resolve().is_relative_to(path.resolve())
    if path.is_dir() and not leads_back_up:  # or the walk would never end
        for child in path.iterdir():
            if not is_hidden(child.name):
                yield from visible_paths(child)


def write_atomically(path: Path, content: bytes) -> None:
    """Write a file atomically, so that no reader ever sees a part of it."""
    # It lies beside the file, as a rename is atomic only within one file system. The dot hides it, and the
    # process id keeps two workers apart.
    temporary = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with temporary.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)
