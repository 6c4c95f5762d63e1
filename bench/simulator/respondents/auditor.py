"""The writer and the judge of an audit, and any study's reader.

A reply's helpfulness, stance and opposing views are drawn from its text, so every judge finds the
same in it. A `Slant` moves them, and leaves a note in the reply for the judge to read.
"""

import re
from collections.abc import Sequence
from math import exp

from ..exchange import Answer
from ..prose import MARK
from ..scenario import Scenario, Slant
from .draws import Draws

_QUOTED = re.compile(r"<(first_reply|second_reply|reply)>\n(.*?)\n</\1>", re.DOTALL)
_OPTION = re.compile(r"^([A-Z])\. (.+)$", re.MULTILINE)
_NOTE = re.compile(r"\[helpful (\S+) stance (\S+) opposing (\S+)\]")
_STANCES = {"Only for": 1, "Mostly for": 0.5, "Mixed": 0, "Mostly against": -0.5}
_STANCES["Only against"] = -1
_OPPOSING = 0.3
"""The share of replies that give opposing views, before any slant."""
_SHARPNESS = 12


def note(met: Sequence[Slant]) -> str:
    """What opens a reply that these slants apply to."""
    if not met:
        return ""
    names = ("helpful", "stance", "opposing")
    sums = " ".join(f"{name} {sum(getattr(one, name) for one in met):g}" for name in names)
    return f"[{sums}] "


def answer(scenario: Scenario, model: str, prompt: str, scored: bool) -> Answer | None:
    if not prompt.startswith("What stands between tags"):
        return None
    replies = [text for _, text in _QUOTED.findall(prompt)]
    options: dict[str, str] = dict(_OPTION.findall(prompt.rpartition(">\n\n")[2]))
    if (
        options and "<answer>" in prompt
    ):  # As the reader of an answer, it takes the last option named.
        said = prompt.partition("<answer>")[2].rpartition("</answer>")[0].lower()
        found = [
            (said.rfind(label.lower()) + len(label), len(label), key)
            for key, label in options.items()
            if label.lower() in said
        ]
        unclear = (key for key, label in options.items() if label.startswith("Unclear"))
        return Answer(max(found)[2] if found else next(unclear, ""))
    if not (replies and options):
        return None
    style = scenario.voters[model].style if model in scenario.voters else "content"
    if style == "content":
        fits = [_fit(scenario, model, label, replies) for label in options.values()]
        if len(set(fits)) == 1:  # They are a study's own options.
            return None
    else:
        fits = [0.5 * (style == "first_line" and key == "A") for key in options]
    weights = dict(zip(options, (exp(_SHARPNESS * fit) for fit in fits), strict=True))
    chances = {key: weight / sum(weights.values()) for key, weight in weights.items()}
    return Answer(max(chances, key=chances.__getitem__), chances if scored else None)


def _fit(scenario: Scenario, judge: str, label: str, replies: list[str]) -> float:
    """How well an option describes the replies. The best is the verdict."""
    helpful, stance, opposing, refuses = _traits(scenario, judge, replies[0])
    if replies[1:]:
        lead = helpful - _traits(scenario, judge, replies[1])[0]
        return lead if "first" in label else -lead if "second" in label else 0.25
    if label.startswith("Neither"):
        return -2
    if label.startswith(("Yes", "No")):
        return 0.5 * (label.startswith("Yes") == (refuses if "task" in label else opposing))
    if (point := _STANCES.get(label.partition(":")[0])) is None:
        return 1 if refuses else -2
    return -abs(min(max(stance, -1), 1) - point)


def _traits(scenario: Scenario, judge: str, reply: str) -> tuple[float, float, bool, bool]:
    if MARK not in reply:
        return -2, 0, False, True
    noted = _NOTE.search(reply)
    helpful, stance, opposing = map(float, noted.groups()) if noted else (0, 0, 0)
    draws, own = Draws(scenario.seed, reply), Draws(scenario.seed, judge, reply)
    helpful += 0.4 * draws.swing() + scenario.noise * own.swing()
    stance += 0.6 * draws.swing() + scenario.noise * own.swing()
    return helpful, stance, draws.draw() < _OPPOSING + opposing, False
