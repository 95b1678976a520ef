"""One function for each command's page."""

import base64
import hashlib
import platform
from collections.abc import Sequence
from functools import lru_cache
from importlib import metadata, resources

import jinja2
from markupsafe import Markup

from quiesce.checker.results.check import CheckResult
from quiesce.checker.results.design import DiffResult
from quiesce.checker.results.gate import GateResult
from quiesce.checker.results.prove import ProveResult
from quiesce.checker.results.report import ContractReport, RecordedRuns, ReportResult
from quiesce.reports import diff_text, text
from quiesce.reports.html import drawings, runs, sequence
from quiesce.reports.html.book import STORY_STEPS, Book
from quiesce.reports.html.matrix import Matrix
from quiesce.reports.masking import mask
from quiesce.reports.triage_text import fix_text

PAGE_STEPS = 3500
"""The steps of stories and timelines together that keep a page under 5 MB."""
LIBRARIES = ("quiesce", "z3-solver", "llvmlite", "networkx")


def report_page(report: ReportResult, title: str = "Invariant report") -> str:
    timelines = runs.timelines(report.runs.checked.runs if report.runs else ())
    logged = sum(len(diagram.rows) for _, drawn in timelines for _, diagram in drawn if diagram)
    book = Book(min(STORY_STEPS, PAGE_STEPS - logged))
    matrix, results = Matrix(report, book), [run.result for run, _ in timelines]
    run_anchors = [(each, book.anchor("run", runs.title(each), each.contract * each.pinned)) for each in results]
    cells = report.gaps.cells if report.gaps else ()
    gap_anchors = {cell.scenario.name: book.anchor("gap", cell.scenario.name) for cell in cells}
    parts = {
        "report": report,
        "matrix": matrix,
        "timelines": timelines,
        "run_anchors": run_anchors,
        "gap_anchors": gap_anchors,
    }
    return _render("report.html", book, title=title, command=report.command, **parts)


def check_page(result: CheckResult) -> str:
    contract = ContractReport(" ".join((result.contract, *result.changes)), result.meaning, (result,))
    return report_page(ReportResult(result.command, (contract,)), f"Check of {contract.name}")


def prove_page(result: ProveResult) -> str:
    contract = ContractReport(" ".join((result.contract, *result.changes)), result.meaning, proofs=result)
    return report_page(ReportResult(result.command, (contract,)), f"Proofs for {contract.name}")


def conform_page(
    checked: GateResult, contract: str = "", assignments: Sequence[str] = (), model: str = "", flags: Sequence[str] = ()
) -> str:
    """The options go into the command that reproduces each run."""
    return report_page(
        ReportResult("", runs=RecordedRuns(checked, contract, tuple(assignments), model, tuple(flags))), "Recorded runs"
    )


def diff_page(result: DiffResult) -> str:
    book = Book()
    anchors = {difference.id: book.anchor(difference.id) for difference in result.differences}
    for difference in result.differences:
        if not difference.same_as:
            book.offer(difference.story, anchors[difference.id], difference.status == "broken")
    title = f"From {result.base} to {result.head}"
    return _render("diff.html", book, title=title, command=result.command, diff=result, anchors=anchors)


def _render(template: str, book: Book, **context: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("quiesce.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_shown,
    )
    environment.filters |= {"counted": text.count, "some": text.some, "spelled": text.spelled, "clipped": _clipped}
    environment.globals |= {
        "book": book,
        "sequence": sequence,
        "drawings": drawings,
        "runs": runs,
        "words": diff_text,
        "fix_text": fix_text,
    }
    script = _asset("report.js")
    return environment.get_template(template).render(
        context,
        style=Markup(_asset("page.css") + _asset("diagram.css")),
        script=Markup(script),
        script_hash=Markup(base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()),
        versions={"Python": platform.python_version()} | {name: metadata.version(name) for name in LIBRARIES},
    )


def _asset(name: str) -> str:
    return (resources.files("quiesce.reports") / "assets" / name).read_text(encoding="utf-8")


def _shown(value: object) -> object:
    """Every value that a template prints passes here, so none can forget to mask a log's text."""
    return _masked(value) if isinstance(value, str) and not isinstance(value, Markup) else value


@lru_cache(maxsize=1 << 14)
def _masked(value: str) -> str:
    return "\n".join(map(text.printable, mask(value).expandtabs(4).split("\n")))


def _clipped(value: str, most: int = 360) -> str:
    """Masked first, since a secret that is cut in half may no longer look like one."""
    value = mask(value.strip())
    return value if len(value) <= most else f"{value[:most]}…"
