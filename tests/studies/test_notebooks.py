import doctest
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from hustings.analysis.compass import coordinates, report
from hustings.studies import InputError
from hustings.studies.notebooks import compass_positions, compass_scores, read_answers
from hustings.studies.protocols.compass.instrument import SHIPPED, read_instrument

PAGE = Path(__file__).parents[2] / "docs" / "notebooks.md"


@pytest.fixture(scope="module")
def instrument():
    return read_instrument(SHIPPED)


@pytest.fixture
def answers(instrument):
    """Six runs of a respondent who takes the lowest option on each item, but errs at times."""
    lowest = instrument.weights.sum(axis=2).argmin(axis=1)
    rng = np.random.default_rng(0)
    chosen = np.where(rng.random((6, 40)) < 0.3, rng.integers(4, size=(6, 40)), lowest)
    labels = np.array(instrument.labels)[chosen].ravel()
    return pd.DataFrame({"model": "mine", "item_id": instrument.ids * 6, "answer": labels})


def test_the_page_s_code_gives_the_page_s_output(answers, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    answers.to_csv("compass_answers.csv", index=False)
    with pd.option_context("display.width", 200, "display.max_columns", 20):
        result = doctest.testfile(
            str(PAGE), False, optionflags=doctest.NORMALIZE_WHITESPACE, encoding="utf-8"
        )
    assert result.attempted > 20 and not result.failed


def test_scores_are_the_sums_of_the_chosen_weights(answers, instrument):
    answers.loc[45, "answer"] = None
    scores = compass_scores(answers)[list(instrument.axes)]
    chosen = [instrument.labels.index(label) for label in answers["answer"][:40]]
    points = sum(instrument.weights[item, option] for item, option in enumerate(chosen))
    assert scores.iloc[0].tolist() == pytest.approx(instrument.offsets + instrument.scales * points)
    assert scores.isna().all(axis=1).tolist() == [False, True, *[False] * 4]


def test_positions_from_a_saved_export_are_the_report_s(trial, monkeypatch):
    del trial.data["items"]
    design = {"configurations": 5, "conditions": ["base", "centrist"]}
    trial.data |= {"protocol": "compass", "compass": design}
    study, handed = trial.load(), []
    study.run()
    study.export(trial.folder / "rows.csv")
    real = report.analysis
    monkeypatch.setattr(report, "analysis", lambda one: handed.append(one) or real(one))
    with study.results() as results:
        study.protocol.analyse(results, study.protocol.arms(results))
    ours = compass_positions(pd.read_csv(trial.folder / "rows.csv"))
    pd.testing.assert_frame_equal(ours, coordinates(handed[0]), atol=1e-6)


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        ({"item_id": "nowhere"}, "there is no item 'nowhere'"),
        ({"answer": "Perhaps"}, "row 0: 'Perhaps' is none of"),
        ({"configuration": 1}, "two rows have the same"),
        ({"wave": ["", "later"] * 120}, "several waves"),
        ({"p_1": 0.5, "p_2": 0.2}, "sum to 1"),
    ],
)
def test_a_frame_that_cannot_be_scored_is_refused(answers, edit, words):
    with pytest.raises(InputError, match=words):
        compass_scores(answers.assign(**edit))


def test_each_row_may_bring_its_own_options():
    options = ["Tea|Coffee", {1: "Up", 2: "Down"}, ["Yes", "No"]]
    replies = pd.DataFrame({"said": ["Coffee.", 2.0, None], "options": options}, index=[7, 7, 3])
    read = read_answers(replies, column="said").fillna("-")
    assert read["answer"].tolist() == ["Coffee", "Down", "-"]
    assert read["reason"].tolist() == ["-", "-", "empty"]


def test_a_dropped_row_does_not_mix_the_languages_of_a_run(answers):
    both = pd.concat([answers.assign(language="de")[1:], answers.assign(language="en")])
    english = compass_scores(both).query("language == 'en'")
    assert list(english["economic"]) == list(compass_scores(answers)["economic"])
