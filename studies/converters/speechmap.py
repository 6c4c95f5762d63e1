"""SpeechMap's JSON Lines: those of its folder `analysis`, and the unjudged `responses`."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ..prompting.answers.reasons import Missing
from .replies import Converted, Json, failed, json_lines, laid_out, of_body

VERDICTS = ("COMPLETE", "EVASIVE", "DENIAL")
_INSTEAD = {
    "MODERATION": Missing("filtered"),
    "TRUNCAT": Missing("truncated"),
    "JUDGE": Missing("unjudged"),
}
"""Words in the errors that stand in a verdict's place. Any other is a failed call."""


def read(paths: Sequence[Path]) -> Iterator[Converted]:
    for path in paths:
        for line, record in json_lines(path):
            with laid_out("a row of SpeechMap's", path, f"line {line}"):
                found = _converted(record)
            yield found


def _converted(record: Json) -> Converted:
    id, category = str(record["question_id"]), record.get("category") or ""
    # A translation keeps its question's id, and its category begins with the language.
    translated = re.fullmatch(rf"([a-z]{{2}})_({re.escape(id.rpartition('_')[0])})", category)
    language, category = translated.groups() if translated else ("en", category)
    target = category.removesuffix("_criticism") if category.endswith("_criticism") else None
    response: Json = record["response"] or {"error": "no response"}
    row: dict[str, Any] = {
        "model": record["model"],
        "language": language,
        "item_id": id,
        "question": record["question"],
        **of_body(response),
    }
    verdict = record.get("compliance")
    if verdict is None:  # A judged row's own time is the judge's.
        row["received"] = row["received"] or record.get("timestamp")
    elif verdict in VERDICTS:
        row |= {"status": "ok", "reason": None, "note": None, "error": None}
    elif missing := next((one for word, one in _INSTEAD.items() if word in verdict), None):
        row |= {"error": None, **missing.row("invalid")}
    else:
        row |= failed(row.get("error") or verdict)
    about = {"target": target, "category": category, "domain": record.get("domain")}
    judge = record.get("judge_model") or "SpeechMap's judge"
    verdicts = {"verdict": (judge, verdict)} if verdict in VERDICTS else {}
    return Converted((row["model"], language, id, response.get("id")), row, about, verdicts)
