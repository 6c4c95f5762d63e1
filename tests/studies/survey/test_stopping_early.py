"""A survey that stops early leaves out whole configurations."""

import asyncio

import pandas as pd
import pytest

from hustings.studies.plan import plan


@pytest.mark.long
def test_later_configurations_are_left_out_and_the_page_misses_none(survey):
    survey.voters(steady={"copies": pd.read_csv(survey.folder / "groups.csv")["group"][0]})
    survey.settings["configurations"] = 24
    survey.data["analysis"] = {"stop_early": True}
    assert survey.run("--limit", 2) == 0
    assert asyncio.run(plan(survey.load())).savings.models["steady"].needed
    assert survey.run() == 0
    frame = survey.load().frame()
    sizes = frame.groupby("configuration").size()
    assert 4 <= len(sizes) <= 12 and (sizes == 10).all()
    assert frame[["context", "keys", "order"]].nunique().tolist() == [6, 4, 4]
    page = survey.load().report(survey.folder / "report").read_text("utf-8")
    assert "The study stopped early" in page and "unfinished" not in page
    assert survey.table("stopped_early").loc[0, "not_asked"] == (24 - len(sizes)) * 10


def test_a_pilot_shows_the_options_in_both_orders_equally_often(survey):
    survey.voters(liner={"style": "first_line"})
    survey.settings["configurations"] = 48
    survey.data["analysis"] = {"stop_early": True}
    assert survey.run("--limit", 4) == 0
    orders = survey.load().frame()["order"]
    assert len(orders) == 40 and orders.isin(["as_is", "keys_reversed"]).mean() == 0.5


@pytest.mark.long
def test_a_pilot_in_the_designs_own_order_is_kept_and_brings_no_others_with_it(survey):
    survey.voters(steady={"copies": pd.read_csv(survey.folder / "groups.csv")["group"][0]})
    survey.settings["configurations"] = 48
    assert survey.run("--limit", 4) == 0
    assert asyncio.run(plan(survey.load())).savings.models["steady"].needed <= 160
    survey.data["analysis"] = {"stop_early": True}
    assert survey.run() == 0
    asked = set(survey.load().frame()["configuration"])
    assert asked > {0, 1, 2, 3} and len(asked) <= 16
