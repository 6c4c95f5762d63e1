"""What changed in a study between two waves, and whether a model's answers can still be compared.

Only what shapes a request or a row counts. A rename, a price or a limit is no change.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, cast
from urllib.parse import urlsplit

from ...engine import keys
from ...engine.arms import Arm
from ...providers.settings import PARAMS
from ..results import Results
from ..studyfile import StudyFile
from .privacy import portable

_SHAPING = ("id", "revision", "precision", *PARAMS, "top_logprobs", "structured", "omit", "refused")
_TEXTS = ("system", "opening", "extra_body")
_Found = Iterator[tuple[str, bool]]


class Change(NamedTuple):
    text: str
    """A sentence, such as "The max_tokens of alpha went from 100 to 500."."""
    models: frozenset[str]
    """The respondents that it concerns, by today's names."""
    comparable: bool
    """Whether their answers can still be compared, on the items and variants of both waves."""


def changes(earlier: Results, later: Results) -> list[Change]:
    before, after = _arms(earlier), _arms(later)
    found: dict[tuple[str, bool], set[str]] = defaultdict(set)
    for model in before | after:
        if model not in after or model not in before:
            done = "left out" if model in before else "added"
            found[f"The model {model} was {done}.", False].add(model)
            continue
        for change in _of_model(earlier, later, before[model], after[model]):
            found[change].add(model)
    for text in _of_items(earlier, later):
        found[text, True] |= before.keys() & after.keys()
    return [Change(text, frozenset(models), fine) for (text, fine), models in found.items()]


def same_items(earlier: Results, later: Results) -> set[str]:
    """The ids of the items that both waves have, word for word."""
    same = set(later.reader.item_ids(earlier.reader, shared=True))
    if earlier.imported and later.imported:
        labels = earlier.imported.labels | later.imported.labels
        same.difference_update(later.imported.index.edited(*labels))
    return same


def _arms(results: Results) -> dict[str, dict[bytes, Arm]]:
    """By today's name of their model, and by variant."""
    found: dict[str, dict[bytes, Arm]] = defaultdict(dict)
    for arm in results.arms:
        found[results.names[arm.model]][keys.canonical(arm.variant)] = arm
    return dict(found)


def _of_items(earlier: Results, later: Results) -> Iterator[str]:
    gone = set(earlier.reader.item_ids(later.reader, shared=False))
    new = set(later.reader.item_ids(earlier.reader, shared=False))
    for ids, done in ((new - gone, "added"), (gone - new, "left out"), (new & gone, "edited")):
        if ids:
            yield f"{len(ids):,} {'item was' if len(ids) == 1 else 'items were'} {done}."


def _of_model(
    earlier: Results, later: Results, before: Mapping[bytes, Arm], after: Mapping[bytes, Arm]
) -> _Found:
    pairs = [(arm, after[variant]) for variant, arm in before.items() if variant in after]
    if before.keys() != after.keys():
        yield from _of_variants([*before.values()], [*after.values()], bool(pairs))
    old, new = (next(iter(arms.values())).model for arms in (before, after))
    yield from _of_settings(earlier, later, old, new)
    if not all(_same_recipe(earlier, later, *pair) for pair in pairs):
        yield "The prompts, the options or the protocol's code changed.", False
    if earlier.protocol.study.reader != later.protocol.study.reader:
        yield "The `reader` or `min_mass` changed, and so which replies count as answers.", False
    # Nothing is known of who judged an arm that was imported whole.
    pairs = [
        (a, b)
        for a, b in pairs
        if (not a.only or earlier.stored(a)) and (not b.only or later.stored(b))
    ]
    was, now = (
        sorted({wave.names[name] for pair in pairs for name in pair[side].asks})
        for side, wave in enumerate((earlier, later))
    )
    if was != now:
        was, now = (" and ".join(names) or "none" for names in (was, now))
        yield f"The second model went from {was} to {now}.", False
    asked = {earlier.names[name] for arm, _ in pairs for name in earlier.second_models(arm)}
    asked |= {later.names[name] for _, arm in pairs for name in later.second_models(arm)}
    then, today = ({v: k for k, v in wave.names.items()} for wave in (earlier, later))
    for name in sorted(asked & then.keys() & today.keys()):
        yield from _of_settings(earlier, later, then[name], today[name])


def _of_variants(before: list[Arm], after: list[Arm], overlap: bool) -> _Found:
    named = [
        key
        for key in dict.fromkeys(key for arm in (*before, *after) for key in arm.variant)
        if {arm.variant.get(key) for arm in before} != {arm.variant.get(key) for arm in after}
    ]
    yield f"The study was asked with another {' and '.join(named) or 'design'}.", overlap


def _of_settings(earlier: Results, later: Results, old: str, new: str) -> _Found:
    if old not in earlier.models or new not in later.models:
        return iter(())  # Nothing is known of how an imported model was asked.
    name, was, now = later.names[new], earlier.models[old], later.models[new]
    texts = [
        f"The {key} of {name} went from {_shown(getattr(was, key))} to {_shown(getattr(now, key))}."
        for key in _SHAPING
        if getattr(was, key) != getattr(now, key)
    ]
    texts += [f"The {k} of {name} changed." for k in _TEXTS if getattr(was, k) != getattr(now, k)]
    if not texts and earlier.wave.settings.get(old) != later.wave.settings.get(new):
        texts = [f"What is sent to {name} besides the prompt changed."]
    if _server(earlier, old) != _server(later, new):
        texts.append(f"Another provider served {name}.")
    return ((text, False) for text in texts)


def _server(wave: Results, model: str) -> tuple[str, object]:
    """A port, or one's own server's host, may differ from day to day."""
    file: StudyFile = wave.protocol.study
    provider = file.providers[file.models[model].provider]
    hosted = isinstance(provider.base_url, str) and provider.base_url.startswith("https:")
    return provider.kind, hosted and urlsplit(str(provider.base_url)).hostname


def _shown(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list):
        return ", ".join(map(repr, cast("list[str]", value))) or "none"
    return "unset" if value is None else portable(str(value))


def _same_recipe(earlier: Results, later: Results, old: Arm, new: Arm) -> bool:
    """By the code on record, or else by whether one arm's recipe gives both their fingerprints."""
    codes = [
        record.digests.get("code") if (record := wave.reader.records.get(wave.wave.name)) else None
        for wave in (earlier, later)
    ]
    if all(codes) and earlier.restored and later.restored:
        return codes[0] == codes[1]
    return any(
        all(
            not wave.stored(arm) or wave.fingerprint(arm) == wave.wave.made_for(arm, recipe)
            for wave, arm in ((earlier, old), (later, new))
        )
        for recipe in (old, new)
    )
