"""``check``, which applies a model's gates outside pytest: in a notebook or a training script."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._gates.results import Result
from .._session import Session, current_recorder, current_session, shown_path
from .._session.entry import public_function
from .._spec.config import config_from_mapping, load_config
from .evaluation import CheckKeywords, check_files, check_model

if TYPE_CHECKING:
    from typing_extensions import Unpack


@public_function
def check(
    model: str,
    y_true: Any = None,
    y_pred: Any = None,
    *,
    config: str | os.PathLike[str] | Mapping[str, Any] = "modelgate.yaml",
    **arguments: Unpack[CheckKeywords],
) -> Result:
    """Apply a model's gates from the YAML file ``config``, as ``modelgate.check`` does in a test.

    ``config`` may also be a mapping with that file's content. With no predictions or other keywords, it
    reads the files that the model names under ``data``. It never writes a baseline.
    """
    if isinstance(config, Mapping):
        yaml_file = config_from_mapping(config, "config")
    else:
        yaml_file = load_config(Path(config).absolute(), shown_path(Path(config).absolute()))
    path = yaml_file.path  # a mapping counts as a modelgate.yaml in the current folder
    # Outside a test, charts are always made, for Result.write_report. In a test, `make_plan` also asks
    # pytest's own session whether it writes a report.
    is_outside_a_test = current_recorder() is None
    # It stands in for pytest's session in this check alone, so --modelgate-update has no effect here.
    session = Session(
        root=path.parent,
        config=yaml_file,
        baselines=path.parent / "modelgate-baselines",
        update=False,
        accept=frozenset(),
        terminal=None,
        is_reported=is_outside_a_test,
    )
    pytest_session = current_session()
    pytest_yaml_file = pytest_session.config_of(model) if pytest_session else None
    if pytest_session and pytest_yaml_file and pytest_yaml_file.path.resolve() == path.resolve():
        # Pytest reads the same file, so its flags for where the baselines are apply here too.
        session.baselines = pytest_session.checkout_folder_of(model)
        session.baselines_to_meet = pytest_session.baselines_to_meet
    gated_model = yaml_file.model(model)
    has_only_the_name = y_true is None and y_pred is None and not arguments
    if gated_model.data and has_only_the_name:
        return check_files(gated_model, path.parent, session).conclude()
    return check_model(gated_model, y_true, y_pred, arguments, session).conclude()
