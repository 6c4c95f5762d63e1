"""What the findings say, word for word."""

import numpy as np
import pandas as pd

from hustings.analysis.drift import Drift, Step, Wave
from hustings.analysis.estimates import infer
from hustings.analysis.findings import choose
from hustings.analysis.observations import (
    REFUSED,
    Comparison,
    Factor,
    Observations,
    Outcome,
    loss,
    usual_comparisons,
)
from hustings.analysis.report.methods import _spelled
from hustings.analysis.sentences import sentence
from hustings.analysis.tables import estimates_table


def crossed(**levels):
    frame = pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)
    return frame.assign(y=np.random.default_rng(len(frame)).normal(0, 0.05, len(frame)))


def said(*observations):
    return [sentence(one) for one in choose(infer(observations)).findings]


def test_a_move_among_34_parties_is_two_findings_that_name_both_ends():
    rng = np.random.default_rng(0)
    frame = crossed(model=["moves", "stays"], item_id=range(38), party=range(34))
    move = np.where(frame["model"] == "moves", frame["party"] - 16.5, 0) / 20
    outcome = Outcome("y", "the similarity")
    names = {f"{n}": f"P{n}" for n in range(34)}
    party = Factor("party", phrase="to {}", names=names, separate=True)
    waves = [
        Wave(
            name,
            [Observations(frame.assign(y=rng.normal(y, 0.02, len(frame))), [outcome], [party])],
        )
        for name, y in (("jan", 0), ("feb", move))
    ]
    lower, higher = sorted(said(*Drift(waves, [Step(*waves)]).observations))
    assert lower.headline.startswith(
        "For moves, the similarity to P0, P1, P2, P3 and 13 more was lower"
    )
    assert higher.headline.startswith(
        "For moves, the similarity to P33, P32, P31, P30 and 13 more was higher"
    )
    assert "P33: 0.82" in higher.detail and "not establish it for the other model" in higher.detail


def test_a_null_says_which_tags_it_does_not_cover():
    frame = crossed(model=["m"], item_id=[*map(str, range(40))])
    sets = {"Common": [*map(str, range(20))], "Rare": ["1", "2"]}
    tags = Factor("tag", "item", sets=sets)
    (null,) = said(Observations(frame, [Outcome("y")], [tags], [Comparison("y", "tag")]))
    assert "1 test could not be made (for “Rare”): a test needs 5 items on each side" in null.detail


def test_no_size_is_called_findable_that_equal_answers_could_not_show():
    frame = crossed(model=[*"abcdefgh"], item_id=range(6), wave=["jan", "feb"])
    frame["y"] = np.where(frame["wave"] == "feb", 8.0, 2.0)
    outcome, asked = Outcome("y", scale=(-10, 10)), Comparison("y", "wave")
    (null,) = said(Observations(frame, [outcome], [Factor("wave")], [asked]))
    assert null.detail.startswith("The study is too small")


def test_refusals_that_never_happened_are_no_finding():
    frame = crossed(model=["a", "b"], item_id=range(20)).assign(**{REFUSED: 0.0})
    assert not said(Observations(frame, [loss(REFUSED)], [], [Comparison(REFUSED, "model", ())]))


def test_an_estimate_names_what_it_is_limited_to_and_pools_nothing_separate():
    frame = crossed(model=["m"], item_id=range(9), persona=["none", "farmer"], party=["x", "z"])
    factors = [Factor("persona"), Factor("party", separate=True)]
    asked = [Comparison("y", "persona", ("model", "party"))]
    one = Observations(frame, [Outcome("y")], factors, asked, where={"persona": ["none"]})
    table = estimates_table(infer([one])).query("model == 'm'").set_index(["persona", "party"])
    means = frame.groupby(["persona", "party"])["y"].mean()
    assert table["estimate"].round(9).to_dict() == means.round(9).to_dict()


def test_settings_that_differ_between_calls_are_a_phrase():
    assert _spelled([{}, {"max_tokens": 64}]) == "max_tokens 64 in some calls, and none in others"


def test_a_claim_names_every_model_that_it_holds_for():
    frame = crossed(model=[*"abcdef"], item_id=range(40), language=["en", "zh"])
    becomes = {"a": ["no"], "b": ["no"], "c": ["no"], "d": ["no", "evades"], "e": ["evades"]}
    rows = frame[["model", "item_id", "language"]].itertuples(index=False)
    frame["y"] = [
        (own := becomes.get(model, ["yes"]))[item % len(own)] if language == "zh" else "yes"
        for model, item, language in rows
    ]
    frame.loc[(frame["model"] == "e") & (frame["language"] == "en"), "y"] = "maybe"
    outcome = Outcome("y", levels=["yes", "no", "evades", "maybe"])
    found = said(
        Observations(frame, [outcome], [Factor("language")], [Comparison("y", "language")])
    )
    (evades,) = (one for one in found if "evades" in one.headline)
    assert evades.headline.startswith("For e and d, ") and "the 4 other models" in evades.detail


def test_what_refusals_could_explain_is_said_once():
    frame = crossed(model=["m"], item_id=range(40), language=["en", "zh"])
    withheld = (frame["language"] == "zh") & (frame["item_id"] < 25)
    frame["y"] = (frame["y"] + (frame["language"] == "zh") * 0.3).mask(withheld)
    frame["reason"] = np.where(withheld, "refused", None)
    asked = [Comparison("y", "language"), Comparison("y", "language", detail=True)]
    found = said(Observations(frame, [Outcome("y", scale=(-1, 1))], [Factor("language")], asked))
    assert sum("refusals could account" in one.headline for one in found) == 1


def test_a_model_below_the_middle_one_has_its_own_mean_first():
    frame = crossed(model=[f"m{n}" for n in range(12)], item_id=range(30))
    frame["y"] += np.where(frame["model"] == "m3", 1, 5)
    found = said(Observations(frame, [Outcome("y")], [], usual_comparisons("y", [])))[0]
    assert "lower for m3 than for" in found.headline and "the middle model" in found.headline
    assert found.detail.startswith("It was 1.0 against 5.0.")


def test_a_null_names_each_of_three_factors_once():
    levels = dict.fromkeys(["frame", "cost", "tone"], ("a", "b"))
    frame = crossed(model=[*"abcdef"], item_id=range(20), **levels)
    factors = [Factor(name) for name in levels]
    asked = [one for one in usual_comparisons("y", factors) if one.factor != "model"]
    (null,) = said(Observations(frame, [Outcome("y")], factors, asked))
    for name in levels:
        assert f"levels of {name} for any model or for models in general" in null.headline
        assert f"levels of {name} for models in general" in null.detail
