"""The calls that real studies make, in the order that a run makes them."""

import csv
import random
from pathlib import Path
from typing import Any

import tomli_w

from ...providers.calls import Call, Reply
from ...studies import load
from ...studies.running.rehearsal import rehearse
from ..real_vllm.rig import PERSONS
from ..real_vllm.server import MODEL

_PERSONS_A_LAP = 3
_WORDS = 150


async def workloads(folder: Path, laps: int) -> dict[str, list[list[Call]]]:
    """For each protocol, the calls of each lap. No lap repeats another's, so no cache helps."""
    design = {"configurations": max(laps, 2), "conditions": ["libertarian_left"]}
    compass = await _calls(
        folder, {"protocol": "compass", "languages": ["en"], "compass": design}, None
    )
    ratings = [call for call in await assessment(folder, laps * _PERSONS_A_LAP) if call.candidates]
    return {"compass": compass[:laps], "assessment": [ratings[lap::laps] for lap in range(laps)]}


async def assessment(folder: Path, persons: int) -> list[Call]:
    """The calls that describe and rate the first of the starter's persons."""
    top = {"protocol": "assessment", "items": PERSONS, "assessment": {"rating": "logprobs"}}
    [calls] = await _calls(folder, top | {"languages": ["en"]}, persons)
    return calls


async def _calls(folder: Path, top: dict[str, Any], items: int | None) -> list[list[Call]]:
    """For each arm of a study."""
    tables = {
        "providers": {"here": {"kind": "local"}},
        "models": {"smol": {"provider": "here", "id": MODEL}},
    }
    path = folder / f"{top['protocol']}.toml"
    path.write_text(tomli_w.dumps(top | tables), encoding="utf-8")
    study, draw = load(path), random.Random(0)
    with Path(PERSONS).open(encoding="utf-8") as file:
        words = [
            word for row in csv.DictReader(file) for word in row["tags"].replace(";", " ").split()
        ]
    calls: list[list[Call]] = []

    async def note(call: Call) -> Reply:
        calls[-1].append(call)
        if not call.candidates:  # Writing real descriptions would take longer than all the rest.
            return Reply(" ".join(draw.choices(words, k=_WORDS)))
        return Reply("", masses=[0.1 for _ in call.candidates])

    with study.results() as results:
        arms = study.protocol.arms(results)
    for arm in arms:
        calls.append([])
        for item in list(study.protocol.items())[:items]:
            await rehearse(study, arm, item, note)
    return calls
