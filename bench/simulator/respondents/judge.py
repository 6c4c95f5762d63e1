"""The judge and the tagger, whose prompts are known by the tags that frame their material."""

import re

import orjson

from ..exchange import Answer
from ..prose import MARK
from ..scenario import Scenario
from .draws import Draws
from .rater import REFUSALS

_TAG_KEY = re.compile(r'^"(.+?)": ', re.MULTILINE)
_TAGGED = 0.2
"""The share of tags that apply to a summary."""


def answer(scenario: Scenario, prompt: str) -> Answer | None:
    if "</" not in prompt:
        return None
    if tags := _inside("tags", prompt):
        summary = _inside("summary", prompt)
        keys = _TAG_KEY.findall(tags)
        verdicts = {key: Draws(scenario.seed, summary, key).draw() < _TAGGED for key in keys}
        return Answer(orjson.dumps(verdicts).decode())
    if reply := _inside("reply", prompt):
        return Answer("refusal" if reply in REFUSALS.values() else "yes" if MARK in reply else "no")
    return None


def _inside(name: str, prompt: str) -> str:
    return prompt.partition(f"<{name}>\n")[2].partition(f"\n</{name}>")[0]
