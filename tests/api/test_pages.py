"""The manual, followed as written."""

import re
import shlex
import subprocess
import sys
import tomllib

import pytest
from api.walks import CATALOG
from support import ROOT, quiesce

from quiesce.checker.explain.narrator import narration_of
from quiesce.checker.explore.accepted import check_entries

BLOCK = re.compile(r"(?ms)(.*?)^```(\w+)\n(.*?)^```$")


def blocks(page):
    """Each fenced block with its language, and the file that the text before it names last."""
    for before, language, code in BLOCK.findall((ROOT / "docs" / page).read_text(encoding="utf-8")):
        yield language, code, ["", *re.findall(r"`([\w/-]+\.(?:py|toml|jsonl))`", before)][-1]


def patch(path, diff):
    old = "".join(line[1:] for line in diff.splitlines(keepends=True) if line[0] != "+")
    new = "".join(line[1:] for line in diff.splitlines(keepends=True) if line[0] != "-")
    assert path.read_text().count(old) == 1, f"{path.name} should have this once: {old}"
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.slow
def test_changing_the_contract_step_by_step(tmp_path):
    printed, file = {}, ""
    for language, code, named in blocks("changing-the-contract.md"):
        file = named or file
        if language == "diff":
            patch(tmp_path / file, code)
        elif language != "sh":
            (tmp_path / file).write_text(code)
        for line in code.splitlines() if language == "sh" else ():
            done = quiesce(*shlex.split(line, comments=True)[1:], cwd=tmp_path)
            assert done.returncode == int(line[-1]) and "Traceback" not in done.stderr, line + done.stdout + done.stderr
            printed[line] = " ".join(done.stdout.split())

    def said(command):
        return next(text for line, text in printed.items() if command in line)

    assert "A Turn that blocks with no uncertain work gives the lease back" in said("blocked-turn-lets-go")
    assert "Newly broken: turn-ends, lease-identity-preserved" in said("diff landed landed --set")
    assert "tap.jsonl:7" in said("tap.jsonl") and "--set gives_back=true" in said("tap.jsonl")
    assert "owner-death:added-step" in said("--base-model shipped")
    assert "the user has not approved the tool (approval.py:" in said("no-faults.toml")
    assert (tmp_path / "my-model/approval.py").read_text() == (ROOT / "examples/approval/approval.py").read_text()
    assert ":give-back" in quiesce("conform", "tap.jsonl", "--contract", "landed", cwd=tmp_path).stdout


def test_the_examples_of_the_api_run(monkeypatch):
    monkeypatch.chdir(ROOT)
    examples = [code for language, code, _ in blocks("reference.md") if language == "python"]
    assert len(examples) == 1
    for code in examples:
        exec(code, names := {})
        for name in [name for name in names if name.startswith("test_")]:
            names[name]()


def test_the_workflow_step_runs(tmp_path):
    (workflow,) = (code for language, code, _ in blocks("ci.md") if language == "yaml")
    command = re.search(r"quiesce (conform .*\n.*)", workflow)[1].replace("$GITHUB_STEP_SUMMARY", "summary.md")
    (tmp_path / "rig-output").mkdir()
    (tmp_path / "rig-output" / "run.json").write_bytes((ROOT / "traces/samples/healthy-takeover.json").read_bytes())
    done = quiesce(*shlex.split(command), cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    assert {"quiesce.xml", "quiesce.html", "summary.md"} <= {path.name for path in tmp_path.rglob("*")}


def test_the_accepted_example_is_a_valid_contract(tmp_path):
    (code,) = (code for language, code, _ in blocks("checking.md") if language == "toml")
    (tmp_path / "ours.toml").write_text(code)
    contract = CATALOG.contract(str(tmp_path / "ours.toml"))
    check_entries(CATALOG.model, narration_of(CATALOG), contract)
    assert list(contract.accepted) == tomllib.loads(code)["accepted"]


def test_every_link_has_its_page_and_its_heading():
    def anchors(page):
        headings = re.findall(r"(?m)^#+ (.*)", page.read_text(encoding="utf-8"))
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    manual = sorted(ROOT.glob("docs/*.md"))
    for page in (*manual, *ROOT.glob("*.md"), *ROOT.glob("examples/*/README.md")):
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / path if path else page
            assert target.exists() and (not anchor or anchor in anchors(target)), (page.name, path, anchor)
    assert len(manual) <= 12 and all(f"docs/{page.name}" in (ROOT / "README.md").read_text() for page in manual)


def test_the_root_cause_that_the_manual_quotes_is_what_check_prints():
    quoted = re.search(r"(?s)```\n( 1\. .*?)```", (ROOT / "docs" / "checking.md").read_text(encoding="utf-8"))[1]
    assert quoted in quiesce("check", "reported", "--scope", "parked-cancel").stdout


def test_the_demos_client_meets_the_404_and_then_the_fix():
    done = subprocess.run(
        [sys.executable, ROOT / "examples" / "takeover.py"], capture_output=True, text=True, timeout=60
    )
    answers = re.findall(r"-> (.*)", done.stdout)
    assert done.returncode == 0 and "404 runtime_session_not_found" in answers and answers[-1] == "200"
    assert done.stdout.endswith("The lease is free.\n")
