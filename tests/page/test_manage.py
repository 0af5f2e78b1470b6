import pytest
from playwright.sync_api import expect

from tsbaseline.config.analyses import Analysis
from tsbaseline.config.baselines import Baseline
from tsbaseline.config.cutoffs import Cutoff

ODD = '<img src=x onerror="boom()">/a'
CONFIG = """\
[server.tokens]
viewer = { scope = "read", token = "secret-r" }

[baselines.sales]  # agreed with finance
tasks = ["load_orders"]
commit = "09:00"  # sharp

[baselines.stock]
tasks = ["load_orders"]
within = "8h"
"""


@pytest.fixture(scope="module")
def module_service(serve_for_module):
    served = serve_for_module(CONFIG)
    days = [f"2026-02-{day:02}" for day in range(1, 29)]
    runs = [
        {
            "task": "load_orders",
            "business_time": day,
            "status": "success",
            "started_at": f"{day}T02:00",
            "ended_at": f"{day}T03:00",
        }
        for day in days
    ]
    served.client.post("/api/v1/tables/task_runs", json=runs).raise_for_status()
    return served


@pytest.fixture
def served(module_service):
    module_service.reconfigure(CONFIG)
    return module_service


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_a_baseline_is_created_with_help_changed_in_a_batch_and_deleted(visit, served):
    page = visit(served, "/manage/baselines?new=1")
    page.get_by_label("cannot be changed later").fill(ODD)
    page.get_by_label("Guaranteed tasks").press_sequentially("ord")
    press(page, "load_orders")
    press(page, "Suggest a commit time")
    press(page, "Use it")
    expect(page.get_by_role("columnheader", name="Due (UTC)")).to_be_visible()
    page.get_by_label("Margin").fill("soon")
    expect(page.get_by_label("Margin")).to_have_attribute("aria-invalid", "true")
    page.get_by_label("Margin").fill("5m")
    press(page, "Create baseline")
    expect(page.get_by_role("heading", name=ODD)).to_be_visible()
    assert str(served.service.settings.baselines[ODD].margin) == "5m"

    page.get_by_role("link", name="← Baselines").click()
    page.get_by_label("Search").fill("s")
    page.get_by_label("Select all").check()
    page.get_by_label("Select stock").uncheck()
    press(page, "Change owner")
    page.get_by_label("New owner").fill("ops")
    page.keyboard.press("Enter")
    expect(page.get_by_role("cell", name="ops")).to_have_count(2)
    press(page, "Disable")
    expect(page.get_by_role("cell", name="Disabled")).to_have_count(2)
    press(page, f"Delete {ODD}")
    expect(page.get_by_role("dialog")).to_contain_text("open alerts recover")
    press(page, "Delete")
    expect(page.get_by_role("link", name=ODD)).to_be_hidden()
    assert served.file.read_text() == CONFIG.replace("# sharp\n", '# sharp\nowner = "ops"\nenabled = false\n')
    page.get_by_role("link", name="History").click()
    expect(page.get_by_role("row").filter(has_text="owner: ops").filter(has_text="sales")).to_contain_text("local")


def test_text_and_form_follow_each_other_and_a_newer_file_loses_nothing(visit, served):
    page = visit(served, "/manage/baselines/sales")
    page.get_by_label("Commit time", exact=True).fill("10:00")
    expect(page.locator(".editor")).to_contain_text('commit = "10:00"  # sharp')
    page.locator(".editor").click()
    page.keyboard.press("Control+End")
    page.keyboard.type("priority = 3")
    expect(page.get_by_label("Priority")).to_have_value("3")
    newer = CONFIG.replace("8h", "7h")
    served.file.write_text(newer)
    press(page, "Save")
    expect(page.get_by_text("has changed since you opened this")).to_be_visible()
    assert served.file.read_text() == newer
    press(page, "Save into the newer file")
    expect(page.get_by_text("Saved and applied")).to_be_visible()
    assert served.file.read_text() == newer.replace('"09:00"  # sharp', '"10:00"  # sharp\npriority = 3')


def test_an_analysis_is_previewed_before_it_is_saved(visit, served):
    page = visit(served, "/manage/analyses?new=1")
    expect(page.locator(".editor")).to_contain_text("[analyses.NAME]")
    page.locator(".editor").click()
    page.keyboard.press("Control+a")
    page.keyboard.insert_text('[analyses.daily]\nsource = "task_runs"')
    expect(page.get_by_label("Source table")).to_have_value("task_runs")
    page.get_by_label("Windows", exact=True).select_option(label="Periods of the clock")
    page.get_by_label("Every", exact=True).fill("1d")
    page.get_by_label("Query", exact=True).fill("SELECT count(*) AS runs\nFROM window_rows")
    press(page, "Preview on past data")
    expect(page.get_by_text("It would have raised 0 events")).to_be_visible()
    assert served.file.read_text() == CONFIG
    press(page, "Create analysis")
    expect(page.get_by_text("Saved and applied")).to_be_visible()
    assert served.service.settings.analyses["daily"].sql == "SELECT count(*) AS runs\nFROM window_rows"


def test_a_reader_sees_every_key_and_can_change_none(visit, served):
    page = visit(served, "/manage/baselines/sales", token="secret-r", viewport={"width": 390, "height": 800})
    expect(page.get_by_text("may only read")).to_be_visible()
    expect(page.get_by_label("Margin")).to_be_disabled()
    expect(page.locator("main button")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    config = served.client.get("/api/v1/config").json()
    script = "async (given) => (await import('/page/views/manage/keys.js')).schemaOf(...given).properties"
    for kind, model in {"baselines": Baseline, "cutoffs": Cutoff, "analyses": Analysis}.items():
        assert set(page.evaluate(script, [kind, config])) == set(model.model_fields)
