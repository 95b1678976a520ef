"""JUnit, Markdown, annotations and the terminal: what they hold, and that a log's text stays text in each."""

import json
import re

import pytest
from api.running import HEALTHY, WEDGE, conform, folder_of
from junitparser import Error, Failure, JUnitXml

from quiesce.checker.results.conform import Candidate, Deviation, Line, RunResult, Storm, Verdict
from quiesce.checker.results.gate import CheckedRun, FileNote, GateResult
from quiesce.checker.results.story import Reason
from quiesce.reports.annotations import annotations
from quiesce.reports.conform_json import conform_json
from quiesce.reports.conform_junit import conform_junit
from quiesce.reports.conform_markdown import MAX_CHARACTERS, conform_markdown
from quiesce.reports.conform_text import conform_lines, error_lines
from quiesce.reports.text import render

HOSTILE = (
    "::error::x \x1b[2J\x07\x00\u202e\n::stop-commands::y\r##[error]z ``` </details><img src=x>"
    " [a](http://b) @team | ]]> 100% Bearer hunter2secret /root/work /home/dana/work \udc80" + " ::warning::w" * 12
)


@pytest.fixture
def hostile():
    line = Line(HOSTILE, 7, HOSTILE)
    result = RunResult(
        (HOSTILE,),
        Verdict.DEVIATION,
        HOSTILE,
        1,
        deviations=(Deviation(line, HOSTILE, (HOSTILE,), (Candidate("step", "", Reason("a guard")),)),),
        storms=(Storm(HOSTILE, 9, line, line),),
        unknown_routes=(HOSTILE,),
        warnings=(HOSTILE,),
    )
    note = FileNote(HOSTILE, HOSTILE, 3)
    return GateResult((CheckedRun(result, "failed"),) * 2, (note,), (note,))


def test_the_terminal_gets_no_control_code_and_no_workflow_command(hostile):
    for width in range(40, 121, 7):
        for row in render([*conform_lines(hostile, True), *error_lines(hostile)], width):
            assert row.isprintable() and not row.lstrip().startswith("::") and "##[" not in row


def test_json_reads_back_and_holds_no_workflow_command(hostile):
    text = conform_json(hostile)
    (run, _) = json.loads(text)["runs"]
    assert "##[" not in text and run["files"] == [HOSTILE] and "##[error]" in run["summary"]
    assert "hunter2secret" not in run["deviations"][0]["line"]["text"]


def test_each_annotation_is_one_command(hostile):
    commands = list(annotations(hostile))
    assert len(commands) == 3
    for command in commands:
        assert re.fullmatch(r"::error file=[^,:]+,line=[37],title=[^,:]+::.+", command) and command.isprintable()
        assert "hunter2secret" not in command and "100%25" in command


def test_junit_stays_well_formed_and_masked(hostile):
    text = conform_junit(hostile)
    (suite,) = JUnitXml.fromstring(text.encode())
    assert (suite.tests, suite.failures, suite.errors, suite.skipped) == (4, 2, 1, 1)
    assert not re.search("hunter2secret|/root|dana", text)


def test_markdown_is_masked_and_has_no_markup_of_the_logs(hostile):
    text = conform_markdown(hostile)
    outside = re.sub(r"(?ms)^(`{3,})text$.*?^\1$", "", text)
    assert not re.search("hunter2secret|/root|dana", text) and text.encode()
    assert not re.search(r"(?<!\\)(<img|\[a\]|`)|@team|http://", outside)
    assert outside.count("\n</details>") == len(re.findall(r"(?<!\\)</details>", outside)) == 2


def test_markdown_stays_short_however_many_runs_fail(hostile):
    text = conform_markdown(GateResult(hostile.runs * 500, hostile.errors * 500))
    assert len(text) <= MAX_CHARACTERS and "1,000 runs" in text and "And 980 more" in text


def test_the_files_and_annotations_of_a_real_gate(tmp_path, monkeypatch):
    folder = folder_of(tmp_path, HEALTHY, WEDGE)
    (folder / "cut.json").write_text(HEALTHY.read_text()[:700])
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path))
    files = ["--junit", tmp_path / "out/a.xml", "--markdown", tmp_path / "a.md", "--html", tmp_path / "a.html"]
    done = conform(folder, "--contract", "landed", *files, actions=True)
    (suite,) = JUnitXml.fromfile(str(tmp_path / "out/a.xml"))
    results = {case.name.rpartition("/")[2]: [type(each) for each in case.result] for case in suite}
    assert results == {HEALTHY.name: [], WEDGE.name: [Failure], "cut.json": [Error]}
    assert "passive_load_acquires=false" in (tmp_path / "a.md").read_text()
    assert WEDGE.name in (tmp_path / "a.html").read_text()
    line = next(n for n, text in enumerate(WEDGE.read_text().splitlines(), 1) if "GET /internal" in text)
    assert f"\n::error file=runs/{WEDGE.name},line={line}," in done.out and done.out.count("\n::error") == 2
    quiet = conform(folder, "--contract", "landed", "--json", actions=True)
    assert len(quiet.json["runs"]) == 2 and "::error" in quiet.err
    assert "::error" not in conform(folder, "--contract", "landed").out
