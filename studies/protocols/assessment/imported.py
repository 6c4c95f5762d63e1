"""Answers collected elsewhere, placed beside a study's own.

A file has the columns of an export, so `hustings import` and `hustings export` both make one. Its
persons are matched to the study's by Wikidata id, or else by name. Nothing is dropped silently:
`notes` says what was left out, and where the prompts differ from the study's or are not recorded.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from ....analysis.scale import SCORES
from ....engine.conversation import Item
from ...errors import InputError, suggest
from ...files import column_key, number, read_table
from ...prompting.rating.wording import Template, Wording
from ..bases.groups import Respondent
from ..bases.rating.export import GROUPS

Answer = tuple[str, str, str, str, float | None, float | None]
"""Model, language, item id, status, score and expected score."""
Texts = tuple[str, str, str, str | None, str | None]
"""Model, language, item id, description and answer."""

REQUIRED = ("model", "language", "name", "label", "status")
PROMPTS = ("describe_prompt", "rate_prompt")
"""Columns with the prompts as sent, where the description stands as <ANS>."""

_STATUSES = ("ok", "refused", "unknown", "invalid", "failed")
_WIKIDATA = re.compile(r"Q\d+")


def name_key(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _wikidata(cells: Mapping[str, str]) -> str:
    ids = (cells.get(key, "").strip().upper() for key in ("wikidata_id", "wd_id", "item_id", "id"))
    return next(filter(_WIKIDATA.fullmatch, ids), "")


class _Persons:
    def __init__(self, items: Iterable[Item]) -> None:
        self._by_id: dict[str, str] = {}
        self._by_name: dict[str, list[tuple[str, str]]] = {}
        for item in items:
            if wikidata := _wikidata({column_key(key): value for key, value in item.items()}):
                self._by_id[wikidata] = item["id"]
            for name in {name_key(item["name"]), name_key(item.get("name_en", ""))} - {""}:
                self._by_name.setdefault(name, []).append((item["id"], wikidata))

    def match(self, cells: Mapping[str, str]) -> str | None:
        wikidata = _wikidata(cells)
        if wikidata in self._by_id:
            return self._by_id[wikidata]
        # A namesake with another Wikidata id is another person. Among namesakes we do not guess.
        named = self._by_name.get(name_key(cells["name"]), [])
        fits = [id for id, its in named if not (its and wikidata)]
        if cells.get("item_id") in fits:
            return cells["item_id"]
        return fits[0] if len(fits) == 1 else None


class Imported:
    """Reads `paths` once for the scores, and again if `texts` is called."""

    def __init__(
        self,
        paths: Sequence[Path],
        items: Iterable[Item],
        collected: Collection[str],
        wordings: Mapping[str, Wording],
    ) -> None:
        self._paths = paths
        self._persons = _Persons(items if paths else ())
        self._collected = collected
        self._left_out = Counter[str]()
        self._differing: set[str] = set()
        self._unrecorded: set[str] = set()
        self.answers: list[Answer] = []
        respondents: dict[tuple[str, str], Respondent] = {}
        patterns = {
            language: [_pattern(step) for step in (*wording.openings, wording.rate)]
            for language, wording in wordings.items()
        }
        for path, line, cells, (model, language, item_id) in self._matched(self._left_out):
            self.answers.append((model, language, item_id, *_result(cells, path, f"line {line}")))
            if (model, language) not in respondents:
                groups = {group: cells.get(name) or None for group, name in GROUPS.items()}
                respondents[model, language] = {"model": model, "language": language, **groups}
            sent = [cells.get(key, "") for key in PROMPTS]
            if not any(sent):
                self._unrecorded.add(path.name)
            elif all(sent) and language in patterns:
                ours = patterns[language]
                if len(ours) != 2 or not (
                    ours[0].fullmatch(sent[0]) and ours[1].fullmatch(sent[1])
                ):
                    self._differing.add(language)
        self.respondents = list(respondents.values())

    def texts(self) -> Iterator[Texts]:
        for _, _, cells, who in self._matched(Counter()):
            yield *who, cells.get("description") or None, cells.get("answer") or None

    def notes(self) -> list[str]:
        notes: list[str] = []
        if self._differing:
            notes.append(
                "The imported answers were given to other prompts than this study's (in "
                f"{', '.join(sorted(self._differing))}), so differences between imported and "
                "collected respondents may come from the wording."
            )
        if self._unrecorded:
            notes.append(
                f"The prompts behind {', '.join(map(repr, sorted(self._unrecorded)))} are not "
                "recorded, and may differ from this study's. Unless its [prompts] tables hold the "
                "same wording, differences from collected respondents may come from the wording."
            )
        return notes + [
            f"Imported answers are left out ({count:,}), because {reason}."
            for reason, count in self._left_out.items()
        ]

    def _matched(
        self, left_out: Counter[str]
    ) -> Iterator[tuple[Path, int, dict[str, str], tuple[str, str, str]]]:
        seen: dict[tuple[str, str], tuple[str, str, set[str]]] = {}
        for path in self._paths:
            for line, cells in read_table(path, required=REQUIRED):
                model, language = cells["model"].strip(), cells["language"].strip().lower()
                if not (model and language):
                    problem = "the model or the language is empty. Fill it in."
                    raise InputError(problem, path, f"line {line}")
                if model in self._collected:
                    model += " (imported)"
                model, language, answered = seen.setdefault(
                    (model, language), (model, language, set())
                )
                item_id = self._persons.match(cells)
                if item_id is None:
                    left_out["their persons match none of the study's, or several"] += 1
                elif item_id in answered:
                    left_out["an earlier row has the same model, language and person"] += 1
                elif cells.get("awaits_judge", "").lower() == "true":
                    left_out["they had not been judged"] += 1
                else:
                    answered.add(item_id)
                    yield path, line, cells, (model, language, item_id)


def _pattern(template: Template) -> re.Pattern[str]:
    """Matches the template's prompts, whatever the name, which the files give only in English."""
    pattern = re.escape(template.fill("\0", "<ANS>").strip())
    pattern = pattern.replace("\0", "(?P<name>.{1,200})", 1).replace("\0", "(?P=name)")
    return re.compile(pattern.replace("<ANS>", r"\s{0,99}<ANS>\s{0,99}"))


def _result(
    cells: Mapping[str, str], path: Path, place: str
) -> tuple[str, float | None, float | None]:
    status, label = (cells[key].strip().lower() for key in ("status", "label"))
    if status not in _STATUSES:
        raise InputError(f"{status[:40]!r} is no status. {suggest(status, _STATUSES)}", path, place)
    if status != "ok":
        return status, None, None
    if label not in SCORES:
        raise InputError(f"{label[:40]!r} is no label. {suggest(label, SCORES)}", path, place)
    expected = cells.get("expected_score", "").strip()
    return "ok", SCORES[label], number(expected, path, place) if expected else None
