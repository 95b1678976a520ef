"""Stepping through a story, by pointer and by keyboard, and links to a step."""

import pytest
from support import quiesce

pytestmark = pytest.mark.slow

STORY = "reported.cancel-settles.2"
IN_VIEW = """() => {
    const top = document.querySelector('.active .row.current').getBoundingClientRect().top;
    const edge = (selector, side) => document.querySelector(selector).getBoundingClientRect()[side];
    return edge('.active .heads', 'bottom') <= top + 1 && top + 20 < edge('.active .controls', 'top');
}"""


def step(page):
    return page.locator(".active .row.current").get_attribute("data-step")


@pytest.mark.parametrize("width", [1280, 400])
def test_the_controls_stay_under_the_pointer_and_the_step_in_view(visit, report, width):
    page = visit(report[0], f"{STORY}:1", width)
    last = page.locator(".active .row:not(.minor)").count()
    for name, numbers in (("Next", range(2, last + 1)), ("Back", range(last - 1, 0, -1))):
        box = page.get_by_role("button", name=name).bounding_box()
        for number in numbers:
            page.mouse.click(box["x"] + 5, box["y"] + 5)
            assert step(page) == str(number) and page.evaluate(IN_VIEW)
            assert page.get_by_role("button", name=name).bounding_box() == box
    assert last > 10


@pytest.mark.parametrize("opened_by", ["link", "click"])
def test_the_arrow_keys_work_as_soon_as_a_story_is_open(visit, report, opened_by):
    page = visit(report[0], STORY if opened_by == "link" else "reported.cancel-settles")
    if opened_by == "click":
        page.locator(f'[id="{STORY}"] > summary b').click()
    page.locator(f'[id="{STORY}"] .active').wait_for()
    start = int(step(page))
    for key, moved in (("ArrowUp", -1), ("ArrowLeft", -2), ("ArrowDown", -1), ("ArrowRight", 0)):
        page.keyboard.press(key)
        assert int(step(page)) == start + moved


def test_enter_on_a_button_moves_each_time(visit, report):
    page = visit(report[0], f"{STORY}:4")
    page.get_by_role("button", name="Back").focus()
    for expected in "3211":
        page.keyboard.press("Enter")
        assert step(page) == expected


def test_the_keys_scroll_a_page_with_no_story_in_view(visit, report):
    page = visit(report[0], STORY)
    page.locator("nav").get_by_text("Bounds").click()
    page.wait_for_function("!document.querySelector('.active')")
    page.keyboard.press("ArrowUp")
    assert page.url.endswith("#bounds")


@pytest.mark.parametrize("colon", [":", "%3A"])
def test_each_kind_of_step_has_a_link_that_lands_on_it(visit, report, colon):
    page = visit(report[0])
    page.evaluate("document.querySelectorAll('details:not(.row > *)').forEach(each => each.open = true)")
    page.wait_for_function("!document.querySelector('.diagram:not(.live), .told-at')")
    hrefs = page.eval_on_selector_all(".row > .link", "all => all.map(each => each.getAttribute('href'))")
    assert len(set(hrefs)) == len(hrefs) == page.locator(".row").count()
    for kind in (".case .row.minor", ".fold .row:not(.minor)", ".run > .diagram .row.seen", ".run .case .row"):
        row = page.locator(kind).last
        href, said = row.locator("> .link").get_attribute("href"), row.locator(".lanes").text_content()
        other = visit(report[0], href[1:].replace(":", colon))
        landed = other.locator(".active .row.current")
        assert (landed.locator("> .link").get_attribute("href"), landed.locator(".lanes").text_content()) == (
            href,
            said,
        )
        assert other.evaluate(IN_VIEW)


def test_a_step_of_a_second_timeline_has_its_own_link(visit, rig, tmp_path):
    quiesce("conform", rig / "lease" / "s27-worker-kill-r9.log", "--html", tmp_path / "page.html")
    page = visit(tmp_path / "page.html")
    page.locator(".run > .diagram").nth(1).locator(".row:not(.minor) > .link").nth(1).click()
    other = visit(tmp_path / "page.html", page.url.partition("#")[2])
    assert step(other) == "2" and "active" in other.locator(".run > .diagram").nth(1).get_attribute("class")


@pytest.mark.parametrize("width", [1280, 400])
def test_the_navigation_stays_in_view_and_hides_no_target(visit, report, width):
    page = visit(report[0], "rules", width)
    nav, title = page.locator("nav").bounding_box(), page.locator("#rules h2").bounding_box()
    assert nav["y"] == 0 and nav["height"] <= title["y"] < 200


def test_the_filter_of_runs_is_kept_in_the_address(visit, report):
    page = visit(report[0], "runs")
    page.locator('.filter [value="ok"]').uncheck()
    page.locator("nav").get_by_text("Gaps").click()
    page.goto(page.url.replace("#gaps", "&again#runs"))
    assert page.locator('.run[data-verdict="ok"]:visible').count() == 0 < page.locator(".run:visible").count()
    page.locator('.filter [value="ok"]').check()
    assert "hide" not in page.url


def test_a_phone_shows_each_contracts_rule(visit, report):
    cells = visit(report[0], "rules", 400).locator('[id="rule.passive_load_acquires"] td[data-name]')
    assert [cell.get_attribute("data-name") for cell in cells.all()] == ["reported", "landed"]
    assert all(cell.bounding_box()["x"] + cell.bounding_box()["width"] <= 400 for cell in cells.all())
    assert "landed" in cells.last.evaluate("cell => getComputedStyle(cell, '::before').content")


def test_only_a_link_looks_like_one(visit, report):
    page = visit(report[0], STORY)
    colours = "all => [...new Set(all.map(each => getComputedStyle(each).color))]"
    (link,) = page.eval_on_selector_all("a.cite", colours)
    assert link not in page.eval_on_selector_all(".log b, span.cite, figcaption", colours)
    page.locator(f'[id="{STORY}"] > .facts a.cite').first.click()
    assert "because(" in page.locator(".source:target").inner_text()
