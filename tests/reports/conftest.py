import json

import pytest
from support import ROOT, absent, program, quiesce

SAMPLES = ROOT / "traces" / "samples"


@pytest.fixture(scope="package")
def browser():
    chromium = program("chromium", "apt-get install chromium")
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        absent("playwright is not installed: pip install playwright")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens a file. Any console message, script error or request for anything else fails the test."""
    troubles, contexts = [], []

    def open_page(path, anchor="", width=1280, **options):
        contexts.append(browser.new_context(viewport={"width": width, "height": 800}, **options))
        page = contexts[-1].new_page()
        page.on("console", lambda message: troubles.append(message.text))
        page.on("pageerror", lambda error: troubles.append(str(error)))
        page.on("request", lambda request: request.url.startswith(path.as_uri()) or troubles.append(request.url))
        page.goto(path.as_uri() + (anchor and f"#{anchor}"))
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert troubles == []


@pytest.fixture(scope="session")
def report(tmp_path_factory):
    """A report of two contracts and the sample logs: its path, and what --json said."""
    path = tmp_path_factory.mktemp("report") / "report.html"
    logs = "--traces", SAMPLES, "--expect", SAMPLES / "expected.tsv"
    done = quiesce(
        "report", "reported", "landed", "--scope", "parked-cancel", "--no-proofs", *logs, "-o", path, "--json"
    )
    assert done.returncode == 0, done.stderr
    return path, json.loads(done.stdout)
