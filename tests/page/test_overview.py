import re

import pytest
from playwright.sync_api import expect

from tests.server.morning import CONFIG, ODD, START, run, tell_the_story


@pytest.fixture(scope="module")
def served(serve_for_module):
    return tell_the_story(serve_for_module(CONFIG, at=START))


def test_from_the_overview_through_its_filters_to_a_cutoff_and_a_task(visit, served):
    page = visit(served, token="secret-f")
    names = page.locator(".deadline .name")
    expect(names).to_have_text(["bank", "revenue", ODD, "draft"])
    expect(page.locator(".tile .count")).to_have_text(["1", "1", "0", "1", "1"])
    page.get_by_role("button", name="Mine").click()
    expect(names).to_have_text(["bank", "revenue"])
    page.get_by_label("Search by name").fill("rev")
    expect(names).to_have_text(["revenue"])
    page.reload()
    expect(names).to_have_text(["revenue"])

    page.get_by_role("link", name="2026-03-04: safe").focus()
    page.keyboard.press("ArrowLeft")
    missed = page.get_by_role("link", name="2026-03-03: breached, 10m late")
    expect(missed).to_be_focused()
    expect(missed).to_have_attribute("href", "#/baselines/revenue/2026-03-03T00:00:00Z")

    page.get_by_label("Type").select_option("cutoff")
    page.get_by_role("button", name="Clear the filters").click()
    page.get_by_role("button", name="Breached or missed").click()
    expect(names).to_have_text(["bank"])
    names.click()
    expect(page.get_by_text("1h 00m overdue")).to_be_visible()
    expect(page.get_by_role("link", name="Edit")).to_have_count(0)
    page.get_by_role("link", name="bank_file").click()
    expect(page.get_by_text("Cut-offs that watch it: bank")).to_be_visible()

    page.goto(f"{served.url}/#/tasks/publish")
    page.get_by_role("link", name="load", exact=True).click()
    expect(page.get_by_role("row", name=re.compile("revenue.*held up by it"))).to_be_visible()
    expect(page.get_by_role("row", name=re.compile(r"2026-03-03.*slow.*\+300%"))).to_be_visible()
    expect(page.get_by_role("img", name="Runtimes against their average")).to_be_visible()


def test_an_odd_name_fits_a_phone_and_the_page_follows_without_taking_the_focus(visit, served):
    page = visit(served, token=None, viewport={"width": 390, "height": 800})
    page.clock.install()
    page.goto(f"{served.url}/#/?token={served.token}")
    fits = "document.documentElement.scrollWidth <= 390"
    expect(page.get_by_text("✕ failed")).to_be_visible()
    assert page.evaluate(fits)
    name = page.locator(".name", has_text="a/b")
    name.focus()
    rerun = run(ODD, 0, 140, 151, attempt=2)
    served.client.post("/api/v1/tables/task_runs", json=[rerun]).raise_for_status()
    served.at("2026-03-05T02:32")
    page.clock.fast_forward(5000)
    expect(page.get_by_text("✕ failed")).to_be_hidden()
    expect(name).to_be_focused()
    page.evaluate("(name) => (location.hash = `#/tasks/${encodeURIComponent(name)}`)", ODD)
    expect(page.get_by_role("heading", level=1)).to_contain_text(ODD)
    assert page.evaluate(fits)


def test_a_first_run_says_how_to_get_data_in_and_a_long_list_grows_as_it_is_read(visit, serve):
    served = serve()
    page = visit(served)
    expect(page.get_by_text("tsbaseline ingest runs.csv")).to_be_visible()
    served.reconfigure("[baselines]\n" + "".join(f'b{n} = {{ tasks = ["t"], commit = "09:00" }}\n' for n in range(40)))
    page.reload()
    expect(page.get_by_text("No runs have arrived yet")).to_be_visible()
    page.get_by_text("The worst 30 of 40").scroll_into_view_if_needed()
    expect(page.locator(".deadline")).to_have_count(40)
