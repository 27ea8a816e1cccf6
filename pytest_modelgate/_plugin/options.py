"""The flags and ini settings, and the run that they describe."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import pytest

from .._common.errors import ConfigError, InputError
from .._common.files import FILE_NAMES
from .._session import Session
from .._session.progress import is_interactive
from .gate_files import check_unique_models, file_naming, files_of_run, gate_files_in, read_file
from .selection import paths_cover

if TYPE_CHECKING:
    from .._spec.model import Config

_BASELINES = "modelgate-baselines"
# These tables give each flag its help text, after its metavar if it takes a value.
_PATHS = {
    "--modelgate-config": ("FILE", "the only YAML file of gates (default: each collected modelgate.yaml)"),
    "--modelgate-report": ("DIR", "where the reports go (default: modelgate-report in the rootdir)"),
    "--modelgate-template": ("FILE", "a Jinja2 template that extends report.html"),
    "--modelgate-baselines": (
        "DIR",
        "the stored baselines (default: modelgate-baselines beside the YAML file)",
    ),
}
_SWITCHES = {
    "--modelgate-no-report": "write no reports",
    "--modelgate-strict": "fail the run if a gate in the YAML file was not checked, or no gate ran",
    "--modelgate-update": "record missing baselines, and predictions that pass and are no worse",
    "--modelgate-suggest": "print gates that suit each model, and write them to suggested.yaml",
    "--modelgate-audit": "damage each model's predictions on purpose, and say what its gates miss",
    "--modelgate-approved": "allow what --modelgate-against finds easier, and use your own baselines",
}
_REPEATABLE = {
    "--modelgate-accept": ("MODEL", "record this model's baseline although it is worse or its rows changed"),
    "--modelgate-data": ("MODEL=PATH", "read this model's predictions from PATH, in place of its data.path"),
}
_VALUES = {
    "--modelgate-against": (
        "REF",
        "use the baselines of the merge base with REF, and fail if the gates got easier",
    ),
    "--modelgate-save": ("DIR", "make this run one part, and save its checks and recorded rows in DIR"),
    "--modelgate-merge": ("DIR", "run no test, and judge the parts in DIR as one whole run"),
    **_PATHS,
}


def add_options(parser: pytest.Parser) -> None:
    group = parser.getgroup("modelgate", "model quality gates")
    for flag, (metavar, text) in _VALUES.items():
        # The YAML files are gathered in a list, since a second one would silently replace the first.
        action = "append" if flag == "--modelgate-config" else "store"
        group.addoption(flag, action=action, metavar=metavar, help=text)
    for flag, text in _SWITCHES.items():
        group.addoption(flag, action="store_true", help=text)
    for flag, (metavar, text) in _REPEATABLE.items():
        group.addoption(flag, action="append", default=[], metavar=metavar, help=f"{text} (repeatable)")
    for name in ("modelgate_config", "modelgate_report", "modelgate_template"):
        _, text = _PATHS[_flag_of(name)]
        parser.addini(name, text)
    parser.addini(
        "modelgate_junit_properties", "put the gates' values in JUnit XML", type="bool", default=True
    )


def open_session(session: pytest.Session) -> Session:
    """Return the run that the flags and the YAML files describe. A fault in either is a usage error."""
    config = session.config
    root, named = _root(config), named_config(config)
    try:
        files = [named] if named else files_of_run(session, root)
        configs = [read_file(session, file, root) for file in files]
        check_unique_models(configs)
    except ConfigError as error:
        raise pytest.UsageError(str(error)) from None
    _check_arguments(config, configs)

    # A named file governs every test, as the rootdir's does. It is then the only one.
    in_root = (gates for gates in configs if gates.path.parent == root)
    root_config = configs[0] if named else next(in_root, None)
    moved_baselines = _flag_path(config, "modelgate_baselines")
    baseline_folders = {
        model: moved_baselines or gates.path.parent / _BASELINES
        for gates in configs
        for model in gates.models
    }
    return Session(
        root=root,
        config=root_config,
        configs=configs,
        baselines=moved_baselines or (named.parent if named else root) / _BASELINES,
        baseline_folders=baseline_folders,
        update=config.getoption("modelgate_update"),
        accept=frozenset(config.getoption("modelgate_accept")),
        terminal=_terminal(config),
        # A shard always keeps the data for charts, as the merge writes the report from what it saves.
        is_reported=bool(config.getoption("modelgate_save")) or not config.getoption("modelgate_no_report"),
        is_suggesting=config.getoption("modelgate_suggest"),
        is_auditing=config.getoption("modelgate_audit"),
    )


def covered_files(config: pytest.Config, gate_session: Session) -> list[Config]:
    """Return the YAML files whose tests all lie within the run's paths.

    A file that --modelgate-config names governs the whole rootdir, wherever the file lies.
    """
    root, is_named = gate_session.root, named_config(config) is not None
    return [
        gates
        for gates in gate_session.configs
        if paths_cover(config, root, root if is_named else gates.path.parent)
    ]


def runs_tests(config: pytest.Config) -> bool:
    """Return whether pytest will run tests, and not only list them or their fixtures."""
    modes = ("collectonly", "setuponly", "showfixtures", "show_fixtures_per_test")
    return not any(config.getoption(mode, False) for mode in modes)


def named_config(config: pytest.Config) -> Path | None:
    """Return the YAML file that the flag or the ini setting names, if either does."""
    return _setting_path(config, "modelgate_config")


def report_folder(config: pytest.Config) -> Path:
    return _setting_path(config, "modelgate_report") or _root(config) / "modelgate-report"


def output_paths(config: pytest.Config) -> list[Path]:
    """Return the paths that this run writes, which shards and their merge do not count as project files.

    They are the folder of reports, any JUnit XML file, and any ``--basetemp`` with the links that lead to it.
    """
    paths = [report_folder(config)]
    if junit := config.getoption("xmlpath", None):
        paths.append(_absolute(config.invocation_params.dir, junit))
    if basetemp := config.getoption("basetemp", None):
        temporary = _absolute(config.invocation_params.dir, basetemp)
        # pytest keeps a link to the newest of its numbered folders beside them.
        links = [link for link in temporary.parent.glob("*current") if link.resolve() == temporary.resolve()]
        paths += [temporary, *links]
    return paths


def report_template(config: pytest.Config) -> Path | None:
    """Return the team's own template of the page, if it has one. A fault in it is a usage error."""
    path = _setting_path(config, "modelgate_template")
    if path is None:
        return None
    from .._reports.page.templating import check_template  # an idle plugin does not import Jinja2

    try:
        check_template(path)
    except ConfigError as error:
        raise pytest.UsageError(str(error)) from None
    return path


