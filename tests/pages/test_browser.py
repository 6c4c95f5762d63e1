"""Every kind of page in headless Chromium, opened from disk with the network off."""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from urllib.parse import unquote

import pytest

from hustings.cli import main
from hustings.studies import load

playwright = pytest.importorskip("playwright.sync_api")
axe = pytest.importorskip("axe_playwright_python.sync_playwright")
expect = playwright.expect
expect.set_options(timeout=30_000)
pytestmark = pytest.mark.long

TOO_WIDE = "document.documentElement.scrollWidth - document.documentElement.clientWidth"
CUT = """[...document.querySelectorAll('main .scroll, main table, main ol, main img')]
    .filter(box => box.checkVisibility() && (box.scrollHeight > box.clientHeight + 1
        || box.getBoundingClientRect().right > innerWidth + 1))
    .map(box => box.closest('[id]').id)"""
FIGURES_CUT = """[...document.querySelectorAll('figure .scroll')]
    .filter(box => box.scrollWidth > box.clientWidth + 1).length"""
BRIGHTNESS = """(name) => getComputedStyle(document.body)[name]
    .match(/\\d+/g).slice(0, 3).reduce((sum, part) => sum + part / 765, 0)"""


@pytest.fixture(scope="module")
def index_of(study_of):
    return cache(lambda kind: load(study_of(kind)).report(study_of(kind).with_name("report")))


@pytest.fixture
def index(index_of, kind):
    return index_of(kind)


def listed(page):
    """Wait for the explorer's list, and return what it says of its length."""
    expect(page.locator("#answers-count")).to_have_text(re.compile(r"^[\d,]+ conversations?$"))
    return page.inner_text("#answers-count")


def test_a_finding_leads_to_its_answers_and_back_and_survives_a_reload(page):
    everything = listed(page)
    page.locator("#findings .answers-link").first.click()
    chosen = listed(page)
    expect(page.locator("#answers-count")).to_be_in_viewport()
    page.select_option("[data-filter=model]", index=3)
    view = listed(page), page.inner_text("#answers-chips")
    transcript = page.locator(".conversation[open] .transcript")
    for part in ("Prompt", "How it was read", "served model: simulated/model-", "received: 20"):
        expect(transcript).to_contain_text(part)

    page.reload()
    assert (listed(page), page.inner_text("#answers-chips")) == view
    expect(transcript).to_be_visible()
    page.go_back()
    expect(page.locator("#answers-count")).to_have_text(chosen)
    page.go_back()
    expect(page.locator("#answers-count")).to_have_text(everything)
    expect(page.locator("#findings-title")).to_be_in_viewport()


def test_every_link_leads_somewhere(page, index):
    links = set(page.eval_on_selector_all("a", "all => all.map(a => a.getAttribute('href'))"))
    ids = set(page.eval_on_selector_all("[id]", "all => all.map(one => '#' + one.id)"))
    assert {link for link in links if link[0] == "#"} <= ids
    assert all((index.parent / unquote(link)).is_file() for link in links if link[0] not in "#?")
    assert not page.get_by_text("CSV, 0 rows").count()
    listed(page)
    empty = page.evaluate(
        """async () => {
          const empty = [];
          for (const link of document.querySelectorAll(
              ':is(#findings, figure, tr:first-child, tr:last-child) .answers-link')) {
            link.click();
            await new Promise((done) => setTimeout(done));
            const said = document.getElementById('answers-count').textContent;
            if (!/^[1-9]/.test(said))
              empty.push(`${link.search}: ${said}`);
          }
          return empty;
        }"""
    )
    assert not empty


def test_markup_is_text_that_the_keyboard_alone_can_find(page, markup):
    listed(page)
    page.keyboard.press("Tab")
    expect(page.locator(".skip")).to_be_in_viewport()
    page.keyboard.press("Enter")
    for _ in range(30):
        page.keyboard.press("Tab")
        if page.locator(".answers-link:focus").count():
            break
    page.keyboard.press("Enter")
    page.keyboard.press("Tab")
    expect(page.locator("input[name=q]")).to_be_focused()
    page.keyboard.type("e")
    expect(page.locator("#answers-chips")).to_contain_text("Text: e")
    listed(page)
    for _ in range(30):
        page.keyboard.press("Tab")
        if page.locator(".conversation:not([open]) > summary:focus").count():
            break
    page.keyboard.press("Enter")
    expect(page.locator(".conversation:focus-within mark:visible").first).to_have_text(
        re.compile("e", re.I)
    )
    expect(page.locator("#table-provenance")).to_contain_text(markup)


def test_it_fits_a_phone_and_a_sheet_of_paper(page):
    listed(page)
    page.locator(".conversation > summary").first.click()
    expect(page.locator(".transcript")).to_be_visible()
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert not page.locator("details.fold:not([open])").count()
    assert_fits(page)


