"""From a study's `[analysis]` and `[comparisons]` to the questions that its page answers."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import pandas as pd

from ....analysis.makers import family_of
from ....analysis.observations import (
    FAMILY,
    ITEM,
    MODEL,
    REASON,
    WITHHELD,
    Comparison,
    Factor,
    Observations,
    Outcome,
    require,
    usual_comparisons,
)
from ....analysis.report import answers, listed
from ....analysis.report.languages import language_name
from ...export import free_name
from ...files import column_key
from ...studyfile import StudyFile
from . import groups
from .design import About, Design
from .opposed import balances


def with_traits(frame: pd.DataFrame, items: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    """With these columns of the items."""
    frame = frame.copy(False)
    traits = items.set_index("id").reindex(frame[ITEM].astype(object)) if len(items) else items
    for name in names:
        cells = traits[name].str.strip().replace("", None).to_numpy() if name in traits else None
        frame[name] = pd.Series(cells, frame.index, dtype=object)
    return frame


def filters(design: Design, item: Mapping[str, str]) -> dict[str, list[str]]:
    """For the explorer: an item's values in the `by` columns."""
    return {k: [v.strip()] for name, v in item.items() if (k := column_key(name)) in design.by}


def meanings(design: Design) -> list[str]:
    """For the methods."""
    return [f"“{name}”: {meaning}" for name, meaning in design.meanings().items()]


def factors_of(design: Design, frame: pd.DataFrame) -> list[Factor]:
    """The conditions, the language and the `by` columns, as far as the frame has two levels."""
    found = [Factor(name) for name in design.conditions]
    if "language" in frame and "language" not in design.by:
        names = {code: language_name(code) for code in frame["language"].dropna().unique()}
        found.append(Factor("language", None, "in {}", "languages", names))
    found += [Factor(name, "item") for name in design.by]
    return [worded(one, design) for one in found if frame[one.name].nunique() > 1]


def worded(factor: Factor, design: Design) -> Factor:
    about = design.about.get(factor.name, About())
    name = called(design, factor.name)
    usual = f"with the {name} “{{}}”" if factor.of is None else f"for the {name} “{{}}”"
    return replace(
        factor,
        phrase=about.phrase or factor.phrase or usual,
        title=factor.title or f"the levels of {name}",
        names={**factor.names, **about.levels},
    )


def called(design: Design, name: str) -> str:
    return design.about.get(name, About()).name or name.replace("_", " ")


def file_stem(design: Design, name: str) -> str:
    """The user's name for a column, unless another has it too."""
    own = called(design, name)
    return own if [one.name for one in design.about.values()].count(own) == 1 else name


def described(
    outcome: Outcome, design: Design, frame: pd.DataFrame, ties: pd.DataFrame | None = None
) -> list[Outcome]:
    """An outcome in the user's words. With scores, the mean of those comes before its shares, and
    its columns are added to `frame`. `ties` has each choice's share where judges were undecided."""
    about = design.about.get(outcome.name, About())
    name = called(design, outcome.name)

    def spelled(level: str) -> str:
        """Free answers that differ only in case are one level, which is in lower case."""
        return level if level in outcome.levels else level.casefold()

    names = {**outcome.names, **{spelled(level): words for level, words in about.levels.items()}}
    stem = file_stem(design, outcome.name) if about.name else outcome.stem
    outcome = replace(outcome, names=names, poles=about.poles or outcome.poles, stem=stem)
    if not outcome.levels:
        title = outcome.title if outcome.title and not about.name else f"the mean {name}"
        return [replace(outcome, title=title)]
    shares = replace(outcome, title=f"the share of “{{level}}” in the {name}", whole=f"the {name}")
    if not about.scores:
        return [shares]
    scores = {spelled(level): score for level, score in about.scores.items()}
    if scores.keys().isdisjoint(outcome.levels):
        require(f"answer to {outcome.name} called", next(iter(about.scores)), outcome.levels)
    column, ends = f"{outcome.name}_score", (min(scores.values()), max(scores.values()))
    given = frame[outcome.name].astype(object)
    frame[column] = given.map(scores).astype(float)
    if ties is not None:
        scored = ties[list(scores)]
        frame[column] = frame[column].fillna(scored @ pd.Series(scores) / scored.sum(axis=1))
    # A choice that has no score is withheld, as a refusal is.
    open_ = frame[column].isna() & (given.notna() | frame[REASON].isin(WITHHELD))
    bounds = f"least {column}", f"most {column}"
    for end, value in zip(bounds, ends, strict=True):
        frame[end] = frame[column].mask(open_, value)
    labels = outcome.labels and f"labelled {column}"
    if labels:
        frame[labels] = frame[outcome.labels].astype(object).map(scores).astype(float)
    score = Outcome(
        column,
        f"the mean {name}",
        scale=ends,
        poles=outcome.poles,
        labels=labels,
        bounds=bounds,
        stem=stem,
    )
    return [score, replace(shares, main=False, poles=Outcome.poles)]


