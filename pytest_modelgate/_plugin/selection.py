"""Which paths a run covers, and which files pytest would collect below a path."""

from __future__ import annotations

import glob
import importlib.util
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import pytest


def has_selecting_flag(config: pytest.Config) -> bool:
    """Return whether -k, -m, --lf or --ignore was given, each of which makes a run partial.

    Any other deselection shows during collection.
    """
    if any(config.getoption(name, None) for name in ("keyword", "markexpr", "lf")):
        return True
    # A path that the project's own addopts ignore is no part of its suite, so ignoring it selects nothing.
    # Both --ignore=PATH and --ignore PATH count, and PATH may itself hold "=".
    words: list[str] = []
    for word in config.getini("addopts"):
        words += word.split("=", 1) if word.startswith("--") else [word]
    in_addopts = {path for flag, path in pairwise(words) if flag in ("--ignore", "--ignore-glob")}
    ignored = [*(config.getoption("ignore") or ()), *(config.getoption("ignore_glob") or ())]
    return not in_addopts.issuperset(ignored)


def paths_cover(config: pytest.Config, root: Path, folder: Path) -> bool:
    """Return whether the run's paths take in all that a bare ``pytest`` would collect in ``folder``.

    ``root`` is pytest's rootdir. ``folder`` holds the tests that one YAML file governs.
    """
    if config.args_source == config.ArgsSource.TESTPATHS:  # no path was given, so pytest took testpaths
        return True
    suite = suite_paths(config, root)
    if folder != root:
        testpaths_in_folder = [path for path in suite if is_within(path, [folder])]
        suite = testpaths_in_folder or [folder]  # a testpath may lie above the folder
    given = given_paths(config)
    return all(is_within(path, given) for path in suite)


def suite_paths(config: pytest.Config, root: Path) -> list[Path]:
    """Return what ``testpaths`` names, or else the rootdir."""
    paths = [
        root / match
        for pattern in config.getini("testpaths")
        for match in glob.glob(pattern, root_dir=root, recursive=True)
    ]
    return paths or [root]


def given_paths(config: pytest.Config) -> list[Path]:
    """Return the run's paths. A node id keeps its ``::name``, so that it does not cover its whole file."""
    arguments = list(map(str, config.args))
    if config.getoption("pyargs"):
        arguments = list(map(_path_of_module, arguments))
    return [Path(os.path.normpath(config.invocation_params.dir / argument)) for argument in arguments]


def _path_of_module(argument: str) -> str:
    """Return the folder or file that an argument of --pyargs names, or else the argument."""
    name, separator, test = argument.partition("::")
    with suppress(AttributeError, ImportError, ValueError):
        if spec := importlib.util.find_spec(name):
            package_folders = spec.submodule_search_locations or ()
            path = next(iter(package_folders), spec.origin)  # a plain module has none, so take its file
            return f"{path}{separator}{test}"
    return argument


def is_within(path: Path, folders: Sequence[Path]) -> bool:
    """Return whether a path is one of the folders, or lies below one."""
    return any(path.resolve().is_relative_to(folder.resolve()) for folder in folders)


def is_ignored(session: pytest.Session, path: Path) -> bool:
    """Return whether pytest would pass over a file or folder, by the conftest files loaded so far."""
    hook = session.gethookproxy(path.parent)
    return bool(hook.pytest_ignore_collect(collection_path=path, config=session.config))


def folders_below(session: pytest.Session, folder: Path) -> Iterator[Path]:
    """Yield a folder, and each folder below it that pytest would enter."""
    try:
        with os.scandir(folder) as entries:
            children = sorted(folder / entry.name for entry in entries if entry.is_dir())
    except OSError:  # it is a file, or pytest will say what is wrong with it
        return
    yield folder
    for child in children:
        if not is_ignored(session, child):
            yield from folders_below(session, child)


def load_conftests(session: pytest.Session, folder: Path) -> bool:
    """Import the conftest files of a folder and those above it, and return whether each ran to its end.

    Collection reports a fault or a skip in one of them, when it gets there.
    """
    collector = _EmptyFolder.from_parent(session, path=folder)
    return bool(session.config.hook.pytest_make_collect_report(collector=collector).passed)


class _EmptyFolder(pytest.Directory):
    """A folder that collects nothing. pytest loads a folder's conftest files before it collects there."""

    def collect(self) -> list[pytest.Item]:
        return []


def is_collected(session: pytest.Session, path: Path, start: Path) -> bool:
    """Return whether pytest, given the path ``start``, would reach ``path``, which is at or below it.

    This loads the conftest files on the way.
    """
    step = start
    for name in path.relative_to(start).parts:
        load_conftests(session, step)  # their collect_ignore and hooks may hide the next step
        step /= name
        if is_ignored(session, step):
            return False
    return True


def find_test_files(session: pytest.Session) -> Iterator[tuple[Path, Path]]:
    """Yield each file that matches ``python_files``, with the one of the run's paths that leads to it."""
    patterns = session.config.getini("python_files")
    for start in given_paths(session.config):
        if start.is_file():
            files = [start]
        else:
            files = [file for folder in folders_below(session, start) for file in sorted(folder.glob("*.py"))]
        for file in files:
            if any(map(file.match, patterns)):
                yield file, start
