"""The two files of a baseline on disk. Nothing here imports NumPy."""

from __future__ import annotations

import glob
import hashlib
import json
from pathlib import Path
from typing import Any

from .._errors import InputError
from .._files import write_whole
from .._text import one_line

FORMAT = 1
_NAME_DIGITS = 16


class MissingBaselineError(InputError):
    pass


class NewerBaselineError(InputError):
    pass


class DamagedBaselineError(InputError):
    pass


def baseline_name(model: str, case: str | None) -> str:
    return model if case is None else f"{model}@{case}"


def file_entry(name: str, content: bytes) -> dict[str, str]:
    """The predictions are named after their digest, so that new ones never overwrite those in use."""
    digest = hashlib.sha256(content).hexdigest()
    return {"file": f"{name}.{digest[:_NAME_DIGITS]}.npz", "sha256": digest}


def read_baseline(folder: Path, name: str) -> tuple[dict[str, Any], bytes]:
    try:
        summary = json.loads((folder / f"{name}.json").read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        raise MissingBaselineError from None
    except (OSError, ValueError, RecursionError) as error:
        raise DamagedBaselineError(f"it is not readable JSON: {one_line(error)}") from None
    version = summary.get("format") if isinstance(summary, dict) else None
    if type(version) is int and version > FORMAT:
        raise NewerBaselineError(f"format {version}")
    entry = summary.get("predictions") if version == FORMAT else None
    file = entry.get("file") if isinstance(entry, dict) else None
    if not isinstance(entry, dict) or not isinstance(file, str) or Path(file).name != file:
        raise DamagedBaselineError("it lacks the fields of a baseline")
    try:
        content = (folder / file).read_bytes()
    except (OSError, ValueError):
        raise DamagedBaselineError(f"its predictions, {one_line(file)}, are missing") from None
    if file_entry(name, content)["sha256"] != entry.get("sha256"):
        is_pointer = content.startswith(b"version https://git-lfs")
        reason = (
            "are a Git LFS pointer, which needs git lfs pull" if is_pointer else "do not match their digest"
        )
        raise DamagedBaselineError(f"its predictions, {one_line(file)}, {reason}")
    return summary, content


def write_baseline(folder: Path, name: str, summary: str, content: bytes) -> None:
    """Replacing the JSON file is the one step that switches from the old baseline to the new."""
    folder.mkdir(parents=True, exist_ok=True)
    predictions = folder / file_entry(name, content)["file"]
    was_there = predictions.exists()
    write_whole(predictions, content)
    try:
        write_whole(folder / f"{name}.json", summary.encode())
    except OSError:
        if not was_there:
            predictions.unlink()
        raise
    own = f"{glob.escape(name)}.{'[0-9a-f]' * _NAME_DIGITS}.npz"
    for pattern in (own, f".{own}.*.tmp", f".{glob.escape(name)}.json.*.tmp"):
        for leftover in set(folder.glob(pattern)) - {predictions}:
            leftover.unlink(missing_ok=True)
