"""``--modelgate-suggest``: writes a suggested.yaml for each YAML file, and says what to do with it."""

from __future__ import annotations

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from .._common.files import FILE_NAMES, write_atomically
from .._common.text import listed, one_line
from .._records import CheckRecord
from .._reports.report import Report
from .._reports.suggested import SuggestedFile
from .._session import Session, shown_path
from .._spec.model import Config
from .._spec.yaml_tree import read_tree
from .gate_files import nearest_file


def suggest(gate_session: Session, report: Report, folder: Path, started_in: Path) -> list[str]:
    """Write the suggestions to ``folder``, and return lines to print, with paths from ``started_in``."""
    _fail_if_ungated(gate_session, report)
    root_file = gate_session.config.path if gate_session.config else gate_session.root / FILE_NAMES[0]
    lines: list[str] = []
    needs_baselines = False
    # No test is running now, so `gate_session.config` is the rootdir's file, or None if there is none yet.
    nested = [config for config in gate_session.configs if config is not gate_session.config]
    for config in [gate_session.config, *nested]:
        checks = [check for check in report.checks if _file_for(gate_session, check) is config]
        suggested = _suggested_file(config, checks)
        # The suggestions are written to `copy`, and it is left to the user to put them in `target`.
        target = config.path if config else root_file
        copy = folder / _subfolder_for(gate_session, config) / "suggested.yaml"

        shown_target, shown_copy = shown_path(target, started_in), shown_path(copy, started_in)
        next_step = f"Put these gates in {shown_target}"
        # The user's own YAML file is never overwritten, even if it lies where the copy would go.
        if gate_session.is_reported and copy.resolve() != target.resolve():
            try:
                _replace_file(copy, suggested)
                if config:  # cp would replace the gates that the user has
                    next_step += f": they are also in {shown_copy}"
                else:
                    next_step += f": cp {shlex.join([shown_copy, shown_target])}"
            except OSError as error:
                report.problems.append(f"{shown_copy} could not be written: {one_line(error.strerror)}.")
        if suggested.names:  # the models that have a suggestion
            if lines:
                lines.append("")
            lines += [*suggested.text().splitlines(), "", next_step]
            needs_baselines = needs_baselines or suggested.needs_baselines

    lines = lines or ["There is nothing to suggest."]
    if needs_baselines:
        lines.append("Then record the baselines: pytest --modelgate-update")
    if report.errors:
        yaml_file = "its YAML file" if nested else shown_path(root_file, started_in)
        lines.append(
            f"If a message asks for a setting such as task, put it under the model in "
            f"{yaml_file}. With this flag, a model there needs no gates."
        )
    return lines


def _file_for(gate_session: Session, check: CheckRecord) -> Config | None:
    """Return the YAML file that names a check's model, or else the one that governs its test."""
    model = check["model"]
    if model is not None and model in gate_session.all_models:
        return gate_session.config_of(model)
    test_file = gate_session.root / check["test"].partition("::")[0]
    return nearest_file(gate_session.configs, test_file) or gate_session.config


def _subfolder_for(gate_session: Session, config: Config | None) -> Path:
    """Return where a YAML file's suggestions go in the report's folder: under its path from the rootdir."""
    if config is None or config is gate_session.config:
        return Path()
    from_root = Path(os.path.relpath(config.path.parent, gate_session.root))
    # A file outside the rootdir has ".." in that path, which would lead out of the report's folder.
    return Path(*(name for name in from_root.parts if name != ".."))


def _suggested_file(config: Config | None, checks: Sequence[CheckRecord]) -> SuggestedFile:
    """Return the suggestions for these checks, beside what their YAML file has already."""
    document = read_tree(config.path, config.shown).plain() if config else None
    existing_models = document.get("models") if document else None
    return SuggestedFile(checks, existing_models or {})


def _fail_if_ungated(gate_session: Session, report: Report) -> None:
    """Fail the run if a model has no gates. The flag allows such a model, but CI must not pass with it."""
    ungated = [name for name, model in gate_session.all_models.items() if not model.gates]
    # A test may also name a model that no YAML file has.
    ungated += [check["model"] for check in report.checks if check["model"] and not check["gates"]]
    if ungated:
        cause = f"there are no gates yet for {listed(dict.fromkeys(ungated))}"
    elif not gate_session.all_models:
        cause = "no YAML file has gates"
    else:
        return
    report.problems.append(f"--modelgate-suggest: {cause}, so this run does not count as passed.")


def _replace_file(path: Path, suggested: SuggestedFile) -> None:
    """Remove an earlier run's suggestions, and write the new ones if there are any."""
    path.unlink(missing_ok=True)
    if suggested.names:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, suggested.text().encode())
