"""The report as one file, driven in a headless browser."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from playwright.sync_api import expect
from topics import Topics

from skdpmi import ConceptScorer, DPMIScorer, load_profile, profile
from skdpmi.effects import promoted_tokens
from skdpmi.report import _html, report_notes, show_neuron
from skdpmi.report._examples import level_examples
from skdpmi.results._profile import evidence_of

IDENTITY = torch.nn.Sequential(torch.nn.Identity())
ARABIC = "a مرحبا بالعالم الجميل يا صديقي"
AWKWARD = [
    "a </script><img src=x onerror=alert(1)>",
    ARABIC,
    "مرحبا is how they greet you \u202e there",
    "a 👩\u200d🚀 🇯🇵 文字\x1b[31m   three\tspaces",
]


def listed(page):
    return page.locator("#neurons tbody a[title]").evaluate_all("links => links.map(a => a.title)")


def all_rows(page):
    return page.evaluate("async () => (await listingOf(currentView())).rows.map(labelOf)")


def clearest(result):
    return result.scores.query("verdict == 'several'")["confidence"].idxmax()


def test_it_opens_on_the_answer(page, open_report, wordy_report, wordy_profile):
    open_report(wordy_report)
    neuron, card = clearest(wordy_profile), page.locator("#clearest li").first
    expect(card.locator("a")).to_have_attribute("title", neuron)
    described = wordy_profile.concepts(neuron)["description"].tolist()
    assert card.locator(".tag").all_text_contents() == described
    expect(page.locator("#answers")).to_contain_text("includes the choice of documents")
    share = wordy_profile.summary()["several"].iloc[1]
    expect(page.locator("#layers tbody tr").nth(1)).to_contain_text(f"{share:.0%} ±")
    assert listed(page)[0] == neuron


def test_a_neurons_page_agrees_with_python(page, open_report, wordy_report, wordy_profile):
    neuron = clearest(wordy_profile)
    open_report(wordy_report, f"#{neuron}")
    scores, concepts = wordy_profile.scores.loc[neuron], wordy_profile.concepts(neuron)
    score = f"{scores['polysemanticity']:.2f} ± {1.96 * scores['polysemanticity_error']:.2f}"
    expect(page.locator("#score")).to_contain_text(score)
    assert score in str(show_neuron(wordy_profile, neuron))
    expect(page.locator(".concept")).to_have_count(len(concepts))
    card, second = page.locator(".concept").nth(1), concepts.loc[1]
    expect(card).to_contain_text(
        f"{second['share']:.0%} of strong inputs, in {second['n_documents']}"
    )
    expect(card.locator("h3")).to_contain_text("Concept 1")
    examples = wordy_profile.examples(neuron).query("concept == 1")
    shown = examples.drop_duplicates("source")[:5]
    assert (
        card.locator("mark").all_text_contents() == shown["token"].str.replace("\n", "↵").tolist()
    )
    values = list(map(float, card.locator(".value").all_text_contents()))
    assert values == pytest.approx(shown["activation"].tolist(), rel=0.01)
    card.locator(".more").click()
    expect(card.locator("li")).to_have_count(len(examples))

    promoted = promoted_tokens(wordy_profile, neuron)["promoted"][0]
    expect(page.locator("#promotions .chip").first).to_contain_text(promoted.strip())
    expect(page.locator(".histogram path")).to_have_count(
        len(wordy_profile.components.loc[[neuron]])
    )


def test_every_neuron_has_its_strongest_examples(page, open_report, wordy_report, wordy_profile):
    open_report(wordy_report)
    found = page.evaluate(
        """() => Promise.all(Array.from(neurons.index, async (_, row) =>
            (await evidenceOf(row)).examples.map(({ place }) => places.observation[place])))"""
    )
    for neuron, observations in zip(wordy_profile.scores.index, found, strict=True):
        examples = wordy_profile.examples(neuron)
        assert {*examples.index[:10], *examples.query("concept >= 0").index} <= set(observations)


def test_the_address_holds_the_whole_view(page, open_report, wordy_report, wordy_profile):
    open_report(wordy_report)
    page.select_option("#site", "1")
    page.click("[data-key=dpmi]")
    expect(page.locator("[data-key=dpmi]")).to_be_focused()
    page.click("#next")
    expect(page.locator("#count")).to_have_text("51–64 of 64")
    expected = wordy_profile.scores.query("layer == 1")["dpmi"].astype(np.float32)
    expected = expected.sort_values(ascending=False, kind="stable").index.tolist()
    assert listed(page) == expected[50:]
    page.reload()
    expect(page.locator("#count")).to_have_text("51–64 of 64")
    page.locator("#neurons tbody a").first.click()
    page.reload()
    page.wait_for_selector("body[data-ready]")
    page.click("#next-neuron")
    expect(page.locator("#label")).to_contain_text(expected[51])
    page.click("#back")
    page.goto("about:blank")
    page.go_back()
    expect(page.locator("#count")).to_have_text("51–64 of 64")
    expect(page.locator("#site")).to_have_value("1")
    with page.expect_download() as download:
        page.click("#download")
    table = pd.read_csv(download.value.path(), index_col=0, keep_default_na=False)
    pd.testing.assert_frame_equal(table, wordy_profile.scores.loc[expected], check_dtype=False)


def test_an_address_names_a_neuron_or_gets_a_message(page, open_report, wordy_report):
    open_report(wordy_report, "#1:7")
    expect(page.locator("#label")).to_contain_text("transformer.h.1.mlp.c_fc:7")
    for name in ("1:999", "nothing%zz"):
        open_report(wordy_report, f"#{name}")
        expect(page.locator("#neuron")).to_contain_text(f"No neuron here is called {name}")


def test_the_keyboard_keeps_its_place(page, open_report, wordy_report, wordy_profile):
    open_report(wordy_report, "#0:0?sort=neuron&order=ascending")
    page.focus("#next-neuron")
    box = page.locator("#next-neuron").bounding_box()
    for index in (1, 2, 3):
        page.keyboard.press("Enter")
        expect(page.locator("#label")).to_contain_text(f"c_fc:{index} ")
    assert page.locator("#next-neuron").bounding_box() == box
    page.locator("#main-end button.value").first.focus()
    page.keyboard.press("Enter")
    expect(page.locator("#main-end li").first).to_contain_text(re.compile(r"Input \d+, position"))
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#at")).to_contain_text("These neurons have this input")


def found_parts(page):
    return page.evaluate(
        """async () => {
            const { found, items } = await listingOf(currentView());
            return items.map((item) => `${shortLabelOf(found.row[item])}/${found.concept[item]}`);
        }"""
    )


@pytest.mark.parametrize("query", ["THE", "attribute", "in, the", '"of the"', "s", "(", "object's"])
def test_search_lists_what_python_finds(page, open_report, wordy_report, wordy_profile, query):
    open_report(wordy_report)
    assert page.locator("#q").bounding_box()["y"] < 200
    page.fill("#q", query)
    expected = wordy_profile.find(query)
    reason = page.locator(".reason").first.inner_text()
    count, size = map(int, re.match(r"(\d+) of concept \d’s (\d+) examples", reason).groups())
    assert count / max(size, 10) == expected["match"][0]
    assert found_parts(page) == expected["part"].tolist()
    assert page.locator("#neurons").bounding_box()["y"] < 500


def test_one_click_finds_a_concept_elsewhere(page, open_report, wordy_report, wordy_profile):
    neuron = clearest(wordy_profile)
    open_report(wordy_report, f"#{neuron}")
    page.locator(".like").nth(1).click()
    expect(page.locator("#at")).to_contain_text("Concepts like")
    expected = wordy_profile.find(like=f"{neuron}/1")
    assert found_parts(page) == expected["part"].tolist()
    assert len(expected) > 1


def test_neurons_are_found_by_the_names_that_people_write(page, open_report, wordy_report):
    for name in (
        "1/12",
        "L1N12",
        "layer 1 neuron 12",
        "l1.12",
        " 1:12/0",
        "transformer.h.1.mlp.c_fc:12",
    ):
        open_report(wordy_report)
        page.fill("#q", name)
        page.keyboard.press("Enter")
        expect(page.locator("#label")).to_contain_text("h.1.mlp.c_fc:12 ")
    open_report(wordy_report, "#?q=1:12&site=0")
    expect(page.locator("#count")).to_have_text("The filters hide every match.")
    page.click("#hidden a")
    expect(page.locator("#count")).to_have_text("1–1 of 1")


def test_each_search_is_one_step_back(page, open_report, wordy_report):
    open_report(wordy_report)
    page.locator("#q").press_sequentially("the")
    page.fill("#q", "zzz (*")
    expect(page.locator("#count")).to_have_text("No neuron matches.")
    for earlier in ("the", ""):
        page.go_back()
        expect(page.locator("#q")).to_have_value(earlier)
    expect(page.locator("#clearest")).to_be_visible()


def test_links_lead_to_the_table_and_its_headings_are_true(page, open_report, wordy_report):
    open_report(wordy_report)
    expect(page.locator("th[aria-sort$=ending]")).to_have_count(0)
    page.locator("#layers a").nth(1).click()
    expect(page.locator("#neurons tbody tr").first).to_be_in_viewport()
    page.click("[data-key=confidence]")
    expect(page.locator("th[aria-sort=descending]")).to_have_text("Confidence")
    shown = [
        int(text[:-1]) for text in page.locator("#neurons td:nth-child(3)").all_text_contents()
    ]
    assert shown == sorted(shown, reverse=True)
    open_report(wordy_report, "#1:30?sort=neuron&order=ascending")
    page.click("#back")
    expect(page.locator("#neurons a[title$='1.mlp.c_fc:30']")).to_be_in_viewport()
    expect(page.locator("#neurons a[title$='1.mlp.c_fc:30']")).to_be_focused()


def test_white_space_can_be_told_apart(page, open_report, wordy_report):
    open_report(wordy_report)
    shown = page.evaluate(
        "tokens => chips(tokens).map(chip => chip.textContent)", ["\t", " ", "\n", " " * 7, " a"]
    )
    assert shown == ["⇥", "␣", "↵", "␣×7", "␣a"]


def test_a_users_column_is_shown_and_sorted(page, open_report, wordy_profile):
    mine = wordy_profile.rescore()
    mine.scores.loc[mine.scores.index[70], "my note"] = "<i>verbs</i>"
    open_report(mine)
    page.get_by_role("button", name="my note").click()
    expect(page.locator("#neurons tbody tr").first).to_contain_text("<i>verbs</i>")
    page.locator("#neurons tbody a").first.click()
    expect(page.locator(".added")).to_have_text("my note: <i>verbs</i>")


def test_a_report_in_format_2_opens_and_searches(page, open_report):
    result = load_profile(Path(__file__).parents[1] / "released" / "version-2" / "text")
    open_report(result, "#?q=river+bread+violin+noon")
    assert found_parts(page) == result.find("river bread violin noon")["part"].tolist()
    page.locator("#neurons tbody a").first.click()
    expect(page.locator(".concept mark").first).to_be_visible()


def test_a_token_lists_the_neurons_that_it_fires(page, open_report, wordy_report, wordy_profile):
    open_report(wordy_report, "#0:3")
    token = page.locator("#main-end .token").nth(2)
    observation = int(token.get_attribute("href").rpartition("at=")[2])
    token.click()
    expect(page.locator("#at mark")).to_be_visible()
    examples = {n: wordy_profile.examples(n) for n in wordy_profile.scores.index}
    expected = {n for n, own in examples.items() if observation in own.query("concept >= 0").index}
    assert expected <= set(all_rows(page)) != set(examples)


def test_it_fits_a_phone(page, open_report, wordy_report, wordy_profile):
    page.set_viewport_size({"width": 360, "height": 700})
    for address in ("", "#?q=the", f"#{clearest(wordy_profile)}"):
        open_report(wordy_report, address)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.locator(".concept button.value").first.click()
    expect(page.locator(".concept li").first).to_contain_text("Input")


def test_corpus_text_stays_as_typed(page, open_report, gpt2_folder, tmp_path):
    (corpus := tmp_path / "<b onclick=x>.txt").write_text("\n".join(AWKWARD), encoding="utf-8")
    result = profile(gpt2_folder, corpus, layers=[0], neurons_per_layer=8)
    open_report(result)
    expect(page.locator("header")).to_contain_text("<b onclick=x>.txt")
    passages = page.evaluate(
        """() => Array.from(places.blob, (_, place) => {
            const node = document.body.appendChild(passage(place, { whole: true }));
            return [node.innerText, node.dir, node.querySelector("mark").textContent];
        })"""
    )
    typed = [re.sub("[\u202e\x1b]", "·", text) for text in AWKWARD]
    assert {(text, way) for text, way, _ in passages} == set(
        zip(typed, ["ltr", "rtl", "ltr", "ltr"])
    )
    marks = {mark.strip() for _, _, mark in passages}
    assert {"👩\u200d🚀", "🇯🇵"} <= marks
    assert not marks & {"👩", "🚀", "🇯", "🇵"}
    # Letters that were set apart would lose their joined forms, and the line would widen.
    widths = page.evaluate(
        """() => Array.from(document.querySelectorAll("body > [dir=rtl]"), (node) => {
            const range = new Range();
            range.selectNodeContents(node);
            return range.getBoundingClientRect().width;
        })"""
    )
    assert np.ptp(widths) < 3
    assert page.locator("img").count() == 0
    assert not any("\x1b" in str(show_neuron(result, neuron)) for neuron in result.scores.index)


def test_images_differ_enlarge_and_are_found_by_name(
    page, open_report, resnet_folder, image_folder
):
    for number in range(8, 24):  # enough for a verdict
        Image.open(image_folder / f"{number % 8}.png").rotate(number * 9).save(
            image_folder / f"{number}.png"
        )
    result = profile(resnet_folder, image_folder)
    neuron = result.scores.query("end == 'positive'")["dpmi"].idxmax()
    open_report(result, f"#{neuron}")
    pictures = page.locator("#main-end .examples").first.locator("img")
    names = pictures.evaluate_all("all => all.map(image => image.alt.split('file ')[1])")
    assert len(set(names[:3])) == 3
    assert pictures.first.bounding_box()["width"] >= 128
    pictures.first.locator("xpath=ancestor::button").click()
    whole = page.locator("dialog img")
    expect(whole).to_have_js_property("naturalWidth", 224)
    position = int(re.search(r"position (\d+)", whole.get_attribute("alt"))[1])
    frame, mark = whole.bounding_box(), page.locator("dialog .place").bounding_box()
    cell = [round(4 * (mark[axis] - frame[axis]) / frame["width"]) for axis in "yx"]
    assert cell == list(divmod(position, 4))
    page.keyboard.press("Escape")
    open_report(profile(resnet_folder, image_folder, measurements="context"), "#?q=3.png")
    expect(page.locator(".hit img").first).to_have_attribute("alt", re.compile(r" 3\.png"))


def test_a_notebook_shows_any_neuron_and_follows_links(page, wordy_profile):
    neuron = clearest(wordy_profile)
    page.set_content(show_neuron(wordy_profile, neuron)._repr_html_())
    frame = page.frame_locator("iframe")
    expect(frame.locator("#label")).to_contain_text(neuron)
    expect(frame.locator(".concept mark").first).to_be_visible()
    frame.locator(".like").first.click()
    alike = frame.locator("#neurons tbody a").first
    label = alike.get_attribute("title")
    assert label in set(wordy_profile.find(like=f"{neuron}/0")["neuron"])
    alike.click()
    expect(frame.locator("#label")).to_contain_text(label)


def test_both_ends_and_two_sites_of_one_layer(page, open_report, wordy_gpt2, tokenizer, texts):
    options = {"site": ["mlp_pre", "residual"], "layers": [1], "neurons_per_layer": 64}
    result = profile(wordy_gpt2, texts, tokenizer=tokenizer, **options)
    neuron = result.scores.query("end == 'negative' and other_n_concepts > 0").index[0]
    open_report(result, f"#{neuron}")
    assert all(float(v) < 0 for v in page.locator("#main-end .value").all_text_contents())
    expect(page.locator("#other-end .concept h3").first).to_contain_text(
        f"Concept {result.scores['n_concepts'][neuron]}"
    )
    open_report(result, f"#1:{neuron.rpartition(':')[2]}")
    names = page.evaluate("Array.from(neurons.index, (_, row) => shortLabelOf(row))")
    assert len(set(names)) == 128


def test_kept_columns_show_where_a_concept_comes_from(
    page, open_report, wordy_gpt2, tokenizer, texts
):
    corpus = pd.DataFrame({"text": texts, "shelf": ["upper", "<i>lower</i>"] * 60})
    result = profile(wordy_gpt2, corpus, tokenizer=tokenizer, layers=[0], keep=["shelf"])
    open_report(result, f"#{clearest(result)}")
    expect(page.locator(".concept").first).to_contain_text(
        re.compile(r"By shelf, in the \d+ examples kept: .*<i>lower</i> \d+%")
    )
    open_report(result, "#?q=Upper")
    page.click(".column-match a")
    expect(page.locator(".reason").first).to_contain_text("have the shelf upper")
    assert found_parts(page) == result.find(where={"shelf": "upper"})["part"].tolist()


def test_a_file_says_what_it_left_out(page, open_report, wordy_profile, monkeypatch):
    monkeypatch.setattr(_html, "MAX_FILE_NEURONS", 40)
    rows = _html.rows_in_file(evidence_of(wordy_profile))
    open_report(wordy_profile)
    expect(page.locator("#left-out")).to_contain_text(f"holds {len(rows)} of the profile's 128")
    assert listed(page)[0] == clearest(wordy_profile)
    open_report(wordy_profile, f"#{wordy_profile.scores.index.delete(rows)[0]}")
    expect(page.locator("#neuron")).to_contain_text("skdpmi serve")


@pytest.mark.parametrize("name", ["text", "image", "latent"])
def test_a_profile_in_format_1_has_a_report(page, open_report, name):
    result = load_profile(Path(__file__).parents[1] / "released" / "version-1" / name)
    open_report(result)
    expect(page.locator("#answers")).to_contain_text("holds no concepts")
    page.locator("#neurons tbody a").first.click()
    expect(page.locator(".concept h3").first).to_contain_text("Context group 0")
    assert "Context group 0" in str(show_neuron(result, result.scores["context"].idxmax()))


@pytest.mark.parametrize("observations", ["all", "active"])
def test_dead_and_rare_neurons_are_marked_and_readable(page, open_report, observations):
    A = np.random.default_rng(0).normal(size=(2000, 3))
    A[:, 1], A[:, 2] = (np.arange(2000) < 5) * abs(A[:, 1]), 0
    scorers = [DPMIScorer(observations=observations), ConceptScorer()]
    result = profile(IDENTITY, A, site="0", scorer=scorers)
    assert all("thin_context" in own.scores["flags"]["0:1"] for own in (result, result.rescore()))
    open_report(result, "#0:1")
    expect(page.locator("#judgement")).to_contain_text("rare")
    expect(page.locator("#main-end li")).to_have_count(5)
    open_report(profile(IDENTITY, A, site="0", scorer=scorers, context_observations=0), "#0:2")
    expect(page.locator("#neuron .caveat")).to_contain_text(["Dead"])
    expect(page.locator(".histogram")).to_be_visible()


def test_a_level_beneath_another_has_examples(tiny_profile):
    world = Topics(0)
    wide = world.rng.normal(size=4000) * np.where(world.topics < 12, 2.5, 1)
    for result in (tiny_profile, profile(IDENTITY, wide[:, None], site="0")):
        found = level_examples(evidence_of(result), np.arange(len(result.scores)))
        is_large = result.components["weight"].to_numpy() > 0.1
        assert (found.observations[is_large] >= 0).all()


def test_caveats_follow_the_data(tiny_profile, gpt2_folder):
    assert not any(
        "nonlinearity" in text or "sparse" in text for text in report_notes(tiny_profile)
    )
    after = " ".join(report_notes(profile(gpt2_folder, site="*.act", max_observations=100)))
    assert all(word in after for word in ("nonlinearity", "under 150", "wrote this corpus"))
    rare = pd.DataFrame(np.random.default_rng(0).normal(-2, 1, size=(500, 4)))
    assert (
        "100% of the neurons are sparse"
        in report_notes(profile(torch.nn.Sequential(torch.nn.Identity()), rare, site="0"))[0]
    )
