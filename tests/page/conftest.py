"""The page in a real headless Chromium: the one on PATH, or that named by TSBASELINE_TEST_CHROMIUM."""

import os
import shutil

import pytest

from tests.server.conftest import serve, serve_for_module  # noqa: F401

_NAMES = ("chromium", "chromium-browser", "google-chrome")


# For no longer than a module: while it is open, other tests cannot use asyncio.
@pytest.fixture(scope="module")
def browser():
    program = os.environ.get("TSBASELINE_TEST_CHROMIUM") or next(filter(None, map(shutil.which, _NAMES)), None)
    if not program:
        pytest.skip("there is no Chromium on PATH")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """`visit(served, "/sql")` gives a signed-in page. A script's error or a request to another site fails the test."""
    contexts, faults = [], []

    def visit(served, path="/", token=..., **options):
        contexts.append(browser.new_context(**{"viewport": {"width": 1360, "height": 900}} | options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda asked: served.url in asked.url or faults.append(asked.url))
        token = served.token if token is ... else token
        page.goto(f"{served.url}/#{path}" + (f"{'&' if '?' in path else '?'}token={token}" if token else ""))
        return page

    yield visit
    for context in contexts:
        context.close()
    assert faults == []
