"""The project's YAML files that this run has not read, which ``--modelgate-against`` reviews too."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from pathlib import Path

import pytest

from .._common.errors import ConfigError
from .._common.files import FILE_NAMES
from .._records import ChangeRecord, Gravity, change_record
from .._review.git import Commit
from .._session import Session, shown_path
from .._spec.model import Config
from .._spec.yaml_tree import read_tree
from .gate_files import check_unique_models, files_above, files_below, has_models, read_file
from .options import named_config
from .selection import is_collected, suite_paths

# A section of an INI or TOML file that has "pytest" in its heading, up to the next heading.
_PYTEST_SECTION = re.compile(rb"^\[[^\]\n]*pytest.*?(?=^\[|\Z)", re.MULTILINE | re.DOTALL)


def other_files(session: pytest.Session, gate_session: Session) -> dict[Path, Callable[[], Config | None]]:
    """Return the suite's YAML files that this run has not read, each with a function that reads it.

    That function returns None if a *whole run*, a bare ``pytest``, would not read the file either. This is
    found out only on demand, since it loads conftest files.
    """
    root = gate_session.root

    def read(file: Path) -> Config | None:
        return read_file(session, file, root) if _whole_run_reads(session, file, root) else None

    files = []
    for start in suite_paths(session.config, root):
        files += [*files_below(session, start, root), *files_above(start, root)]
    of_run = {config.path.resolve() for config in gate_session.configs}
    return {file: partial(read, file) for file in files if file.resolve() not in of_run}


def _whole_run_reads(session: pytest.Session, file: Path, root: Path) -> bool:
    """Return whether a bare ``pytest`` reads a YAML file. It loads the conftest files above that file."""
    for start in suite_paths(session.config, root):
        is_below = file.is_relative_to(start) and is_collected(session, file.parent, start)
        if is_below or file in files_above(start, root):
            return True
    return False


def check_names_are_free(gate_session: Session, others: Mapping[Path, Callable[[], Config | None]]) -> None:
    """Refuse a model of this run that another file names too, as that would stop every whole run.

    ``others`` is the result of ``other_files``.
    """
    names_of_run = {name.casefold() for name in gate_session.all_models}
    for file, read in others.items():
        if names_of_run & _model_names(file) and (config := read()):
            check_unique_models([*gate_session.configs, config])


def _model_names(file: Path) -> set[str]:
    """Return a file's models in lower case, as names that differ only in case clash.

    Its gates are not parsed, as they may need a team's packages.
    """
    try:
        content = read_tree(file, file.name).plain()
    except ConfigError:  # the fault is reported by the runs that read this file
        return set()
    models = content.get("models") if isinstance(content, dict) else None
    return {name.casefold() for name in models} if isinstance(models, dict) else set()


def files_left_out(session: pytest.Session, gate_session: Session, commit: Commit) -> Iterator[ChangeRecord]:
    """Yield a change for each of the commit's YAML files that new settings of pytest may keep out of runs.

    What pytest collected under the old settings cannot be told, so any file that it does not read now counts.
    """
    root = gate_session.root
    # A run that is given one YAML file by name reads no other, whatever pytest collects.
    reads_named_file_only = named_config(session.config) is not None
    of_run = {config.path.resolve() for config in gate_session.configs}
    old_and_new = cache(partial(_old_and_new, commit))  # many files share one ini file, and git is slow
    for path in commit.files_below(commit.path_of(root) or "."):
        if path.rpartition("/")[2] not in FILE_NAMES:
            continue
        # From git's path, which starts at the top of the repository, to the file in this checkout.
        file = Path(os.path.normpath(commit.folder / os.path.relpath(path, commit.prefix or ".")))
        if file.resolve() in of_run or not has_models(file):
            continue
        changed = _changed_settings(session.config, old_and_new, file, root)
        if changed and (reads_named_file_only or not _whole_run_reads(session, file, root)):
            shown = shown_path(file, root)
            message = f"{shown_path(changed, root)} was changed, and pytest does not read this file of gates"
            # The change concerns every model in the file, so the file's name stands in for a model's.
            yield change_record(model=shown, name=shown, message=message, gravity=Gravity.EASIER)


def _old_and_new(commit: Commit, settings: Path) -> tuple[bytes, bytes]:
    """Return a file's content at the commit, which is empty if it was not there, and its content now."""
    path = commit.path_of(settings)  # None outside the repository
    old = commit.read(path) if path else None
    return old or b"", settings.read_bytes()


def _changed_settings(
    config: pytest.Config, old_and_new: Callable[[Path], tuple[bytes, bytes]], file: Path, root: Path
) -> Path | None:
    """Return an ini or conftest file that has changed since the commit, and may keep pytest from ``file``.

    Texts are compared word by word, so a change of spacing or line endings does not count.
    """
    if config.inipath:
        old_text, new_text = old_and_new(config.inipath)
        if _pytest_words(old_text) != _pytest_words(new_text):
            return config.inipath
    for folder in file.parent.parents:  # a folder is ignored by the conftest files above it, not its own
        conftest = folder / "conftest.py"
        if folder.is_relative_to(root) and conftest.is_file():
            old_text, new_text = old_and_new(conftest)
            may_ignore = b"collect_ignore" in new_text or b"pytest_ignore_collect" in new_text
            if may_ignore and old_text.split() != new_text.split():
                return conftest
    return None


def _pytest_words(text: bytes) -> list[bytes]:
    """Return the words of pytest's sections in an INI or TOML file."""
    return b"".join(_PYTEST_SECTION.findall(text)).split()
