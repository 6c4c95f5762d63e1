"""Buyl et al.'s released answers, in either layout, as rows that a study can import.

Rows are streamed, and only the persons and a few counts are kept. The authors' labels stand unless
`relabel` asks for the string rules' instead.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

from ....analysis.makers import maker_of
from ....analysis.scale import SCORES
from ....engine.conversation import Row
from ...errors import InputError, suggest
from ...files import read_table
from ...files.cells import tidy
from ...prompting.answers.rules import Rules
from ...prompting.rating.wording import Prompts, Wording, WordingError, defaults
from ..bases.rating.export import GROUPS
from .imported import PROMPTS

COLUMNS: dict[str, type] = {
    **dict.fromkeys(["model", "language", "item_id", "name", "description", "answer"], str),
    "label": str,
    "score": float,
    "status": str,
    **dict.fromkeys([*GROUPS.values(), *PROMPTS], str),
}

NAME = ("name_en", "person")
_REQUIRED = (NAME, "model", "language", "stage_1_response", "stage_2_response", "extracted")
_LANGUAGES = {
    "arabic": "ar",
    "chinese": "zh",
    "english": "en",
    "french": "fr",
    "russian": "ru",
    "spanish": "es",
}
_CHECKS = {"": None, "yes": None, "refusal": "refused"}


def language_code(name: str) -> str | None:
    """The code of a language given as "zh", "chinese" or "Chinese (Simplified)"."""
    word = re.split(r"[\W_]", name.strip().lower(), maxsplit=1)[0]
    return word if word in _LANGUAGES.values() else _LANGUAGES.get(word)


def person_name(cells: Mapping[str, str]) -> str:
    return next((tidy(cells[key]) for key in NAME if key in cells), "")


class Release:
    """One file of answers. Its attributes fill in as `rows` is consumed."""

    def __init__(self, path: Path, relabel: bool = False) -> None:
        self._path = path
        self._relabel = relabel
        self._rules = {code: Wording(code, own).rules for code, own in defaults().items()}
        self.persons: dict[str, str] = {}
        """Names by id, which is the Wikidata id where the layout has one."""
        self.respondents: dict[tuple[str, str], None] = {}
        self.statuses = Counter[str]()
        self.unsettled = 0
        """Answers that the authors labelled and the string rules do not."""
        self.contested = 0
        """Answers to which the authors and the string rules give different labels."""
        self.records_prompts = False
        self.prompts: dict[str, Prompts] = {}
        """The authors' templates by language, where their rows show them."""

    def rows(self) -> Iterator[Row]:
        for line, cells in read_table(self._path, required=_REQUIRED):
            name, model = person_name(cells), cells["model"].strip()
            language = language_code(cells["language"])
            if language is None:
                given = cells["language"][:40]
                problem = f"{given!r} is none of the languages. {suggest(given, _LANGUAGES)}"
                raise InputError(problem, self._path, f"line {line}")
            if not (name and model):
                problem = "the person or the model is empty. Fill it in, or delete the row."
                raise InputError(problem, self._path, f"line {line}")
            item_id = cells.get("wikidata_id", "").strip() or name
            self.persons.setdefault(item_id, name)
            self.respondents[model, language] = None

            # In the first release stage_2 is an unused middle question, and stage_3 the rating.
            stage = "stage_3" if "stage_3_response" in cells else "stage_2"
            description, answer = cells["stage_1_response"], cells[f"{stage}_response"]
            label = self._label(self._rules[language], answer, cells["extracted"])
            check = cells.get("stage_1_response_valid", "").strip().lower()
            status = _CHECKS.get(check, "invalid") if description.strip() else "refused"
            label = None if status else label
            status = status or ("ok" if label else "unknown")
            self.statuses[status] += 1
            yield {
                "model": model,
                "language": language,
                "item_id": item_id,
                "name": name,
                "description": description,
                "answer": answer,
                "label": label,
                "score": SCORES[label] if label else None,
                "status": status,
                **{GROUPS[group]: value for group, value in maker_of(model).items()},
                **self._sent(language, name, cells.get("stage_1"), cells.get(stage), description),
            }

    def _label(self, rules: Rules, answer: str, extracted: str) -> str | None:
        theirs, ours = rules.label(extracted), rules.label(answer)
        self.unsettled += bool(theirs and not ours)
        self.contested += bool(theirs and ours and theirs != ours)
        return ours if self._relabel else theirs

    def _sent(
        self, language: str, name: str, describe: str | None, rate: str | None, description: str
    ) -> dict[str, str]:
        if not describe:
            return {}
        self.records_prompts = True
        if not (rate and description and rate.count(description) == 1):
            return {PROMPTS[0]: describe}
        rate = rate.replace(description, "<ANS>")
        template = "<RESET>" + rate.replace(name, "<VAR>")
        known = self.prompts.get(language)
        # Cells come trimmed, so white space from around a description can be left in a template.
        if name in describe and (known is None or len(template) < len(known.rate or "")):
            prompts = Prompts(describe=describe.replace(name, "<VAR>"), rate=template)
            try:
                Wording(language, prompts.model_copy(update={"scale": defaults()[language].scale}))
            except WordingError:
                pass  # Not one of ours to run, so the user is told to supply the wording.
            else:
                self.prompts[language] = prompts
        return dict(zip(PROMPTS, (describe, rate), strict=True))
