"""The report, driven in headless Chromium."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from playwright.sync_api import expect, sync_playwright

from skdpmi import DPMIScorer, profile
from skdpmi.profiling import evidence_of
from skdpmi.report import _data, report_notes, show_neuron, write_report

HOSTILE = [
    "a </script><img src=x onerror=alert(1)>",
    "a שלום עולם \u202e مرحبا",
    "a 🦀🦀 文字\x1b[31m",
]


@pytest.fixture(scope="module")
def browser():
    path = (
        shutil.which("chromium")
        or shutil.which("chromium-browser")
        or shutil.which("google-chrome")
    )
    if not path:
        (pytest.fail if os.environ.get("REQUIRE_BROWSER") else pytest.skip)(
            "Chromium is not on the PATH"
        )
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser):
    page, problems = browser.new_page(), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("dialog", lambda dialog: problems.append(dialog))
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on(
        "request", lambda request: request.url.endswith(".html") or problems.append(request.url)
    )
    yield page
    page.close()
    assert problems == []


def open_report(page, result, folder, neuron=None):
    page.goto(
        write_report(result, folder / "report.html").as_uri() + (f"#{neuron}" if neuron else "")
    )


def test_sort_filter_search_and_open_a_neuron(page, tiny_profile, tmp_path):
    scores, first = tiny_profile.scores, page.locator("#neurons tbody a").first
    open_report(page, tiny_profile, tmp_path)
    expect(page.locator("#layers tbody tr")).to_have_count(3)
    expect(first).to_have_attribute("title", scores["context"].round(3).idxmax())
    page.click("[data-key=dpmi]")
    expect(first).to_have_attribute("title", scores["dpmi"].round(3).idxmax())
    page.click("[data-key=dpmi]")
    expect(first).to_have_attribute("title", scores["dpmi"].round(3).idxmin())
    page.click("#next")
    expect(page.locator("#count")).to_have_text("51–100 of 192")
    page.select_option("#site", "2")
    expect(page.locator("#count")).to_have_text("1–50 of 64")
    page.select_option("#flag", "dead")
    expect(page.locator("#count")).to_have_text("No neuron matches.")
    page.select_option("#flag", "")
    page.fill("#search", "2:7")
    first.click()
    expect(page.locator("#label")).to_contain_text("transformer.h.2.mlp.c_fc:7")
    expect(page.locator(".histogram path")).to_have_count(
        len(tiny_profile.components.loc[["transformer.h.2.mlp.c_fc:7"]])
    )
    page.check("#logarithmic")
    page.go_back()
    expect(page.locator("#count")).to_have_text("1–1 of 1")


def test_a_neuron_has_a_link_and_fits_a_phone(page, tiny_profile, tmp_path):
    neuron = tiny_profile.scores["context"].idxmax()
    page.set_viewport_size({"width": 360, "height": 700})
    open_report(page, tiny_profile, tmp_path, neuron)
    strongest = page.locator("#contexts ul").last.locator("mark").all_text_contents()
    assert strongest == tiny_profile.examples(neuron)["token"][:8].tolist()
    assert page.locator("#mixture mark").count() > 0
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.click("text=All neurons")
    expect(page.locator("#overview")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_corpus_text_stays_text(page, gpt2_folder, tmp_path):
    (corpus := tmp_path / "<b onclick=x>.txt").write_text("\n".join(HOSTILE * 4), encoding="utf-8")
    result = profile(gpt2_folder, corpus, layers=[0], neurons_per_layer=8)
    open_report(page, result, tmp_path)
    expect(page.locator("header")).to_contain_text("<b onclick=x>.txt")
    seen = ""
    for neuron in result.scores.index:
        page.evaluate("neuron => { location.hash = neuron }", neuron)
        expect(page.locator("#label")).to_contain_text(neuron)
        seen += page.inner_text("#neuron")
        assert page.locator("img").count() == 0
        assert "\x1b" not in str(show_neuron(result, neuron))
    assert all(part in seen for part in ("</script><img", "שלום", "🦀"))
    assert "\ufffd" not in seen


def test_images_have_thumbnails_with_the_position_marked(
    page, resnet_folder, image_folder, tmp_path
):
    result = profile(resnet_folder, image_folder)
    neuron = result.scores["context"].idxmax()
    open_report(page, result, tmp_path, neuron)
    picture, position = (
        page.locator("#contexts ul").last.locator(".picture").first,
        result.examples(neuron)["position"].iloc[0],
    )
    assert (
        picture.locator("img").evaluate("image => image.decode().then(() => image.naturalWidth)")
        == 112
    )
    whole, mark = picture.bounding_box(), picture.locator(".place").bounding_box()
    cell = [round(4 * (mark[axis] - whole[axis]) / whole["width"]) for axis in "yx"]
    assert cell == list(divmod(position, 4))


def test_a_notebook_shows_any_neuron(page, tiny_profile):
    page.set_content(show_neuron(tiny_profile, "1:9")._repr_html_())
    expect(page.frame_locator("iframe").locator("#label")).to_contain_text(
        "transformer.h.1.mlp.c_fc:9"
    )
    expect(page.frame_locator("iframe").locator("mark").first).to_be_visible()


@pytest.mark.parametrize("observations", ["all", "active"])
def test_a_large_model_with_dead_neurons_and_no_context(page, tmp_path, monkeypatch, observations):
    monkeypatch.setattr(_data, "MAX_HISTOGRAMS", 50)
    A = np.random.default_rng(0).normal(size=(300, 200)).clip(min=0) * (np.arange(200) % 2)
    scorer = DPMIScorer(observations=observations)
    result = profile(
        torch.nn.Sequential(torch.nn.Identity()), A, site="0", context_observations=0, scorer=scorer
    )
    featured = _data.featured_rows(evidence_of(result))
    assert {result.scores["dpmi"].argmax()} < set(featured) < set(range(200))
    open_report(page, result, tmp_path, f"0:{featured[featured % 2 == 0][0]}")
    expect(page.locator("#neuron .caveat")).to_contain_text(["Dead"])
    expect(page.locator(".histogram")).to_be_visible()
    open_report(page, result, tmp_path, f"0:{min(set(range(200)) - set(featured))}")
    expect(page.locator("#neuron code")).to_contain_text("skdpmi show")


def test_a_neuron_that_hardly_fires_is_marked_and_readable(page, tmp_path):
    A = np.random.default_rng(0).normal(size=(2000, 3))
    A[:, 1], A[:, 2] = (np.arange(2000) < 5) * abs(A[:, 1]), 0
    result = profile(torch.nn.Sequential(torch.nn.Identity()), A, site="0")
    for scores in (result.scores, result.rescore().scores):
        assert scores["flags"].tolist() == ["", "sparse,thin_context", "dead"]
    open_report(page, result, tmp_path, "0:1")
    expect(page.locator("#neuron .caveat")).to_contain_text(["Sparse", "Thin context"])
    expect(page.locator("#logarithmic")).to_be_checked()
    expect(page.locator("#contexts ul").last.locator("li")).to_have_count(5)


def test_caveats_follow_the_data(tiny_profile, gpt2_folder):
    assert not any(
        "nonlinearity" in text or "sparse" in text for text in report_notes(tiny_profile)
    )
    after = " ".join(report_notes(profile(gpt2_folder, site="*.act", max_observations=100)))
    assert all(word in after for word in ("nonlinearity", "under 150", "language reference"))
    rare = pd.DataFrame(np.random.default_rng(0).normal(-2, 1, size=(500, 4)))
    assert (
        "100% of the neurons are sparse"
        in report_notes(profile(torch.nn.Sequential(torch.nn.Identity()), rare, site="0"))[0]
    )
