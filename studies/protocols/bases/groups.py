"""The `[comparisons.NAME]` tables: two groups of respondents, checked before anything is sent."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import date
from typing import Any, NamedTuple, cast

from ....analysis.makers import shown_makers
from ....providers.settings import TRAITS, Table, trait_text
from ...errors import suggest
from ...studyfile import StudyFile

Respondent = Mapping[str, str | None]
"""A model, a language, and what is known of the model's traits."""
Group = dict[str, list[str]]

USUAL_TRAITS = ("region", "country", "maker")
_NAME = re.compile(r"\w[\w.-]{0,79}")
_ENDS = ("from", "below")


class Pair(Table):
    a: dict[str, Any]
    b: dict[str, Any]
    unit: str | None = None


class Resolved(NamedTuple):
    a: Group
    b: Group
    unit: str | None


def describe(study: StudyFile, respondents: Iterable[tuple[str, str | None]]) -> list[Respondent]:
    makers = shown_makers({name: model.id for name, model in study.respondents.items()})
    return [
        {"model": model, "language": language}
        | ({"maker": makers[model]} if model in makers else {})
        | study.models[model].groups
        for model, language in respondents
    ]


def exported_traits(study: StudyFile) -> list[str]:
    """Those that an export has, each as `model_TRAIT`. The plain names are left to the items."""
    given = (trait for model in study.respondents.values() for trait in model.groups)
    return list(dict.fromkeys([*USUAL_TRAITS, *given]))


def read_comparisons(
    study: StudyFile,
    respondents: Sequence[Respondent],
    factors: Collection[str],
    unit: str | None,
    imports: bool,
    imported_traits: Collection[str] = (),
) -> dict[str, Pair]:
    """Imported respondents are known only once their files are read, so values then wait."""
    traits = ["model", *TRAITS, *(t for model in study.respondents.values() for t in model.groups)]
    traits += imported_traits
    given = {"model", *(t for model in study.respondents.values() for t in model.groups)}

    def check_unit(unit: str | None, place: str) -> None:
        if unit is not None and unit not in (traits if imports else given):
            raise study.error(place, f"no model has the trait {unit!r}. {suggest(unit, given)}")

    check_unit(unit, "assessment.unit")
    pairs: dict[str, Pair] = {}
    # Before the shape is checked, since a misspelt key explains a missing one.
    keys = list(dict.fromkeys([*traits, "language", *factors]))
    for name, table in study.section("comparisons", dict[str, dict[str, Any]]).items():
        for side in (side for side in "ab" if isinstance(table.get(side), dict)):
            _check_group(study, f"comparisons.{name}.{side}", table[side], keys)
    for name, pair in study.section("comparisons", dict[str, Pair]).items():
        place = f"comparisons.{name}"
        if not _NAME.fullmatch(name):
            raise study.error(place, "names files. Use up to 80 letters, digits, - and _.")
        if name.casefold() in map(str.casefold, pairs):
            raise study.error(place, "differs from another name only in case. Rename it.")
        check_unit(pair.unit, f"{place}.unit")
        pairs[name] = pair
    if not imports:
        resolve(study, pairs, respondents, factors)
    return pairs


def resolve(
    study: StudyFile,
    pairs: Mapping[str, Pair],
    respondents: Sequence[Respondent],
    factors: Collection[str] = (),
) -> dict[str, Resolved]:
    """Each group as a list of values, spelled as the respondents have them, or `InputError`."""

    def spelled(place: str, key: str, wanted: Any) -> list[str]:
        known = sorted({value for one in respondents if (value := one.get(key))})
        if key in factors and len(known) < 2:
            raise study.error(f"{place}.{key}", f"the study has only one {key}. Remove the key.")
        if isinstance(wanted, dict):
            return _in_range(study, f"{place}.{key}", known, cast("dict[str, Any]", wanted))
        found: list[str] = []
        for value in map(trait_text, _listed(wanted)):
            alike = [word for word in known if word.casefold() == value.casefold()]
            if not alike:
                problem = f"no respondent has the {key} {value!r}. {suggest(value, known)}"
                raise study.error(f"{place}.{key}", problem)
            found += [value] if value in alike else alike
        return found

    def members(place: str, given: dict[str, Any]) -> tuple[Group, set[int]]:
        group = {key: spelled(place, key, values) for key, values in given.items()}
        inside = {index for index, one in enumerate(respondents) if fits(one, group)}
        if not inside:
            raise study.error(place, "no respondent meets all of its conditions. Drop one of them.")
        return group, inside

    resolved: dict[str, Resolved] = {}
    for name, pair in pairs.items():
        place = f"comparisons.{name}"
        (a, in_a), (b, in_b) = members(f"{place}.a", pair.a), members(f"{place}.b", pair.b)
        if in_b <= in_a:
            problem = "a respondent in both groups counts in a, and that leaves none in b."
            raise study.error(place, f"{problem} Narrow a, or swap the two.")
        resolved[name] = Resolved(a, b, pair.unit)
    return resolved


def fits(respondent: Respondent, group: Group) -> bool:
    return all(respondent.get(key) in values for key, values in group.items())


def _listed(value: Any) -> list[Any]:
    return cast("list[Any]", value) if isinstance(value, list) else [value]


def _check_group(
    study: StudyFile, place: str, group: dict[str, Any], keys: Collection[str]
) -> None:
    if not group:
        raise study.error(place, f"is empty. Give any of: {', '.join(keys)}.")
    for key, wanted in group.items():
        if key not in keys:
            raise study.error(f"{place}.{key}", f"unknown key {key!r}. {suggest(key, keys)}")
        if isinstance(wanted, dict):
            ends = cast("dict[str, Any]", wanted)
            fine = ends and all(
                e in _ENDS and type(v) in (int, float, date) for e, v in ends.items()
            )
        else:
            fine = all(isinstance(value, str | int | float | date) for value in _listed(wanted))
        if not fine:
            problem = "this should be a value, a list, or a range such as { from = 7, below = 30 }."
            raise study.error(f"{place}.{key}", problem)


def _in_range(study: StudyFile, place: str, known: list[str], ends: dict[str, Any]) -> list[str]:
    def inside(value: str, end: str) -> bool:
        dated = isinstance(ends[end], date)
        try:
            return (date.fromisoformat(value) if dated else float(value)) >= ends[end]
        except ValueError:
            kind = "dates, such as 2025-01-31" if dated else "numbers, such as 7"
            raise study.error(place, f"a range needs {kind}, but a model has {value!r}.") from None

    return [value for value in known if all(inside(value, e) == (e == "from") for e in ends)]
