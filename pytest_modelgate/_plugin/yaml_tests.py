"""Makes a pytest test of each gate whose model names its files under ``data``."""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from .._common.errors import BrokenGatesError, InputError
from .._spec.model import Config, Model

if TYPE_CHECKING:
    from .._gates.check import Check


class YamlTests:
    """The hooks that have pytest collect one YAML file."""

    def __init__(self, yaml_file: Config, *, is_covered: bool) -> None:
        self.yaml_file = yaml_file
        # Whether the paths given to pytest include this file's whole folder, as `pytest .` does and
        # `pytest test_one.py` does not. For a file of --modelgate-config, that folder is the rootdir.
        self._is_covered = is_covered
        self.is_collected = False

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> YamlFile | None:
        if file_path.name == self.yaml_file.path.name and file_path.samefile(self.yaml_file.path):
            return YamlFile.from_parent(parent, path=file_path, tests=self)
        return None

    @pytest.hookimpl(tryfirst=True)  # so that -k, -m and --deselect apply to the added tests too
    def pytest_collection_modifyitems(
        self, session: pytest.Session, config: pytest.Config, items: list[pytest.Item]
    ) -> None:
        """Add these tests if pytest missed the file, as it does when the file is outside ``testpaths``.

        A run that names paths gets these tests only if the paths cover the file: see ``_is_covered``.
        """
        path = self.yaml_file.path
        has_paths = config.args_source == config.ArgsSource.ARGS
        is_left_out_by_paths = has_paths and not self._is_covered
        if self.is_collected or is_left_out_by_paths:
            return
        if not config.hook.pytest_ignore_collect(collection_path=path, config=config):
            items += session.genitems(
                YamlFile.from_parent(session, path=path, nodeid=self.yaml_file.shown, tests=self)
            )


class YamlFile(pytest.File):
    """The node "modelgate.yaml"."""

    def __init__(self, *, tests: YamlTests, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._tests = tests

    def collect(self) -> Iterator[YamlModel]:
        self._tests.is_collected = True
        for name, model in self._tests.yaml_file.models.items():
            if model.data:
                yield YamlModel.from_parent(self, name=name, model=model)


class YamlModel(pytest.Collector):
    """The node "modelgate.yaml::MODEL"."""

    def __init__(self, *, model: Model, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.model = model
        self.add_marker("modelgate")

    def collect(self) -> Iterator[YamlGate]:
        # The rules of one gate share its name. They make one test, which lies at the first rule's line.
        lines: dict[str, int] = {}
        for gate in self.model.gates:
            lines.setdefault(gate.name, gate.line or 1)
        if not lines:  # only --modelgate-suggest allows no gates, and it needs a test to measure the model
            lines["suggest"] = 1
        for name, line in lines.items():
            yield YamlGate.from_parent(self, name=name, line=line)

    @cached_property
    def outcome(self) -> Check | InputError:
        """The check of all the model's gates, or why there is none. Its files are read only once."""
        from .._api.evaluation import check_files

        try:
            return check_files(self.model, self.path.parent)
        except InputError as error:
            return InputError(*error.args)  # a copy has no traceback, whose frames would hold on to the rows


class YamlGate(pytest.Item):
    """The test "modelgate.yaml::MODEL::GATE"."""

    def __init__(self, *, line: int, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._line = line

    def runtest(self) -> None:
        assert isinstance(self.parent, YamlModel)
        if isinstance(outcome := self.parent.outcome, InputError):
            raise InputError(f"{self.parent.model.file}:{self._line}: {outcome}")
        outcome.only(self.name).conclude()

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, (BrokenGatesError, InputError)):
            return str(excinfo.value)
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[os.PathLike[str], int, str]:
        assert self.parent is not None
        line_from_zero = self._line - 1  # as pytest counts
        return self.path, line_from_zero, f"{self.parent.name}::{self.name}"
