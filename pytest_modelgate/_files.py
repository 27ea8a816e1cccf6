"""Files that are looked for or passed over, and writing one so that no reader ever sees half of it."""

from __future__ import annotations

import os
from pathlib import Path

FILE_NAMES = ("modelgate.yaml", "modelgate.yml")


def is_hidden(name: str) -> bool:
    """As for Spark, ``_day=1`` is a partition. Excel keeps a ``~$`` file beside an open workbook."""
    return name.startswith((".", "~$")) or (name.startswith("_") and "=" not in name)


def write_whole(path: Path, content: bytes) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)
