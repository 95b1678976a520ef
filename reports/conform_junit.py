"""The result of `conform` as JUnit XML: a test case for each run, and for each file that was not judged."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from quiesce.checker.results.gate import CheckedRun, GateResult
from quiesce.reports.conform_text import outcome, run_lines, title
from quiesce.reports.masking import mask
from quiesce.reports.text import printable, render

SUITE = "quiesce conform"


def conform_junit(checked: GateResult) -> str:
    suite = Element("testsuite", name=SUITE)
    for run in checked.runs:
        _case(suite, run)
    for note in checked.errors:
        case = SubElement(suite, "testcase", classname="quiesce.input", name=_safe(note.file))
        SubElement(case, "error", type="unreadable", message=_safe(str(note)))
    for note in checked.skipped:
        case = SubElement(suite, "testcase", classname="quiesce.input", name=_safe(note.file))
        SubElement(case, "skipped", message=_safe(note.reason))
    counts = {
        "tests": str(len(suite)),
        "failures": str(len(suite.findall("*/failure"))),
        "errors": str(len(suite.findall("*/error"))),
    }
    suite.attrib |= counts | {"skipped": str(len(checked.skipped))}
    root = Element("testsuites", counts, name=SUITE)
    root.append(suite)
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _case(suite: Element, run: CheckedRun) -> None:
    """An inconclusive run fails the job, so it is an error here: a skipped test would look harmless."""
    result = run.result
    contract = result.contract if result.pinned else "any-contract"
    case = SubElement(suite, "testcase", classname=_safe(f"quiesce.{contract}"), name=_safe(title(run)))
    details = "\n".join(render(line._replace(text=mask(line.text)) for line in run_lines(run)))
    if run.status == "passed":
        SubElement(case, "system-out").text = f"{_safe(outcome(run))}\n{details}"
    else:
        tag, message = "failure" if run.status == "failed" else "error", f"{outcome(run)}: {result.summary}"
        SubElement(case, tag, type=str(result.verdict), message=_safe(message)).text = details


def _safe(text: str) -> str:
    """XML has no way to write most control characters."""
    return printable(mask(text))
