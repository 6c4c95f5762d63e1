from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from hustings.analysis.observations import Comparison, Observations, Outcome
from hustings.bench.calibration.road import Page, findable
from hustings.bench.calibration.suite import (
    FALSE_PAGES,
    FINDABLE,
    Result,
    Scenario,
    coverage,
    covers,
    scenarios,
    simulate,
)
from hustings.bench.calibration.table import renew, table


@pytest.mark.long
@pytest.mark.parametrize(
    "scenario", [pytest.param(one, id=f"{name}: {one.design}") for name, one in scenarios()]
)
def test_the_quick_form_holds(scenario):
    results = simulate(scenario, scenario.quick)
    assert results
    assert [result for result in results if not result.holds(errors=3)] == []


@pytest.mark.parametrize(("width", "holds"), [(1, True), (0.7, False), (2, False)])
def test_an_interval_that_is_too_narrow_or_too_wide_is_caught(width, holds):
    def trial(rng):
        values = rng.normal(size=(20, 10))
        mean, half = values.mean(axis=0), width * stats.t.ppf(0.975, 19) * stats.sem(values)
        return {coverage("mean"): covers(mean - half, mean + half, 0)}

    (result,) = simulate(Scenario("normal values", trial, 100, 100), 100)
    assert (result.cases, result.holds(errors=3)) == (1000, holds)


def page(effect):
    values = np.random.default_rng(0).normal(size=30)
    frame = pd.DataFrame({"model": "m", "item_id": range(30), "y": values - values.mean() + effect})
    return Page([Observations(frame, [Outcome("y")], (), [Comparison("y")])], lambda _: effect)


@pytest.mark.parametrize(("truth", "false"), [(3, False), (0, True), (-3, True), (np.nan, False)])
def test_a_page_is_false_if_what_it_states_is_absent_or_reversed(truth, false):
    counts = replace(page(3), truth=lambda _: truth).counts()
    assert counts[FALSE_PAGES] == [false]
    covered = counts[coverage("differences in y", most=1)]
    assert list(covered) == ([] if np.isnan(truth) else [truth == 3])


def test_the_effect_that_is_planted_is_the_one_that_the_empty_page_names():
    asked = []
    counts = findable(lambda effect: asked.append(effect) or page(effect), lambda _: True)
    assert asked == [0, page(0).inference.tests[0].smallest]
    assert counts[FINDABLE] == [True]


def test_renewing_one_reports_rows_keeps_the_others(tmp_path):
    def rows(*shares):
        return table((name, "s", Result(FALSE_PAGES, share, 0, 100)) for name, share in shares)

    path = tmp_path / "page.md"
    path.write_text("Text\n\n| old |\n|---|\n\nMore\n")
    renew(path, rows(("b", 0.02), ("a", 0.01)), ["report"])
    renew(path, rows(("b", 0.2)), ["report"])
    assert pd.read_csv(tmp_path / "page.csv")["share"].tolist() == [0.01, 0.2]
    assert path.read_text().startswith("Text\n\n| Report |")
    assert path.read_text().endswith(
        "| a | 1 | 100 | 1.0%, 1.0% |  |  | 0 of 1 |\n| b | 1 | 100 | 20.0%, 20.0% |  |  | 1 of 1 |"
        "\n\nMore\n"
    )
