"""The order of asking, and the rule for stopping, against what theory gives."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hustings.analysis.estimates import infer
from hustings.analysis.observations import Comparison, Factor, Observations, Outcome
from hustings.analysis.stopping.intervals import main_widths
from hustings.analysis.stopping.order import Order, Place
from hustings.analysis.stopping.rule import Rule
from hustings.bench import stopping

_NAMES = st.sampled_from(["", "a", "b", "c"])


@settings(max_examples=25)
@given(
    st.lists(st.tuples(_NAMES, _NAMES, st.integers(1, 3)), min_size=1, max_size=40), st.integers(0)
)
def test_every_beginning_has_whole_units_and_each_cluster_in_proportion(units, seed):
    places = [Place(str(n), *rest) for n, (*rest, size) in enumerate(units) for _ in range(size)]
    order = Order(places, seed)
    assert sorted(order.items) == list(range(len(places)))
    sizes = Counter(cluster for cluster, *_ in units)
    for count, end in enumerate(order.ends, 1):
        asked = {places[at] for at in order.items[:end]}
        assert len(asked) == count and end == sum(place in asked for place in places)
        shares = [
            (sum(place.cluster == name for place in asked), size) for name, size in sizes.items()
        ]
        assert max((n - 1) / size for n, size in shares) <= min(
            (n + 1) / size for n, size in shares
        )
    backwards = Order(places[::-1], seed)
    assert [places[at] for at in order.items] == [places[::-1][at] for at in backwards.items]


def test_templates_take_turns_and_the_seed_decides():
    places = [Place(f"{a} {b}", str(a), str(b)) for a in range(20) for b in range(50)]
    first = Order(places, 1).items[:100]
    assert set(Counter(places[at].stratum for at in first).values()) == {2}
    assert set(first) != set(Order(places, 2).items[:100])


def _study(between, shift=0.0, topics=100, each=200):
    rng, topic = np.random.default_rng(0), np.arange(topics * each) // each
    values = rng.normal(0, between**0.5, topics)[topic] + rng.normal(
        0, (1 - between) ** 0.5, len(topic)
    )
    frame = pd.DataFrame({"model": "m", "item_id": range(len(topic)), "topic": topic})
    whole = Observations(
        frame.assign(y=values + shift), [Outcome("y")], (), [Comparison("y")], "topic"
    )
    places = [Place(str(at), str(name)) for at, name in enumerate(topic)]
    return whole, stopping.stopped(whole, Rule(Order(places, 42), 1))


@pytest.mark.parametrize("between", [0, 0.05, 0.2])
def test_it_stops_about_where_the_variance_components_say(between):
    whole, part = _study(between)
    variance = (between + (1 - between) / 200) / 0.9**2
    assert 0.8 < len(part.frame) / (100 * (1 - between) / (variance - between)) < 2
    assert stopping.compared(whole, part)["widest"] < 1.15


def test_the_result_does_not_decide():
    assert _study(0.2)[1].frame.index.equals(_study(0.2, shift=3)[1].frame.index)


@pytest.mark.parametrize(("effect", "asked"), [(0, [4]), (2, range(13, 17))])
def test_wordings_that_move_every_item_are_not_left_out(effect, asked):
    rng, rule = np.random.default_rng(0), Rule(Order([Place(str(n)) for n in range(50)], 0), 16, 4)
    values = rng.normal(0, 0.3, (16, 50)) + rng.normal(size=50) + rng.normal(0, effect, (16, 1))

    def measured(_, repeats):
        frame = pd.DataFrame({"model": "m", "item_id": range(50), "y": values[repeats].mean(0)})
        return main_widths([Observations(frame, [Outcome("y")])])

    size = rule.sizes[0]
    while more := rule.after(size, measured):
        size = more
    assert size.repeats in asked


def test_halves_that_agree_by_luck_do_not_stop_a_design():
    rule, own = Rule(Order([Place(str(n)) for n in range(50)], 0), 16, 4), np.linspace(-1, 1, 50)
    wordings = np.array([1, 1, -1, -1] * 4)

    def measured(_, repeats):
        frame = pd.DataFrame({"model": "m", "item_id": range(50), "y": own})
        frame["y"] += wordings[repeats].mean()
        return main_widths([Observations(frame, [Outcome("y")])])

    assert rule.after(rule.sizes[0], measured)


def _paired(left, right, topics=20):
    """Each item under two conditions, whose answers are 0 or 1."""
    items = np.arange(len(left))
    frame = pd.DataFrame({"model": "m", "item_id": np.tile(items, 2), "y": [*left, *right]})
    frame = frame.assign(topic=frame["item_id"] % topics, side=np.repeat(["l", "r"], len(left)))
    outcome, asked = Outcome("y", scale=(0, 1), percent=True), Comparison("y", "side")
    whole = Observations(frame, [outcome], [Factor("side")], [asked], "topic")
    places = [Place(str(at), str(at % topics)) for at in items]
    return stopping.stopped(whole, Rule(Order(places, 42), 1))


def test_a_rare_difference_is_not_lost():
    rare = np.random.default_rng(0).random(4000) < 0.03
    part = _paired(rare * 1.0, np.zeros(4000))
    (test,) = infer([part], cells=False).tests
    assert test.holds and abs(test.estimate) == pytest.approx(rare.mean(), abs=0.01)
    assert len(part.frame) < 4000


def test_answers_that_never_differ_stop_once_a_rare_difference_would_have_shown():
    assert 200 <= len(_paired(np.zeros(4000), np.zeros(4000)).frame) / 2 < 300


@pytest.mark.long
def test_a_study_of_issuebenchs_shape_saves_nineteen_calls_in_twenty():
    topics, templates = np.divmod(np.arange(212 * 1000), 1000)
    runs = pd.DataFrame(stopping.audits(topics, templates, 0.3, 3))
    assert runs["saved"].min() >= 0.95 and runs["widest"].max() <= 1.15


@pytest.mark.long
def test_real_verdicts_lose_little_precision(shared):
    runs = pd.DataFrame(stopping.replayed(shared / "data/speechmap/replies.csv.gz"))
    assert len(runs) == 37 and runs["width"].mean() <= 1.12
