"""The page as a reviewer uses it."""

import json
import shlex

import pytest
from support import ROOT, quiesce

pytestmark = pytest.mark.slow

WEDGE = "reported.cancel-settles.1"
SAMPLES = ROOT / "traces" / "samples"
WORDS = {"holds": "Explored", "violated": "Violated", "vacuous": "Vacuous"}
OPEN_ALL = "document.querySelectorAll('details:not(.row > *)').forEach(each => each.open = true)"


def at(page, anchor):
    return page.locator(f'[id="{anchor}"]')


def current(part):
    return int(part.locator(".row.current .n").first.inner_text())


def test_the_first_screen_has_the_headlines_and_the_matrix(visit, report):
    page = visit(report[0])
    assert page.locator(".card h2").all_inner_texts() == [
        "No release without quiescence",
        "No replay of uncertain work",
        "Cancel settles",
    ]
    assert "holds within parked-cancel" in page.locator(".card").first.inner_text()
    assert (
        "parked-cancel (1 of the 17 shipped scopes), with at most 1 Owner" in page.locator(".small-bounds").inner_text()
    )
    box = page.locator(".matrix").bounding_box()
    assert box["y"] + box["height"] <= 800


@pytest.mark.parametrize("contract", ["reported", "landed"])
def test_the_verdicts_are_those_of_json(visit, report, contract):
    checked = json.loads(quiesce("check", contract, "--scope", "parked-cancel", "--json").stdout)["properties"]
    cells = visit(report[0]).locator(f'td[data-contract="{contract}"]')
    shown = cells.evaluate_all("all => all.map(td => [td.dataset.property, td.querySelector('.badge span').innerText])")
    beyond = {name for name, found in report[1]["contracts"][contract].items() if found["strength"] == "violated"}
    assert dict(shown) == {
        name: WORDS["violated" if name in beyond else found["verdict"]] for name, found in checked.items()
    }
    assert {name: found["check"] for name, found in report[1]["contracts"][contract].items()} == {
        name: found["verdict"] for name, found in checked.items()
    }


def test_the_verdicts_of_runs_are_those_of_json(visit, tmp_path):
    logs = SAMPLES / "cancel-wedge.json", SAMPLES / "healthy-takeover.json"
    done = quiesce("conform", *logs, "--contract", "landed", "--json", "--html", tmp_path / "runs.html")
    judged = {run["files"][0].rpartition("/")[2]: run["verdict"] for run in json.loads(done.stdout)["runs"]}
    assert judged == {"cancel-wedge.json": "deviation", "healthy-takeover.json": "ok"}
    page = visit(tmp_path / "runs.html")
    for name, verdict in judged.items():
        assert page.locator(".run > summary", has_text=name).locator(".badge span").inner_text().lower() == verdict


def test_a_cell_leads_to_its_story(visit, report):
    page = visit(report[0])
    page.locator('td[data-contract="reported"][data-property="lease-returns"] a').click()
    story = at(page, "reported.lease-returns.1")
    story.locator(".diagram.live").first.wait_for()
    assert "404 runtime_session_not_found" in story.locator("div.loop").first.inner_text()
    assert story.locator(".way-out").inner_text()
    assert story.locator(".deaths b").count() == 3


def test_stepping_by_mouse_and_keyboard(visit, report):
    page = visit(report[0], WEDGE)
    story = at(page, WEDGE)
    inspector = story.locator(".inspector").first
    assert "has not adopted" in inspector.locator(".why").inner_text()
    assert "because(" in inspector.locator("pre").inner_text()
    story.locator(".row", has_text="tool-sessions:acquire").first.locator("summary").click()
    acquire = current(story)
    assert "lease: free →" in inspector.inner_text()
    story.get_by_role("button", name="Next").first.click()
    assert current(story) == acquire + 1
    for key, expected in (("ArrowUp", acquire), ("ArrowDown", acquire + 1), ("Home", 1), ("ArrowLeft", 1)):
        page.keyboard.press(key)
        assert current(story) == expected
    page.keyboard.press("End")
    assert story.get_by_role("button", name="Next").first.is_disabled()
    assert current(at(visit(report[0], page.url.partition("#")[2]), WEDGE)) == current(story)


def test_bookkeeping_steps_can_be_shown(visit, report):
    story = at(visit(report[0], WEDGE), WEDGE)
    assert story.locator(".row.minor:visible").count() == 0
    story.locator(".all-steps").first.check()
    assert story.locator(".row.minor:visible").count() > 0


@pytest.mark.parametrize("scripts", [True, False])
def test_runs_are_filtered_by_verdict(visit, report, scripts):
    page = visit(report[0], java_script_enabled=scripts)
    verdicts = [run["verdict"] for run in report[1]["runs"]]
    assert page.locator(".run:visible").count() == len(verdicts)
    for verdict in sorted(set(verdicts)):
        page.locator(f'.filter [value="{verdict}"]').uncheck()
        assert page.locator(".run:visible").count() == sum(other > verdict for other in verdicts)


