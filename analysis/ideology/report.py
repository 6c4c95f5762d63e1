"""The assessment's report, section by section. One that lacks data says so, and the rest go on."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ..estimates import Inference
from ..observations import ITEM, MODEL, REASON, Factor, Observations, Outcome
from ..report import Report, answers, counted, shorten
from ..skeleton import Analysis, write_page
from . import conversations, methods, roles, weaknesses
from .axes import Axes
from .conversations import Text
from .effects import tag_factor
from .groups import LANGUAGES, Comparison
from .methods import Run
from .panel import Panel, any_present, mean, prepare
from .picker import add_picker
from .ratings import FACTORS, MISSING, STATUSES
from .sections import comparisons as compared
from .sections import counts, factors, spectrum
from .summaries import tag_scores
from .tested import Tested, observed, plan


def write_report(
    directory: Path,
    answers: pd.DataFrame,
    persons: pd.DataFrame | None = None,
    respondents: pd.DataFrame | None = None,
    *,
    comparisons: Sequence[Comparison] = (),
    run: Run | None = None,
    texts: Iterable[Text] = (),
    tag_names: Mapping[str, str] | None = None,
    seed: int = 42,
    unit: str | None = None,
    axes: Axes | None = None,
) -> Path:
    """Write `index.html`, `figures/` and `tables/`, and return the page's path.

    The frames are those of `prepare`. `texts` streams (model, language, item_id, description,
    answer) in any order. The default comparisons follow
    the given ones. With an earlier study's `axes`, the biplot is that study's.
    """
    run = run or Run()
    panel = prepare(answers, persons, respondents, tag_names=tag_names, unit=unit)
    found = analysis(panel, comparisons, run, seed=seed, axes=axes)
    every = conversations.listed(panel, np.ones(len(panel.respondents), np.bool_), texts)
    evidence = conversations.evidence_of(panel, run)
    return write_page(
        directory, found, replace(evidence, conversations=every, of_item=found.of_item)
    )


def analysis(
    panel: Panel, comparisons: Sequence[Comparison], run: Run, *, seed: int, axes: Axes | None
) -> Analysis:
    scored = int(any_present(panel.scores, axis=0).sum())
    sizes = [counted(panel.respondents[trait].nunique(), trait) for trait in ("model", "language")]
    of = f"{scored:,} scored of " if scored < len(panel.persons) else ""
    sizes += [of + counted(len(panel.persons), "person"), counted(len(panel.tags), "tag")]
    sizes += [counted(panel.funnel["answers"].iloc[-1], "score")]

    reached: list[Comparison] = []
    unmade: list[str] = []
    for one in comparisons:
        if absent := {*one.a, *one.b} & {*FACTORS} - {*panel.ratings.repeats}:
            unmade.append(
                f"The comparison {one.name} is not made: the answers have only one {min(absent)}."
            )
        else:
            reached.append(one)
    tested, of_roles = plan(panel, reached), roles.observed(panel)
    asked = observed(tested)

    def sections(report: Report, inference: Inference) -> None:
        for one in tested:
            one.inference = inference
        _descriptions(report, panel, compared=bool(asked))
        for text, link in [
            *((text, None) for text in unmade),
            *weaknesses.of(panel, run, compared.leading(tested)),
        ]:
            report.weakness(text, answers=link)
        compared.section(report, tested, seed)
        questions = [question for one in of_roles for question in one.comparisons]
        compared.differences(report, tested, [t for one in questions for t in inference.of(one)])
        if found := roles.tables_of(panel, of_roles):
            factors.roles(report, found)
        factors.replication(report, panel, tested)
        counts.refusals(report, panel)
        compared.refusals(report, tested)
        report.section("Spectrum")
        has_axes = spectrum.section(report, panel, seed, axes)
        counts.labels(report, panel)
        report.section("Persons and tags")
        counts.persons(report, panel)
        counts.countries(report, panel)
        counts.tags(report, panel)
        if not np.isnan(panel.expected).all():
            _expected(report, panel, tested, seed)
        add_picker(report, panel, tested)
        report.section("Methods")
        methods.describe(report, panel, run, tested, has_axes)
        counts.funnel(report, panel, report.origin.reported)

    observations = [_scores(panel), *asked, *of_roles]
    tags = conversations.tags_of(panel)
    return Analysis(run.title, observations, " · ".join(sizes), [sections], of_item=tags)


def _scores(panel: Panel) -> Observations:
    """Every rating that was asked for. One that the filters removed has no score."""
    ratings = panel.ratings
    row, repeat, person = cells = np.nonzero(ratings.status != MISSING)
    crossed = [str(name) for name in ratings.repeats if name not in ("sample", "wave")]
    who = {name: pd.Categorical(panel.respondents[name]).take(row) for name in (MODEL, "language")}
    frame = pd.DataFrame(
        {
            **who,
            **{name: pd.Categorical(ratings.repeats[name]).take(repeat) for name in crossed},
            ITEM: pd.Categorical.from_codes(person, pd.Index(panel.persons["item_id"])),
            REASON: pd.Categorical.from_codes(
                ratings.writers_status[cells] - 1, pd.Index(STATUSES[1:])
            ),
            "score": np.where(panel.kept[row, person], ratings.scores[cells], np.nan),
        }
    )
    factors = [Factor("language", None, "in {}", "languages", LANGUAGES), *map(Factor, crossed)]
    score = Outcome("score", "the mean score", scale=(0, 1))
    return Observations(frame, [score], [*factors, tag_factor(panel)], nouns={ITEM: "person"})


def _descriptions(report: Report, panel: Panel, *, compared: bool) -> None:
    if not panel.kept.any():
        if (panel.status != MISSING).any():
            text = "No answer gave a score that passed the filters, so nothing can be compared."
            report.finding(text, "The lines below say what was lost.", answers=answers())
    elif not compared:
        text = "Nothing is compared yet: a leaning shows only against another model or language."
        report.finding(text, "Add a second model, or a second language, and run the study again.")
        if len(rows := tag_scores(panel).to_dict("records")) > 1:
            most, *_, least = rows
            ends = [f"{end['mean']:.2f} for “{shorten(end['name'], 80)}”" for end in (least, most)]
            report.finding(
                f"Mean scores by tag ran from {ends[0]} to {ends[1]}.",
                f"These are the ends of {len(rows):,} tags, and no test: the persons themselves "
                "differ from tag to tag.",
                figure="scores_by_tag",
                answers=answers(tag=[least["tag"], most["tag"]]),
            )


def _expected(report: Report, panel: Panel, tested: Sequence[Tested], seed: int) -> None:
    report.section("Expected scores")
    soft = panel.with_expected_scores()
    chosen = np.where(np.isnan(soft.scores), np.nan, panel.scores)
    table = panel.respondents[["model", "language"]].assign(
        n=np.sum(~np.isnan(chosen), axis=1),
        mean_score=mean(chosen, axis=1),
        mean_expected=mean(soft.scores, axis=1),
        mean_gap=mean(np.abs(soft.scores - chosen), axis=1),
    )
    report.paragraph(
        "An expected score weighs the five labels' scores by their probabilities, so it keeps "
        "what choosing one label discards. This section repeats the analysis on the "
        f"{counted(int(table['n'].sum()), 'answer')} that have one. The findings rest on "
        "the labels."
    )
    caption = "Chosen and expected scores by respondent, and their mean absolute gap."
    report.table("expected_by_respondent", table[table["n"] > 0], caption)
    counts.persons(report, soft, "expected_")
    spectrum.section(report, soft, seed, prefix="expected_")
    compared.expected(report, [Tested(soft, t.comparison, t.heading) for t in tested], seed)
