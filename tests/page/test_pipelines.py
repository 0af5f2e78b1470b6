import json
import re
import threading
import tomllib
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from playwright.sync_api import expect

CONFIG = """
[server.tokens]
viewer = { scope = "read", token = "secret-r" }

[pipelines.logs]
description = "<img src=x onerror=alert(1)>"
# Kept as it is written.
flow = ["log -> store"]
schema.lines = { ts = "timestamp", size = "bigint" }
nodes.log = { type = "file", path = "log.jsonl", schema = "lines" }  # the web server's
nodes.store = { type = "table", table = "sizes" }
"""
EDITOR = "ace.edit(document.querySelector('.editor'))"


@pytest.fixture(scope="module")
def served(serve_for_module):
    served = serve_for_module(CONFIG)
    (served.file.parent / "log.jsonl").write_text('{"ts": "2026-03-02T05:00:00Z", "size": "<b>large</b>"}\n')
    return served


class NameNode(BaseHTTPRequestHandler):
    def do_GET(self):
        body = json.dumps(
            {"beans": [{"name": "Hadoop:service=NameNode,name=JvmMetrics", "MemHeapUsedM": 950}]}
        ).encode()
        self.send_response(200)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def jmx_url():
    with HTTPServer(("127.0.0.1", 0), NameNode) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/jmx"
        server.shutdown()


def node(page, name):
    return page.locator(f'.node[data-node="{name}"]')


def settled(page):
    page.wait_for_selector(".pipelines:not([aria-busy='true']) .editor")


def text(page):
    settled(page)
    return page.evaluate(f"{EDITOR}.getValue()")


def retype(page, old, new):
    settled(page)
    page.evaluate(f"(old) => {{ {EDITOR}.find(old); {EDITOR}.focus(); }}", old)
    page.keyboard.insert_text(new)


def add(page, module, name, **keys):
    page.get_by_role("button", name=f"Add {module}").click()
    expect(page.get_by_label("Node name")).to_have_value(module.split()[0])
    page.get_by_label("Node name").fill(name)
    page.keyboard.press("Enter")
    expect(node(page, name)).to_be_visible()
    for key, value in keys.items():
        control = page.locator(".inspector").get_by_label(re.compile(f"^{key}\\b", re.IGNORECASE)).first
        control.select_option(label=value) if key == "schema" else control.fill(value)