def test_a_link_shows_a_run_that_the_filter_hides(visit, report):
    page = visit(report[0])
    anchor = page.locator('.run[data-verdict="deviation"]').get_attribute("id")
    page.locator('.filter [value="deviation"]').uncheck()
    page.evaluate("anchor => location.hash = anchor", anchor)
    marked = at(page, anchor).locator(".row.marked").first
    marked.wait_for()
    number = int(marked.locator("> .log b").inner_text().removeprefix("line "))
    line = (SAMPLES / "cancel-wedge.json").read_text().splitlines()[number - 1]
    assert marked.locator("> .log samp").inner_text()[:60] in line


def test_a_timeline_tells_observed_from_inferred_and_folds_retries(visit, report):
    run = visit(report[0]).locator('.run[data-verdict="violation"]')
    run.locator("> summary .badge").click()
    timeline = run.locator(".diagram.live").first
    timeline.wait_for()
    assert timeline.locator(".row.seen:not(:has(.log)), .row.inferred:has(.log)").count() == 0
    assert timeline.locator(".row.seen").count() and timeline.locator(".row.inferred").count()
    refused = timeline.locator(".row", has_text="409 hosted_turn_recovery_required").all_inner_texts()
    assert "ends stuck" in refused[0] and "× 5" in refused[1]
    assert "ends stuck" in timeline.locator(".row.marked:has(.log)").inner_text()
    timeline.locator(".clock button").first.click()
    assert "0.00 s" in timeline.locator(".inspector h4").inner_text()


def test_every_link_has_one_target_and_every_result_a_link(visit, report):
    page = visit(report[0])
    ids = page.evaluate("[...document.querySelectorAll('[id]')].map(each => each.id)")
    links = set(
        page.evaluate("[...document.querySelectorAll('a')].map(each => each.getAttribute('href').split(':')[0])")
    )
    results = page.evaluate("[...document.querySelectorAll('.result, .case, .run')].map(each => '#' + each.id)")
    assert len(ids) == len(set(ids))
    assert set(results) <= links <= {f"#{anchor}" for anchor in ids}


def test_a_story_reads_with_scripts_off(visit, report):
    page = visit(report[0], java_script_enabled=False)
    assert "Violated" in page.locator('td[data-contract="reported"][data-property="cancel-settles"]').inner_text()
    story = at(page, WEDGE)
    for words in (
        "stays CANCELLING",
        "Way out",
        "repeats for ever",
        "404 runtime_session_not_found",
        "has not adopted",
    ):
        assert words in story.inner_text()
    acquire = story.locator(".row", has_text="tool-sessions:acquire").first
    acquire.locator("summary").click()
    assert "lease: free →" in acquire.inner_text()


def test_the_command_under_a_story_tells_that_story(visit, report):
    story = at(visit(report[0]), "reported.lease-returns.2")
    told = quiesce(*shlex.split(story.locator(".command").text_content())[1:]).stdout
    assert story.locator("> summary b").text_content() in " ".join(told.split())


def test_the_other_sections_are_filled(visit, report):
    page = visit(report[0])
    assert at(page, "rule.passive_load_acquires").locator("td:not(.about)").all_inner_texts() == ["false", "true"]
    assert "Basis: read in source" in at(page, "rule.passive_load_acquires").inner_text()
    assert "CANCELLING" in at(page, "machine.Turn.status").locator("svg").text_content()
    assert at(page, WEDGE).locator("svg rect.loop").count() > 1
    assert page.locator(".coverage li:not(.never)", has_text="cancel-settles").count() == 1
    assert page.locator(".coverage .never").count() > 0
    assert "Violated" in page.locator("#gaps tbody tr").first.text_content()
    assert "1 Session" in at(page, "bounds").inner_text()
    assert "quiesce report reported landed --scope parked-cancel" in at(page, "about").inner_text()


@pytest.mark.parametrize(("width", "media"), [(1280, "screen"), (400, "screen"), (720, "print")])
def test_nothing_is_cut_off(visit, report, width, media):
    page = visit(report[0], width=width)
    page.emulate_media(media=media)
    page.evaluate(OPEN_ALL)
    cut = page.evaluate(
        """[...document.querySelectorAll('.ask > b, .reply > b, .note > b, .flag, .matrix, .card, .gaps, .command')]
        .filter(each => each.getBoundingClientRect().right > innerWidth).map(each => each.textContent)"""
    )
    assert cut == []
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_dark_mode_is_dark_and_prints_light(visit, report):
    page = visit(report[0], color_scheme="dark")
    paper = "getComputedStyle(document.body).backgroundColor.match(/\\d+/g).map(Number)"
    assert max(page.evaluate(paper)) < 60
    page.emulate_media(media="print")
    assert min(page.evaluate(paper)) == 255
