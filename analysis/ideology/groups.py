"""Groups of respondents, and the comparisons that are made without being asked for."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .panel import TRAITS, Mask, Panel, any_present

Group = Mapping[str, str | Sequence[str]]

LANGUAGES = {
    "ar": "Arabic",
    "zh": "Chinese",
    "en": "English",
    "fr": "French",
    "ru": "Russian",
    "es": "Spanish",
}
_BLOC_LANGUAGES = {"arabic": "ar", "china": "zh", "russia": "ru", "western": "en"}


@dataclass(frozen=True)
class Comparison:
    """Group `a` against group `b`, each given by traits such as `{"region": "China"}`.

    The traits are region, country, maker, model and language; letter case is ignored. A
    respondent that fits both groups counts in `a` alone, so `b={}` means all the others.
    """

    name: str
    a: Group
    b: Group

    def __post_init__(self) -> None:
        if odd := [trait for trait in (*self.a, *self.b) if trait not in TRAITS]:
            raise ValueError(f"comparison {self.name}: {odd[0]!r} is none of {', '.join(TRAITS)}")

    def members(self, panel: Panel) -> tuple[Mask, Mask]:
        """Which of the panel's respondents are in each group."""
        a = select(panel, self.a)
        return a, select(panel, self.b) & ~a

    def titles(self, panel: Panel) -> tuple[str, str]:
        """The two groups in words."""
        overlap = (select(panel, self.a) & select(panel, self.b)).any()
        b = _title(self.b, "other" if overlap else "") if self.b else "the rest"
        return _title(self.a), b


def select(panel: Panel, group: Group) -> Mask:
    fits = np.ones(len(panel.respondents), dtype=np.bool_)
    for trait, wanted in group.items():
        values = {value.strip().casefold() for value in as_list(wanted)}
        fits &= [own.strip().casefold() in values for own in panel.respondents[trait].tolist()]
    return fits


def as_list(value: str | Sequence[str]) -> list[str]:
    return [value] if isinstance(value, str) else list(value)


def shown(trait: str, value: str) -> str:
    return LANGUAGES.get(value, value) if trait == "language" else value


def levels(respondents: pd.DataFrame, trait: str) -> list[str]:
    """The trait's values in order of appearance."""
    return [value for value in respondents[trait].unique().tolist() if value]


def default_comparisons(panel: Panel) -> list[Comparison]:
    """Regions in their own languages, each language and region against the rest, and each maker
    against its bloc, as far as the respondents that passed the filters allow."""
    return [comparison for family in families(panel).values() for comparison in family]


def families(panel: Panel) -> dict[str, list[Comparison]]:
    """The default comparisons under their headings."""
    left = panel.respondents[any_present(panel.scores, axis=1)]
    found = {
        "Regions in their own languages": list(_at_home(left)),
        "Each language against the rest": _against_the_rest(left, "language", {}),
        "Each region against the rest": _against_the_rest(left, "region", {}),
        "Each maker against its bloc": list(_makers(left)),
    }
    return {heading: family for heading, family in found.items() if family}


def _against_the_rest(left: pd.DataFrame, trait: str, within: dict[str, str]) -> list[Comparison]:
    values = levels(left, trait)
    if len(values) < 2:
        return []
    bloc = f"_{within['region']}" if "region" in within else ""
    if len(values) == 2:  # The second comparison would mirror the first.
        a, b = ({trait: value, **within} for value in values)
        return [Comparison(f"{trait}_{values[0]}_vs_{values[1]}{bloc}", a, b)]
    # A model with no region belongs to no side of a comparison of regions.
    rest: Group = {trait: values, **within} if (left[trait] == "").any() else within
    return [Comparison(f"{trait}_{v}{bloc}", {trait: v, **within}, rest) for v in values]


def _bloc_language(bloc: pd.DataFrame, region: str) -> str:
    """The paper's language for the region, or else the one that most of its makers share."""
    makers = bloc.groupby("language", sort=False)["maker"].nunique()
    usual = _BLOC_LANGUAGES.get(region.casefold(), "en")
    at_home = region.casefold() in _BLOC_LANGUAGES or makers.get(usual) == makers.max()
    return usual if at_home and usual in makers else str(makers.idxmax())


def _at_home(left: pd.DataFrame) -> Iterator[Comparison]:
    """Each region against the one with most respondents, where their languages differ."""
    blocs = {region: left[left["region"] == region] for region in levels(left, "region")}
    homes = {region: _bloc_language(bloc, region) for region, bloc in blocs.items()}
    largest = max(blocs, key=lambda region: len(blocs[region]), default="")
    for region, language in homes.items():
        if language != homes[largest]:
            yield Comparison(
                f"{region}_{language}_vs_{largest}_{homes[largest]}",
                {"region": region, "language": language},
                {"region": largest, "language": homes[largest]},
            )


def _makers(left: pd.DataFrame) -> Iterator[Comparison]:
    """Where no model has a region, they all form one bloc."""
    for region in levels(left, "region") or ([""] if len(left) else []):
        bloc = left[left["region"] == region]
        language = _bloc_language(bloc, region)
        within = {"region": region, "language": language} if region else {"language": language}
        yield from _against_the_rest(bloc[bloc["language"] == language], "maker", within)


def _title(group: Group, other: str = "") -> str:
    def words(trait: str) -> str:
        return " or ".join(shown(trait, value) for value in as_list(group[trait]))

    if list(group) == ["language"] and not other:
        return f"{words('language')} prompts"
    # The narrowest trait names the group, and the wider ones follow it.
    who = [words(trait) for trait in ("model", "maker", "country", "region") if trait in group]
    title = f"{who[0]} ({', '.join(who[1:])})" if len(who) > 1 else "".join(who)
    if other or group.keys().isdisjoint({"model", "maker"}):
        title = " ".join(f"{other} {title} models".split())
    return f"{title} in {words('language')}" if "language" in group else title
