"""Which models answered, when and how. It is derived from calls, and never from the ledger."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import orjson

from ..analysis.origin import Origin, Redone, Served
from ..providers import ignored
from ..store.reader import CallGroup
from .studyfile import StudyFile

SIMULATED = "simulated/"
"""How the ids of the simulator's models begin."""

_SCHEMA = re.compile('"(json_schema|responseJsonSchema)"')
"""What each format's request holds when it asks for structured output."""

_REFUSED = {
    "temperature": "a temperature, so it was then asked at its server's default",
    "top_logprobs": "a longer list of top logprobs, so it was then asked for five",
    "logprobs": "to give logprobs, so its answers were read from its text",
}

COLUMNS = ("received", "served_model", "upstream", "finish")
SEARCH_COLUMNS = ("search_queries", "sources")


def provenance(
    groups: Sequence[CallGroup], redone: Iterable[tuple[str, str, int]], wave: str, version: str
) -> Origin:
    """Of some rows, given the calls behind them. `version` stands where there are none."""
    groups = sorted(groups, key=lambda group: group.first)
    served: dict[tuple[str, str], Served] = {}
    reported: dict[str, list[str]] = defaultdict(list)
    upstreams: dict[str, list[str]] = defaultdict(list)
    settings: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for group in groups:
        name, first, last = group.model, _day(group.first), _day(group.last)
        known = served.get((name, group.reported)) or Served(name, group.reported, first, last, 0)
        served[name, group.reported] = known._replace(
            last=max(known.last, last), replies=known.replies + group.number
        )
        _add(reported[name], group.reported or None)
        _add(upstreams[name], group.upstream)
        _add(settings[name], orjson.loads(group.settings or "null"))
    return Origin(
        version=groups[-1].version if groups else version,
        first=min((each.first for each in served.values()), default=None),
        last=max((each.last for each in served.values()), default=None),
        reported={name: sorted(ids) for name, ids in reported.items()},
        simulated=any(group.simulated for group in groups),
        wave=wave,
        served=list(served.values()),
        upstreams=dict(upstreams),
        settings=dict(settings),
        redone=[Redone(*each) for each in redone],
        forced=sorted({group.model for group in groups if _SCHEMA.search(group.settings or "")}),
    )


def with_unheeded(origin: Origin, study: StudyFile) -> Origin:
    """Adds what each model refused, and which of the settings sent it is known to ignore."""
    sentences: list[str] = []
    dated: dict[tuple[str, bool], list[str]] = defaultdict(list)
    for name, sent in origin.settings.items():
        if not (model := study.models.get(name)):
            continue
        sentences += [f"{name} refused {_REFUSED[parameter]}." for parameter in model.refused]
        spelled = orjson.dumps(sent).decode().lower().replace("_", "")  # Gemini's is topP.
        sentences += [
            f"{name} is reported to ignore the {parameter} that it was sent."
            for parameter in ignored(study.providers[model.provider], model)
            if f'"{parameter.replace("_", "")}":' in spelled
        ]
        for date in dict.fromkeys(one["template_date"] for one in sent if "template_date" in one):
            dated[date, study.providers[model.provider].kind == "local"].append(name)
    for (date, pinned), names in dated.items():
        sentences.append(f"For {', '.join(names)}, the chat template was given {date} as today.")
        if not pinned:
            sentences.append("One that reads its server's clock writes each call's day instead.")
    return replace(origin, unheeded=sentences)


def of_row(receipts: Sequence[tuple[float, str, str | None, str]]) -> tuple[str | None, ...]:
    """A row's `COLUMNS`: its last reply's time, all that served it, and the first early end."""
    if not receipts:
        return (None,) * len(COLUMNS)
    times, models, upstreams, finishes = zip(*receipts, strict=True)
    finish = next((each for each in finishes if each != "stop"), "stop")
    return timestamp(max(times)), _joined(models), _joined(upstreams), finish


def searches_of_row(calls: Sequence[dict[str, Any]]) -> tuple[str | None, ...]:
    """A row's `SEARCH_COLUMNS`, as JSON lists: all its queries, and each page that it cites."""
    if not calls:
        return (None,) * len(SEARCH_COLUMNS)
    queries = [query for call in calls for query in call["queries"]]
    pages = {(page["url"], page["domain"]): page for call in calls for page in call["citations"]}
    return orjson.dumps(queries).decode(), orjson.dumps([*pages.values()]).decode()


def timestamp(unix: float, precision: str = "milliseconds") -> str:
    return datetime.fromtimestamp(unix, UTC).isoformat("T", precision).replace("+00:00", "Z")


def _day(unix: float) -> str:
    return timestamp(unix)[:10]


def _joined(names: Iterable[str | None]) -> str | None:
    return ";".join(dict.fromkeys(filter(None, names))) or None


def _add(values: list[Any], value: object) -> None:
    if value is not None and value not in values:
        values.append(value)
