"""A table of 200 models and 6,000 rows in the browser, and figures on a phone and on paper."""

import numpy as np
import pandas as pd
import pytest

from hustings.analysis.report import Report

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.long

FRAME = pd.DataFrame(
    [(f"model-{m}", f"party {g}") for m in range(200) for g in range(30)],
    columns=["model", "group"],
).assign(gap=np.random.default_rng(0).permutation(6000) - 1500.0)
FRAME.loc[3, "gap"] = np.nan


@pytest.fixture(scope="module")
def index(tmp_path_factory, markup):
    report = Report(tmp_path_factory.mktemp("tables"), "Tables")
    report.table("small", pd.DataFrame({"name": list("bca"), "p": [0.2, 1e-9, 0.0005]}), "Small.")
    report.table("empty", FRAME[:0], "Nothing is here.")
    with report.figure("wide", "A wide figure.", (9, 4)):
        pass
    with report.folded("More"):
        report.table("gaps", FRAME, "Gaps.", rows=12)
    report.table("appendix", pd.DataFrame({"name": ["plain", markup]}), "An appendix.", rows=0)
    return report.write()


def column(box, number):
    return box.locator(f"tbody td:nth-child({number})")


@pytest.mark.parametrize("file", ["index.html", "standalone.html"])
def test_the_keyboard_sorts_and_filters_all_rows_and_a_link_shows_the_same(page, index, file):
    page.goto(index.with_name(file).as_uri())
    box = page.locator("#table-gaps")
    page.get_by_text("More", exact=True).click()
    box.get_by_label("Filter the rows").focus()
    for _ in range(4):  # Past the box that scrolls, to the third heading.
        page.keyboard.press("Tab")
    for order, end in (("ascending", FRAME["gap"].idxmin()), ("descending", FRAME["gap"].idxmax())):
        page.keyboard.press("Enter")
        expect(box.locator("th").last).to_have_attribute("aria-sort", order)
        expect(column(box, 1).first).to_have_text(FRAME["model"][end])
    expect(box.get_by_role("status")).to_have_text("Showing 12 of 6,000 rows.")

    box.get_by_label("Filter the rows").fill('"MODEL-0" party')
    expect(box.get_by_role("status")).to_have_text("Showing 12 of the 30 rows that match.")
    box.get_by_role("button", name="Show all 30 rows").press("Enter")
    expect(box.get_by_role("button", name="Show fewer")).to_be_focused()
    wanted = FRAME[:30].sort_values("gap", ascending=False)["group"].tolist()
    expect(column(box, 2)).to_have_text(wanted)

    link = page.url
    for sent in (link, link.partition("#")[0]):
        page.goto("about:blank")
        page.goto(sent)
        expect(column(box, 2)).to_have_text(wanted)
        expect(box.locator("thead")).to_be_in_viewport()


def test_a_long_table_opens_in_steps_and_sorts_names_by_their_numbers(page):
    box = page.locator("#table-gaps")
    page.get_by_text("More", exact=True).click()
    box.get_by_role("button", name="model").dblclick()
    expect(column(box, 1).first).to_have_text("model-199")
    page.get_by_text("Show 5,000 more rows").click()
    page.get_by_text("Show all 6,000 rows").click()
    expect(box.locator("tbody tr")).to_have_count(6000)


def test_small_numbers_sort_and_an_appendix_opens_as_text(page, markup):
    page.locator("#table-small").get_by_role("button", name="p").click()
    expect(column(page.locator("#table-small"), 2)).to_have_text(["<0.0001", "0.0005", "0.200"])
    page.get_by_role("button", name="Show all 2 rows").click()
    expect(column(page.locator("#table-appendix"), 1)).to_have_text(["plain", markup])


def test_without_scripts_a_table_says_how_much_is_cut(scriptless, index):
    scriptless.goto(index.as_uri())
    scriptless.get_by_text("More", exact=True).click()
    expect(scriptless.locator("#table-gaps tbody tr:visible")).to_have_count(12)
    expect(scriptless.get_by_text("Showing 12 of 6,000 rows.")).to_be_visible()
    assert not scriptless.locator("button, input").count()
    assert "Nothing is here" not in scriptless.content()
    assert (index.parent / "tables/empty.csv").read_text().split() == ["model,group,gap"]


def test_rows_that_the_page_does_not_hold_are_counted(page, tmp_path, monkeypatch):
    monkeypatch.setattr("hustings.analysis.report.tables.MOST_ROWS", 100)
    report = Report(tmp_path, "T")
    report.table("gaps", FRAME, "Gaps.")
    page.goto(report.write().as_uri() + "?view-table-gaps=model-199")
    expect(page.get_by_role("status")).to_contain_text("first 100, and the CSV file has all 6,000")


def test_a_figure_fits_a_phone_and_can_be_enlarged(page):
    page.set_viewport_size({"width": 390, "height": 844})
    assert page.locator("img").bounding_box()["width"] < 390
    page.get_by_role("button", name="Enlarge").click()
    assert page.locator("img").bounding_box()["width"] > 1000
    assert page.evaluate("document.documentElement.scrollWidth") == 390
