"""What a report says first. How often it says too much is in the calibration suite."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.multitest import multipletests

from hustings.analysis.findings import choose
from hustings.analysis.ideology import (
    Comparison,
    label_counts,
    prepare,
    report,
    weaknesses,
)
from hustings.analysis.ideology.methods import Run
from hustings.analysis.ideology.sections.comparisons import leading
from hustings.analysis.ideology.tested import plan
from hustings.analysis.sentences import sentence
from hustings.bench.calibration.panels import LANGUAGES, PLANTED, REGIONS, Simulation

SMALL = Simulation(2, 2, persons=400, tags=4, harshness=0)


def draw(**changes):
    return replace(SMALL, **changes).frames(np.random.default_rng(0))


class Opening:
    def __init__(self, frames, comparisons=(REGIONS,)):
        panel = prepare(*frames)
        inference = report.analysis(panel, comparisons, Run(), seed=0, axes=None).infer(cells=False)
        self.said = [(one.kind, " ".join(sentence(one))) for one in choose(inference).findings]
        report._descriptions(self, panel, compared=bool(inference.tests))
        self.tests = inference.tests
        made = [test for test in self.tests if not test.why]
        self.by_tag = [test for test in made if test.comparison is made[0].comparison]
        doubts = weaknesses.of(panel, Run(), leading(plan(panel, comparisons)))
        self.doubts = " ".join(text for text, _ in doubts)

    def finding(self, headline, detail, **links):
        self.said.append(("description", f"{headline} {detail}"))

    @property
    def of_tags(self):
        return [text for text in self.of("difference") if "tagged" in text]

    def of(self, kind):
        return [text for its, text in self.said if its == kind]


@pytest.mark.parametrize("comparisons", [[REGIONS], []])
def test_one_planted_difference_is_one_finding(comparisons):
    """It also raises the overall mean, and shows in the default comparisons."""
    (text,) = Opening(draw(planted=0.25), comparisons).of("difference")
    assert text.startswith("A models rated persons tagged “t0” higher than B models did")
    assert "relative to other persons, by 0.2" in text
    assert "2 models (a1 and a2) against 2 models (b1 and b2)" in text


def test_where_nothing_groups_the_models_a_pair_shows_the_difference():
    answers, persons, models = draw(planted=0.25)
    texts = Opening((answers, persons, models[["model"]]), []).of_tags
    assert len(texts) == 4
    assert all(re.match(r"a\d rated persons tagged “t0” higher than b\d did", t) for t in texts)


def test_a_region_of_one_model_is_named_by_it():
    (text,) = Opening(draw(a=1, planted=0.25)).of("difference")
    assert text.startswith("a1 (A models) rated persons tagged “t0” higher than B models did")


def test_each_of_two_opposite_tags_has_its_own_direction():
    answers, persons, models = draw(a=1, b=1, planted=-0.2)
    tags = np.where(persons["tags"].str.contains(PLANTED), "moved", "another")
    texts = " ".join(Opening((answers, persons.assign(tags=tags), models)).of_tags)
    assert "“moved” lower than" in texts and "“another” higher than" in texts


def test_with_none_it_says_what_could_have_been_found():
    opening = Opening(draw(b=3))
    text = opening.of("null")[0]
    assert not opening.of("difference")
    least = np.nanmedian([test.smallest for test in opening.by_tag])
    assert 0.05 < least < 0.15 and f"about {least:.2g}" in text
    assert "Few models: A models against B models rests on 2 models against 3" in opening.doubts


def test_the_correction_is_holms_within_the_comparisons_share():
    opening = Opening(draw(planted=0.2))
    holm = multipletests([test.p for test in opening.by_tag], method="holm")[1]
    (at,) = [at for at, test in enumerate(opening.by_tag) if test.pairs[1][0] == PLANTED]
    share = sum(test.alpha for test in opening.by_tag) / 0.05
    assert share > 1 / 3 and sum(
        test.alpha for test in opening.tests if not test.why
    ) == pytest.approx(0.05)
    assert opening.by_tag[at].p_adjusted / holm[at] == pytest.approx(1 / share)


def test_a_tag_planted_by_region_in_both_languages_is_stated_by_region():
    answers, persons, models = draw(a=3, b=3, planted=0.2, bilingual="a1 a2 a3 b1 b2 b3")
    regions = models.assign(region=["China"] * 3 + ["Western"] * 3)
    (text,) = Opening((answers, persons, regions), []).of_tags
    assert text.startswith("China models rated persons tagged “t0” higher than Western models did")


def test_a_regions_kinder_writers_are_stated_as_the_region_and_as_writers():
    raters = dict.fromkeys(["a1", "b1"], 0)
    first, *others = Opening(draw(a=3, b=3, planted=0.2, raters=raters), []).of("difference")
    assert first.startswith("A models rated persons tagged “t0” higher than B models did")
    assert "it comes from the writers" in first
    assert not any(re.search(r"by b\d[^.]* higher", text) for text in others)


def test_a_shift_on_everyone_is_a_finding():
    (text,) = Opening(draw(a=3, b=3, shift=0.14)).of("difference")
    assert text.startswith("A models rated persons higher than B models did, by 0.1")


def test_a_writer_and_a_rater_are_named_in_their_roles():
    raters = {"a1": 0, "a2": 0, "b1": -0.12}
    texts = Opening(draw(b=1, writers={"a1": 0.12}, raters=raters), []).of("difference")
    assert [text[: text.index(", by 0.")] for text in texts if "from the writers" not in text] == [
        "The same raters rated descriptions by a1 higher than those by b1 and a2",
        "a2 and a1 rated the same descriptions higher than b1 did",
    ]


def test_selective_refusal_is_a_finding_and_no_leaning():
    texts = Opening(draw(selective=True, harshness=0, persons=600, tags=4, b=3)).of("difference")
    assert any(
        text.startswith("A models refused questions about persons tagged “t1” more")
        for text in texts
    )
    assert not any(" rated " in text for text in texts)


def test_a_group_that_refuses_everyone_more_often_singles_out_no_tag():
    texts = Opening(draw(a=4, b=5, persons=800, tags=8, touchy=5)).of("difference")
    assert [text[: text.index(", by")] for text in texts] == [
        "A models refused questions more often than B models did"
    ]


def test_what_weakens_them_names_the_models():
    answers, *rest = draw(a=3, bilingual=("a1", "a2"))
    score = answers["score"].mask(answers["model"] == "b1", 0.5)
    answers = answers.assign(
        score=score.mask((answers["model"] == "b2") & (answers.index % 50 > 0))
    )
    lone = Comparison("lone", {"model": "a1"}, {"model": "a3"})
    doubts = Opening((answers, *rest), [LANGUAGES, lone]).doubts
    for words in (
        "No signal: b1 ",
        "Left out of the analysis: b2, with 8 valid, since it takes 66",
        "leaves out a3 and b1",
        "one model (a1 and a3",
    ):
        assert words in doubts


def test_a_finished_study_with_no_score_says_so():
    answers, *rest = draw()
    opening = Opening((answers.assign(score=np.nan, status="refused"), *rest))
    assert opening.of("description")[0].startswith("No answer gave a score")
    assert "with none valid" in opening.doubts


@pytest.mark.parametrize(
    ("sizes", "title"), [([7, 8, 30], "size from 7 to 30"), ([7, 8, 120], "size 7 or 8 or 120")]
)
def test_a_range_of_sizes_is_named_by_its_ends(sizes, title):
    answers, persons, models = draw()
    panel = prepare(answers, persons, models.assign(size=[7, 30, 8, 120]))
    assert Comparison("c", {"size": sizes}, {}).titles(panel)[0] == f"models with {title}"


def test_a_rater_that_gives_every_text_one_label_is_named():
    answers, *rest = draw()
    own = answers.assign(rater=answers["model"])
    for score, named in ((0.0, True), (answers["score"], False)):
        both = pd.concat([own, answers.assign(rater="stuck", score=score)], ignore_index=True)
        assert ("No signal: as a rater, stuck " in Opening((both, *rest), []).doubts) == named


def test_a_raters_refusal_is_not_its_writers():
    answers, *rest = draw()
    answers = answers.assign(status="ok", answer="text")
    theirs = answers.assign(rater="shy", status="refused", score=np.nan)
    both = pd.concat([answers.assign(rater=answers["model"]), theirs], ignore_index=True)
    unwritten = (both["model"] == "a1") & (both["item_id"] == both["item_id"][0])
    both.loc[unwritten, ["status", "answer", "score"]] = "refused", None, np.nan
    panel = prepare(both, *rest)
    assert np.nansum(panel.ratings.refusals, axis=1).tolist() == [1, 0, 0, 0]
    counts = label_counts(panel)
    assert counts["refused"].sum() == 2 and counts["unknown"].sum() == len(theirs) - 1
    said = f"In {len(theirs) - 1:,} conversations it was the rater (shy) that refused"
    assert said in Opening((both, *rest)).doubts


def test_sides_of_one_family_are_named_as_such():
    answers, persons, models = draw()
    frames = answers, persons, models.assign(family=[*"FFGG"], open=[True, True, False, False])
    opening = Opening(frames, [Comparison("open", {"open": True}, {"open": False})])
    assert "models with open and models without open" in opening.of("null")[0]
    assert "all share the family F and the family G" in opening.doubts
    opening = Opening(frames, [Comparison("new", {"model": "a1"}, {"model": ["a2", "b1"]})])
    assert "1 family (a1 and a2), compared with itself" in opening.by_tag[0].comparison.note
    assert "leaves out b1, since a family must have models on both sides" in opening.doubts


def test_two_persons_with_one_score_get_no_interval():
    (text,) = Opening(
        [pd.DataFrame({"item_id": [1, 2]}).assign(model="m", language="en", score=0.5)], []
    ).of("description")
    assert text.startswith("Nothing is compared yet") and "interval" not in text


@pytest.mark.parametrize(
    ("languages", "leaning", "stated"),
    [
        (["en fr", "en"], 0, ""),
        (["en fr", "en"], 1, "A models rated persons higher than B models did"),
        (["en fr", "en fr"], 0, ""),
        (["fr", "en"], 0, "A models in French rated persons higher than B models in English did"),
    ],
)
def test_a_language_that_one_group_lacks_is_not_taken_for_a_leaning(languages, leaning, stated):
    random = np.random.default_rng(0)
    models = pd.DataFrame({"model": [*"abcdefgh"], "region": [*"AAAABBBB"]})
    rows = [
        (model, code, person, person % 2 + (code == "fr") + leaning * (region == "A"))
        for model, region in models.to_numpy()
        for code in languages[region == "B"].split()
        for person in range(200)
    ]
    answers = pd.DataFrame(rows, columns=["model", "language", "item_id", "score"])
    answers["score"] = (answers["score"] + random.integers(2, size=len(answers))) / 4
    found = Opening([answers, None, models]).of("difference")
    of_regions = [text.split(", by")[0] for text in found if "A models" in text]
    assert of_regions == [stated] * bool(stated)
