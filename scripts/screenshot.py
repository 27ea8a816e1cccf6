"""Makes the README's picture from the example's red run."""

import os
import subprocess
import sys
from pathlib import Path

from .browser import CHROMIUM, chromium

ROOT = Path(__file__).parents[1]
EXAMPLE = ROOT / "example_project"

if __name__ == "__main__":
    if CHROMIUM is None:
        sys.exit("Install Chromium first.")
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-q"], cwd=EXAMPLE, env=os.environ | {"WORSE_MODEL": "1"}
    )
    if run.returncode != 1:
        sys.exit("The worse model was meant to fail its gates.")
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1160, "height": 900}, device_scale_factor=1.5)
        page.goto((EXAMPLE / "modelgate-report" / "report.html").as_uri())
        page.screenshot(path=ROOT / "docs" / "report.png")
