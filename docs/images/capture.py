"""Draws cancel-wedge.png again from the model. It needs Playwright, and `chromium` on PATH."""

import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

STORY = "reported.cancel-settles.1"
TRIMMED = """
.case :is(.facts, .tools, .fold, .link, .number) { display: none !important; }
.case { padding: 4px 12px !important; border: 0 !important; }
.case > summary { list-style: none; }
"""


def main() -> None:
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        file = Path(folder) / "wedge.html"
        check = ["check", "reported", "--scope", "parked-cancel", "--html", file]
        subprocess.run([sys.executable, "-m", "quiesce.cli.main", *check], stdout=subprocess.DEVNULL)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 1000})
        page.goto(f"{file.as_uri()}#{STORY}")
        page.locator(f'[id="{STORY}"]').screenshot(path=Path(__file__).with_name("cancel-wedge.png"), style=TRIMMED)


if __name__ == "__main__":
    main()
