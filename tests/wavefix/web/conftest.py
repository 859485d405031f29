import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

PHONE = {
    "viewport": {"width": 390, "height": 760},
    "has_touch": True,
    "is_mobile": True,
    "device_scale_factor": 2,
}
DESKTOP = {"viewport": {"width": 1280, "height": 760}}
expect.set_options(timeout=60_000)


@pytest.fixture(scope="session")
def chromium():
    program = shutil.which("chromium") or pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])
        yield browser
        browser.close()


@pytest.fixture
def browse(chromium):
    """Opens a link. The test fails if a page throws, breaks its content policy, or asks another host for anything."""
    contexts, faults = [], []

    def open_link(link, *, phone=False):
        contexts.append(context := chromium.new_context(**(PHONE if phone else DESKTOP)))
        page, own = context.new_page(), link[: link.index("/", len("http://"))]
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda said: "Content Security" in said.text and faults.append(said.text))
        page.on("request", lambda asked: own not in asked.url and faults.append(asked.url))
        page.goto(link)
        return page

    yield open_link
    for context in contexts:
        context.close()
    assert not faults
