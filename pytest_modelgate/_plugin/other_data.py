"""``--modelgate-data``: a model's predictions from another path than its YAML file names."""

from __future__ import annotations

import glob
import os
from dataclasses import replace
from pathlib import Path

from .._errors import InputError
from .._spec.model import Config


def with_path(config: Config, name: str, path: str, started_in: Path) -> Config:
    """A table that shared the old path, as ``baseline: {y_pred: old}`` does, shares the new one."""
    model, folder = config.model(name), config.path.parent
    if not model.data:
        raise InputError(f"{name} has no 'data:' in {config.shown}. Add it, to name the columns.")
    path = os.path.expanduser(path)
    path = path if os.path.isabs(path) else os.path.relpath(started_in / path, folder)
    test, tables = model.data["test"], {}
    for role, table in model.data.items():
        is_shared = (folder / table["path"]).resolve() == (folder / test["path"]).resolve()
        tables[role] = {**table, "path": path} if is_shared else table
        shares_a_column = any(
            key in table and table[key] == test.get(key) for key in ("y_pred", "y_score", "values")
        )
        if not is_shared and shares_a_column and _overlap(folder, path, table["path"]):
            raise InputError(
                f"{name} would be compared with itself, as its {role} is in {path} too. Give another path."
            )
    return replace(config, models={**config.models, name: replace(model, data=tables)})


def _overlap(folder: Path, *paths: str) -> bool:
    first, second = (
        {(folder / match).resolve() for match in (path, *glob.glob(path, root_dir=folder, recursive=True))}
        for path in paths
    )
    return any(
        others & {place, *place.parents}
        for own, others in [(first, second), (second, first)]
        for place in own
    )
