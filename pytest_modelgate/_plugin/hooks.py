"""The entry point. pytest imports this at every start, so everything heavy waits until a gate needs it."""

from __future__ import annotations

import warnings
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from .._reports.stale import withdraw_passing_report
from .._run import RUNS, shown_path
from .capture import Capture
from .controller import Controller
from .options import FILE_NAMES, add_options, named_config, open_run, report_folder

if TYPE_CHECKING:
    from .fixture import ModelGate


def pytest_addoption(parser: pytest.Parser) -> None:
    add_options(parser)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "modelgate: a test that uses the modelgate fixture, or a YAML gate")


def pytest_sessionstart(session: pytest.Session) -> None:
    """The YAML file is read this late so that conftest files and plugins have registered their metrics."""
    config = session.config
    try:
        run = open_run(config)
    except pytest.UsageError:
        if not config.getoption("modelgate_no_report"):
            withdraw_passing_report(report_folder(config))
        raise
    RUNS.append(run)
    config.add_cleanup(lambda: RUNS.remove(run))
    config.pluginmanager.register(Capture(run), "modelgate-capture")
    if not hasattr(config, "workerinput"):
        controller = Controller(run, report_folder(config), is_strict=config.getoption("modelgate_strict"))
        config.pluginmanager.register(controller, "modelgate-controller")
    if run.config and any(model.data for model in run.config.models.values()):
        from .yaml_tests import YamlTests

        config.pluginmanager.register(YamlTests(run.config), "modelgate-yaml")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> None:
    if file_path.name not in FILE_NAMES or not RUNS or named_config(parent.config):
        return
    if RUNS[-1].config is None or not file_path.samefile(RUNS[-1].config.path):
        remedy = "Move its models to pytest's rootdir, or name it with --modelgate-config=FILE."
        warnings.warn(f"{shown_path(file_path)} is not read. {remedy}", pytest.PytestWarning, stacklevel=1)


def pytest_itemcollected(item: pytest.Item) -> None:
    if "modelgate" in getattr(item, "fixturenames", ()):
        item.add_marker("modelgate")


@pytest.fixture(scope="session")
def modelgate() -> ModelGate:
    """Gates from the YAML file (check, cross_validate), select, and every assertion helper."""
    from .fixture import ModelGate

    return ModelGate()
