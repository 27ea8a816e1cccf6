"""``--modelgate-data``: a model's predictions from another path than its YAML file names."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from .._common.errors import InputError
from .._common.text import quoted
from .._session import Session
from .gate_files import file_naming

if TYPE_CHECKING:
    from .._spec.model import Config


def redirect_data(config: pytest.Config, gate_session: Session) -> None:
    """Put the path of each ``--modelgate-data=MODEL=PATH`` into the session's YAML files."""
    paths: dict[str, str] = {}
    for argument in config.getoption("modelgate_data"):
        name, _, path = argument.partition("=")
        try:
            if not path:
                raise InputError(f"{quoted(argument)} gives no path. Write --modelgate-data=MODEL=PATH.")
            if name in paths and paths[name] != path:
                raise InputError(f"{quoted(name)} is given two paths. Keep one, or use a glob.")
            paths[name] = path
            old = file_naming(gate_session.configs, name)
            new = _with_path(old, name, path, config.invocation_params.dir)
        except InputError as error:
            raise pytest.UsageError(f"--modelgate-data: {error}") from None
        gate_session.configs = [new if file is old else file for file in gate_session.configs]
        if gate_session.config is old:  # the rootdir's YAML file, which is also one of `configs`
            gate_session.config = new


def _with_path(gate_file: Config, name: str, flag_path: str, started_in: Path) -> Config:
    """Return a parsed YAML file in which the model ``name`` reads its test rows from ``flag_path``.

    If its baseline or train table was in the same file as the test rows, that table moves there too.
    """
    from .._spec.config import share_an_output  # an idle plugin does not import YAML

    model, folder = gate_file.model(name), gate_file.path.parent
    if not model.data:
        raise InputError(f"{name} has no 'data:' in {gate_file.shown}. Add it, to name the columns.")
    path = os.path.expanduser(flag_path)
    if not os.path.isabs(path):
        # The flag's path starts where pytest was started, but those of a YAML file start at its folder.
        path = os.path.relpath(started_in / path, folder)
    test = model.data["test"]
    tables = {}
    for role, table in model.data.items():  # a role is "test", "baseline" or "train"
        if _is_same_path(folder, table["path"], test["path"]):
            tables[role] = {**table, "path": path}
            if "truth" in table:
                tables[role]["truth"] = _redirected_truth(table, path, folder, name)
            continue
        # The new path must not lead to the very columns that the model is compared with.
        if share_an_output(table, test) and _overlap(folder, path, table["path"]):
            raise InputError(
                f"{name} would be compared with itself, as its {role} is in {path} too. Give another path."
            )
        tables[role] = dict(table)
    return replace(gate_file, models={**gate_file.models, name: replace(model, data=tables)})


def _redirected_truth(table: Mapping[str, Any], path: str, folder: Path, name: str) -> dict[str, Any]:
    """Return the settings under ``truth`` for a table of the model ``name`` that moves to ``path``.

    A truth that was in the table's own file moves with it.
    """
    truth = dict(table["truth"])
    if _is_same_path(folder, truth["path"], table["path"]):
        return truth | {"path": path}
    if _overlap(folder, path, truth["path"]):
        raise InputError(
            f"{name} would be compared with itself, as its truth is in {path} too. Give another path."
        )
    return truth


def _is_same_path(folder: Path, first: str, second: str) -> bool:
    return (folder / first).resolve() == (folder / second).resolve()


def _overlap(folder: Path, first: str, second: str) -> bool:
    """Return whether two paths, globs or folders have a file in common."""
    first_paths, second_paths = _matches(folder, first), _matches(folder, second)
    return _any_within(first_paths, second_paths) or _any_within(second_paths, first_paths)


def _any_within(paths: set[Path], others: set[Path]) -> bool:
    """Return whether one of ``paths`` is among ``others``, or lies in a folder that is."""
    return any(others & {path, *path.parents} for path in paths)


def _matches(folder: Path, path: str) -> set[Path]:
    from .made_from import paths_matching

    return {match.resolve() for match in paths_matching(folder, path)}
