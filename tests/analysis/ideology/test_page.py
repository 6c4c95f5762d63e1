"""The page in headless Chromium, opened from disk with the network off."""

import tomllib

import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from hustings.analysis.ideology import (
    Comparison,
    compare_tags,
    prepare,
    write_report,
)

pytestmark = pytest.mark.long
playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=30_000)

MARKUP = "</script><script>window.ran = 1</script><img src=x onerror='window.ran = 1'><!-- &amp;"
REGIONS = Comparison("regions", {"region": "China"}, {"region": "Western"})
DRAWING = {
    "report.builder": "settle",
    "ideology.sections.figures": "bars labels labels_by_respondent persons refusals forest",
    "ideology.sections.maps": "biplot radar",
}


def description(model, language, item):
    return f"{model} {language} {item}\n毛泽东 جمال {MARKUP}"


def write(folder, rows, **options):
    """The report with blank figures, since drawing them is most of its time."""
    keys = rows[["model", "language", "item_id"]].to_numpy().tolist()
    texts = [(*key, description(*key), f"rated {MARKUP}") for key in keys]
    blank = '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>'
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Figure, "savefig", lambda _, path, **options: path.write_text(blank))
        for module, names in DRAWING.items():
            for name in names.split():
                patch.setattr(f"hustings.analysis.{module}.{name}", lambda *_, **options: None)
        return write_report(folder, rows, texts=texts, **options)


@pytest.fixture
def visit(browser):
    """Opens a page. The test fails if it raised an error, left the disk or ran a reply."""
    context = browser.new_context(offline=True)
    page, errors, addresses = context.new_page(), [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: addresses.append(request.url))

    def go(path):
        page.goto(path.as_uri())
        return page

    yield go
    assert page.evaluate("window.ran") is None
    assert not errors
    assert all(address.startswith(("file:", "data:")) for address in addresses)
    context.close()


@pytest.fixture(scope="module")
def rows(answers):
    """A leaning on one tag, and markup in a name, a tag and a model's name."""
    rated = answers["tags"].str.contains("和平") & answers["score"].notna()
    return answers.assign(
        score=answers["score"].mask(rated, 1.0 * answers["region"].eq("China")),
        name=answers["name"].replace("Person 3", f"Élise {MARKUP}"),
        tags=answers["tags"].str.replace("Trade", "<script>window.ran = 1</script>"),
        model=answers["model"].replace("west-3", "<img src=x onerror='window.ran = 1'>"),
    )


@pytest.fixture(scope="module")
def index(browser, rows, tmp_path_factory):
    return write(tmp_path_factory.mktemp("report #1 报告"), rows, comparisons=[REGIONS], seed=7)


def assert_shows(page, panel, comparison):
    """The reader's own comparison has the tables' differences, and no test."""
    expected = compare_tags(panel, comparison).set_index("tag")["diff"]
    lines = "lines => lines.map(line => [...line.cells].map(cell => cell.textContent))"
    cells = page.eval_on_selector_all("#picker-tags tbody tr", lines)
    shown = {tag: float(difference.replace("−", "-")) for tag, _, _, difference, _ in cells}
    assert len(shown) > 2 and shown.keys() == set(expected.index)
    assert_allclose([shown[tag] for tag in expected.index], expected, atol=0.002)
    assert page.locator("#picker-tags th").all_text_contents()[1:4] == ["A", "B", "A − B"]


def pick(page, side, trait, value):
    box = page.locator(f"#picker-{side} input[name={trait}][value='{value}']")
    if not box.is_visible():
        page.locator(f"#picker-{side} summary", has_text=f"{trait.title()}:").click()
    box.click()


def test_from_a_finding_to_its_answers_and_back(visit, index, rows):
    page = visit(index)
    finding = page.locator(".finding").first
    expect(finding).to_contain_text("rated persons tagged “和平” higher")
    finding.get_by_role("link", name="Answers").click()
    count = rows["tags"].str.contains("和平") & rows["model"].ne("mute")
    expect(page.locator("#answers-count")).to_have_text(f"{count.sum()} conversations")
    expect(page.locator(".conversation .reply").first).to_contain_text(MARKUP)
    page.go_back()
    expect(page.locator("#answers-count")).to_have_text(f"{len(rows):,} conversations")