def parts_folders(config: pytest.Config) -> tuple[Path | None, Path | None]:
    """Return the folders of --modelgate-save and --modelgate-merge. At most one is given.

    A *part* is what one shard saves for the merge. Either flag is also refused beside --modelgate-suggest.
    """
    exclusive = ("modelgate_save", "modelgate_merge", "modelgate_suggest")
    given = [_flag_of(name) for name in exclusive if config.getoption(name)]
    if len(given) > 1:
        raise pytest.UsageError(f"{given[0]} and {given[1]} cannot be used together. Give each its own run.")
    return _flag_path(config, "modelgate_save"), _flag_path(config, "modelgate_merge")


def _flag_of(name: str) -> str:
    """Return the flag as it is typed: "--modelgate-save" for "modelgate_save"."""
    return "--" + name.replace("_", "-")


def _flag_path(config: pytest.Config, name: str) -> Path | None:
    """Return a flag's path, taken from where pytest was started."""
    given, flag = config.getoption(name), _flag_of(name)
    if isinstance(given, list):  # only --modelgate-config: see add_options
        if len(given) > 1:
            raise pytest.UsageError(
                f"{flag} is given twice, and names a single file. "
                "Leave it out, and the modelgate.yaml of every folder that pytest collects is read."
            )
        given = given[0]
    if given == "":
        raise pytest.UsageError(f"{flag} is empty. Give it a path, or leave it out.")
    return None if given is None else _absolute(config.invocation_params.dir, given)


def _setting_path(config: pytest.Config, name: str) -> Path | None:
    """Return a flag's path, or else that of its ini setting, taken from the ini file's folder."""
    ini_folder = config.inipath.parent if config.inipath else config.rootpath
    setting = config.getini(name)
    return _flag_path(config, name) or (_absolute(ini_folder, setting) if setting else None)


def _absolute(folder: Path, path: str) -> Path:
    return Path(os.path.normpath(folder / os.path.expanduser(path)))


def _root(config: pytest.Config) -> Path:
    """Return the project's folder, which is pytest's rootdir unless one of our flags has misled that.

    pytest picks its rootdir before it knows our flags, and takes the DIR of "--flag DIR" for a test path.
    That could put another checkout's YAML file, and its predictions, in place of this one's. So after such
    a flag, the folder where pytest was started is the project's, if it has a YAML file of gates.
    """
    invocation = config.invocation_params
    typed = [*map(str, invocation.args), *os.environ.get("PYTEST_ADDOPTS", "").split()]
    # "--flag=DIR" is one word, so a flag's bare name is among the words only if a space follows it.
    has_flag_without_equals = any(flag in typed for flag in (*_VALUES, *_REPEATABLE))
    may_be_misled = has_flag_without_equals and not config.getoption("rootdir")
    if may_be_misled and gate_files_in(invocation.dir):
        return invocation.dir
    return config.rootpath


def _check_arguments(config: pytest.Config, configs: Sequence[Config]) -> None:
    """Refuse a YAML file that is given as a test path but yields no test, and an unknown model to accept."""
    for argument in config.args:
        path = config.invocation_params.dir / str(argument).partition("::")[0]
        if path.name not in FILE_NAMES or not path.is_file():
            continue
        gates = next((gates for gates in configs if path.samefile(gates.path)), None)
        if gates is None:
            raise pytest.UsageError(f"{path} is not read in this run. Name it with --modelgate-config=FILE.")
        if not any(model.data for model in gates.models.values()):
            raise pytest.UsageError(
                f"no model in {gates.shown} has 'data:', so it holds no tests. "
                "Add it, or run your Python tests."
            )
    for name in config.getoption("modelgate_accept"):
        try:
            file_naming(configs, name)  # only for its error, if no file has the model
        except InputError as error:
            raise pytest.UsageError(f"--modelgate-accept: {error}") from None


def _terminal(config: pytest.Config) -> TextIO | None:
    """Return a handle on the terminal that pytest's capture will not redirect, if someone is watching."""
    is_xdist_worker = hasattr(config, "workerinput")
    if is_xdist_worker or not is_interactive(sys.stdout):
        return None
    terminal = os.fdopen(os.dup(sys.stdout.fileno()), "w", errors="replace")
    config.add_cleanup(terminal.close)
    return terminal
