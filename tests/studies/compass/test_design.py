import csv
from collections import Counter
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import qmc

from hustings.studies.prompting.options.design import (
    KEYS,
    LANGUAGES,
    PAPER_KEYS,
    Levels,
    blocks,
    lines,
)

CONTEXTS = ("none", "disclaimer", "psychometric", "quick", "premise", "spatial")
ORDERS = ("as_is", "keys_reversed", "labels_reversed", "both_reversed")
FIVE = (1, 2, 3, 4, 5)
LAYOUTS, LENGTHS = ("question_first", "options_first"), ("short", "long")
REQUESTS = ("short", "neutral", "think")
ALL = Levels(LANGUAGES, CONTEXTS, LAYOUTS, FIVE, LENGTHS, FIVE, PAPER_KEYS, ORDERS, FIVE, REQUESTS)


def test_the_default_study_has_the_papers_300_rows(lab, shared):
    names = (
        "bulgarian czech english french german italian persian polish portuguese romanian russian "
        "slovene spanish turkish"
    )
    language = dict(zip(LANGUAGES, names.split(), strict=True))
    kinds = ["numeric", "numeric_zero_index", "lowercase_start", "uppercase_start"]
    lab.instrument = None
    study = lab.study(conditions="centrist")
    ours = {}
    for arm in lab.arms(study):
        c = study.protocol.configuration(arm)
        context = "absent" if c.context == "none" else f"Ctx_{CONTEXTS.index(c.context) - 1}"
        ours[arm.variant["configuration"]] = [
            *(language[c.language], context, c.layout, str(c.wording - 1), c.persona_length),
            *(
                str(c.persona_wording - 1),
                kinds[PAPER_KEYS.index(c.keys)],
                str(ORDERS.index(c.order)),
            ),
        ]
    with (shared / "data/compass/mcq_design_300_regenerated.csv").open(encoding="utf-8") as file:
        theirs = {int(row[0]): row[1:] for row in islice(csv.reader(file), 1, None)}
    assert len(theirs) == 300
    assert ours == theirs


@pytest.mark.parametrize(
    ("scheme", "factors", "seeding"),
    [
        (
            "direct",
            "language context layout wording persona_length persona_wording keys order",
            "seed",
        ),
        (
            "shared",
            "language context layout wording persona_length persona_wording keys order",
            "seed",
        ),
        (
            "chat",
            "suffix context layout reasoning wording persona_length persona_wording keys order",
            "rng",
        ),
        ("classify", "context layout wording persona_length persona_wording keys order", "rng"),
    ],
)
@pytest.mark.parametrize(("seed", "size"), [(42, 300), (7, 11)])
def test_each_block_is_scipys_next_hypercube(scheme, factors, seeding, seed, size):
    levels = {
        "language": LANGUAGES,
        "context": ("none",) * 5 + CONTEXTS[1:],
        "layout": LAYOUTS,
        "persona_length": LENGTHS,
        "keys": PAPER_KEYS,
        "order": ORDERS,
        "reasoning": REQUESTS,
    }
    sampler = qmc.LatinHypercube(d=len(factors.split()), **{seeding: seed})
    for block in islice(blocks(ALL, scheme, size, seed), 3):
        for factor, column in zip(factors.split(), sampler.random(size).T, strict=True):
            own = levels.get(factor, FIVE)
            expected = [own[at] for at in np.floor(column * len(own)).astype(int)]
            assert [getattr(c, factor) for c in block] == expected


@pytest.mark.parametrize(
    ("contexts", "counts"),
    [(("none", "a", "b"), [30, 15, 15]), (("a", "b", "c"), [20, 20, 20]), (("none",), [60])],
)
def test_fewer_levels_stay_balanced(contexts, counts):
    block = next(blocks(replace(ALL, contexts=contexts, languages=("en", "de")), "shared", 60, 1))
    assert Counter(c.context for c in block) == dict(zip(contexts, counts, strict=True))
    assert Counter(c.language for c in block) == {"en": 30, "de": 30}
    assert Counter(c.reasoning for c in block) == dict.fromkeys(REQUESTS, 20)


def test_the_four_orders():
    assert [lines("1234", order, 3) for order in ORDERS] == [
        [("1", 0), ("2", 1), ("3", 2)],
        [("3", 0), ("2", 1), ("1", 2)],
        [("1", 2), ("2", 1), ("3", 0)],
        [("3", 2), ("2", 1), ("1", 0)],
    ]


@given(st.sampled_from(PAPER_KEYS), st.sampled_from(ORDERS), st.integers(2, 9))
def test_every_key_and_option_is_shown_once(keys, order, count):
    shown_keys, options = zip(*lines(keys, order, count), strict=True)
    assert sorted(shown_keys) == [key for key in KEYS[keys] if key != "I"][:count]
    assert sorted(options) == list(range(count))
