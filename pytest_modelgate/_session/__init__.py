"""What the library knows of the pytest session around it, if there is one."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from .._common.text import one_line

if TYPE_CHECKING:
    from .._records import CheckRecord, ErrorRecord, RecordedRow, SelectionRecord
    from .._spec.model import Config, Model
    from .raised import RaisedError


@dataclass(eq=False, repr=False)
class Recorder:
    """Collects what one attempt at one test did: its checks, recorded rows and errors."""

    test: str | None = None  # the node id, or None in a fixture that several tests share
    process: int = field(default_factory=os.getpid)  # by which a forked child knows that it has only a copy
    rows: dict[object, RecordedRow] = field(default_factory=dict)  # by model, case and id
    # The model, the case and the error of each row that `record` refused.
    refused: list[tuple[str, str | None, str]] = field(default_factory=list)
    checks: list[CheckRecord] = field(default_factory=list)
    selections: list[SelectionRecord] = field(default_factory=list)  # what `modelgate.select` chose
    errors: list[ErrorRecord] = field(default_factory=list)  # the bad input that failed the test
    # The models that the test began to check, so that a failure before the check is put down to them.
    models: list[str] = field(default_factory=list)
    # The errors that left a public function. One that nothing caught fails the test when its phase ends.
    raised: list[RaisedError] = field(default_factory=list)


@dataclass(frozen=True)
class OtherCommit:
    """What a check needs of the commit that ``--modelgate-against`` compares with."""

    baselines: Path  # a folder with a copy of its baselines
    models: Mapping[str, Model]  # as that commit has them, by today's names. Unreadable ones are left out


@dataclass(eq=False, repr=False)
class Session:
    """The settings of one pytest session, and the recorder of the test that is running."""

    root: Path  # pytest's rootdir
    config: Config | None  # the YAML file that governs the running test, and else the rootdir's
    baselines: Path  # the checkout's folder of baselines, unless `baseline_folders` gives a model another
    update: bool  # --modelgate-update
    accept: frozenset[str]  # the models of --modelgate-accept
    terminal: TextIO | None  # for a line of progress
    is_reported: bool  # False under --modelgate-no-report
    recorder: Recorder | None = None
    # Under --modelgate-against, the gates read the other commit's baselines first, so that a pull request
    # cannot pass by recording its own worse model. A reviewer's --modelgate-approved lifts that.
    baselines_to_meet: Path | None = None
    # The report lists the rows that got worse in CSV files. This counts those rows so far, by whether their
    # check passed. Passed and failed checks have separate budgets, beyond which their files are cut short.
    listed_rows: Counter[bool] = field(default_factory=Counter)
    is_suggesting: bool = False  # --modelgate-suggest
    is_auditing: bool = False  # --modelgate-audit
    configs: Sequence[Config] = ()  # every YAML file that the run reads. No two name the same model
    baseline_folders: Mapping[str, Path] = field(default_factory=dict)  # by model
    other_commit: OtherCommit | None = None  # the one that --modelgate-against names

    @property
    def models(self) -> Mapping[str, Model]:
        """The models that the running test may check, by name. There are none without a file."""
        return self.config.models if self.config else {}

    @property
    def all_models(self) -> Mapping[str, Model]:
        """The models of every YAML file, by name."""
        models = {name: model for config in self.configs for name, model in config.models.items()}
        return models or self.models  # a session may have been given only `config`

    def config_of(self, model: str) -> Config | None:
        """Return the YAML file that names a model, or else the one that governs the running test."""
        return next((config for config in self.configs if model in config.models), self.config)

    def checkout_folder_of(self, baseline: str) -> Path:
        """Return the checkout's folder for a baseline, which is named "MODEL" or "MODEL@CASE"."""
        model = baseline.partition("@")[0]
        return self.baseline_folders.get(model, self.baselines)

    def folder_to_read(self, baseline: str) -> Path:
        """Return where to read a baseline: ``baselines_to_meet`` if it has it, or else the checkout."""
        if self.baselines_to_meet and (self.baselines_to_meet / f"{baseline}.json").exists():
            return self.baselines_to_meet
        return self.checkout_folder_of(baseline)


# A stack, as pytest can run inside pytest. Not a ContextVar, which would be empty in a test's threads.
SESSIONS: list[Session] = []


def current_session() -> Session | None:
    """Return the innermost pytest session, or None outside pytest."""
    return SESSIONS[-1] if SESSIONS else None


def current_recorder() -> Recorder | None:
    """Return the recorder of the running test, or None outside a test."""
    return SESSIONS[-1].recorder if SESSIONS else None


def is_reported() -> bool:
    """Return whether a report will draw what is checked now."""
    return current_recorder() is not None and SESSIONS[-1].is_reported


def shown_path(path: Path, root: Path | None = None) -> str:
    """Return a path for a message: relative to ``root`` or the rootdir, if it lies within that."""
    root = root or (SESSIONS[-1].root if SESSIONS else Path.cwd())
    return one_line(path.relative_to(root).as_posix() if path.is_relative_to(root) else path)
