"""Markup in a log, a file's name or a contract is shown as it was written, and secrets are not."""

import json

from support import ROOT, quiesce

MARKUP = "</script><img src=x onerror=alert(1)><!-- \"q\" 'r' {{ 7*7 }} &amp;"
NAME = "<b id=planted>\"x'.toml"


def assert_inert(page):
    assert page.locator("img, #planted").count() == 0
    assert page.locator("script").count() == 1
    assert page.evaluate("document.documentElement.dataset.ready")


def test_a_log_and_its_name(visit, tmp_path):
    run = json.loads((ROOT / "traces/samples/cancel-wedge.json").read_text())
    planted = f"{MARKUP} Bearer s3cr3tvalue /home/kim/work /root/rig"
    run["label"] = planted
    run["coordinatorToHarnessB"] = [
        line.replace('"error":"hosted_turn_recovery_required"', f'"error":{json.dumps(planted)}')
        for line in run["coordinatorToHarnessB"]
    ]
    log, page_file = tmp_path / NAME.replace("toml", "json"), tmp_path / "page.html"
    log.write_text(json.dumps(run, indent=1))
    missing = tmp_path / "<img src=y>.log"
    assert (
        quiesce("conform", log, missing, "--contract", "reported", "--whole-lines", "--html", page_file).returncode == 2
    )
    page = visit(page_file)
    row = page.locator(".row", has_text="onerror").first
    row.locator("summary").click()
    assert "</script><img src=x onerror=alert(1)><!--" in row.inner_text()
    assert "{{ 7*7 }} &amp; Bearer [masked] ~/work ~/rig" in row.inner_text()
    assert log.name in page.locator(".run > summary").inner_text()
    assert missing.name in page.locator(".warning").inner_text()
    assert_inert(page)
    for secret in ("s3cr3tvalue", "/home/kim", "/root/rig"):
        assert secret not in page_file.read_text()


def test_a_contract_and_its_name(visit, tmp_path):
    (tmp_path / NAME).write_text(f'extends = "reported"\nmeaning = {json.dumps(MARKUP)}\n')
    done = quiesce("check", NAME, "--scope", "parked-cancel", "--html", "page.html", cwd=tmp_path)
    assert done.returncode == 1, done.stderr
    page = visit(tmp_path / "page.html")
    assert f"{NAME}. {MARKUP}" in page.locator(".lead").inner_text()
    assert NAME in page.title()
    page.locator('td[data-property="turn-ends"] a').click()
    page.locator(".result:target .diagram.live").first.wait_for()
    assert_inert(page)
