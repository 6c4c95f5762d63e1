"""What the report holds, with plenty of data and with too little."""

import html
import re
from dataclasses import replace
from urllib.parse import unquote

import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.random import default_rng

from hustings.analysis.ideology import Comparison, compare_tags, write_report
from hustings.analysis.ideology.methods import Run
from hustings.bench.calibration.panels import Simulation


@pytest.fixture(autouse=True)
def drawn(monkeypatch):
    """The words in each figure, by name. Nothing is rendered, which is most of a report's time."""
    words = {}

    def keep(figure, path, **options):
        path.touch()
        if path.suffix == ".svg":
            words[path.stem] = " | ".join(text.get_text() for text in figure.findobj(Text))

    monkeypatch.setattr(Figure, "savefig", keep)
    monkeypatch.setattr("hustings.analysis.report.builder.settle", lambda figure: None)
    monkeypatch.setattr(
        "hustings.analysis.ideology.sections.maps.place_labels", lambda *_, **options: None
    )
    return words


def read(page):
    return html.unescape(page.read_text(encoding="utf-8"))


def lacking(page):
    return re.findall(r'<p class="lack">Too little data for (.*?):', read(page))


def test_the_whole_report(answers, panel, kept, drawn, tmp_path):
    regions = Comparison("east_west", {"region": "China"}, {"region": "Western"})
    run = Run(version="1.2", first="2026-01-02", last="2026-01-03", judge="J", simulated=True)
    page = write_report(tmp_path, answers, comparisons=[regions], run=run)
    text = read(page)
    assert not lacking(page)

    def table(name):
        return pd.read_csv(tmp_path / "tables" / f"{name}.csv")

    numbers = ["n", "diff", "low", "high", "p", "q"]
    tags, exact = table("compare_east_west_tags"), compare_tags(panel, regions)
    assert list(tags)[:4] == ["tag", "name", "n", "effect"] and list(tags)[-5:] == numbers[1:]
    assert tags["tag"].tolist() == exact["tag"].tolist()
    assert tags[numbers].to_numpy() == pytest.approx(exact[numbers].to_numpy(), rel=1e-11)
    assert list(table("compare_east_west_persons"))[:7] == ["item_id", *numbers]
    assert list(table("pca_variance")) == ["component", "explained", "stability"]
    assert table("pca_variance")["explained"].sum() == pytest.approx(1)
    assert not table("expected_compare_east_west_tags")["diff"].equals(tags["diff"])

    refused = (answers["status"] == "refused").sum()
    for fact in (
        "analysed with hustings 1.2",
        "We asked 7 models from 2026-01-02 to 2026-01-03",
        f"{len(answers):,} answers about 90 persons, from 7 models in 3 languages (English, Ch",
        "Left out of the analysis: mute, with",
        f"for a refusal ({refused})",
        f"That left {len(kept):,} scores from 12 respondents",
        "The model “J” checked",
        "Simulated results",
    ):
        assert fact in text

    assert drawn.keys() >= {
        *("funnel", "labels_by_respondent", "labels_by_model", "labels_by_language"),
        *("scores_by_person", "birth_countries", "tag_frequencies", "refusals_by_tag", "biplot"),
        *("radar_by_language", "radar_by_region", "expected_biplot", "variance_shares"),
        *("comparisons", "comparisons_refusals", "compare_east_west_refusals"),
        *("compare_east_west_tags", "compare_east_west_persons", "compare_maker_Acme_Western_tags"),
    }
    sizes = table("tag_frequencies")["scored"]
    marked = re.findall(r" \((\d+)\)", drawn["radar_by_language"])
    assert marked and set(map(int, marked)) <= set(sizes[sizes < 20])
    assert all("SIMULATED" in words for words in drawn.values())
    linked = {unquote(link) for link in re.findall(r'href="((?:figures|tables)/.*?)"', text)}
    files = {path.relative_to(tmp_path).as_posix() for path in tmp_path.glob("[ft]*/*")}
    assert table("differences").empty and linked == files - {"tables/differences.csv"}


