"""Finds and reads the YAML files of a run. Each governs the tests in its folder and below."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from .._common.errors import ConfigError, InputError
from .._common.files import FILE_NAMES
from .._common.text import listed, nearest, quoted, suggestion
from .._session import Session, shown_path
from .selection import folders_below, given_paths, is_collected, load_conftests, paths_cover

if TYPE_CHECKING:
    from .._spec.model import Config

# A line that starts with the key models, perhaps quoted or after a brace, and is no comment.
_MODELS_KEY = re.compile(rb"""^[^\w#\n]*models["' ]*:""", re.MULTILINE)
_TYPO_SIMILARITY = 0.8  # difflib's ratio, from which a name counts as a misspelt "modelgate"


def gate_files_in(folder: Path) -> list[Path]:
    """Return the files in a folder that have one of the YAML file's names.

    A broken link counts, so that it is refused and not taken for a folder without gates.
    """
    return [folder / name for name in FILE_NAMES if os.path.lexists(folder / name)]


def files_of_run(session: pytest.Session, root: Path) -> list[Path]:
    """Return the YAML files that the run answers for, each before those below it.

    For each path given to pytest, these are the files below it and the nearest file above it. A file that
    is higher still counts only if the given paths take in all of that file's tests, as ``pytest tests`` does
    for the rootdir's file with ``testpaths = tests``.
    """
    files = set()
    for path in given_paths(session.config):
        above = files_above(path, root)
        files.update(above[:1])
        files.update(file for file in above if paths_cover(session.config, root, file.parent))
        below = files_below(session, path, root)
        files.update(file for file in below if is_collected(session, file.parent, path))
    first_path_to: dict[Path, Path] = {}  # a linked folder may lead to one file twice
    for file in sorted(files, key=lambda file: file.parent.parts):
        first_path_to.setdefault(file.resolve(), file)
    return list(first_path_to.values())


def files_above(path: Path, root: Path) -> list[Path]:
    """Return the YAML files from a path up to the rootdir, nearest first.

    A path outside the rootdir gets the rootdir's file.
    """
    folders = [folder for folder in (path, *path.parents) if folder.is_relative_to(root)] or [root]
    return [file for folder in folders if (file := _file_in(folder, root))]


def files_below(session: pytest.Session, path: Path, root: Path) -> Iterator[Path]:
    """Yield the YAML files at or below a path, without loading a conftest file."""
    for folder in folders_below(session, path):
        if file := _file_in(folder, root):
            yield file


def _file_in(folder: Path, root: Path) -> Path | None:
    """Return a folder's YAML file, if it has one."""
    files = gate_files_in(folder)
    # Outside the rootdir's own folder, a modelgate.yml with no models may be the CI job that runs the gates.
    if folder != root:
        files = [file for file in files if file.suffix == ".yaml" or has_models(file)]
    if len(files) > 1:
        raise ConfigError(f"{folder} has both {' and '.join(FILE_NAMES)}. Keep one.")
    return files[0] if files else None


def has_models(file: Path) -> bool:
    """Return whether a file can be read and has the key ``models``."""
    try:
        content = file.read_bytes().replace(b"\0", b"")  # UTF-16 pads ASCII with these
    except OSError:
        return False
    return _MODELS_KEY.search(content) is not None


def read_file(session: pytest.Session, file: Path, root: Path) -> Config:
    """Return a parsed YAML file, once the conftest files beside it have registered their metrics."""
    from .._spec.config import load_config

    folders = []
    is_in_subfolder = root in file.parent.parents
    # pytest has already loaded the rootdir's conftest files. If the YAML file is a broken link, none are
    # needed, as `load_config` refuses it.
    if is_in_subfolder and file.is_file():
        # pytest would load the conftest files of these folders first, if it were started beside the file.
        folders = [file.parent, *filter(Path.is_dir, sorted(file.parent.glob("test*")))]
    failed_folders = [folder for folder in folders if not load_conftests(session, folder)]
    needs_gates = not session.config.getoption("modelgate_suggest")  # that flag proposes the missing gates
    try:
        return load_config(file, shown_path(file, root), needs_gates=needs_gates)
    except ConfigError as error:
        if not failed_folders:
            raise
        raise ConfigError(
            f"{error} A conftest.py of {shown_path(failed_folders[0], root)} failed or skipped, "
            "so it may not have registered its metrics. Mend it, or leave the folder out with --ignore."
        ) from None


def check_unique_models(configs: Sequence[Config]) -> None:
    """Refuse two files that name one model, whatever its letter case. Flags and reports go by the name."""
    first_file: dict[str, Config] = {}
    for config in configs:
        for name in config.models:
            first = first_file.setdefault(name.casefold(), config)
            if first is not config:
                raise ConfigError(
                    f"{first.shown} and {config.shown} both name the model {quoted(name)}. Rename one."
                )


def nearest_file(configs: Sequence[Config], path: Path) -> Config | None:
    """Return the YAML file in the nearest folder above a path, if there is one."""
    above = [config for config in configs if path.is_relative_to(config.path.parent)]
    return max(above, key=lambda config: len(config.path.parts), default=None)


def file_naming(configs: Sequence[Config], model: str) -> Config:
    """Return the YAML file of a model that a flag names, or raise an InputError with a suggestion."""
    if not configs:
        raise InputError("it names a model of modelgate.yaml, and there is no such file.")
    for config in configs:
        if model in config.models:
            return config
    files = [config.shown for config in configs]
    subject = f"{files[0]} has no" if len(files) == 1 else f"none of {listed(files)} has a"
    models = [name for config in configs for name in config.models]
    raise InputError(f"{subject} model {quoted(model)}. {suggestion(model, models)}")


def misnamed_files(gate_session: Session) -> list[str]:
    """Return a message for each file of gates in the rootdir whose name is nearly modelgate.yaml."""
    root = gate_session.root
    real_files = gate_files_in(root)
    remedy = f"Move its models to {real_files[0].name}" if real_files else "Rename it to modelgate.yaml"
    messages = []
    for file in sorted(root.glob("*")):
        # Beside the real file, modelgate.yaml.bak is a backup and no mistake.
        is_backup = bool(real_files) and file.suffix.lower() not in (".yaml", ".yml")
        if is_backup or not (_is_near_miss(file.name) and has_models(file)):
            continue
        is_real_file_or_link = any(file.samefile(real) for real in real_files if real.exists())
        if not is_real_file_or_link:
            messages.append(
                f"{shown_path(file, root)} is not read. {remedy}, "
                "or name the file to read with --modelgate-config=FILE."
            )
    return messages


def _is_near_miss(name: str) -> bool:
    """Return whether a file's name resembles modelgate.yaml, as modelgates.yml or modelgate.yaml.txt do."""
    stem, suffix_start, _ = name.casefold().partition(".y")  # ".y" starts .yaml, .yml and typos of them
    if not suffix_start:
        return False
    return "modelgate" in stem or nearest(stem, ["modelgate"], min_similarity=_TYPO_SIMILARITY) is not None
