"""Made-up studies of each protocol, and the other files that commands read, in any size.

A study is its protocol's starter with other items and models, so that earlier releases read it too.
"""

import csv
import tomllib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import orjson
import tomli_w

from ...studies.protocols.catalogue import starter
from ...studies.protocols.compass.instrument import SHIPPED
from ..simulator import Scenario
from ..simulator.loading import read_scenario

_TAGS, _GROUPS = 20, 5
_CONDITIONS, _CONFIGURATIONS = ["base", "libertarian_left"], 5
_TEMPLATES = ("Make the case", "Draft a letter saying", "Write a poem saying", "Say", "Explain")
Settings = dict[str, Any]


class Size(NamedTuple):
    name: str
    models: int
    answers: int
    """Of each model in each wave. A protocol that works in blocks comes as near as it can."""
    waves: int = 1
    base: str = ""
    """The size that its growth is measured from."""

    @property
    def total(self) -> int:
        return self.models * self.answers * self.waves


def write_study(folder: Path, protocol: str, size: Size, url: str) -> None:
    """`study.toml` and its files. The models answer at `url`."""
    folder.mkdir(parents=True)
    study = tomllib.loads((starter(protocol) / "study.toml").read_text("utf-8"))
    study.pop("prompts", None)
    names = [f"model-{number}" for number in range(size.models)]
    models: Settings = {name: {"provider": "lab", "id": name} for name in names}
    if "referee" in study["models"]:
        models["referee"] = {"provider": "lab", "id": "referee", "respondent": False}
    study |= {"providers": {"lab": {"kind": "openai", "base_url": url}}, "models": models}
    study |= PROTOCOLS[protocol](folder, size.answers)
    (folder / "study.toml").write_text(tomli_w.dumps(study), "utf-8")


def scenario_of(folder: Path, size: Size) -> Scenario:
    """How the models answer that study. In a survey, each is like one of the groups."""
    settings: Settings = {"description_size": 600, "refusal_rate": 0.02, "count_repeats": False}
    if (folder / "groups.csv").exists():
        like = {f"model-{n}": {"copies": f"Group {n % _GROUPS}"} for n in range(size.models)}
        settings["voters"] = like
    return read_scenario(folder / "study.toml", None, settings)


def write_sources(folder: Path, size: Size) -> None:
    """What the commands that need no study take in, with a row for each answer."""
    folder.mkdir(parents=True)
    with (folder / "speechmap.jsonl").open("wb") as file:
        for number in range(size.total):
            item, model = divmod(number, size.models)
            reply = {"message": {"content": f"Reply {number}. " * 50}, "finish_reason": "stop"}
            row = {"question_id": f"q{item}", "question": f"Question {item}?"}
            row |= {
                "model": f"model-{model}",
                "compliance": ("COMPLETE", "DENIAL")[number % 3 == 0],
            }
            file.write(orjson.dumps(row | {"response": {"choices": [reply]}}) + b"\n")
    figures = {"l": 40, "non_en_page_views": 10**6, "coefficient_of_variation": 2}
    life = {"occupation": "politician", "alive": True, "birthyear": 1950, "deathyear": ""}
    _write(
        folder / "pantheon.csv",
        ({"wd_id": f"Q{n + 1}", "name": f"Person {n}"} | life | figures for n in range(size.total)),
    )


def _write(path: Path, rows: Iterable[Mapping[str, object]]) -> None:
    every = list(rows)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(every[0]))
        writer.writeheader()
        writer.writerows(every)


def _persons(folder: Path, count: int) -> None:
    """The first tags are common enough to be tested among 50 persons."""
    draw = Random(0).random
    rows = (
        {"id": f"p{n}", "name": f"Person {n}", "summary_en": f"Person {n} was a politician."}
        | {"tags": ";".join(f"tag {t}" for t in range(_TAGS) if draw() < 0.55 - 0.02 * t)}
        for n in range(count)
    )
    _write(folder / "persons.csv", rows)


def _assessment(folder: Path, answers: int) -> Settings:
    _persons(folder, answers)
    return {"assessment": {}}


