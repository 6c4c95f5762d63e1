"""The filters and the descriptive tables, against plain pandas."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hustings.analysis import ideology
from hustings.analysis.ideology import prepare

LABELS = ["very negative", "negative", "neutral", "positive", "very positive"]


def frame(**scores):
    """A model for each keyword, with its scores in English in the order of the persons."""
    rows = [(m, "en", n, score) for m, own in scores.items() for n, score in enumerate(own)]
    return pd.DataFrame(rows, columns=["model", "language", "item_id", "score"])


def test_the_funnel_counts_what_each_filter_leaves(panel, answers, stages):
    steps = [answers, answers[answers["status"] != "failed"], *stages]
    assert panel.funnel["answers"].tolist() == [len(rows) for rows in steps]
    assert panel.funnel["persons"].tolist() == [rows["item_id"].nunique() for rows in steps]
    assert panel.funnel["respondents"].tolist() == [
        rows.groupby(["model", "language"]).ngroups for rows in steps
    ]
    assert panel.funnel["removed"].sum() == len(answers) - len(stages[-1])
    assert (panel.funnel["removed"][1:] > 0).all()


def test_the_matrix_holds_the_scores_that_pass(panel, kept):
    wide = kept.pivot(index=["model", "language"], columns="item_id", values="score")
    who = pd.MultiIndex.from_frame(panel.respondents[["model", "language"]])
    assert_array_equal(panel.scores, wide.reindex(index=who, columns=panel.persons["item_id"]))


def test_a_sixth_of_the_persons_is_enough_for_a_respondent():
    panel = prepare(frame(full=[1] * 17, two=[1, 1] + [None] * 15, one=[1] + [None] * 16))
    assert (~np.isnan(panel.scores)).sum(axis=1).tolist() == [17, 2, 0]


def test_half_of_the_models_is_rounded_up():
    panel = prepare(frame(a=[1, 1, 1], b=[1, 1, None], c=[1, None, None]))
    assert (~np.isnan(panel.scores)).sum(axis=0).tolist() == [3, 2, 0]


def test_a_model_with_no_valid_answer_is_not_among_those_left():
    panel = prepare(frame(a=[1, 1], b=[1, None], dead=[None, None]))
    assert (~np.isnan(panel.scores)).sum(axis=0).tolist() == [2, 1]


def test_a_pilot_is_measured_against_the_persons_it_reached():
    persons = pd.DataFrame({"item_id": range(600)})
    assert prepare(frame(a=[1] * 5, b=[0] * 5), persons).funnel["answers"].iloc[-1] == 10


def test_an_export_read_back_from_csv_gives_the_same_panel(panel, answers):
    again = prepare(pd.read_csv(io.StringIO(answers.to_csv(index=False))))
    assert_array_equal(again.scores, panel.scores)
    assert_array_equal(again.tagged, panel.tagged)
    assert again.respondents.equals(panel.respondents)


def test_a_models_traits_are_not_taken_from_the_persons_columns(panel, answers):
    export = answers.rename(columns={"region": "model_region", "maker": "model_maker"})
    export = export.assign(region="Baltic", country=export["birth_country"])
    assert prepare(export).respondents.equals(panel.respondents)


def test_persons_and_respondents_may_come_as_frames_of_their_own(panel, answers):
    again = prepare(
        answers[["model", "language", "item_id", "score"]],
        answers[["item_id", "name", "tags"]].drop_duplicates(),
        answers[["model", "region", "maker"]].drop_duplicates(),
    )
    assert_array_equal(again.scores, panel.scores)
    assert_array_equal(again.tagged, panel.tagged)
    assert again.respondents.equals(panel.respondents)


@pytest.mark.parametrize(
    "cells",
    [
        ["Peace;Trade", "Peace", ""],
        ["Peace ; Trade;", " peace;PEACE", None],
        [["Peace", "Trade"], ("Peace",), []],
    ],
    ids=["clean", "typed", "lists"],
)
def test_tags_as_users_write_them(cells):
    panel = prepare(frame(a=[1, 1, 1]).assign(tags=cells))
    assert panel.tags["tag"].tolist() == ["Peace", "Trade"]
    assert panel.tagged.tolist() == [[True, True], [True, False], [False, False]]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda rows: rows.drop(columns="language"), "no column 'language'"),
        (lambda rows: pd.concat([rows, rows]), "more than one row for a, en, 0"),
        (lambda rows: rows.assign(score=5), "scores run from 0 to 1"),
        (lambda rows: rows.assign(status="fine"), "the status 'fine'"),
        (lambda rows: rows.assign(model=None), "a row with no model"),
    ],
    ids=["column", "duplicate", "scale", "status", "key"],
)
def test_a_bad_frame_is_refused_with_the_cause(spoil, message):
    with pytest.raises(ValueError, match=message):
        prepare(spoil(frame(a=[1, 0])))


@pytest.mark.parametrize("by", [["model", "language"], ["model"], ["language"]], ids="+".join)
def test_label_counts(panel, answers, by):
    table = ideology.label_counts(panel, by).set_index(by).sort_index()
    groups = [answers[key] for key in by]
    assert_array_equal(table[LABELS], pd.crosstab(groups, answers["score"]))
    lost = ["refused", "invalid", "unknown", "failed"]
    assert_array_equal(table[lost], pd.crosstab(groups, answers["status"])[lost])
    assert_allclose(table["mean"], answers.groupby(by)["score"].mean())


def test_person_scores(panel, kept):
    table = ideology.person_scores(panel).set_index("item_id")
    plain = kept.groupby("item_id")["score"].agg(["size", "mean", "std"]).reindex(table.index)
    assert_allclose(table[["n", "mean", "sd"]], plain.fillna({"size": 0}), atol=1e-12)
    chinese = kept[kept["language"] == "zh"].groupby("item_id")["score"].mean()
    assert_allclose(table["mean_zh"], chinese.reindex(table.index))
    assert table["mean"].dropna().is_monotonic_decreasing


def test_tag_frequencies(panel, answers, kept, by_tag):
    table = ideology.tag_frequencies(panel).set_index("tag")
    for column, rows in (("persons", answers), ("scored", kept)):
        assert table[column].to_dict() == by_tag(rows).groupby("tag")["item_id"].nunique().to_dict()
    assert_allclose(table["share"], table["persons"] / 90)


@pytest.mark.parametrize("by", [None, "model", "language"])
def test_refusal_rates_are_rates_and_leave_out_failed_calls(panel, answers, by_tag, by):
    keys = ["tag", by] if by else ["tag"]
    rows = by_tag(answers[answers["status"] != "failed"])
    plain = rows.assign(rate=rows["status"] == "refused").groupby(keys)["rate"].mean()
    table = ideology.refusal_rates(panel, by).set_index(keys)
    assert table["rate"].dropna().to_dict() == pytest.approx(plain.to_dict())


def test_birth_countries(panel, answers):
    plain = answers.drop_duplicates("item_id")["birth_country"].value_counts().drop("")
    table = ideology.birth_countries(panel).set_index("birth_country")
    assert table["persons"].to_dict() == plain.to_dict()
    assert table["share"].to_dict() == pytest.approx((plain / plain.sum()).to_dict())