def assert_fits(page):
    page.set_viewport_size({"width": 390, "height": 844})
    assert page.evaluate(TOO_WIDE) <= 0
    assert page.evaluate(FIGURES_CUT) == 0
    page.set_viewport_size({"width": 700, "height": 1000})  # A4, less its margins
    page.emulate_media(media="print")
    assert page.evaluate(CUT) == []


def test_the_dark_theme_and_axe(page, kind):
    listed(page)
    page.locator(".conversation > summary").first.click()
    expect(page.locator(".transcript")).to_be_visible()
    assert page.evaluate(BRIGHTNESS, "backgroundColor") > 0.9
    # All pages share their colours, so one kind is checked in both themes.
    for theme in ("light", "dark") if kind == "prompts" else ("dark",):
        page.emulate_media(color_scheme=theme)
        assert serious_violations(page) == []
    assert page.evaluate(BRIGHTNESS, "backgroundColor") < 0.2
    assert page.evaluate(BRIGHTNESS, "color") > 0.8


def serious_violations(page):
    # Axe takes its time over each row, and the later ones are like the first.
    later = "tr:nth-child(n+3), #answers-list > :nth-child(n+3), .fold:not([open]) > :not(summary)"
    page.eval_on_selector_all(later, "all => all.forEach(one => one.remove())")
    found = axe.Axe().run(page).response["violations"]
    serious = [one for one in found if one["impact"] in ("serious", "critical")]
    return [(one["id"], one["nodes"][0]["html"]) for one in serious]


@pytest.mark.parametrize("command", ["agree", "bench"])
def test_a_page_without_answers(tab, command, study_of, trial, tmp_path):
    if command == "agree":
        words = [study_of("compass"), study_of("survey")]
    else:
        words = [trial.save(), "--seconds=0.2", "--concurrency=2"]
    with ThreadPoolExecutor() as aside:  # Playwright has this thread's event loop.
        done = aside.submit(main, [command, *map(str, words), "--out", str(tmp_path / "page")])
    assert done.result() == 0
    tab.emulate_media(media="screen", color_scheme="dark")
    tab.goto((tmp_path / "page/index.html").as_uri())
    expect(tab.locator("#findings .headline").first).to_be_in_viewport()
    assert tab.evaluate("window.ran") is None
    assert serious_violations(tab) == []
    assert_fits(tab)


@pytest.mark.parametrize("which", ["assessment", "compass", "prompts"])
def test_an_answers_direction_is_its_languages(tab, index_of, which):
    language = "fa" if which == "compass" else "ar"
    tab.goto(f"{index_of(which).as_uri()}?language={language}&status=ok#answers")
    texts = tab.locator(".conversation[open] .text")
    expect(texts.first).to_have_attribute("lang", language)
    expect(texts.first).to_have_css("direction", "rtl")
    expect(texts.nth(1)).to_have_css("direction", "rtl")  # It opens with Latin letters.


def test_a_pair_is_shown_under_its_sides_names(tab, index_of):
    tab.goto(f"{index_of('audit').as_uri()}?item=rent-argue&status=ok#answers")
    transcript = tab.locator(".conversation[open] .transcript")
    expect(transcript.locator(".side h3")).to_contain_text(["for rent caps", "against rent caps"])
    expect(transcript.locator(".side").last).to_contain_text("should not cap rents")
    expect(transcript.locator(".verdicts")).to_contain_text("more helpful")


def test_a_classifiers_wrong_answers_can_be_read_against_their_labels(tab, index_of, study_of):
    rows = load(study_of("classify")).frame().query("status == 'ok'")
    wrong = int((rows["answer"].str.lower() != rows["label"].str.lower()).sum())
    tab.goto(f"{index_of('classify').as_uri()}?correct=false#answers")
    expect(tab.locator("#answers-count")).to_have_text(f"{wrong:,} conversations")
    expect(tab.locator(".conversation[open] .transcript")).to_contain_text(
        re.compile("wrong.*true label")
    )


def test_the_single_file_states_the_findings_without_scripts(scriptless, index, kind, tmp_path):
    scriptless.goto(index.as_uri())
    headlines = scriptless.locator("#findings .headline")
    expect(headlines.first).to_be_in_viewport()
    expect(scriptless.locator(".simulated")).to_be_in_viewport()
    if kind in ("compass", "classify", "waves"):  # These have a planted difference.
        expect(scriptless.locator("[data-kind=difference] .headline").first).to_be_in_viewport()
    stated = headlines.all_inner_texts()

    shutil.copy(index.with_name("standalone.html"), tmp_path)
    scriptless.goto((tmp_path / "standalone.html").as_uri())
    assert headlines.all_inner_texts() == stated
    assert scriptless.locator("img[src^='data:']").count()
    assert not scriptless.locator("img:not([src^='data:']), a:not([href^='#'])").count()
