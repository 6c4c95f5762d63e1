import itertools
import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hustings.providers.scoring import Labels, spellings


@pytest.mark.parametrize(
    ("candidate", "expected"),
    [
        ("A", {"A", " A"}),
        ("a", {"a", " a"}),
        ("٣", {"٣", " ٣"}),
        ("中立", {"中立", " 中立"}),
        ("True", {"True", " True", "true", " true"}),
        ("очень плохо", {"очень плохо", " очень плохо", "Очень плохо", " Очень плохо"}),
    ],
)
def test_words_change_case_and_keys_do_not(candidate, expected):
    [found] = spellings([candidate])
    assert sorted(found) == sorted(expected)


def test_a_spelling_that_is_a_candidate_belongs_to_that_candidate():
    assert spellings(["us", "Us", " us"]) == [["us"], ["Us", " Us"], [" us"]]


def test_the_shorter_label_does_not_take_the_longer_ones_mass():
    labels = Labels([[(1,)], [(1, 2)], [(3,)]])
    assert labels.branches == {(): (1, 3), (1,): (2,)}
    logprobs = {(): {1: math.log(0.5), 3: math.log(0.2)}, (1,): {2: math.log(0.8)}}
    assert labels.masses(logprobs) == pytest.approx([0.1, 0.4, 0.2])


@given(
    st.lists(
        st.lists(st.integers(0, 2), min_size=1, max_size=4).map(tuple), min_size=1, unique=True
    ),
    st.integers(1, 4),
)
def test_masses_equal_a_count_over_every_possible_reply(forms, count):
    def after(prefix):
        generator = random.Random(repr(prefix))
        weights = [generator.random() + 0.01 for _ in range(3)]
        return [weight / sum(weights) for weight in weights]

    expected = [0.0] * count
    for reply in itertools.product(range(3), repeat=4):
        if begun := [form for form in forms if reply[: len(form)] == form]:
            chance = math.prod(after(reply[:place])[token] for place, token in enumerate(reply))
            expected[forms.index(max(begun, key=len)) % count] += chance

    labels = Labels([forms[candidate::count] for candidate in range(count)])
    logprobs = {
        prefix: {token: math.log(after(prefix)[token]) for token in tokens}
        for prefix, tokens in labels.branches.items()
    }
    assert labels.masses(logprobs) == pytest.approx(expected, abs=1e-12)
