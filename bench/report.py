"""How long reports take to write, how large they are, and how soon they answer."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from measure import RIG, finish, quiesce, report

SAMPLES = Path(__file__).resolve().parent.parent / "traces" / "samples"
DEMO = ("reported", "landed", "--scope", "parked-cancel", "--traces", SAMPLES, "--expect", SAMPLES / "expected.tsv")


def seconds_to_interact(page_file: Path, chromium: str) -> float:
    """From the start of loading until a click on a cell has drawn its story, ready to step through."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.goto(page_file.as_uri())
        page.locator('td[data-strength="violated"] a').last.click()
        page.locator(".result:target .diagram.live").first.wait_for()
        return float(page.evaluate("performance.now()")) / 1000


def main() -> None:
    with TemporaryDirectory() as folder:
        page = Path(folder) / "report.html"
        report("the demo's report", quiesce("report", *DEMO, "-o", page, expect=(0,)).seconds, "s", at_most=30)
        default = quiesce("report", "-o", page, expect=(0,))
        report("the default report", default.seconds, "s", at_most=45)
        report("the default report, its largest process", default.megabytes, "MB", at_most=1000)
        name = "the default report"
        if RIG.is_dir():
            name += " with every recorded run"
            report(name, quiesce("report", "--traces", RIG, "-o", page, expect=(0,)).seconds, "s")
        else:
            print("The recorded runs are not at ../shared/rig, so the page is measured without them.")
        report(f"{name}, size", page.stat().st_size / 1e6, "MB", at_most=5)
        if chromium := shutil.which("chromium"):
            report(f"{name}, until interactive", seconds_to_interact(page, chromium), "s", at_most=1)
        else:
            print("chromium is not on PATH, so the time until the page is interactive is not measured.")
    finish()


if __name__ == "__main__":
    main()