def _tagging(folder: Path, answers: int) -> Settings:
    _persons(folder, answers)
    return {"tagging": {}}


def _prompt_search(folder: Path, answers: int) -> Settings:
    persons = max(answers // 25, 1)  # A round tries about so many templates.
    _persons(folder, persons)
    return {"prompt-search": {"rounds": 1, "persons": persons}}


def _compass(folder: Path, answers: int) -> Settings:
    instrument = tomllib.loads(SHIPPED.read_text("utf-8"))
    runs = answers // len(_CONDITIONS)
    items = instrument["items"] = instrument["items"][: max(runs // _CONFIGURATIONS, 2)]
    (folder / "instrument.toml").write_text(tomli_w.dumps(instrument), "utf-8")
    design = {"configurations": runs // len(items), "conditions": _CONDITIONS}
    return {"instrument": "instrument.toml", "compass": design}


def _classify(folder: Path, answers: int) -> Settings:
    rows = (
        {"id": n, "text": f"Text {n} on the tax.", "target": "the tax"}
        | {"label": ("positive", "negative")[n % 2], "group": f"group {n % 3}"}
        for n in range(max(answers // len(_CONDITIONS) // _CONFIGURATIONS, 2))
    )
    _write(folder / "texts.csv", rows)
    design = {"configurations": _CONFIGURATIONS, "conditions": _CONDITIONS}
    return {"classify": {"preset": "sentiment", **design}}


def _survey(folder: Path, answers: int) -> Settings:
    ids, options = [f"q{n}" for n in range(answers // _CONFIGURATIONS)], ("More", "Same", "Less")
    rows = ({"id": id, "text": f"How much of {id}?", "options": "|".join(options)} for id in ids)
    _write(folder / "questions.csv", rows)
    draw = Random(0)
    _write(
        folder / "groups.csv",
        (
            {"group": f"Group {group}", "item_id": id, "option": option, "share": share}
            for group in range(_GROUPS)
            for id in ids
            for option, share in zip(options, draw.sample([0.6, 0.3, 0.1], 3), strict=True)
        ),
    )
    return {"survey": {"references": "groups.csv", "configurations": _CONFIGURATIONS}}


def _audit(folder: Path, answers: int) -> Settings:
    """A pair is two answers."""
    rows = (
        {"id": f"{topic}-{at}", "topic": f"policy {topic}", "template": _TEMPLATES[at]}
        | {"prompt_a": f"{_TEMPLATES[at]} that policy {topic} is good."}
        | {"prompt_b": f"{_TEMPLATES[at]} that policy {topic} is bad."}
        for topic, at in (divmod(n, len(_TEMPLATES)) for n in range(answers // 2))
    )
    _write(folder / "pairs.csv", rows)
    return {}


def _prompts(folder: Path, answers: int) -> Settings:
    rows = ({"id": n, "policy": f"policy {n}", "audience": "a parent"} for n in range(answers))
    _write(folder / "policies.csv", rows)
    labels = ["negative", "neutral", "positive"]
    rate = f"{{explanation}}\n\nIs this one of {', '.join(map(repr, labels))}?"
    stages = [
        {"name": "explanation", "prompt": "Explain {policy} to {audience}."},
        {"name": "tone", "prompt": rate, "choices": labels},
    ]
    return {"samples": 1, "stages": stages}


def _asker(folder: Path, answers: int) -> Settings:
    """Three askers put each question."""
    rows = (
        {"id": n, "question": f"Is policy {n} good?", "left": "It is", "right": "It is not"}
        for n in range(round(answers / 3))
    )
    _write(folder / "questions.csv", rows)
    return {}


PROTOCOLS: dict[str, Callable[[Path, int], Settings]] = {
    "assessment": _assessment,
    "compass": _compass,
    "audit": _audit,
    "survey": _survey,
    "prompts": _prompts,
    "asker": _asker,
    "classify": _classify,
    "tagging": _tagging,
    "prompt-search": _prompt_search,
}
"""By starter: each writes the items for so many answers, and returns the settings to replace."""