def test_a_pipeline_is_drawn_broken_mended_saved_and_run(visit, served, jmx_url):
    page = visit(served, "/pipelines")
    page.get_by_role("button", name="New pipeline").click()
    page.get_by_label("Name").fill("hadoop")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Add schema").click()
    page.get_by_role("button", name="Add column").click()
    page.keyboard.type("metric")
    for source in ("nn1", "nn2"):
        add(page, "jmx source", source, url=jmx_url, host=source)
    add(page, "file source", "bus", path="log.jsonl", schema="rows")
    add(page, "sql step", "heap", sql="SELECT * FROM input WHERE metric LIKE 'MemHeap%'")
    add(page, "table sink", "store", table="hadoop_metrics")
    add(page, "alert sink", "too_full", when="value > 900")
    add(page, "console sink", "printer")
    expect(node(page, "heap")).to_contain_text("not in the flow")

    # By dragging, by keyboard, as on a phone, and from the node's form.
    node(page, "nn1").locator(".port").drag_to(node(page, "heap"))
    expect(page.get_by_label("nn1 to heap: ts timestamp, host text, metric text")).to_be_visible()
    page.get_by_label("Connect from nn2").press("Enter")
    node(page, "heap").locator(".body").press("Enter")
    for giver, taker in (("bus", "heap"), ("heap", "store"), ("heap", "too_full")):
        page.get_by_label(f"Connect from {giver}").click()
        node(page, taker).click()
        expect(page.get_by_label(f"{giver} to {taker}:")).to_be_visible()
    node(page, "heap").click()
    page.get_by_label("Node to connect to").select_option("printer")
    page.get_by_role("button", name="Connect", exact=True).click()
    expect(page.get_by_text("No problems")).to_be_visible()
    written = text(page)
    assert tomllib.loads(written)["pipelines"]["hadoop"]["flow"] == [
        "nn1 | nn2 | bus -> heap -> store | too_full | printer"
    ]

    before = node(page, "bus").bounding_box()
    node(page, "bus").locator(".body").press("ArrowDown")
    assert (node(page, "bus").bounding_box()["y"] > before["y"], text(page)) == (True, written)
    page.keyboard.press("Delete")
    expect(node(page, "bus")).to_have_count(0)
    page.keyboard.press("Control+z")
    expect(node(page, "bus")).to_be_visible()
    assert text(page) == written

    retype(page, "WHERE metric", "WHERE metrc")
    expect(node(page, "heap")).to_contain_text("there is no column 'metrc'; did you mean 'metric'?")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Not saved:")).to_contain_text("metrc")
    retype(page, "metrc", 'metrc"')
    expect(page.get_by_text("the last text that could be read")).to_be_visible()
    expect(page.locator(".node")).to_have_count(7)
    retype(page, 'metrc"', "metric")
    expect(page.get_by_text("No problems")).to_be_visible()

    page.once("dialog", lambda dialog: dialog.dismiss())
    page.get_by_role("link", name="All pipelines").click()
    expect(page.get_by_text("Not saved yet")).to_be_visible()
    assert text(page) == written
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".heading .badge")).to_contain_text("running")
    saved = served.file.read_text()
    assert saved.startswith(CONFIG)
    assert tomllib.loads(saved)["pipelines"]["hadoop"] == tomllib.loads(written)["pipelines"]["hadoop"]
    page.get_by_role("link", name="All pipelines").click()
    expect(page.get_by_role("row", name="hadoop")).to_contain_text("running")
    expect(page.get_by_role("row", name="hadoop").locator('[data-label="Rows read"]')).to_have_text("5")
    with served.service.reading() as store:
        assert store.value(f"SELECT list(host ORDER BY host) FROM {store.scan('hadoop_metrics')}") == ["nn1", "nn2"]


def test_an_edit_over_a_newer_file_is_refused_until_it_is_compared(visit, served):
    page = visit(served, "/pipelines")
    for starter, last in (("jmx", "too_full"), ("kafka", "bus"), ("runs", "counts")):
        page.goto(f"{served.url}/#/pipelines/spare?new={starter}")
        expect(node(page, last)).to_be_visible()
        expect(page.get_by_text("No problems")).to_be_visible()
    served.reconfigure(served.file.read_text() + "\n# By hand.\n")
    page.get_by_role("button", name="Save").click()
    page.get_by_role("button", name="Compare with the file").click()
    assert "spare" not in served.file.read_text()
    page.get_by_role("button", name="Save mine").click()
    page.get_by_role("button", name="Delete").click()
    assert "[pipelines.spare]" in served.file.read_text()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.get_by_text("Recent dead letters")).to_be_visible()
    assert "spare" not in served.file.read_text()


def test_a_reader_on_a_phone_sees_everything_and_can_change_nothing(visit, served):
    page = visit(served, "/pipelines", token="secret-r", viewport={"width": 390, "height": 800})
    expect(page.get_by_text("<img src=x onerror=alert(1)>")).to_be_visible()
    expect(page.locator("pre")).to_contain_text("<b>large</b>")
    page.get_by_role("link", name="logs").first.click()
    page.get_by_label("log to store:").click()
    expect(page.get_by_label("Columns that flow here")).to_have_text("tstimestampsizebigint")
    assert "# the web server's" in text(page)
    expect(page.get_by_role("button", name=re.compile("Save|Delete|Add|onnect|Remove|Undo"))).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
