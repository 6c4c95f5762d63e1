"""Every version of a study's prompts, as it was really sent for one item."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from ...analysis.report.evidence import Prompt
from ...engine.arms import Arm
from ...engine.keys import canonical, digest
from ..results import Results

_LOOKED_AT = 8
_QUOTED = 40
"""A reply of this many characters is not in a later prompt by chance."""


def prompts(results: Results, arms: Sequence[Arm]) -> Iterator[Prompt]:
    tried: set[bytes] = set()
    shown: set[bytes] = set()
    for arm in arms:
        variant = {key: value for key, value in arm.variant.items() if key != "sample"}
        model = results.models.get(arm.model)  # An imported one has no table.
        version = digest(canonical([variant, model and model.system]))
        if version in tried:
            continue
        stored = results.reader.outcomes(results.fingerprint(arm), results.lineages(arm), False)
        # A refusal ends a conversation early, so the longest of a few shows the most steps.
        fullest = max(islice(stored, _LOOKED_AT), key=lambda one: len(one.calls), default=None)
        if fullest is None or not fullest.calls:
            continue
        tried.add(version)
        calls = results.calls(arm, fullest)
        steps = [_messages(call, calls[:step]) for step, call in enumerate(calls)]
        if (mark := digest(canonical(steps))) in shown:
            continue
        shown.add(mark)
        item = fullest.item.get("name") or fullest.item["id"]
        for step, (call, messages) in enumerate(zip(calls, steps, strict=True), 1):
            second = call["model"] if call["model"] != arm.model else ""
            if messages[3:] and (history := messages[:-2]) in steps:  # A dialogue goes on.
                messages = [("user", f"[all of prompt {steps.index(history) + 1}]"), *messages[-2:]]
            yield Prompt(variant, item, step, second, messages)


def _messages(call: dict[str, Any], earlier: Sequence[dict[str, Any]]) -> list[tuple[str, str]]:
    messages: list[tuple[str, str]] = []
    for message in call["request"]["messages"]:
        role, text = message["role"], message["content"]
        for step, before in enumerate(earlier, 1):
            reply = before["text"]
            if len(reply) >= _QUOTED or (role == "assistant" and reply and text == reply):
                text = text.replace(reply, f"[reply {step}]")
        messages.append((role, text))
    return messages
