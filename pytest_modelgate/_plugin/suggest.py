"""``--modelgate-suggest``: its part in the verdict, its file, and what it prints."""

from __future__ import annotations

import shlex
from pathlib import Path

from .._files import write_whole
from .._reports.report import Report
from .._reports.suggested import SuggestedFile
from .._run import Run, shown_path
from .._spec.yaml_tree import read_tree
from .._text import listed, one_line


def suggest(run: Run, report: Report, folder: Path, start: Path) -> list[str]:
    """Gives the lines to print. Their paths are relative to ``start``."""
    config, path = run.config, folder / "suggested.yaml"
    written = (read_tree(config.path, config.shown).plain() or {}).get("models") or {} if config else {}
    file = SuggestedFile(report.checks, written)
    ungated = [name for name, model in config.models.items() if not model.gates] if config else []
    ungated += [check["model"] for check in report.checks if check["model"] and not check["gates"]]
    if ungated or not written:
        what = (
            f"there are no gates yet for {listed(dict.fromkeys(ungated))}"
            if ungated
            else "no YAML file has gates"
        )
        report.problems.append(f"--modelgate-suggest: {what}, so this run does not count as passed.")
    target = shown_path(config.path if config else run.root / "modelgate.yaml", start)
    lines = file.text().splitlines() if file.names else ["There is nothing to suggest."]
    step = f"Put these gates in {target}"
    if run.is_reported and not (config and config.path.resolve() == path.resolve()):
        try:
            path.unlink(missing_ok=True)
            if file.names:
                folder.mkdir(parents=True, exist_ok=True)
                write_whole(path, file.text().encode())
                shown = shown_path(path, start)
                step += f": they are also in {shown}" if config else f": cp {shlex.join([shown, target])}"
        except OSError as error:
            report.problems.append(
                f"{shown_path(path, start)} could not be written: {one_line(error.strerror)}."
            )
    if file.names:
        lines += ["", step]
        if file.needs_baselines:
            lines.append("Then record the baselines: pytest --modelgate-update")
    if report.errors:
        lines.append(
            f"If a message asks for a setting such as task, put it under the model in {target}. "
            "With this flag, a model there needs no gates."
        )
    return lines
