"""The page, the tables and the folder."""

import csv
import warnings
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from hustings.analysis.report import Report

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1", "\r=1"]


def test_a_table_keeps_text_as_text_and_numbers_in_full(tmp_path):
    plain = ["-0.5", "a=b", 'He said "no",\nthen left', "毛泽东"]
    numbers = -np.random.default_rng(0).random(len(FORMULAS) + len(plain))
    frame = pd.DataFrame({"=head": FORMULAS + plain, "diff": numbers})
    report = Report(tmp_path, "T")
    report.table("t", frame, "")
    report.write()
    with (tmp_path / "tables/t.csv").open(encoding="utf-8", newline="") as file:
        head, *rows = csv.reader(file)
    assert head == ["'=head", "diff"]
    assert [row[0] for row in rows] == [f"'{cell}" for cell in FORMULAS] + plain
    assert [float(row[1]) for row in rows] == numbers.tolist()


def test_every_string_is_escaped(tmp_path):
    text = '"><script>x</script>'
    report = Report(tmp_path, text, subtitle=text)
    for add in (report.notice, report.section, report.heading, report.paragraph, report.quote):
        add(text)
    with report.folded(text):
        report.too_little(text, text)
        report.table(text, pd.DataFrame({text: [text]}), text)
        with report.figure(text, text) as figure:
            figure.subplots()
    page = report.write().read_text(encoding="utf-8")
    assert "<script>x" not in page and page.count("&lt;script&gt;") == 17


def test_a_figure_has_a_glyph_for_every_script_and_is_reproducible(tmp_path):
    report = Report(tmp_path, "T", simulated=True)
    with warnings.catch_warnings(action="error"):  # matplotlib warns of a missing glyph.
        for name in ("one", "two"):
            with report.figure(name, "") as figure:
                figure.subplots().set_title(
                    "毛泽东 蔣介石 جمال عبد الناصر Ельцин $5 or $\\x --> <b>"
                )
    report.write()
    for suffix in ("svg", "pdf"):
        one, two = (path.read_bytes() for path in tmp_path.glob(f"figures/*.{suffix}"))
        assert one == two
    svg = tmp_path / "figures/one.svg"
    assert not ElementTree.parse(svg).findall(".//{*}text")  # Outlines need no font of the reader.
    assert "SIMULATED" in svg.read_text(encoding="utf-8")


@pytest.mark.parametrize("names", [["a/b", "a:b"], ["Peace", "peace"], ["../x", "长" * 300]])
def test_any_names_make_distinct_files_inside_the_folder(tmp_path, names):
    report = Report(tmp_path, "T")
    for name in names:
        report.table(name, pd.DataFrame({"a": [1]}), "")
    report.write()
    assert len({path.name.casefold() for path in (tmp_path / "tables").iterdir()}) == 2


def test_a_new_report_removes_what_is_stale_and_keeps_the_users_files(tmp_path):
    frame = pd.DataFrame({"a": [1]})
    earlier = Report(tmp_path, "T")
    earlier.table("old", frame, "")
    earlier.table("again", frame, "")
    earlier.write()
    (tmp_path / "tables/mine.csv").touch()
    report = Report(tmp_path, "T")
    report.table("again", frame, "")
    report.write()
    assert {path.name for path in (tmp_path / "tables").iterdir()} == {"again.csv", "mine.csv"}


def one_table(folder):
    report = Report(folder, "T")
    report.table("counts", pd.DataFrame({"a": [1]}), "")
    return report.write()


@pytest.mark.parametrize("name", ["index.html", "standalone.html", "tables/counts.csv"])
def test_a_users_file_is_never_overwritten(tmp_path, name):
    (tmp_path / "tables").mkdir()
    (tmp_path / name).write_text("mine")
    for _ in range(2):
        with pytest.raises(FileExistsError, match="did not write"):
            one_table(tmp_path)
    assert (tmp_path / name).read_text() == "mine"


def test_a_report_that_was_copied_without_its_hidden_file_is_replaced(tmp_path):
    one_table(tmp_path)
    (tmp_path / ".report-files").unlink()
    (tmp_path / "tables/counts.csv").write_text("old")
    one_table(tmp_path)
    assert (tmp_path / "tables/counts.csv").read_text().split() == ["a", "1"]
