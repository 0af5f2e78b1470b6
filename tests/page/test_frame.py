import pytest
from playwright.sync_api import expect

CONFIG = '[server.tokens]\nviewer = { scope = "read", token = "secret-r" }'


@pytest.fixture(scope="module")
def served(serve_for_module):
    return serve_for_module(CONFIG)


def test_signing_in_by_keyboard_leads_to_the_place_that_was_asked_for(visit, served):
    page = visit(served, "/nowhere", token=None)
    expect(page.get_by_label("Token")).to_be_focused()
    page.keyboard.type("wrong\n")
    expect(page.get_by_text("does not know this token")).to_be_visible()
    page.get_by_label("Token").fill("secret-r")
    page.keyboard.press("Enter")
    expect(page.get_by_text("viewer (read only)")).to_be_visible()
    expect(page.get_by_text("There is no such page")).to_be_visible()
    assert page.context.cookies() == []
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    assert page.evaluate("localStorage.length + sessionStorage.length") == 0


def test_a_token_in_a_link_leaves_the_address(visit, served):
    page = visit(served, "/nowhere?a=1")
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()
    assert page.url == f"{served.url}/#/nowhere?a=1"


def test_it_says_when_it_has_lost_the_service_and_when_that_is_back(visit, served):
    page = visit(served, "/nowhere")
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()
    ask = "import('/page/lib/api.js').then((api) => api.get('health').catch(() => null))"
    page.route("**/api/**", lambda route: route.abort())
    page.evaluate(ask)
    expect(page.get_by_text("No answer from the service since")).to_be_visible()
    page.unroute("**/api/**")
    page.evaluate(ask)
    expect(page.get_by_text("No answer from the service since")).to_be_hidden()


def test_only_the_pages_own_files_need_no_token(served):
    def status(path):
        return served.client.get(path, headers={"Authorization": ""}).status_code

    assert [status(path) for path in ("/", "/page/main.js", "/page/libraries/plotly.js")] == [200] * 3
    assert [status(path) for path in ("/page/..%2Fweb.py", "/page/libraries/ace/..", "/api/v1/whoami")] == [
        404,
        404,
        401,
    ]
    assert "access-control-allow-origin" not in served.client.get("/api/v1/whoami", headers={"Origin": "null"}).headers
