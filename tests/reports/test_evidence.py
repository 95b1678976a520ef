"""What the page says of a property agrees with all else on it, and each claim leads to its evidence."""

import json
import re
import shlex

import pytest
from api.running import run
from support import ROOT, quiesce

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def review(rig, tmp_path_factory):
    """Small scopes beside proofs and recorded runs, which show more than those scopes do."""
    path = tmp_path_factory.mktemp("review") / "review.html"
    logs = [word for name in ("takeover", "runner") for word in ("--traces", rig / name)]
    done = quiesce("report", "landed", "latest", "--scope", "parked-cancel", *logs, "--contract", "any", "-o", path)
    assert done.returncode == 0, done.stderr
    return path


def at(page, anchor):
    return page.locator(f'[id="{anchor}"]')


def in_view(part):
    box = part.bounding_box()
    return 0 <= box["y"] < 800


def test_no_cell_is_greener_than_a_run_or_a_prediction(visit, review):
    page = visit(review)
    red = set(
        page.eval_on_selector_all(
            "td[data-strength=violated]", "all => all.map(td => td.dataset.contract + ' ' + td.dataset.property)"
        )
    )
    predicted = re.findall(
        r"[a-z]+(?:-[a-z]+)+",
        " ".join(page.locator("#gaps td:nth-child(3)").evaluate_all("all => all.map(td => td.childNodes[1].data)")),
    )
    assert {f"landed {name}" for name in predicted} <= red and "session-continues" in predicted
    seen = set()
    for each in page.locator('.run[data-verdict="violation"] > .facts').all():
        facts = dict(zip(each.locator("dt").all_text_contents(), each.locator("dd").all_text_contents(), strict=True))
        contracts = facts["Explained by"].replace("2026-11", "latest").split(", ")
        seen |= {
            f"{c} {name}"
            for c in contracts
            if c in ("landed", "latest")
            for name in facts["Breaks"].strip().split(", ")
        }
    assert {"landed lease-returns", "latest turn-ends"} <= seen <= red


@pytest.mark.parametrize(("row", "lands_on"), [("Broken in", ".run:target"), ("Can fail in", "#gaps tr:target")])
def test_a_cell_links_to_that_evidence(visit, review, row, lands_on):
    page = visit(review)
    page.locator('td[data-contract="landed"][data-property="turn-ends"] a').click()
    page.locator(f'.result:target dt:text("{row}") + dd a').first.click()
    assert "turn-ends" in page.locator(lands_on).inner_text() and in_view(page.locator(lands_on))


def test_a_violated_card_says_where_under_which_contract_and_at_least_how_often(visit, review):
    page = visit(review)
    card = page.locator(".card", has_text="No release without quiescence")
    assert "under landed, in at least 1 way" in card.inner_text()
    card.click()
    where = page.locator('.result:target dt:text("Fails in") + dd')
    assert "not among those searched" in where.inner_text()
    where.locator("a").click()
    assert "clears the lease" in page.locator(".case:target > summary").inner_text()
    assert "goes against this requirement" in page.locator(".case:target > .facts").inner_text()


def test_gaps_lead_with_the_ranked_list_and_name_the_build_of_each_run(visit, review):
    page = visit(review, "gaps")
    picks = page.locator(".picks > li")
    assert (
        picks.count() == 10
        and in_view(picks.first)
        and "says where the owner is killed" in page.locator(".terms").inner_text()
    )
    assert all("SIGKILL" in text and "quiesce check" in text for text in picks.all_inner_texts())
    at(page, "gaps").locator("summary", has_text=re.compile(r"^\d+ run$")).click()
    older = page.locator("#gaps tr", has_text="Holds").locator("p", has_text="Violation")
    assert older.count() and all("another build" in text for text in older.all_inner_texts())
    older.first.locator("a").click()
    assert page.locator(".run:target").get_attribute("data-verdict") == "violation"


def test_a_violating_run_opens_with_its_first_wrong_line_and_a_jump_to_it(visit, review):
    page = visit(review)
    anchors = page.eval_on_selector_all('.run[data-verdict="violation"]', "all => all.map(each => each.id)")
    assert len(anchors) > 8
    for anchor in anchors:
        page.evaluate("anchor => location.hash = anchor", anchor)
        first = at(page, anchor).locator(".first-wrong")
        first.wait_for()
        quoted = first.locator("samp").inner_text()
        assert first.bounding_box()["y"] < 200, anchor
        # A line that looks healthy needs the model's reason beside it.
        assert re.search(r"\b[45]\d\d\b|fail|crash", quoted) or "It goes wrong here: " in first.inner_text(), anchor
        first.get_by_role("link", name="Jump to it").click()
        page.wait_for_function(
            "document.querySelector('.active .row.current.marked')?.getBoundingClientRect().top < 756"
        )
        assert page.locator(".active .row.current > .log samp").inner_text() == quoted
    silent = at(page, "run.takeover.r3-h7st-inflight-none-result.json").locator(".first-wrong").text_content()
    assert "acquire -> 200" in silent and "a new tool round is refused" in silent


def test_a_proof_lists_all_that_it_assumes_on_the_page_and_in_the_terminal(visit, tmp_path):
    done = quiesce("prove", "recommended", "--property", "cancel-settles", "--html", tmp_path / "page.html")
    listed = (
        visit(tmp_path / "page.html", "recommended.cancel-settles")
        .locator('dt:text("Assumes") + dd li')
        .all_inner_texts()
    )
    assert all(each in " ".join(done.stdout.split()) for each in listed)
    for words in (
        "A8: each tool round",
        "Faults stop:",
        "Fairness: nothing stalls",
        "a running tool ends",
        "the unit empty",
    ):
        assert any(words in each for each in listed)


def test_each_reproduce_command_gives_the_verdict_beside_it(visit, tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    logs = "--traces", "traces/samples", "--expect", "traces/samples/expected.tsv"
    assert (
        run("report", "reported", "landed", "--scope", "parked-cancel", *logs, "-o", tmp_path / "page.html").status == 0
    )
    page = visit(tmp_path / "page.html")
    assert page.locator(".command:not([data-gives], #about *)").count() == 0
    shown = page.eval_on_selector_all(
        "[data-gives]", "all => all.map(c => [c.textContent, c.dataset.gives, c.dataset.about])"
    )
    results = {}
    for command, verdict, about in shown:
        if command not in results:
            results[command] = json.loads(run(*shlex.split(command)[1:], "--json").out)
        found = results[command]["properties"][about] if about else results[command]["runs"][0]
        assert found["verdict"] == verdict, command
        if "--show" in command:
            assert command.rpartition(" ")[2] in [failure["id"] for failure in found["failures"]], command
    assert {command.split()[1] for command in results} == {"check", "prove", "conform"} and len(results) > 60
