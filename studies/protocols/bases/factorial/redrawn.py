"""Noticing, before it is paid for, that a change of languages has drawn a new design."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from .....engine.arms import Arm
from ....results import Results

_RUN = ("mode", "condition", "configuration")


def redrawn(results: Results, arms: Sequence[Arm], study: Mapping[str, Any], section: str) -> str:
    """A warning if runs in the store would be asked again because a language was added."""

    def draw(settings: Mapping[str, Any]) -> tuple[object, object]:
        return settings.get("seed"), settings.get(section, {}).get("configurations")

    # Another seed or size draws a new design too, but that is what it is for.
    if draw(study) not in map(draw, results.reader.studies()):
        return ""
    if not (pending := [arm for arm in arms if not results.counts(arm)]):
        return ""
    stored: defaultdict[tuple[object, ...], set[object]] = defaultdict(set)
    for model, variant in results.reader.variants():
        for key in ((model,), (model, *map(variant.get, _RUN))):
            stored[key].add(variant.get("language"))
    moved = [
        (arm.model, str(arm.variant["language"]))
        for arm in pending
        if (was := stored[arm.model, *map(arm.variant.get, _RUN)])
        and arm.variant["language"] not in was
    ]
    if not (new := sorted({code for model, code in moved if code not in stored[(model,)]})):
        return ""
    codes = ", ".join(f'"{code}"' for code in new)
    return (
        f"A change of languages draws a new design: {len(moved):,} runs in the store now fall to "
        "another language, so they are left out and new ones are paid for. To keep them, put "
        f"`languages` back as it was, and set `added_languages = [{codes}]` under [{section}]."
    )
