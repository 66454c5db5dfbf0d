"""A real browser: the Chromium on the PATH."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from skdpmi import load_profile, profile
from skdpmi.report import write_report


@pytest.fixture(scope="module")
def browser():
    paths = [shutil.which(name) for name in ("chromium", "chromium-browser", "google-chrome")]
    path = next((path for path in paths if path), None)
    with sync_playwright() as playwright:
        if not path:
            give_up = pytest.fail if os.environ.get("REQUIRE_BROWSER") else pytest.skip
            give_up("Chromium is not on the PATH")
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser):
    """It must end without a script's error, a dialog, or a request that leaves this machine."""
    page = browser.new_page()
    problems = []

    def check_is_local(request):
        if not request.url.startswith(("file:", "blob:", "data:", "http://127.0.0.1:")):
            problems.append(request.url)

    page.on("pageerror", lambda error: problems.append(error))
    page.on("dialog", lambda dialog: problems.append(dialog))
    page.on("request", check_is_local)
    yield page
    problems += page.locator("#error:visible").all_text_contents()
    page.close()
    assert problems == []


@pytest.fixture
def open_report(page, tmp_path):
    """A function that opens a report's file, or a profile's report, and waits until it is ready."""

    def open_at(source, address=""):
        path = source
        if not isinstance(source, Path):
            path = write_report(source, tmp_path / "report.html")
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


@pytest.fixture(scope="session")
def clearest(wordy_profile):
    """The label of the neuron in ``wordy_profile`` that most surely has several concepts."""
    return wordy_profile.scores.query("verdict == 'several'")["confidence"].idxmax()


@pytest.fixture(scope="session")
def stored():
    """A function that loads one of the profiles that earlier releases stored."""
    return lambda name: load_profile(Path(__file__).parents[1] / "released" / name)
