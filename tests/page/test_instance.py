import re
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from tests.server.night import ODD, serve_night

LINK = f"/baselines/{quote(ODD, safe='')}/2026-03-09T00:00:00Z"


@pytest.fixture(scope="module")
def served(serve_for_module):
    return serve_night(serve_for_module)


def test_an_alerts_link_shows_the_cause_on_a_phone_with_no_click(visit, served):
    page = visit(served, LINK, token="secret-r", viewport={"width": 390, "height": 700})
    sentence = page.locator(".sentence")
    expect(sentence).to_have_text(
        f"{ODD} is expected at 04:45, 45m late, because extract took 2h 30m instead of 1h 00m."
    )
    log = page.get_by_role("link", name="Open its log").first
    expect(log).to_have_attribute("href", "https://logs.example/extract/9/1")
    for shown in (sentence, log, page.get_by_text("Owner ingestion")):
        expect(shown).to_be_in_viewport()
    expect(page.locator(".gantt .critical .text")).to_have_text(["extract", "load", "report"])
    expect(page.get_by_role("heading", name="Events")).to_be_visible()
    expect(page.get_by_role("button", name=re.compile("Extend|Acknowledge"))).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth") == 390

    page.get_by_role("link", name="Previous").click()
    expect(sentence).to_contain_text("finished at 04:10, 10m late, because report took 1h 40m instead of 30m")
    expect(page.get_by_role("cell", name="missed").first).to_be_visible()
    expect(page.get_by_role("row").filter(has=page.get_by_text("Running", exact=True))).to_contain_text("+1h 10m")


def test_a_large_scope_shows_its_path_and_the_rest_on_request(visit, served):
    page = visit(served, "/baselines/wide")
    lanes = page.locator(".gantt .lane")
    expect(lanes).to_have_count(3)
    page.get_by_role("button", name="All tasks (124)").click()
    page.get_by_role("button", name="Show more").click()
    expect(lanes).to_have_count(124)
    page.get_by_label("Find a task").fill("part119")
    expect(lanes).to_have_count(1)
    lanes.press("Enter")
    expect(page.locator(".graph [aria-current]")).to_contain_text("part119")
    expect(lanes).to_be_focused()
    scene = page.locator(".graph > g")
    before = scene.get_attribute("transform")
    page.locator(".graph").press("+")
    expect(scene).not_to_have_attribute("transform", before)


def test_looking_back_asking_what_if_acknowledging_and_extending(visit, served):
    page = visit(served, LINK)
    sentence = page.locator(".sentence")
    expect(page.get_by_role("heading", name="Events")).to_be_visible()
    page.get_by_label("Show what was known at").fill("1773027720000")
    expect(sentence).to_contain_text("because load failed at 03:40")
    assert "at=2026-03-09T03%3A42%3A00Z" in page.url
    page.get_by_role("button", name="Back to now").click()
    expect(sentence).to_contain_text("because extract")

    page.locator(".gantt").get_by_role("button", name="load: running").click()
    page.get_by_label("Change of runtime").fill("+5h")
    page.get_by_role("button", name="Show the effect").click()
    expect(page.get_by_text("moves 2 of 2 baselines and changes the status of 1")).to_be_visible()

    page.get_by_role("button", name="Acknowledge", exact=True).first.click()
    page.get_by_label("Why").fill("on it")
    page.keyboard.press("Enter")
    expect(page.get_by_text("local at 04:00 (on it)")).to_be_visible()
    page.get_by_role("button", name="Extend deadline").click()
    page.get_by_label("Extend by").fill("2h")
    page.keyboard.press("Enter")
    expect(sentence).to_contain_text("with 1h 15m to spare")
    expect(page.get_by_text("local moved the commit time to 06:00")).to_be_visible()
