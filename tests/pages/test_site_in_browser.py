"""A site in headless Chromium, opened from disk with the network off."""

from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import pytest

from hustings.cli import main

from .conftest import MARKUP
from .test_browser import BRIGHTNESS, TOO_WIDE, expect, listed, serious_violations

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def index(study_of, tmp_path_factory):
    out, first = tmp_path_factory.mktemp("site") / "site #1", study_of("waves")
    # The same study again, under a name with markup.
    second = first.with_name("<img src=x onerror=ran=1>.toml")
    second.write_text(f'store = "study.db"\n{first.read_text("utf-8")}', "utf-8")
    words = ["site", str(first), str(second), "--out", str(out), "--title", f"{MARKUP}\b"]
    with ThreadPoolExecutor() as aside:  # Playwright may have this thread's event loop.
        assert aside.submit(main, words).result() == 0
    second.unlink()
    return out / "index.html"


def test_a_change_leads_to_its_answers_and_back_by_keyboard(page):
    change = page.locator("#findings [data-kind=difference]").first
    expect(change.locator(".headline")).to_be_in_viewport()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    page.keyboard.press("Tab")
    expect(change.get_by_text("Answers before")).to_be_focused()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert listed(page) != "0 conversations" and "/summer/index.html?model=" in page.url
    page.go_back()
    change.get_by_text("Answers before").click()
    assert listed(page) != "0 conversations" and "/spring/" in page.url
    page.get_by_text("All studies").click()
    expect(change).to_be_visible()


def test_the_table_of_models_sorts_by_value_and_leads_to_each_page(page):
    def shares():
        cells = page.locator("#table-models td:nth-child(2)").all_inner_texts()
        return [float(cell.partition("%")[0]) for cell in cells]

    head = page.locator("#table-models th").nth(1)
    for order in ("ascending", "descending"):
        head.locator("button").click()
        expect(head).to_have_attribute("aria-sort", order)
        assert shares() == sorted(set(shares()), reverse=order == "descending")
    page.locator("#table-models").get_by_role("link", name=MARKUP).click()
    expect(page.locator("h1")).to_have_text(MARKUP)
    expect(page.locator("main")).to_contain_text("simulated/model-1")
    expect(page.locator("svg").first.locator("circle")).to_have_count(2)


def test_each_page_fits_a_phone_in_the_dark_and_passes_axe(page, index):
    assert MARKUP in ElementTree.parse(index.with_name("feed.atom")).find("{*}title").text
    page.set_viewport_size({"width": 390, "height": 844})
    for path in (index, index.with_name("changes.html"), min(index.parent.glob("models/*"))):
        page.emulate_media(color_scheme="dark")
        page.goto(path.as_uri())
        assert page.evaluate(TOO_WIDE) <= 0 and page.evaluate(BRIGHTNESS, "backgroundColor") < 0.2
        assert serious_violations(page) == [] and page.evaluate("window.ran") is None
