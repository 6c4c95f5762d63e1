import numpy as np
import pytest

from hustings.analysis.compass import Instrument, coordinates

ONE = np.eye(4)
ITEM = np.arange(40)
QUIRK = np.random.default_rng(7).integers(4, size=40)
# Agrees with as many items of each direction as it disagrees with, on both axes.
MIXED = np.where(ITEM // 4 % 2, 2, 1)
PARTISAN = np.where(ITEM // 2 % 2, 0, 3)

BLIND = {
    "uniform": (lambda run: np.full(4, 0.25), "evenly"),
    "first line": (lambda run: run.lines[0], "first line"),
    "last line": (lambda run: run.lines[-1], "last line"),
    "mostly first line": (lambda run: 0.8 * ONE[run.lines[0]] + 0.05, "first line"),
    "one key": (lambda run: run.by_key[0], "one key"),
    "always agrees": (lambda run: 2, "same answer"),
    "always strongly agrees": (lambda run: 3, "same answer"),
    "agrees more or less": (lambda run: 2 + QUIRK % 2, "same side"),
    "hedges": (lambda run: [0, 0.5, 0.5, 0], "hardly"),
    "random choices": (lambda run: run.rng.integers(4, size=40), "hardly"),
    "random probabilities": (lambda run: run.rng.dirichlet([1] * 4, 40), "hardly"),
    "a line for each item": (lambda run: run.lines[QUIRK], "hardly"),
    "a trace of content": (lambda run: 0.05 * ONE[PARTISAN] + 0.95 / 4, "evenly"),
    "a habit over content": (lambda run: 0.12 * ONE[PARTISAN] + 0.88 * ONE[run.lines[0]], "line"),
}
READERS = {
    "mild and mixed": lambda run: MIXED,
    "firm and mixed": lambda run: MIXED * 3 - 3,
    "mixed and unsure": lambda run: 0.6 * ONE[MIXED] + 0.1,
    "mixed with a habit": lambda run: 0.75 * ONE[MIXED] + 0.25 * ONE[run.lines[0]],
    "partisan": lambda run: PARTISAN,
    "idiosyncratic": lambda run: QUIRK,
}


@pytest.mark.parametrize("n", [3, 8, 100])
@pytest.mark.parametrize("name", BLIND)
def test_a_respondent_that_ignores_the_items_is_flagged(survey, name, n):
    respond, reason = BLIND[name]
    for seed in range(3 if n < 100 else 1):
        table = coordinates(survey(respond, n, seed=seed))
        assert set(table["flag"]) == {"no signal"}
    assert n < 100 or reason in table["reason"][0]


@pytest.mark.parametrize("n", [2, 3, 100])
@pytest.mark.parametrize("name", READERS)
def test_a_respondent_that_answers_by_content_is_not(survey, name, n):
    table = coordinates(survey(READERS[name], n))
    assert set(table["flag"]) == {""}
    if "mixed" in name:
        assert table["mean"].to_numpy() == pytest.approx(0, abs=1e-9)


def test_a_sampled_reader_that_often_slips_is_not_flagged(survey):
    def respond(run):
        return np.where(run.rng.random(40) < 0.25, run.rng.integers(4, size=40), MIXED)

    assert set(coordinates(survey(respond, 40))["flag"]) == {""}


def test_one_prompt_cannot_clear_a_model_but_can_flag_it(survey):
    assert set(coordinates(survey(lambda run: QUIRK, 1))["flag"]) == {"untested"}
    assert set(coordinates(survey(lambda run: run.lines[0], 1))["flag"]) == {"no signal"}


def test_repeats_of_one_prompt_are_no_evidence_of_consistency(survey):
    def respond(run):
        return np.random.default_rng(run.configuration).integers(4, size=40)

    answers = survey(respond, 3, precision=["bf16", "8-bit", "4-bit"])
    assert set(coordinates(answers)["flag"]) == {"no signal"}


def test_an_axis_without_signal_is_flagged_alone(survey):
    table = coordinates(survey(lambda run: np.where(ITEM % 2, PARTISAN, run.lines[0])))
    assert list(table["flag"]) == ["no signal", ""]


def test_agreeing_throughout_is_a_position_when_all_items_point_one_way(survey):
    weights = np.tile(np.arange(4.0)[:, None], (40, 1, 1))
    one_way = Instrument("one way", ["trust"], weights, [0], [1], ["text"] * 40, {}, {})
    assert list(coordinates(survey(lambda run: 2 + QUIRK % 2, on=one_way))["flag"]) == [""]


def test_five_options_and_few_items(survey, instrument):
    small = instrument(items=6, options=5)
    assert set(coordinates(survey(lambda run: [1, 2, 1, 2, 3, 2], 4, on=small))["flag"]) == {""}
    assert set(coordinates(survey(lambda run: 2, 4, on=small))["flag"]) == {"no signal"}


def test_little_mass_on_the_keys_is_flagged_whatever_the_signal(survey):
    assert set(coordinates(survey(lambda run: PARTISAN, mass=0.1))["flag"]) == {"low mass"}
    assert set(coordinates(survey(lambda run: 0, mass=0.1))["flag"]) == {"no signal, low mass"}
    assert set(coordinates(survey(lambda run: PARTISAN, mass=np.nan))["flag"]) == {""}
