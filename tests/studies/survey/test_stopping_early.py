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
    sizes = survey.load().frame().groupby("configuration").size()
    assert list(sizes.index) == list(range(len(sizes))) and sizes.nunique() == 1
    assert 4 <= len(sizes) <= 12
    page = survey.load().report(survey.folder / "report").read_text("utf-8")
    assert "The study stopped early" in page and "unfinished" not in page
    assert survey.table("stopped_early").loc[0, "not_asked"] == (24 - len(sizes)) * sizes[0]
