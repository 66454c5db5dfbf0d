"""A real browser: the Chromium on the PATH."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from skdpmi import profile
from skdpmi.report import write_report


@pytest.fixture(scope="module")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, names)), None)
    with sync_playwright() as playwright:
        if not path:
            give_up = pytest.fail if os.environ.get("REQUIRE_BROWSER") else pytest.skip
            give_up("Chromium is not on the PATH")
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser):
    """It must end without a script's error, a dialog, or a request that leaves this machine."""
    page, problems = browser.new_page(), []
    local = ("file:", "blob:", "data:", "http://127.0.0.1:")
    page.on("pageerror", lambda error: problems.append(error))
    page.on("dialog", lambda dialog: problems.append(dialog))
    page.on(
        "request", lambda request: request.url.startswith(local) or problems.append(request.url)
    )
    yield page
    problems += page.locator("#error:visible").all_text_contents()
    page.close()
    assert problems == []


@pytest.fixture
def open_report(page, tmp_path):
    def open_at(result, address=""):
        path = (
            result if isinstance(result, Path) else write_report(result, tmp_path / "report.html")
        )
        page.goto("about:blank")
        page.goto(path.as_uri() + address)
        page.wait_for_selector("body[data-ready]")

    return open_at


@pytest.fixture(scope="session")
def wordy_profile(wordy_gpt2, tokenizer, texts):
    return profile(wordy_gpt2, texts, tokenizer=tokenizer, halves=True)


@pytest.fixture(scope="session")
def wordy_report(wordy_profile, tmp_path_factory):
    return write_report(wordy_profile, tmp_path_factory.mktemp("report") / "report.html")