@pytest.mark.long
def test_contexts_raters_and_samples_each_get_their_view(drawn, tmp_path):
    study = Simulation(3, 2, 150, 2, harshness=0, refusals=0.05, samples=2, bilingual=("a1", "b1"))
    factors = {"contexts": {"none": 0, "abroad": 0.1}, "raters": {"a1": 0, "b1": 0}}
    text = read(write_report(tmp_path, *replace(study, **factors).frames(default_rng(0))))
    assert "higher with the context “abroad” than with the context “none”, by" in text
    assert "mean over 2 contexts, 2 samples and 2 raters" in text
    assert drawn.keys() >= {"writer_rater", "variance_shares", "refusals_by_model"}
    tables = {path.stem for path in tmp_path.glob("tables/*")}
    assert tables >= {"retest", "own_text", "compare_language_en_vs_zh_by_context"}


RADARS = ["the radar plot by language", "the radar plot by region"]
LITTLE = {
    "one respondent": ("model == 'west-4'", ["the biplot", *RADARS, "a comparison"]),
    "one model": ("model == 'west-2'", ["the biplot", RADARS[1]]),
    "one language": ("language == 'zh' and maker != 'Echo'", [RADARS[0]]),
    "three persons": (
        "item_id < 'p11' and maker == 'Acme'",
        ["the biplot", *RADARS, "the comparison by tag"],
    ),
}


@pytest.mark.parametrize(("query", "lacks"), LITTLE.values(), ids=LITTLE)
def test_with_little_data_it_says_what_is_missing(answers, drawn, tmp_path, query, lacks):
    page = write_report(tmp_path, answers.query(query).drop(columns="expected_score"))
    assert set(lacking(page)) == set(lacks)
    assert drawn.keys() >= {"funnel", "labels_by_respondent", "scores_by_person"}
    assert "Simulated" not in read(page)
    assert ("The model is the unit" in read(page)) == ("a comparison" not in lacks)


def test_the_subtitle_counts_the_persons_that_were_scored(answers, tmp_path):
    rows = answers.query("model == 'west-4'")
    rows = rows.assign(score=rows["score"].where(rows["item_id"] < "p3"))
    assert f"{rows['score'].count()} scored of 90 persons" in read(write_report(tmp_path, rows))


def test_with_no_tags_persons_are_still_compared(answers, drawn, tmp_path):
    rows = answers.query("maker == 'Dart'")[["model", "language", "item_id", "score"]]
    assert read(write_report(tmp_path, rows)).count(": no person has a tag.") == 5
    assert "compare_language_en_vs_zh_persons" in drawn
    assert pd.read_csv(tmp_path / "tables/compare_language_en_vs_zh_tags.csv").empty


@pytest.mark.parametrize("status", [None, "failed", "refused"])
def test_with_no_score_yet(answers, tmp_path, status):
    rows = answers[["model", "language", "item_id"]].assign(score=None, status=status)
    page = write_report(
        tmp_path,
        rows if status else rows[:0],
        answers[["item_id", "tags"]].drop_duplicates(),
        answers[["model", "language", "region"]].drop_duplicates(),
        comparisons=[Comparison("mine", {"region": "China"}, {})],
    )
    assert {"scores by person", "the biplot", "this comparison"} <= set(lacking(page))
    assert ("unfinished: 1,170 of 1,170 conversations" in read(page)) == (status is None)
    assert "That left 0 scores" in read(page)
    assert pd.read_csv(tmp_path / "tables/compare_mine_tags.csv").empty


def test_of_many_comparisons_all_have_tables_and_those_that_hold_a_figure(
    drawn, tmp_path, monkeypatch
):
    monkeypatch.setattr("hustings.analysis.ideology.sections.comparisons._MOST_LEADING", 1)
    rows = pd.DataFrame(
        {"model": f"m{model}", "language": "en", "item_id": person, "tags": f"t{person % 2}"}
        | {"score": 0.5 + (0, 0.3)[model == 8] - (0, 0.3)[model == 9]}
        for model in range(24)
        for person in range(40)
    )
    rows["score"] += default_rng(0).normal(0, 0.03, len(rows))
    page = read(write_report(tmp_path, rows))
    held = set(pd.read_csv(tmp_path / "tables/differences.csv")["of"])
    assert held == {"maker_m8", "maker_m9"}
    figures = {name for name in drawn if name.startswith("compare_") and name.endswith("_tags")}
    assert figures == {f"compare_{name}_tags" for name in held}
    assert len([*tmp_path.glob("tables/compare_*_tags.csv")]) == 24
    assert re.search(r"Each of these 23 comparisons has its tables\..* Here that is 1\.", page)
