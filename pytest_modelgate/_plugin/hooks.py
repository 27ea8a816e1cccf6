"""The plugin's entry point. pytest imports it at every start, so heavy imports wait until a gate needs them.

Wherever tests run, ``Capture`` puts their records on pytest's reports. In the main process, ``SessionLogger``
gathers those into a log of plain JSON, and ``Controller`` turns the log into a verdict. In a shard,
``PartWriter`` saves the log instead, and ``Merge`` later joins those of all shards for the controller.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import pytest

from .._reports.stale import withdraw_report
from .._session import SESSIONS
from .against import start_review
from .capture import Capture
from .collection import CollectionWatcher
from .controller import Controller
from .options import (
    add_options,
    covered_files,
    open_session,
    parts_folders,
    report_folder,
    report_template,
    runs_tests,
)
from .other_data import redirect_data
from .session_log import SessionLogger

if TYPE_CHECKING:
    from .fixture import ModelGate


def pytest_addoption(parser: pytest.Parser) -> None:
    add_options(parser)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "modelgate: a test that uses the modelgate fixture, or a YAML gate")
    if config.getoption("modelgate_merge"):
        config.option.dist = "no"  # otherwise a -n in addopts would have xdist's workers run the tests


def pytest_sessionstart(session: pytest.Session) -> None:
    """Read the YAML files and register the hooks. By now, conftest files have registered their metrics."""
    config, register = session.config, session.config.pluginmanager.register
    is_xdist_worker = hasattr(config, "workerinput")
    is_controller = runs_tests(config) and not is_xdist_worker
    earlier_report = None
    if is_controller and not config.getoption("modelgate_no_report"):
        # Taken away now, so that a run which is killed leaves no old verdict. The controller may restore it.
        earlier_report = withdraw_report(report_folder(config))
    save_folder, merge_folder = parts_folders(config)
    # A shard writes no report, but it too stops here if the template is bad.
    template = report_template(config) if is_controller else None

    gate_session = open_session(session)
    review = start_review(session, gate_session)  # None in a worker, or without --modelgate-against
    redirect_data(config, gate_session)  # after the review, which is of the YAML file as it is written
    SESSIONS.append(gate_session)  # where the helpers, which do not import pytest, find the session
    config.add_cleanup(lambda: SESSIONS.remove(gate_session))

    # These two run wherever tests do, so in xdist's workers too.
    capture, collection = Capture(gate_session, config), CollectionWatcher(gate_session, config)
    register(capture, "modelgate-capture")
    register(collection, "modelgate-collection")
    if is_controller:
        logger = SessionLogger(config, capture)
        register(logger, "modelgate-session-log")
        if save_folder:
            from .parts import PartWriter

            register(PartWriter(gate_session, config, save_folder, logger.log, collection), "modelgate-part")
        else:
            controller = Controller(
                gate_session, config, logger.log, collection, review, earlier_report, merge_folder, template
            )
            register(controller, "modelgate-controller")

    for yaml_file in gate_session.configs:
        has_yaml_tests = any(model.data for model in yaml_file.models.values())
        if has_yaml_tests:
            from .yaml_tests import YamlTests

            is_covered = yaml_file in covered_files(config, gate_session)
            register(YamlTests(yaml_file, is_covered=is_covered), f"modelgate-yaml:{yaml_file.shown}")


def pytest_itemcollected(item: pytest.Item) -> None:
    """Mark the tests that use the fixture, so that ``-m modelgate`` selects them."""
    if "modelgate" in getattr(item, "fixturenames", ()):
        item.add_marker("modelgate")


@pytest.fixture(scope="session")
def modelgate() -> ModelGate:
    """Gates from the YAML file (check, record, cross_validate), select, and every assertion helper."""
    from .fixture import ModelGate

    return ModelGate()
