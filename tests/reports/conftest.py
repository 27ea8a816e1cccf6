import os
import subprocess
import sys
import textwrap
from functools import cache

import pytest


@pytest.fixture(scope="session")
def reported(tmp_path_factory):
    """Runs pytest as GitHub would, in an ASCII locale, and gives the folder. Its output is in ``log.txt``."""

    @cache
    def run(files, *arguments, rows=1000):
        folder = tmp_path_factory.mktemp("run")
        for name, text in zip(
            ["modelgate.yaml", "test_it.py", "pytest.ini"], [*files, "[pytest]"], strict=True
        ):
            (folder / name).write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        environment = {
            **os.environ,
            "LC_ALL": "C",
            "PYTHONUTF8": "0",
            "ROWS": str(rows),
            "GITHUB_ACTIONS": "true",
            "GITHUB_WORKSPACE": str(folder.parent),
            "GITHUB_STEP_SUMMARY": str(folder / "step.md"),
            "GITHUB_SHA": "0123456789abcdef",
            "GITHUB_HEAD_REF": "<q>feature",
        }
        (folder / "step.md").write_text("An earlier tool's words\n")
        with (folder / "log.txt").open("w") as log:
            command = [sys.executable, "-m", "pytest", "--junitxml=junit.xml", "--tb=short", *arguments]
            assert subprocess.run(command, cwd=folder, env=environment, stdout=log).returncode in (0, 1)
        return folder

    return run
