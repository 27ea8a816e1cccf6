"""pytest, run as users run it."""

import os
import subprocess
import sys

FLAGS = ["-q", "--disable-plugin-autoload", "-p", "no:cacheprovider"]
PLUGIN = ["-p", "pytest_modelgate._plugin.hooks"]


def run(folder, *arguments, program=("-m", "pytest")):
    # Python's cache of compiled modules is on, as it is for users.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    command = [sys.executable, *program, *FLAGS, *arguments]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr
