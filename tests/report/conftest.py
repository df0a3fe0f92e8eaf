import shutil

import pytest
from playwright.sync_api import sync_playwright

from plait.report import write_report


@pytest.fixture(scope="module")
def browser():
    """Not for the whole session: while Playwright is open, no other test could start an event loop."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=["--disable-gpu", "--disable-quic"]
        )
        yield browser
        browser.close()


@pytest.fixture
def show(browser):
    """Opens a folder's report. The test fails if the page logs an error or asks for anything."""
    page = browser.new_page(viewport={"width": 1280, "height": 900}, offline=True)
    problems = []
    page.on("console", lambda message: message.type in ("error", "warning") and problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on("request", lambda request: is_own(request.url) or problems.append(request.url))

    def is_own(url):
        return url.startswith("data:") or (url.startswith("file:") and url.endswith("/report.html"))

    def show(folder, until="body.drawn"):
        page.goto(write_report(folder).as_uri())
        page.wait_for_selector(until, timeout=90_000)
        return page

    yield show
    page.close()
    assert problems == []
