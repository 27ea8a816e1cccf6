"""The two files of a baseline: its summary in a folder, and its predictions beside that or in the store.

Nothing here imports NumPy.
"""

from __future__ import annotations

import glob
import json
import re
from pathlib import Path
from typing import Any

from .._common.errors import InputError
from .._common.files import write_atomically
from .._common.text import one_line
from .._spec.model import Store
from .store import digest_of, read_object, write_object

FORMAT = 4  # the version of the stored format that this release writes
_READABLE_FORMATS = range(1, FORMAT + 1)
LFS_POINTER = b"version https://git-lfs"  # how a file starts if Git LFS has not fetched its content
_LFS_REMEDY = "Install Git LFS and run git lfs pull."
_NAME_DIGITS = 16  # how many hex digits of the digest a file's name has


class MissingBaselineError(InputError):
    """No baseline of this name has been recorded."""


class NewerBaselineError(InputError):
    """The baseline has a format from a later release. The message names it, as in "format 5"."""


class DamagedBaselineError(InputError):
    """The baseline's files cannot be used. The message says what is wrong with them."""


class UnfinishedBaselineError(DamagedBaselineError):
    """A file is a Git LFS pointer or has conflict markers. The message is worded to follow a file's name."""


def baseline_name(model: str, case: str | None) -> str:
    """Return the name of a baseline's files, without their ending."""
    return model if case is None else f"{model}@{case}"


def model_of(name: str) -> str:
    """Return the model of a baseline that is named "MODEL" or "MODEL@CASE"."""
    return name.partition("@")[0]


def file_entry(name: str, content: bytes) -> dict[str, str]:
    """Return the name and SHA-256 of a file of predictions, as the summary lists them.

    The name holds the digest, so that new predictions never overwrite those in use.
    """
    digest = digest_of(content)
    return {"file": f"{name}.{digest[:_NAME_DIGITS]}.npz", "sha256": digest}


def read_baseline(folder: Path, name: str, store: Store | None = None) -> tuple[dict[str, Any], bytes]:
    """Return a baseline's summary and the bytes of its predictions, checked against their digest.

    Predictions that are not in the folder come from the store, which keeps them outside git.
    """
    summary = read_summary(folder, name)
    file, digest = summary["predictions"]["file"], summary["predictions"].get("sha256")
    try:
        content = (folder / file).read_bytes()
    except (OSError, ValueError):  # ValueError is for a name that no path can have, as one with a NUL
        if read_summary(folder, name) != summary:  # another run has just replaced it
            return read_baseline(folder, name, store)
        # The digest becomes part of a path in the store, so nothing but a SHA-256 may pass.
        if store and re.fullmatch("[0-9a-f]{64}", str(digest)):
            return summary, read_object(store, str(digest))
        cause = f"its predictions, {one_line(file)}, are missing or unreadable"
        raise DamagedBaselineError(cause if store else f"{cause}, and no 'store' is set") from None
    if content.startswith(LFS_POINTER):
        raise UnfinishedBaselineError(f"has only a Git LFS pointer for its predictions. {_LFS_REMEDY}")
    if digest_of(content) != digest:
        raise DamagedBaselineError(f"its predictions, {one_line(file)}, do not match their digest")
    return summary, content


def names_in(folder: Path) -> list[str]:
    """Return the sorted names of the baselines in a folder."""
    return sorted(file.stem for file in folder.glob("*.json"))


def read_summary(folder: Path, name: str) -> dict[str, Any]:
    """Return a baseline's summary, which is its JSON file, or raise the error that says why not."""
    text = b""
    try:
        text = (folder / f"{name}.json").read_bytes()
        summary: dict[str, Any] = json.loads(text)
    except (FileNotFoundError, NotADirectoryError):
        raise MissingBaselineError from None
    except (OSError, ValueError, RecursionError) as error:
        if text.startswith(LFS_POINTER):
            raise UnfinishedBaselineError(f"is only a Git LFS pointer. {_LFS_REMEDY}") from None
        if re.search(rb"(?m)^(<{7}|={7}|>{7})", text):
            raise UnfinishedBaselineError(
                "has merge conflict markers. Take the target branch's two files, "
                "and run pytest --modelgate-update again."
            ) from None
        raise DamagedBaselineError(f"it is not readable JSON: {one_line(error)}") from None
    version = summary.get("format") if isinstance(summary, dict) else None
    if type(version) is int and version > FORMAT:
        raise NewerBaselineError(f"format {version}")
    if version not in _READABLE_FORMATS or not _names_a_file(summary.get("predictions")):
        raise DamagedBaselineError("it lacks the fields of a baseline")
    return summary


def _names_a_file(entry: object) -> bool:
    """Return whether a summary's entry "predictions" has the bare name of a file."""
    file = entry.get("file") if isinstance(entry, dict) else None
    # A name with a folder in it could point at any file of the machine.
    return isinstance(file, str) and Path(file).name == file


def write_baseline(folder: Path, name: str, summary: str, content: bytes, store: Store | None = None) -> None:
    """Write a baseline's predictions and then its summary, and remove its old predictions from the folder.

    ``summary`` is the text of its JSON file, and ``content`` the bytes of its predictions.
    Replacing the JSON file is the one step that switches from the old baseline to the new.
    """
    folder.mkdir(parents=True, exist_ok=True)
    summary_file = folder / f"{name}.json"
    if store:
        write_object(store, content)
        write_atomically(summary_file, summary.encode())
        _remove_leftovers(folder, name, in_use=None)
        return
    predictions = folder / file_entry(name, content)["file"]
    was_there = predictions.exists()  # then the old summary may name it too, so a failure must leave it
    try:
        write_atomically(predictions, content)
        write_atomically(summary_file, summary.encode())
    except BaseException:  # Ctrl-C too, which may come just after the switch
        has_switched = summary_file.is_file() and summary_file.read_bytes() == summary.encode()
        if not (was_there or has_switched):  # then no summary names the new file
            predictions.unlink(missing_ok=True)
        raise
    _remove_leftovers(folder, name, in_use=predictions)


def move_to_store(folder: Path, name: str, store: Store) -> bool:
    """Move a baseline's predictions from the folder to the store, and return whether there were any.

    The JSON file stays as it is, so this serves every format.
    """
    try:
        summary, content = read_baseline(folder, name)
    except InputError:  # they have moved already, or they are damaged and their gates say so
        return False
    write_object(store, content)
    (folder / summary["predictions"]["file"]).unlink()
    return True


def _remove_leftovers(folder: Path, name: str, in_use: Path | None) -> None:
    """Remove a baseline's earlier predictions, and the temporary files of writes that were killed.

    ``in_use`` is the file of predictions that stays, or None if they are in the store.
    """
    any_predictions = f"{glob.escape(name)}.{'[0-9a-f]' * _NAME_DIGITS}.npz"
    temporary_files = f".{any_predictions}.*.tmp", f".{glob.escape(name)}.json.*.tmp"  # of write_atomically
    for pattern in (any_predictions, *temporary_files):
        for leftover in set(folder.glob(pattern)) - {in_use}:
            leftover.unlink(missing_ok=True)
