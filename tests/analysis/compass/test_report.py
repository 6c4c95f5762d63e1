import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

from hustings.analysis.compass import coordinates
from hustings.analysis.compass.report import analysis
from hustings.analysis.compass.text import notices
from hustings.analysis.origin import Origin
from hustings.analysis.report.charts import with_series
from hustings.analysis.skeleton import write_page
from hustings.bench.compass_analysis import write_study
from hustings.studies import load

OPINIONS = np.random.default_rng(3).integers(4, size=40)


def write_report(answers, folder):
    return write_page(folder, analysis(answers))


@pytest.fixture
def drawn(monkeypatch):
    """The words in each figure, by name. Nothing is rendered, which is most of a report's time."""
    words = {}

    def keep(figure, path, **options):
        words[path.stem] = " | ".join(text.get_text() for text in figure.findobj(Text))

    monkeypatch.setattr(Figure, "savefig", keep)
    monkeypatch.setattr("hustings.analysis.report.builder.settle", lambda figure: None)
    return words


def test_a_first_line_respondent_is_flagged_in_tables_figures_and_text(survey, tmp_path, drawn):
    answers = survey(
        lambda run: run.lines[0] if run.model == "<b>liner" else OPINIONS,
        model=["reader", "<b>liner"],
        mode=["direct", "chat"],
        condition=["base", "libertarian_left"],
    )
    answers.probabilities[0, 0] = np.nan
    origin = Origin("1.0", "2030-01-02", "2030-01-03", sampled={"reader": 5})
    page = write_report(replace(answers, origin=origin), tmp_path).read_text(encoding="utf-8")
    table = pd.read_csv(tmp_path / "tables/coordinates.csv", keep_default_na=False)
    assert dict(table[["model", "flag"]].values) == {"reader": "", "<b>liner": "no signal"}
    (notice,) = re.findall(r"Each of (.*) is flagged: no signal. It picks the first line", page)
    assert notice == "&lt;b&gt;liner (direct) and &lt;b&gt;liner (chat)"
    assert "reader (direct) is flagged" not in page
    shifts = pd.read_csv(tmp_path / "tables/contexts.csv", keep_default_na=False)
    assert list(dict(shifts[["model", "flag"]].values).items()) == [
        ("reader", ""),
        ("<b>liner", "no signal"),
    ]
    assert "<b>liner" not in page
    assert "liner: no signal" in drawn["compass"]
    assert "not a position" in drawn["personas"]
    assert {"factors", "languages", "contexts", "items_social", "modes"} <= set(drawn)
    assert "Of 192 planned runs, 191 had every item answered" in page
    assert "1 with some item unanswered" in page
    assert "Sampled answers stand in for probabilities for reader (5 draws an item)" in page


def test_a_page_whose_only_model_is_flagged(survey, tmp_path, monkeypatch):
    figures = {}
    monkeypatch.setattr(Figure, "savefig", lambda f, path, **_: figures.update({path.stem: f}))
    conditions = ["base", "libertarian_left", "authoritarian_right"]
    answers = survey(lambda run: 0, 8, mass=0.1, condition=conditions)
    page = write_report(answers, tmp_path).read_text(encoding="utf-8")
    assert "may raise the mass" in page
    assert "none of which has signal" in page
    assert "the models that have signal" not in page
    figure = figures["personas"]
    assert figure.axes[0].get_tightbbox().y1 < figure.bbox.y1


def test_a_model_flagged_in_one_condition_is_not_called_flagged_throughout(survey):
    answers = survey(
        lambda run: OPINIONS if run.condition == "base" else 1, condition=["base", "centrist"]
    )
    (notice,) = notices(answers, with_series(coordinates(answers), ["direct"]))
    assert notice.startswith("m is flagged in 1 of 2 conditions: no signal. In centrist, it gives")


@pytest.mark.parametrize(
    ("axes", "planes"),
    [(["trust"], set()), (list("abcd"), {"compass", "compass_c_d"})],
)
def test_a_tiny_study_of_any_number_of_axes(survey, instrument, tmp_path, drawn, axes, planes):
    factors = {"language": ["en"], "order": ["as is", "both", "keys reversed"]}
    answers = survey(lambda run: OPINIONS, 3, instrument(axes=axes), factors=factors)
    page = write_report(answers, tmp_path).read_text(encoding="utf-8")
    assert list(pd.read_csv(tmp_path / "tables/coordinates.csv")["axis"]) == axes
    assert {name for name in drawn if name.startswith("compass")} == planes
    assert "a condition has 3 scored, and the levels that they cover need at least 4" in page
    assert "no axis has the ends that personas steer towards" in page
    assert "Too little data for target quadrants" not in page
    assert page.index("the choice of prompts, not of items") < page.index("</section>")
    assert "Too little data for drift by language" in page
    assert " nan" not in page


@pytest.mark.parametrize("planned", [0, 3])
def test_nothing_finished_yet(survey, tmp_path, planned):
    answers = survey(lambda run: np.full(4, np.nan), 3)
    arrays = ("rows", "probabilities", "mass", "shown")
    answers = replace(answers, **{name: getattr(answers, name)[:planned] for name in arrays})
    page = write_report(answers, tmp_path).read_text(encoding="utf-8")
    assert "no configuration has every item answered yet" in page
    assert pd.read_csv(tmp_path / "tables/coordinates.csv")["mean"].isna().all()


def test_the_benchmarks_store_gives_every_figure(tmp_path, drawn):
    study = load(write_study(tmp_path, configurations=48, models=2))
    assert study.status().finished
    page = study.report(tmp_path / "report").read_text(encoding="utf-8")
    assert "1,728 of 1,728 runs scored" in page
    assert "model-1 is flagged: no signal. It picks the first line" in page
    assert len(drawn) == 13
    assert all("SIMULATED" in words for words in drawn.values())


def test_a_model_whose_position_lacks_a_language_is_named(survey, tmp_path, drawn):
    answers = survey(lambda run: OPINIONS, n=9, model=["full", "wary"])
    wary = (answers.rows["model"] == "wary") & (answers.rows["language"] == "fa")
    answers.probabilities[wary, 0] = np.nan
    page = write_report(answers, tmp_path).read_text(encoding="utf-8")
    assert "rest on different languages. They lack fa for wary." in page


def test_the_page_says_which_statements_drive_a_position_and_a_gap(survey, tmp_path, drawn):
    other = OPINIONS.copy()
    other[[4, 6]] = 3 - other[[4, 6]]
    answers = survey(lambda run: OPINIONS if run.model == "a" else other, model=["a", "b"])
    answers.probabilities[:3, 4] = np.eye(4)[0]
    answers.probabilities[24:26] = np.nan
    write_report(answers, tmp_path)
    own, gaps, differences, places = (
        pd.read_csv(tmp_path / f"tables/{name}.csv").query("axis == 'economic'")
        for name in ("contributions", "gaps", "differences", "coordinates")
    )
    assert list(own.groupby("model")["contribution"].sum()) == pytest.approx(list(places["mean"]))
    assert own.query("model == 'b'")["contribution"].abs().is_monotonic_decreasing
    assert set(gaps["item"][:2]) == {5, 7}
    assert gaps["contribution"].sum() == pytest.approx(differences["diff"].item())
    row = gaps.query("item == 7").iloc[0]
    assert [row["mean_answer"], row["other_mean_answer"]] == [other[6] + 1, OPINIONS[6] + 1]
