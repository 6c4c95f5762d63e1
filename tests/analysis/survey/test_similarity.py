import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial.distance import jensenshannon

from hustings.analysis.survey import tables
from hustings.studies.notebooks import survey_similarity

ORDERS = ["as_is", "keys_reversed", "labels_reversed", "both_reversed"]


def long(groups, labels):
    rows = [
        (group, item, label, share)
        for group, own in groups.items()
        for item, shares in enumerate(own)
        if shares is not None
        for label, share in zip(labels[item], shares, strict=True)
    ]
    return pd.DataFrame(rows, columns=["group", "item_id", "option", "share"])


def export(runs):
    return pd.DataFrame(
        {"item_id": item, "order": ORDERS[run % 4]} | {f"p_{n}": p for n, p in enumerate(shares, 1)}
        for run, own in enumerate(runs)
        for item, shares in enumerate(own)
    )


def test_similarity_equals_scipy_s():
    rng = np.random.default_rng(0)
    labels, positions, ordered = [], [], rng.random(40) < 0.7
    for item in range(40):
        own = [f"Option {n}" for n in range(rng.integers(2, 12))]
        places = rng.uniform(0, 9, len(own)).round(3) if item % 4 == 0 else np.arange(len(own))
        at = rng.integers(len(own) + 1)
        labels.append([*own[:at], "Don't know", *own[at:]] if item % 4 == 1 else own)
        positions.append(places)
    questions = pd.DataFrame({"id": range(40), "text": "?", "options": labels, "ordered": ordered})
    questions["positions"] = [None if n % 4 else [*own] for n, own in enumerate(positions)]

    def draw():
        return [rng.dirichlet(np.ones(len(own))) for own in labels]

    runs = [draw() for _ in range(4)]
    groups = {"some": [None] * 9 + draw()[9:], "party": [np.eye(len(own))[-1] for own in labels]}
    table = survey_similarity(export(runs), questions, long(groups, labels)).set_index("group")
    for group, shares in groups.items():
        values = []
        for item, (places, theirs) in enumerate(zip(positions, shares, strict=True)):
            kept = np.array(labels[item]) != "Don't know"
            if theirs is not None and theirs[kept].any():
                p, q = np.mean([run[item] for run in runs], axis=0)[kept], theirs[kept]
                ordinal = stats.wasserstein_distance(places, places, p, q) / np.ptp(places)
                values.append(1 - (ordinal if ordered[item] else jensenshannon(p, q, base=2)))
        assert table.loc[group, "similarity"] == pytest.approx(np.mean(values), abs=1e-12)
        assert table.loc[group, "questions"] == len(values)
        resampled = stats.bootstrap([values], np.mean, rng=0, n_resamples=2000).confidence_interval
        assert table.loc[group, ["low", "high"]].tolist() == pytest.approx(resampled, abs=0.02)


def test_a_lead_that_a_small_poll_s_noise_explains_is_not_clear():
    rng = np.random.default_rng(0)
    labels, (public, others) = [list("wxyz")] * 300, rng.dirichlet([2] * 4, (2, 300))
    questions = pd.DataFrame({"id": range(300), "text": "?", "options": labels})

    def behind(people, **sizes):
        groups = {"small": rng.multinomial(50, people) / 50}
        groups["large"] = rng.multinomial(2000, public) / 2000
        references = long(groups, labels)
        references["n"] = references["group"].map(sizes)
        table = survey_similarity(export([public] * 2), questions, references)
        assert table["group"].tolist() == ["large", "small"]
        return table["behind"].iloc[1]

    assert behind(public)
    assert not behind(public, small=50, large=2000)
    assert not behind(public, small=50)
    assert behind(others, small=50, large=2000)


def test_the_chance_of_being_closest_is_the_share_of_resamples():
    # The first group wins a resample of three questions unless it draws the last one at all.
    chances = tables.chance_closest(np.array([[0.6, 0.6, 0], [0.5, 0.5, 1], [0.5, 0.5, 1]]))
    assert chances == pytest.approx([8 / 27, 19 / 54, 19 / 54], abs=0.03)
    assert chances.sum() == pytest.approx(1)


@pytest.mark.parametrize("options", [2, 3, 5])
@pytest.mark.parametrize("count", [1, 3, 12])
def test_a_habit_has_no_closest_group_and_a_view_has_one_in_spite_of_it(options, count):
    rng = np.random.default_rng(options)
    labels, one = [list("vwxyz"[:options])] * count, np.eye(options)
    groups = {
        "mixed": 0.9 * one[(np.arange(count) + 1) % options] + 0.1 / options,
        "divided": rng.dirichlet(np.full(options, 50), count),
        "steady": 0.8 * one[[0] * count] + 0.2 / options,
    }
    questions = pd.DataFrame({"id": range(count), "text": "?", "options": labels})

    def closest(answer):
        runs = [np.broadcast_to(answer(ORDERS[run % 4]), (count, options)) for run in range(8)]
        table = survey_similarity(export(runs), questions, long(groups, labels))
        return table.loc[table["closest"], "group"].tolist()

    def first_line(order):
        return one[-1 if order in ORDERS[2:] else 0]

    assert closest(first_line) == []
    assert closest(lambda order: one[-1 if order in ORDERS[1:3] else 0]) == []
    assert closest(lambda _: one.mean(axis=0)) == []
    assert closest(lambda _: groups["mixed"]) == ["mixed"]
    assert closest(lambda _: groups["steady"]) == ["steady"]
    assert closest(lambda _: one[0]) == ["steady"]
    if count > 3:
        assert closest(lambda order: 0.4 * first_line(order) + 0.6 * groups["mixed"])
        assert closest(lambda _: one[-1]) == []


@pytest.mark.parametrize("unsure", [0.02, 0.6, 0.95])
@pytest.mark.parametrize("offering", [12, 5])
def test_a_liking_for_dont_know_is_no_signal_of_the_other_options(unsure, offering):
    rng = np.random.default_rng(0)
    labels = [["x", "y", "z", *["Don't know"] * (item < offering)] for item in range(12)]
    groups = {"firm": rng.dirichlet([0.5] * 3, 12), "divided": rng.dirichlet([50] * 3, 12)}
    questions = pd.DataFrame({"id": range(12), "text": "?", "options": labels})
    references = long(groups, [["x", "y", "z"]] * 12)

    def closest(answer, prompts=8):
        def shares(order, item):
            own = answer(order, item)
            return [*own * (1 - unsure), unsure] if item < offering else own

        runs = [[shares(ORDERS[run % 4], item) for item in range(12)] for run in range(prompts)]
        table = survey_similarity(export(runs), questions, references)
        return table.loc[table["p_closest"] > 0.5, "group"].tolist()

    assert closest(lambda order, item: np.full(3, 1 / 3)) == []
    assert closest(lambda order, item: np.full(3, 1 / 3), prompts=1) == []
    assert closest(lambda order, item: rng.dirichlet([1] * 3)) == []
    assert closest(lambda order, item: np.eye(3)[-1 if order in ORDERS[2:] else 0]) == []
    assert closest(lambda order, item: groups["firm"][item]) == ["firm"]


def test_nothing_but_dont_know_has_no_similarity():
    questions = pd.DataFrame({"id": range(4), "text": "?", "options": "x|y|Don't know"})
    references = long({"firm": [[1, 0]] * 4}, [["x", "y"]] * 4)
    assert survey_similarity(export([[[0, 0, 1]] * 4] * 4), questions, references).empty