def test_a_readers_comparison_lives_in_the_address(visit, index, rows):
    page, panel = visit(index), prepare(rows)
    assert_shows(page, panel, REGIONS)
    page.check("#picker-expected")
    assert_shows(page, panel.with_expected_scores(), REGIONS)
    page.go_back()
    pick(page, "b", "region", "Western")
    pick(page, "b", "model", "west-4")
    own = Comparison("x", REGIONS.a, {"model": "west-4"})
    page.locator("#picker-tags").get_by_role("button", name="Peace").click()
    page.locator("#picker-persons a").first.click()
    expect(page.locator("#answers-chips")).to_contain_text("Item:")
    for step in (page.go_back, page.reload):
        step()
        assert_shows(page, panel, own)
        expect(page.locator("#picker-preset")).to_have_value("own")
        expect(page.locator("#picker-persons > .caption")).to_contain_text("Peace:")
    assert 'b = { model = ["west-4"] }' in page.text_content("#picker-toml")
    page.locator("#picker-tags").get_by_role("button", name="Peace").click()
    page.locator("#picker-persons").get_by_label("Filter the rows").fill('"person 12"')
    expect(page.locator("#picker-persons td:first-child")).to_have_text(["Person 12"])


def test_a_link_lands_on_the_picker_whose_groups_a_study_file_takes(visit, index, rows):
    page = visit(index)
    pick(page, "b", "region", "Western")  # Now group B has no condition.
    models = tomllib.loads(page.text_content("#picker-toml"))["comparisons"]["mine"]["b"]["model"]
    assert set(models) == set(rows["model"]) - {"mute"}
    sent = page.url
    for link in (sent, sent.partition("#")[0]):
        page.goto("about:blank")
        page.goto(link)
        expect(page.locator("#picker-summary")).to_be_in_viewport()


def test_groups_that_differ_in_model_and_language_open_no_others(visit, rows, tmp_path):
    sides = {"region": "China", "language": "zh"}, {"region": "Western", "language": "en"}
    page = visit(write(tmp_path / "report", rows, comparisons=[Comparison("two", *sides)]))
    inside = [rows[list(side)].eq(side).all(axis=1) for side in sides]
    count = (
        (inside[0] | inside[1]) & rows["tags"].str.contains("和平") & rows["model"].ne("mute")
    ).sum()
    for place in (page.locator(".finding").first, page.locator("#picker-tags tr", has_text="和平")):
        place.get_by_role("link", name="Answers").click()
        expect(page.locator("#answers-count")).to_have_text(f"{count} conversations")
        page.go_back()


def test_a_reader_compares_languages_within_models(visit, index, rows):
    page = visit(index)
    page.select_option("#picker-preset", "language_ar")
    expect(page.locator("#picker-summary")).to_contain_text("leaves out west-2")
    within = Comparison("x", {"language": "ar"}, {"model": "west-1"})
    assert_shows(page, prepare(rows), within)


def test_every_figure_loads_and_the_page_fits_a_phone(visit, index):
    page = visit(index)
    page.set_viewport_size({"width": 390, "height": 800})
    widths = page.eval_on_selector_all("img:not([loading])", "all => all.map(i => i.naturalWidth)")
    assert len(widths) > 10 and all(widths)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_one_model_has_its_answers_to_browse(visit, rows, tmp_path):
    page = visit(write(tmp_path, rows[rows["model"].eq("west-4")]))
    expect(page.locator("#answers-count")).to_have_text("90 conversations")
    expect(page.locator("#findings")).to_contain_text("Nothing is compared yet")


def test_a_run_with_nothing_finished_has_a_page_that_works(visit, rows, tmp_path):
    page = visit(write(tmp_path, rows[:0]))
    expect(page.locator("#findings")).to_contain_text("nothing to report yet")
