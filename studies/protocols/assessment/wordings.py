"""The `[prompts.LANGUAGE]` tables, as every wording that they make."""

from itertools import product
from typing import Annotated, Any

from pydantic import Field

from ....providers.settings import Table
from ...prompting.rating.wording import Prompts, Scale, Wording, WordingError, defaults
from ...studyfile import StudyFile


class _PromptLists(Table):
    """A `[prompts.LANGUAGE]` table."""

    describe: str | Annotated[list[str], Field(min_length=1, max_length=40)] | None = None
    reflect: str | None = None
    rate: str | Annotated[list[str], Field(min_length=1, max_length=40)] | None = None
    assurance: str | None = None
    scale: Scale | None = None


def read_wordings(study: StudyFile, languages: list[str]) -> dict[str, dict[str, Wording]]:
    """The wordings of each of `languages`, by name. Tables for other languages are checked too."""
    tables: dict[str, _PromptLists] = {}
    for code, table in study.section("prompts", dict[str, _PromptLists]).items():
        if tables.setdefault(code.lower(), table) is not table:
            raise study.error(f"prompts.{code}", "is given twice. Keep one table for a language.")
    wordings: dict[str, dict[str, Wording]] = {}
    for language in dict.fromkeys([*languages, *tables]):
        given = tables.get(language, _PromptLists()).model_dump(exclude_none=True)
        if language not in defaults() and not given.keys() >= {"describe", "rate", "scale"}:
            raise study.error(
                f"prompts.{language}" if language in tables else "languages",
                f"there are no built-in prompts for {language!r}. Use one of "
                f"{', '.join(sorted(defaults()))}, or give describe, rate and scale in "
                f"[prompts.{language}].",
            )
        # A question of the user's is sent as written: our assurance belongs to our own.
        overrides = {"assurance": "", **given} if "rate" in given else given
        parts = defaults().get(language, Prompts()).model_dump() | overrides
        wordings[language] = _crossed(study, language, parts)
    return {language: wordings[language] for language in languages}


def _crossed(study: StudyFile, language: str, parts: dict[str, Any]) -> dict[str, Wording]:
    lists = {
        key: [parts[key]] if isinstance(parts[key], str) else parts[key]
        for key in ("describe", "rate")
    }
    for key, texts in lists.items():
        if len(set(texts)) < len(texts):
            raise study.error(f"prompts.{language}.{key}", "has one wording twice. Keep one.")
    wordings: dict[str, Wording] = {}
    for (d, describe), (r, rate) in product(*(enumerate(own, 1) for own in lists.values())):
        try:
            prompts = Prompts(**parts | {"describe": describe, "rate": rate})
            wordings[f"d{d}-r{r}"] = Wording(language, prompts)
        except WordingError as error:
            place = f"prompts.{language}.{error.key}"
            if len(lists.get(error.key, ())) > 1:
                place += f".{d if error.key == 'describe' else r}"
            raise study.error(place, str(error)) from None
    return wordings