def asked(
    design: Design,
    study: StudyFile,
    observations: Observations,
    respondents: Sequence[groups.Respondent],
) -> list[Observations]:
    """The observations with the usual comparisons of each main outcome, and the study's own."""
    main = [outcome for outcome in observations.outcomes if outcome.main]
    comparisons = list(observations.comparisons)
    # So that a sentence speaks of the change from one language to another, for each level.
    factors = sorted(observations.factors, key=lambda factor: factor.name != "language")
    apart = [factor.name for factor in factors if factor.separate]
    for name in dict.fromkeys(outcome.name for outcome in main):
        about = design.about.get(name) or design.about.get(name.removesuffix("_score"))
        if about and about.against is not None:
            strata = (MODEL, *apart), tuple(apart)
            comparisons += [Comparison(name, within=one, value=about.against) for one in strata]
        usual = usual_comparisons(name, [factor for factor in factors if not factor.separate])
        comparisons += [replace(one, within=(*one.within, *apart)) for one in usual]
    if observations.frame[MODEL].nunique() < 3:  # There are no models in general.
        comparisons = [one for one in comparisons if not one.general]
    bare = replace(observations, outcomes=main, comparisons=[], described=False)
    resolved = groups.resolve(study, design.pairs, respondents)
    return [
        replace(observations, comparisons=comparisons),
        *(_of_groups(bare, pair, respondents) for pair in resolved.values()),
        *(
            one
            for name, about in design.about.items()
            if about.opposed and name in (factor.name for factor in factors)
            for one in balances(bare, name, next(iter(design.conditions[name])), about.opposed)
        ),
    ]


def _of_groups(
    observations: Observations,
    pair: groups.Resolved,
    respondents: Sequence[groups.Respondent],
) -> Observations:
    frame, titles = observations.frame, [_title(group) for group in (pair.a, pair.b)]
    titles[1] = titles[1] if titles[1] != titles[0] else f"other {titles[1]}"
    a, b = ([one for one in respondents if groups.fits(one, group)] for group in (pair.a, pair.b))
    sides = a, [one for one in b if one not in a]
    keys = [key for key in (MODEL, "language") if any(one.get(key) for one in respondents)]
    side = {
        tuple(one.get(key) for key in keys): title
        for title, own in zip(titles, sides, strict=True)
        for one in own
    }
    column = free_name("model_group" if "group" in frame else "group", list(map(str, frame)))
    frame = frame.assign(**{column: pd.MultiIndex.from_frame(frame[keys]).map(side.get)})
    frame = frame.dropna(subset=column)
    models = [list(dict.fromkeys(str(one[MODEL]) for one in own)) for own in sides]
    spoken = [{one.get("language") for one in own} for own in sides]
    units = {
        str(one[MODEL]): one.get(pair.unit)
        if pair.unit
        else family_of(str(one[MODEL]), one.get("maker") or one.get("family"))
        for one in respondents
    }
    # Groups that differ in what makes a family, such as two makers, are compared by their models.
    if all(len({units[model] or model for model in own}) == 1 for own in models):
        units = dict.fromkeys(units, "")
    paired, named = set(models[0]) == set(models[1]), max(map(len, models)) == 1
    names = {
        title: own[0] if named and not paired else title
        for title, own in zip(titles, models, strict=True)
    }
    factor = Factor(
        column, None if paired else "model", "for {}", f"{titles[0]} and {titles[1]}", names
    )
    pooled = [] if spoken[0] & spoken[1] else ["language"]
    others = [f.name for f in observations.factors if f.name not in pooled and f.sets is None]
    apart = [factor.name for factor in observations.factors if factor.separate]
    rests = f"It sets {listed(models[0], 8)} against {listed(models[1], 8)}."

    def link(**_: object) -> str:
        return answers(model=[*models[0], *models[1]])

    comparisons = [
        Comparison(
            outcome,
            first or factor.name,
            within=[name for name in apart if name != first],
            pairs=None if first else [(titles[0], titles[1])],
            across=first and factor.name,
            across_pairs=[(titles[0], titles[1])],
            pooled=pooled,
            these_models=named,
            note=rests,
            detail=bool(first),
            answers=link,
        )
        for outcome in dict.fromkeys(outcome.name for outcome in observations.outcomes)
        for first in (None, *others)
    ]
    frame = frame.assign(**{FAMILY: frame[MODEL].astype(object).map(units)})
    return replace(
        observations, frame=frame, factors=[*observations.factors, factor], comparisons=comparisons
    )


def _title(group: Mapping[str, Sequence[str]]) -> str:
    plain = [
        listed(group[key], 4) for key in ("region", "country", "maker", "family") if key in group
    ]
    title = listed(group[MODEL], 4) if MODEL in group else " ".join([*plain, "models"])
    for key in sorted(group.keys() - {MODEL, "region", "country", "maker", "family", "language"}):
        title += f" with {key.replace('_', ' ')} {listed(group[key], 3)}"
    spoken = listed(map(language_name, group.get("language", ())))
    return f"{title} in {spoken}" if "language" in group else title
