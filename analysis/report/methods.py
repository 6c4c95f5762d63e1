"""The part of the methods that every protocol shares, from what the store says was done."""

import json
from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from ..origin import Origin
from .evidence import Evidence, Model, Prompt
from .tally import Tally
from .weaknesses import days
from .words import counted, listed

_MOST_SETTINGS = 4
_UNKNOWN = "not recorded"


def collection(evidence: Evidence, tally: Tally) -> Iterator[str]:
    """Paragraphs on who was asked, how and when, and on what became of the conversations."""
    origin = evidence.origin
    asked = [model for model in evidence.models if model.name in evidence.planned]
    second = [model for model in evidence.models if model.name not in evidence.planned]
    asked = [one for one in asked if one.name not in origin.imported or one.name in origin.settings]
    wave, text = f"(the wave “{origin.wave}”)" if origin.wave else "", ""
    if asked or not origin.imported:
        dates = origin.of([one.name for one in asked]).dates if origin.imported else origin.dates
        text = " ".join(filter(None, [f"We asked {counted(len(asked), 'model')}", dates, wave]))
        text += f": {'; '.join(_described(model, origin) for model in asked)}. "
    if names := origin.imported:
        who = f"Replies of {counted(len(names), 'model')} were collected elsewhere"
        text += (
            " ".join(filter(None, [who, origin.of(names).dates, wave])) + f": {', '.join(names)}."
        )
    text = text.strip()
    if second:
        text += (
            f" Later steps were put to {'; '.join(_described(model, origin) for model in second)}."
        )
    text += " ".join([_settings(origin), *origin.unheeded])
    if origin.forced:
        text += f" {forcing(origin)}"
    if origin.simulated:
        text += " The answers are simulated, and say nothing about any real model."
    yield text

    lost, ok = tally.lost(), sum(counts["ok"] for counts in tally.ended.values())
    text = f"Of {counted(tally.asked, 'conversation')}, {ok:,} ended in a usable answer."
    others = [
        f"{count:,} {reason}"
        + (f" ({meaning})" if (meaning := evidence.reasons.get(reason)) else "")
        for reason, count in lost.most_common()
    ]
    if pending := tally.asked - tally.finished:
        others.append(f"{pending:,} still pending")
    if others:
        text += f" The others were {listed(others)}."
    redone = [
        f"{one.replies:,} of {one.model}" + f" (chosen by {one.filter})" * bool(one.filter)
        for one in origin.redone
    ]
    if redone:
        yield f"{text} Some replies were set aside to be asked again: {listed(redone)}."
    else:
        yield f"{text} No reply was set aside to be asked again."


def forcing(origin: Origin) -> str:
    return (
        f"The answers of {listed(origin.forced)} were forced with structured output: a JSON "
        "schema in the request allowed only the listed options."
    )


def software(evidence: Evidence) -> str:
    done = "analysed" if evidence.origin.imported else "collected and analysed"
    return f"The answers were {done} with {evidence.origin.software}."


def _described(model: Model, origin: Origin) -> str:
    served = origin.reported.get(model.name, ())
    named = f", served as {listed(served)}" if served else ""
    return f"{model.name} ({model.id} through {model.provider}{named})"


def _settings(origin: Origin) -> str:
    alike: dict[str, list[str]] = {}
    for model, settings in sorted(origin.settings.items()):
        alike.setdefault(_spelled(settings), []).append(model)
    if set(alike) <= {_UNKNOWN}:
        return " The store did not record the settings as they were sent." if alike else ""
    each = [
        text if len(alike) == 1 else f"for {listed(who)}, {text}" for text, who in alike.items()
    ]
    return f" The settings sent were: {'; '.join(each)}. All others were the servers' defaults."


def _spelled(settings: Sequence[Mapping[str, object]]) -> str:
    """What all of a model's requests had, and then what only some had."""
    if not settings:
        return _UNKNOWN
    if 1 < len(settings) <= _MOST_SETTINGS:
        first, *others = (_spelled([one]) for one in sorted(settings, key=lambda one: not one))
        return ", and ".join([f"{first} in some calls", *(f"{one} in others" for one in others)])
    first = settings[0]
    common = {k: v for k, v in first.items() if all(k in s and s[k] == v for s in settings)}
    parts = [f"{name} {_json(value)}" for name, value in common.items()]
    for name in dict.fromkeys(name for one in settings for name in one if name not in common):
        values = list(dict.fromkeys(_json(one[name]) for one in settings if name in one))
        shown = " or ".join(values) if len(values) <= _MOST_SETTINGS else f"({len(values)} values)"
        always = all(name in one for one in settings)
        parts.append(f"{name} {shown}" if always else f"{name} {shown} in some calls")
    return ", ".join(parts) or "none"


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def models_table(evidence: Evidence) -> pd.DataFrame:
    origin, rows = evidence.origin, list[list[str]]()
    for model in evidence.models:
        upstreams = listed(found, 3) if (found := origin.upstreams.get(model.name)) else ""
        settings = _spelled(origin.settings.get(model.name, ()))
        served = [
            [one.version, upstreams, days(one.first, one.last), settings]
            for one in origin.served
            if one.model == model.name
        ]
        rows += [[*model, *facts] for facts in served or [[""] * 4]]
    columns = ["model", "provider", "id", "served_as", "upstream", "dates", "settings_sent"]
    table = pd.DataFrame(rows, columns=columns)
    return table if table["upstream"].any() else table.drop(columns="upstream")


def losses_table(tally: Tally) -> pd.DataFrame:
    reasons = sorted(tally.lost())
    rows: list[list[object]] = []
    for model, counts in tally.ended.items():
        left = tally.pending(model)
        rows.append([model, counts.total() + left, left, *(counts[r] for r in (*reasons, "ok"))])
    return pd.DataFrame(rows, columns=["model", "asked", "pending", *reasons, "ok"])


def grouped(prompts: Sequence[Prompt]) -> list[list[Prompt]]:
    """The prompts of each version of the conversation."""
    versions: list[list[Prompt]] = []
    for prompt in prompts:
        if not versions or prompt.step <= versions[-1][-1].step:
            versions.append([])
        versions[-1].append(prompt)
    return versions


def prompt_label(prompt: Prompt, role: str) -> str:
    kind = {"user": "Prompt", "system": "System prompt"}.get(role, f"The {role}'s turn in prompt")
    variant = [f"{key} {value}" for key, value in prompt.variant.items() if value != ""]
    item = f"the item “{prompt.item}”"
    to = f" to {prompt.model}" if prompt.model else ""
    return f"{kind} {prompt.step}{to}, as sent for {', '.join([item, *variant])}:"


def as_text(versions: Sequence[Sequence[Prompt]]) -> str:
    return "".join(
        f"== {prompt_label(prompt, role)}\n{text}\n\n"
        for version in versions
        for prompt in version
        for role, text in prompt.messages
    )
